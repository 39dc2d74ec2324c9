//! The keyed stage, which runs a keyed operator on one worker's keys.
//!
//! The stage takes its pieces in step order, and gives their records and watermarks to the operator.
//! `partials` takes in the records that a sender has combined, and `output` passes the operator's rows on.
//! `kept` saves and restores the state, and under a memory budget has `spill` keep part of it on disk.
//! `broadcast` changes and saves a broadcast state.

mod broadcast;
mod kept;
mod output;
mod partials;
mod spill;

use std::marker::PhantomData;
use std::sync::Arc;

use kept::Kept;
use output::{Downstream, Emitter};
pub(crate) use output::{MainOnly, OutputChoice, WithSide};

use super::exchange::{
    Advance, CombinerCell, Combining, Cut, KeyGroup, Partials, Routed, RoutedRecords, StringKeys,
};
use super::in_order::InOrder;
use super::{Exchange, Persistence, Progress, Role, Stage, StageFactory};
use crate::base::{Data, Key, Result, Site, blame, catch};
use crate::checkpoint::{Class, Label, StoredState};
use crate::dataflow::operator::{Now, Operator};
use crate::dataflow::{Consumer, Host, Outline, Setup, StageId, StageMetrics, StepContext};
use crate::report::{Report, ReportedLosses};
use crate::state::{Lookups, will_read};
use crate::time::{Grid, TimeDomain, Timestamp};

/// The factory of a keyed stage. `Choice` is the [`OutputChoice`], and `C` the chain after the operator.
pub(crate) struct KeyedFactory<K, T, Op, Choice, C> {
    pub(crate) site: Site,
    pub(crate) id: StageId,
    pub(crate) operator: Arc<Op>,
    /// The stage that merges the workers' output, if it needs merging.
    pub(crate) merge: StageId,
    pub(crate) chain: Arc<C>,
    pub(crate) types: PhantomData<fn(K, T, Choice)>,
}

impl<K, T, Op, Choice, C> StageFactory for KeyedFactory<K, T, Op, Choice, C>
where
    K: Key,
    T: Data,
    Op: Operator<K, T>,
    Choice: OutputChoice<Op::Out, Op::Side>,
    C: Consumer<Choice::Item>,
{
    fn grid(&self, stages: &[Grid]) -> Grid {
        self.operator.grid().and(self.chain.grid(stages))
    }

    fn role(&self) -> Role {
        let description = self.operator.describe();
        let outline = Outline::operator(self.site, description.detail(), self.chain.outline());
        Role::Keyed(outline, description)
    }

    fn exchange(&self, _port: usize) -> Exchange {
        Exchange::for_keys::<K>()
    }

    fn persistence(&self) -> Result<Persistence> {
        let description = self.operator.describe();
        let label =
            Label::new(Class::Operator, self.site, description.parameters, description.layout);
        Ok(Persistence { label: Some(label), ..Persistence::default() })
    }

    #[cfg(feature = "json")]
    fn entry_type(&self) -> Option<crate::checkpoint::EntryType> {
        Some(crate::checkpoint::EntryType::of::<K, Op::Saved>())
    }

    fn combines(&self) -> bool {
        Op::COMBINES && !Choice::TAKES_SIDE && self.operator.combiner().is_some()
    }

    fn encodes_before_merge(&self) -> bool {
        self.chain.encodes_before_merge()
    }

    fn is_ordered(&self) -> bool {
        C::ORDERED
    }

    #[cfg(feature = "cluster")]
    fn codec(&self) -> Option<super::Codec> {
        Some(super::Codec::of_keyed(self.operator.combiner()))
    }

    fn instantiate(&self, setup: &Setup<'_>) -> Box<dyn Stage + '_> {
        Box::new(KeyedStage {
            factory: self,
            input: InOrder::default(),
            taken: 0,
            speaks_for_all: self.speaks_for_all(setup),
            reported: ReportedLosses::default(),
            kept: self.empty_state(setup),
            output: Downstream::new(&*self.chain, self.merge, setup),
        })
    }
}

/// Everything in a [`Routed`] but its records, borrowed apart so that the records can be drained.
struct PartContext<'p> {
    places: &'p [u32],
    keys: &'p StringKeys,
    partials: &'p Partials,
    advances: &'p [Advance],
    cuts: &'p [Cut],
}

