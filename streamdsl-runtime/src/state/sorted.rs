//! Keyed state that is kept in the order of its keys, for operators that visit all keys at once.
//!
//! A [`SortedRun`] holds the entries. A [`Sorter`] puts new ones in order, with the radix sort of `ranks`
//! where the type of the keys allows.

mod ranks;
mod sorter;

pub(crate) use sorter::Sorter;

use crate::base::Result;

/// Entries in ascending order of their keys. A run is written in order, scanned, merged with
/// others and searched, which are all things that a file can do too.
pub struct SortedRun<K, V> {
    entries: Vec<(K, V)>,
    /// During a merge, the new entries, each with the index of the old entry that it goes before.
    additions: Vec<(usize, (K, V))>,
}

impl<K, V> Default for SortedRun<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), additions: Vec::new() }
    }
}

impl<K: Ord, V> SortedRun<K, V> {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Appends an entry, whose key must not be less than the last.
    #[inline(always)]
    pub(crate) fn push(&mut self, key: K, value: V) {
        debug_assert!(self.entries.last().is_none_or(|last| last.0 <= key));
        self.entries.push((key, value));
    }

    /// The stored key that equals `key`. The two can still differ in what `Eq` ignores.
    pub(crate) fn find_key(&self, key: &K) -> Option<&K> {
        Some(&self.entries[self.index_of(key)?].0)
    }

    #[inline]
    fn index_of(&self, key: &K) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.0.cmp(key)).ok()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let at = self.index_of(key)?;
        Some(&mut self.entries[at].1)
    }

    #[inline(always)]
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, (K, V)> {
        self.entries.iter()
    }

    /// Visits the entries in order, and keeps those for which `visit` gives `true`.
    #[inline(always)]
    pub(crate) fn scan(&mut self, mut visit: impl FnMut(&K, &mut V) -> Result<bool>) -> Result<()> {
        let mut outcome = Ok(());
        let so_far = &mut outcome;
        self.entries.retain_mut(
            #[inline(always)]
            move |(key, value)| {
                so_far.is_err()
                    || visit(key, value).map_err(|why| *so_far = Err(why)).unwrap_or(true)
            },
        );
        give_back_room(&mut self.entries);
        outcome
    }

    /// Merges `updates` into the run and, in the same pass, visits the entries as `scan` does.
    ///
    /// `updates` must have each key at most once. `apply` adds an update to its key's value, which `create`
    /// makes if the key is new. The result is built in the buffer of `spare`, which must be empty.
    #[inline(always)]
    pub(crate) fn merge_and_scan<U>(
        &mut self,
        (updates, spare): (&SortedRun<K, U>, &mut Self),
        (create, apply): (impl Fn() -> V, impl Fn(&mut V, &U)),
        mut visit: impl FnMut(&K, &mut V) -> Result<bool>,
    ) -> Result<()>
    where
        K: Clone,
    {
        let mut updates = &updates.entries[..];
        let mut kept = std::mem::take(&mut spare.entries);
        kept.reserve(self.len() + updates.len());
        let mut old = self.drain();
        loop {
            let next = old.as_slice().first().map(|entry| &entry.0);
            let (key, mut value) = match updates {
                [(key, update), rest @ ..] if next.is_none_or(|next| key <= next) => {
                    let known = if next == Some(key) { old.next() } else { None };
                    let mut entry = known.unwrap_or_else(|| (key.clone(), create()));
                    apply(&mut entry.1, update);
                    updates = rest;
                    entry
                }
                _ => match old.next() {
                    Some(entry) => entry,
                    None => break,
                },
            };
            if visit(&key, &mut value)? {
                // The assertion lets the compiler leave out the code with which `push` grows the vector.
                assert!(kept.len() < kept.capacity());
                kept.push((key, value));
            }
        }
        drop(old);
        spare.entries = std::mem::replace(&mut self.entries, kept);
        give_back_room(&mut self.entries);
        Ok(())
    }

    /// Empties the run, and keeps about as much memory as it was using.
    pub(crate) fn drain(&mut self) -> std::vec::Drain<'_, (K, V)> {
        give_back_room(&mut self.entries);
        self.entries.drain(..)
    }

    /// Moves all entries of `others` into this run, in order. Among equal keys, this run's entries come
    /// first.
    pub(crate) fn interleave<'r>(&mut self, others: impl IntoIterator<Item = &'r mut Self>)
    where
        Self: 'r,
    {
        let own = self.len();
        others
            .into_iter()
            .for_each(|other| self.entries.extend(other.drain()));
        if self.len() > own {
            // The stable sort finds the runs, and only merges them.
            self.entries.sort_by(|a, b| a.0.cmp(&b.0));
        }
    }

    /// Merges `updates`, which are sorted by key, into a run that has each key once. `apply` gets each
    /// update with its key's value. If the key has no value yet, `apply` gets `None` and may return a new
    /// entry.
    #[inline(always)]
    pub(crate) fn merge<U>(
        &mut self,
        updates: impl Iterator<Item = (K, U)>,
        mut apply: impl FnMut(K, U, Option<&mut V>) -> Option<(K, V)>,
    ) {
        let Self { entries, additions } = self;
        let mut at = 0;
        for (key, update) in updates {
            at += first_not_below(&entries[at..], &key);
            let known = match entries.get_mut(at) {
                Some(entry) if entry.0 == key => Some(entry),
                _ => additions
                    .last_mut()
                    .map(|last| &mut last.1)
                    .filter(|last| last.0 == key),
            };
            if let Some(entry) = apply(key, update, known.map(|entry| &mut entry.1)) {
                additions.push((at, entry));
            }
        }
        give_back_room(additions);
        insert_all(entries, additions);
    }
}

