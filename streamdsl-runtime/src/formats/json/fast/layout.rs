//! Remembers the keys of the objects that are read as structs, and predicts the next.
//!
//! An object is cut into its values and the *gaps* around them:
//!
//! ```text
//! {"id": 7, "at": "noon"}
//! ^^^^^^^ ^^^^^^^^      ^
//! ```
//!
//! Each gap remembers the one that followed it last time. If the text goes on with those same bytes,
//! it is valid and its key is known. If not, as when a key is absent or out of order, the gap is
//! parsed and looked up by its text.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use wide::u8x32;

use super::scan::{after, skip_string, skip_value, token, unescape, window};
use crate::formats::json::keys::resembles;

/// With this many gaps, all are forgotten. Keys can be data, so there may be no end to new ones.
const MAX_GAPS: usize = 4096;

/// A line with a longer gap is left to the general reader.
const MAX_GAP_LEN: usize = 512;

/// The index of a gap in [`KeyPredictor::gaps`].
pub(super) type GapId = usize;

/// Two sets of a struct's fields, as bit masks. The 64th and later fields have no bit of their own.
#[derive(Clone, Copy, Default)]
pub(super) struct FieldSets {
    /// The fields that a key names.
    named: u64,
    /// The fields that an unknown key may be a misspelling of. The highest bit stands for all the fields
    /// without a bit, and is never set in `named`.
    resembled: u64,
}

impl FieldSets {
    fn of(key: &str, fields: &[&str]) -> Self {
        let bit = |place: usize| 1 << place.min(63);
        if let Some(place) = fields.iter().position(|&field| field == key) {
            // A field without a bit must not look like an unknown key, which would be skipped.
            return Self { named: bit(place) & !bit(63), resembled: bit(place) & bit(63) };
        }
        let places = (0..fields.len()).filter(|&place| resembles(key, fields[place]));
        Self { named: 0, resembled: places.fold(0, |set, place| set | bit(place)) }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, other: Self) {
        self.named |= other.named;
        self.resembled |= other.resembled;
    }

    /// Whether an object with these keys is sure to pass the general reader's `check_fields`.
    #[inline(always)]
    pub(super) fn are_beyond_doubt(self, is_record: bool) -> bool {
        self.resembled & !self.named == 0 && (self.named != 0 || !is_record)
    }
}

/// The text between two values of an object, and what is known of the key in it.
pub(super) struct KeyGap {
    /// The first 32 bytes from the gap's start. A longer gap is never predicted.
    text: u8x32,
    len: usize,
    /// The gap that followed this one last time.
    next: GapId,
    /// The key, without escapes. The gap that closes an object has none.
    pub(super) key: Option<Box<str>>,
    fields: FieldSets,
    /// Whether the key's value is skipped without asking serde.
    is_skipped: bool,
}

impl KeyGap {
    /// Notes that a derived `Deserialize` has taken this key without an error. If the key is no field's,
    /// the type does not deny unknown fields, so the key's value can be skipped from now on.
    #[inline(always)]
    pub(super) fn note_accepted(&mut self) {
        if self.fields.named | self.fields.resembled == 0 {
            self.is_skipped = true;
        }
    }
}

/// Identifies a struct by its visitor's type name and its fields. The fields alone would not do, since two
/// types can share one list.
#[derive(Clone, Copy)]
pub(super) struct Struct {
    pub(super) visitor: &'static str,
    pub(super) fields: &'static [&'static str],
}

impl Struct {
    #[inline(always)]
    fn is(self, other: Self) -> bool {
        std::ptr::eq(self.visitor, other.visitor) && std::ptr::eq(self.fields, other.fields)
    }
}

/// The gaps that one struct has met.
struct KeyPredictions {
    of: Struct,
    is_derived: bool,
    /// A dummy gap before the object, whose `next` predicts the object's first gap. It matches no text.
    start: GapId,
    by_text: HashMap<Box<str>, GapId, RandomState>,
}

/// The gaps of all the structs that one reader has met.
#[derive(Default)]
pub(super) struct KeyPredictor {
    gaps: Vec<KeyGap>,
    structs: Vec<KeyPredictions>,
}

/// How far the reading of an object has got.
#[derive(Clone, Copy)]
pub(super) struct ObjectCursor {
    layout: usize,
    gap: GapId,
    /// Whether serde has derived the struct's `Deserialize`.
    pub(super) is_derived: bool,
}

