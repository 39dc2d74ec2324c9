//! Reads users' values back as they are written, since a type's `Deserialize` need not undo its
//! `Serialize`.
//!
//! A type that was made to parse a file may scale a number on the way in, leave a field out, or write two
//! variants alike. Kept as state or sent to another process, its values would change in silence.
//!
//! The check decodes the bytes just written, and compares a [`ValueDigest`] of the copy with one of the
//! original. That costs several times as much as the writing, so it is skipped where it can find nothing:
//!
//! - A type made only of this library's types and Rust's own is never read back.
//! - A type that serde's derive reads field for field fails for all values of one form, or for none. Once
//!   the [`TypeSurvey`] has shown that every type in a value is derived, only a sample is read back, and any
//!   value with a new form (a variant, or the first `Some` of a type).
//!
//! `survey` learns about types, with the help of `type_names`, and finds skipped fields through `gaps`.
//! `value_digest` compares values, and uses `digests` and `printed` for what serde does not show.
//! `transient` has the marks by which a user exempts a field.

mod digests;
mod gaps;
mod printed;
mod survey;
mod transient;
mod type_names;
mod value_digest;

use std::any::{TypeId, type_name};
use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::digests::{NotDebug, StateType};
pub(super) use self::survey::TypeSurvey;
pub use self::transient::{transient, with_transient_fields};
use self::value_digest::{Difference, ValueDigest};
use super::decode::StateDecoder;
use super::section::{CodecError, tag};
use super::{StateEncoder, refusal};
use crate::base::{Error, Key, Result};

/// Whatever the survey shows, a sample of values is read back, and compared by `Debug` text too: a thread's
/// first `FIRST_VALUES` of a type, each encoder's first, and then one in `SAMPLE_EVERY`. Only the sample
/// finds a hand-written `Serialize` beside a derived `Deserialize`, or a loss that only `Debug` shows.
const FIRST_VALUES: u64 = 256;
const SAMPLE_EVERY: u64 = 1024;
/// A value of more bytes than this is in the sample only if it is the thread's first of its type.
const LONGEST_SAMPLE: usize = 1 << 16;

thread_local! {
    /// What this thread has learned of each type of value. It outlasts an encoder, so that the next
    /// checkpoint or batch need not learn it again.
    static LEARNED: RefCell<HashMap<TypeId, Learned>> = RefCell::default();
}

/// The read-back check of one [`StateEncoder`], with what it knows of the users' types that are written.
#[derive(Default)]
pub(super) struct ReadBack {
    /// Whether the keys' type includes a user's. Every key is then read back.
    compares_keys: bool,
    /// `None` if the values' type includes no user's type, and so needs no check.
    copier: Option<Copier>,
    learned: Learned,
    /// The encoder's names, as a decoder takes them.
    names: Vec<String>,
    /// Whether any of this encoder's values has been in the sample.
    has_sampled: bool,
    /// Whether the value being written has a form that no earlier value had.
    has_new_form: bool,
    /// The form last noted, which saves a lookup for each item of a list.
    last_form: Form,
    /// Whether a value is being written, or has failed the check. `learned` is then thrown away with the
    /// encoder, or the next encoder would take that value's forms as checked.
    is_unproven: bool,
    original: ValueDigest,
    copy: ValueDigest,
}

/// A shape that only some values of a type have: a variant, a struct with so many fields, or a type within
/// an option, a list or a map. It is the address and length of a static name, and a number.
type Form = (usize, usize, usize);

/// What one thread has learned of one type of value.
#[derive(Default)]
struct Learned {
    survey: TypeSurvey,
    /// The forms that have been seen.
    forms: HashSet<Form>,
    /// How many values have been written.
    written: u64,
}

impl Drop for ReadBack {
    fn drop(&mut self) {
        if let Some(copier) = self.copier.filter(|_| !self.is_unproven) {
            let learned = std::mem::take(&mut self.learned);
            let _ = LEARNED.try_with(|all| all.borrow_mut().insert(copier.type_id, learned));
        }
    }
}

/// Decodes a value as its owned type, and digests the copy. Values are written in a borrowed form, which
/// cannot be deserialized.
#[derive(Clone, Copy)]
struct Copier {
    type_id: TypeId,
    type_name: &'static str,
    decode: fn(&[String], &[u8], &mut TypeSurvey, &mut ValueDigest) -> Result<(), CodecError>,
}

fn decode<V: Serialize + DeserializeOwned>(
    names: &[String],
    bytes: &[u8],
    survey: &mut TypeSurvey,
    digest: &mut ValueDigest,
) -> Result<(), CodecError> {
    let observer = survey.is_learning.then_some(&mut *survey);
    let copy =
        V::deserialize(&mut StateDecoder { survey: observer, ..StateDecoder::new(names, bytes) })?;
    digest.take(&copy, survey)
}

impl ReadBack {
    /// Notes a [`Form`] of the value being written. A new form has the value read back.
    #[inline]
    pub(super) fn note_form(&mut self, of: &'static str, which: usize) {
        let form = (of.as_ptr().addr(), of.len(), which);
        if self.is_unproven && form != self.last_form {
            self.last_form = form;
            self.has_new_form |= self.learned.forms.insert(form);
        }
    }

    fn learn_names(&mut self, names: &[&str]) {
        let known = self.names.len();
        self.names.extend(names[known..].iter().map(|&name| name.into()));
    }

    #[inline(never)]
    fn compare_key<K: Key>(&mut self, key: &K, names: &[&str], bytes: &[u8]) -> Result<()> {
        self.learn_names(names);
        let why = match K::deserialize(&mut StateDecoder::new(&self.names, bytes)) {
            Ok(copy) if copy == *key => return Ok(()),
            Ok(_) => "it is read back as another key".into(),
            Err(why) => why.in_round_trip(),
        };
        Err(unfaithful(type_name::<K>(), &why))
    }

