//! Reads several runs as one map.

use std::sync::Arc;

use super::{Address, Bytes, Item, Run};
use crate::base::Result;

/// A store's content at one time. It keeps its files, whatever becomes of the store.
#[derive(Clone, Default)]
pub(crate) struct View {
    /// Oldest first. A later run's item hides an earlier one's.
    pub(crate) runs: Arc<[Arc<Run>]>,
}

impl View {
    pub(crate) fn get(&self, address: Address) -> Result<Option<Bytes>> {
        for run in self.runs.iter().rev() {
            if let Some((_, value)) = run.get(address)? {
                return Ok(value);
            }
        }
        Ok(None)
    }

    /// The newest item of each address from `from` on, in order. Deletions are among them.
    pub(crate) fn scan(&self, from: Address) -> impl Iterator<Item = Result<Item>> {
        let runs = self
            .runs
            .iter()
            .rev()
            .map(|run| Cursor { rest: run.scan(from), next: None });
        let mut cursors = Vec::from_iter(runs);
        let mut has_begun = false;
        std::iter::from_fn(move || {
            if !std::mem::replace(&mut has_begun, true)
                && let Err(error) = cursors.iter_mut().try_for_each(|run| run.advance().map(drop))
            {
                return Some(Err(error));
            }
            take_least(&mut cursors).transpose()
        })
    }

    /// Each bucket's hash and value.
    pub(crate) fn buckets(&self) -> impl Iterator<Item = Result<(u32, Bytes)>> {
        self.buckets_from(Address::FIRST)
    }

    /// The same, for the buckets from this address on.
    pub(crate) fn buckets_from(&self, from: Address) -> impl Iterator<Item = Result<(u32, Bytes)>> {
        let buckets = self.scan(from).map_while(|item| match item {
            Ok((Address::Bucket(hash), value)) => Some(value.map(|value| Ok((hash, value)))),
            Ok(_) => None,
            Err(error) => Some(Some(Err(error))),
        });
        buckets.flatten()
    }
}

/// A place in one run.
struct Cursor<'r> {
    next: Option<Item>,
    rest: Box<dyn Iterator<Item = Result<Item>> + 'r>,
}

impl Cursor<'_> {
    fn address(&self) -> Option<Address> {
        self.next.as_ref().map(|&(address, _)| address)
    }

    /// Moves on, and gives the item that was next.
    fn advance(&mut self) -> Result<Option<Item>> {
        Ok(std::mem::replace(&mut self.next, self.rest.next().transpose()?))
    }
}

/// Moves all cursors past the least address, and gives the first cursor's item for it.
fn take_least(cursors: &mut [Cursor<'_>]) -> Result<Option<Item>> {
    let Some(least) = cursors.iter().filter_map(Cursor::address).min() else { return Ok(None) };
    let mut newest = None;
    for cursor in cursors.iter_mut().filter(|cursor| cursor.address() == Some(least)) {
        newest = newest.or(cursor.advance()?);
    }
    Ok(newest)
}
