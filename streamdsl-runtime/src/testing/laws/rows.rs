//! A result, or a table aggregate's rows, in a form that can be compared.

use std::fmt::{self, Debug, Display};

use crate::base::Collector;
use crate::operators::table::RetractCollector;

pub(super) enum RowChange<O> {
    Insert(O),
    Delete(O),
}

/// A collector that records the rows that a table aggregate emits and retracts.
pub(super) struct Changes<O>(pub(super) Vec<RowChange<O>>);

impl<O> Collector<O> for Changes<O> {
    fn collect(&mut self, row: O) {
        self.0.push(RowChange::Insert(row));
    }
}

impl<O> RetractCollector<O> for Changes<O> {
    fn retract(&mut self, row: O) {
        self.0.push(RowChange::Delete(row));
    }
}

/// The rows that are left after a list of changes has been applied.
pub(super) struct LiveRows<O> {
    rows: Vec<O>,
    /// The first row that was deleted without being there, which breaks any law.
    absent: Option<O>,
}

impl<O> LiveRows<O> {
    pub(super) fn of(changes: Vec<RowChange<O>>, same: impl Fn(&O, &O) -> bool) -> Self {
        let (mut rows, mut absent) = (Vec::new(), None);
        for change in changes {
            match change {
                RowChange::Insert(row) => rows.push(row),
                RowChange::Delete(row) => match rows.iter().position(|other| same(other, &row)) {
                    Some(at) => drop(rows.remove(at)),
                    None => absent = absent.or(Some(row)),
                },
            }
        }
        Self { rows, absent }
    }

    /// Whether both have the same rows, in any order, and `self` has deleted no absent row.
    pub(super) fn matches(&self, other: &Self, same: impl Fn(&O, &O) -> bool) -> bool {
        let mut others = Vec::from_iter(&other.rows);
        let all_pair = self.rows.iter().all(|row| {
            let at = others.iter().position(|other| same(row, other));
            at.map(|at| others.remove(at)).is_some()
        });
        all_pair && others.is_empty() && self.absent.is_none()
    }
}

impl<O: Debug> Display for LiveRows<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rows[..] {
            [] => f.write_str("no rows")?,
            [only] => write!(f, "{only:?}")?,
            rows => write!(f, "the rows {rows:?}")?,
        }
        self.absent
            .iter()
            .try_for_each(|row| write!(f, ", and retracts {row:?}, which is not there"))
    }
}