/// One worker's copy of a keyed stage.
struct KeyedStage<'s, B, S, D> {
    factory: &'s B,
    input: InOrder,
    /// The number of records received, including those that came as partials.
    taken: u64,
    /// Whether this worker saves and reports the broadcast state.
    speaks_for_all: bool,
    /// The losses that are in the job's ledger already.
    reported: ReportedLosses,
    kept: Kept<S>,
    output: D,
}

impl<K, T, Op, Choice, C> Stage
    for KeyedStage<'_, KeyedFactory<K, T, Op, Choice, C>, Op::State, Downstream<K, Choice::Item, C>>
where
    K: Key,
    T: Data,
    Op: Operator<K, T>,
    Choice: OutputChoice<Op::Out, Op::Side>,
    C: Consumer<Choice::Item>,
{
    fn work(&mut self, host: &mut dyn Host) -> Progress {
        let Self { factory, input, taken, speaks_for_all, reported, kept, output } = self;
        let speaks_for_all = Op::HAS_BROADCAST && *speaks_for_all;
        let Some(mut envelope) = input.next(host) else { return Progress::Idle };
        let cx = &mut StepContext { step: &envelope.step, host };
        let outcome = catch(|| {
            if envelope.piece == 0 {
                factory.alarm(kept, output, cx)?;
            }
            let part: &mut Routed<K, T> = envelope.permit.batch();
            *taken += part.records.len() as u64;
            factory.run(part, kept, output, taken, cx)?;
            output.lateness.locate_watermark(cx.step);
            factory.make_room(kept, output.lateness.watermark)?;
            if envelope.last && cx.step.snapshot.is_some() {
                cx.host.save(cx.step, factory.save(kept, output.lateness.watermark)?);
                if speaks_for_all {
                    factory.save_broadcast(kept, cx.step)?;
                }
            }
            if let Some(time) = factory.next_alarm(kept) {
                cx.host.wake_after(time);
            }
            output.end_piece(&factory.chain, envelope.last, cx)
        });
        if envelope.last || outcome.is_err() {
            let mut totals = output.lateness.losses(Choice::TAKES_SIDE);
            factory.count_losses(kept, &mut totals);
            if speaks_for_all {
                totals.late_changes = factory.operator.late_changes(&kept.state);
            }
            if let Some(losses) = reported.take_increase(totals) {
                cx.host.count_losses(cx.step, losses);
            }
        }
        outcome.map_or_else(|error| output.fail(&factory.chain, error, cx), |()| Progress::Worked)
    }

    fn restore(&mut self, stored: &StoredState, setup: &Setup<'_>) -> Result<()> {
        self.output.lateness.watermark = stored.watermark;
        self.factory.restore_keys(&mut self.kept, stored, setup)
    }

    fn open(&mut self) -> Result<()> {
        let KeyedFactory { site, operator, .. } = self.factory;
        blame(site, 0, || operator.open(&mut self.kept.state))
    }

    fn close(&mut self) -> Result<()> {
        let KeyedFactory { site, operator, .. } = self.factory;
        blame(site, 0, || operator.close(&mut self.kept.state))
    }

    fn add_metrics(&self, metrics: &mut StageMetrics) {
        self.output.add_metrics(&self.factory.chain, metrics);
        metrics.took(self.taken);
        metrics.held = Some(self.factory.held(&self.kept));
        metrics.watermark =
            Some(self.output.lateness.watermark).filter(|&time| time > Timestamp::MIN);
        metrics.late = self.output.lateness.count;
    }

    fn count_stored(&mut self, report: &mut Report) -> Result<()> {
        self.factory
            .count_stored(&mut self.kept, self.output.lateness.watermark, report)
    }

    fn finish(self: Box<Self>, report: &mut Report) {
        let windows = self.factory.operator.held(&self.kept.state).windows;
        report.abandoned_windows += windows.unwrap_or(0) as u64;
        self.factory.operator.count_pending(&self.kept.state, report);
        self.output.finish(&self.factory.chain, report);
    }
}

