//! The storage of a queue whose items keep their numbers.

use crate::state::{table, will_read_one};

/// A ring buffer that is indexed by its items' numbers. Unlike a `VecDeque`, it finds an item with one
/// mask, and can prefetch memory that it has yet to fill.
pub(super) struct Ring<T> {
    /// A power of two in length. The item numbered `n` is at `n` modulo the length.
    items: Vec<T>,
}

const SMALLEST: usize = 4;

impl<T: Default> Default for Ring<T> {
    fn default() -> Self {
        Self::with_room(SMALLEST)
    }
}

impl<T: Default> Ring<T> {
    fn with_room(room: usize) -> Self {
        let mut items = table(room);
        items.resize_with(room, T::default);
        Self { items }
    }

    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        self.items.len()
    }

    #[inline(always)]
    fn index(&self, number: u64) -> usize {
        number as usize & (self.items.len() - 1)
    }

    #[inline(always)]
    pub(super) fn get(&self, number: u64) -> &T {
        &self.items[self.index(number)]
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, number: u64) -> &mut T {
        let index = self.index(number);
        &mut self.items[index]
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, number: u64) {
        will_read_one(self.items.as_ptr().wrapping_add(self.index(number)));
    }

    /// Moves the items with these numbers to a ring that has room for them and one more.
    #[cold]
    pub(super) fn refit(&mut self, numbers: std::ops::Range<u64>) {
        let room = (numbers.end - numbers.start + 1).next_power_of_two() as usize;
        let mut old = std::mem::replace(self, Self::with_room(room.max(SMALLEST)));
        for number in numbers {
            *self.get_mut(number) = std::mem::take(old.get_mut(number));
        }
    }
}
