//! Records what a row type accepts and refuses while it reads one record.
//!
//! Serde drops some errors, as when it tries the variants of an untagged enum, and it passes no
//! context to the code that makes an error. So the notes are kept on the thread.

use std::cell::RefCell;

use serde::de::{Expected, Unexpected};

scoped_tls::scoped_thread_local!(static NOTES: RefCell<Vec<FieldNote>>);

/// A number that is offered only to see if a field takes numbers.
pub(super) const TRIAL_NUMBER: u64 = 7_305_196_482_037_461_029;

/// One thing that happened while a row type read a record.
#[derive(PartialEq)]
pub(super) enum FieldNote {
    /// A field refused the [`marker`] of this column, and expected something else.
    RefusedMarker {
        column: usize,
        expected: String,
    },
    /// A field refused the text at this address.
    RefusedText(usize),
    /// A field refused `()`, and expected this.
    RefusedUnit(String),
    /// A field refused [`TRIAL_NUMBER`].
    RefusedTrialNumber,
    /// The row type got no value for this field.
    Missing(&'static str),
    /// The row type got two values for this field.
    Twice(&'static str),
    OtherRefusal,
    /// This column chose the variant of an enum.
    Tag(usize),
    /// This column was offered as a number, and is an integer that a float would round.
    LongInteger(usize),
    /// A trial's marker was offered. Serde's buffer takes it, and a field of a usual type does not.
    OfferedMarker {
        was_taken: bool,
    },
}

impl FieldNote {
    pub(super) fn is_refusal(&self) -> bool {
        !matches!(self, Self::Tag(_) | Self::LongInteger(_) | Self::OfferedMarker { .. })
    }

    pub(super) fn refusing(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        match found {
            Unexpected::Bytes([0xff, digits @ ..]) => Self::for_marker(digits, expected),
            Unexpected::Str(text) => Self::RefusedText(text.as_ptr().addr()),
            Unexpected::Unit => Self::RefusedUnit(expected.to_string()),
            _ => Self::OtherRefusal,
        }
    }

    /// The note for an unknown variant. If that was a marker, serde has turned it into text, and its first
    /// byte into a replacement character.
    pub(super) fn refusing_variant(found: &str) -> Self {
        match found.strip_prefix(char::REPLACEMENT_CHARACTER) {
            Some(digits) => Self::for_marker(digits.as_bytes(), &VARIANT),
            None => Self::RefusedText(found.as_ptr().addr()),
        }
    }

    fn for_marker(digits: &[u8], expected: &dyn Expected) -> Self {
        match str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()) {
            Some(column) => Self::RefusedMarker { column, expected: expected.to_string() },
            None => Self::OtherRefusal,
        }
    }
}

/// What was expected in place of this column's marker. An untagged enum has an answer for each variant.
pub(super) fn expectations(notes: &[FieldNote], of: usize) -> Vec<&str> {
    Vec::from_iter(notes.iter().filter_map(|note| match note {
        FieldNote::RefusedMarker { column, expected } if *column == of => Some(expected.as_str()),
        _ => None,
    }))
}

/// What derived code expects of an enum's tag.
pub(super) const VARIANT: &str = "variant identifier";

/// A column's *marker*: a value that a field of any usual type refuses, since it is not UTF-8. It holds the
/// column's number, so the refusal tells which column the field reads.
pub(super) fn marker(column: usize) -> Vec<u8> {
    [&[0xff], itoa::Buffer::new().format(column).as_bytes()].concat()
}

/// Adds a note, if the thread is within [`with_notes`].
pub(super) fn note(note: FieldNote) {
    if NOTES.is_set() {
        NOTES.with(|notes| notes.borrow_mut().push(note));
    }
}

/// Runs `work`, and gives the notes that were made meanwhile.
pub(super) fn with_notes<R>(work: impl FnOnce() -> R) -> (R, Vec<FieldNote>) {
    let notes = RefCell::default();
    (NOTES.set(&notes, work), notes.into_inner())
}
