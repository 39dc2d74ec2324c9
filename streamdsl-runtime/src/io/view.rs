//! The sink of `materialize`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::PoisonError;

use crate::base::{Data, Result};
use crate::checkpoint::{RestoreContext, Saved, Section};
use crate::connector::{OpenContext, Prepared, Recovery, Transactions, WriteContext, Writer};
use crate::operators::table::{Change, ChangeKind, View, shared_key};

/// Upserts with their keys, each after the number of the record that caused it.
type Upserts<K, R> = Vec<(u32, (K, Change<R>))>;

/// Applies upserts to a view, so that readers never see a part of a step or of a source's transaction.
pub(crate) struct ViewWriter<K, R, F> {
    view: View<K, R>,
    key: F,
    /// Whether the table's groups expire, so that an insertion may replace an expired group's row.
    groups_expire: bool,
    /// The rows of a checkpoint, until the job starts.
    restored: Option<Vec<R>>,
    /// The changes of the step under way.
    pending: Upserts<K, R>,
    /// What the earlier steps of an open transaction have made of each key. `None` deletes it.
    held: BTreeMap<K, Option<R>>,
}

impl<K: Ord, R, F> ViewWriter<K, R, F> {
    pub(crate) fn new(view: View<K, R>, key: F, groups_expire: bool) -> Self {
        Self {
            view,
            key,
            groups_expire,
            restored: None,
            pending: Vec::new(),
            held: BTreeMap::new(),
        }
    }

    fn hold_pending(&mut self) -> Result<()> {
        let rows = self.view.0.read().unwrap_or_else(PoisonError::into_inner);
        for (cause, (key, Change { kind, row })) in self.pending.drain(..) {
            let has_row = || {
                self.held
                    .get(&key)
                    .map_or_else(|| rows.contains_key(&key), Option::is_some)
            };
            if kind == ChangeKind::Insert && !self.groups_expire && has_row() {
                return Err(shared_key().at_row(cause));
            }
            self.held.insert(key, kind.is_add().then_some(row));
        }
        Ok(())
    }

    fn show_all(&mut self) -> Result<()> {
        let mut rows = self.view.0.write().unwrap_or_else(PoisonError::into_inner);
        for (key, row) in std::mem::take(&mut self.held) {
            match row {
                Some(row) => rows.insert(key, row),
                None => rows.remove(&key),
            };
        }
        for (cause, (key, Change { kind, row })) in self.pending.drain(..) {
            if kind == ChangeKind::Insert && !self.groups_expire && rows.contains_key(&key) {
                return Err(shared_key().at_row(cause));
            }
            if kind.is_add() {
                rows.insert(key, row)
            } else {
                rows.remove(&key)
            };
        }
        Ok(())
    }
}

impl<K: Ord + Send + Sync, R: Data + Sync, F: Fn(&R) -> K + Send> Writer<Upserts<K, R>>
    for ViewWriter<K, R, F>
{
    type Pending = ();

    fn describe(&self) -> String {
        "a view".into()
    }

    fn recovery(&self) -> Recovery {
        Recovery::Holds("the rows of a view")
    }

    fn prepare(&mut self) -> Result<Prepared<()>> {
        Saved::new(|out| {
            out.read_back_as::<(), R, R>();
            self.view.read(|rows| {
                let shown = rows.iter().filter(|(key, _)| !self.held.contains_key(key));
                let mut all = shown.map(|(_, row)| row).chain(self.held.values().flatten());
                all.try_for_each(|row| out.checked(row))
            })
        })
        .map(Prepared::state)
    }

    fn restore(&mut self, section: &Section, _context: &RestoreContext<'_>) -> Result<()> {
        let mut rows = Vec::new();
        section.each(|row| rows.push(row))?;
        if BTreeSet::from_iter(rows.iter().map(&self.key)).len() < rows.len() {
            return Err(shared_key());
        }
        self.restored = Some(rows);
        Ok(())
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        // What an earlier job left in the view is no part of this table.
        let rows = self.restored.take().into_iter().flatten();
        let mut rows = BTreeMap::from_iter(rows.map(|row| ((self.key)(&row), row)));
        if context.transactions == Transactions::Open {
            self.held.extend(
                std::mem::take(&mut rows)
                    .into_iter()
                    .map(|(key, row)| (key, Some(row))),
            );
        }
        *self.view.0.write().unwrap_or_else(PoisonError::into_inner) = rows;
        Ok(())
    }

    fn write(&mut self, batch: &mut Upserts<K, R>, context: WriteContext<'_>) -> Result<()> {
        self.pending.append(batch);
        if !context.ends_step || (self.pending.is_empty() && self.held.is_empty()) {
            return Ok(());
        }
        if context.transactions() == Transactions::Open {
            self.hold_pending()
        } else {
            self.show_all()
        }
    }
}
