//! `hot_items_file` and `hot_items_late`, with no hash table for records that are on time. A pane's items
//! are sorted when it closes. A window is the one before it, merged with the pane that enters and the
//! one that leaves, so it is always in the order of its rows.

use bench::{HOT_PANES, HOT_SLIDE};
use rustc_hash::FxHashMap;

use crate::for_each_behavior;
use crate::output::{Formatted, Output};

const LATENESS: i64 = 60_000;

/// Items in ascending order, each with a count, or with a change of one.
type Counts = Vec<(i64, i32)>;

#[derive(Default)]
struct HotItems {
    /// The greatest timestamp so far, and the start of its pane, where the last window to fire ended.
    now: i64,
    start: i64,
    open: Vec<i64>,
    /// Views that have come for the pane before the open one. None is further behind.
    late: FxHashMap<i64, i32>,
    /// The last window to fire, and its panes.
    window: Counts,
    panes: [Counts; HOT_PANES],
    spare: Counts,
}

/// A radix sort, with a pass for each byte that is in use.
fn sort(items: &mut Vec<i64>) {
    let bits = 64 - items.iter().fold(0, |all, item| all | item).leading_zeros();
    let mut sorted = vec![0; items.len()];
    for shift in (0..bits).step_by(8) {
        let byte = |item: i64| usize::from((item >> shift) as u8);
        let mut places = [0u32; 256];
        items.iter().for_each(|&item| places[byte(item)] += 1);
        places
            .iter_mut()
            .fold(0, |before, place| before + std::mem::replace(place, before));
        for &item in items.iter() {
            sorted[places[byte(item)] as usize] = item;
            places[byte(item)] += 1;
        }
        std::mem::swap(items, &mut sorted);
    }
}

fn count_runs(sorted: &[i64]) -> Counts {
    let mut counts = vec![(0, 0); sorted.len() + 1];
    let (mut at, mut count) = (0, 0);
    for (i, &item) in sorted.iter().enumerate() {
        let is_last = sorted.get(i + 1) != Some(&item);
        count += 1;
        counts[at] = (item, count);
        at += usize::from(is_last);
        count *= i32::from(!is_last);
    }
    counts.truncate(at);
    counts
}

/// `a + sign * b`, without the items that come to zero. It has no branch that depends on the data.
fn merge(a: &[(i64, i32)], sign: i32, b: &[(i64, i32)]) -> Counts {
    let mut sum = vec![(0, 0); a.len() + b.len()];
    let (mut i, mut j, mut len) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        let (from_a, from_b) = (a[i].0 <= b[j].0, b[j].0 <= a[i].0);
        let count = a[i].1 * i32::from(from_a) + sign * b[j].1 * i32::from(from_b);
        sum[len] = (a[i].0.min(b[j].0), count);
        len += usize::from(count != 0);
        i += usize::from(from_a);
        j += usize::from(from_b);
    }
    sum.truncate(len);
    sum.extend(&a[i..]);
    sum.extend(b[j..].iter().map(|&(item, count)| (item, sign * count)));
    sum
}

impl HotItems {
    /// Fires the windows that end no later than `time`.
    #[cold]
    fn advance(&mut self, time: i64, out: &mut Output) {
        let to = time / HOT_SLIDE;
        for pane in (self.start / HOT_SLIDE..to).take(HOT_PANES) {
            sort(&mut self.open);
            let entering = count_runs(&self.open);
            self.open.clear();
            let mut changes = merge(&entering, -1, &self.panes[pane as usize % HOT_PANES]);
            self.panes[pane as usize % HOT_PANES] = entering;
            if !self.late.is_empty() {
                let mut late = Counts::from_iter(self.late.drain());
                late.sort_unstable();
                let before = &mut self.panes[(pane as usize - 1) % HOT_PANES];
                (*before, changes) = (merge(before, 1, &late), merge(&changes, 1, &late));
            }
            self.fire(&changes, (pane + 1) * HOT_SLIDE, out);
        }
        self.start = to * HOT_SLIDE;
    }

    /// Moves the window on and writes it. Most of its rows lie in runs between two changes.
    #[inline(never)]
    fn fire(&mut self, changes: &[(i64, i32)], end: i64, out: &mut Output) {
        let (old, mut new) = (std::mem::take(&mut self.window), std::mem::take(&mut self.spare));
        new.resize(old.len() + changes.len() + 4, (0, 0));
        let (mut at, mut len) = (0, 0);
        for &(item, change) in changes {
            // Four at a time, so that a short run takes no unpredictable branch.
            while let Some(four) = old.get(at..at + 4) {
                new[len..len + 4].copy_from_slice(four);
                let run = four.iter().filter(|row| row.0 < item).count();
                (at, len) = (at + run, len + run);
                if run < 4 {
                    break;
                }
            }
            while old.get(at).is_some_and(|row| row.0 < item) {
                new[len] = old[at];
                (at, len) = (at + 1, len + 1);
            }
            let (next, count) = old.get(at).copied().unwrap_or((!item, 0));
            new[len] = (item, count * i32::from(next == item) + change);
            at += usize::from(next == item);
            len += usize::from(new[len].1 != 0);
        }
        new.truncate(len);
        new.extend(&old[at..]);

        let end = Formatted::<13>::new(&format!("{end:013}"));
        let (mut width, mut limit) = (1, 10u64);
        for &(item, count) in &new {
            while item as u64 >= limit {
                (width, limit) = (width + 1, limit * 10);
            }
            out.row(|row| row.int_of_width(item, width).formatted(&end).small_int(count as u32));
        }
        (self.window, self.spare) = (new, old);
    }

    /// Counts a view in the last window, which fires again if it is still kept, and in the later ones.
    #[cold]
    fn add_late(&mut self, item: i64, out: &mut Output) {
        let late = self.late.entry(item).or_default();
        *late += 1;
        if self.now < self.start + LATENESS {
            let on_time = self
                .window
                .binary_search_by_key(&item, |row| row.0)
                .map_or(0, |at| self.window[at].1);
            out.row(|row| row.int(item).int(self.start).int((on_time + *late).into()));
        }
    }
}

pub fn run(path: &str, out: &mut Output) {
    let mut job = HotItems::default();
    for_each_behavior(path, |r| {
        if r.time >= job.start + HOT_SLIDE {
            job.advance(r.time, out);
        }
        job.now = job.now.max(r.time);
        if r.time >= job.start {
            job.open.push(r.item);
            job.open.truncate(job.open.len() - usize::from(!r.is_pv));
        } else if r.is_pv {
            job.add_late(r.item, out);
        }
    });
    job.advance(job.start + HOT_PANES as i64 * HOT_SLIDE, out);
}
