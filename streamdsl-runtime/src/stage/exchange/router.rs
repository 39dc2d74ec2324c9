//! The sending side of an exchange.

use std::any::Any;
use std::mem::{ManuallyDrop, needs_drop};

use super::combine::{CombinerCell, PendingPartials};
use super::routed::{Advance, PieceSummary, Routed, RoutedRecord};
use super::routing::{NONE, Routing, UNDEALT_FOR_SOLE};
use super::shares::{DealtParts, UNDEALT};
use super::string_keys::KeyWriter;
use super::{Exchange, Sharer, gathering_worker};
use crate::base::{Data, Key, Result, is_string};
use crate::dataflow::{
    Consumer, Meta, Outlet, Outline, OutlinePart, Setup, StageId, StageMetrics, StepContext,
};
use crate::state::KeyHasher;
use crate::time::{Grid, Span, Timestamp};

/// The end of a chain that feeds one port of the stage `to`.
pub(crate) struct Router<'a, K, T> {
    pub(crate) to: StageId,
    pub(crate) port: usize,
    pub(crate) exchange: Exchange,
    /// The keyed stage that takes these records without another exchange: `to` itself, or the stage after a
    /// parallel junction. With `None`, the stage `to` runs only on its gathering worker.
    pub(crate) keyed: Option<StageId>,
    pub(crate) combiner: CombinerCell<'a, K, T>,
}

impl<K: Key, T: Data> Router<'_, K, T> {
    #[inline(always)]
    fn combine(&self, state: &mut Routing<K, T>, flushes: bool) {
        if state.is_combining()
            && let Some(combiner) = self.combiner.get()
        {
            state.combine(&**combiner, flushes);
        }
    }

    /// Adds the held watermark, if any, to the piece, after the records so far.
    #[inline(never)]
    fn send_held(&self, state: &mut Routing<K, T>) {
        let meta = std::mem::replace(&mut state.held, NONE);
        state.on_time = Timestamp::MIN;
        if meta.time == Timestamp::MIN {
            return;
        }
        // A partial's records must all meet one watermark, so that they are all late or none is.
        self.combine(state, true);
        let undealt = state.undealt.len() + state.advances.len() - state.dealt_advances;
        let place = state.dealt.places + undealt as u32 + 1;
        state.advances.push(Advance { place, meta });
        if state.is_combining() {
            state.deal();
        }
    }

    /// Deals the latest records to their parts, and sends the piece if it is full.
    #[inline(never)]
    fn make_room(
        &self,
        state: &mut Routing<K, T>,
        row: u32,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.combine(state, false);
        state.deal();
        if state.dealt.places >= state.piece_size {
            return self.send(state, false, cx).and_then(|()| cx.go_on(row));
        }
        state.room = (state.piece_size - state.dealt.places).min(state.most_undealt);
        Ok(())
    }

    fn send(&self, state: &mut Routing<K, T>, last: bool, cx: &mut StepContext<'_>) -> Result<()> {
        self.combine(state, true);
        state.deal();
        let Routing { parts, dealt, advances, pending, .. } = state;
        if let Some(pending) = pending
            && dealt.records > 0
        {
            pending.end_piece(dealt.records, parts.len());
        }
        if self.exchange == Exchange::Broadcast
            && let [first, others @ ..] = &mut parts[..]
        {
            for part in others {
                part.records.clone_from(&first.records);
                part.places.clone_from(&first.places);
                part.cuts.clone_from(&first.cuts);
            }
        }
        let shared = state.sharer.share(advances);
        for part in &mut *parts {
            (part.advances, part.piece) = (shared.clone(), *dealt);
        }
        if is_string::<K>() {
            // A record with a `String` key usually owns heap memory, and gains from `spent`. For one that
            // has only `Text`, keeping spent records would cost time.
            parts[0].keeps_spent = parts.len() == 1 && needs_drop::<T>();
            let text = state.strings.end_piece();
            parts.iter_mut().for_each(|part| part.keys.text = text.clone());
            state.sends_strings =
                state.takes_strings && !pending.as_ref().is_some_and(PendingPartials::is_active);
        }
        advances.clear();
        state.sent += u64::from(dealt.records);
        let last_row = if last { 0 } else { dealt.last_row };
        *dealt = PieceSummary { last_row, ..PieceSummary::default() };
        (state.dealt_advances, state.room) = (0, state.most_undealt);
        state.outlet.send(state.first_worker, parts, last, cx)
    }
}

