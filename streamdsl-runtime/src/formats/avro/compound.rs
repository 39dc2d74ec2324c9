//! Writes records, arrays and maps.

use serde::{Serialize, ser};

use super::input::read_long;
use super::schema::{Field, Kind, Type};
use super::write::{Output, Slot, write_bytes, write_long};
use crate::base::excerpt;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::names::are_close;

/// The types of the items that a schema does not spell out.
static BYTE: Type = Type::new(String::new(), Kind::Unsigned(1));
static KEY: Type = Type::new(String::new(), Kind::String);

/// A record whose fields may come in any order, and some not at all.
pub(super) struct Fields<'o, 's> {
    out: &'o mut Output<'s>,
    /// The fields that are yet to be written, in the schema's order.
    rest: &'s [Field],
    /// The fields that have come before their turn, encoded.
    early: Vec<(&'s str, Vec<u8>)>,
}

impl<'o, 's> Fields<'o, 's> {
    /// Of several records in a union, only the one with the struct's `name` will do.
    #[inline]
    pub(super) fn start(mut slot: Slot<'o, 's>, name: &str) -> Result<Self> {
        let is_record = |&&id: &&usize| matches!(slot.out.schema.types[id].kind, Kind::Record(_));
        let needs_name =
            matches!(&slot.of.kind, Kind::Union(all) if all.iter().filter(is_record).count() > 1);
        slot.choose("a struct", |of| {
            (matches!(of.kind, Kind::Record(_)) && (!needs_name || of.is_called(name))).then_some(0)
        })?;
        Ok(Self::of(slot))
    }

    /// `slot` is for a record.
    #[inline]
    fn of(slot: Slot<'o, 's>) -> Self {
        let Kind::Record(record) = &slot.of.kind else { unreachable!("a record was chosen") };
        Self { out: slot.out, rest: &record.fields, early: Vec::new() }
    }

    #[inline(always)]
    fn write<T: Serialize + ?Sized>(&mut self, field: &Field, value: &T) -> Result<()> {
        let of = &self.out.schema.types[field.of];
        value
            .serialize(Slot::new(self.out, of))
            .map_err(|why| why.in_field(&field.name))
    }

    #[inline(always)]
    fn add<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<()> {
        if let [next, rest @ ..] = self.rest
            && next.name == name
        {
            self.rest = rest;
            return self.write(next, value);
        }
        let (field, start) = (self.find(name)?, self.out.bytes.len());
        self.write(field, value)?;
        self.early.push((&field.name, self.out.bytes.split_off(start)));
        Ok(())
    }

    /// Serde has left a field out for `skip_serializing_if`, which nearly always means that it is `None` or
    /// empty. The schema's default could be quite another value.
    fn add_skipped(&mut self, name: &str) -> Result<()> {
        let Ok(field) = self.find(name) else { return Ok(()) };
        let types = &self.out.schema.types;
        let is_null = |&branch: &usize| matches!(types[branch].kind, Kind::Null);
        match &types[field.of].kind {
            Kind::Union(branches) if branches.iter().any(is_null) => self.add(name, &()),
            Kind::Array(_) | Kind::Bytes(None) => self.add(name, &[(); 0][..]),
            Kind::Map(_) => self.add(name, &serde_json::Map::new()),
            Kind::String => self.add(name, ""),
            _ => Ok(()),
        }
    }

    fn find(&self, name: &str) -> Result<&'s Field> {
        self.rest.iter().find(|field| field.name == name).ok_or_else(|| {
            let why = match self.rest.iter().find(|field| are_close(&field.name, name)) {
                Some(Field { name, .. }) => {
                    format!("the schema spells it `{name}`; add `#[serde(rename = {name:?})]`")
                }
                None => "the schema has no such field".into(),
            };
            Misfit::new(why).in_field(name)
        })
    }

    /// Writes the fields that came early, and the defaults of those that never came.
    #[inline]
    pub(super) fn finish(mut self) -> Result<()> {
        self.rest.iter().try_for_each(|field| self.catch_up(field))
    }

    fn catch_up(&mut self, field: &Field) -> Result<()> {
        if let Some((_, bytes)) = self.early.iter().find(|(name, _)| *name == field.name) {
            self.out.bytes.extend(bytes);
            return Ok(());
        }
        let Some(default) = &field.default else {
            let absent = Misfit::new("the row lacks it, and the schema has no default for it");
            return self.write(field, &()).map_err(|_| absent.in_field(&field.name));
        };
        let was_default = std::mem::replace(&mut self.out.is_default, true);
        self.write(field, default)?;
        self.out.is_default = was_default;
        Ok(())
    }
}

/// An array or a map. Its items are counted as they come, and the count is then put before them.
pub(super) struct Items<'o, 's> {
    out: &'o mut Output<'s>,
    item: &'s Type,
    start: usize,
    count: usize,
}

impl<'o, 's> Items<'o, 's> {
    fn of(out: &'o mut Output<'s>, item: &'s Type) -> Self {
        Self { start: out.bytes.len(), out, item, count: 0 }
    }

    fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(Slot::new(self.out, self.item))?;
        self.count += 1;
        Ok(())
    }

    fn finish(self) -> Result<()> {
        let bytes = &mut *self.out.bytes;
        if self.count > 0 {
            let items_len = bytes.len() - self.start;
            write_long(self.count as i64, bytes);
            bytes[self.start..].rotate_left(items_len);
        }
        write_long(0, bytes);
        Ok(())
    }
}

/// What a sequence or a tuple becomes.
pub(super) enum Sequence<'o, 's> {
    Array(Items<'o, 's>),
    /// A `Vec<u8>`, which serde gives byte by byte.
    Bytes(Items<'o, 's>, Option<usize>),
    /// A tuple fills a record's fields by position.
    Record(Fields<'o, 's>),
}

impl<'o, 's> Sequence<'o, 's> {
    /// Only a tuple has a `len`.
    #[inline]
    pub(super) fn start(mut slot: Slot<'o, 's>, len: Option<usize>) -> Result<Self> {
        let what = if len.is_some() { "a tuple" } else { "a sequence" };
        let kind = slot.choose(what, |of| match &of.kind {
            Kind::Record(record) => len.map(|len| if len == record.fields.len() { 0 } else { 3 }),
            Kind::Array(_) => Some(1),
            Kind::Bytes(_) => Some(2),
            _ => None,
        })?;
        let types = &slot.out.schema.types;
        Ok(match *kind {
            Kind::Array(item) => Self::Array(Items::of(slot.out, &types[item])),
            Kind::Bytes(size) => Self::Bytes(Items::of(slot.out, &BYTE), size),
            _ => Self::Record(Fields::of(slot)),
        })
    }

    #[inline(always)]
    fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        match self {
            Self::Array(items) | Self::Bytes(items, _) => {
                items.add(value).map_err(|why| why.in_item(items.count))
            }
            Self::Record(fields) => {
                let next = fields.rest.split_off_first();
                let too_long = || Misfit::new("the tuple has more fields than the schema's record");
                fields.write(next.ok_or_else(too_long)?, value)
            }
        }
    }

    #[inline]
    fn finish(self) -> Result<()> {
        match self {
            Self::Array(items) => items.finish(),
            Self::Record(fields) => fields.finish(),
            Self::Bytes(Items { out, start, .. }, size) => {
                write_bytes(&out.bytes.split_off(start), size, out.bytes)
            }
        }
    }
}

/// What a map becomes. A struct with a flattened field is a map to serde.
pub(super) struct Entries<'o, 's> {
    target: Target<'o, 's>,
    /// The key of the value that comes next.
    key: String,
}

enum Target<'o, 's> {
    Map(Items<'o, 's>),
    Record(Fields<'o, 's>),
}

impl<'o, 's> Entries<'o, 's> {
    pub(super) fn start(mut slot: Slot<'o, 's>) -> Result<Self> {
        let kind = slot.choose("a map", |of| match of.kind {
            Kind::Map(_) => Some(0),
            Kind::Record(_) => Some(1),
            _ => None,
        })?;
        let types = &slot.out.schema.types;
        let target = match *kind {
            Kind::Map(value) => Target::Map(Items::of(slot.out, &types[value])),
            _ => Target::Record(Fields::of(slot)),
        };
        Ok(Self { target, key: String::new() })
    }
}

impl ser::SerializeMap for Entries<'_, '_> {
    type Ok = ();
    type Error = Misfit;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let (Target::Map(Items { out, .. }) | Target::Record(Fields { out, .. })) =
            &mut self.target;
        // Writing the key is how its text is learned.
        let start = out.bytes.len();
        let written = key.serialize(Slot::new(out, &KEY));
        written
            .map_err(|_| Misfit::new("the keys of an Avro map are text, and the row's are not"))?;
        let (_, prefix_len) = read_long(&out.bytes[start..])?;
        self.key.clear();
        self.key += &String::from_utf8_lossy(&out.bytes[start + prefix_len..]);
        if let Target::Record(fields) = &mut self.target {
            fields.out.bytes.truncate(start);
        }
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        match &mut self.target {
            Target::Map(items) => items.add(value).map_err(|why| why.in_item(excerpt(&self.key))),
            Target::Record(fields) => fields.add(&self.key, value),
        }
    }

    fn end(self) -> Result<()> {
        match self.target {
            Target::Map(items) => items.finish(),
            Target::Record(fields) => fields.finish(),
        }
    }
}

/// Implements serde's traits for a type that has `add` and `finish`.
macro_rules! by_add_and_finish {
    ($($type:ident: $trait:ident::$method:ident($($name:ident)?);)*) => {$(
        impl ser::$trait for $type<'_, '_> {
            type Ok = ();
            type Error = Misfit;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($name: &'static str,)?
                value: &T,
            ) -> Result<()> {
                self.add($($name,)? value)
            }

            $(fn skip_field(&mut self, $name: &'static str) -> Result<()> {
                self.add_skipped($name)
            })?

            #[inline]
            fn end(self) -> Result<()> {
                self.finish()
            }
        }
    )*};
}

by_add_and_finish! {
    Sequence: SerializeSeq::serialize_element();
    Sequence: SerializeTuple::serialize_element();
    Sequence: SerializeTupleStruct::serialize_field();
    Sequence: SerializeTupleVariant::serialize_field();
    Fields: SerializeStruct::serialize_field(name);
    Fields: SerializeStructVariant::serialize_field(name);
}
