//! The sending side of an exchange.

use std::mem::ManuallyDrop;

use super::combine::{Combine, CombinerCell, Pending};
use super::routed::{Advance, PieceSummary, Routed, RoutedRecord};
use super::string_keys::{KeyText, as_string, is_string};
use super::{Exchange, Sharer, home};
use crate::data::{Data, Key};
use crate::flow::{Consumer, Cx, Flow, Gauge, Meta, Outlet, Outline, Part, Setup, StageId};
use crate::state::{KeyHash, KeyHasher, will_write};
use crate::time::{Grid, Span, Timestamp};

/// The end of a chain that feeds one port of the stage `to`.
pub(crate) struct Router<'a, K, T> {
    pub(crate) to: StageId,
    pub(crate) port: usize,
    pub(crate) exchange: Exchange,
    /// The keyed stage that takes these records without another exchange: `to` itself, or the one
    /// after a parallel junction. With `None`, the stage `to` runs only on its home.
    pub(crate) keyed: Option<StageId>,
    pub(crate) combiner: CombinerCell<'a, K, T>,
}

pub struct Routing<K, T> {
    /// The latest records, until they are dealt to the parts. Storing each in its part at once would
    /// hold up the next record's loads until the hash is known.
    undealt: Vec<RoutedRecord<K, T>>,
    /// The part of each of those, unless there is a `sole` one.
    owners: [u8; UNDEALT],
    strings: KeyText,
    /// Whether this piece's `String` keys are sent as spans, and whether the receiver takes such.
    sends_spans: bool,
    takes_spans: bool,
    /// One for each worker from `first_worker` on.
    parts: Vec<Routed<K, T>>,
    first_worker: usize,
    /// The part that takes all records, if one does.
    sole: Option<usize>,
    has_places: bool,
    /// Those of the whole piece. The parts have cuts for the first `dealt_advances`.
    advances: Vec<Advance>,
    dealt_advances: usize,
    sharer: Sharer<Vec<Advance>>,
    /// What has been dealt of this piece.
    dealt: PieceSummary,
    /// How many more records and advances can be taken before `undealt` or the piece is full.
    room: u32,
    most_undealt: u32,
    /// What has been combined and is not in the parts yet, if the operator has a combiner.
    pending: Option<Pending>,
    outlet: Outlet,
    hasher: KeyHasher,
    sent: u64,
    piece_size: u32,
    grid: Grid,
    /// The next watermark that has to be sent at once.
    due: Timestamp,
    /// A watermark short of `due`, or `NONE`. It is sent only before a record that is behind it and
    /// at the end of the step, so that whether a record is late never depends on the grid.
    held: Meta,
    /// The first time that is not behind `held`.
    on_time: Timestamp,
}

/// So many records are dealt at a time, while they are in the nearest cache.
const UNDEALT: usize = 128;

/// The same for a sole part, which takes the buffer over as it is.
const UNDEALT_FOR_SOLE: usize = 8192;

const NONE: Meta = Meta { time: Timestamp::MIN, row: 0 };

impl<K: Key, T: Data> Routing<K, T> {
    /// Hashes the latest keys, if they are `String`s: to read one's bytes just after they were copied
    /// would stall the processor. With `unpacks`, the records get their own keys back.
    #[inline(always)]
    fn hash_strings(&mut self, unpacks: bool) {
        if !is_string::<K>() {
            return;
        }
        let Self { undealt, owners, strings, .. } = self;
        let keys = strings.take();
        let first = undealt.len() - keys.len();
        for ((record, (key, span)), at) in undealt[first..].iter_mut().zip(keys).zip(first..) {
            let (hash, worker) = self.hasher.route(&key, self.parts.len());
            (record.hash, owners[at % UNDEALT]) = (hash, worker as u8);
            match as_string(&mut record.key) {
                Some(own) if unpacks => key.clone_into(own),
                _ => self.parts[self.sole.unwrap_or(worker)].keys.spans.push(span),
            }
        }
    }

