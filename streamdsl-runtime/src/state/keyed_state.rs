//! The hash table in which a worker keeps a value for each of its keys.

use super::KeyHash;
use super::index::{Index, Vacancy};
use super::memory::{CACHE_LINE, prefetch, table};
use crate::base::{as_str, is_string};

/// The number of an entry in a [`KeyedState`]. It stays the same until the entry is removed.
pub(crate) type Slot = u32;

/// A map from keys to state, stored densely so that a firing can sweep it.
pub struct KeyedState<K, V> {
    index: Index,
    /// The entries by slot. A free slot holds `None`.
    entries: Vec<Option<Entry<K, V>>>,
    /// The slots of removed entries, which are used again before `entries` grows.
    free: Vec<Slot>,
    /// A bit for each slot, set if the slot is occupied. A sweep that tested each entry instead would
    /// mispredict its branches.
    occupied: Vec<u64>,
}

/// A key with its value. The hash is kept so that removing the key need not hash it again.
pub(crate) struct Entry<K, V> {
    pub(crate) hash: KeyHash,
    pub(crate) key: K,
    pub(crate) value: V,
}

/// What helps to find a key: its hash, and a guess of its slot, which is tried first. A wrong guess is
/// safe, since the key in that slot is compared.
#[derive(Clone, Copy)]
pub struct KeyHint {
    pub(crate) hash: KeyHash,
    pub(crate) guess: Slot,
}

impl From<KeyHash> for KeyHint {
    #[inline(always)]
    fn from(hash: KeyHash) -> Self {
        Self { hash, guess: Slot::MAX }
    }
}

/// The most buckets that an index can have and still fit, with its entries, in the first and the second
/// level of cache. What fits is not prefetched.
const FITS_L1: usize = 2048;
const FITS_L2: usize = 16_384;

/// A view of a [`KeyedState`] without its types, through which coming lookups are prefetched.
#[derive(Clone, Copy)]
pub struct Lookups<'t> {
    index: &'t Index,
    entries: *const u8,
    entry_size: usize,
}

impl Lookups<'_> {
    /// How many keys are looked up between two calls of `prepare`.
    pub(crate) const GROUP: usize = 16;

    /// Prepares the lookups of the `coming` items. For the first `GROUP` of them, it writes the likely
    /// slots to `guesses` and prefetches those entries. For the second `GROUP`, it prefetches the index's
    /// buckets. These loads overlap, where the lookups' own loads would wait for one another.
    ///
    /// It is not inlined, since the guesses would then take up the caller's registers.
    #[inline(never)]
    pub(crate) fn prepare<R>(
        self,
        coming: &[R],
        hash: impl Fn(&R) -> KeyHash,
        guesses: &mut [Slot; Lookups::GROUP],
    ) {
        let Some((next, later)) = coming.split_first_chunk::<{ Lookups::GROUP }>() else { return };
        let Some(guess) = self.index.guesser() else { return };
        guesses
            .iter_mut()
            .zip(next)
            .for_each(|(slot, item)| *slot = guess(hash(item)));
        if self.index.buckets() > FITS_L1 {
            guesses.iter().for_each(|&slot| self.prefetch_entry(slot));
        }
        if self.index.buckets() > FITS_L2 {
            later
                .iter()
                .take(Self::GROUP)
                .for_each(|item| self.index.prefetch(hash(item)));
        }
    }

    /// Prefetches an entry's first three cache lines and its last.
    #[inline(always)]
    fn prefetch_entry(self, slot: Slot) {
        let start = self.entries.wrapping_add(slot as usize * self.entry_size);
        prefetch(start);
        if self.entry_size > CACHE_LINE {
            prefetch(start.wrapping_add(CACHE_LINE));
        }
        if self.entry_size > 2 * CACHE_LINE {
            prefetch(start.wrapping_add(2 * CACHE_LINE));
        }
        prefetch(start.wrapping_add(self.entry_size - 1));
    }
}

impl<K, V> Default for KeyedState<K, V> {
    fn default() -> Self {
        Self { index: Index::new(), entries: Vec::new(), free: Vec::new(), occupied: Vec::new() }
    }
}

