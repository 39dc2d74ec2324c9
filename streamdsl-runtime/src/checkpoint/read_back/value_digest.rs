//! Hashes all that serde shows of a value, so that a copy can be compared with its original.
//!
//! The hash covers more than the stored bytes do: the width of each number, the names of types, and the
//! variant of an untagged enum. It ignores what a faithful copy may change: the order of a list or a map,
//! since a `HashSet` has none, the bits of a NaN, and the sign of a zero.
//!
//! A part of a value is *waived* if its `Debug` text may differ in a faithful copy. A field that the user
//! has marked as transient is waived. So is another crate's type that serializes as text, since its authors
//! take that text for the value: a span of 1,500 ms may come back as one of 1 s and 500 ms.

use std::alloc::Layout;
use std::any::type_name;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use serde::Serialize;
use serde::ser::{self, Serializer};

use super::digests::printed;
use super::gaps::FieldAddress;
use super::printed::{Printed, without_trailing_zeros};
use super::survey::{TypeKind, TypeSurvey};
use super::{transient, type_names};
use crate::checkpoint::section::CodecError;

type Hashed = Result<u64, CodecError>;

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// The hashes of one value: of the whole, to find a difference, and of each field, to name it.
#[derive(Default)]
pub(super) struct ValueDigest {
    whole: u64,
    /// Each named field, after the fields within it.
    fields: Vec<WrittenField>,
    /// A stack of the addresses of the fields so far, for all the structs that are being walked.
    addresses: Vec<FieldAddress>,
    /// Whether to hash the `Debug` text too, of the parts that have one. That is slow.
    pub(super) prints: bool,
    /// The sum of the hashes of all `Debug` texts.
    printed: u64,
    /// The `Debug` texts by type and field, without the fields that are waived.
    printed_fields: BTreeMap<(&'static str, String), PrintedTexts>,
}

#[derive(Default)]
struct PrintedTexts {
    count: u64,
    /// The sum of their hashes.
    hash: u64,
}

struct WrittenField {
    /// The name of the type that has the field.
    owner: &'static str,
    name: &'static str,
    hash: u64,
    /// How many waived parts the field holds.
    waivers: u64,
}

/// How a copy differs from its original. It quotes no value, which could be a secret.
pub(super) struct Difference {
    /// The name of the type that differs, if that is known.
    pub(super) owner: Option<&'static str>,
    pub(super) why: String,
}

impl ValueDigest {
    /// Replaces this digest with that of `value`, and shows the value's types to the survey.
    pub(super) fn take(
        &mut self,
        value: &impl Serialize,
        survey: &mut TypeSurvey,
    ) -> Result<(), CodecError> {
        self.fields.clear();
        self.addresses.clear();
        self.printed = 0;
        self.printed_fields.clear();
        self.whole = DigestWalk {
            digest: self,
            survey,
            kind: TypeKind::Ordinary,
            type_name: "",
            own_crate: None,
            may_lose_fields: false,
            waivers: 0,
        }
        .part(value)?;
        Ok(())
    }

    pub(super) fn difference(&self, copy: &Self) -> Option<Difference> {
        if self.whole == copy.whole {
            return self.printed_difference(copy);
        }
        let kept = copy.fields.iter().map(|field| (field.name, field.hash));
        let kept = foldhash::HashSet::from_iter(kept);
        let field = self
            .fields
            .iter()
            .find(|field| !kept.contains(&(field.name, field.hash)));
        Some(Difference {
            owner: field.map(|field| field.owner),
            why: format!("{} is read back as another value", subject(field.map(|its| its.name))),
        })
    }

    fn printed_difference(&self, copy: &Self) -> Option<Difference> {
        if self.printed == copy.printed {
            return None;
        }
        // Only a field that is printed as often on both sides counts. The copy may have other waivers, and another
        // job may have registered a type in the meantime.
        let mut fields = self.printed_fields.iter();
        let ((owner, name), _) = fields.find(|(field, texts)| {
            copy.printed_fields
                .get(*field)
                .is_some_and(|kept| kept.count == texts.count && kept.hash != texts.hash)
        })?;
        let why = format!(
            "{} is read back as a value that `{{:?}}` prints otherwise, as when it is rounded, or \
             a field is skipped (mark one that may be lost with `streamdsl::transient`)",
            subject(Some(name.as_str()).filter(|name| !name.is_empty()))
        );
        Some(Difference { owner: Some(owner), why })
    }

