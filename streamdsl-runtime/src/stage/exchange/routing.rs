//! One worker's side of a [`Router`](super::Router): the piece that it is making, and how records
//! are dealt to its parts.

use super::Sharer;
use super::combine::{Combine, Pending};
use super::routed::{Advance, PieceSummary, Routed, RoutedRecord};
use super::string_keys::{KeyText, as_string, is_string};
use crate::data::{Data, Key};
use crate::flow::{Meta, Outlet};
use crate::state::{KeyHasher, will_write};
use crate::time::{Grid, Timestamp};

pub struct Routing<K, T> {
    /// The latest records, until they are dealt to the parts. Storing each in its part at once would
    /// hold up the next record's loads until the hash is known.
    pub(super) undealt: Vec<RoutedRecord<K, T>>,
    /// The part of each of those, unless there is a `sole` one.
    pub(super) owners: [u8; UNDEALT],
    pub(super) strings: KeyText,
    /// Whether this piece's `String` keys are sent as spans, and whether the receiver takes such.
    pub(super) sends_spans: bool,
    pub(super) takes_spans: bool,
    /// One for each worker from `first_worker` on.
    pub(super) parts: Vec<Routed<K, T>>,
    pub(super) first_worker: usize,
    /// The part that takes all records, if one does.
    pub(super) sole: Option<usize>,
    pub(super) has_places: bool,
    /// Those of the whole piece. The parts have cuts for the first `dealt_advances`.
    pub(super) advances: Vec<Advance>,
    pub(super) dealt_advances: usize,
    pub(super) sharer: Sharer<Vec<Advance>>,
    /// What has been dealt of this piece.
    pub(super) dealt: PieceSummary,
    /// How many more records and advances can be taken before `undealt` or the piece is full.
    pub(super) room: u32,
    pub(super) most_undealt: u32,
    /// What has been combined and is not in the parts yet, if the operator has a combiner.
    pub(super) pending: Option<Pending>,
    pub(super) outlet: Outlet,
    pub(super) hasher: KeyHasher,
    pub(super) sent: u64,
    pub(super) piece_size: u32,
    pub(super) grid: Grid,
    /// The next watermark that has to be sent at once.
    pub(super) due: Timestamp,
    /// A watermark short of `due`, or `NONE`. It is sent only before a record that is behind it and
    /// at the end of the step, so that whether a record is late never depends on the grid.
    pub(super) held: Meta,
    /// The first time that is not behind `held`.
    pub(super) on_time: Timestamp,
}

/// So many records are dealt at a time, while they are in the nearest cache.
pub(super) const UNDEALT: usize = 128;

/// The same for a sole part, which takes the buffer over as it is.
pub(super) const UNDEALT_FOR_SOLE: usize = 16_384;

pub(super) const NONE: Meta = Meta { time: Timestamp::MIN, row: 0 };

impl<K: Key, T: Data> Routing<K, T> {
    /// Hashes the latest keys, if they are `String`s: to read one's bytes just after they were copied
    /// would stall the processor. With `unpacks`, the records get their own keys back.
    #[inline(always)]
    fn hash_strings(&mut self, unpacks: bool) {
        if !is_string::<K>() {
            return;
        }
        let Self { undealt, owners, strings, parts, hasher, .. } = self;
        let first = undealt.len() - strings.untaken().len();
        for ((record, key), at) in undealt[first..].iter_mut().zip(strings.untaken()).zip(first..) {
            let (hash, worker) = hasher.route(&key, parts.len());
            (record.hash, owners[at % UNDEALT]) = (hash, worker as u8);
            if let Some(own) = as_string(&mut record.key).filter(|_| unpacks) {
                key.clone_into(own);
            }
        }
        let spans = strings.take();
        match self.sole {
            _ if unpacks => {}
            Some(sole) => parts[sole].keys.spans.extend(spans),
            None => {
                for (span, &owner) in spans.zip(&owners[first..]) {
                    parts[usize::from(owner)].keys.spans.push(span);
                }
            }
        }
    }

    /// Moves the latest records to their parts, and cuts those where the latest advances belong.
    pub(super) fn deal(&mut self) {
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
    pub(super) fn combine(&mut self, combiner: &dyn Combine<K, T>, flushes: bool) {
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
    pub(super) fn is_combining(&self) -> bool {
        self.pending.as_ref().is_some_and(Pending::is_active)
    }
}