impl<K: Ord + 'static, V> KeyedState<K, V> {
    /// An empty table that need not grow for about so many keys. Room for entries takes no memory until it is used.
    pub(crate) fn for_keys(keys: usize) -> Self {
        Self { index: Index::for_keys(keys), entries: table(keys + keys / 8), ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.entries.len() - self.free.len()
    }

    /// How many slots there are, occupied or free.
    #[inline(always)]
    pub(super) fn slots(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn occupied_slots(&self) -> impl Iterator<Item = Slot> {
        let words = (0..).step_by(64).zip(&self.occupied);
        words.flat_map(|(base, &word)| bits(word).map(move |bit| base + bit))
    }

    /// The value in a slot, or `None` if the slot is free or does not exist.
    #[inline(always)]
    pub(crate) fn get(&self, slot: Slot) -> Option<&V> {
        self.entries.get(slot as usize)?.as_ref().map(|entry| &entry.value)
    }

    #[inline(always)]
    pub(crate) fn lookups(&self) -> Lookups<'_> {
        let (entries, entry_size) =
            (self.entries.as_ptr().cast(), size_of::<Option<Entry<K, V>>>());
        Lookups { index: &self.index, entries, entry_size }
    }

    /// Starts to load the part of the index that removing the key in `slot` changes.
    #[inline(always)]
    pub(super) fn prefetch_removal(&self, slot: Slot) {
        if let Some(Some(entry)) = self.entries.get(slot as usize) {
            self.index.prefetch(entry.hash);
        }
    }

    /// If keys are `String`s, prefetches the text of the key in the guessed slot. Any guess is safe.
    #[inline(always)]
    pub(crate) fn prefetch_key(&self, guess: Slot) {
        if is_string::<K>()
            && let Some(Some(entry)) = self.entries.get(guess as usize)
            && let Some(text) = as_str(&entry.key)
        {
            prefetch(text.as_ptr());
        }
    }

    #[inline(always)]
    pub(crate) fn prefetch_slot(&self, slot: Slot) {
        self.lookups().prefetch_entry(slot);
    }

    #[inline(always)]
    fn is_at(&self, slot: Slot, key: &K) -> bool {
        matches!(self.entries.get(slot as usize), Some(Some(entry)) if is_same(&entry.key, key))
    }

    #[inline(always)]
    fn search(&self, KeyHint { hash, guess }: KeyHint, key: &K) -> Result<Slot, Vacancy> {
        if self.is_at(guess, key) {
            Ok(guess)
        } else {
            self.index.find(hash, |slot| self.is_at(slot, key))
        }
    }

    #[inline(always)]
    pub(crate) fn find(&self, hint: impl Into<KeyHint>, key: &K) -> Option<Slot> {
        self.search(hint.into(), key).ok()
    }

    /// The slot of `key`, which is inserted with `create()` if it is absent.
    #[inline(always)]
    pub(crate) fn slot(
        &mut self,
        hint: impl Into<KeyHint>,
        key: K,
        create: impl FnOnce() -> V,
    ) -> Slot {
        let hint @ KeyHint { hash, .. } = hint.into();
        match self.search(hint, &key) {
            Ok(slot) => slot,
            Err(vacancy) => self.insert(vacancy, hash, key, create()).0,
        }
    }

    /// The slot, stored key and value of `key`, which is cloned and inserted with `create()` if it is
    /// absent.
    #[inline(always)]
    pub(crate) fn get_or_insert(
        &mut self,
        hint: KeyHint,
        key: &K,
        create: impl FnOnce() -> V,
    ) -> (Slot, &K, &mut V)
    where
        K: Clone,
    {
        // Each arm finds the entry itself, so that the first reuses what the search has loaded.
        let KeyHint { hash, guess } = hint;
        if self.is_at(guess, key) {
            let (key, value) = self.at(guess);
            return (guess, key, value);
        }
        match self.index.find(hash, |slot| self.is_at(slot, key)) {
            Ok(slot) => {
                let (key, value) = self.at(slot);
                (slot, key, value)
            }
            Err(vacancy) => self.insert(vacancy, hash, key.clone(), create()),
        }
    }

    #[inline(always)]
    fn insert(&mut self, vacancy: Vacancy, hash: KeyHash, key: K, value: V) -> (Slot, &K, &mut V) {
        let slot = if let Some(slot) = self.free.pop() {
            if let Some(&soon) = self.free.get(self.free.len().wrapping_sub(Lookups::GROUP)) {
                self.prefetch_slot(soon);
            }
            slot
        } else {
            let slot = Slot::try_from(self.entries.len()).expect("under 2^32 keys on one worker");
            while self.entries.len() == self.entries.capacity() {
                self.grow();
            }
            self.entries.push(None);
            if slot.is_multiple_of(64) {
                self.occupied.push(0);
            }
            slot
        };
        self.occupied[slot as usize / 64] |= 1 << (slot % 64);
        self.index.insert(vacancy, hash, slot, self.len());
        let entry = self.entries[slot as usize].insert(Entry { hash, key, value });
        (slot, &entry.key, &mut entry.value)
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        let mut larger = table((2 * self.entries.len()).max(4));
        larger.append(&mut self.entries);
        self.entries = larger;
    }

    #[inline(always)]
    pub(crate) fn entry(&self, slot: Slot) -> &Entry<K, V> {
        self.entries[slot as usize].as_ref().expect("the slot is occupied")
    }

    /// The key and value in a slot, which must be occupied.
    #[inline(always)]
    pub(crate) fn at(&mut self, slot: Slot) -> (&K, &mut V) {
        self.try_at(slot).expect("the slot is occupied")
    }

    #[inline(always)]
    pub(crate) fn try_at(&mut self, slot: Slot) -> Option<(&K, &mut V)> {
        self.entries[slot as usize]
            .as_mut()
            .map(|entry| (&entry.key, &mut entry.value))
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, slot: Slot) -> Entry<K, V> {
        let entry = self.entries[slot as usize].take().expect("the slot is occupied");
        self.index.remove(entry.hash, slot);
        self.occupied[slot as usize / 64] &= !(1 << (slot % 64));
        self.free.push(slot);
        entry
    }

    /// Removes the keys whose values are not `needed`.
    pub(super) fn retain(&mut self, needed: impl Fn(&V) -> bool) {
        for at in 0..self.occupied.len() {
            let slot = |bit| at as Slot * 64 + bit;
            // No branch depends on a value, and the loads from the index overlap.
            let is_unneeded = |bit| u64::from(!needed(&self.entry(slot(bit)).value)) << bit;
            let unneeded: u64 = bits(self.occupied[at]).map(is_unneeded).sum();
            bits(unneeded).for_each(|bit| self.prefetch_removal(slot(bit)));
            bits(unneeded).for_each(|bit| drop(self.remove(slot(bit))));
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries.iter().flatten().map(|entry| (&entry.key, &entry.value))
    }

    /// Empties the table, and keeps about as much memory as it was using.
    pub(crate) fn drain(&mut self) -> std::vec::Drain<'_, Option<Entry<K, V>>> {
        self.index.clear(self.len());
        self.entries.shrink_to(4 * self.entries.len() + 64);
        self.free.clear();
        self.occupied.clear();
        self.entries.drain(..)
    }
}

