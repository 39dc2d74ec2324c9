//! Takes a value apart with its `Serialize`, and shows the parts to a [`Visitor`] in order.

use std::any::type_name;
use std::fmt::{self, Display};

use serde::Serialize;
use serde::ser::{self, Serializer};

use super::identity::identity;

/// One part of a value, as a walk meets it. A `List`, a `Map` or a `Struct` is followed by its contents
/// and an `End`.
#[derive(Clone, Copy)]
pub(super) enum WalkEvent<'v> {
    Unit,
    Bool(bool),
    /// `is_loose` if the `None` is only inside standard types such as tuples, and not inside a struct or
    /// an enum, which has an order of its own.
    None {
        is_loose: bool,
    },
    Some,
    Natural(u128),
    Negative(i128),
    F32(f32),
    F64(f64),
    Text(&'v str),
    Bytes(&'v [u8]),
    List,
    Map,
    Struct,
    /// A field's name, or a variant without fields.
    Name(&'static str),
    /// A variant whose fields follow.
    Variant(&'static str),
    End,
}

/// How much of a value a [`Visitor`] is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WalkDetail {
    /// Just enough to find a loose `None` or a NaN. The contents of structs, enums and maps are skipped,
    /// except for an `OrderedFloat`, whose NaN the enclosing type's order does not reveal.
    Outline,
    /// The whole value, exactly as it serializes.
    Literal,
    /// The whole value, *respelled* so that equal values give the same events: one NaN, no -0.0, decimals
    /// without trailing zeros, and sets and maps in sorted order.
    Canonical,
}

/// Receives the parts of a value from [`walk`].
pub(super) trait Visitor {
    const DETAIL: WalkDetail;

    fn event(&mut self, event: WalkEvent<'_>);

    /// Called before the parts of a value of this type, and again after them.
    #[inline(always)]
    fn boundary(&mut self, _type_name: &str) {}
}

/// Shows the parts of `value` to `visitor`. Returns whether anything may have been respelled, so that a
/// `Canonical` walk may differ from a `Literal` one.
#[inline(always)]
pub(super) fn walk<T: Serialize + ?Sized>(
    value: &T,
    visitor: &mut impl Visitor,
) -> Result<bool, Unserializable> {
    let mut walker =
        ValueWalker { visitor, type_name: "", enclosing_types: 0, has_respelled: false };
    walker.value(value)?;
    Ok(walker.has_respelled)
}

/// The error of a value's own `Serialize`.
#[derive(Debug)]
pub(super) struct Unserializable(Box<str>);

impl Display for Unserializable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unserializable {}

impl ser::Error for Unserializable {
    fn custom<T: Display>(why: T) -> Self {
        Self(why.to_string().into())
    }
}

type Done = Result<(), Unserializable>;

/// The serde `Serializer` that turns a value into events for a [`Visitor`].
struct ValueWalker<'w, V> {
    visitor: &'w mut V,
    /// The type of the part that is being serialized. Only this tells a decimal from other text.
    type_name: &'static str,
    /// How many structs, enums and maps enclose the part that is being serialized.
    enclosing_types: u32,
    has_respelled: bool,
}

impl<'w, V: Visitor> ValueWalker<'w, V> {
    #[inline(always)]
    fn event(&mut self, event: WalkEvent<'_>) -> Done {
        self.visitor.event(event);
        Ok(())
    }

    #[inline(always)]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.type_name = type_name::<T>();
        self.visitor.boundary(type_name::<T>());
        value.serialize(&mut *self)?;
        self.visitor.boundary(type_name::<T>());
        Ok(())
    }

    /// Walks a field of a struct or an enum.
    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        if V::DETAIL == WalkDetail::Outline && !type_name::<T>().starts_with("ordered_float::") {
            return Ok(());
        }
        self.enclosing_types += 1;
        self.value(value)?;
        self.enclosing_types -= 1;
        Ok(())
    }

    #[inline(always)]
    fn open(&mut self, event: WalkEvent<'_>) -> Result<&mut Self, Unserializable> {
        self.event(event)?;
        Ok(self)
    }

    /// Shows the entries of a set or a map as their identities, sorted, so that the order of iteration
    /// does not matter.
    fn unordered(&mut self, mut entries: Vec<Vec<u8>>) -> Done {
        self.has_respelled = true;
        entries.sort_unstable();
        entries
            .iter()
            .try_for_each(|entry| self.event(WalkEvent::Bytes(entry)))
    }
}

