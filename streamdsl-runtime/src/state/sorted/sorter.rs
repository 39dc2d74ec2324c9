//! A stable sort of entries by key, which reuses its buffers from one firing to the next.

use super::give_back_room;
use super::ranks::Ranks;
use crate::state::will_read_one;

/// How many entries ahead `drain` prefetches.
const LOOKAHEAD: usize = 8;

/// An entry of more bytes than this is too costly to move during a sort, so only its number is sorted.
const LARGEST_MOVED: usize = 96;

/// Takes entries in any order, and gives them back sorted by key. Entries with equal keys keep their order.
pub struct Sorter<K, V> {
    /// An entry is `None` only once `drain` has taken it.
    entries: Vec<Option<(K, V)>>,
    ranks: Ranks,
}

impl<K, V> Default for Sorter<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), ranks: Ranks::default() }
    }
}

impl<K: Ord + 'static, V> Sorter<K, V> {
    #[inline(always)]
    pub(crate) fn push(&mut self, key: K, value: V) {
        self.entries.push(Some((key, value)));
    }

    /// The entries, unsorted, in the order in which they were pushed.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.entries.iter().flatten()
    }

    /// Empties the sorter, in the order of the keys.
    #[inline(always)]
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (K, V)> {
        self.sort();
        let mut entries = ClearOnDrop(&mut self.entries);
        let mut coming = self.ranks.order().skip(LOOKAHEAD);
        self.ranks.order().map(
            #[inline(always)]
            move |at| {
                will_read_one(entries.0.as_ptr().wrapping_add(coming.next().unwrap_or(0)));
                entries.take(at)
            },
        )
    }

    #[inline(never)]
    fn sort(&mut self) {
        let Self { entries, ranks } = self;
        give_back_room(entries);
        let is_ranked = ranks.rank(entries.iter().map(key));
        if !is_ranked && const { size_of::<(K, V)>() <= LARGEST_MOVED } {
            entries.sort_by(|a, b| key(a).cmp(key(b)));
        } else {
            ranks.sort(&|a, b| key(&entries[a]).cmp(key(&entries[b])));
        }
    }
}

#[inline(always)]
fn key<K, V>(entry: &Option<(K, V)>) -> &K {
    &entry.as_ref().expect("no entry is taken before the sort").0
}

/// Empties the entries when `drain`'s iterator is dropped, even if it has not given them all.
struct ClearOnDrop<'e, T>(&'e mut Vec<Option<T>>);

impl<T> ClearOnDrop<'_, T> {
    #[inline(always)]
    fn take(&mut self, at: usize) -> T {
        self.0[at].take().expect("an order has each entry once")
    }
}

impl<T> Drop for ClearOnDrop<'_, T> {
    fn drop(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use fastrand::Rng;

    use super::*;
    use crate::base::Text;

    fn check<K: Ord + Clone + Debug + 'static, const PADDING: usize>(key: impl Fn(i64) -> K) {
        let (mut random, mut sorter) = (Rng::with_seed(1), Sorter::default());
        for len in [0, 1, 2, 30, 300, 1500] {
            for bits in [1, 8, 13, 25, 33, 64] {
                let base = [0, random.i64(..)][random.usize(..2)];
                let mut entries = Vec::from_iter((0..len).map(|number| {
                    let near = random.i64(..) >> (64 - bits);
                    let is_outlier = bits == 13 && number == 7;
                    (
                        key(if is_outlier { !base } else { base.wrapping_add(near) }),
                        [number; PADDING],
                    )
                }));
                entries
                    .iter()
                    .for_each(|(key, value)| sorter.push(key.clone(), *value));
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                assert_eq!(Vec::from_iter(sorter.drain()), entries);
            }
        }
    }

    #[test]
    fn every_kind_of_key_comes_out_as_from_a_stable_sort() {
        check::<_, 1>(|n| n);
        check::<_, 1>(|n| n as u64);
        check::<_, 1>(|n| n as i32);
        check::<_, 1>(|n| n as u8);
        check::<_, 1>(|n| format!("sensor_{n}"));
        check::<_, 1>(|n| Text::from(format!("{n:b}").replace('0', "\0").replace("11", "é")));
        check::<_, 1>(|n| (n % 7, n));
        check::<_, 40>(|n| (n % 7, n));
    }
}
