//! A vector that gives up its items from the front.
#![expect(unsafe_code, reason = "no standard queue moves a run of its items with one copy")]

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

pub(super) struct Unread<R> {
    /// Holds the items in its spare capacity. Its length is 0, so that it drops none of them.
    buffer: Vec<R>,
    /// The indices in the buffer that still hold items.
    places: Range<usize>,
}

impl<R> Unread<R> {
    pub(super) fn new(mut buffer: Vec<R>) -> Self {
        let places = 0..buffer.len();
        // SAFETY: shortening a vector only forgets its items. `places` now tracks them.
        unsafe { buffer.set_len(0) };
        Self { buffer, places }
    }

    /// How many items have been taken.
    #[inline(always)]
    pub(super) fn taken(&self) -> usize {
        self.places.start
    }

    #[inline(always)]
    pub(super) fn as_slice(&self) -> &[R] {
        // SAFETY: these places are in the buffer, and have items.
        unsafe { from_raw_parts(self.buffer.as_ptr().add(self.places.start), self.places.len()) }
    }

    #[inline(always)]
    pub(super) fn as_mut_slice(&mut self) -> &mut [R] {
        let first = self.buffer.as_mut_ptr().wrapping_add(self.places.start);
        // SAFETY: these places are in the buffer, and have items.
        unsafe { from_raw_parts_mut(first, self.places.len()) }
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<R> {
        // SAFETY: the place had an item, and is no longer among `places`.
        self.places
            .next()
            .map(|place| unsafe { self.buffer.as_ptr().add(place).read() })
    }

    /// Moves the first `count` items to the end of `list`.
    #[inline(always)]
    pub(super) fn move_to(&mut self, count: usize, list: &mut Vec<R>) {
        let first = self.as_slice()[..count].as_ptr();
        list.reserve(count);
        self.places.start += count;
        // SAFETY: the items are no longer among `places`, and `list` is another allocation with room.
        unsafe {
            first.copy_to_nonoverlapping(list.as_mut_ptr().add(list.len()), count);
            list.set_len(list.len() + count);
        }
    }

    /// Drops the items that are left, and gives the empty vector back.
    pub(super) fn into_buffer(mut self) -> Vec<R> {
        self.clear();
        std::mem::take(&mut self.buffer)
    }

    fn clear(&mut self) {
        while self.pop().is_some() {}
    }
}

impl<R> Drop for Unread<R> {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn each_item_is_given_or_dropped_once() {
        let owner = Rc::new(());
        let mut unread = Unread::new(Vec::from_iter((0..6).map(|n| (n, owner.clone()))));
        let mut list = Vec::from_iter(unread.pop());
        unread.move_to(0, &mut list);
        unread.move_to(3, &mut list);
        assert_eq!(Vec::from_iter(list.iter().map(|item| item.0)), [0, 1, 2, 3]);
        assert_eq!((unread.taken(), unread.as_slice()[0].0, Rc::strong_count(&owner)), (4, 4, 7));
        assert!(unread.into_buffer().is_empty());
        assert_eq!(Rc::strong_count(&owner), 5);
    }
}
