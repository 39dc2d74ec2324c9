//! Keeps one worker's state for one operator within its memory budget.
//!
//! The operator's own state is the cache. When it has grown too heavy, all of it is *spilled*: saved as for a
//! checkpoint, sorted into a *bucket* for each hash, and given to a store. The operator goes on with an empty
//! state, into which a bucket is restored just before a record or a timer needs it. So an operator needs no
//! code for disks, and one that fits in its budget runs as it does without.
//!
//! A hash is *resident* once it has been looked up, whether or not it had a bucket, until the next spill.
//!
//! - `gauge` says when to weigh the state, and `write_back` writes what has changed.
//! - `rounds` loads the keys that are due, and `capture` orders their rows if they cannot all be loaded at once.
//! - `sweep` loads all keys in turns, for a truncation.
//! - `restore` takes a checkpoint in, and `decoded` is all that this module knows of the operator.

mod capture;
mod decoded;
mod gauge;
mod restore;
mod rounds;
mod sweep;
mod write_back;

use foldhash::HashSet;

pub(super) use self::capture::Capture;
pub(super) use self::decoded::{Decoded, Typed};
use self::gauge::Gauge;
pub(super) use self::restore::Ownership;
use self::rounds::WakeUp;
use crate::base::Result;
use crate::checkpoint::{Due, Saved, StateDecoder, StateEncoder, StoreHeader};
use crate::dataflow::Held;
use crate::disk::{Bytes, DiskStore};
use crate::report::Report;
use crate::state::{Claim, KeyHash, Lookups, Pager, Purpose, StateWriter, Weight};
use crate::time::{TimeDomain, Timestamp};

/// The part of one worker's state for one operator that is not in memory, and what is known of the rest.
pub(super) struct Spill {
    claim: Claim,
    pager: Pager,
    /// The names of fields and variants in all buckets, as an encoder and a decoder take them.
    names: (Vec<&'static str>, Vec<String>),
    /// Whether the store has nothing that is not in memory too, as when only checkpoints have written to it.
    has_all: bool,
    /// It is not kept up while `has_all`.
    resident: HashSet<u32>,
    /// The resident hashes that have a bucket in the store.
    found: Vec<Found>,
    /// For each domain, where to look for the next wake-up. Those before it are of resident hashes.
    wake_ups: [Option<WakeUp>; 2],
    gauge: Gauge,
    /// The losses that the states before the last spill had counted.
    pub(super) losses: Report,
    /// See [`StoreHeader::maker`].
    maker: Option<u64>,
}

/// What is known of a bucket in the store, to tell whether it must be written again.
struct Found {
    hash: u32,
    len: u32,
    digest: u64,
    due: Due,
}

impl Found {
    fn new(hash: u32, bucket: &[u8], due: Due) -> Self {
        Self { hash, len: bucket.len() as u32, digest: xxhash_rust::xxh3::xxh3_64(bucket), due }
    }
}

impl Spill {
    /// `entry_size` is the size of a key and what the operator saves for it.
    pub(super) fn new(claim: Claim, entry_size: usize, maker: Option<u64>) -> Self {
        let store = DiskStore::new(claim.budget().folder.clone(), claim.store_memory());
        let (names, resident, found, wake_ups, losses) = Default::default();
        let (pager, gauge) = (Pager::new(store), Gauge::new(entry_size));
        Self { claim, pager, names, has_all: true, resident, found, wake_ups, gauge, losses, maker }
    }

    /// Makes room, and then loads the keys of some of the `coming` records: a group at least. Returns for how
    /// many records that is.
    pub(super) fn admit(
        &mut self,
        state: &mut dyn Decoded,
        coming: impl ExactSizeIterator<Item = KeyHash>,
    ) -> Result<usize> {
        let room = self.make_room(state)?;
        let count = room.max(Lookups::GROUP).min(coming.len());
        self.load_for(state, coming.take(count))?;
        Ok(count)
    }

    /// Loads the keys of some records or partials, whatever they weigh.
    pub(super) fn load_for(
        &mut self,
        state: &mut dyn Decoded,
        hashes: impl ExactSizeIterator<Item = KeyHash>,
    ) -> Result<()> {
        self.gauge.note_records(hashes.len());
        if self.has_all {
            return Ok(());
        }
        let wanted = hashes.len();
        let missing = hashes.map(KeyHash::bits).filter(|&hash| self.resident.insert(hash));
        let missing = missing.collect();
        self.load(state, missing, wanted)
    }

    /// Restores the buckets of hashes that have just become resident, for so many records or wake-ups.
    fn load(&mut self, state: &mut dyn Decoded, mut hashes: Vec<u32>, wanted: usize) -> Result<()> {
        hashes.sort_unstable();
        let (buckets, mut weight) = (self.pager.store().fetch(&hashes)?, self.gauge.no_weight());
        let mut heaviest = 0;
        for (hash, bucket) in buckets {
            let before = weight.bytes;
            let due = self.restore_bucket(state, (hash, &bucket), &mut weight)?;
            self.found.push(Found::new(hash, &bucket, due));
            heaviest = heaviest.max(weight.bytes - before);
        }
        self.gauge.note_load(weight.bytes, heaviest, wanted);
        Ok(())
    }

