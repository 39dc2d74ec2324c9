//! A running job's status: each operator's metrics, and what they show of why it gives no output.

use std::fmt;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::graph::{GraphNode, NodeKind};
use super::metrics::StageReading;
use super::{CheckpointStatus, JobMetrics};
use crate::base::escaped;
use crate::dataflow::partitions::PartitionStatus;
use crate::dataflow::{CallBoard, CallStatus, Held};
use crate::report::Report;
use crate::time::{Span, Timestamp};

/// After this long, a stage that shows no progress counts as stuck, and an idle source as having no input.
pub(super) const LONG_SILENCE: Duration = Duration::from_secs(1);

/// A job's metrics at one moment. Each is up to 20 ms old, or as old as the batch being worked on.
///
/// Its `Display` form is a table for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The records in, out, late and skipped so far, and the time since the start.
    pub report: Report,
    /// The bytes read so far, and in all, if all the inputs are files that end.
    pub progress: Option<(u64, u64)>,
    /// How the checkpoints are getting on, if the job takes any.
    pub checkpoints: Option<CheckpointStatus>,
    /// The operators, in the order of [`Job::explain`](crate::Job::explain).
    pub operators: Vec<OperatorStatus>,
    /// Whether a sink writes to standard output.
    #[cfg(feature = "cli")]
    pub(crate) prints: bool,
}

/// One operator's metrics, over all workers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperatorStatus {
    /// The operator's name, such as `filter`.
    pub name: &'static str,
    /// The name that `id` has given the operator.
    pub id: Option<String>,
    /// The file and line where it is written.
    pub location: String,
    /// The records that it has taken. For a sink, that includes the rows that wait for it.
    pub records_in: u64,
    /// The records that it has given, on any output. For a sink, the rows that it has written.
    pub records_out: u64,
    /// For a keyed operator, the records that came too late for it.
    pub late: Option<u64>,
    /// For a keyed operator that depends on event time, its watermark.
    pub watermark: Option<Timestamp>,
    /// The keys that have state. Tumbling and sliding windows count those of their fullest window
    /// or pane, or not at all under a trigger or an evictor.
    pub keys: Option<u64>,
    /// The pairs of a key and a window or pane that have state. A key's sessions count as one.
    pub windows: Option<u64>,
    /// The watermark at which its next window or timer is due.
    pub next_firing: Option<Timestamp>,
    /// For a source, a keyed operator or a sink, the time that workers have spent on it and on the
    /// operators that are fused with it.
    pub busy: Option<Duration>,
    /// For `map_async` and `lookup_async`, the counts of their calls.
    pub calls: Option<CallStatus>,
    /// For a source that has partitions, each of them.
    pub partitions: Vec<PartitionStatus>,
    /// What holds the operator back.
    pub holdups: Vec<Holdup>,
}

impl OperatorStatus {
    /// For a source that has partitions, the sum of their lags, as far as they are known.
    pub fn lag(&self) -> Option<u64> {
        self.partitions
            .iter()
            .filter_map(|partition| partition.lag)
            .reduce(|a, b| a + b)
    }

    pub(crate) fn is_stuck(&self) -> bool {
        matches!(self.holdups[..], [Holdup::Stuck(_), ..])
    }

    pub(crate) fn is_slow(&self) -> bool {
        matches!(self.holdups[..], [Holdup::Slow(_) | Holdup::Call(_), ..])
    }
}

