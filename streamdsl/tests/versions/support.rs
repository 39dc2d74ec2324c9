//! Random input for two sides, and runs of one job under many settings.

use fastrand::Rng;
use streamdsl::builder::Stream;
use streamdsl::prelude::*;
use streamdsl::table::ChangeKind;
use streamdsl::testing::TestSink;
use streamdsl::time::{Timed, Untimed};

use crate::checkpoints::{Folder, Gate, at, ms, stopped_job};

/// The delay of each side's watermark.
pub const DELAY: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub id: u32,
    pub key: u8,
    pub time: i64,
    /// Only an event of the right side has one.
    pub kind: Option<ChangeKind>,
}

const KINDS: [ChangeKind; 3] = [ChangeKind::Insert, ChangeKind::UpdateAfter, ChangeKind::Delete];

/// Events around time zero, with ties and gaps. Some are `behind` by more than the delay.
pub fn events(seed: u64, behind: i64) -> Vec<Event> {
    let (mut random, mut now) = (Rng::with_seed(seed), -60);
    let event = |id| {
        now += if random.u8(..25) == 0 { random.i64(10..40) } else { random.i64(0..2) };
        let time = now - random.i64(0..=if id % 7 == 0 { behind } else { DELAY });
        let kind = random.choice(KINDS).filter(|_| random.bool());
        Event { id, key: random.u8(..4), time, kind }
    };
    (0..160).map(event).collect()
}

/// Events that are fixed by a formula, since stored checkpoints depend on them.
pub fn fixed_events() -> Vec<Event> {
    let event = |id: u32| {
        let (n, kind) = (i64::from(id), KINDS.get(id as usize * 3 % 7).copied());
        Event { id, key: (id % 3) as u8, time: n / 2 - n * n % 5, kind }
    };
    (0..80).map(event).collect()
}

/// Each event, with the watermark that it meets: the lesser of the two sides'.
pub fn with_watermarks(events: &[Event]) -> impl Iterator<Item = (Event, i64)> {
    events.iter().scan([i64::MIN; 2], |watermarks, &event| {
        let before = watermarks[0].min(watermarks[1]);
        let own = &mut watermarks[usize::from(event.kind.is_some())];
        *own = (event.time - DELAY - 1).max(*own);
        Some((event, before))
    })
}

/// What a job under test reads and writes.
pub struct Ends {
    pub events: Vec<Event>,
    pub gate: Gate,
    pub rows: TestSink<String>,
    pub aside: TestSink<String>,
}

/// The events of one side, which has its own watermark.
pub fn side(
    events: Stream<'static, Event, Untimed>,
    is_right: bool,
) -> Stream<'static, Event, Timed> {
    events
        .filter(move |event| event.kind.is_some() == is_right)
        .event_time(|event| at(event.time), max_delay(ms(DELAY)))
        .boxed()
}

/// What a job has written to its two sinks.
#[derive(Debug, Default, PartialEq)]
pub struct Written {
    pub rows: Vec<String>,
    pub aside: Vec<String>,
}

/// A job and its input.
pub struct Subject<'s> {
    events: &'s [Event],
    job: &'s dyn Fn(Ends) -> Job<'static>,
    sinks: [TestSink<String>; 2],
}

impl<'s> Subject<'s> {
    pub fn new(events: &'s [Event], job: &'s dyn Fn(Ends) -> Job<'static>) -> Self {
        Self { events, job, sinks: [TestSink::new(), TestSink::new()] }
    }

    pub fn job(&self, gate: Gate) -> Job<'static> {
        let [rows, aside] = self.sinks.clone();
        (self.job)(Ends { events: self.events.to_vec(), gate, rows, aside }).pin(false)
    }

    pub fn take(&self) -> Written {
        Written { rows: self.sinks[0].take(), aside: self.sinks[1].take() }
    }

    /// Runs the job on one worker.
    pub fn run(&self) -> (Written, streamdsl::Report) {
        let report = self.job(Gate::never()).threads(1).drop_late().run().unwrap();
        (self.take(), report)
    }

    /// Checks that the job writes the same, and counts the same losses, at other thread counts and batch sizes,
    /// with its state on disk, and across restores. Gives the run on one worker.
    #[track_caller]
    pub fn run_every_way(&self) -> (Written, streamdsl::Report) {
        let (written, report) = self.run();
        assert!(written.rows.len() > 20, "the input is too poor");
        let job = |gate, memory: Option<usize>| {
            memory.into_iter().fold(self.job(gate).drop_late(), Job::state_memory)
        };
        for (threads, batch_size, memory) in [(3, 1024, None), (2, 3, None), (2, 16, Some(0))] {
            let job = job(Gate::never(), memory).threads(threads).batch_size(batch_size);
            let other = job.run().unwrap();
            assert_eq!(self.take(), written, "{threads} {batch_size} {memory:?}");
            assert_eq!((other.late, other.misses), (report.late, report.misses));
        }
        let mut random = Rng::with_seed(written.rows.concat().len() as u64);
        Folder::new().in_legs(&mut random.fork(), (self.events.len() as u64 / 2, false), |gate| {
            job(gate, Some(0).filter(|_| random.bool()))
        });
        assert_eq!(self.take(), written, "across restores");
        (written, report)
    }

    /// Checks that the job goes on from the stored checkpoint of this name.
    #[track_caller]
    pub fn assert_goes_on_from(&self, fixture: &str) {
        let job = |gate| self.job(gate).drop_late();
        Folder::new().stop_after(50, job);
        let before = self.take().rows;

        let stored = stopped_job(fixture, |folder| _ = folder.stop_after(50, job));
        let report = stored.finish(job).unwrap();
        assert_eq!((report.resumed, report.records_in), (true, self.events.len() as u64 - 50));
        assert_eq!([before, self.take().rows].concat(), self.run().0.rows);
    }
}
