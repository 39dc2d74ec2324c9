//! One job that can be any join, and the ways to run a job.

use fastrand::Rng;
use streamdsl::builder::{KeyedTable, Pipeline, Stream, Table};
use streamdsl::prelude::*;
use streamdsl::testing::{TestSink, TestSource};
use streamdsl::time::Timed;

use crate::checkpoints::{Folder, Gate};
use crate::model::{Input, Joined, Kind, Row};

/// A join, and for how many seconds the rows of its sides live.
#[derive(Clone, Copy, Debug)]
pub struct Join(pub Kind, pub [Option<i64>; 2]);

pub type Changes<R> = TestSink<Change<R>>;

pub fn side(
    inputs: Stream<'_, Input, Timed>,
    side: usize,
) -> KeyedTable<'_, Option<u32>, Row, Timed> {
    let changes = inputs.filter_map(move |input| (input.side == side).then_some(input.change));
    changes.to_table().key_by(|row| row.key).boxed()
}

impl Join {
    fn table(self, inputs: Stream<'_, Input, Timed>) -> Table<'_, Joined, Timed> {
        let (left, right) = (side(inputs.clone(), 0), side(inputs, 1));
        let row = |left: Option<&Row>, right: Option<&Row>| [left.copied(), right.copied()];
        let alone = |left| [Some(left), None];
        let lives = self
            .1
            .map(|life| life.map(|life| TimeToLive::event_time(Span::from_secs(life))));
        match (self.0, lives) {
            (Kind::Inner, [None, None]) => left.join(right, |l, r| [Some(*l), Some(*r)]).boxed(),
            (Kind::Left, [None, None]) => {
                left.left_join(right, move |l, r| row(Some(l), r)).boxed()
            }
            (Kind::Right, [None, None]) => {
                left.right_join(right, move |l, r| row(l, Some(r))).boxed()
            }
            (Kind::Full, [None, None]) => left.full_join(right, row).boxed(),
            (Kind::Semi, [None, None]) => left.semi_join(right).map(alone).boxed(),
            (Kind::Anti, [None, None]) => left.anti_join(right).map(alone).boxed(),
            (Kind::Full, [Some(first), Some(second)]) => left
                .time_to_live(first)
                .full_join(right.time_to_live(second), row)
                .boxed(),
            (Kind::Semi, [None, Some(life)]) => {
                left.semi_join(right.time_to_live(life)).map(alone).boxed()
            }
            _ => unimplemented!("each join takes seconds to compile"),
        }
    }

    fn job(
        self,
        pipeline: Pipeline<'static>,
        inputs: Stream<'static, Input>,
        out: &Changes<Joined>,
    ) -> Job<'static> {
        let inputs = inputs.event_time(|input| Timestamp::from_secs(input.second), ascending());
        self.table(inputs.boxed()).to_changelog_stream().sink(out.clone());
        pipeline.build()
    }

    pub fn for_harness(self, inputs: &TestSource<Input>, out: &Changes<Joined>) -> Job<'static> {
        let pipeline = Pipeline::new();
        let inputs = pipeline.source(inputs.clone()).boxed();
        self.job(pipeline, inputs, out)
    }

    pub fn of(self, inputs: &[Input], gate: Gate, out: &Changes<Joined>) -> Job<'static> {
        let pipeline = Pipeline::new();
        let inputs = pipeline
            .source(replayable(inputs.to_vec()))
            .inspect(move |_| gate.pass());
        let inputs = inputs.boxed();
        self.job(pipeline, inputs, out)
    }
}

/// Runs a job with several numbers of threads and sizes of batch, on disk, and in legs with rescaling. Checks that
/// it always gives the same changes, and returns them.
#[track_caller]
pub fn in_every_way<R: PartialEq + std::fmt::Debug>(
    random: &mut Rng,
    longest_leg: u64,
    job: impl Fn(Gate, &Changes<R>) -> Job<'static>,
) -> Vec<Change<R>> {
    let out = TestSink::new();
    job(Gate::never(), &out).threads(1).run().unwrap();
    let expected = out.take();
    for (threads, batch) in [(2, 1), (3, 7), (5, 1024)] {
        let job = job(Gate::never(), &out).threads(threads).batch_size(batch);
        job.pin(false).run().unwrap();
        assert!(out.take() == expected, "on {threads} threads");
    }
    let on_disk = |job: Job<'static>| job.state_memory(1);
    on_disk(job(Gate::never(), &out)).threads(2).pin(false).run().unwrap();
    assert!(out.take() == expected, "on disk");

    let mut choices = random.fork();
    Folder::new().in_legs(random, (longest_leg, false), |gate| {
        let leg = job(gate, &out);
        if choices.bool() { on_disk(leg) } else { leg }
    });
    assert!(out.take() == expected, "in legs");
    expected
}

/// Each change as `+I row`.
pub fn shown<R: std::fmt::Debug>(out: &Changes<R>) -> Vec<String> {
    let changes = out.take().into_iter();
    changes
        .map(|Change { kind, row }| format!("{kind} {row:?}"))
        .collect()
}