/// Why an operator gives nothing, or less than it might.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Holdup {
    /// A source has had no input for this long.
    NoInput(Duration),
    /// A source is not being read, since it is ahead of another in time, or must come after it.
    OtherInput,
    /// Why a source's input gives no record, such as a quote that is left open, or why async calls are
    /// being tried again.
    Obstacle(String),
    /// The operator has been at one batch for this long, with no sign of progress.
    Stuck(Duration),
    /// The operator makes progress, but has lately been busy most of the time, and taken this long over
    /// each record.
    Slow(Duration),
    /// The operator has waited this long for the answer to its oldest async call.
    Call(Duration),
    /// The operator waits for the one at this index in [`Status::operators`], which is stuck or slow.
    Behind(usize),
    /// The operator has taken records and dropped every one.
    DropsAll,
    /// The watermark has this far to go to the next firing.
    Watermark(Span),
    /// Event time waits for the partition at this index in [`OperatorStatus::partitions`].
    Partition(usize),
    /// One worker has had this share of the records, from 0 to 1.
    Skew(f64),
}

impl JobMetrics {
    /// Adds up what the workers have published, on the caller's thread.
    pub(crate) fn status(&self) -> Status {
        let stages = &Vec::from_iter((0..self.graph.stages).map(|stage| self.read(stage)));
        let mut report = self.ledger.total();
        stages
            .iter()
            .flatten()
            .for_each(|reading| report.absorb(reading.metrics.report.clone()));
        report.elapsed = self.elapsed();

        let nodes = &self.graph.operators;
        let mut operators = Vec::from_iter(nodes.iter().map(|node| operator_status(node, stages)));
        for (operator, node) in operators.iter_mut().zip(nodes) {
            if let NodeKind::Sink(stage) = node.kind {
                operator.records_out = self.taken_rows[stage].load(Relaxed);
                operator.records_in = operator.records_in.max(operator.records_out);
                report.records_out += operator.records_out;
            }
            // One partition can be stalled while the others give records.
            let may_be_stalled = matches!(operator.holdups[..], [Holdup::NoInput(_)])
                || (matches!(node.kind, NodeKind::Source)
                    && self.graph.partitions[node.stage].is_some());
            let stalled = match node.kind {
                NodeKind::Sink(stage) => Some(stage),
                _ => may_be_stalled.then_some(node.stage),
            };
            if let Some(obstacle) = stalled.and_then(|stage| self.graph.obstacles[stage].as_ref()) {
                let why = obstacle.lock().unwrap_or_else(PoisonError::into_inner);
                let why = why.as_ref().map(|why| escaped(why).into_owned());
                operator.holdups.extend(why.map(Holdup::Obstacle));
            }
            if matches!(node.kind, NodeKind::Source) && self.is_held(node.stage) {
                operator
                    .holdups
                    .retain(|holdup| !matches!(holdup, Holdup::NoInput(_)));
                operator.holdups.push(Holdup::OtherInput);
            }
            if let (NodeKind::Source, Some(partitions)) =
                (&node.kind, &self.graph.partitions[node.stage])
            {
                let slowest;
                (operator.partitions, slowest) = partitions.status();
                operator.holdups.extend(slowest.map(Holdup::Partition));
            }
        }
        let mut paces = self.paces.lock().unwrap_or_else(PoisonError::into_inner);
        paces.mark_slow(report.elapsed, &mut operators, nodes);
        mark_behind(&mut operators, nodes);
        let sources = nodes.iter().filter(|node| matches!(node.kind, NodeKind::Source));
        let progress = sources
            .map(|source| {
                stages[source.stage]
                    .iter()
                    .filter_map(|reading| reading.metrics.progress)
                    .max()
            })
            .try_fold((0, 0), |(read, all), own| own.map(|own| (read + own.0, all + own.1)));
        Status {
            report,
            progress,
            checkpoints: self.checkpoints.status(),
            operators,
            #[cfg(feature = "cli")]
            prints: self.graph.prints(),
        }
    }
}

