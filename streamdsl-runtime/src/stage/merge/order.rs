//! Works out from the tags alone in which order the workers' rows go.
//!
//! Runs are merged by rank. The runs of one firing have the same rank in several lanes, and their rows are
//! merged by key. Which lane comes next is as good as random, so the code avoids branching on it.

use std::hint::select_unpredictable;

use smallvec::SmallVec;

use super::loser_tree::LoserTree;
use crate::dataflow::Pick;
use crate::stage::tagger::{Cause, Rank, Tags};

/// The lane of a pick that stands for a watermark. The pick's index is that of the watermark's run in lane
/// 0.
pub(super) const WATERMARK: u32 = u32::MAX;

/// Adds picks until all lanes have ended the piece, and returns `None`. If a lane runs out before the
/// piece's end, this stops there and returns that lane.
#[inline(never)]
pub(super) fn merge_runs<K: Ord>(lanes: &[&Tags<K>], picks: &mut Vec<Pick>) -> Option<usize> {
    let less = |a: Rank, b: Rank| a < b;
    let rank_at = |lane: usize, run: u32| {
        let run = lanes[lane].runs.get(run as usize);
        run.map_or(Rank::END, |run| run.rank.in_lane(lane))
    };
    let heads = (0..lanes.len()).map(|lane| rank_at(lane, lanes[lane].next_run.get()));
    let mut tree = LoserTree::new(heads, less);
    let mut next = tree.winner();
    let mut pop = |lane| tree.replace(lane, rank_at(lane, lanes[lane].next_run.get() + 1), less);
    let mut tied = SmallVec::<[FiringRest<'_, K>; 16]>::new();
    while next != Rank::END {
        let (rank, mut lane) = (next, next.lane());
        let (tags, run) = (lanes[lane], lanes[lane].next_run.get());
        let origin = tags.runs[run as usize].origin;
        next = pop(lane);
        if rank.is(Cause::Timer) && next.ties_with(rank) && next.lane() > lane {
            tied.push(FiringRest::new(lane, tags));
            while next.ties_with(rank) && next.lane() > lane {
                lane = next.lane();
                tied.push(FiringRest::new(lane, lanes[lane]));
                next = pop(lane);
            }
            let used_up = merge_keys(&mut tied, origin, picks);
            tied.drain(..).for_each(FiringRest::note_progress);
            if used_up.is_some() {
                return used_up;
            }
            continue;
        }
        if rank.is(Cause::Watermark) {
            picks.push(Pick { lane: WATERMARK, index: run, origin });
        }
        let (start, end) = (tags.next_row.get(), end_of_run(tags, run));
        for index in start..end {
            picks.push(Pick { lane: lane as u32, index, origin });
        }
        tags.next_run.set(run + 1);
        tags.next_row.set(end);
        if holds_up(tags, run) {
            return Some(lane);
        }
    }
    None
}

#[inline(always)]
fn end_of_run<K>(tags: &Tags<K>, run: u32) -> u32 {
    tags.runs
        .get(run as usize + 1)
        .map_or(tags.rows, |next| next.first_row)
}

/// Whether the merge must wait for the lane's next part once it has taken this run.
#[inline(always)]
fn holds_up<K>(tags: &Tags<K>, run: u32) -> bool {
    run as usize + 1 == tags.runs.len() && !tags.ends_piece
}

/// The rows that are left of one lane's run in a firing.
struct FiringRest<'t, K> {
    lane: u32,
    tags: &'t Tags<K>,
    keys: &'t [K],
    /// The index in the part of the row that has the first of `keys`.
    row: u32,
}

impl<'t, K> FiringRest<'t, K> {
    #[inline]
    fn new(lane: usize, tags: &'t Tags<K>) -> Self {
        let (at, row) = (tags.next_run.get(), tags.next_row.get());
        let run = &tags.runs[at as usize];
        let key_of = |row| (run.first_key + (row - run.first_row)) as usize;
        let keys = &tags.keys.as_slice()[key_of(row)..key_of(end_of_run(tags, at))];
        Self { lane: lane as u32, tags, keys, row }
    }

    #[inline(always)]
    fn skip(&mut self, rows: usize) {
        (self.keys, self.row) = (&self.keys[rows..], self.row + rows as u32);
    }

    /// This run's lane, if the merge cannot go on without that lane's next part.
    #[inline(always)]
    fn used_up(&self) -> Option<usize> {
        let is_used_up = self.keys.is_empty() && holds_up(self.tags, self.tags.next_run.get());
        is_used_up.then_some(self.lane as usize)
    }

    /// Writes back to the lane's tags how far the merge has got.
    fn note_progress(self) {
        self.tags.next_row.set(self.row);
        self.tags.next_run.update(|run| run + u32::from(self.keys.is_empty()));
    }
}

/// Adds picks in the order of their keys until the firing is done. If a lane runs out before that, this
/// stops there and returns that lane.
#[inline(never)]
fn merge_keys<K: Ord>(
    tied: &mut [FiringRest<'_, K>],
    origin: u32,
    picks: &mut Vec<Pick>,
) -> Option<usize> {
    match tied {
        [a, b] => merge_two(a, b, origin, picks),
        _ => merge_many(tied, origin, picks),
    }
}

#[inline(always)]
fn merge_two<'t, K: Ord>(
    a: &mut FiringRest<'t, K>,
    b: &mut FiringRest<'t, K>,
    origin: u32,
    picks: &mut Vec<Pick>,
) -> Option<usize> {
    // A round takes as many rows as the shorter side has, so neither side can run out within it.
    while let round @ 1.. = a.keys.len().min(b.keys.len()) {
        let (keys_a, keys_b, mut from_a) = (&a.keys[..round], &b.keys[..round], 0);
        let (lanes, rows) = ((a.lane, b.lane), (a.row, b.row));
        picks.extend((0..round).map(|taken| {
            let from_b = taken - from_a;
            let is_a = keys_a[from_a] <= keys_b[from_b];
            let lane = select_unpredictable(is_a, lanes.0, lanes.1);
            let index = select_unpredictable(is_a, rows.0 + from_a as u32, rows.1 + from_b as u32);
            from_a += usize::from(is_a);
            Pick { lane, index, origin }
        }));
        a.skip(from_a);
        b.skip(round - from_a);
    }
    let (ended, rest) = if a.keys.is_empty() { (a, b) } else { (b, a) };
    ended.used_up().or_else(|| {
        let rows = rest.row..rest.row + rest.keys.len() as u32;
        picks.extend(rows.map(|index| Pick { lane: rest.lane, index, origin }));
        rest.skip(rest.keys.len());
        rest.used_up()
    })
}

#[inline(always)]
fn merge_many<K: Ord>(
    tied: &mut [FiringRest<'_, K>],
    origin: u32,
    picks: &mut Vec<Pick>,
) -> Option<usize> {
    // A list that has ended has no key, and loses to all that have one.
    let less = |(a, _): (Option<&K>, usize), (b, _): (Option<&K>, usize)| match (a, b) {
        (Some(a), Some(b)) => a < b,
        (a, _) => a.is_some(),
    };
    let mut tree = LoserTree::new(tied.iter().map(|firing| firing.keys.first()).zip(0..), less);
    let mut winner = tree.winner();
    while let (Some(_), list) = winner {
        let firing = &mut tied[list];
        picks.push(Pick { lane: firing.lane, index: firing.row, origin });
        firing.skip(1);
        if let Some(lane) = firing.used_up() {
            return Some(lane);
        }
        winner = tree.replace(list, (firing.keys.first(), list), less);
    }
    None
}
