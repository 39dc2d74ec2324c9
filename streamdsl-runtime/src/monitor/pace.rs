//! Finds the operators that are slow, from what they have done lately.

use std::time::Duration;

use super::graph::{GraphNode, NodeKind};
use super::{Holdup, OperatorStatus};

/// The shortest time over which an operator's pace is measured.
const PACE_INTERVAL: Duration = Duration::from_secs(1);

/// An operator is slow if it takes this long over a record, and is busy for half of the time.
const SLOW: Duration = Duration::from_micros(50);

/// The samples from two earlier statuses, the older first. A pace is measured from the older one, since the
/// newer may be too recent.
#[derive(Default)]
pub(super) struct Paces([PaceSample; 2]);

#[derive(Default)]
struct PaceSample {
    /// When the sample was taken, from the job's start.
    time: Duration,
    /// For each operator, its busy time and its records.
    work: Vec<(Duration, u64)>,
}

impl Paces {
    /// Puts [`Holdup::Slow`] first among the holdups of each slow operator. `time` is from the job's start.
    pub(super) fn mark_slow(
        &mut self,
        time: Duration,
        operators: &mut [OperatorStatus],
        nodes: &[GraphNode],
    ) {
        let work = |(operator, node): (&OperatorStatus, &GraphNode)| {
            let is_sink = matches!(node.kind, NodeKind::Sink(_));
            let records = operator
                .records_out
                .max(if is_sink { 0 } else { operator.records_in });
            (operator.busy.unwrap_or_default(), records)
        };
        let work = Vec::from_iter(operators.iter().zip(nodes).map(work));
        if time >= self.0[1].time + PACE_INTERVAL {
            self.0 = [std::mem::take(&mut self.0[1]), PaceSample { time, work: work.clone() }];
        }
        let (earlier, passed) = (&self.0[0].work, time.saturating_sub(self.0[0].time));
        for (at, (operator, (busy, records))) in operators.iter_mut().zip(work).enumerate() {
            let (was_busy, had) = earlier.get(at).copied().unwrap_or_default();
            let (busy, records) = (busy.saturating_sub(was_busy), records.saturating_sub(had));
            if passed >= PACE_INTERVAL && busy >= passed / 2 && records > 0 && !operator.is_stuck()
            {
                let each = Some(busy.div_f64(records as f64)).filter(|&each| each >= SLOW);
                operator.holdups.splice(..0, each.map(Holdup::Slow));
            }
        }
    }
}