    fn restore_bucket(
        &self,
        state: &mut dyn Decoded,
        (hash, bucket): (u32, &Bytes),
        weight: &mut Weight,
    ) -> Result<Due> {
        let (due, entries) = Due::split_bucket(bucket)?;
        let (mut from, mut count) = (StateDecoder::new(&self.names.1, entries), 0);
        let restored = self.pager.read(None, || {
            while !from.is_done() {
                state.restore(&mut from, KeyHash::new(hash))?;
                count += 1;
            }
            Ok(())
        });
        restored.map_err(|why| why.during("cannot read its state back from disk"))?;
        weight.add(entries, count, due);
        Ok(due)
    }

    /// Spills the state if it is too heavy. Returns how many records to take before the next call.
    pub(super) fn make_room(&mut self, state: &mut dyn Decoded) -> Result<usize> {
        self.pager.store().tend()?;
        if self.has_all && self.gauge.has_plenty(self.claim.budget()) {
            return Ok(usize::MAX);
        }
        let limit = self.limit();
        if self.gauge.is_surely_over(limit) {
            self.spill(state)?;
        } else if self.gauge.needs_weighing(limit, self.claim.budget()) {
            let mut out =
                StateWriter::new(StateEncoder::default(), Purpose::Weight(self.gauge.no_weight()));
            self.pager.weigh(|| state.save(&mut out))?;
            let Purpose::Weight(mut weight) = out.purpose else {
                unreachable!("a writer keeps its purpose")
            };
            // Hashes stay resident when their keys have gone, or never had any state.
            let gone = |count: usize| count.saturating_sub(weight.entries);
            weight.bytes +=
                12 * gone(self.resident.len()) + 2 * size_of::<Found>() * gone(self.found.len());
            self.gauge.note_weight(weight, limit);
            if self.gauge.is_heavy() {
                self.spill(state)?;
            }
        }
        Ok(self.gauge.records_until_look(self.limit()))
    }

    fn limit(&self) -> usize {
        self.gauge.adjusted(self.claim.limit(self.gauge.estimate()))
    }

    /// Whether any hash may have stopped being resident since this was last asked.
    pub(super) fn take_has_spilled(&mut self) -> bool {
        self.gauge.take_has_spilled()
    }

    /// Writes what has changed, and gives what a checkpoint needs of the store.
    pub(super) fn save(&mut self, state: &mut dyn Decoded) -> Result<Saved> {
        self.write_back(state, true)?;
        let store = self.pager.store();
        let header = StoreHeader {
            names: self.names.1.clone(),
            live: store.live(),
            next_page: self.pager.next_page.get(),
            maker: self.maker,
            seed: self.claim.budget().seed.get().copied(),
        };
        Ok(Saved::of_store(store.view().clone(), header))
    }

    /// Adds what is only on disk to what the state in memory holds. A bucket counts as one key and window.
    pub(super) fn held(&self, in_memory: Held) -> Held {
        let stored = (self.pager.store().live().buckets as usize).saturating_sub(self.found.len());
        let next_firing = self.next_due(TimeDomain::Event).filter(|_| stored > 0);
        Held {
            keys: in_memory.keys.map(|keys| keys + stored),
            windows: in_memory.windows.map(|windows| windows + stored),
            next_firing: in_memory.next_firing.into_iter().chain(next_firing).min(),
        }
    }

    /// Counts the windows, records and timers that are lost with what is only on disk. It restores that a
    /// part at a time into `scratch`, which is an empty state.
    pub(super) fn count_pending(
        &mut self,
        scratch: &mut dyn Decoded,
        report: &mut Report,
    ) -> Result<()> {
        if self.has_all || (!scratch.has_windows() && self.wake_ups == [None; 2]) {
            return Ok(());
        }
        let (view, mut weight) = (self.pager.store().view().clone(), self.gauge.no_weight());
        for bucket in view.buckets() {
            let (hash, bucket) = bucket?;
            let has_timer = Due::split_bucket(&bucket)?.0 != Due::NEVER;
            if (has_timer || scratch.has_windows()) && !self.resident.contains(&hash) {
                self.restore_bucket(scratch, (hash, &bucket), &mut weight)?;
            }
            if weight.bytes > 1 << 20 {
                scratch.count_pending(report);
                scratch.clear(&mut Report::default());
                weight = self.gauge.no_weight();
            }
        }
        scratch.count_pending(report);
        Ok(())
    }

    /// No key that is only on disk is due before this time.
    pub(super) fn next_due(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.wake_ups[domain as usize].map(|(time, _)| time)
    }
}
