//! Deletes a lookup's rows when their topic has tombstones.
//!
//! A tombstone has only its message's key, and the table's key can be any function of the value. So the
//! junction before the lookup, which sees all rows in order, remembers each row's message key.
//!
//! ```text
//! source .. key_by -> AttachKeys ==> junction -> ResolveTombstones ==> lookup
//! ```

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Either;
use crate::base::{Error, ErrorKind, Key, Result, Site};
use crate::checkpoint::{Saved, Section};
use crate::dataflow::{
    Consumer, MessageKey, Meta, Outline, PartitionTurn, Setup, StageMetrics, StepContext,
};
use crate::report::Report;
use crate::time::{Grid, Timestamp};

/// The advice that ends an error about a tombstone whose row cannot be found.
pub const TOMBSTONE_REMEDY: &str = "Read the topic with `keep_nulls()` and `decode`, give each \
    tombstone the table's key and `None`, and use `lookup_with_deletes`. Or, if deleted rows may stay \
    in the table, add `skip_nulls()` to the source";

/// What a lookup's junction receives: a record to look up, a row of the table, or a tombstone.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum LookupInput<K, L, R> {
    Record(K, L),
    Row(K, R, RowMessage),
    Tombstone(MessageKey),
}

/// The message that a row came from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum RowMessage {
    Keyed(MessageKey),
    /// The message had no key, so no tombstone can delete the row.
    Keyless,
    /// The row's source does not give message keys, though a later version of the job may have one that
    /// does.
    Unknown,
}

/// The last operator of the table's chain. In a source's stage it gives each row the key of its message,
/// and sends the chunk's tombstones between the rows, in the order of the messages.
pub(crate) struct AttachKeys<L, C> {
    pub(crate) next: C,
    pub(crate) records: std::marker::PhantomData<fn(L)>,
}

/// One worker's state of an [`AttachKeys`].
pub struct Attaching<S> {
    /// Gives the message keys of the chunk at hand, if the stage has them.
    turn: Option<Rc<PartitionTurn>>,
    /// The number of a step, and how many of its tombstones have been sent.
    sent: (u64, usize),
    /// How many rows have passed, for the metrics.
    rows: u64,
    next: S,
}

impl<L, C> AttachKeys<L, C> {
    /// Sends the tombstones that come before the row numbered `before`, or with `None` all that are left.
    fn send_tombstones<K, R>(
        &self,
        state: &mut Attaching<C::State>,
        before: Option<u32>,
        cx: &mut StepContext<'_>,
    ) -> Result<()>
    where
        C: Consumer<LookupInput<K, L, R>>,
    {
        let Some(keys) = state.turn.as_ref().and_then(|turn| turn.keys()) else { return Ok(()) };
        if state.sent.0 != cx.step.number {
            state.sent = (cx.step.number, 0);
        }
        for (row, key) in &keys.of_tombstones[state.sent.1..] {
            if before.is_some_and(|before| *row >= before) {
                break;
            }
            state.sent.1 += 1;
            let meta = Meta { time: Timestamp::MIN, row: *row };
            self.next
                .record(&mut state.next, meta, LookupInput::Tombstone(key.clone()), cx)?;
        }
        Ok(())
    }
}

impl<K, L, R, C: Consumer<LookupInput<K, L, R>>> Consumer<(K, R)> for AttachKeys<L, C> {
    type State = Attaching<C::State>;
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        Attaching { turn: setup.turn.clone(), sent: (0, 0), rows: 0, next: self.next.state(setup) }
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        self.next.grid(stages)
    }

    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        (key, row): (K, R),
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.send_tombstones(state, Some(meta.row), cx)?;
        let keys = state.turn.as_ref().and_then(|turn| turn.keys());
        let row_message = keys.map_or(RowMessage::Unknown, |keys| {
            let found = keys.of_values.binary_search_by_key(&meta.row, |(row, _)| *row);
            found.map_or(RowMessage::Keyless, |at| RowMessage::Keyed(keys.of_values[at].1.clone()))
        });
        state.rows += 1;
        self.next
            .record(&mut state.next, meta, LookupInput::Row(key, row, row_message), cx)
    }

    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.next.watermark(&mut state.next, meta, cx)
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        self.send_tombstones(state, None, cx)?;
        self.next.end_step(&mut state.next, cx)
    }

    fn outline(&self) -> Outline {
        self.next.outline()
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        self.next.add_metrics(&state.next, metrics);
        state.rows
    }

    fn finish(&self, state: Self::State, report: &mut Report) {
        self.next.finish(state.next, report);
    }
}

