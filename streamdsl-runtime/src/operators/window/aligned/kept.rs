//! The windows that have fired, and that still take late records.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::base::{Key, Result};
use crate::dataflow::operator::Emit;
use crate::state::{Entry, KeyHint, KeyedState, SortedRun, Sorter};
use crate::time::Timestamp;

/// A value for each key of a window that has fired.
pub(super) struct ByKey<K, V> {
    /// The keys of the firing at the window's end.
    pub(super) on_time: SortedRun<K, V>,
    /// The keys that a late record or a restore has added since.
    added: KeyedState<K, V>,
}

impl<K, V> Default for ByKey<K, V> {
    fn default() -> Self {
        Self { on_time: SortedRun::default(), added: KeyedState::default() }
    }
}

impl<K: Key, V> ByKey<K, V> {
    pub(super) fn len(&self) -> usize {
        self.on_time.len() + self.added.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let on_time = self.on_time.iter().map(|(key, value)| (key, value));
        on_time.chain(self.added.iter())
    }

    #[inline]
    pub(super) fn get_or_insert(
        &mut self,
        hint: KeyHint,
        key: &K,
        new: impl FnOnce() -> V,
    ) -> &mut V {
        match self.on_time.get_mut(key) {
            Some(value) => value,
            None => self.added.get_or_insert(hint, key, new).2,
        }
    }

    fn drain(&mut self) -> impl Iterator<Item = (K, V)> {
        let added = self.added.drain().flatten();
        self.on_time
            .drain()
            .chain(added.map(|Entry { key, value, .. }| (key, value)))
    }
}

/// The rows of one firing for one key.
pub(super) type FiredRows<O> = SmallVec<[O; 1]>;

/// A window that has fired, and has yet to expire.
pub(super) struct KeptWindow<K, Acc, O> {
    pub(super) accs: ByKey<K, Acc>,
    /// The rows that are held back until the window expires, in case a late firing replaces them.
    pub(super) held: ByKey<K, FiredRows<O>>,
}

impl<K, Acc, O> Default for KeptWindow<K, Acc, O> {
    fn default() -> Self {
        Self { accs: ByKey::default(), held: ByKey::default() }
    }
}

/// The *released* rows: those that were held back for windows which have now expired, with their
/// timestamps.
pub(super) type Released<K, O> = Sorter<K, (Timestamp, FiredRows<O>)>;

/// Emits one key's released rows, as a firing at `time`.
#[inline(always)]
pub(super) fn emit_released<K, O, S>(
    time: i128,
    (key, (timestamp, rows)): (K, (Timestamp, FiredRows<O>)),
    out: &mut impl Emit<K, O, S>,
) -> Result<()> {
    out.firing(time, &key);
    rows.into_iter().try_for_each(|row| out.emit(timestamp, row))
}

/// All windows that have fired and have yet to expire, by their ends.
pub(super) struct KeptWindows<K, Acc, O> {
    by_end: BTreeMap<i128, KeptWindow<K, Acc, O>>,
    /// The memory of the last window to expire.
    spare: Option<KeptWindow<K, Acc, O>>,
}

impl<K, Acc, O> Default for KeptWindows<K, Acc, O> {
    fn default() -> Self {
        Self { by_end: BTreeMap::new(), spare: None }
    }
}

impl<K: Key, Acc, O> KeptWindows<K, Acc, O> {
    #[inline]
    pub(super) fn first_end(&self) -> Option<i128> {
        self.by_end.first_key_value().map(|(&end, _)| end)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (i128, &KeptWindow<K, Acc, O>)> {
        self.by_end.iter().map(|(&end, window)| (end, window))
    }

    /// The window that ends at `end`, which is empty if it was not kept before.
    pub(super) fn window(&mut self, end: i128) -> &mut KeptWindow<K, Acc, O> {
        self.by_end
            .entry(end)
            .or_insert_with(|| self.spare.take().unwrap_or_default())
    }

    /// Frees the first window, and moves the rows that it holds back to `released`, with this `timestamp`.
    pub(super) fn expire_first(&mut self, timestamp: Timestamp, released: &mut Released<K, O>) {
        let Some((_, mut window)) = self.by_end.pop_first() else { return };
        drop(window.accs.drain());
        window
            .held
            .drain()
            .for_each(|(key, rows)| released.push(key, (timestamp, rows)));
        self.spare = Some(window);
    }
}
