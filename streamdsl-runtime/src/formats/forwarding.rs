//! Sends many of serde's methods to one of a format's own. Each expands where `Result` and `Visitor` are in scope.

/// For a `Deserializer`: has the methods after each name call the method of that name.
macro_rules! forward {
    ($($to:ident: $($method:ident($($unused:ty),*))+;)*) => {$($(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            self.$to(visitor)
        }
    )+)*};
}

/// For a `Serializer`: has these methods call its `integer`.
macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline(always)]
        fn $method(self, number: $type) -> Result<()> {
            self.integer(number.into())
        }
    )*};
}

pub(super) use {forward, integers};
