//! Keyed operators: plain state machines that know nothing of threads or channels.

use std::borrow::Cow;
use std::convert::Infallible;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{Data, Result};
use crate::checkpoint::StateEncoder;
use crate::dataflow::Held;
use crate::report::Report;
use crate::state::{KeyHint, Lookups, Slot};
use crate::time::{Grid, Timestamp};

/// A record, as a keyed operator gets it.
pub struct Keyed<'r, K, T: Clone> {
    pub(crate) time: Timestamp,
    pub(crate) hash: KeyHint,
    pub(crate) key: &'r K,
    /// Owned if the operator `KEEPS_RECORDS` and a clone could allocate.
    pub(crate) value: Cow<'r, T>,
}

/// Where time stands, in both domains.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub(crate) watermark: Timestamp,
    pub(crate) clock: Timestamp,
}

/// The side output of an operator that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum NoSide {}

/// An operator in words.
pub struct Description {
    /// What gives its state its meaning: the kind of windows and their parameters.
    pub(crate) parameters: String,
    /// The user's types that it runs.
    pub(crate) function: String,
    /// How it works, and why that way.
    pub(crate) strategy: String,
    /// The name of what it saves. It is stored in checkpoints, as are the parameters.
    pub(crate) layout: &'static str,
}

impl Description {
    pub(crate) fn detail(&self) -> String {
        let parts = [&*self.parameters, &*self.function];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", ")
    }
}

/// A type's name, without its path and its parameters. It is for people, and may change.
pub(crate) fn short_name<T>() -> &'static str {
    let name = std::any::type_name::<T>();
    let path = name.split('<').next().unwrap_or(name);
    path.rsplit("::").next().unwrap_or(path)
}

/// One worker's share of the keys lives in `State`. What happens to one key must not depend on
/// which other keys share its worker.
pub trait Operator<K, T: Clone>: Send + Sync {
    type Out: Data;
    type Side: Data;
    type State: 'static;
    /// What a checkpoint has beside a key. A key can have any number of these.
    type Saved: Serialize + DeserializeOwned;

    /// Whether it takes records for its own, and does not just read them.
    const KEEPS_RECORDS: bool;

    /// Whether `combiner` can give one. Other operators have no code for combining compiled.
    const COMBINES: bool = false;

    fn describe(&self) -> Description;

    fn state(&self) -> Self::State;

    fn held(&self, state: &Self::State) -> Held;

    /// Writes pairs of a key and a `Saved`, each with [`StateEncoder::entry`]. A `Saved` may be in a
    /// borrowed form, if that has the same structs and variants.
    fn save(&self, state: &Self::State, out: &mut StateEncoder) -> Result<()>;

    /// Takes one such pair back. They come in any order, and before any record.
    fn restore(
        &self,
        state: &mut Self::State,
        key: (KeyHint, K),
        saved: Self::Saved,
        watermark: Timestamp,
    );

    /// The watermarks that this operator acts on. A record that is behind the watermark always
    /// sees the exact one, unless this is `Never`.
    fn grid(&self) -> Grid;

    /// The table in which the next records' keys will be looked up, so that it can be prefetched.
    fn lookups<'s>(&self, state: &'s Self::State) -> Option<Lookups<'s>>;

    /// Starts to load what a key's entry points to. A coming record's key is probably in `guess`, whose
    /// entry has been prefetched.
    #[inline(always)]
    fn prefetch(&self, _state: &Self::State, _guess: Slot) {}

    fn record(
        &self,
        state: &mut Self::State,
        record: Keyed<'_, K, T>,
        now: Now,
        out: &mut impl Emit<K, Self::Out, Self::Side>,
    ) -> Result<()>;

    /// Lets the senders add records up before the exchange.
    fn combiner(&self) -> Option<impl Combiner<K, T, Self::State>> {
        None::<Infallible>
    }

    /// The watermark has advanced.
    #[inline(always)]
    fn watermark<E: Emit<K, Self::Out, Self::Side>>(
        &self,
        _state: &mut Self::State,
        _now: Now,
        _out: &mut E,
    ) -> Result<()> {
        Ok(())
    }

    /// The clock has passed the time that `next_alarm` gave.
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

    /// Adds all the records that it has dropped so far, other than late ones. It is called at each step.
    fn count_losses(&self, _state: &Self::State, _report: &mut Report) {}

    /// Adds the unfired records and timers that would be lost with its state, at the job's end.
    fn count_pending(&self, _state: &Self::State, _report: &mut Report) {}
}

/// Stands one accumulator in for several records with the same key, for an operator whose state is `S`.
///
/// Such records must cause no output when they arrive. The state must come out the same however they
/// are grouped, since the groups depend on the batch size and on the number of workers.
pub trait Combiner<K, T, S> {
    type Acc: Data;

    /// The first and the last time of the records that the operator treats like one at `time`.
    fn slice(&self, time: Timestamp) -> (Timestamp, Timestamp);

    fn create(&self) -> Self::Acc;

    fn add(&self, acc: &mut Self::Acc, record: &T);

    /// Does what `Operator::record` would do with the `records` in `partial`. If they are late, it
    /// does nothing and gives `false`.
    fn merge(
        &self,
        state: &mut S,
        partial: Keyed<'_, K, Self::Acc>,
        records: u64,
        now: Now,
    ) -> bool;
}

/// The type of the combiner that an operator does not have.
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

    /// Announces a timer, whether or not it will emit. The time is wide because a window can end
    /// after the end of time.
    fn firing(&mut self, time: i128, key: &K);

    fn emit(&mut self, time: Timestamp, row: O) -> Result<()>;

    fn side(&mut self, time: Timestamp, row: S) -> Result<()>;

    /// Counts a late record, and puts it on the side output.
    fn late(&mut self, time: Timestamp, record: S) -> Result<()>;
}