/// The first operator of the junction's chain. It turns a tombstone into a `None` for each row that the
/// tombstone deletes.
pub(crate) struct ResolveTombstones<C> {
    pub(crate) site: Site,
    pub(crate) next: C,
}

/// What a checkpoint has of a [`ResolveTombstones`].
#[derive(Serialize, Deserialize)]
#[serde(bound = "K: Key")]
struct SavedMessages<K> {
    /// False if the table has had a row whose message is unknown, as every row's is in a checkpoint of
    /// version 1. A tombstone that matches no row is then an error, since it may be meant for such a row.
    is_complete: bool,
    /// The message key of each row that has one.
    messages: HashMap<K, MessageKey>,
}

/// The running state of a [`ResolveTombstones`].
pub struct Resolving<K, S> {
    saved: SavedMessages<K>,
    /// The pairs of `saved.messages`, sorted by message key. A row's key is always `Some`: `None` serves
    /// only as the lower bound of a range.
    rows: BTreeSet<(MessageKey, Option<K>)>,
    next: S,
}

impl<K: Key, S> Resolving<K, S> {
    /// Records which message the row with `key` now comes from. The message of the row that it replaces is
    /// forgotten, or a tombstone for that old message would delete the new row.
    fn set_message(&mut self, key: &K, message: Option<MessageKey>) {
        if self.saved.messages.get(key) == message.as_ref() {
            return;
        }
        if let Some((key, replaced)) = self.saved.messages.remove_entry(key) {
            self.rows.remove(&(replaced, Some(key)));
        }
        if let Some(message) = message {
            self.rows.insert((message.clone(), Some(key.clone())));
            self.saved.messages.insert(key.clone(), message);
        }
    }

    fn rows_of(&self, message: &MessageKey) -> Vec<K> {
        let from = self.rows.range((message.clone(), None)..);
        let own = from.take_while(|(other, _)| other == message);
        own.filter_map(|(_, key)| key.clone()).collect()
    }
}

impl<K: Key, L, R, C> Consumer<LookupInput<K, L, R>> for ResolveTombstones<C>
where
    C: Consumer<(K, Either<L, Option<R>>)>,
{
    type State = Resolving<K, C::State>;
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        let saved = SavedMessages { is_complete: true, messages: HashMap::default() };
        Resolving { saved, rows: BTreeSet::new(), next: self.next.state(setup) }
    }

    fn restore(&self, state: &mut Self::State, sections: &[Section]) -> Result<()> {
        match sections.first() {
            Some(section) => state.saved = section.only()?,
            None => state.saved.is_complete = false,
        }
        let pairs = state.saved.messages.iter();
        state.rows = pairs
            .map(|(key, message)| (message.clone(), Some(key.clone())))
            .collect();
        Ok(())
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        self.next.grid(stages)
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        input: LookupInput<K, L, R>,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        match input {
            LookupInput::Record(key, record) => {
                self.next
                    .record(&mut state.next, meta, (key, Either::Left(record)), cx)
            }
            LookupInput::Row(key, row, row_message) => {
                state.saved.is_complete &= !matches!(row_message, RowMessage::Unknown);
                state.set_message(
                    &key,
                    if let RowMessage::Keyed(message) = row_message { Some(message) } else { None },
                );
                self.next
                    .record(&mut state.next, meta, (key, Either::Right(Some(row))), cx)
            }
            LookupInput::Tombstone(message) => {
                let keys = state.rows_of(&message);
                if keys.is_empty() && !state.saved.is_complete {
                    return Err(unknown_row().in_operator(self.site).at_row(meta.row));
                }
                keys.into_iter().try_for_each(|key| {
                    state.set_message(&key, None);
                    self.next
                        .record(&mut state.next, meta, (key, Either::Right(None)), cx)
                })
            }
        }
    }

    #[inline(always)]
    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.next.watermark(&mut state.next, meta, cx)
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        if cx.step.snapshot.is_some() {
            cx.host.save(cx.step, Saved::new(|out| out.value(&state.saved))?);
        }
        self.next.end_step(&mut state.next, cx)
    }

    fn outline(&self) -> Outline {
        self.next.outline()
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        self.next.add_metrics(&state.next, metrics)
    }

    fn finish(&self, state: Self::State, report: &mut Report) {
        self.next.finish(state.next, report);
    }
}

#[cold]
fn unknown_row() -> Error {
    let why = "this tombstone may be for a row that an earlier version of the job has put in the \
        table, without the key of its message";
    Error::new(ErrorKind::Record, format!("{why}. {TOMBSTONE_REMEDY}"))
}
