//! `String` keys travel as spans of one text, and the records' own keys are left empty.
//!
//! A key that is a field then needs no allocation, and a receiver never reads memory that the sender's
//! allocator is writing next to. For any other type of key, this compiles to nothing.

use std::any::{Any, TypeId};
use std::ops::Range;

use super::{Shared, Sharer};
use crate::state::{Lookups, will_read};

#[inline(always)]
pub(super) fn is_string<K: 'static>() -> bool {
    TypeId::of::<K>() == TypeId::of::<String>()
}

#[inline(always)]
pub(super) fn as_string<K: 'static>(key: &mut K) -> Option<&mut String> {
    (key as &mut dyn Any).downcast_mut()
}

/// The keys of a part's records, in their order. There are no spans if the records have their own.
#[derive(Default)]
pub(crate) struct StringKeys {
    pub(super) text: Shared<String>,
    pub(super) spans: Vec<Range<usize>>,
}

/// The keys of the piece that a sender is making.
#[derive(Default)]
pub(super) struct KeyText {
    text: String,
    /// The keys that have not been taken.
    spans: Vec<Range<usize>>,
    /// Where the next key starts.
    start: usize,
    sharer: Sharer<String>,
}

impl KeyText {
    /// Adds to the next key.
    #[inline(always)]
    pub(super) fn write(&mut self, text: &str) {
        self.text.push_str(text);
    }

    #[inline(always)]
    pub(super) fn end_key(&mut self) {
        self.spans.push(self.start..self.text.len());
        self.start = self.text.len();
    }

    #[inline(always)]
    pub(super) fn untaken(&self) -> impl ExactSizeIterator<Item = &str> {
        self.spans.iter().map(|span| &self.text[span.clone()])
    }

    #[inline(always)]
    pub(super) fn take(&mut self) -> impl Iterator<Item = Range<usize>> {
        self.spans.drain(..)
    }

    /// Gives what the spans refer to, and starts anew.
    pub(super) fn end_piece(&mut self) -> Shared<String> {
        let text = self.sharer.share(&mut self.text);
        self.text.clear();
        self.start = 0;
        text
    }
}

/// The `String`s that a receiver lends to its operator, for one group of records.
#[derive(Default)]
pub(crate) struct KeyGroup([String; Lookups::GROUP]);

impl KeyGroup {
    /// Takes the keys from the record numbered `first` on.
    #[inline(always)]
    pub(crate) fn fill<K: 'static>(&mut self, keys: &StringKeys, first: usize) {
        if !is_string::<K>() {
            return;
        }
        let (text, spans) = (keys.text.as_str(), keys.spans.get(first..).unwrap_or_default());
        for span in spans.iter().skip(Lookups::GROUP).take(Lookups::GROUP) {
            will_read(text.as_ptr().wrapping_add(span.start), 1);
        }
        for (key, span) in self.0.iter_mut().zip(spans) {
            key.clear();
            key.push_str(&text[span.clone()]);
        }
    }

    /// The key at this place in the group, unless the record has its own.
    #[inline(always)]
    pub(crate) fn get<K: 'static>(&self, keys: &StringKeys, place: usize) -> Option<&K> {
        let key: &dyn Any = &self.0[place % Lookups::GROUP];
        key.downcast_ref().filter(|_| !keys.spans.is_empty())
    }
}