/// Whether two equal collections of this type can iterate in different orders. Serde presents a set as a
/// list, so only the type's name tells. B-trees are sorted already.
fn is_unordered(type_name: &str) -> bool {
    let path = type_name.split('<').next().unwrap_or(type_name);
    !path.contains("BTree") && ["Set", "Map", "Heap"].iter().any(|kind| path.ends_with(kind))
}

/// The shortest spelling of `text`, if it has trailing zeros and its type is a decimal number.
#[inline]
fn trimmed_decimal<'t>(text: &'t str, type_name: &str) -> Option<&'t str> {
    let is_decimal = || type_name.trim_end_matches('>').ends_with("Decimal");
    if !text.ends_with('0') || !is_decimal() || text.contains(['e', 'E']) {
        return None;
    }
    let trimmed =
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    Some(if trimmed == "-0" { "0" } else { trimmed })
}

macro_rules! widened {
    ($to:ident: $($method:ident $type:ty),*) => {$(
        #[inline(always)]
        fn $method(self, value: $type) -> Done {
            self.$to(value.into())
        }
    )*};
}

macro_rules! floats {
    ($($method:ident $type:ident $event:ident),*) => {$(
        #[inline(always)]
        fn $method(self, value: $type) -> Done {
            // Adding zero turns -0.0 into 0.0.
            let canonical = if value.is_nan() { $type::NAN } else { value + 0.0 };
            let shown = if V::DETAIL == WalkDetail::Canonical { canonical } else { value };
            self.has_respelled |= shown.to_bits() != value.to_bits();
            self.event(WalkEvent::$event(shown))
        }
    )*};
}

impl<'r, 'w, V: Visitor> Serializer for &'r mut ValueWalker<'w, V> {
    type Ok = ();
    type Error = Unserializable;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = OpenMap<'r, 'w, V>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    widened!(serialize_i128: serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    widened!(serialize_u128: serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    floats!(serialize_f32 f32 F32, serialize_f64 f64 F64);

    /// Stored identities are made from a value's human-readable form, so that must not change. An outline
    /// is not stored, and takes the compact form, which costs less.
    #[inline(always)]
    fn is_human_readable(&self) -> bool {
        V::DETAIL != WalkDetail::Outline
    }

    #[inline(always)]
    fn serialize_bool(self, value: bool) -> Done {
        self.event(WalkEvent::Bool(value))
    }

    #[inline(always)]
    fn serialize_i128(self, value: i128) -> Done {
        self.event(u128::try_from(value).map_or(WalkEvent::Negative(value), WalkEvent::Natural))
    }

    #[inline(always)]
    fn serialize_u128(self, value: u128) -> Done {
        self.event(WalkEvent::Natural(value))
    }

    #[inline(always)]
    fn serialize_char(self, value: char) -> Done {
        self.event(WalkEvent::Text(value.encode_utf8(&mut [0; 4])))
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Done {
        if V::DETAIL == WalkDetail::Canonical
            && let Some(trimmed) = trimmed_decimal(text, self.type_name)
        {
            self.has_respelled = true;
            return self.event(WalkEvent::Text(trimmed));
        }
        self.event(WalkEvent::Text(text))
    }

    #[inline(always)]
    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        if V::DETAIL == WalkDetail::Outline {
            Ok(())
        } else {
            self.serialize_str(&value.to_string())
        }
    }

    #[inline(always)]
    fn serialize_bytes(self, value: &[u8]) -> Done {
        self.event(WalkEvent::Bytes(value))
    }

    #[inline(always)]
    fn serialize_none(self) -> Done {
        self.event(WalkEvent::None { is_loose: self.enclosing_types == 0 })
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.open(WalkEvent::Some)?.value(value)
    }

    #[inline(always)]
    fn serialize_unit(self) -> Done {
        self.event(WalkEvent::Unit)
    }

    #[inline(always)]
    fn serialize_unit_struct(self, _: &'static str) -> Done {
        self.event(WalkEvent::Unit)
    }

    #[inline(always)]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.event(WalkEvent::Name(variant))
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Done {
        self.field(value)
    }

    #[inline(always)]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Done {
        self.open(WalkEvent::Variant(variant))?.field(value)
    }

    #[inline(always)]
    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Unserializable> {
        self.open(WalkEvent::List)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Done {
        self.event(WalkEvent::List)?;
        if V::DETAIL == WalkDetail::Canonical && is_unordered(type_name::<I>()) {
            let identities = items.into_iter().map(|item| identity(&item));
            self.unordered(identities.collect::<Result<_, _>>()?)?;
        } else {
            items.into_iter().try_for_each(|item| self.value(&item))?;
        }
        self.event(WalkEvent::End)
    }

    #[inline(always)]
    fn serialize_tuple(self, _: usize) -> Result<Self, Unserializable> {
        self.open(WalkEvent::List)
    }

    #[inline(always)]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Unserializable> {
        self.open(WalkEvent::List)
    }

    #[inline(always)]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self, Unserializable> {
        self.open(WalkEvent::Variant(variant))?.open(WalkEvent::List)
    }

