//! The ordered map that one key keeps, such as its windows, its timers or its waiting records.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::{Bound, Range, RangeBounds};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A map in the order of `M`, which is mostly a time.
///
/// Most such maps have one entry, which needs no allocation. Most others add at the end and remove from the
/// start, which a deque does best. A map that would have to move many entries to make or close a gap
/// becomes a B-tree, so no order of arrival takes quadratic time.
#[derive(Clone)]
pub struct OrderedMap<M, E>(Storage<M, E>);

/// How a map holds its entries. A map can change to a later variant, but never back.
#[derive(Clone)]
enum Storage<M, E> {
    AtMostOne(Option<(M, E)>),
    Deque(VecDeque<(M, E)>),
    Tree(BTreeMap<M, E>),
}

use Storage::{AtMostOne, Deque, Tree};

/// The most entries that a deque moves for one insertion or removal.
const MOST_MOVED: usize = 64;

/// A deque that has room for more entries than this gives some back as it empties.
const ROOM_KEPT: usize = 64;

impl<M, E> Default for OrderedMap<M, E> {
    #[inline(always)]
    fn default() -> Self {
        Self(AtMostOne(None))
    }
}

impl<M: Ord + Copy, E> OrderedMap<M, E> {
    /// An empty map that takes so many entries without growing.
    #[inline(always)]
    pub(crate) fn with_capacity(entries: usize) -> Self {
        if entries <= 1 { Self::default() } else { Self(Deque(VecDeque::with_capacity(entries))) }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            AtMostOne(entry) => entry.is_some().into(),
            Deque(entries) => entries.len(),
            Tree(entries) => entries.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the map has a buffer, which makes it worth using again once it is empty.
    #[inline(always)]
    pub(crate) fn has_buffer(&self) -> bool {
        matches!(self.0, Deque(_))
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<(&M, &E)> {
        match &self.0 {
            AtMostOne(entry) => entry.as_ref().map(parts),
            Deque(entries) => entries.front().map(parts),
            Tree(entries) => entries.first_key_value(),
        }
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> Option<(&M, &E)> {
        match &self.0 {
            AtMostOne(entry) => entry.as_ref().map(parts),
            Deque(entries) => entries.back().map(parts),
            Tree(entries) => entries.last_key_value(),
        }
    }

    #[inline(always)]
    pub(crate) fn first_mut(&mut self) -> Option<(&M, &mut E)> {
        self.range_mut(..).next()
    }

    #[inline(always)]
    pub(crate) fn last_mut(&mut self) -> Option<(&M, &mut E)> {
        self.range_mut(..).next_back()
    }

    /// Starts to load the first `count` entries, if they are in a buffer of their own.
    #[inline(always)]
    pub(crate) fn prefetch_first(&self, count: usize) {
        if let Deque(entries) = &self.0 {
            let (front, back) = entries.as_slices();
            super::will_read(front.as_ptr(), count.min(front.len()));
            super::will_read(back.as_ptr(), count.saturating_sub(front.len()).min(back.len()));
        }
    }

    #[inline]
    pub(crate) fn get(&self, at: &M) -> Option<&E> {
        match &self.0 {
            AtMostOne(entry) => entry.as_ref().filter(|entry| entry.0 == *at).map(|entry| &entry.1),
            Deque(entries) => search(entries, at).ok().map(|place| &entries[place].1),
            Tree(entries) => entries.get(at),
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, at: &M) -> Option<&mut E> {
        match &mut self.0 {
            AtMostOne(entry) => entry
                .as_mut()
                .filter(|entry| entry.0 == *at)
                .map(|entry| &mut entry.1),
            Deque(entries) => search(entries, at).ok().map(|place| &mut entries[place].1),
            Tree(entries) => entries.get_mut(at),
        }
    }

    #[inline(always)]
    pub(crate) fn get_or_insert_with(&mut self, at: M, create: impl FnOnce() -> E) -> &mut E {
        let place = self.prepare_for(&at);
        match (&mut self.0, place) {
            (AtMostOne(entry), _) => &mut entry.get_or_insert_with(|| (at, create())).1,
            (Deque(entries), Ok(place)) => &mut entries[place].1,
            (Deque(entries), Err(place)) => &mut insert_at(entries, place, (at, create())).1,
            (Tree(entries), _) => entries.entry(at).or_insert_with(create),
        }
    }

    /// Adds an entry, or replaces the one that is there.
    #[inline(always)]
    pub(crate) fn insert(&mut self, at: M, value: E) {
        let place = self.prepare_for(&at);
        match (&mut self.0, place) {
            (AtMostOne(entry), _) => *entry = Some((at, value)),
            (Deque(entries), Ok(place)) => entries[place].1 = value,
            (Deque(entries), Err(place)) => _ = insert_at(entries, place, (at, value)),
            (Tree(entries), _) => _ = entries.insert(at, value),
        }
    }

    /// Changes to a storage in which `at` is cheap to insert. For a deque, gives what `search` gives. For
    /// another storage the result has no meaning.
    #[inline(always)]
    fn prepare_for(&mut self, at: &M) -> Result<usize, usize> {
        match &mut self.0 {
            AtMostOne(entry) => {
                let Some(only) = entry.take_if(|only| only.0 != *at) else { return Err(0) };
                let place = usize::from(only.0 < *at);
                let mut entries = VecDeque::with_capacity(4);
                entries.push_back(only);
                self.0 = Deque(entries);
                Err(place)
            }
            Deque(entries) => {
                let place = search(entries, at);
                if place.is_err_and(|place| is_far_from_the_ends(entries, place)) {
                    self.become_tree();
                }
                place
            }
            Tree(_) => Err(0),
        }
    }

    #[cold]
    fn become_tree(&mut self) {
        self.0 = Tree(mem::take(self).into_entries().collect());
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, at: &M) -> Option<E> {
        match &mut self.0 {
            AtMostOne(entry) => entry.take_if(|only| only.0 == *at).map(|only| only.1),
            _ => self.remove_one_of_many(at),
        }
    }

    #[inline]
    fn remove_one_of_many(&mut self, at: &M) -> Option<E> {
        if let Deque(entries) = &mut self.0 {
            let place = search(entries, at).ok()?;
            if !is_far_from_the_ends(entries, place) {
                let removed = entries.remove(place);
                give_back_room(entries);
                return removed.map(|entry| entry.1);
            }
            self.become_tree();
        }
        let Tree(entries) = &mut self.0 else { return None };
        entries.remove(at)
    }

    #[inline(always)]
    pub(crate) fn pop_first(&mut self) -> Option<(M, E)> {
        self.pop_first_if(|_, _| true)
    }

    #[inline(always)]
    pub(crate) fn pop_first_if(&mut self, is_due: impl FnOnce(&M, &E) -> bool) -> Option<(M, E)> {
        match &mut self.0 {
            AtMostOne(entry) => entry.take_if(|only| is_due(&only.0, &only.1)),
            Deque(entries) => {
                let first = entries.pop_front_if(|first| is_due(&first.0, &first.1))?;
                give_back_room(entries);
                Some(first)
            }
            Tree(entries) => {
                let first = entries.first_entry().filter(|first| is_due(first.key(), first.get()));
                first.map(|first| first.remove_entry())
            }
        }
    }

    #[inline(always)]
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&M, &E)> {
        self.range(..)
    }

    /// The entries within `range`, which must not end before it starts.
    #[inline(always)]
    pub(crate) fn range(
        &self,
        range: impl RangeBounds<M>,
    ) -> impl DoubleEndedIterator<Item = (&M, &E)> {
        match &self.0 {
            AtMostOne(entry) => {
                let inside = entry.as_ref().filter(|only| range.contains(&only.0));
                EntryIter::AtMostOne(inside.map(parts).into_iter())
            }
            Deque(entries) => {
                EntryIter::Deque(entries.range(index_range(entries, range)).map(parts))
            }
            Tree(entries) => EntryIter::Tree(entries.range(range)),
        }
    }

    #[inline(always)]
    pub(crate) fn range_mut(
        &mut self,
        range: impl RangeBounds<M>,
    ) -> impl DoubleEndedIterator<Item = (&M, &mut E)> {
        match &mut self.0 {
            AtMostOne(entry) => {
                let inside = entry.as_mut().filter(|only| range.contains(&only.0));
                EntryIter::AtMostOne(inside.map(parts_mut).into_iter())
            }
            Deque(entries) => {
                EntryIter::Deque(entries.range_mut(index_range(entries, range)).map(parts_mut))
            }
            Tree(entries) => EntryIter::Tree(entries.range_mut(range)),
        }
    }

    pub(crate) fn into_entries(self) -> impl DoubleEndedIterator<Item = (M, E)> {
        match self.0 {
            AtMostOne(entry) => EntryIter::AtMostOne(entry.into_iter()),
            Deque(entries) => EntryIter::Deque(entries.into_iter()),
            Tree(entries) => EntryIter::Tree(entries.into_iter()),
        }
    }
}

#[inline(always)]
fn parts<M, E>((at, value): &(M, E)) -> (&M, &E) {
    (at, value)
}

#[inline(always)]
fn parts_mut<M, E>((at, value): &mut (M, E)) -> (&M, &mut E) {
    (at, value)
}

/// The index of `at`, or else the index at which to insert it. That is usually the end, which is tried
/// first.
#[inline(always)]
fn search<M: Ord, E>(entries: &VecDeque<(M, E)>, at: &M) -> Result<usize, usize> {
    match entries.back() {
        Some(last) if last.0 >= *at => entries.binary_search_by(|entry| entry.0.cmp(at)),
        _ => Err(entries.len()),
    }
}

#[inline(always)]
fn index_range<M: Ord, E>(entries: &VecDeque<(M, E)>, range: impl RangeBounds<M>) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(start) => count_while(entries, |at| at < start),
        Bound::Excluded(start) => count_while(entries, |at| at <= start),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(end) => count_while(entries, |at| at <= end),
        Bound::Excluded(end) => count_while(entries, |at| at < end),
        Bound::Unbounded => entries.len(),
    };
    start..end
}

/// Counts the leading entries for which `is_before` holds. That is mostly all or none, which needs no
/// search.
#[inline(always)]
fn count_while<M, E>(entries: &VecDeque<(M, E)>, is_before: impl Fn(&M) -> bool) -> usize {
    match (entries.front(), entries.back()) {
        (_, Some(last)) if is_before(&last.0) => entries.len(),
        (Some(first), _) if is_before(&first.0) => entries.partition_point(|e| is_before(&e.0)),
        _ => 0,
    }
}

#[inline(always)]
fn insert_at<T>(entries: &mut VecDeque<T>, place: usize, entry: T) -> &mut T {
    if place == entries.len() {
        entries.push_back_mut(entry)
    } else {
        entries.insert_mut(place, entry)
    }
}

#[inline(always)]
fn is_far_from_the_ends<T>(entries: &VecDeque<T>, place: usize) -> bool {
    place.min(entries.len() - place) > MOST_MOVED
}

#[inline(always)]
fn give_back_room<T>(entries: &mut VecDeque<T>) {
    if entries.capacity() > ROOM_KEPT + 4 * entries.len() {
        std::hint::cold_path();
        entries.shrink_to(2 * entries.len());
    }
}

/// An iterator over the entries of any `Storage`.
enum EntryIter<A, D, T> {
    AtMostOne(A),
    Deque(D),
    Tree(T),
}

impl<A: Iterator, D: Iterator<Item = A::Item>, T: Iterator<Item = A::Item>> Iterator
    for EntryIter<A, D, T>
{
    type Item = A::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<A::Item> {
        match self {
            Self::AtMostOne(entries) => entries.next(),
            Self::Deque(entries) => entries.next(),
            Self::Tree(entries) => entries.next(),
        }
    }
}

impl<A, D, T> DoubleEndedIterator for EntryIter<A, D, T>
where
    A: DoubleEndedIterator,
    D: DoubleEndedIterator<Item = A::Item>,
    T: DoubleEndedIterator<Item = A::Item>,
{
    #[inline(always)]
    fn next_back(&mut self) -> Option<A::Item> {
        match self {
            Self::AtMostOne(entries) => entries.next_back(),
            Self::Deque(entries) => entries.next_back(),
            Self::Tree(entries) => entries.next_back(),
        }
    }
}

impl<M: Ord + Copy, E> FromIterator<(M, E)> for OrderedMap<M, E> {
    fn from_iter<I: IntoIterator<Item = (M, E)>>(entries: I) -> Self {
        let mut map = Self::default();
        entries.into_iter().for_each(|(at, value)| map.insert(at, value));
        map
    }
}

/// A map is stored as a list of pairs, whatever its `Storage`.
impl<M: Ord + Copy + Serialize, E: Serialize> Serialize for OrderedMap<M, E> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter())
    }
}

