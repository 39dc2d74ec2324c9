//! A hash of all that serde shows of a value, by which a copy is compared with its original.
//!
//! It sees more than the stored bytes do: the width of each number, the names of types, and the
//! variant of an untagged enum. It ignores what a faithful copy may change: the order of a list or a
//! map, since a `HashSet` has none, and the bits of a NaN.

use std::alloc::Layout;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use serde::Serialize;
use serde::ser::{self, Serializer};

use super::digests::printed;
use super::gaps::Place;
use super::survey::{Kind, Survey};
use super::transient;
use crate::checkpoint::section::Fault;

type Hashed = Result<u64, Fault>;

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

#[derive(Default)]
pub(super) struct Fingerprint {
    whole: u64,
    /// The hash of each named field, after those of the fields within it.
    fields: Vec<(&'static str, u64)>,
    /// The places of the fields so far, of all structs that are under way.
    places: Vec<Place>,
    /// Whether it also hashes the `Debug` text of the parts that have one, which is slow.
    pub(super) prints: bool,
    printed: u64,
}

impl Fingerprint {
    pub(super) fn take(
        &mut self,
        value: &impl Serialize,
        survey: &mut Survey,
    ) -> Result<(), Fault> {
        self.fields.clear();
        self.places.clear();
        self.printed = 0;
        self.whole = Walk {
            fingerprint: self,
            survey,
            kind: Kind::Ordinary,
            may_lose_fields: false,
            waivers: 0,
        }
        .part(value)?;
        Ok(())
    }

    /// How `copy` differs, if it does. It quotes no value, which could be a secret.
    pub(super) fn difference(&self, copy: &Self) -> Option<String> {
        if self.whole == copy.whole {
            return (self.printed != copy.printed).then(|| {
                "it is read back as a value that `{:?}` prints otherwise, as when a field is skipped \
                 or rounded (mark one that may be lost with `streamdsl::transient`)"
                    .into()
            });
        }
        let kept = foldhash::HashSet::from_iter(&copy.fields);
        Some(match self.fields.iter().find(|field| !kept.contains(field)) {
            Some((name, _)) => format!("the field `{name}` is read back as another value"),
            None => "it is read back as another value".into(),
        })
    }
}

struct Walk<'w> {
    fingerprint: &'w mut Fingerprint,
    survey: &'w mut Survey,
    /// Of the part that it has last entered.
    kind: Kind,
    /// Whether it is within a field that has `with_transient_fields`.
    may_lose_fields: bool,
    /// How many parts it has met that are allowed to print otherwise in the copy.
    waivers: u64,
}

impl<'w> Walk<'w> {
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Hashed {
        self.kind = self.survey.kind_of::<T>();
        if self.kind == Kind::Trusted {
            return Ok(0);
        }
        let waivers = self.waivers;
        let hash = value.serialize(&mut *self)? ^ self.survey.variants.of(value);
        if self.fingerprint.prints && self.waivers == waivers && !self.may_lose_fields {
            self.fingerprint.printed = self.fingerprint.printed.wrapping_add(printed(value));
        }
        Ok(hash)
    }

    fn open<'p>(&'p mut self, form: Form, label: impl Hash) -> Result<Parts<'p, 'w>, Fault> {
        let (first_place, kind) = (self.fingerprint.places.len(), self.kind);
        Ok(Parts { walk: self, kind, form, hash: hash(label), key: 0, first_place })
    }
}

#[derive(Clone, Copy)]
enum Form {
    Unordered,
    Ordered,
    /// With its name, and so far with no field left out.
    Struct(&'static str),
}

/// A list, a map, a tuple or a struct that is under way.
struct Parts<'p, 'w> {
    walk: &'p mut Walk<'w>,
    kind: Kind,
    form: Form,
    hash: u64,
    /// The hash of the key whose value comes next.
    key: u64,
    first_place: usize,
}

impl Parts<'_, '_> {
    fn add<T: Serialize + ?Sized>(
        &mut self,
        name: Option<&'static str>,
        value: &T,
    ) -> Result<(), Fault> {
        let part = self.walk.part(value)?;
        if let Form::Struct(_) = self.form {
            let is_in_place = self.walk.survey.kind_of::<T>() != Kind::FieldWrapper;
            let place = (std::ptr::from_ref(value).addr(), Layout::for_value(value));
            self.walk.fingerprint.places.push(is_in_place.then_some(place));
        }
        self.include(name, part);
        Ok(())
    }

    fn include(&mut self, name: Option<&'static str>, part: u64) {
        self.walk.fingerprint.fields.extend(name.map(|name| (name, part)));
        self.hash = match self.form {
            Form::Unordered => self.hash.wrapping_add(hash((self.key, part))),
            Form::Ordered | Form::Struct(_) => hash((self.hash, name, part)),
        };
    }

