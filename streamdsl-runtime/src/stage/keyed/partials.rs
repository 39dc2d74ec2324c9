//! Takes in the records that a sender has combined.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::{Key, Site, on_behalf_of};
use crate::dataflow::operator::{Combiner, Keyed, Now};
use crate::dataflow::{Meta, Step};
use crate::stage::exchange::{Partial, Partials};
use crate::stage::lateness::LateRecords;

/// Merges a range of a part's partials into the state, and returns the number of records in them.
pub(super) fn merge<K: Key, T, S, C: Combiner<K, T, S>>(
    (site, combiner): (&Site, C),
    (partials, range): (&Partials, Range<usize>),
    state: &mut S,
    lateness: &mut LateRecords,
    step: &Step,
) -> u64 {
    let partials = partials.list::<K, C::Acc>();
    let now = Now { watermark: lateness.watermark, clock: step.now };
    let (mut taken, mut late, mut earliest_late) = (0, 0, None);
    for &Partial { hash, ref key, ref acc, records, time, row } in &partials[range] {
        let partial = Keyed { time, hash: hash.into(), key, value: Cow::Borrowed(acc) };
        let records = u64::from(records);
        taken += records;
        if !on_behalf_of(site, row, || combiner.merge(state, partial, records, now)) {
            late += records;
            earliest_late = Some(earliest_late.unwrap_or((time, row)).min((time, row)));
        }
    }
    // Partials are in no order, and the report names the first of the records that are furthest behind.
    if let Some((time, row)) = earliest_late {
        lateness.count(Meta { time, row }, step);
        lateness.count += late - 1;
    }
    taken
}