    /// Adds the `Debug` text of a part of type `owner`. The part holds `waivers` waived parts, and its
    /// fields are `self.fields[first_field..]`.
    fn add_printed(
        &mut self,
        owner: &'static str,
        text: Printed,
        first_field: usize,
        waivers: u64,
    ) {
        let fields = &self.fields[first_field..];
        let waivers_in = |name: &str| {
            let named = fields.iter().filter(|field| field.name == name);
            named.map(|field| field.waivers).reduce(|a, b| a + b)
        };
        // Serde may know a waived field by another name than `Debug` does. So unless all waivers are found
        // by name, leave out every printed field that serde does not name.
        let found: u64 = text.fields.iter().filter_map(|(name, _)| waivers_in(name)).sum();
        for (name, hash) in text.fields {
            self.printed = self.printed.wrapping_add(hash);
            if waivers_in(&name).map_or(found == waivers, |waivers| waivers == 0) {
                let texts = self.printed_fields.entry((owner, name)).or_default();
                texts.count += 1;
                texts.hash = texts.hash.wrapping_add(hash);
            }
        }
    }
}

fn subject(field: Option<&str>) -> String {
    field.map_or("it".into(), |name| format!("the field `{name}`"))
}

/// The serializer that fills a [`ValueDigest`]. Each of its methods gives the hash of one part of the
/// value.
struct DigestWalk<'w> {
    digest: &'w mut ValueDigest,
    survey: &'w mut TypeSurvey,
    /// The kind of the part last entered. `type_name` is that part's too.
    kind: TypeKind,
    type_name: &'static str,
    /// The crate of the outermost user's type around this part. It is set only if `Debug` texts are hashed.
    own_crate: Option<&'static str>,
    /// Whether the walk is within a field that has `with_transient_fields`.
    may_lose_fields: bool,
    /// How many waived parts the walk has met.
    waivers: u64,
}

impl<'w> DigestWalk<'w> {
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Hashed {
        self.kind = self.survey.kind_of::<T>();
        if self.kind == TypeKind::Trusted {
            return Ok(0);
        }
        self.type_name = type_name::<T>();
        let (waivers, first_field, outside) =
            (self.waivers, self.digest.fields.len(), self.own_crate);
        let prints = self.digest.prints && !self.may_lose_fields;
        if prints {
            self.own_crate = outside.or_else(|| type_names::own_crate(self.type_name));
        }
        let hash = value.serialize(&mut *self)? ^ self.survey.variants.of(value).unwrap_or(0);
        self.own_crate = outside;
        if prints && let Some(text) = printed(value) {
            let owner = type_name::<T>().trim_start_matches('&');
            self.digest
                .add_printed(owner, text, first_field, self.waivers - waivers);
        }
        Ok(hash)
    }

    fn open<'p>(
        &'p mut self,
        form: ContainerForm,
        label: impl Hash,
    ) -> Result<OpenContainer<'p, 'w>, CodecError> {
        let (first_address, kind) = (self.digest.addresses.len(), self.kind);
        let owner = self.type_name;
        Ok(OpenContainer {
            walk: self,
            owner,
            kind,
            form,
            hash: hash(label),
            key: 0,
            first_address,
        })
    }
}

/// How the hashes of a container's parts are combined.
#[derive(Clone, Copy)]
enum ContainerForm {
    Unordered,
    Ordered,
    /// A struct of this name that has skipped no field so far. It is ordered, and is searched for hidden
    /// fields.
    Struct(&'static str),
}

/// A list, a map, a tuple or a struct whose parts are being hashed.
struct OpenContainer<'p, 'w> {
    walk: &'p mut DigestWalk<'w>,
    /// The name of the container's type.
    owner: &'static str,
    kind: TypeKind,
    form: ContainerForm,
    hash: u64,
    /// The hash of the key whose value comes next.
    key: u64,
    /// Where this struct's fields start in the digest's `addresses`.
    first_address: usize,
}

impl OpenContainer<'_, '_> {
    fn add<T: Serialize + ?Sized>(
        &mut self,
        name: Option<&'static str>,
        value: &T,
    ) -> Result<(), CodecError> {
        let waivers = self.walk.waivers;
        let part = self.walk.part(value)?;
        if let ContainerForm::Struct(_) = self.form {
            let is_in_place = self.walk.survey.kind_of::<T>() != TypeKind::FieldWrapper;
            let address = (std::ptr::from_ref(value).addr(), Layout::for_value(value));
            self.walk.digest.addresses.push(is_in_place.then_some(address));
        }
        self.include(name, part, self.walk.waivers - waivers);
        Ok(())
    }

    fn include(&mut self, name: Option<&'static str>, part: u64, waivers: u64) {
        let field = name.map(|name| WrittenField { owner: self.owner, name, hash: part, waivers });
        self.walk.digest.fields.extend(field);
        self.hash = match self.form {
            ContainerForm::Unordered => self.hash.wrapping_add(hash((self.key, part))),
            ContainerForm::Ordered | ContainerForm::Struct(_) => hash((self.hash, name, part)),
        };
    }

