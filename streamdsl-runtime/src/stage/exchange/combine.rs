//! Adds up the records of each key before the exchange, so that a hot key's worker gets a few
//! partial results in place of most of the input.
//!
//! A sender's watermark can be stale, so the sender never decides what is late. It only groups records that
//! the keyed stage must treat alike: those with one key, in one slice of time, between two advances of the
//! watermark. The keyed stage then takes the whole group or counts it as late.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::routed::{Cut, Routed, RoutedRecord};
use crate::base::{Data, Key, catch};
use crate::dataflow::operator::{Combiner, Operator};
use crate::state::{Entry, KeyHash, KeyedState};
use crate::time::Timestamp;

/// Where a router finds its combiner, if it gets one. A router is built before it is known whether a stream
/// takes the late records, which rules combining out. So the cell is filled later, with the keyed stage.
pub(crate) type CombinerCell<'a, K, T> = Arc<OnceLock<Box<dyn ErasedCombiner<K, T> + 'a>>>;

/// A *partial*: several records of one key, combined into one accumulator.
pub(crate) struct Partial<K, Acc> {
    pub(crate) hash: KeyHash,
    pub(crate) key: K,
    pub(crate) acc: Acc,
    pub(crate) records: u32,
    /// `time` and `row` are those of the first record with the earliest time, which is the one to report if
    /// the records are late.
    pub(crate) time: Timestamp,
    pub(crate) row: u32,
}

/// The partials of one part, with their type erased, since only the operator knows it. A recycled buffer
/// always holds the same type.
#[derive(Default)]
pub(crate) struct Partials(Option<Box<dyn AnyList>>);

trait AnyList: Any + Send {
    fn clear(&mut self);
}

impl<T: Send + 'static> AnyList for Vec<T> {
    fn clear(&mut self) {
        Vec::clear(self);
    }
}

const ONE_TYPE: &str = "a part has one type of partials";

impl Partials {
    pub(crate) fn list<K: Key, Acc: Data>(&self) -> &[Partial<K, Acc>] {
        let Some(list) = self.0.as_deref() else { return &[] };
        (list as &dyn Any).downcast_ref::<Vec<_>>().expect(ONE_TYPE)
    }

    pub(crate) fn list_mut<K: Key, Acc: Data>(&mut self) -> &mut Vec<Partial<K, Acc>> {
        let list = self.0.get_or_insert_with(|| Box::new(Vec::<Partial<K, Acc>>::new()));
        (&mut **list as &mut dyn Any).downcast_mut().expect(ONE_TYPE)
    }

    pub(super) fn clear(&mut self) {
        self.0.iter_mut().for_each(|list| list.clear());
    }
}

/// An operator's combiner with its types erased. It is called for a batch of records at a time.
pub(crate) trait ErasedCombiner<K, T>: Send + Sync {
    /// Makes one sender's empty state.
    fn pending(&self) -> PendingPartials;

    /// Adds records to their partials, and returns how many it added: all, or those before one that panics.
    /// `owners` has the index of each record's part.
    fn add(
        &self,
        pending: &mut PendingPartials,
        records: &[RoutedRecord<K, T>],
        owners: &[u8],
        parts: &mut [Routed<K, T>],
    ) -> usize;

    /// Moves the partials to the ends of their parts.
    fn flush(&self, pending: &mut PendingPartials, parts: &mut [Routed<K, T>]);
}

/// The partials that one sender has not yet moved to their parts, and its measure of whether combining
/// pays.
pub(crate) struct PendingPartials {
    /// A `Vec<Slice<K, Acc>>`, for the operator's own types.
    slices: Box<dyn Any>,
    tally: Tally,
    /// How many pieces are left to send without combining.
    paused_for: u32,
    /// The length of the next pause, in pieces.
    next_pause: u32,
}

/// What combining has achieved since it was last judged.
#[derive(Default)]
struct Tally {
    records: usize,
    /// The number of partials made, plus `FLUSH_COST` for each flush.
    cost: usize,
    /// The sum, over all flushes, of the records in the largest partial less `FLUSH_COST`. It reveals a hot
    /// key.
    hottest: usize,
}

