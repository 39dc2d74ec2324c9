//! The hash index of a `KeyedState`, which finds the slot of a key.

use super::memory::{prefetch, table};
use super::{KeyHash, Slot};

/// A sparse linear-probing map from hashes to slots.
///
/// Unlike a general hash map, the index can be prefetched, and removes an entry without comparing keys.
pub(super) struct Index {
    /// A power of two in length, and never more than a third full.
    buckets: Vec<Bucket>,
}

/// A key's hash and slot. The bucket is vacant if `hash` is 0, which no `KeyHash` is.
#[derive(Clone, Copy, Default)]
struct Bucket {
    hash: u32,
    slot: Slot,
}

/// The vacant bucket in which a key that was not found belongs.
pub(super) struct Vacancy(usize);

const SMALLEST: usize = 8;

/// How many buckets an index of so many keys needs. A second probe is a mispredicted branch, so a small
/// index is kept sparser than a large one.
#[inline(always)]
fn buckets_for(keys: usize) -> usize {
    (3 * keys).max((8 * keys).min(8192))
}

impl Index {
    pub(super) fn new() -> Self {
        Self { buckets: vec![Bucket::default(); SMALLEST] }
    }

    /// An empty index that need not grow for so many keys.
    pub(super) fn for_keys(keys: usize) -> Self {
        let len = buckets_for(keys).next_power_of_two().max(SMALLEST);
        let mut buckets = table(len);
        buckets.resize(len, Bucket::default());
        Self { buckets }
    }

    #[inline(always)]
    fn mask(&self) -> usize {
        self.buckets.len() - 1
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, hash: KeyHash) {
        prefetch(self.buckets.as_ptr().wrapping_add(hash.bits() as usize & self.mask()));
    }

    pub(super) fn buckets(&self) -> usize {
        self.buckets.len()
    }

    /// A function that guesses a key's slot from its hash, without a branch. It looks in the hash's own
    /// bucket and the next, and gives slot 0 if neither has the hash.
    #[inline(always)]
    pub(super) fn guesser(&self) -> Option<impl Fn(KeyHash) -> Slot> {
        // Taking the mask this way shows the compiler that every masked index is in bounds.
        let (buckets, mask) = (&self.buckets[..], self.buckets.len().checked_sub(1)?);
        Some(move |hash: KeyHash| {
            let or_else = |at: usize, other| {
                let bucket = buckets[at & mask];
                std::hint::select_unpredictable(bucket.hash == hash.bits(), bucket.slot, other)
            };
            or_else(hash.bits() as usize, or_else(hash.bits() as usize + 1, 0))
        })
    }

    /// The slot of the key with this hash for which `is_key` holds, or else where to insert the key.
    #[inline(always)]
    pub(super) fn find(
        &self,
        hash: KeyHash,
        mut is_key: impl FnMut(Slot) -> bool,
    ) -> Result<Slot, Vacancy> {
        let mut at = hash.bits() as usize & self.mask();
        loop {
            let bucket = self.buckets[at];
            if bucket.hash == hash.bits() && is_key(bucket.slot) {
                return Ok(bucket.slot);
            }
            if bucket.hash == 0 {
                return Err(Vacancy(at));
            }
            at = (at + 1) & self.mask();
        }
    }

    /// Fills a vacancy, after which the index holds `len` keys.
    #[inline(always)]
    pub(super) fn insert(&mut self, vacancy: Vacancy, hash: KeyHash, slot: Slot, len: usize) {
        self.buckets[vacancy.0] = Bucket { hash: hash.bits(), slot };
        if buckets_for(len) > self.buckets.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mut larger = table(2 * self.buckets.len());
        larger.resize(2 * self.buckets.len(), Bucket::default());
        for bucket in std::mem::replace(&mut self.buckets, larger) {
            if bucket.hash != 0 {
                let mut at = bucket.hash as usize & self.mask();
                while self.buckets[at].hash != 0 {
                    at = (at + 1) & self.mask();
                }
                self.buckets[at] = bucket;
            }
        }
    }

    /// Removes an entry that is present, and moves later ones back so as to leave no tombstone.
    #[inline(always)]
    pub(super) fn remove(&mut self, hash: KeyHash, slot: Slot) {
        let mask = self.mask();
        let mut hole = hash.bits() as usize & mask;
        while self.buckets[hole].slot != slot {
            hole = (hole + 1) & mask;
        }
        let mut at = (hole + 1) & mask;
        while self.buckets[at].hash != 0 {
            let from_home = at.wrapping_sub(self.buckets[at].hash as usize) & mask;
            if from_home >= at.wrapping_sub(hole) & mask {
                self.buckets[hole] = self.buckets[at];
                hole = at;
            }
            at = (at + 1) & mask;
        }
        self.buckets[hole] = Bucket::default();
    }

    /// Empties the index. If the index is much larger than `len` keys need, it shrinks, so that one busy
    /// moment does not make every later clearing slow.
    pub(super) fn clear(&mut self, len: usize) {
        let needed = buckets_for(len).next_power_of_two().max(SMALLEST);
        if self.buckets.len() > (4 * needed).max(256) {
            self.buckets = vec![Bucket::default(); needed];
        } else {
            self.buckets.fill(Bucket::default());
        }
    }
}