    /// Counts the value that has just been written, in `len` bytes, and says whether it is in the sample.
    #[inline]
    fn is_sample(&mut self, len: usize) -> bool {
        self.learned.written += 1;
        let written = self.learned.written;
        let is_due =
            !self.has_sampled || written <= FIRST_VALUES || written.is_multiple_of(SAMPLE_EVERY);
        is_due && (len <= LONGEST_SAMPLE || written == 1)
    }

    /// Decodes `bytes`, and fails if the copy differs from `value` or a struct in it hides a field.
    #[inline(never)]
    fn compare_value(
        &mut self,
        value: &impl Serialize,
        (copier, is_sample): (Copier, bool),
        names: &[&str],
        bytes: &[u8],
    ) -> Result<()> {
        self.learn_names(names);
        self.has_sampled |= is_sample;
        let Self { learned: Learned { survey, .. }, names, original, copy, .. } = self;
        (original.prints, copy.prints) = (is_sample, is_sample);
        // Digesting the original also sets this flag, if it meets a type that is new to the survey.
        survey.is_learning = std::mem::take(&mut self.has_new_form);
        original.take(value, survey)?;
        (copier.decode)(names, bytes, survey, copy)
            .map_err(|why| unfaithful(copier.type_name, &why.in_round_trip()))?;
        if survey.is_learning {
            // The survey has only now seen how these types are read. Digest the original again with that
            // knowledge, which also looks for hidden fields.
            original.take(value, survey)?;
            if let Some(name) = survey.hides_a_field {
                return Err(hidden_field(name));
            }
        }
        original
            .difference(copy)
            .map_or(Ok(()), |difference| Err(another_value(copier.type_name, difference)))
    }
}

impl StateEncoder {
    /// Turns the check on: [`key`](Self::key) will read back each key as a `K`, and
    /// [`checked`](Self::checked) each value as a `V`. `R` is the type of the records, which a value may
    /// hold.
    pub(crate) fn read_back_as<K, V: Serialize + DeserializeOwned, R>(&mut self) {
        let mut check = ReadBack::default();
        check.compares_keys = type_names::has_users_type(type_name::<K>());
        if type_names::has_users_type(type_name::<V>()) {
            let type_id = typeid::of::<V>();
            check.copier =
                Some(Copier { type_id, type_name: type_name::<V>(), decode: decode::<V> });
            check.learned = LEARNED
                .with_borrow_mut(|all| all.remove(&type_id))
                .unwrap_or_default();
            check.learned.survey.tell_variants_of::<K>();
            check.learned.survey.tell_variants_of::<V>();
            check.learned.survey.tell_variants_of::<R>();
        }
        self.read_back = (check.compares_keys || check.copier.is_some()).then(|| check.into());
    }

    /// For an encoder of just one value among many, such as a page: that value is not in the sample for being its first.
    pub(crate) fn continue_sample(&mut self) {
        if let Some(check) = &mut self.read_back {
            check.has_sampled = true;
        }
    }

    /// Writes a key, and fails if it would be read back as another.
    #[inline]
    pub(crate) fn key<K: Key>(&mut self, key: &K) -> Result<()> {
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
    pub(crate) fn checked(&mut self, value: &impl Serialize) -> Result<()> {
        let start = self.bytes.len();
        self.read_back
            .iter_mut()
            .for_each(|check| check.is_unproven = check.copier.is_some());
        self.value(value)?;
        let Some(check) = &mut self.read_back else { return Ok(()) };
        let Some(copier) = check.copier else { return Ok(()) };
        let bytes = &self.bytes[start..];
        let is_sample = check.is_sample(bytes.len());
        if is_sample || check.has_new_form || !check.learned.survey.is_all_derived() {
            check.compare_value(value, (copier, is_sample), &self.names, bytes)?;
        }
        check.is_unproven = false;
        Ok(())
    }

    /// Whether the values so far have held no type with serde code of its own. Such code can round a number,
    /// which the check sees only in a type that is `Debug`.
    pub(crate) fn has_only_derived_types(&self) -> bool {
        let check = self.read_back.as_ref().filter(|check| check.copier.is_some());
        check.is_none_or(|check| check.learned.survey.is_all_derived())
    }

    /// Writes a key and what an operator keeps for it, as a pair.
    #[inline]
    pub(crate) fn entry<K: Key>(&mut self, key: &K, saved: &impl Serialize) -> Result<()> {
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
    ) -> Result<()> {
        self.read_back_as::<(), V, R>();
        self.bytes.push(tag::LIST);
        items.into_iter().try_for_each(|item| self.checked(item))?;
        self.bytes.push(tag::END);
        Ok(())
    }
}

#[cold]
fn unfaithful(type_name: &str, why: &str) -> Error {
    refusal(why_and_remedy(type_name, why))
}

fn why_and_remedy(type_name: &str, why: &str) -> String {
    format!(
        "{} would not come back the same: {why}. Its `Deserialize` must undo its `Serialize`. Mend \
         its serde attributes; or, if they are there to read a file or are not yours to change, \
         first `map` the records to a plain type of your own",
        type_names::for_people(type_name)
    )
}

#[cold]
fn another_value(type_name: &str, Difference { owner, why }: Difference) -> Error {
    let owner = owner.filter(|owner| type_names::has_users_type(owner));
    refusal(format!(
        "{}. If the type is another crate's, and comes back as an equal value, hold it in a field \
         that has `#[serde(serialize_with = \"streamdsl::with_transient_fields\")]`",
        why_and_remedy(owner.unwrap_or(type_name), &why)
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
