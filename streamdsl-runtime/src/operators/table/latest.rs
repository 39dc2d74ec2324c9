//! The operator behind `latest_by`. Flink's deduplication that keeps the last row.

use serde::{Deserialize, Serialize};

use super::Change;
use super::ChangeKind::{Insert, UpdateAfter, UpdateBefore};
use crate::base::{Data, Key, Result};
use crate::dataflow::Held;
use crate::dataflow::operator::{Description, Emit, Keyed, NoSide, Now, Operator};
use crate::state::{KeyHint, KeyedState, Lookups, StateWriter};
use crate::time::{Grid, Timestamp};
use crate::values::same;

/// Keeps a table of each key's latest record.
pub(crate) struct LatestBy {
    /// Whether the latest is the one with the greatest timestamp, and not just the last to arrive.
    pub(crate) is_timed: bool,
}

/// A key's latest record, and its timestamp.
#[derive(Serialize, Deserialize)]
pub struct Latest<R> {
    row: R,
    time: Timestamp,
}

impl<K: Key, R: Data + PartialEq> Operator<K, R> for LatestBy {
    type Out = Change<R>;
    type Side = NoSide;
    type State = KeyedState<K, Latest<R>>;
    type Saved = Latest<R>;

    const KEEPS_RECORDS: bool = true;
    const HAS_TIMERS: bool = false;

    fn describe(&self) -> Description {
        Description {
            parameters: if self.is_timed { "order by event time" } else { "order by arrival" }
                .into(),
            function: String::new(),
            strategy: "each key's latest record".into(),
            layout: "the latest records",
        }
    }

    fn state(&self) -> Self::State {
        KeyedState::default()
    }

    fn held(&self, rows: &Self::State) -> Held {
        Held { keys: Some(rows.len()), ..Held::default() }
    }

    fn save(&self, rows: &Self::State, out: &mut StateWriter) -> Result<()> {
        rows.iter().try_for_each(|(key, latest)| out.entry(key, latest))
    }

    fn restore(
        &self,
        rows: &mut Self::State,
        (hash, key): (KeyHint, K),
        latest: Latest<R>,
        _watermark: Timestamp,
    ) {
        rows.slot(hash, key, || latest);
    }

    fn grid(&self) -> Grid {
        Grid::Never
    }

    #[inline(always)]
    fn lookups<'s>(&self, rows: &'s Self::State) -> Option<Lookups<'s>> {
        Some(rows.lookups())
    }

    #[inline(always)]
    fn record(
        &self,
        rows: &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, R>,
        _now: Now,
        out: &mut impl Emit<K, Change<R>, NoSide>,
    ) -> Result<()> {
        let Some(slot) = rows.find(hash, key) else {
            let row = value.into_owned();
            rows.slot(hash, key.clone(), || Latest { row: row.clone(), time });
            return out.emit(time, Change { kind: Insert, row });
        };
        let (_, latest) = rows.at(slot);
        // As in Flink, a repeat of the row is an update by event time, and none by arrival.
        let is_ignored =
            if self.is_timed { time < latest.time } else { same(&latest.row, &*value) };
        if is_ignored {
            return Ok(());
        }
        let row = value.into_owned();
        let old = std::mem::replace(latest, Latest { row: row.clone(), time });
        out.emit(time, Change { kind: UpdateBefore, row: old.row })?;
        out.emit(time, Change { kind: UpdateAfter, row })
    }
}