/// A flush takes about as long as making this many partials.
const FLUSH_COST: usize = 4;

/// A partial costs about as much as sending this many records.
const PARTIAL_COST: usize = 4;

/// Combining is judged only after this many records, since a step's last piece can be very short.
const LEAST_RECORDS_TO_JUDGE: usize = 256;

/// A piece with fewer records, as at a job's start, shows nothing of how often keys repeat.
const SHORTEST_JUDGED_PIECE: u32 = 32;

/// The longest pause, in pieces. If keys rarely repeat, combining is tried only this seldom.
const LONGEST_PAUSE: u32 = 256;
const SHORTEST_PAUSE: u32 = 4;

/// Records that are spread over more slices of time than this cause a flush.
const MOST_SLICES: usize = 8;

impl PendingPartials {
    #[inline(always)]
    pub(super) fn is_active(&self) -> bool {
        self.paused_for == 0
    }

    pub(super) fn pause(&mut self) {
        self.paused_for = self.next_pause;
        self.next_pause = (self.next_pause * 4).min(LONGEST_PAUSE);
    }

    /// Decides whether the next piece is combined. Combining pays if it saves work, or if one key alone
    /// would give a worker more than twice its fair share of the records.
    pub(super) fn end_piece(&mut self, records: u32, workers: usize) {
        if self.is_active() && records < SHORTEST_JUDGED_PIECE {
            return self.tally = Tally::default();
        }
        if self.is_active() && self.tally.records < LEAST_RECORDS_TO_JUDGE {
            return;
        }
        let Tally { records, cost, hottest } = std::mem::take(&mut self.tally);
        if !self.is_active() {
            self.paused_for -= 1;
        } else if cost * PARTIAL_COST <= records || hottest * workers > 2 * records {
            self.next_pause = SHORTEST_PAUSE;
        } else {
            self.pause();
        }
    }
}

/// The partials of one slice of time, whose bounds are both inclusive. An empty slice can be reused for
/// other times.
struct Slice<K, Acc> {
    from: Timestamp,
    to: Timestamp,
    groups: KeyedState<K, PartialGroup<Acc>>,
}

/// A [`Partial`] in the making.
struct PartialGroup<Acc> {
    acc: Acc,
    time: Timestamp,
    row: u32,
    records: u32,
    owner: u8,
}

const OWN_SLICES: &str = "a combiner is given the slices that it made";

/// Implements [`ErasedCombiner`] for an operator that has a combiner.
pub(crate) struct Combining<Op>(pub(crate) Arc<Op>);

impl<Op> Combining<Op> {
    fn combiner<K, T: Clone>(&self) -> impl Combiner<K, T, Op::State>
    where
        Op: Operator<K, T>,
    {
        self.0
            .combiner()
            .expect("only an operator with a combiner is combined for")
    }
}

impl<K: Key, T: Data, Op: Operator<K, T>> ErasedCombiner<K, T> for Combining<Op> {
    fn pending(&self) -> PendingPartials {
        let slices = no_slices(&self.combiner());
        PendingPartials {
            slices,
            tally: Tally::default(),
            paused_for: 0,
            next_pause: SHORTEST_PAUSE,
        }
    }

    fn add(
        &self,
        pending: &mut PendingPartials,
        records: &[RoutedRecord<K, T>],
        owners: &[u8],
        parts: &mut [Routed<K, T>],
    ) -> usize {
        let mut added = 0;
        // The panic is not lost. The caller sends that record uncombined, and the keyed stage meets it
        // again.
        let _ = catch(|| {
            add(&self.combiner(), pending, records, owners, parts, &mut added);
            Ok(())
        });
        added
    }

    fn flush(&self, pending: &mut PendingPartials, parts: &mut [Routed<K, T>]) {
        let PendingPartials { slices, tally, .. } = pending;
        flush(downcast(&self.combiner(), slices), tally, parts);
    }
}

