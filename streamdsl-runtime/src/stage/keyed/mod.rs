//! Runs a keyed operator on one worker's keys.

mod output;

use std::marker::PhantomData;
use std::sync::Arc;

use output::{Downstream, Emitter};
pub(crate) use output::{MainOnly, Shape, WithSide};

use super::in_order::InOrder;
use super::routed::{Advance, Records, Routed};
use super::{Blueprint, Persistence, Progress, Role, Stage};
use crate::blame::{blame, catch};
use crate::checkpoint::{Class, Encoder, Label, Saved, Stored};
use crate::data::{Data, Key};
use crate::error::{Error, Site};
use crate::flow::{Consumer, Cx, Flow, Gauge, Host, Meta, Outline, Setup, StageId};
use crate::operator::{Now, Operator};
use crate::report::{Noted, Report};
use crate::state::{KeyHasher, Lookups, will_read};
use crate::time::{Grid, Timestamp};

pub(crate) struct KeyedBlueprint<K, T, Op, Sh, C> {
    pub(crate) site: Site,
    pub(crate) operator: Op,
    pub(crate) merge: StageId,
    pub(crate) chain: Arc<C>,
    pub(crate) types: PhantomData<fn(K, T, Sh)>,
}

impl<K, T, Op, Sh, C> Blueprint for KeyedBlueprint<K, T, Op, Sh, C>
where
    K: Key,
    T: Data,
    Op: Operator<K, T>,
    Sh: Shape<Op::Out, Op::Side>,
    C: Consumer<Sh::Item>,
{
    fn grid(&self, stages: &[Grid]) -> Grid {
        self.operator.grid().and(self.chain.grid(stages))
    }

    fn role(&self) -> Role {
        let description = self.operator.describe();
        let outline = Outline::operator(self.site, description.detail(), self.chain.outline());
        Role::Keyed(outline, description)
    }

    fn persistence(&self) -> Result<Persistence, Error> {
        let description = self.operator.describe();
        let label =
            Label::new(Class::Operator, self.site, description.parameters, description.layout);
        Ok(Persistence { label: Some(label), ..Persistence::default() })
    }

    fn is_ordered(&self) -> bool {
        C::ORDERED
    }

    #[cfg(feature = "cluster")]
    fn codec(&self) -> Option<super::Codec> {
        Some(super::Codec::of::<Routed<K, T>>())
    }

    fn instantiate(&self, setup: &Setup<'_>) -> Box<dyn Stage + '_> {
        Box::new(KeyedStage {
            shared: self,
            input: InOrder::default(),
            taken: 0,
            noted: Noted::default(),
            state: self.operator.state(),
            output: Downstream::new(&*self.chain, self.merge, setup),
        })
    }
}

struct KeyedStage<'s, B, S, D> {
    shared: &'s B,
    input: InOrder,
    taken: u64,
    noted: Noted,
    state: S,
    output: D,
}

impl<K, T, Op, Sh, C> Stage
    for KeyedStage<'_, KeyedBlueprint<K, T, Op, Sh, C>, Op::State, Downstream<K, Sh::Item, C>>
where
    K: Key,
    T: Data,
    Op: Operator<K, T>,
    Sh: Shape<Op::Out, Op::Side>,
    C: Consumer<Sh::Item>,
{
    fn work(&mut self, host: &mut dyn Host) -> Progress {
        let Self { shared, input, taken, noted, state, output } = self;
        let Some(mut envelope) = input.next(host) else { return Progress::Idle };
        let cx = &mut Cx { step: &envelope.step, host };
        let flow = catch(|| {
            if envelope.piece == 0 {
                shared.alarm(state, output, cx)?;
            }
            let part: &mut Routed<K, T> = envelope.lease.batch();
            *taken += part.records.len() as u64;
            shared.run(part, state, output, cx)?;
            output.lateness.locate_watermark(cx.step);
            if let Some(time) = shared.operator.next_alarm(state) {
                cx.host.wake_after(time);
            }
            if envelope.last && cx.step.snapshot.is_some() {
                let save = |out: &mut Encoder| {
                    out.read_back_as::<K, Op::Saved, T>();
                    shared.operator.save(state, out)
                };
                let mut saved = blame(&shared.site, 0, || Saved::new(save))?;
                saved.watermark = output.lateness.watermark;
                cx.host.save(cx.step, saved);
            }
            output.end_piece(&shared.chain, envelope.last, cx)
        });
        if envelope.last || flow.is_err() {
            let mut totals = output.lateness.losses(Sh::TAKES_SIDE);
            shared.operator.count_losses(state, &mut totals);
            if let Some(losses) = noted.news(totals) {
                cx.host.count_losses(cx.step, losses);
            }
        }
        flow.map_or_else(|error| output.fail(&shared.chain, error, cx), |()| Progress::Worked)
    }

    fn restore(&mut self, stored: &Stored, setup: &Setup<'_>) -> Flow {
        let hasher = KeyHasher::default();
        self.output.lateness.watermark = stored.watermark;
        let mut take = |(key, saved): (K, Op::Saved)| {
            let (hash, worker) = hasher.route(&key, setup.workers);
            if worker == setup.worker {
                self.shared.operator.restore(
                    &mut self.state,
                    (hash.into(), key),
                    saved,
                    stored.watermark,
                );
            }
        };
        stored.sections.iter().try_for_each(|section| section.each(&mut take))
    }

    fn gauge(&self, gauge: &mut Gauge) {
        self.output.gauge(&self.shared.chain, gauge);
        gauge.took(self.taken);
        gauge.held = Some(self.shared.operator.held(&self.state));
        gauge.watermark =
            Some(self.output.lateness.watermark).filter(|&time| time > Timestamp::MIN);
        gauge.late = self.output.lateness.count;
    }

    fn finish(self: Box<Self>, report: &mut Report) {
        let windows = self.shared.operator.held(&self.state).windows;
        report.abandoned_windows += windows.unwrap_or(0) as u64;
        self.shared.operator.count_pending(&self.state, report);
        self.output.finish(&self.shared.chain, report);
    }
}

