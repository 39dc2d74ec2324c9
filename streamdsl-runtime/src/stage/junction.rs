//! Where two streams meet. One worker interleaves them, so that what follows sees one stream.
//!
//! Within a step, events go by the source record that caused them, and the left input goes first.
//! Two branches of one source therefore meet in the same order on any number of workers.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::in_order::InOrder;
use super::inlet::{Events, home};
use super::lead::{Ahead, Lead};
use super::{Blueprint, Persistence, Progress, Role, Stage, fail};
use crate::blame::catch;
use crate::checkpoint::{Class, Label, Saved, Stored};
use crate::data::Data;
use crate::error::{Error, Site};
use crate::flow::{Consumer, Cx, Flow, Gauge, Host, Meta, Outline, Setup, StageId, Step};
use crate::report::Report;
use crate::time::{Grid, Span, Timestamp};

/// How the two inputs share time, and which one waits for the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meeting {
    /// Time is that of the slower, and the faster waits for it.
    Together,
    /// Time is the left's alone, and the left waits for as much of the right as can be loaded.
    Beside,
    /// The left has no timestamps. The input at this port is a side input, for which the other
    /// waits likewise. Time ends when both have.
    WithSideInput(usize),
    /// Time is the left's alone, and the left waits until the right has been loaded.
    Lookup,
    /// The right waits until the left has ended, and then takes time over.
    InTurn,
}

impl Meeting {
    pub(crate) fn hears_right(self) -> bool {
        matches!(self, Self::Together | Self::WithSideInput(_) | Self::InTurn)
    }

    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Together => "time is that of the slower input, and the faster waits",
            Self::Beside => {
                "time is that of the first input, which waits if the second can be loaded"
            }
            Self::WithSideInput(0) => "the second input waits if the first can be loaded",
            Self::WithSideInput(_) => "the first input waits if the second can be loaded",
            Self::Lookup => "the first input waits until the second has been loaded",
            Self::InTurn => "the second input waits until the first has ended",
        }
    }

    #[inline]
    fn watermark(self, [left, right]: [Timestamp; 2]) -> Timestamp {
        match self {
            Self::Together | Self::WithSideInput(_) => left.min(right),
            Self::InTurn if left == Timestamp::MAX => right,
            Self::InTurn | Self::Beside | Self::Lookup => left,
        }
    }
}

pub(crate) struct JunctionBlueprint<T, C> {
    pub(crate) site: Site,
    pub(crate) id: StageId,
    pub(crate) meeting: Meeting,
    pub(crate) ahead: Arc<Ahead>,
    pub(crate) chain: C,
    pub(crate) records: PhantomData<fn(T)>,
}

/// What a checkpoint has of a junction.
#[derive(Serialize, Deserialize)]
struct Watermarks {
    left: Timestamp,
    right: Timestamp,
}

impl<T: Data, C: Consumer<T>> Blueprint for JunctionBlueprint<T, C> {
    fn role(&self) -> Role {
        let outline = Outline::operator(self.site, "", self.chain.outline());
        Role::Junction(outline, self.meeting, self.ahead.clone())
    }

    /// An advance that was held back would meet the other input's records in another place.
    fn grid(&self, stages: &[Grid]) -> Grid {
        if self.chain.grid(stages) == Grid::Never { Grid::Never } else { Grid::EXACT }
    }

    fn persistence(&self) -> Result<Persistence, Error> {
        let label = Label::new(Class::Operator, self.site, String::new(), "two watermarks");
        Ok(Persistence { label: Some(label), ..Persistence::default() })
    }

    #[cfg(feature = "cluster")]
    fn codec(&self) -> Option<super::Codec> {
        Some(super::Codec::of::<Events<T>>())
    }

    fn instantiate(&self, setup: &Setup<'_>) -> Box<dyn Stage + '_> {
        Box::new(JunctionStage {
            shared: self,
            is_home: home(self.id, setup) == setup.worker,
            inputs: [Input::new(), Input::new()],
            watermarks: [Timestamp::MIN; 2],
            sent: Timestamp::MIN,
            state: self.chain.state(setup),
        })
    }
}

struct JunctionStage<'s, T, C: Consumer<T>> {
    shared: &'s JunctionBlueprint<T, C>,
    is_home: bool,
    inputs: [Input<T>; 2],
    watermarks: [Timestamp; 2],
    sent: Timestamp,
    state: C::State,
}

struct Input<T> {
    order: InOrder,
    /// Their leases have gone back: the sender may be the worker that the other input waits for.
    pieces: VecDeque<Piece<T>>,
    spare: Vec<Events<T>>,
    taken: u64,
    lead: Lead,
}

struct Piece<T> {
    step: Arc<Step>,
    events: Events<T>,
    last: bool,
}

/// So many empty buffers are kept for each input.
const SPARES: usize = 8;