/// `a == b`, with no call for a short `String`.
#[inline(always)]
fn is_same<K: Eq + 'static>(a: &K, b: &K) -> bool {
    /// Whether `a` and `b` have the same first `N` bytes and the same last `N` bytes.
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }

    let Some((a, b)) = as_str(a).zip(as_str(b)) else { return a == b };
    let (a, b) = (a.as_bytes(), b.as_bytes());
    match a.len() {
        len if len != b.len() => false,
        8..=16 => ends_agree::<8>(a, b),
        4..8 => ends_agree::<4>(a, b),
        _ => a == b,
    }
}

/// The numbers of the bits that are set in `word`, lowest first.
#[inline(always)]
fn bits(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(bit)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::state::KeyHasher;

    #[test]
    fn strings_that_differ_in_any_one_byte_or_in_length_are_not_the_same() {
        for len in 0..40 {
            let key = "a".repeat(len);
            assert!(is_same(&key, &key.clone()) && !is_same(&key, &"a".repeat(len + 1)));
            for at in 0..len {
                let other = format!("{}b{}", &key[..at], &key[at + 1..]);
                assert!(!is_same(&key, &other), "{other}");
            }
        }
    }

    #[test]
    fn behaves_as_a_map_also_when_hashes_collide() {
        let hasher = KeyHasher::default();
        for (seed, distinct_hashes) in [(1, 3), (2, 40), (3, u32::MAX)] {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut table, mut model) = (KeyedState::default(), BTreeMap::new());
            for _ in 0..20_000 {
                let key = random.u32(..300);
                let hash = hasher.hash(&(key % distinct_hashes));
                match random.u32(..2000) {
                    0 => assert_eq!(
                        table.drain().flatten().count(),
                        std::mem::take(&mut model).len()
                    ),
                    1..1000 => {
                        let slot = table.slot(hash, key, || 0);
                        *table.at(slot).1 += 1;
                        *model.entry(key).or_insert(0) += 1;
                    }
                    _ => {
                        let removed = table.find(hash, &key).map(|slot| table.remove(slot).value);
                        assert_eq!(removed, model.remove(&key));
                    }
                }
            }
            assert_eq!(BTreeMap::from_iter(table.iter().map(|(&key, &count)| (key, count))), model);
        }
    }
}