impl<K, T, Op, Sh, C> KeyedBlueprint<K, T, Op, Sh, C>
where
    K: Key,
    T: Data,
    Op: Operator<K, T>,
    Sh: Shape<Op::Out, Op::Side>,
    C: Consumer<Sh::Item>,
{
    #[inline(never)]
    fn run(
        &self,
        part: &mut Routed<K, T>,
        state: &mut Op::State,
        output: &mut Downstream<K, Sh::Item, C>,
        cx: &mut Cx<'_>,
    ) -> Flow {
        let Routed { records, places, advances } = part;
        // Reading a record where it lies saves moving it through registers. It is then dropped by
        // the worker that made it, when that reuses the buffer.
        if const { Op::KEEPS_RECORDS && std::mem::needs_drop::<T>() } {
            self.run_on(records.drain(..), places, advances, state, output, cx)
        } else {
            self.run_on(records.iter(), places, advances, state, output, cx)
        }
    }

    #[inline(always)]
    fn run_on(
        &self,
        mut records: impl Records<K, T>,
        places: &[u32],
        advances: &[Advance],
        state: &mut Op::State,
        output: &mut Downstream<K, Sh::Item, C>,
        cx: &mut Cx<'_>,
    ) -> Flow {
        let (mut in_group, mut guesses, mut coming) = (0, [0; Lookups::GROUP], [0; Lookups::GROUP]);
        let mut places = places.iter();
        let (total, mut advances) = (records.rest().len(), advances.iter());
        loop {
            let advance = advances.next();
            let now = Now { watermark: output.lateness.watermark, clock: cx.step.now };
            let out = &mut Emitter::<_, _, Sh, C>::new(&self.chain, output, cx);
            let mut left =
                advance.map_or(total, |advance| advance.after) + records.rest().len() - total;
            while left > 0 {
                if in_group == 0 {
                    in_group = Lookups::GROUP;
                    will_read(
                        records.rest().as_ptr().wrapping_add(3 * Lookups::GROUP),
                        Lookups::GROUP,
                    );
                    if let Some(lookups) = self.operator.lookups(state) {
                        guesses = coming;
                        let later = records.rest().get(Lookups::GROUP..).unwrap_or_default();
                        lookups.prepare(later, |record| record.hash, &mut coming);
                    }
                }
                let count = left.min(in_group);
                let guesses = &guesses[Lookups::GROUP - in_group..][..count];
                (left, in_group) = (left - count, in_group - count);
                for &guess in guesses {
                    records.with_next(
                        guess,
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
                                || self.operator.record(state, record, now, out),
                            )
                        },
                    )?;
                }
            }
            let Some(advance) = advance else { return Ok(()) };
            if output.lateness.advance(advance.meta) {
                self.advance(advance.place, advance.meta, state, output, cx)?;
            }
        }
    }

    #[inline(never)]
    fn advance(
        &self,
        place: u32,
        meta: Meta,
        state: &mut Op::State,
        output: &mut Downstream<K, Sh::Item, C>,
        cx: &mut Cx<'_>,
    ) -> Flow {
        let now = Now { watermark: meta.time, clock: cx.step.now };
        let mut out = Emitter::<_, _, Sh, C>::new(&self.chain, output, cx);
        out.begin(place, meta.row);
        blame(
            &self.site,
            meta.row,
            #[inline(always)]
            || self.operator.watermark(state, now, &mut out),
        )?;
        out.watermark(meta)
    }

    fn alarm(
        &self,
        state: &mut Op::State,
        output: &mut Downstream<K, Sh::Item, C>,
        cx: &mut Cx<'_>,
    ) -> Flow {
        let now = Now { watermark: output.lateness.watermark, clock: cx.step.now };
        if self.operator.next_alarm(state).is_none_or(|time| time >= now.clock) {
            return Ok(());
        }
        let out = &mut Emitter::<_, _, Sh, C>::new(&self.chain, output, cx);
        out.begin(0, 0);
        blame(&self.site, 0, || self.operator.alarm(state, now, out))
    }
}