impl<K, T, Op, Choice, C> KeyedFactory<K, T, Op, Choice, C>
where
    K: Key,
    T: Data,
    Op: Operator<K, T>,
    Choice: OutputChoice<Op::Out, Op::Side>,
    C: Consumer<Choice::Item>,
{
    /// Gives the senders a combiner, if the operator has one and no stream needs the late records whole.
    pub(crate) fn offer_combiner<'a>(&self, cell: &CombinerCell<'a, K, T>)
    where
        Op: 'a,
    {
        if const { Op::COMBINES } && self.combines() {
            cell.get_or_init(|| Box::new(Combining(self.operator.clone())));
        }
    }

    /// Runs the operator on one part. Adds the number of records that came as partials to `taken`.
    #[inline(never)]
    fn run(
        &self,
        part: &mut Routed<K, T>,
        kept: &mut Kept<Op::State>,
        output: &mut Downstream<K, Choice::Item, C>,
        taken: &mut u64,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let Routed { records, places, keys, partials, advances, cuts, .. } = part;
        let rest = PartContext { places, keys, partials, advances: advances.as_slice(), cuts };
        kept.unready = if kept.spill.is_some() { records.len() } else { 0 };
        // Reading a record in place saves moving it through registers. The worker that made the record then
        // drops it, when it reuses the buffer.
        if const { Op::KEEPS_RECORDS && std::mem::needs_drop::<T>() } {
            self.run_on(records.drain(..), rest, kept, output, taken, cx)
        } else {
            self.run_on(records.iter(), rest, kept, output, taken, cx)
        }
    }

    /// Goes through the part from cut to cut: records, then partials, then advances. Records are taken in
    /// groups, and the state of the next group's keys is prefetched meanwhile.
    #[inline(always)]
    fn run_on(
        &self,
        mut records: impl RoutedRecords<K, T>,
        PartContext { places, keys, partials, advances, cuts }: PartContext<'_>,
        kept: &mut Kept<Op::State>,
        output: &mut Downstream<K, Choice::Item, C>,
        taken: &mut u64,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let (mut in_group, mut guesses, mut coming) = (0, [0; Lookups::GROUP], [0; Lookups::GROUP]);
        let (mut places, mut lent) = (places.iter(), KeyGroup::default());
        let (operator, total) = (&*self.operator, records.rest().len());
        let (mut cuts, mut done) = (cuts.iter(), Cut::default());
        loop {
            let cut = cuts.next();
            let now = Now { watermark: output.lateness.watermark, clock: cx.step.now };
            let out = &mut Emitter::<_, _, Choice, C>::new(&self.chain, output, cx);
            let mut left = cut.map_or(total, |cut| cut.records) - done.records;
            while left > 0 {
                let count = left.min(if in_group == 0 { Lookups::GROUP } else { in_group });
                if records.rest().len() - count < kept.unready {
                    self.admit(kept, records.rest(), now.watermark)?;
                }
                let state = &mut kept.state;
                if in_group == 0 {
                    in_group = Lookups::GROUP;
                    will_read(
                        records.rest().as_ptr().wrapping_add(3 * Lookups::GROUP),
                        Lookups::GROUP,
                    );
                    lent.fill::<K>(keys, total - records.rest().len());
                    if let Some(lookups) = operator.lookups(state) {
                        guesses = coming;
                        let later = records.rest().get(Lookups::GROUP..).unwrap_or_default();
                        lookups.prepare(later, |record| record.hash, &mut coming);
                        guesses.iter().for_each(|&guess| self.operator.prefetch(state, guess));
                    }
                }
                let first = Lookups::GROUP - in_group;
                (left, in_group) = (left - count, in_group - count);
                for (&guess, place) in guesses[first..][..count].iter().zip(first..) {
                    records.with_next(
                        guess,
                        lent.get(keys, place),
                        #[inline(always)]
                        |row, record| {
                            out.begin(
                                if C::ORDERED { places.next().copied().unwrap_or(0) } else { 0 },
                                row,
                            );
                            blame(
                                &self.site,
                                row,
                                #[inline(always)]
                                || operator.record(state, record, now, out),
                            )
                        },
                    )?;
                }
            }
            let Some(&cut) = cut else { return Ok(()) };
            if const { Op::COMBINES }
                && cut.partials > done.partials
                && let Some(combiner) = operator.combiner()
            {
                let some = partials::of(&combiner, partials, done.partials..cut.partials);
                self.load(kept, some.iter().map(|partial| partial.hash), now.watermark)?;
                let (state, lateness) = (&mut kept.state, &mut output.lateness);
                *taken += partials::merge((&self.site, combiner), some, state, lateness, cx.step);
            }
            for advance in &advances[done.advances..cut.advances] {
                let before = output.lateness.watermark;
                if const { Op::TRUNCATES } && advance.meta.time < Timestamp::MAX {
                    let out = &mut Emitter::<_, _, Choice, C>::new(&self.chain, output, cx);
                    out.begin(advance.place, advance.meta.row);
                    self.truncate(kept, advance.meta.row, out)?;
                } else if output.lateness.advance(advance.meta) {
                    self.advance(advance, before, kept, output, cx)?;
                }
            }
            done = cut;
        }
    }

    /// Gives the operator a new watermark, and then passes the watermark on.
    #[inline(never)]
    fn advance(
        &self,
        &Advance { place, meta }: &Advance,
        mut before: Timestamp,
        kept: &mut Kept<Op::State>,
        output: &mut Downstream<K, Choice::Item, C>,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let now = Now { watermark: meta.time, clock: cx.step.now };
        let mut out = Emitter::<_, _, Choice, C>::new(&self.chain, output, cx);
        out.begin(place, meta.row);
        if const { Op::HAS_BROADCAST } {
            before = self.apply_changes(kept, before, (meta, now.clock), &mut out)?;
        }
        self.fire(kept, now, (before, meta.row), &mut out)?;
        out.watermark(meta)
    }

    /// Fires what is due at the watermark in `now`, which the record at `row` has moved on from `before`.
    #[inline(always)]
    fn fire(
        &self,
        kept: &mut Kept<Op::State>,
        now: Now,
        (before, row): (Timestamp, u32),
        out: &mut Emitter<'_, '_, K, Choice::Item, Choice, C>,
    ) -> Result<()> {
        if const { Op::HAS_TIMERS } && now.watermark >= kept.due {
            self.wake_stored(kept, (TimeDomain::Event, now), (before, row), out)?;
        }
        blame(
            &self.site,
            row,
            #[inline(always)]
            || self.operator.watermark(&mut kept.state, now, out),
        )
    }

    /// Fires the processing-time timers that are due, if there are any.
    fn alarm(
        &self,
        kept: &mut Kept<Op::State>,
        output: &mut Downstream<K, Choice::Item, C>,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let now = Now { watermark: output.lateness.watermark, clock: cx.step.now };
        if self.next_alarm(kept).is_none_or(|time| time >= now.clock) {
            return Ok(());
        }
        let out = &mut Emitter::<_, _, Choice, C>::new(&self.chain, output, cx);
        out.begin(0, 0);
        if const { Op::HAS_TIMERS } {
            self.wake_stored(kept, (TimeDomain::Processing, now), (now.watermark, 0), out)?;
        }
        blame(&self.site, 0, || self.operator.alarm(&mut kept.state, now, out))
    }
}
