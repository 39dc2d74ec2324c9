//! One worker's side of a [`Router`](super::Router): the piece that it is making, and how records
//! are dealt to its parts.

use super::Sharer;
use super::combine::{ErasedCombiner, PendingPartials};
use super::routed::{Advance, PieceSummary, Routed, RoutedRecord};
use super::shares::{DealtParts, UNDEALT};
use super::string_keys::KeyWriter;
use crate::base::{Data, Key, Packed, is_string};
use crate::dataflow::{Meta, Outlet};
use crate::state::{KeyHash, KeyHasher, will_write};
use crate::time::{Grid, Timestamp};

/// One worker's state for a router.
pub struct Routing<K, T> {
    /// The latest records, until they are dealt to the parts. Storing each in its part at once would hold
    /// up the next record's loads until the hash is known.
    pub(super) undealt: Vec<RoutedRecord<K, T>>,
    /// The index of each undealt record's part. Dealing ignores it if there is a `sole` part.
    pub(super) owners: [u8; UNDEALT],
    pub(super) shares: DealtParts,
    pub(super) strings: KeyWriter,
    /// Whether this piece's `String` keys travel beside the records. They do not while records are
    /// combined.
    pub(super) sends_strings: bool,
    /// Whether the receiver can take `String` keys beside the records.
    pub(super) takes_strings: bool,
    /// The hash and the worker of the next record, if its key is in `strings` already.
    pub(super) next_route: Option<(KeyHash, usize)>,
    /// The piece being made: one part for each worker from `first_worker` on.
    pub(super) parts: Vec<Routed<K, T>>,
    pub(super) first_worker: usize,
    /// The part that takes all records, if one does.
    pub(super) sole: Option<usize>,
    /// Whether the parts need their records' places, for a merge after the keyed stage.
    pub(super) has_places: bool,
    /// All the advances of this piece. The parts have cuts for the first `dealt_advances` of them.
    pub(super) advances: Vec<Advance>,
    pub(super) dealt_advances: usize,
    pub(super) sharer: Sharer<Vec<Advance>>,
    /// What has been dealt of this piece.
    pub(super) dealt: PieceSummary,
    /// How many more records and advances can be taken before `undealt` or the piece is full.
    pub(super) room: u32,
    pub(super) most_undealt: u32,
    /// What has been combined and is not in the parts yet, if the operator has a combiner.
    pub(super) pending: Option<PendingPartials>,
    pub(super) outlet: Outlet,
    pub(super) hasher: KeyHasher,
    /// The number of records in all the pieces sent, for the metrics.
    pub(super) sent: u64,
    /// A piece is full at this many records and advances.
    pub(super) piece_size: u32,
    /// The receiving stage's watermark grid.
    pub(super) grid: Grid,
    /// The next time on the grid. A watermark that reaches it is added to the piece at once.
    pub(super) due: Timestamp,
    /// The latest watermark that fell short of `due`, or `NONE`. It is sent only before a record that is
    /// behind it, and at the end of the step. So whether a record is late never depends on the grid.
    pub(super) held: Meta,
    /// The earliest timestamp that is not behind `held`.
    pub(super) on_time: Timestamp,
}

/// How many records are dealt at a time to a sole part. It can be large, since an empty part takes the
/// buffer over without a copy.
pub(super) const UNDEALT_FOR_SOLE: usize = 16_384;

/// The value of `held` when no watermark is held.
pub(super) const NONE: Meta = Meta { time: Timestamp::MIN, row: 0 };

impl<K: Key, T: Data> Routing<K, T> {
    /// Adds the next record's key to those that travel beside the records, and returns its hash and worker.
    #[inline(always)]
    pub(super) fn send_string(&mut self, key: &str) -> (KeyHash, usize) {
        let packed = Packed::new(key);
        self.strings.push(key, packed);
        self.hasher.route_text(key, packed, self.parts.len())
    }

    /// Moves the latest records to their parts, and adds cuts to the parts where the latest advances
    /// belong.
    pub(super) fn deal(&mut self) {
        // A chain that fails can leave a key without its record.
        self.strings.undealt.truncate(self.undealt.len());
        let (records, advances) = (self.undealt.len(), self.advances.len() - self.dealt_advances);
        self.note_last_row();
        match self.sole {
            Some(sole) => self.hand_over(sole),
            None => self.share_out(),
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
                    part.keys.keys.as_ptr_range().end,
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

    /// Deals all the latest records to the one part `sole`.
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
        move_all(undealt, &mut part.records);
        undealt.reserve(self.most_undealt as usize);
        if is_string::<K>() {
            move_all(&mut self.strings.undealt, &mut part.keys.keys);
        }
        if *has_places {
            part.places.extend((place..).take(part.records.len() - records));
        }
    }

    /// Deals each of the latest records to the part that `owners` names.
    #[inline(never)]
    fn share_out(&mut self) {
        self.shares.assign(&self.owners[..self.undealt.len()]);
        if self.advances.len() > self.dealt_advances {
            self.place_between_advances();
        } else if self.has_places {
            let first = self.dealt.places + 1;
            for (at, part) in self.parts.iter_mut().enumerate() {
                part.places
                    .extend(self.shares.of(at).map(|number| first + number as u32));
            }
        }
        let Self { undealt, shares, strings, parts, .. } = self;
        shares.deal(undealt, parts.iter_mut().map(|part| &mut part.records));
        if is_string::<K>() && !strings.undealt.is_empty() {
            shares.deal(&mut strings.undealt, parts.iter_mut().map(|part| &mut part.keys.keys));
        }
    }

    /// Gives each part the places and the cuts for its share of the latest records. A part is cut only
    /// before a record of its own, so an advance costs the same for any number of workers.
    fn place_between_advances(&mut self) {
        let (first, advances) = (self.dealt.places + 1, &self.advances[self.dealt_advances..]);
        // For each record, how many of these advances are before it.
        let mut passed = [0; UNDEALT];
        let record_after = |count: usize| match advances.get(count) {
            Some(advance) => (advance.place - first) as usize - count,
            None => self.undealt.len(),
        };
        for count in 1..=advances.len() {
            passed[record_after(count - 1)..record_after(count)].fill(count as u32);
        }
        for (at, part) in self.parts.iter_mut().enumerate() {
            let mut seen = 0;
            for (number, records) in self.shares.of(at).zip(part.records.len()..) {
                if passed[number] > seen {
                    seen = passed[number];
                    part.cut(records, self.dealt_advances + seen as usize);
                }
            }
            if self.has_places {
                let place = |number: usize| first + number as u32 + passed[number];
                part.places.extend(self.shares.of(at).map(place));
            }
        }
    }

    /// Adds the latest records to their keys' partials, in place of dealing them. With `flushes`, the
    /// partials then go into the parts.
    pub(super) fn combine(&mut self, combiner: &dyn ErasedCombiner<K, T>, flushes: bool) {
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
            // The combiner has panicked on this record, so send it uncombined. The keyed stage then fails
            // on it in its turn, unless the record is late there.
            pending.pause();
            self.owners.copy_within(added.., 0);
        }
        self.undealt.drain(..added);
        self.dealt.records += added as u32;
        self.dealt.places += added as u32;
    }

    #[inline(always)]
    pub(super) fn is_combining(&self) -> bool {
        self.pending.as_ref().is_some_and(PendingPartials::is_active)
    }
}

/// Appends all of `from` to `to`. If `to` is empty, the two swap buffers and nothing is copied.
fn move_all<R>(from: &mut Vec<R>, to: &mut Vec<R>) {
    if to.is_empty() { std::mem::swap(from, to) } else { to.append(from) }
}