impl<K: Key, T: Data> Consumer<(K, T)> for Router<'_, K, T> {
    type State = Routing<K, T>;
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Routing<K, T> {
        let (first_worker, workers) = if self.keyed.is_some() {
            (0, setup.workers)
        } else {
            (gathering_worker(self.to, setup), 1)
        };
        let sole = match (self.exchange, self.keyed) {
            (Exchange::ByKey, _) if workers > 1 => None,
            (Exchange::Gather, Some(keyed)) => Some(gathering_worker(keyed, setup)),
            _ => Some(0),
        };
        let combiner = self.combiner.get().filter(|_| workers > 1);
        let is_handed_over = sole.is_some() && combiner.is_none();
        let most_undealt =
            setup
                .batch_size
                .min(if is_handed_over { UNDEALT_FOR_SOLE } else { UNDEALT });
        let grid = setup.grids[self.to];
        let takes_strings = self.keyed == Some(self.to)
            && self.exchange == Exchange::ByKey
            && setup.workers == setup.threads;
        Routing {
            undealt: Vec::with_capacity(most_undealt),
            owners: [0; UNDEALT],
            shares: DealtParts::new(workers),
            strings: KeyWriter::default(),
            next_route: None,
            sends_strings: takes_strings && combiner.is_none(),
            takes_strings,
            parts: (0..workers).map(|_| Routed::default()).collect(),
            first_worker,
            sole,
            has_places: workers > 1 && self.keyed.is_some_and(|keyed| setup.ordered[keyed]),
            advances: Vec::new(),
            dealt_advances: 0,
            sharer: Sharer::default(),
            dealt: PieceSummary::default(),
            room: most_undealt as u32,
            most_undealt: most_undealt as u32,
            pending: combiner.map(|combiner| combiner.pending()),
            outlet: Outlet::new(self.to, setup).at_port(self.port),
            hasher: KeyHasher::default(),
            sent: 0,
            piece_size: setup.batch_size as u32,
            grid,
            due: grid.after(Timestamp::MIN),
            held: NONE,
            on_time: Timestamp::MIN,
        }
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        stages[self.to]
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        keyed: (K, T),
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        // `ManuallyDrop` removes the cleanup on unwind, so the record can stay in registers.
        let (Meta { time, row }, mut keyed) = (meta, ManuallyDrop::new(keyed));
        if time < state.on_time {
            self.send_held(state);
        }
        let (hash, worker) = match (&mut keyed.0 as &mut dyn Any).downcast_mut::<String>() {
            Some(key) if state.sends_strings => {
                let key = std::mem::take(key);
                state.next_route.take().unwrap_or_else(|| state.send_string(&key))
            }
            _ => state.hasher.route(&keyed.0, state.parts.len()),
        };
        let at = state.undealt.len();
        // The assertion lets the compiler leave out the code in `push` that grows the vector.
        assert!(at < state.undealt.capacity());
        state.owners[at % UNDEALT] = worker as u8;
        let (key, value) = ManuallyDrop::into_inner(keyed);
        state.undealt.push(RoutedRecord { time, row, hash, key, value });
        if is_string::<K>() && needs_drop::<T>() {
            state.parts[0].spent.pop();
        }
        state.room -= 1;
        if state.room > 0 { Ok(()) } else { self.make_room(state, row, cx) }
    }

    #[inline(always)]
    fn take_next_key(&self, state: &mut Self::State, key: &str) -> bool {
        if state.sends_strings {
            state.next_route = Some(state.send_string(key));
        }
        state.sends_strings
    }

    #[inline(always)]
    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if meta.time < state.due {
            if state.grid != Grid::Never {
                (state.held, state.on_time) = (meta, meta.time + Span::from_millis(1));
            }
            return Ok(());
        }
        (state.held, state.due) = (meta, state.grid.after(meta.time));
        self.send_held(state);
        state.room -= 1;
        if state.room > 0 { Ok(()) } else { self.make_room(state, meta.row, cx) }
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        self.send_held(state);
        self.send(state, true, cx)
    }

    fn outline(&self) -> Outline {
        Outline::end(OutlinePart::Exchange(self.to, self.port))
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        metrics.took(state.sent)
    }
}
