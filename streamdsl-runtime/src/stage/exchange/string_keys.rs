//! `String` keys travel beside their records, whose own keys are left empty.
//!
//! A key that is a field then needs no allocation, and a receiver never reads memory that the sender's
//! allocator is writing next to. For any other type of key, this compiles to nothing.

use std::any::Any;

use super::{SharedBuffer, Sharer};
use crate::base::{Packed, is_string};
use crate::state::{Lookups, will_read};

/// A key as it travels. A short one is packed inline.
#[derive(Clone, Copy)]
pub(super) enum SentKey {
    Short(Packed),
    /// Where the key starts and ends in the piece's text.
    Long(usize, usize),
}

/// The keys of a part's records, in their order. It is empty if the records hold their own keys.
#[derive(Default)]
pub(crate) struct StringKeys {
    pub(super) keys: Vec<SentKey>,
    pub(super) text: SharedBuffer<String>,
}

/// The keys of the piece that a sender is making.
#[derive(Default)]
pub(super) struct KeyWriter {
    /// The keys of the records that have not been dealt.
    pub(super) undealt: Vec<SentKey>,
    text: String,
    sharer: Sharer<String>,
}

impl KeyWriter {
    /// Adds a key. `packed` is its inline form, if it is short enough to have one.
    #[inline(always)]
    pub(super) fn push(&mut self, key: &str, packed: Option<Packed>) {
        match packed {
            Some(packed) => self.undealt.push(SentKey::Short(packed)),
            None => {
                let start = self.text.len();
                self.text.push_str(key);
                self.undealt.push(SentKey::Long(start, self.text.len()));
            }
        }
    }

    /// Returns the text of the piece's long keys, and starts the next piece's text.
    pub(super) fn end_piece(&mut self) -> SharedBuffer<String> {
        let text = self.sharer.share(&mut self.text);
        self.text.clear();
        text
    }
}

/// The `String`s that a receiver lends to its operator, for one group of records.
#[derive(Default)]
pub(crate) struct KeyGroup([String; Lookups::GROUP]);

impl KeyGroup {
    /// Loads the group with the keys of the part's records from index `first` on.
    #[inline(always)]
    pub(crate) fn fill<K: 'static>(&mut self, sent: &StringKeys, first: usize) {
        if !is_string::<K>() {
            return;
        }
        let (text, keys) = (sent.text.as_str(), sent.keys.get(first..).unwrap_or_default());
        will_read(keys.as_ptr().wrapping_add(3 * Lookups::GROUP), Lookups::GROUP);
        for (string, &key) in self.0.iter_mut().zip(keys) {
            match key {
                SentKey::Short(packed) => packed.copy_to(string),
                SentKey::Long(start, end) => text[start..end].clone_into(string),
            }
        }
    }

    /// The key at this index in the group, or `None` if the record holds its own key.
    #[inline(always)]
    pub(crate) fn get<K: 'static>(&self, sent: &StringKeys, place: usize) -> Option<&K> {
        let key: &dyn Any = &self.0[place % Lookups::GROUP];
        key.downcast_ref().filter(|_| !sent.keys.is_empty())
    }
}