    fn close(self) -> Hashed {
        let DigestWalk { digest, survey, may_lose_fields, .. } = self.walk;
        if let ContainerForm::Struct(name) = self.form
            && !*may_lose_fields
        {
            survey.wrote_struct(name, &digest.addresses[self.first_address..]);
        }
        digest.addresses.truncate(self.first_address);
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

impl<'p, 'w> Serializer for &'p mut DigestWalk<'w> {
    type Ok = u64;
    type Error = CodecError;
    type SerializeSeq = OpenContainer<'p, 'w>;
    type SerializeTuple = OpenContainer<'p, 'w>;
    type SerializeTupleStruct = OpenContainer<'p, 'w>;
    type SerializeTupleVariant = OpenContainer<'p, 'w>;
    type SerializeMap = OpenContainer<'p, 'w>;
    type SerializeStruct = OpenContainer<'p, 'w>;
    type SerializeStructVariant = OpenContainer<'p, 'w>;

    primitives!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    primitives!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    primitives!(serialize_i128 i128, serialize_u128 u128, serialize_bool bool, serialize_char char);
    primitives!(serialize_bytes &[u8], serialize_unit_struct &'static str);

    fn serialize_str(self, text: &str) -> Hashed {
        let is_foreign = |own| type_names::is_of_another_crate(self.type_name, own);
        self.waivers += u64::from(self.own_crate.is_some_and(is_foreign));
        let zero = text
            .strip_prefix('-')
            .filter(|rest| without_trailing_zeros(rest) == "0");
        Ok(hash(("&str", zero.unwrap_or(text))))
    }

    /// Waives jiff's `Span`. Inside a `transparent` wrapper, this call is the only one that shows its type.
    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Hashed {
        self.waivers += u64::from(type_name::<T>() == "jiff::span::Span");
        self.serialize_str(&value.to_string())
    }

    /// Adding zero turns -0.0 into 0.0.
    fn serialize_f32(self, value: f32) -> Hashed {
        Ok(hash(("f32", (!value.is_nan()).then(|| (value + 0.0).to_bits()))))
    }

    fn serialize_f64(self, value: f64) -> Hashed {
        Ok(hash(("f64", (!value.is_nan()).then(|| (value + 0.0).to_bits()))))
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
        if name == crate::checkpoint::PAGED_NEWTYPE {
            return Ok(hash(name));
        }
        if name != transient::TRANSIENT_NEWTYPE {
            return Ok(hash((name, self.part(value)?)));
        }
        // Nothing in the field is compared, but the survey must still see its types.
        let outside = std::mem::replace(&mut self.may_lose_fields, true);
        let (first_field, waivers) = (self.digest.fields.len(), self.waivers);
        self.part(value)?;
        self.digest.fields.truncate(first_field);
        (self.may_lose_fields, self.waivers) = (outside, waivers + 1);
        Ok(hash(name))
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

    fn serialize_seq(self, _: Option<usize>) -> Result<OpenContainer<'p, 'w>, CodecError> {
        self.open(ContainerForm::Unordered, "list")
    }

    fn serialize_tuple(self, _: usize) -> Result<OpenContainer<'p, 'w>, CodecError> {
        self.open(ContainerForm::Ordered, "tuple")
    }

    fn serialize_tuple_struct(
        self,
        name: &'static str,
        _: usize,
    ) -> Result<OpenContainer<'p, 'w>, CodecError> {
        self.open(ContainerForm::Struct(name), name)
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<OpenContainer<'p, 'w>, CodecError> {
        self.open(ContainerForm::Ordered, (name, index))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<OpenContainer<'p, 'w>, CodecError> {
        self.open(ContainerForm::Unordered, "map")
    }

    fn serialize_struct(
        self,
        name: &'static str,
        _: usize,
    ) -> Result<OpenContainer<'p, 'w>, CodecError> {
        self.open(ContainerForm::Struct(name), name)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<OpenContainer<'p, 'w>, CodecError> {
        self.open(ContainerForm::Ordered, (name, index))
    }
}

macro_rules! unnamed_parts {
    ($($trait:ident $method:ident),*) => {$(
        impl ser::$trait for OpenContainer<'_, '_> {
            type Ok = u64;
            type Error = CodecError;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), CodecError> {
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
        impl ser::$trait for OpenContainer<'_, '_> {
            type Ok = u64;
            type Error = CodecError;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), CodecError> {
                self.add(Some(name), value)
            }

            /// A field that is skipped openly leaves a gap too, so this struct is not searched for hidden
            /// fields.
            fn skip_field(&mut self, name: &'static str) -> Result<(), CodecError> {
                self.form = ContainerForm::Ordered;
                self.walk.waivers += 1;
                // Which fields are left out depends on the value, so no value speaks for another.
                if self.kind != TypeKind::Library {
                    self.walk.survey.distrust();
                }
                self.include(Some(name), 0, 1);
                Ok(())
            }

            fn end(self) -> Hashed {
                self.close()
            }
        }
    )*};
}

named_parts!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for OpenContainer<'_, '_> {
    type Ok = u64;
    type Error = CodecError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), CodecError> {
        self.walk.part(key).map(|key| self.key = key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), CodecError> {
        self.add(None, value)
    }

    fn end(self) -> Hashed {
        self.close()
    }
}
