//! Reads users' values back as they are written, since their serde need not be a round trip.
//!
//! A type that was made to parse a file may scale a number on the way in, leave a field out, or
//! write two variants alike. Kept as state or sent to another process, it would change in silence.
//!
//! The check decodes the bytes just written, and compares a [`fingerprint`] of the copy with one of
//! the original. That costs several times the writing, so it is spared where it can find nothing:
//!
//! - A type made only of this library's and Rust's own is never read back.
//! - A type that serde's derive reads field for field fails for all values of one form, or for none.
//!   Once the [`Survey`] has shown that for every type in a value, only a new variant is read back,
//!   and a sample.

mod fingerprint;
mod gaps;
mod survey;
mod transient;
mod type_names;

use std::any::type_name;

use foldhash::HashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::fingerprint::Fingerprint;
pub(super) use self::survey::Survey;
pub use self::transient::{transient, with_transient_fields};
use super::decode::Decoder;
use super::section::{Fault, tag};
use super::{Encoder, refusal};
use crate::data::Key;
use crate::error::{Error, Flow};

/// Whatever the survey shows, so many values at the start are read back, and then one in
/// `SAMPLE_EVERY`. It cannot see a hand-written `Serialize` that has a derived `Deserialize`.
const FIRST_VALUES: u64 = 8;
const SAMPLE_EVERY: u64 = 256;

/// What an [`Encoder`] knows of the users' types that it writes.
#[derive(Default)]
pub(super) struct ReadBack {
    compares_keys: bool,
    /// `None` if the values' type cannot be wrong.
    copier: Option<Copier>,
    survey: Survey,
    /// The encoder's names, as a decoder takes them.
    names: Vec<String>,
    /// The addresses of the names of each enum and variant so far.
    variants: HashSet<(usize, usize)>,
    has_new_variant: bool,
    written: u64,
    original: Fingerprint,
    copy: Fingerprint,
}

/// The values' own type. They are written in a borrowed form, which cannot be read.
#[derive(Clone, Copy)]
struct Copier {
    type_name: &'static str,
    decode: fn(&[String], &[u8], &mut Survey, &mut Fingerprint) -> Result<(), Fault>,
}

fn decode<V: Serialize + DeserializeOwned>(
    names: &[String],
    bytes: &[u8],
    survey: &mut Survey,
    fingerprint: &mut Fingerprint,
) -> Result<(), Fault> {
    let observer = survey.is_learning.then_some(&mut *survey);
    let copy = V::deserialize(&mut Decoder { survey: observer, ..Decoder::new(names, bytes) })?;
    fingerprint.take(&copy, survey)
}

impl ReadBack {
    pub(super) fn note_variant(&mut self, name: &'static str, variant: &'static str) {
        if self.copier.is_some() {
            let addresses = (name.as_ptr().addr(), variant.as_ptr().addr());
            self.has_new_variant |= self.variants.insert(addresses);
        }
    }

    /// Which fields are left out depends on the value, so no value speaks for another.
    pub(super) fn note_skipped_field(&mut self) {
        self.survey.distrust();
    }

    fn learn_names(&mut self, names: &[&str]) {
        let known = self.names.len();
        self.names.extend(names[known..].iter().map(|&name| name.into()));
    }

    #[inline(never)]
    fn compare_key<K: Key>(&mut self, key: &K, names: &[&str], bytes: &[u8]) -> Flow {
        self.learn_names(names);
        let why = match K::deserialize(&mut Decoder::new(&self.names, bytes)) {
            Ok(copy) if copy == *key => return Ok(()),
            Ok(_) => "it is read back as another key".into(),
            Err(why) => why.in_round_trip(),
        };
        Err(unfaithful(type_name::<K>(), &why))
    }

