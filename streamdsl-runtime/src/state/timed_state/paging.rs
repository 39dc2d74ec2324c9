//! A trial: `TimedState` as the cache of an LSM tree, between batches.
//!
//! `STATE_DIR` turns it on, and `STATE_KEYS` is how many keys a worker may keep after a batch.
//! All keys with one hash are in memory or on disk together. It has no checkpoints, and panics at an
//! error.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use lsm_tree::compaction::Leveled;
use lsm_tree::config::PinningPolicy;
use lsm_tree::{AbstractTree, AnyTree, Config, Guard, SeqNo, SequenceNumberCounter};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ASLEEP, Timed, TimedState};
use crate::data::Key;
use crate::state::KeyHash;
use crate::time::{TimeDomain, Timestamp};

const MEMTABLE_BYTES: u64 = 4 << 20;

pub(crate) struct Disk {
    /// By hash: the keys that have it, each with its value and its wake-up.
    values: AnyTree,
    /// By time and hash, with no value. One that is stale only loads its keys in vain.
    wake_ups: AnyTree,
    /// No wake-up on disk is earlier.
    scanned: Timestamp,
    sequence: SequenceNumberCounter,
    budget: usize,
    hits: u64,
    misses: u64,
    written: u64,
    most_keys: usize,
}

impl Disk {
    pub(crate) fn from_environment() -> Option<Self> {
        static WORKERS: AtomicU32 = AtomicU32::new(0);
        let directory = std::env::var("STATE_DIR").ok()?;
        let (worker, sequence) =
            (WORKERS.fetch_add(1, Ordering::Relaxed), SequenceNumberCounter::default());
        let open = |name: &str| {
            Config::new(
                format!("{directory}/{name}-{worker}"),
                sequence.clone(),
                Default::default(),
            )
            .filter_block_pinning_policy(PinningPolicy::all(true))
            .index_block_pinning_policy(PinningPolicy::all(true))
            .open()
            .unwrap()
        };
        Some(Self {
            values: open("values"),
            wake_ups: open("wake-ups"),
            scanned: Timestamp::MIN,
            budget: std::env::var("STATE_KEYS").unwrap().parse().unwrap(),
            sequence,
            hits: 0,
            misses: 0,
            written: 0,
            most_keys: 0,
        })
    }

    /// The hashes that wake up to `until`.
    fn due(&mut self, until: Timestamp) -> Vec<u32> {
        if until < self.scanned {
            return Vec::new();
        }
        let range = wake_up_key(self.scanned, 0)..=wake_up_key(until, u32::MAX);
        self.scanned = until;
        let mut hashes = Vec::new();
        for entry in self.wake_ups.range(range, SeqNo::MAX, None) {
            let key = entry.key().unwrap();
            hashes.push(u32::from_be_bytes(*key.last_chunk().unwrap()));
            self.wake_ups.remove(key, self.sequence.next());
        }
        hashes
    }

    fn settle(&self) {
        for tree in [&self.values, &self.wake_ups] {
            if tree.active_memtable().size() > MEMTABLE_BYTES {
                tree.flush_active_memtable(self.sequence.get()).unwrap();
                tree.compact(Arc::new(Leveled::default()), self.sequence.get())
                    .unwrap();
            }
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let Self { hits, misses, written, most_keys, .. } = self;
        let tables = self.values.next_table_id();
        eprintln!(
            "hits={hits} misses={misses} written={written} most_keys={most_keys} tables={tables}"
        );
    }
}

fn wake_up_key(time: Timestamp, hash: u32) -> Vec<u8> {
    let ordered = time.as_millis().cast_unsigned() ^ 1 << 63;
    [&ordered.to_be_bytes()[..], &hash.to_be_bytes()].concat()
}

impl<K: Key, V: Serialize + DeserializeOwned, const DOMAINS: usize> TimedState<K, V, DOMAINS> {
    /// Fetches the keys of a batch, and those that its last watermark wakes.
    pub(crate) fn load(
        &mut self,
        disk: &mut Disk,
        hashes: impl Iterator<Item = KeyHash>,
        until: Option<Timestamp>,
    ) {
        let mut wanted = until.map(|until| disk.due(until)).unwrap_or_default();
        wanted.extend(hashes.map(KeyHash::bits));
        wanted.retain(|&hash| !self.keys.has_hash(KeyHash::new(hash)));
        wanted.sort_unstable();
        wanted.dedup();
        for hash in wanted {
            let Some(bytes) = disk.values.get(hash.to_be_bytes(), SeqNo::MAX).unwrap() else {
                disk.misses += 1;
                continue;
            };
            disk.hits += 1;
            disk.values.remove(hash.to_be_bytes(), disk.sequence.next());
            let entries: Vec<(K, V, i64)> = postcard::from_bytes(&bytes).unwrap();
            for (key, value, wake_up) in entries {
                let slot = self.get_or_insert(KeyHash::new(hash).into(), &key, || value).0;
                if wake_up != ASLEEP.as_millis() {
                    self.wake_at(slot, TimeDomain::Event, Timestamp::from_millis(wake_up));
                }
            }
        }
        disk.most_keys = disk.most_keys.max(self.len());
    }

    /// Writes all keys out, if they are over the budget.
    pub(crate) fn evict(&mut self, disk: &mut Disk) {
        if self.len() > disk.budget {
            let mut entries = Vec::from_iter(self.keys.drain().flatten());
            entries.sort_unstable_by_key(|entry| entry.hash.bits());
            for bucket in entries.chunk_by(|a, b| a.hash == b.hash) {
                let (hash, mut stored) = (bucket[0].hash.bits(), Vec::new());
                for entry in bucket {
                    let Timed { value, wake_ups } = &entry.value;
                    stored.push((&entry.key, value, wake_ups[0].as_millis()));
                    if wake_ups[0] != ASLEEP {
                        disk.wake_ups.insert(
                            wake_up_key(wake_ups[0], hash),
                            [],
                            disk.sequence.next(),
                        );
                        disk.scanned = disk.scanned.min(wake_ups[0]);
                    }
                }
                let bytes = postcard::to_allocvec(&stored).unwrap();
                disk.values.insert(hash.to_be_bytes(), bytes, disk.sequence.next());
            }
            disk.written += entries.len() as u64;
            self.drop_stale_wake_ups(TimeDomain::Event);
        }
        disk.settle();
    }
}
