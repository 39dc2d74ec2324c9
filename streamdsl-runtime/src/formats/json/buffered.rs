//! Checks the objects that serde reads into a buffer before it knows their fields: those of a struct
//! with a flattened field, and of a tagged or untagged enum.
//!
//! Serde never tells these fields' names. So the record is decoded again with one more entry in the
//! object, whose value no type accepts: that fails only if the entry's key is some field's. Each
//! thread remembers the answers, so only a key that it has not met costs such a probe.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::mem::{Discriminant, discriminant};

use foldhash::fast::{FixedState, RandomState};
use serde::de::DeserializeOwned;

use super::decode;
use super::keys::{JsonKey, RecordWatch, misspelled, unmatched};
use crate::base::excerpt;

/// A record with more objects than this of kinds that are new is checked only so far. Each probe
/// decodes all of it, so its cost would otherwise be quadratic.
const MOST_NEW_OBJECTS: usize = 64;

/// Keys can be data, and so be endless.
const MOST_ANSWERS: usize = 10_000;

/// An object that has been buffered.
pub(super) struct BufferedObject<'de> {
    /// Its number among such objects, in the order of their opening.
    pub(super) number: usize,
    /// These three tell what it is read as, well enough to reuse an answer.
    pub(super) visitor: &'static str,
    pub(super) variant: u64,
    pub(super) parent: Option<JsonKey<'de>>,
    /// Whether it is the whole record.
    pub(super) is_record: bool,
    pub(super) keys: Vec<JsonKey<'de>>,
    /// The places of the keys whose value is too large for an `f32`.
    pub(super) huge: Vec<usize>,
}

/// An entry to add to a buffered object.
#[derive(Clone, Copy)]
pub(super) struct ProbeEntry<'k> {
    pub(super) object: usize,
    pub(super) key: &'k str,
}

impl ProbeEntry<'_> {
    /// Serde's buffer takes bytes, but JSON has none, and these are not text either.
    pub(super) const VALUE: &'static [u8] = b"\xff";
    /// No struct has this field, so only a map takes it.
    const UNLIKELY_KEY: &'static str = "\0";
}

enum Answer {
    Taken,
    Ignored,
    /// The key is ignored, and there is a field of this name.
    Resembles(String),
}

/// By the hash of an object's kind and a key.
type Answers = HashMap<u64, Answer, RandomState>;

thread_local! {
    static ANSWERS: RefCell<Answers> = RefCell::default();
}

#[inline(never)]
pub(super) fn check<T: DeserializeOwned>(
    text: &str,
    record: &RecordWatch<'_>,
    variant: Discriminant<T>,
) -> Result<(), String> {
    let refusal = |probe: ProbeEntry<'_>| {
        let record = RecordWatch { probe: Some(probe), ..RecordWatch::default() };
        match decode::<T>(text, &record) {
            // An untagged enum whose variant refuses the entry goes on to its next.
            Ok(value) => (discriminant(&value) != variant).then(String::new),
            Err(error) => Some(error.to_string()),
        }
    };
    let prober = Prober { row_type: std::any::type_name::<T>(), refusal: &refusal };
    let (objects, mut answers) = (record.buffered.borrow(), ANSWERS.take());
    if answers.len() > MOST_ANSWERS {
        answers.clear();
    }
    // An old answer may be about another type, so it never makes a record bad by itself.
    let outcome = crate::time::without_guesses(|| {
        prober.check(&objects, &mut answers).or_else(|_| {
            objects
                .iter()
                .take(MOST_NEW_OBJECTS)
                .try_for_each(|object| prober.check_one(object, &mut Answers::default()))
        })
    });
    ANSWERS.set(answers);
    outcome
}

struct Prober<'p> {
    row_type: &'static str,
    /// Decodes the record with a probe, and says why that fails.
    refusal: &'p dyn Fn(ProbeEntry<'_>) -> Option<String>,
}

impl Prober<'_> {
    fn check(&self, objects: &[BufferedObject<'_>], answers: &mut Answers) -> Result<(), String> {
        let mut new_objects = 0;
        for object in objects {
            let known = answers.len();
            self.check_one(object, answers)?;
            new_objects += usize::from(answers.len() > known);
            if new_objects == MOST_NEW_OBJECTS {
                break;
            }
        }
        Ok(())
    }

    fn check_one(&self, object: &BufferedObject<'_>, answers: &mut Answers) -> Result<(), String> {
        let BufferedObject { number, visitor, variant, parent, keys, .. } = object;
        let refusal = |key: &str| (self.refusal)(ProbeEntry { object: *number, key });
        let is_taken = |key: &str| refusal(key).is_some();
        for key in object.huge.iter().map(|&at| &keys[at]) {
            if refusal(key).is_some_and(|why| why.contains("expected f32")) {
                return Err(format!("the number of {} is out of range for an f32", excerpt(key)));
            }
        }

        let hasher = FixedState::default();
        let kind = hasher.hash_one((self.row_type.as_ptr(), visitor.as_ptr(), variant, parent));
        let of_any_key = answers.entry(kind).or_insert_with(|| {
            if is_taken(ProbeEntry::UNLIKELY_KEY) { Answer::Taken } else { Answer::Ignored }
        });
        if matches!(of_any_key, Answer::Taken) {
            return Ok(());
        }

        let mut has_match = false;
        for key in keys {
            let answer = answers.entry(hasher.hash_one((kind, key))).or_insert_with(|| {
                if is_taken(key) {
                    return Answer::Taken;
                }
                let field = spellings(key).into_iter().find(|name| name != key && is_taken(name));
                field.map_or(Answer::Ignored, Answer::Resembles)
            });
            match answer {
                Answer::Taken => has_match = true,
                Answer::Resembles(field) if !keys.iter().any(|key| key == field) => {
                    return Err(misspelled(key, field));
                }
                _ => {}
            }
        }
        if object.is_record && !has_match && !keys.is_empty() {
            return Err(unmatched(keys));
        }
        Ok(())
    }
}

/// The names that serde's `rename_all` would give a field with the words of `key`.
fn spellings(key: &str) -> [String; 7] {
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for c in key.chars() {
        if c.is_alphanumeric() {
            if !last.is_alphanumeric() || (c.is_uppercase() && !last.is_uppercase()) {
                words.push(String::new());
            }
            words.last_mut().expect("a word has begun").extend(c.to_lowercase());
        }
        last = c;
    }
    let capitalized = |word: &String| {
        let mut letters = word.chars();
        String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters))
    };
    let later = String::from_iter(words.iter().skip(1).map(capitalized));
    let first = words.first().cloned().unwrap_or_default();
    [
        words.join("_"),
        words.concat(),
        capitalized(&first) + &later,
        first + &later,
        words.join("-"),
        words.join("_").to_uppercase(),
        words.join("-").to_uppercase(),
    ]
}