    #[inline(never)]
    fn compare_value(
        &mut self,
        value: &impl Serialize,
        copier: Copier,
        names: &[&str],
        bytes: &[u8],
    ) -> Flow {
        self.learn_names(names);
        let Self { survey, names, original, copy, .. } = self;
        // Any type that the original has and the survey lacks sets this too.
        survey.is_learning = std::mem::take(&mut self.has_new_variant);
        original.take(value, survey)?;
        (copier.decode)(names, bytes, survey, copy)
            .map_err(|why| unfaithful(copier.type_name, &why.in_round_trip()))?;
        if survey.is_learning {
            // The survey has only now seen how these types are read.
            original.take(value, survey)?;
            if let Some(name) = survey.hides_a_field {
                return Err(hidden_field(name));
            }
        }
        original
            .difference(copy)
            .map_or(Ok(()), |why| Err(unfaithful(copier.type_name, &why)))
    }
}

impl Encoder {
    /// Has [`key`](Self::key) read back each key as a `K`, and [`checked`](Self::checked) each value
    /// as a `V`. `R` is the type of the records, which a value may hold.
    pub(crate) fn read_back_as<K, V: Serialize + DeserializeOwned, R>(&mut self) {
        let [compares_keys, compares_values] =
            [type_name::<K>(), type_name::<V>()].map(type_names::has_users_type);
        if !compares_keys && !compares_values {
            return;
        }
        let copier = Copier { type_name: type_name::<V>(), decode: decode::<V> };
        let copier = compares_values.then_some(copier);
        let mut read_back = ReadBack { compares_keys, copier, ..ReadBack::default() };
        read_back.survey.tell_variants_of::<K>();
        read_back.survey.tell_variants_of::<V>();
        read_back.survey.tell_variants_of::<R>();
        self.read_back = Some(read_back.into());
    }

    /// Writes a key, and fails if it would be read back as another.
    #[inline]
    pub(crate) fn key<K: Key>(&mut self, key: &K) -> Flow {
        let start = self.bytes.len();
        self.value(key)?;
        match &mut self.read_back {
            Some(check) if check.compares_keys => {
                check.compare_key(key, &self.names, &self.bytes[start..])
            }
            _ => Ok(()),
        }
    }

    /// Writes a value, and fails if it would be read back as another.
    #[inline]
    pub(crate) fn checked(&mut self, value: &impl Serialize) -> Flow {
        let start = self.bytes.len();
        self.value(value)?;
        let Some(check) = &mut self.read_back else { return Ok(()) };
        let Some(copier) = check.copier else { return Ok(()) };
        check.written += 1;
        let is_sample = check.written <= FIRST_VALUES || check.written % SAMPLE_EVERY == 0;
        if is_sample || check.has_new_variant || !check.survey.is_all_derived() {
            check.compare_value(value, copier, &self.names, &self.bytes[start..])?;
        }
        Ok(())
    }

    /// Writes a key and what an operator keeps for it, as a pair.
    #[inline]
    pub(crate) fn entry<K: Key>(&mut self, key: &K, saved: &impl Serialize) -> Flow {
        self.bytes.push(tag::LIST);
        self.key(key)?;
        self.checked(saved)?;
        self.bytes.push(tag::END);
        Ok(())
    }

    /// Writes a list, and reads back each item as [`checked`](Self::checked) does.
    #[cfg(feature = "cluster")]
    pub(crate) fn checked_list<'v, V: Serialize + DeserializeOwned + 'v, R>(
        &mut self,
        items: impl IntoIterator<Item = &'v V>,
    ) -> Flow {
        self.read_back_as::<(), V, R>();
        self.bytes.push(tag::LIST);
        items.into_iter().try_for_each(|item| self.checked(item))?;
        self.bytes.push(tag::END);
        Ok(())
    }
}

#[cold]
fn unfaithful(type_name: &str, why: &str) -> Error {
    refusal(format!(
        "{} would not come back the same: {why}. Its `Deserialize` must undo its `Serialize`. Mend \
         its serde attributes; or, if they are there to read a file, first `map` the records to a \
         type without them",
        type_names::for_people(type_name)
    ))
}

#[cold]
fn hidden_field(name: &str) -> Error {
    refusal(format!(
        "`{name}` would not come back the same: it has a field that serde does not write. Remove \
         that field's `#[serde(skip)]` or `skip_serializing`; or, if it may start again from its \
         default, write `#[serde(default, skip_serializing_if = \"streamdsl::transient\")]` instead. \
         If the type is another crate's, give the field that holds it \
         `#[serde(serialize_with = \"streamdsl::with_transient_fields\")]`"
    ))
}
