//! A key with too many rows to search.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use streamdsl::Data;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};

use crate::checkpoints::{Folder, Gate};
use crate::model::{Counts, ExpiringJoin, Input, Kind, Row};
use crate::support::Join;

use ChangeKind::{Delete, Insert};

/// One key gains rows on the left, many of them equal, and loses most again. Now and then it has one on the right.
pub fn swelling(random: &mut Rng, most: usize) -> Vec<Input> {
    let (mut rows, mut changes, mut has_partner) = (Vec::new(), Vec::new(), false);
    for is_growing in [true, false] {
        while if is_growing { rows.len() < most } else { rows.len() > 100 } {
            if changes.len() % 700 == 699 {
                has_partner = !has_partner;
                changes.push((1, if has_partner { Insert } else { Delete }, 0));
            } else if rows.is_empty() || (random.u8(..10) > 0) == is_growing {
                rows.push(random.u32(..500));
                changes.push((0, Insert, rows[rows.len() - 1]));
            } else {
                changes.push((0, Delete, rows.swap_remove(random.usize(..rows.len()))));
            }
        }
    }
    let input = |((side, kind, value), second)| {
        let row = Row { key: Some(1), value };
        Input { second, side, change: Change { kind, row } }
    };
    changes.into_iter().zip(0..).map(input).collect()
}

#[test]
fn a_key_that_swells_and_shrinks_gives_the_same_changes_on_disk_and_after_restores() {
    for join in [Join(Kind::Full, [None; 2]), Join(Kind::Full, [Some(1600), Some(300)])] {
        let (inputs, out) = (swelling(&mut Rng::with_seed(1), 1400), TestSink::new());
        join.of(&inputs, Gate::never(), &out).threads(1).run().unwrap();
        let (changes, mut result) = (out.take(), Counts::of([]));
        result.apply(changes.iter().copied());
        let mut model = ExpiringJoin::new(join.0, join.1);
        inputs.iter().for_each(|&input| model.apply(input));
        assert_eq!(result, model.result);

        let folder = Folder::new();
        let legs = [(1500, 2, false), (32, 3, true), (32, 2, true), (u64::MAX, 2, false)];
        for (records, threads, is_on_disk) in legs {
            let gate = Gate::at(records);
            let job = folder.keep(join.of(&inputs, gate.clone(), &out));
            let job = job.threads(threads).batch_size(4);
            gate.run(if is_on_disk { job.state_memory(1) } else { job }).unwrap();
        }
        assert!(out.take() == changes, "{join:?}");
    }
}

/// A job that keeps the rows of one key, and retracts them as they were added.
macro_rules! unmatched {
    ($changes:expr, $out:expr) => {
        stream!({
            source($changes)
                .to_table()
                .key_by(|_| 1)
                .anti_join(source(replayable([2])).key_by(|key| *key))
                .to_retract_stream()
                .sink($out.clone());
        })
    };
}

/// How often any [`Watched`] has been compared or decoded.
static TOUCHES: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
struct Watched(f64);

impl From<f64> for Watched {
    fn from(value: f64) -> Self {
        TOUCHES.fetch_add(1, Relaxed);
        Self(value)
    }
}

impl From<Watched> for f64 {
    fn from(row: Watched) -> Self {
        row.0
    }
}

impl PartialEq for Watched {
    fn eq(&self, other: &Self) -> bool {
        TOUCHES.fetch_add(1, Relaxed);
        self.0 == other.0
    }
}

#[test]
fn a_retraction_touches_few_rows_in_memory_and_on_disk() {
    const ROWS: u32 = 4000;
    const RETRACTED: u32 = 50;
    let change = |kind, value| Change { kind, row: Watched(value) };
    // The first few are retracted from a short list, and the second few from a long one.
    let odd = [f64::NAN, 0.0].map(|value| change(Insert, value));
    let odd_again = [-f64::NAN, -0.0].map(|value| change(Delete, value));
    let mut changes = [odd.clone(), odd_again.clone(), odd].concat();
    changes.extend((1..=ROWS).map(|value| change(Insert, value.into())));
    changes.extend(odd_again);
    let before = changes.len();
    changes.extend((1..=RETRACTED).map(|at| change(Delete, (at * 79).into())));

    for (budget, for_each) in [(None, 1..=2), (Some(100_000), 3..=400)] {
        let out = TestSink::new();
        let touches = |changes: &[Change<Watched>]| {
            let job = unmatched!(changes.to_vec(), out).threads(1);
            let job = budget.into_iter().fold(job, Job::state_memory);
            TOUCHES.store(0, Relaxed);
            job.run().unwrap();
            assert_eq!(out.take().len(), changes.len());
            TOUCHES.load(Relaxed)
        };
        let more = touches(&changes).saturating_sub(touches(&changes[..before]));
        assert!(for_each.contains(&(more / RETRACTED as usize)), "{more} with {budget:?}");
    }
}

#[test]
fn rows_are_found_after_their_type_has_gained_a_field() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Old {
        id: u32,
    }

    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct New {
        id: u32,
        #[serde(default)]
        note: Option<Text>,
    }

    fn job<R: Data + PartialEq>(
        changes: &TestSource<Change<R>>,
        out: &TestSink<(bool, R)>,
    ) -> Job<'static> {
        unmatched!(changes.clone(), out)
    }

    let source = TestSource::new();
    let mut old = Harness::new(job(&source, &TestSink::new())).unwrap();
    old.push(&source, (0..1100).map(|id| Change { kind: Insert, row: Old { id } }))
        .unwrap();

    let (source, out) = (TestSource::new(), TestSink::new());
    let mut new = Harness::restore(job(&source, &out), &old.snapshot().unwrap()).unwrap();
    let retraction = |id| Change { kind: Delete, row: New { id, note: None } };
    new.push(&source, (0..1100).map(retraction)).unwrap();
    assert!(
        out.take()
            .iter()
            .map(|(is_add, row)| (*is_add, row.id))
            .eq((0..1100).map(|id| (false, id)))
    );
}