    /// Moves the latest records to their parts, and cuts those where the latest advances belong.
    fn deal(&mut self) {
        self.hash_strings(!self.sends_spans);
        let (records, advances) = (self.undealt.len(), self.advances.len() - self.dealt_advances);
        self.note_last_row();
        match self.sole {
            Some(sole) => self.hand_over(sole),
            None if advances == 0 => self.deal_records(),
            None => self.deal_between_advances(),
        }
        if advances > 0 {
            self.dealt_advances = self.advances.len();
            for part in &mut self.parts {
                part.cut(part.records.len(), self.dealt_advances);
            }
        }
        if self.sole.is_none() {
            let share = (records + records / 4).div_ceil(self.parts.len());
            for part in &self.parts {
                will_write(part.records.as_ptr_range().end, share);
                will_write(part.places.as_ptr_range().end, if self.has_places { share } else { 0 });
                will_write(
                    part.keys.spans.as_ptr_range().end,
                    if is_string::<K>() { share } else { 0 },
                );
            }
        }
        self.dealt.records += records as u32;
        self.dealt.places += (records + advances) as u32;
    }

    fn note_last_row(&mut self) {
        let of_records = self.undealt.last().map_or(0, |record| record.row);
        let of_advances = self.advances.last().map_or(0, |advance| advance.meta.row);
        self.dealt.last_row = self.dealt.last_row.max(of_records).max(of_advances);
    }

    fn hand_over(&mut self, sole: usize) {
        let Self { undealt, parts, advances, dealt_advances, has_places, .. } = self;
        let part = &mut parts[sole];
        let (mut place, mut records) = (self.dealt.places + 1, part.records.len());
        for (count, advance) in (*dealt_advances + 1..).zip(&advances[*dealt_advances..]) {
            if *has_places {
                part.places.extend(place..advance.place);
            }
            records += (advance.place - place) as usize;
            part.cut(records, count);
            place = advance.place + 1;
        }
        if part.records.is_empty() {
            std::mem::swap(&mut part.records, undealt);
            undealt.reserve(self.most_undealt as usize);
        } else {
            part.records.append(undealt);
        }
        if *has_places {
            part.places.extend((place..).take(part.records.len() - records));
        }
    }

    #[inline(never)]
    fn deal_records(&mut self) {
        let Self { undealt, owners, parts, dealt, .. } = self;
        if self.has_places {
            for (&owner, place) in owners[..undealt.len()].iter().zip(dealt.places + 1..) {
                parts[usize::from(owner)].places.push(place);
            }
        }
        for (record, &owner) in undealt.drain(..).zip(&*owners) {
            parts[usize::from(owner)].records.push(record);
        }
    }

    /// A part is cut only before a record of its own, so an advance costs the same for any number
    /// of workers.
    #[inline(never)]
    fn deal_between_advances(&mut self) {
        let Self { undealt, owners, parts, advances, .. } = self;
        let (mut place, mut passed) = (self.dealt.places + 1, self.dealt_advances);
        for (record, &owner) in undealt.drain(..).zip(&*owners) {
            while advances.get(passed).is_some_and(|advance| advance.place == place) {
                (place, passed) = (place + 1, passed + 1);
            }
            let part = &mut parts[usize::from(owner)];
            part.cut(part.records.len(), passed);
            if self.has_places {
                part.places.push(place);
            }
            part.records.push(record);
            place += 1;
        }
    }

    /// Adds the latest records to their keys' partials, in place of dealing them. With `flushes`, the
    /// partials then go into the parts.
    fn combine(&mut self, combiner: &dyn Combine<K, T>, flushes: bool) {
        self.hash_strings(true);
        let Some(pending) = &mut self.pending else { return };
        if let Some(sole) = self.sole {
            self.owners.fill(sole as u8);
        }
        let added = combiner.add(pending, &self.undealt, &self.owners, &mut self.parts);
        let has_failed = added < self.undealt.len();
        if flushes || has_failed {
            combiner.flush(pending, &mut self.parts);
        }
        if has_failed {
            // The keyed stage fails on this record in its turn, unless the record is late there.
            pending.pause();
            self.owners.copy_within(added.., 0);
        }
        self.undealt.drain(..added);
        self.dealt.records += added as u32;
        self.dealt.places += added as u32;
    }

    #[inline(always)]
    fn is_combining(&self) -> bool {
        self.pending.as_ref().is_some_and(Pending::is_active)
    }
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

