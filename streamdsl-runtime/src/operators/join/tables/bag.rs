//! The rows that one side of a join has for one key.

use std::cmp::Reverse;
use std::mem;

use serde::{Deserialize, Serialize};

use crate::base::{Data, Result};
use crate::state::{PagedMap, will_read_one};
use crate::values::{same, with_identity};

/// Up to this many rows are kept in a plain list, which a retraction searches. Hashing each row and keeping an
/// index costs about as much as such a search.
const FEW: usize = 1024;

/// A list is read and written whole with its key, so a key that comes back from disk has no longer one than this.
const FEW_ON_DISK: usize = 64;

/// A row as it is kept, with whatever its operator notes of it.
pub trait Kept: Data {
    type Row: Data + PartialEq;

    fn row(&self) -> &Self::Row;
}

/// Rows in their order of arrival, which is the order of a join's output. Some may be equal.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub enum Bag<E: Kept> {
    One(E),
    /// Also the form of an empty bag.
    Few(Vec<E>),
    Many(Box<Indexed<E>>),
}

/// More rows than are quick to search. Under a memory budget, most of them stay on disk.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Indexed<E: Kept> {
    /// By their numbers of arrival.
    rows: PagedMap<u64, E>,
    /// Each row's digest and number. Of equal rows, the newest is first. The newest rows are entered only when a row
    /// is looked for, so that adding one touches only the last page.
    index: PagedMap<IndexKey, ()>,
    next_number: u64,
}

type IndexKey = (u64, Reverse<u64>);

impl<E: Kept> Default for Bag<E> {
    #[inline(always)]
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl<E: Kept> Bag<E> {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Few(rows) if rows.is_empty())
    }

    /// Starts to load the end of the list, where a row is added and a search begins.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        if let Self::Few(rows) = self
            && let Some(last) = rows.last()
        {
            will_read_one(std::ptr::from_ref(last).cast::<[E; 2]>());
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, entry: E) {
        match self {
            Self::Few(rows) if rows.len() < rows.capacity().min(FEW) => rows.push(entry),
            Self::Few(rows) if rows.is_empty() => *self = Self::One(entry),
            _ => self.grow_by(entry),
        }
    }

    #[inline(never)]
    fn grow_by(&mut self, entry: E) {
        *self = match mem::take(self) {
            Self::One(first) => {
                let mut rows = Vec::with_capacity(4);
                rows.extend([first, entry]);
                Self::Few(rows)
            }
            Self::Few(mut rows) => {
                rows.push(entry);
                if rows.len() > FEW {
                    Self::Many(Indexed::of(rows).into())
                } else {
                    Self::Few(rows)
                }
            }
            Self::Many(mut many) => {
                many.push(entry);
                Self::Many(many)
            }
        };
    }

    /// For rows that have just been read under a memory budget, and are likely to go back to disk.
    pub(super) fn page_if_long(&mut self) {
        if let Self::Few(rows) = self
            && rows.len() > FEW_ON_DISK
        {
            *self = Self::Many(Indexed::of(mem::take(rows)).into());
        }
    }

    /// Removes the newest copy of `row`. `is_expected` says that there should be one, and so is worth a long
    /// search.
    #[inline(always)]
    pub(super) fn remove(&mut self, row: &E::Row, is_expected: bool) -> Option<E> {
        match self {
            Self::One(only) if same(only.row(), row) => self.take_only(),
            Self::One(_) => None,
            Self::Few(rows) => {
                // `same` differs only for a row that holds a NaN, and would slow the search for any other.
                let at = rows.iter().rposition(|kept| kept.row() == row);
                let at = at.or_else(|| rows.iter().rposition(|kept| same(kept.row(), row)))?;
                let removed = rows.remove(at);
                self.shrink();
                Some(removed)
            }
            Self::Many(many) => {
                many.complete_index();
                let removed = many.take(many.find(row, is_expected)?);
                self.shrink();
                removed
            }
        }
    }

    pub(super) fn oldest(&self) -> Option<&E> {
        match self {
            Self::One(only) => Some(only),
            Self::Few(rows) => rows.first(),
            Self::Many(many) => many.rows.first().map(|(_, entry)| entry),
        }
    }

    /// Removes rows from the oldest on, for as long as they are `due`.
    pub(super) fn remove_oldest_while(&mut self, due: impl Fn(&E) -> bool) {
        match self {
            Self::One(only) if due(only) => *self = Self::default(),
            Self::One(_) => {}
            Self::Few(rows) => drop(rows.drain(..rows.iter().take_while(|row| due(row)).count())),
            Self::Many(many) => {
                while let Some((&number, _)) = many.rows.first().filter(|(_, entry)| due(entry)) {
                    many.take(number);
                }
            }
        }
        self.shrink();
    }

    #[inline(always)]
    pub(super) fn try_for_each(&self, mut visit: impl FnMut(&E) -> Result<()>) -> Result<()> {
        let rows = match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::Few(rows) => rows,
            Self::Many(many) => return many.try_for_each(&mut visit),
        };
        for entry in rows {
            visit(entry)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn take_only(&mut self) -> Option<E> {
        if let Self::One(only) = mem::take(self) { Some(only) } else { None }
    }

    /// Gives back the memory of rows that have gone.
    #[inline(always)]
    fn shrink(&mut self) {
        match self {
            Self::Few(rows) if rows.capacity() > 4 * rows.len() + 16 => {
                rows.shrink_to(2 * rows.len());
            }
            Self::Many(many) if many.rows.len() <= FEW_ON_DISK / 2 => {
                *self = Self::Few(many.to_vec())
            }
            _ => {}
        }
    }
}

