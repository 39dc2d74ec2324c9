//! Sliding windows that cannot share panes, since their function depends on the records' order.
//!
//! A key's windows lie together, so a record looks its key up once. The keys of the next window are
//! kept sorted, and a firing sorts only those that the window before it did not have.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::base::{Key, Result};
use crate::operators::aggregate::Accumulate;
use crate::operators::window::geometry::Ends;
use crate::operators::window::panes::RecentPanes;
use crate::state::{KeyHash, KeyHint, KeyedState, Lookups, OrderedMap, SortedRun, Sorter};

/// One key's accumulators, by the ends of their windows.
type WindowAccumulators<Acc> = OrderedMap<i128, Acc>;

/// An accumulator for each key and window. A record is added to each of its windows.
pub(super) struct SeparateWindows<K, Acc> {
    slide: i128,
    keys: KeyedState<K, WindowAccumulators<Acc>>,
    /// How many windows all keys have together.
    windows: usize,
    pub(super) recent: RecentPanes<Ends>,
    /// The keys that were in the last window to fire and are in the next.
    continuing: SortedRun<K, KeyHash>,
    /// By a window's end, the keys that *join* at it: those that were not in the window before when they
    /// were added.
    joining: BTreeMap<i128, Sorter<K, KeyHash>>,
    spare_joining: Vec<Sorter<K, KeyHash>>,
    spare_windows: Vec<WindowAccumulators<Acc>>,
    /// During a firing, the accumulators of the group of keys that is being visited.
    due: Vec<Acc>,
    /// During a firing, whether each key of `continuing` is in the next window too.
    continues: Vec<bool>,
}

impl<K: Key, Acc> SeparateWindows<K, Acc> {
    pub(super) fn new(slide: i64) -> Self {
        Self {
            slide: slide.into(),
            keys: KeyedState::default(),
            windows: 0,
            recent: RecentPanes::default(),
            continuing: SortedRun::default(),
            joining: BTreeMap::new(),
            spare_joining: Vec::new(),
            spare_windows: Vec::new(),
            due: Vec::new(),
            continues: Vec::new(),
        }
    }

    pub(super) fn keys(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn windows(&self) -> usize {
        self.windows
    }

    #[inline(always)]
    pub(super) fn lookups(&self) -> Lookups<'_> {
        self.keys.lookups()
    }

    /// The end of the first window that a key joins.
    #[inline]
    pub(super) fn first_end(&self) -> Option<i128> {
        self.joining.first_key_value().map(|(&end, _)| end)
    }

    /// Whether any key of the last window to fire is in the next.
    pub(super) fn continues(&self) -> bool {
        !self.continuing.is_empty()
    }

    /// Each window of each key, with its end.
    pub(super) fn saved(&self) -> impl Iterator<Item = (&K, i128, &Acc)> {
        let keys = self.keys.iter();
        keys.flat_map(|(key, windows)| windows.iter().map(move |(&end, acc)| (key, end, acc)))
    }

    pub(super) fn restore(&mut self, (hint, key): (KeyHint, K), end: i128, acc: Acc) {
        let windows = self.keys.get_or_insert(hint, &key, WindowAccumulators::default).2;
        let before = windows.len();
        windows.insert(end, acc);
        self.windows += windows.len() - before;
        if windows.get(&(end - self.slide)).is_none() {
            self.joining.entry(end).or_default().push(key, hint.hash);
        }
    }

    /// Adds a record to each window from the first to the last of `ends`.
    #[inline(always)]
    pub(super) fn add<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        Ends { first, last }: Ends,
        (hint, key): (KeyHint, &K),
        record: Cow<'_, T>,
    ) {
        let Self { slide, keys, joining, spare_joining, spare_windows, .. } = self;
        // Equal keys can differ in what `Eq` ignores. Rows must show the stored key, since that one is
        // saved.
        let (_, key, windows) =
            keys.get_or_insert(hint, key, || spare_windows.pop().unwrap_or_default());
        let mut next = first;
        for (&end, acc) in windows.range_mut(first..) {
            if end != next {
                break;
            } else if end == last {
                return fold.add(acc, record);
            }
            fold.add(acc, Cow::Borrowed(&record));
            next += *slide;
        }
        if next == first && windows.get(&(first - *slide)).is_none() {
            let joining = joining
                .entry(first)
                .or_insert_with(|| spare_joining.pop().unwrap_or_default());
            joining.push(key.clone(), hint.hash);
        }
        let before = windows.len();
        while next < last {
            fold.add(windows.get_or_insert_with(next, || fold.create()), Cow::Borrowed(&record));
            next += *slide;
        }
        fold.add(windows.get_or_insert_with(last, || fold.create()), record);
        self.windows += windows.len() - before;
    }

    /// Takes out the accumulators of the window that ends at `end`, and visits them in the order of their
    /// keys.
    #[inline(always)]
    pub(super) fn fire(
        &mut self,
        end: i128,
        mut visit: impl FnMut(&K, Acc) -> Result<()>,
    ) -> Result<()> {
        self.admit(end);
        let Self { slide, keys, continuing, spare_windows, due, continues, .. } = self;
        let (mut rest, mut coming) = (continuing.iter().as_slice(), [0; Lookups::GROUP]);
        while !rest.is_empty() {
            let (group, guesses);
            ((group, rest), guesses) = (rest.split_at(rest.len().min(Lookups::GROUP)), coming);
            keys.lookups().prepare(rest, |(_, hash)| *hash, &mut coming);
            // A group's accumulators are fetched before any is used, so that their loads overlap.
            for (&(ref key, hash), guess) in group.iter().zip(guesses) {
                let slot = keys
                    .find(KeyHint { hash, guess }, key)
                    .expect("a listed key has state");
                let windows = keys.at(slot).1;
                due.push(windows.pop_first().expect("a key has a window").1);
                continues.push(windows.first().is_some_and(|(&next, _)| next == end + *slide));
                if windows.is_empty() {
                    spare_windows.extend(
                        Some(keys.remove(slot).value).filter(WindowAccumulators::has_buffer),
                    );
                }
            }
            for ((key, _), acc) in group.iter().zip(due.drain(..)) {
                visit(key, acc)?;
            }
        }
        self.windows -= continuing.len();
        let mut continues = continues.drain(..);
        continuing.scan(|_, _| Ok(continues.next() == Some(true)))
    }

    /// Adds the keys that join at `end` to those that continue.
    #[inline(never)]
    fn admit(&mut self, end: i128) {
        self.recent = RecentPanes::default();
        let Some(mut joining) = self.joining.remove(&end) else { return };
        let add_if_new = |key, hash, known: Option<&mut _>| known.is_none().then_some((key, hash));
        self.continuing.merge(joining.drain(), add_if_new);
        self.spare_joining.push(joining);
    }
}