/// Adds [`Holdup::Behind`] to the operators that wait for another. Every stage takes part in every step, so
/// a stuck stage holds up all the others. A slow stage holds up the sources.
fn mark_behind(operators: &mut [OperatorStatus], nodes: &[GraphNode]) {
    let stuck = operators.iter().rposition(OperatorStatus::is_stuck);
    let slow = operators.iter().rposition(OperatorStatus::is_slow);
    let Some(culprit) = stuck.or(slow) else { return };
    for (operator, node) in operators.iter_mut().zip(nodes) {
        let waits = match stuck {
            Some(_) => operator.busy.is_some() && !operator.is_stuck(),
            None => matches!(node.kind, NodeKind::Source) && !operator.is_slow(),
        };
        if waits {
            operator
                .holdups
                .retain(|its| !matches!(its, Holdup::NoInput(_) | Holdup::Obstacle(_)));
            operator.holdups.insert(0, Holdup::Behind(culprit));
        }
    }
}

/// One operator's metrics over all workers. `stages` has the readings by stage, and then by worker.
fn operator_status(node: &GraphNode, stages: &[Vec<StageReading>]) -> OperatorStatus {
    let own = &stages[node.stage];
    // A keyed stage's chain may run in the merge stage, which is the next.
    let is_keyed = own.iter().any(|reading| reading.metrics.held.is_some());
    let merge = if is_keyed { &stages[node.stage + 1][..] } else { &[] };
    let taken =
        |reading: &StageReading, part: usize| reading.metrics.taken.get(part).copied().unwrap_or(0);
    let total = |part| own.iter().chain(merge).map(|reading| taken(reading, part)).sum();
    let mut status = OperatorStatus {
        name: node.site.name,
        id: node.id.clone(),
        location: node.location(),
        records_in: total(node.taken_index),
        records_out: total(node.given_index),
        late: None,
        watermark: None,
        keys: None,
        windows: None,
        next_firing: None,
        busy: None,
        calls: None,
        partitions: Vec::new(),
        holdups: Vec::new(),
    };
    let work = match node.kind {
        NodeKind::Fused if status.records_in > 0 && status.records_out == 0 => {
            status.holdups.push(Holdup::DropsAll);
            return status;
        }
        NodeKind::Fused => return status,
        NodeKind::Sink(stage) => Vec::from_iter(&stages[stage]),
        NodeKind::Source | NodeKind::Keyed { .. } | NodeKind::Junction(_) | NodeKind::Calls(_) => {
            own.iter().chain(merge).collect()
        }
    };
    status.busy = Some(work.iter().map(|reading| reading.busy).sum());
    let at_work = work.iter().map(|reading| reading.at_work).max();
    status
        .holdups
        .extend(at_work.filter(|&time| time >= LONG_SILENCE).map(Holdup::Stuck));

    if let NodeKind::Calls(board) = &node.kind {
        add_calls(&mut status, board);
    }
    let has_ended = own.iter().any(|reading| reading.metrics.has_ended);
    if matches!(node.kind, NodeKind::Source) && !has_ended && status.holdups.is_empty() {
        let idle = work.iter().map(|reading| reading.idle).min();
        status
            .holdups
            .extend(idle.filter(|&time| time >= LONG_SILENCE).map(Holdup::NoInput));
    }
    if matches!(node.kind, NodeKind::Keyed { .. }) {
        let held = || own.iter().filter_map(|reading| reading.metrics.held);
        let sum = |of: fn(Held) -> Option<usize>| {
            held().filter_map(of).map(|n| n as u64).reduce(|a, b| a + b)
        };
        (status.keys, status.windows) = (sum(|held| held.keys), sum(|held| held.windows));
        status.next_firing = held().filter_map(|held| held.next_firing).min();
        status.watermark = own.iter().map(|reading| reading.metrics.watermark).min().flatten();
        status.late = Some(own.iter().map(|reading| reading.metrics.late).sum());
        let to_go = status.next_firing.zip(status.watermark).map(|(next, now)| next - now);
        status.holdups.extend(to_go.map(Holdup::Watermark));

        let most = own
            .iter()
            .map(|reading| taken(reading, node.taken_index))
            .max()
            .unwrap_or(0);
        let share = most as f64 / status.records_in as f64;
        let combines = matches!(node.kind, NodeKind::Keyed { combines: true, .. });
        if !combines && status.records_in >= 1000 && share > 1.6 / own.len() as f64 {
            status.holdups.push(Holdup::Skew(share));
        }
    }
    status
}

