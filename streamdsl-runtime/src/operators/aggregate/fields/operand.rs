//! Helpers with which generated code reads a field's operand from an input record, and converts it to the
//! field's type.

/// Copies a field out of a record.
#[inline(always)]
pub fn column<V: Clone>(field: &V) -> V {
    field.clone()
}

/// Calls a user's closure on the input. Going through this function lets rustc infer the closure's
/// parameter type.
#[inline(always)]
pub fn call<'i, I, R>(input: &'i I, closure: impl FnOnce(&'i I) -> R) -> R {
    closure(input)
}

/// Like [`call`], for a closure that also takes the aggregate's settings.
#[inline(always)]
pub fn call_with<'i, I, S, R>(
    input: &'i I,
    settings: &'i S,
    closure: impl FnOnce(&'i I, &'i S) -> R,
) -> R {
    closure(input, settings)
}

/// Lets generated code treat an operand the same whether or not it is an `Option`.
///
/// `Probe(x).present()` is `x` if that is an `Option`, and otherwise `Some(x)`: the inherent methods
/// exist only for `Option`s, and are found before those of [`Nullable`].
pub struct Probe<X>(pub X);

impl<X> Probe<Option<X>> {
    #[inline(always)]
    pub fn present(self) -> Option<X> {
        self.0
    }

    /// Converts the value, and keeps the `Option` around it if it has one.
    #[inline(always)]
    pub fn convert<V>(self, convert: impl FnOnce(X) -> V) -> Option<V> {
        self.0.map(convert)
    }
}

impl<'x, X> Probe<&'x Option<X>> {
    #[inline(always)]
    pub fn present(self) -> Option<&'x X> {
        self.0.as_ref()
    }

    #[inline(always)]
    pub fn convert<V>(self, convert: impl FnOnce(&'x X) -> V) -> Option<V> {
        self.0.as_ref().map(convert)
    }
}

/// The fallback of [`Probe`], for an operand that is not an `Option`.
pub trait Nullable {
    type Value;

    fn present(self) -> Option<Self::Value>;

    fn convert<V>(self, convert: impl FnOnce(Self::Value) -> V) -> V;
}

impl<X> Nullable for Probe<X> {
    type Value = X;

    #[inline(always)]
    fn present(self) -> Option<X> {
        Some(self.0)
    }

    #[inline(always)]
    fn convert<V>(self, convert: impl FnOnce(X) -> V) -> V {
        convert(self.0)
    }
}

/// An operand that converts to the field's type without loss.
#[diagnostic::on_unimplemented(
    message = "this field is a `{V}`, which cannot hold a `{Self}`",
    label = "this gives a `{Self}`",
    note = "change the field's type, or convert in a closure, as in `|e| e.price as f64`"
)]
pub trait FitsIn<V> {
    fn widen(self) -> V;
}

#[diagnostic::do_not_recommend]
impl<X: Into<V>, V> FitsIn<V> for X {
    #[inline(always)]
    fn widen(self) -> V {
        self.into()
    }
}

/// Like [`FitsIn`], for a field that is not an `Option` and so must end up with a value. Only the error's
/// advice differs.
#[diagnostic::on_unimplemented(
    message = "this field is a `{V}`, which cannot hold a `{Self}`",
    label = "this gives a `{Self}`",
    note = "give the field this type; if it is an `Option`, the field is `None` when all its values are"
)]
pub trait AlwaysFitsIn<V> {
    fn widen(self) -> V;
}

#[diagnostic::do_not_recommend]
impl<X: Into<V>, V> AlwaysFitsIn<V> for X {
    #[inline(always)]
    fn widen(self) -> V {
        self.into()
    }
}

/// Unwraps the value of a field that is not an `Option`, or fails the job. The value can be missing only
/// if an evictor has emptied the window.
#[inline(always)]
pub fn required<V>(value: Option<V>, field: &str) -> V {
    value.unwrap_or_else(|| {
        crate::base::raise(format!(
            "`{field}` has no value for an empty window; make it an `Option`"
        ))
    })
}

/// A primitive number.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number")]
pub trait Number: Copy {
    /// The nearest `f64`.
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Number for $number {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
numbers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);