impl<T: Send + 'static> Input<T> {
    fn new() -> Self {
        let (order, pieces, spare, taken, lead) = Default::default();
        Self { order, pieces, spare, taken, lead }
    }

    /// Takes the next piece out of its envelope, if that has come.
    fn take(&mut self, host: &dyn Host) -> bool {
        let Some(mut envelope) = self.order.pop(host) else { return false };
        let events =
            std::mem::replace(envelope.lease.batch(), self.spare.pop().unwrap_or_default());
        self.pieces
            .push_back(Piece { step: envelope.step, events, last: envelope.last });
        true
    }

    fn retire(&mut self) {
        let piece = self.pieces.pop_front().filter(|_| self.spare.len() < SPARES);
        self.spare.extend(piece.map(|piece| piece.events));
    }
}

impl<T: Send + 'static, C: Consumer<T>> JunctionStage<'_, T, C> {
    /// Runs the first pieces of both inputs, until one of them must be followed by another.
    #[inline(never)]
    fn interleave(&mut self, cx: &mut Cx<'_>) -> Flow {
        let Self { shared, inputs: [left, right], watermarks, sent, state, .. } = self;
        let JunctionBlueprint { meeting, chain, .. } = shared;
        let pieces = [&mut left.pieces[0], &mut right.pieces[0]];
        let taken = [&mut left.taken, &mut right.taken];
        loop {
            let side = match (pieces[0].events.front(), pieces[1].events.front()) {
                (Some(left), Some(right)) => usize::from(right.0.row < left.0.row),
                (Some(_), None) if pieces[1].last => 0,
                (None, Some(_)) if pieces[0].last => 1,
                _ => return Ok(()),
            };
            let (mut meta, record) = pieces[side].events.pop_front().expect("it was just seen");
            if let Some(record) = record {
                if side == 1 && !meeting.hears_right() {
                    meta.time = watermarks[0] + Span::from_millis(1);
                }
                *taken[side] += 1;
                chain.record(state, meta, record, cx)?;
                continue;
            }
            watermarks[side] = watermarks[side].max(meta.time);
            let time = meeting.watermark(*watermarks);
            if time > *sent {
                *sent = time;
                chain.watermark(state, Meta { time, row: meta.row }, cx)?;
            }
        }
    }

    fn run(&mut self, cx: &mut Cx<'_>) -> Flow {
        self.interleave(cx)?;
        let is_over = |input: &Input<T>| input.pieces[0].events.is_empty() && input.pieces[0].last;
        let ends_step = self.inputs.iter().all(is_over);
        for input in &mut self.inputs {
            if ends_step || (input.pieces[0].events.is_empty() && !input.pieces[0].last) {
                input.retire();
            }
        }
        if ends_step { self.end_step(cx) } else { Ok(()) }
    }

    fn end_step(&mut self, cx: &mut Cx<'_>) -> Flow {
        for (side, input) in self.inputs.iter_mut().enumerate() {
            let (own, other) = (self.watermarks[side], self.watermarks[1 - side]);
            self.shared
                .ahead
                .set(side, input.lead.is_too_long(input.taken, own, other));
        }
        if cx.step.snapshot.is_some() {
            let [left, right] = self.watermarks;
            cx.host
                .save(cx.step, Saved::new(|out| out.value(&Watermarks { left, right }))?);
        }
        self.shared.chain.end_step(&mut self.state, cx)
    }
}

impl<T: Send + 'static, C: Consumer<T>> Stage for JunctionStage<'_, T, C> {
    fn work(&mut self, host: &mut dyn Host) -> Progress {
        if !self.is_home {
            return Progress::Idle;
        }
        while let Some(envelope) = host.receive() {
            self.inputs[envelope.port].order.hold(envelope);
        }
        let mut lacking = self.inputs.iter_mut().filter(|input| input.pieces.is_empty());
        if !lacking.all(|input| input.take(host)) {
            // Only while it cannot go on does it take more than it needs, so backpressure holds.
            let has_taken = self.inputs.iter_mut().any(|input| input.take(host));
            return if has_taken { Progress::Worked } else { Progress::Idle };
        }
        let step = &self.inputs[0].pieces[0].step.clone();
        if host.is_cancelled(step) {
            return Progress::Idle;
        }
        let cx = &mut Cx { step, host };
        match catch(|| self.run(cx)) {
            Ok(()) => Progress::Worked,
            Err(error) => fail(&self.shared.chain, &mut self.state, error, cx),
        }
    }

    fn restore(&mut self, stored: &Stored, _setup: &Setup<'_>) -> Flow {
        let Watermarks { left, right } = stored.sections[0].only()?;
        self.watermarks = [left, right];
        if self.is_home {
            self.shared.chain.restore(&mut self.state, &stored.sections[1..])?;
        }
        Ok(())
    }

    fn gauge(&self, gauge: &mut Gauge) {
        self.shared.chain.gauge(&self.state, gauge);
        gauge.took(self.inputs.iter().map(|input| input.taken).sum());
    }

    fn finish(self: Box<Self>, report: &mut Report) {
        self.shared.chain.finish(self.state, report);
    }
}