/// A hash that is the same for equal rows, on every machine and in every release.
fn digest(row: &impl Serialize) -> u64 {
    with_identity(row, |identity, _| xxhash_rust::xxh3::xxh3_64(identity))
}

fn index_key(entry: &impl Kept, number: u64) -> IndexKey {
    (digest(entry.row()), Reverse(number))
}

impl<E: Kept> Indexed<E> {
    #[cold]
    fn of(rows: Vec<E>) -> Self {
        let mut all =
            Self { rows: PagedMap::default(), index: PagedMap::default(), next_number: 0 };
        rows.into_iter().for_each(|entry| all.push(entry));
        all
    }

    #[cold]
    fn to_vec(&self) -> Vec<E> {
        self.rows.range(..).map(|(_, entry)| entry.into_owned()).collect()
    }

    fn push(&mut self, entry: E) {
        self.rows.insert(self.next_number, entry);
        self.next_number += 1;
    }

    fn complete_index(&mut self) {
        let Self { rows, index, next_number } = self;
        // No row is removed while the index lacks any, so the numbers of those have no gap.
        let first_missing = *next_number - (rows.len() - index.len()) as u64;
        if first_missing < *next_number {
            for (number, entry) in rows.range(first_missing..) {
                index.insert(index_key(&*entry, *number), ());
            }
        }
    }

    #[inline(never)]
    fn try_for_each(&self, visit: &mut impl FnMut(&E) -> Result<()>) -> Result<()> {
        self.rows.range(..).try_for_each(|(_, entry)| visit(&entry))
    }

    /// The number of the newest copy of `row`.
    ///
    /// The index misses a row whose type has changed since it was stored, as by a new field. It also misses one
    /// that is equal by a `PartialEq` which leaves something out. Only then are all rows searched.
    #[inline(never)]
    fn find(&self, row: &E::Row, is_expected: bool) -> Option<u64> {
        let digest = digest(row);
        let alike = self.index.range((digest, Reverse(u64::MAX))..=(digest, Reverse(0)));
        let is_copy =
            |number: &u64| self.rows.get(number).is_some_and(|kept| same(kept.row(), row));
        let found = alike.map(|(key, _)| key.1.0).find(is_copy);
        if found.is_some() || !(is_expected || self.has_stale_index()) {
            return found;
        }
        let mut newest_first = self.rows.range(..).rev();
        newest_first
            .find(|(_, kept)| same(kept.row(), row))
            .map(|(number, _)| *number)
    }

    /// Whether the oldest row has another digest than when it was stored.
    fn has_stale_index(&self) -> bool {
        let oldest = self.rows.first();
        oldest.is_some_and(|(&number, entry)| self.index.get(&index_key(entry, number)).is_none())
    }

    /// Removes a row, and makes the index anew if that turns out to be stale.
    #[inline(never)]
    fn take(&mut self, number: u64) -> Option<E> {
        self.complete_index();
        let (_, entry) = self.rows.remove(&number)?;
        if self.index.remove(&index_key(&entry, number)).is_none() {
            let keys = self.rows.range(..).map(|(number, entry)| index_key(&*entry, *number));
            self.index = keys.map(|key| (key, ())).collect();
        }
        Some(entry)
    }
}