fn add_calls(status: &mut OperatorStatus, board: &CallBoard) {
    let figures = board.figures();
    status.calls = Some(figures.status);
    let waited = figures.awaited.map(|(_, since)| since.elapsed());
    status
        .holdups
        .extend(waited.filter(|&time| time >= LONG_SILENCE).map(Holdup::Call));
    if figures.retrying > 0 {
        let why = format!("a call has failed, and is tried again: {}", figures.last_failure);
        status.holdups.push(Holdup::Obstacle(escaped(&why).into_owned()));
    }
}

impl fmt::Display for Holdup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoInput(time) => write!(f, "no input for {} s", time.as_secs()),
            Self::OtherInput => f.write_str("waits for another source"),
            Self::Stuck(time) => write!(f, "at one batch for {} s", time.as_secs()),
            Self::Obstacle(ref why) => f.write_str(why),
            Self::Slow(time) => write!(f, "slow: {time:.1?} a record"),
            Self::Call(time) => write!(f, "at one call for {} s", time.as_secs()),
            Self::Behind(operator) => write!(f, "waits for operator {}", operator + 1),
            Self::DropsAll => f.write_str("has dropped every record"),
            Self::Watermark(span) => write!(
                f,
                "waits for {:#} more of event time",
                jiff::SignedDuration::from_millis(span.as_millis())
            ),
            Self::Partition(_) => f.write_str("time waits for its slowest partition"),
            Self::Skew(share) => write!(f, "one worker has {:.0}% of the records", 100.0 * share),
        }
    }
}

/// A line for each operator, and under it what it holds and what holds it back.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.report)?;
        self.checkpoints
            .iter()
            .try_for_each(|status| writeln!(f, "{status}"))?;
        for (number, operator) in (1..).zip(&self.operators) {
            let OperatorStatus { name, records_in, records_out, location, .. } = operator;
            let title = operator
                .id
                .as_ref()
                .map_or((*name).into(), |id| format!("{name} {id:?}"));
            writeln!(
                f,
                "{number:>4}. {title:<20} {records_in:>12} in {records_out:>12} out  ({location})"
            )?;
            let time = |time: Timestamp| {
                if time == Timestamp::MAX { "the end of time".into() } else { time.to_string() }
            };
            let metrics = [
                operator
                    .watermark
                    .map(|watermark| format!("watermark {}", time(watermark))),
                operator
                    .lag()
                    .map(|lag| format!("lag {lag} in {} partitions", operator.partitions.len())),
                operator.keys.map(|keys| format!("{keys} keys")),
                operator.windows.map(|windows| format!("{windows} windows")),
                operator
                    .late
                    .filter(|&late| late > 0)
                    .map(|late| format!("{late} late")),
                operator.next_firing.map(|next| format!("next firing {}", time(next))),
                operator.calls.map(|CallStatus { in_flight, waiting, made, retries, reused, failed }| {
                    format!(
                        "{made} calls, {in_flight} in flight, {waiting} waiting, {retries} retries, \
                         {failed} failed, {reused} answers reused"
                    )
                }),
                operator.busy.map(|busy| format!("busy {:.1} s", busy.as_secs_f64())),
            ];
            let metrics = Vec::from_iter(metrics.into_iter().flatten());
            if !metrics.is_empty() {
                writeln!(f, "      {}", metrics.join(", "))?;
            }
            for holdup in &operator.holdups {
                match holdup {
                    Holdup::Partition(at) => {
                        writeln!(f, "      ! time waits for {}", operator.partitions[*at])?
                    }
                    _ => writeln!(f, "      ! {holdup}")?,
                }
            }
        }
        Ok(())
    }
}
