//! Bounds the work in flight by time and by bytes. A checkpoint and a stop wait for all of it.
//!
//! Each source has an *allowance*: the records that it may have in flight. That starts at one, and
//! grows by half of what gets through, so it never runs far beyond what the job has shown it can do.
//! It is at most what the job has lately got through within the *horizon*.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::dataflow::{StageId, StepLoad};

/// How long the work in flight should take, unless even the smallest step takes about that.
const HORIZON: Duration = Duration::from_millis(200);

/// What a step costs whatever its size, such as a round trip or a sink's commit, gets at most one part
/// in so many of the horizon. Smaller steps would only slow the job.
const OVERHEAD_PARTS: u32 = 3;

/// A step of one record may be slow for a round trip, or for that record's own rows. So it stretches the
/// horizon no further than this.
const LONGEST_GUESS: Duration = Duration::from_secs(1);

/// The input in flight: this much for each worker, and no less in all than the second.
const BYTES: (usize, usize) = (2 << 20, 32 << 20);

/// What one step may make a junction keep.
const MOST_HELD: usize = 8 << 20;

/// Until a job has been slow, a step has at most one part in so many of the records before it. That
/// does not depend on timing, so small inputs meet in the same order in every run.
const RAMP_PARTS: usize = 12;

/// Nothing is known of a sink's pace until it has had a row, which timers or a long delay can put off.
/// Until then the allowance is so many records, and one part in so many of those that are finished.
const UNTRIED: (usize, usize) = (256, 128);

/// That caution is too dear where each step costs this much.
const DEAR_STEP: Duration = Duration::from_millis(1);

/// What is known as a step ends.
pub(super) struct StepOutcome {
    /// The bytes that it has made junctions keep.
    pub(super) held: usize,
    /// What the sinks spend on each step, however few its rows are.
    pub(super) overhead: Duration,
    /// Whether a sink that may be slow has yet to get a row.
    pub(super) has_untried_sink: bool,
}

pub(super) struct Throttle {
    /// By stage.
    sources: Vec<Account>,
    /// One for each step under way, from the oldest.
    flights: VecDeque<Flight>,
    bytes: usize,
    workers: usize,
    /// That of the quickest step since the last that had a single record to itself.
    least_latency: Duration,
    overhead: Duration,
}

/// One source's records.
#[derive(Clone)]
struct Account {
    allowance: usize,
    in_flight: usize,
    finished: usize,
    has_been_slow: bool,
}

struct Flight {
    source: Option<StageId>,
    load: StepLoad,
    started: Instant,
    /// The source's finished records at that time.
    finished_before: usize,
}

impl Throttle {
    pub(super) fn new(stages: usize, workers: usize) -> Self {
        let account = Account { allowance: 1, in_flight: 0, finished: 0, has_been_slow: false };
        Self {
            sources: vec![account; stages],
            flights: VecDeque::new(),
            bytes: 0,
            workers,
            least_latency: Duration::MAX,
            overhead: Duration::ZERO,
        }
    }

    fn horizon(&self) -> Duration {
        let latency = Some(self.least_latency).filter(|&least| least < Duration::MAX);
        let guess = LONGEST_GUESS.min(latency.unwrap_or_default() * OVERHEAD_PARTS);
        HORIZON.max(guess).max(self.overhead * OVERHEAD_PARTS)
    }

    /// The most records that the source's next step may have, or `None` if it must wait for a step to end.
    pub(super) fn offer(&self, source: StageId) -> Option<usize> {
        let Account { allowance, in_flight, finished, has_been_slow } = self.sources[source];
        let overheads = self.horizon().div_duration_f64(self.overhead) as usize;
        let is_full = in_flight >= allowance
            || self.bytes >= (BYTES.0 * self.workers).max(BYTES.1)
            || self.flights.len() >= overheads;
        let steps = (overheads / OVERHEAD_PARTS as usize).clamp(1, 2 * self.workers);
        let records = if has_been_slow {
            allowance.div_ceil(steps)
        } else {
            1 + (finished + in_flight) / RAMP_PARTS
        };
        (!is_full).then_some(records)
    }

    pub(super) fn start(&mut self, source: Option<StageId>, load: StepLoad) {
        let mut finished_before = 0;
        if let Some(source) = source {
            self.sources[source].in_flight += load.records;
            finished_before = self.sources[source].finished;
        }
        self.bytes += load.bytes;
        self.flights
            .push_back(Flight { source, load, started: Instant::now(), finished_before });
    }

    /// Another process has found out what a step takes. That is so many steps after the oldest.
    #[cfg(feature = "cluster")]
    pub(super) fn correct(&mut self, place: usize, load: StepLoad) {
        if let Some(Flight { source: Some(source), load: guess, .. }) = self.flights.get_mut(place)
        {
            let in_flight = &mut self.sources[*source].in_flight;
            *in_flight = *in_flight - guess.records + load.records;
            self.bytes = self.bytes - guess.bytes + load.bytes;
            *guess = load;
        }
    }

    /// The oldest step is done.
    pub(super) fn finish(&mut self, StepOutcome { held, overhead, has_untried_sink }: StepOutcome) {
        let Some(Flight { source, load, started, finished_before }) = self.flights.pop_front()
        else {
            return;
        };
        (self.bytes, self.overhead) = (self.bytes - load.bytes, overhead);
        let Some(source) = source.filter(|_| load.records > 0) else { return };
        let (latency, account) = (started.elapsed(), &mut self.sources[source]);
        account.in_flight -= load.records;
        account.finished += load.records;
        let got_through = account.finished - finished_before;
        self.least_latency =
            if got_through == 1 { latency } else { latency.min(self.least_latency) };

        let in_time = got_through as f64 * self.horizon().div_duration_f64(latency);
        let in_memory = load.records as f64 * MOST_HELD as f64 / held as f64;
        let mut most = (in_time.min(in_memory) as usize).saturating_add(1);
        let account = &mut self.sources[source];
        if has_untried_sink && self.least_latency.max(overhead) < DEAR_STEP {
            most = most.min(UNTRIED.0 + account.finished / UNTRIED.1);
        }
        let grown = account.allowance + load.records.div_ceil(2);
        account.has_been_slow |= most < grown;
        account.allowance = grown.min(most);
    }
}
