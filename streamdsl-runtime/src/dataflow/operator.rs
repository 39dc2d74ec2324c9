//! Keyed operators: plain state machines that know nothing of threads or channels.

use std::borrow::Cow;
use std::convert::Infallible;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{Data, Result};
use crate::checkpoint::Saved;
use crate::dataflow::Held;
use crate::report::Report;
use crate::state::{KeyHint, Lookups, Slot, StateWriter};
use crate::time::{Grid, Timestamp};

/// A record, as a keyed operator gets it.
pub struct Keyed<'r, K, T: Clone> {
    pub(crate) time: Timestamp,
    /// The key's hash, and a guess at its slot in the operator's state.
    pub(crate) hash: KeyHint,
    pub(crate) key: &'r K,
    /// Owned if the operator `KEEPS_RECORDS` and a clone could allocate.
    pub(crate) value: Cow<'r, T>,
}

/// The present event time (the watermark) and processing time (the clock).
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub(crate) watermark: Timestamp,
    pub(crate) clock: Timestamp,
}

/// The side output of an operator that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum NoSide {}

/// An operator in words, for the job's plan and for the label of its state.
pub struct Description {
    /// The settings that give the operator's state its meaning, such as the kind and size of its windows.
    pub(crate) parameters: String,
    /// The names of the user's types that the operator runs.
    pub(crate) function: String,
    /// How the operator works, and why that way was chosen.
    pub(crate) strategy: String,
    /// The name of the state's stored form. It is stored in checkpoints, as are the parameters.
    pub(crate) layout: &'static str,
}

impl Description {
    pub(crate) fn detail(&self) -> String {
        let parts = [&*self.parameters, &*self.function];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", ")
    }
}

/// A type's name, without its path and its parameters. The name is only for display, and may change.
pub(crate) fn short_name<T>() -> &'static str {
    let name = std::any::type_name::<T>();
    let path = name.split('<').next().unwrap_or(name);
    path.rsplit("::").next().unwrap_or(path)
}

/// A keyed operator, such as a window or a join. All workers share the operator itself, and each has a
/// `State` for its own keys.
///
/// What happens to one key must not depend on which other keys share its worker. Otherwise the results
/// would depend on the number of workers.
pub trait Operator<K, T: Clone>: Send + Sync {
    type Out: Data;
    type Side: Data;
    type State: 'static;
    /// What a checkpoint stores beside a key. A key can have any number of these entries.
    type Saved: Serialize + DeserializeOwned;

    /// Whether the operator takes ownership of records, and does not just read them.
    const KEEPS_RECORDS: bool;

    /// Whether `combiner` can return `Some`. If not, no code for combining is compiled for the operator.
    const COMBINES: bool = false;

    /// Whether `save` can give an entry a time at which it is due. If not, no code is compiled to fire keys
    /// that are on disk.
    const HAS_TIMERS: bool = true;

    /// Whether the operator has a broadcast state, and so follows a junction that serves it. If not, the
    /// methods for that state are never called.
    const HAS_BROADCAST: bool = false;

    /// Whether each advance of the watermark, but for the end of the input, stands for a call of `truncate`.
    const TRUNCATES: bool = false;

    fn describe(&self) -> Description;

    fn state(&self) -> Self::State;

    /// The first state of one of so many workers, in a job with no memory budget. An operator that knows how many keys
    /// will come can make room for them.
    fn state_of_one(&self, _workers: usize) -> Self::State {
        self.state()
    }

    /// Forgets all keys and the losses counted so far, once the keys are on disk. What belongs to the worker
    /// and to no key must stay.
    fn clear(&self, state: &mut Self::State) {
        *state = self.state();
    }

    /// Called once on each worker, after a restore and before the first record.
    fn open(&self, _state: &mut Self::State) -> Result<()> {
        Ok(())
    }

    /// Called once on each worker, however the job ends, and even if `open` has failed or was not reached.
    fn close(&self, _state: &mut Self::State) -> Result<()> {
        Ok(())
    }

    /// The size of the state, for the job's status.
    fn held(&self, state: &Self::State) -> Held;

    /// Writes pairs of a key and a `Saved`, each with [`StateWriter::entry`], or with `timed_entry` if time
    /// acts on it. A `Saved` may be in a borrowed form, if that has the same structs and variants.
    fn save(&self, state: &Self::State, out: &mut StateWriter) -> Result<()>;

    /// Takes back one pair that `save` wrote. A key's pairs come in the order in which they were written,
    /// before any more of its records, and before time reaches the least of their due times. Under a memory
    /// budget, `state` may already have run for other keys.
    fn restore(
        &self,
        state: &mut Self::State,
        key: (KeyHint, K),
        saved: Self::Saved,
        watermark: Timestamp,
    );

    /// The watermarks that this operator acts on. Others may be skipped. Unless this is `Never`, a late
    /// record still always sees the exact watermark.
    fn grid(&self) -> Grid;