    fn close(self) -> Hashed {
        let Walk { fingerprint, survey, may_lose_fields, .. } = self.walk;
        if let Form::Struct(name) = self.form
            && !*may_lose_fields
        {
            survey.wrote_struct(name, &fingerprint.places[self.first_place..]);
        }
        fingerprint.places.truncate(self.first_place);
        Ok(self.hash)
    }
}

macro_rules! primitives {
    ($($method:ident $type:ty),*) => {$(
        fn $method(self, value: $type) -> Hashed {
            Ok(hash((stringify!($type), value)))
        }
    )*};
}

impl<'p, 'w> Serializer for &'p mut Walk<'w> {
    type Ok = u64;
    type Error = Fault;
    type SerializeSeq = Parts<'p, 'w>;
    type SerializeTuple = Parts<'p, 'w>;
    type SerializeTupleStruct = Parts<'p, 'w>;
    type SerializeTupleVariant = Parts<'p, 'w>;
    type SerializeMap = Parts<'p, 'w>;
    type SerializeStruct = Parts<'p, 'w>;
    type SerializeStructVariant = Parts<'p, 'w>;

    primitives!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    primitives!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    primitives!(serialize_i128 i128, serialize_u128 u128, serialize_bool bool, serialize_char char);
    primitives!(serialize_str &str, serialize_bytes &[u8], serialize_unit_struct &'static str);

    fn serialize_f32(self, value: f32) -> Hashed {
        Ok(hash(("f32", (!value.is_nan()).then(|| value.to_bits()))))
    }

    fn serialize_f64(self, value: f64) -> Hashed {
        Ok(hash(("f64", (!value.is_nan()).then(|| value.to_bits()))))
    }

    fn serialize_none(self) -> Hashed {
        Ok(hash("None"))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Hashed {
        self.serialize_newtype_struct("Some", value)
    }

    fn serialize_unit(self) -> Hashed {
        Ok(hash("()"))
    }

    fn serialize_unit_variant(self, name: &'static str, index: u32, _: &'static str) -> Hashed {
        Ok(hash((name, index)))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Hashed {
        let outside = self.may_lose_fields;
        if name == transient::ALLOWED {
            self.may_lose_fields = true;
            self.waivers += 1;
        }
        let content = self.part(value)?;
        self.may_lose_fields = outside;
        Ok(hash((name, content)))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        value: &T,
    ) -> Hashed {
        Ok(hash((name, index, self.part(value)?)))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'p, 'w>, Fault> {
        self.open(Form::Unordered, "list")
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'p, 'w>, Fault> {
        self.open(Form::Ordered, "tuple")
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<Parts<'p, 'w>, Fault> {
        self.open(Form::Struct(name), name)
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Parts<'p, 'w>, Fault> {
        self.open(Form::Ordered, (name, index))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'p, 'w>, Fault> {
        self.open(Form::Unordered, "map")
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Parts<'p, 'w>, Fault> {
        self.open(Form::Struct(name), name)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Parts<'p, 'w>, Fault> {
        self.open(Form::Ordered, (name, index))
    }
}

macro_rules! unnamed_parts {
    ($($trait:ident $method:ident),*) => {$(
        impl ser::$trait for Parts<'_, '_> {
            type Ok = u64;
            type Error = Fault;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Fault> {
                self.add(None, value)
            }

            fn end(self) -> Hashed {
                self.close()
            }
        }
    )*};
}

unnamed_parts!(SerializeSeq serialize_element, SerializeTuple serialize_element);
unnamed_parts!(SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field);

macro_rules! named_parts {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Parts<'_, '_> {
            type Ok = u64;
            type Error = Fault;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Fault> {
                self.add(Some(name), value)
            }

            /// The field leaves a gap that is no secret, so gaps say nothing of this struct.
            fn skip_field(&mut self, name: &'static str) -> Result<(), Fault> {
                self.form = Form::Ordered;
                self.walk.waivers += 1;
                // Which fields are left out depends on the value, so no value speaks for another.
                if self.kind != Kind::Library {
                    self.walk.survey.distrust();
                }
                self.include(Some(name), 0);
                Ok(())
            }

            fn end(self) -> Hashed {
                self.close()
            }
        }
    )*};
}

named_parts!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Parts<'_, '_> {
    type Ok = u64;
    type Error = Fault;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Fault> {
        self.walk.part(key).map(|key| self.key = key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Fault> {
        self.add(None, value)
    }

    fn end(self) -> Hashed {
        self.close()
    }
}