fn no_slices<K: Key, T, S, C: Combiner<K, T, S>>(_: &C) -> Box<dyn Any> {
    Box::new(Vec::<Slice<K, C::Acc>>::new())
}

fn downcast<'s, K: Key, T, S, C: Combiner<K, T, S>>(
    _: &C,
    slices: &'s mut Box<dyn Any>,
) -> &'s mut Vec<Slice<K, C::Acc>> {
    slices.downcast_mut().expect(OWN_SLICES)
}

#[inline(always)]
fn add<K: Key, T: Data, S>(
    combiner: &impl Combiner<K, T, S>,
    PendingPartials { slices, tally, .. }: &mut PendingPartials,
    records: &[RoutedRecord<K, T>],
    owners: &[u8],
    parts: &mut [Routed<K, T>],
    added: &mut usize,
) {
    let slices = downcast(combiner, slices);
    while let Some(first) = records.get(*added) {
        let holds_first = |slice: &Slice<K, _>| (slice.from..=slice.to).contains(&first.time);
        let at = slices
            .iter()
            .position(holds_first)
            .unwrap_or_else(|| open(slices, combiner.slice(first.time), tally, parts));
        let Slice { from, to, ref mut groups } = slices[at];
        for (record, &owner) in records[*added..].iter().zip(&owners[*added..]) {
            let &RoutedRecord { time, row, hash, ref key, ref value } = record;
            if time < from || time > to {
                break;
            }
            let create = || PartialGroup { acc: combiner.create(), time, row, records: 0, owner };
            let group = groups.get_or_insert(hash.into(), key, create).2;
            combiner.add(&mut group.acc, value);
            group.records += 1;
            if time < group.time {
                (group.time, group.row) = (time, row);
            }
            *added += 1;
        }
    }
}

/// Finds or makes an empty slice, gives it these bounds, and returns its index.
#[cold]
fn open<K: Key, T, Acc: Data>(
    slices: &mut Vec<Slice<K, Acc>>,
    (from, to): (Timestamp, Timestamp),
    tally: &mut Tally,
    parts: &mut [Routed<K, T>],
) -> usize {
    let at = slices
        .iter()
        .position(|slice| slice.groups.len() == 0)
        .unwrap_or_else(|| {
            if slices.len() == MOST_SLICES {
                flush(slices, tally, parts);
                return 0;
            }
            slices.push(Slice { from, to, groups: KeyedState::default() });
            slices.len() - 1
        });
    (slices[at].from, slices[at].to) = (from, to);
    at
}

fn flush<K: Key, T, Acc: Data>(
    slices: &mut [Slice<K, Acc>],
    tally: &mut Tally,
    parts: &mut [Routed<K, T>],
) {
    let mut hottest = 0;
    for slice in slices.iter_mut().filter(|slice| slice.groups.len() > 0) {
        for Entry { hash, key, value } in slice.groups.drain().flatten() {
            let PartialGroup { acc, time, row, records, owner } = value;
            // A group is empty if its first record has panicked.
            if records > 0 {
                push(
                    &mut parts[usize::from(owner)],
                    Partial { hash, key, acc, records, time, row },
                );
            }
            hottest = hottest.max(records as usize);
            tally.records += records as usize;
            tally.cost += 1;
        }
    }
    tally.cost += FLUSH_COST;
    tally.hottest += hottest.saturating_sub(FLUSH_COST);
}

/// Appends a partial to a part, after all the part's records and advances so far.
fn push<K: Key, T, Acc: Data>(part: &mut Routed<K, T>, partial: Partial<K, Acc>) {
    let list = part.partials.list_mut();
    list.push(partial);
    let (records, partials) = (part.records.len(), list.len());
    let advances_before = part.cuts.iter().rev().nth(1).map_or(0, |cut| cut.advances);
    match part.cuts.last_mut() {
        // A cut's advances come after its partials, so the last cut can take this one only if it has no
        // advances of its own, and no record has come since.
        Some(last) if (last.records, last.advances) == (records, advances_before) => {
            last.partials = partials;
        }
        _ => part.cuts.push(Cut { records, partials, ..part.last_cut() }),
    }
}