impl KeyPredictor {
    /// Forgets everything if there are too many gaps. Call this only between lines, since it invalidates
    /// all cursors.
    #[inline]
    pub(super) fn make_room(&mut self) {
        if self.gaps.len() >= MAX_GAPS {
            *self = Self::default();
        }
    }

    /// A cursor before an object that is read as this struct.
    #[inline]
    pub(super) fn open(&mut self, of: Struct) -> ObjectCursor {
        let known = self.structs.iter().position(|it| it.of.is(of));
        let layout = known.unwrap_or_else(|| self.add_struct(of));
        let KeyPredictions { start, is_derived, .. } = self.structs[layout];
        ObjectCursor { layout, gap: start, is_derived }
    }

    #[cold]
    fn add_struct(&mut self, of: Struct) -> usize {
        let (start, is_derived) =
            (self.gaps.len(), of.visitor.contains("::deserialize::__Visitor"));
        let (text, sets) = Default::default();
        self.gaps.push(KeyGap {
            text,
            len: usize::MAX,
            next: start,
            key: None,
            is_skipped: false,
            fields: sets,
        });
        self.structs
            .push(KeyPredictions { of, is_derived, start, by_text: HashMap::default() });
        self.structs.len() - 1
    }

    /// Moves `cursor` and `at` over the next gap, and over the entries before it that are skipped.
    #[inline(always)]
    pub(super) fn advance(
        &mut self,
        cursor: &mut ObjectCursor,
        text: &str,
        at: &mut usize,
        seen: &mut FieldSets,
    ) -> Option<&mut KeyGap> {
        let (bytes, mut place, mut last) = (text.as_bytes(), *at, cursor.gap);
        let mut next = self.gaps.get(last)?.next;
        loop {
            let mut gap = self.gaps.get(next)?;
            let same = u8x32::from_array(*window(bytes, place)?)
                .simd_eq(gap.text)
                .to_bitmask();
            if (same.trailing_ones() as usize) < gap.len {
                next = self.look_up(ObjectCursor { gap: last, ..*cursor }, text, place)?;
                gap = self.gaps.get(next)?;
            }
            place += gap.len;
            if !gap.is_skipped {
                break;
            }
            place = skip_value(bytes, place, 0)?;
            (last, next) = (next, gap.next);
        }
        (cursor.gap, *at) = (next, place);
        let gap = self.gaps.get_mut(next)?;
        seen.add(gap.fields);
        Some(gap)
    }

    /// Parses the gap at `at`, and predicts it from now on.
    #[cold]
    fn look_up(&mut self, cursor: ObjectCursor, text: &str, at: usize) -> Option<GapId> {
        let layout = &mut self.structs[cursor.layout];
        let (key_start, end) = parse_gap(text.as_bytes(), at, cursor.gap == layout.start)?;
        let gap_text = text.get(at..end)?;
        let id = match layout.by_text.get(gap_text) {
            Some(&id) => id,
            None if self.gaps.len() >= MAX_GAPS || gap_text.len() > MAX_GAP_LEN => return None,
            None => {
                let mut gap = KeyGap {
                    text: u8x32::from_array(*window(text.as_bytes(), at)?),
                    len: gap_text.len(),
                    next: layout.start,
                    key: None,
                    is_skipped: false,
                    fields: FieldSets::default(),
                };
                if let Some(start) = key_start {
                    let mut key = String::new();
                    unescape(text, start, &mut key)?;
                    (gap.fields, gap.key) =
                        (FieldSets::of(&key, layout.of.fields), Some(key.into()));
                }
                layout.by_text.insert(gap_text.into(), self.gaps.len());
                self.gaps.push(gap);
                self.gaps.len() - 1
            }
        };
        self.gaps[cursor.gap].next = id;
        Some(id)
    }
}

/// The place after the opening quote of the gap's key, if it has one, and the gap's end.
fn parse_gap(bytes: &[u8], mut at: usize, is_first: bool) -> Option<(Option<usize>, usize)> {
    if is_first {
        at = after(b'{', bytes, at)?;
    }
    if let Some(end) = after(b'}', bytes, at) {
        return Some((None, end));
    }
    if !is_first {
        at = after(b',', bytes, at)?;
    }
    let key_start = after(b'"', bytes, at)?;
    let colon_end = after(b':', bytes, skip_string(bytes, key_start)?)?;
    Some((Some(key_start), token(bytes, colon_end).1))
}