    /// Sorts the entries in a canonical walk, since the map's type is unknown here. A struct with a
    /// flattened field comes this way too, and that field can be a hash map.
    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<OpenMap<'r, 'w, V>, Unserializable> {
        let to_sort = (V::DETAIL == WalkDetail::Canonical).then(Vec::new);
        Ok(OpenMap { walker: self.open(WalkEvent::Map)?, to_sort })
    }

    #[inline]
    fn collect_map<K, W, I>(self, entries: I) -> Done
    where
        K: Serialize,
        W: Serialize,
        I: IntoIterator<Item = (K, W)>,
    {
        let mut map = self.serialize_map(None)?;
        map.to_sort.take_if(|_| !is_unordered(type_name::<I>()));
        for (key, value) in entries {
            ser::SerializeMap::serialize_entry(&mut map, &key, &value)?;
        }
        ser::SerializeMap::end(map)
    }

    #[inline(always)]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Unserializable> {
        self.open(WalkEvent::Struct)
    }

    #[inline(always)]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self, Unserializable> {
        self.open(WalkEvent::Variant(variant))?.open(WalkEvent::Struct)
    }
}

macro_rules! compounds {
    ($($trait:ident: $method:ident($($name:ident)?) => $enter:ident;)*) => {$(
        impl<V: Visitor> ser::$trait for &mut ValueWalker<'_, V> {
            type Ok = ();
            type Error = Unserializable;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Done {
                $(self.event(WalkEvent::Name($name))?;)?
                self.$enter(value)
            }

            #[inline(always)]
            fn end(self) -> Done {
                self.event(WalkEvent::End)
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element() => value;
    SerializeTuple: serialize_element() => value;
    SerializeTupleStruct: serialize_field() => field;
    SerializeTupleVariant: serialize_field() => field;
    SerializeStruct: serialize_field(name) => field;
    SerializeStructVariant: serialize_field(name) => field;
}

/// A map that is being walked.
struct OpenMap<'r, 'w, V> {
    walker: &'r mut ValueWalker<'w, V>,
    /// The entries so far, if they are to be sorted. Each is its key's identity followed by its value's.
    to_sort: Option<Vec<Vec<u8>>>,
}

impl<V: Visitor> ser::SerializeMap for OpenMap<'_, '_, V> {
    type Ok = ();
    type Error = Unserializable;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        let Some(entries) = &mut self.to_sort else { return self.walker.field(key) };
        entries.push(identity(key)?);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        let entry = self.to_sort.as_mut().and_then(|entries| entries.last_mut());
        let Some(entry) = entry else { return self.walker.field(value) };
        entry.extend(identity(value)?);
        Ok(())
    }

    fn end(self) -> Done {
        if let Some(entries) = self.to_sort {
            self.walker.unordered(entries)?;
        }
        self.walker.event(WalkEvent::End)
    }
}
