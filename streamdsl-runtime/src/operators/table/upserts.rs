//! Turns upserts into a full changelog, by keeping each key's row. Flink's `ChangelogNormalize`.

use std::marker::PhantomData;

use super::Change;
use super::ChangeKind::{Delete, Insert, UpdateAfter, UpdateBefore};
use crate::base::{Data, Key, Result};
use crate::dataflow::Held;
use crate::dataflow::operator::{Description, Emit, Keyed, NoSide, Now, Operator};
use crate::report::Report;
use crate::state::{KeyHint, KeyedState, Lookups, StateWriter};
use crate::time::{Grid, Timestamp};
use crate::values::same;

/// The form `V` in which a table's rows are stored, and how rows are made of it.
pub trait StoredForm<V>: Send + Sync {
    /// The table's rows.
    type Row: Data;

    /// The name of the form, which checkpoints store.
    const LAYOUT: &'static str = "the rows of upserts";

    /// Whether an upsert that cannot be completed is lost, and so must be counted.
    const LOSES_INCOMPLETE: bool = true;

    /// Fills in what `new` has left out as unchanged, from its key's `old` value. With `None`, the upsert is
    /// ignored.
    #[inline(always)]
    fn complete(&self, new: V, _old: Option<&V>) -> Result<Option<V>> {
        Ok(Some(new))
    }

    /// About how many rows the table has, once its source is open, or 0 if that is not known.
    fn expected_rows(&self) -> usize {
        0
    }

    /// The row for a value. It is asked again when the row is retracted.
    fn row(&self, stored: &V) -> Result<Self::Row>;
}

/// The [`StoredForm`] of rows that are stored as they are.
pub struct AsRows<R>(PhantomData<fn(R)>);

impl<R> Default for AsRows<R> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<R: Data> StoredForm<R> for AsRows<R> {
    type Row = R;

    #[inline(always)]
    fn row(&self, stored: &R) -> Result<R> {
        Ok(stored.clone())
    }
}

/// The operator that takes a key's new value, or `None` to delete it. An upsert that changes nothing emits
/// nothing. With `TRUNCATES`, its input must come through [`SplitEdits`](super::SplitEdits).
pub(crate) struct Upserts<F, const TRUNCATES: bool>(pub(crate) F);

impl<K, V, F, const TRUNCATES: bool> Operator<K, Option<V>> for Upserts<F, TRUNCATES>
where
    K: Key,
    V: Data + PartialEq,
    F: StoredForm<V>,
{
    type Out = Change<F::Row>;
    type Side = NoSide;
    /// The rows, and how many upserts could not be completed.
    type State = (KeyedState<K, V>, u64);
    type Saved = V;

    const KEEPS_RECORDS: bool = true;
    const HAS_TIMERS: bool = false;
    const TRUNCATES: bool = TRUNCATES;

    fn describe(&self) -> Description {
        Description {
            parameters: String::new(),
            function: String::new(),
            strategy: "each key's row, to retract it".into(),
            layout: F::LAYOUT,
        }
    }

    fn state(&self) -> Self::State {
        Default::default()
    }

    /// Growing by doubling would take a third of a snapshot's time.
    fn state_of_one(&self, workers: usize) -> Self::State {
        (KeyedState::for_keys(self.0.expected_rows() / workers), 0)
    }

    fn held(&self, (rows, _): &Self::State) -> Held {
        Held { keys: Some(rows.len()), ..Held::default() }
    }

    fn save(&self, (rows, _): &Self::State, out: &mut StateWriter) -> Result<()> {
        rows.iter().try_for_each(|(key, value)| out.entry(key, value))
    }

    fn restore(
        &self,
        (rows, _): &mut Self::State,
        (hash, key): (KeyHint, K),
        value: V,
        _: Timestamp,
    ) {
        rows.slot(hash, key, || value);
    }

    fn grid(&self) -> Grid {
        if TRUNCATES { Grid::EXACT } else { Grid::Never }
    }

    #[inline(always)]
    fn lookups<'s>(&self, (rows, _): &'s Self::State) -> Option<Lookups<'s>> {
        Some(rows.lookups())
    }

    #[inline(always)]
    fn record(
        &self,
        (rows, incomplete): &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, Option<V>>,
        _now: Now,
        out: &mut impl Emit<K, Self::Out, NoSide>,
    ) -> Result<()> {
        let mut emit = |kind, value: &V| out.emit(time, Change { kind, row: self.0.row(value)? });
        let slot = rows.find(hash, key);
        let Some(new) = value.into_owned() else {
            return slot.map_or(Ok(()), |slot| emit(Delete, &rows.remove(slot).value));
        };
        let old = slot.map(|slot| rows.at(slot).1);
        match (self.0.complete(new, old.as_deref())?, old) {
            (None, _) => *incomplete += u64::from(F::LOSES_INCOMPLETE),
            (Some(new), None) => {
                emit(Insert, &new)?;
                rows.slot(hash, key.clone(), || new);
            }
            (Some(new), Some(old)) if same(&new, old) => {}
            (Some(new), Some(old)) => {
                emit(UpdateBefore, old)?;
                emit(UpdateAfter, &new)?;
                *old = new;
            }
        }
        Ok(())
    }

    fn count_losses(&self, (_, incomplete): &Self::State, report: &mut Report) {
        report.incomplete_updates += incomplete;
    }

    fn truncate<E: Emit<K, Self::Out, NoSide>>(
        &self,
        (rows, _): &mut Self::State,
        out: &mut E,
    ) -> Result<()> {
        let mut all = Vec::from_iter(rows.drain().flatten());
        if E::ORDERED {
            all.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        }
        all.into_iter().try_for_each(|entry| {
            out.firing(0, &entry.key);
            out.emit(Timestamp::MIN, Change { kind: Delete, row: self.0.row(&entry.value)? })
        })
    }
}