impl<'de, M: Ord + Copy + Deserialize<'de>, E: Deserialize<'de>> Deserialize<'de>
    for OrderedMap<M, E>
{
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Vec::deserialize(from).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_a_b_tree_in_each_shape() {
        let mut has_been_a_tree = false;
        for (seed, places) in [(1, 1), (2, 2), (3, 30), (4, 2000)] {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut map, mut model) = (OrderedMap::default(), BTreeMap::new());
            for value in 0..5000 {
                let at = random.u32(..places);
                match random.u32(..8) {
                    0 => assert_eq!(map.remove(&at), model.remove(&at)),
                    1 => {
                        let first = model.first_entry().filter(|first| *first.key() <= at);
                        let popped = map.pop_first_if(|&first, _| first <= at);
                        assert_eq!(popped, first.map(|first| first.remove_entry()));
                    }
                    2 | 3 => {
                        let expected = model.entry(at).or_insert(value);
                        assert_eq!(map.get_or_insert_with(at, || value), expected);
                    }
                    4 => assert!(map.range_mut(at..at + 9).eq(model.range_mut(at..at + 9))),
                    _ => {
                        map.insert(at, value);
                        model.insert(at, value);
                    }
                }
                let near = (Bound::Excluded(at), Bound::Included(at + 9));
                assert!(map.range(near).rev().eq(model.range(near).rev()));
                assert_eq!((map.len(), map.get(&at)), (model.len(), model.get(&at)));
                assert_eq!(map.first(), model.first_key_value());
                assert_eq!(map.last(), model.last_key_value());
            }
            has_been_a_tree |= matches!(map.0, Tree(_));
            assert!(map.into_entries().eq(model));
        }
        assert!(has_been_a_tree);
    }
}