    /// Puts the held watermark after the records so far.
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

    /// Deals, and sends the piece if it is full.
    #[inline(never)]
    fn make_room(&self, state: &mut Routing<K, T>, row: u32, cx: &mut Cx<'_>) -> Flow {
        self.combine(state, false);
        state.deal();
        if state.dealt.places >= state.piece_size {
            return self.send(state, false, cx).and_then(|()| cx.go_on(row));
        }
        state.room = (state.piece_size - state.dealt.places).min(state.most_undealt);
        Ok(())
    }

    fn send(&self, state: &mut Routing<K, T>, last: bool, cx: &mut Cx<'_>) -> Flow {
        self.combine(state, true);
        state.deal();
        let Routing { parts, dealt, advances, pending, .. } = state;
        if let Some(pending) = pending
            && dealt.records > 0
        {
            pending.end_piece(parts.len());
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
            // Such a record mostly owns memory. For one with only `Text`, this would cost time.
            parts[0].keeps_spent = parts.len() == 1;
            let text = state.strings.end_piece();
            parts.iter_mut().for_each(|part| part.keys.text = text.clone());
            state.sends_spans =
                state.takes_spans && !pending.as_ref().is_some_and(Pending::is_active);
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
        let (first_worker, workers) =
            if self.keyed.is_some() { (0, setup.workers) } else { (home(self.to, setup), 1) };
        let sole = match (self.exchange, self.keyed) {
            (Exchange::ByKey, _) if workers > 1 => None,
            (Exchange::Gather, Some(keyed)) => Some(home(keyed, setup)),
            _ => Some(0),
        };
        let combiner = self.combiner.get().filter(|_| workers > 1);
        let is_handed_over = sole.is_some() && combiner.is_none();
        let most_undealt =
            setup
                .batch_size
                .min(if is_handed_over { UNDEALT_FOR_SOLE } else { UNDEALT });
        let grid = setup.grids[self.to];
        let takes_spans = self.keyed == Some(self.to)
            && self.exchange == Exchange::ByKey
            && setup.workers == setup.threads;
        Routing {
            undealt: Vec::with_capacity(most_undealt),
            owners: [0; UNDEALT],
            strings: KeyText::default(),
            sends_spans: takes_spans && combiner.is_none(),
            takes_spans,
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
    fn record(&self, state: &mut Self::State, meta: Meta, keyed: (K, T), cx: &mut Cx<'_>) -> Flow {
        // `ManuallyDrop` removes the cleanup on unwind, so the record can stay in registers.
        let (Meta { time, row }, mut keyed) = (meta, ManuallyDrop::new(keyed));
        if time < state.on_time {
            self.send_held(state);
        }
        let (hash, worker) = if let Some(key) = as_string(&mut keyed.0) {
            state.strings.write(&std::mem::take(key));
            state.strings.end_key();
            (KeyHash::UNKNOWN, 0)
        } else {
            state.hasher.route(&keyed.0, state.parts.len())
        };
        let at = state.undealt.len();
        // This spares `push` its call to grow.
        assert!(at < state.undealt.capacity());
        state.owners[at % UNDEALT] = worker as u8;
        let (key, value) = ManuallyDrop::into_inner(keyed);
        state.undealt.push(RoutedRecord { time, row, hash, key, value });
        if is_string::<K>() {
            state.parts[0].spent.pop();
        }
        state.room -= 1;
        if state.room > 0 { Ok(()) } else { self.make_room(state, row, cx) }
    }

    #[inline(always)]
    fn take_next_key(&self, state: &mut Self::State, key: &str) -> bool {
        state.strings.write(key);
        true
    }

    #[inline(always)]
    fn watermark(&self, state: &mut Self::State, meta: Meta, cx: &mut Cx<'_>) -> Flow {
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

    fn end_step(&self, state: &mut Self::State, cx: &mut Cx<'_>) -> Flow {
        self.send_held(state);
        self.send(state, true, cx)
    }

    fn outline(&self) -> Outline {
        Outline::end(Part::Exchange(self.to, self.port))
    }

    fn gauge(&self, state: &Self::State, gauge: &mut Gauge) -> u64 {
        gauge.took(state.sent)
    }
}