    /// The table in which the next records' keys will be looked up, so that it can be prefetched.
    fn lookups<'s>(&self, state: &'s Self::State) -> Option<Lookups<'s>>;

    /// Prefetches the memory that the entry in slot `guess` points to. A coming record's key is probably in
    /// that slot, and the entry itself has been prefetched already.
    #[inline(always)]
    fn prefetch(&self, _state: &Self::State, _guess: Slot) {}

    fn record(
        &self,
        state: &mut Self::State,
        record: Keyed<'_, K, T>,
        now: Now,
        out: &mut impl Emit<K, Self::Out, Self::Side>,
    ) -> Result<()>;

    /// A combiner, if the senders may aggregate records before the exchange.
    fn combiner(&self) -> Option<impl Combiner<K, T, Self::State>> {
        None::<Infallible>
    }

    /// Called when the watermark has advanced.
    #[inline(always)]
    fn watermark<E: Emit<K, Self::Out, Self::Side>>(
        &self,
        _state: &mut Self::State,
        _now: Now,
        _out: &mut E,
    ) -> Result<()> {
        Ok(())
    }

    /// Removes all keys, and emits for each as a firing would. Keys on disk come in further calls.
    fn truncate<E: Emit<K, Self::Out, Self::Side>>(
        &self,
        _state: &mut Self::State,
        _out: &mut E,
    ) -> Result<()> {
        Ok(())
    }

    /// Called when the clock has passed the time that `next_alarm` gave.
    fn alarm(
        &self,
        _state: &mut Self::State,
        _now: Now,
        _out: &mut impl Emit<K, Self::Out, Self::Side>,
    ) -> Result<()> {
        Ok(())
    }

    /// The earliest processing-time timer.
    fn next_alarm(&self, _state: &Self::State) -> Option<Timestamp> {
        None
    }

    /// Adds to `report` all the records dropped so far, other than late ones. It is called after each step.
    fn count_losses(&self, _state: &Self::State, _report: &mut Report) {}

    /// Adds to `report` the unfired records and timers that are lost with the state, at the job's end.
    fn count_pending(&self, _state: &Self::State, _report: &mut Report) {}

    /// The time of the next scheduled change of the broadcast state. The operator is given no watermark that
    /// reaches this time before `apply_next_change`.
    fn next_change(&self, _state: &Self::State) -> Option<Timestamp> {
        None
    }

    /// Applies all changes of that time. Every key has fired what is earlier.
    fn apply_next_change(&self, _state: &mut Self::State) {}

    /// The broadcast state, for a checkpoint. Only one worker is asked.
    fn save_broadcast(&self, _state: &Self::State) -> Option<Result<Saved>> {
        None
    }

    /// How many changes have come behind the watermark so far. Only one worker is asked.
    fn late_changes(&self, _state: &Self::State) -> u64 {
        0
    }
}

/// Lets a sender replace several records of one key by one accumulator. `S` is the operator's state.
///
/// Such records must cause no output when they arrive. The state must come out the same however they
/// are grouped, since the groups depend on the batch size and on the number of workers.
pub trait Combiner<K, T, S> {
    type Acc: Data;

    /// The *slice* of time around `time`, as its first and last timestamp. The operator treats all records
    /// within a slice alike, so they may share an accumulator.
    fn slice(&self, time: Timestamp) -> (Timestamp, Timestamp);

    fn create(&self) -> Self::Acc;

    fn add(&self, acc: &mut Self::Acc, record: &T);

    /// Does what `Operator::record` would do with the records in `partial`, whose number is `records`. If
    /// they are late, this does nothing and returns `false`.
    fn merge(
        &self,
        state: &mut S,
        partial: Keyed<'_, K, Self::Acc>,
        records: u64,
        now: Now,
    ) -> bool;
}

/// Stands for the combiner's type in an operator that has no combiner.
impl<K, T, S> Combiner<K, T, S> for Infallible {
    type Acc = ();

    fn slice(&self, _: Timestamp) -> (Timestamp, Timestamp) {
        match *self {}
    }

    fn create(&self) {}

    fn add(&self, (): &mut (), _: &T) {}

    fn merge(&self, _: &mut S, _: Keyed<'_, K, ()>, _: u64, _: Now) -> bool {
        match *self {}
    }
}

/// Where an operator's output goes.
pub trait Emit<K, O, S> {
    /// Whether firings must come in the order of their times, then of their keys.
    const ORDERED: bool;

    /// Whether changes that cancel each other may be left out.
    const NETTED: bool;

    /// Announces that a timer fires, whether or not it will emit. The rows that follow are tagged with this
    /// time and key. The time is an `i128` because a window can end after `Timestamp::MAX`.
    fn firing(&mut self, time: i128, key: &K);

    fn emit(&mut self, time: Timestamp, row: O) -> Result<()>;

    fn side(&mut self, time: Timestamp, row: S) -> Result<()>;

    /// Counts a late record, and puts it on the side output.
    fn late(&mut self, time: Timestamp, record: S) -> Result<()>;
}