/// The index of the first entry whose key is not below `key`. A near entry is found soonest by a linear
/// search, and a far one by strides that double.
#[inline(always)]
fn first_not_below<K: Ord, V>(entries: &[(K, V)], key: &K) -> usize {
    const STRIDE: usize = 8;
    const NEAR: usize = STRIDE * STRIDE;
    let is_below = |entry: &(K, V)| entry.0 < *key;
    // For keys that own no memory, counting is fastest, since it has no branch to mispredict.
    if !std::mem::needs_drop::<K>()
        && let Some(near) = entries.first_chunk::<NEAR>()
        && !is_below(&near[NEAR - 1])
    {
        let count = |first: usize, step: usize| -> usize {
            (0..STRIDE - 1)
                .map(|at| usize::from(is_below(&near[first + at * step])))
                .sum()
        };
        let first = STRIDE * count(STRIDE - 1, STRIDE);
        return first + count(first, 1);
    }
    if entries.get(NEAR).is_none_or(|entry| !is_below(entry)) {
        return entries.iter().take_while(|entry| is_below(entry)).count();
    }
    let mut below = NEAR;
    while entries.get(2 * below).is_some_and(is_below) {
        below *= 2;
    }
    below + entries[below..entries.len().min(2 * below)].partition_point(is_below)
}

/// Inserts each of `additions` before the item that now has its index. The indexes must ascend.
///
/// It works from the back, so that each item moves once and no second vector is needed.
#[expect(unsafe_code, reason = "`Vec` cannot open several gaps in one pass")]
fn insert_all<T>(items: &mut Vec<T>, additions: &mut Vec<(usize, T)>) {
    let (mut unmoved, len) = (items.len(), items.len() + additions.len());
    assert!(additions.is_sorted_by_key(|addition| addition.0));
    assert!(additions.last().is_none_or(|last| last.0 <= unmoved));
    items.reserve(additions.len());
    let start = items.as_mut_ptr();
    while let Some((at, item)) = additions.pop() {
        let earlier = additions.len();
        // SAFETY: `at <= unmoved` by the assertions, and `unmoved + earlier < len`, for which there
        // is room. The items in `at..unmoved` move up to just below those that are in their final
        // places, and `item` goes just below them, where no item is left that has yet to move.
        unsafe {
            start.add(at).copy_to(start.add(at + earlier + 1), unmoved - at);
            start.add(at + earlier).write(item);
        }
        unmoved = at;
    }
    // SAFETY: each of the first `len` places holds an item once, and nothing above could panic.
    unsafe { items.set_len(len) }
}

/// Shrinks a vector that is mostly unused, so that one busy moment does not hold memory for good.
#[inline]
fn give_back_room<T>(items: &mut Vec<T>) {
    if items.capacity() > 8 * items.len() + 256 {
        items.shrink_to(2 * items.len());
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_run_behaves_as_a_map_through_merges_and_scans() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut run, mut model) = (SortedRun::<String, Vec<u32>>::default(), BTreeMap::new());
        for round in 0..400 {
            let count = random.usize(..1 << random.clone().u8(..9));
            let mut keys = Vec::from_iter((0..count).map(|_| random.u16(..600).to_string()));
            keys.sort();
            for key in &keys {
                model.entry(key.clone()).or_insert_with(Vec::new).push(round);
            }
            run.merge(keys.into_iter().map(|key| (key, round)), |key, round, known| match known {
                Some(rounds) => {
                    rounds.push(round);
                    None
                }
                None => Some((key, vec![round])),
            });
            assert!(run.iter().map(|(key, rounds)| (key, rounds)).eq(&model));
            let key = random.u16(..600).to_string();
            assert_eq!(run.get_mut(&key), model.get_mut(&key));

            let is_young = |rounds: &[u32]| rounds[0] + 9 > round;
            run.scan(|_, rounds| Ok(is_young(rounds))).unwrap();
            model.retain(|_, rounds| is_young(rounds));
        }
    }
}
