//! Keeps one state for consecutive sliding windows that have had the same records.
//!
//! A trigger that ignores its window, as a count does, does the same in all such windows. Most keys have
//! few records, and then need one entry in place of one for each window. The entry belongs to the last of
//! the windows, and the earlier ones are its *twins*. They share the entry until it expires, or until a
//! record belongs to only some of them.

use super::windows::OpenWindow;
use super::work::{EntryIn, WindowWork, WindowsIn};
use crate::base::{Data, Key, Result};
use crate::dataflow::operator::Emit;
use crate::operators::window::contents::Contents;
use crate::operators::window::function::Call;
use crate::operators::window::{Assigner, Firing, TimeWindow, TriggersIn, Window, WindowFunction};
use crate::time::{Span, Timestamp};

/// The window that is so many slides before this one.
#[inline(always)]
pub(super) fn earlier<W: Window>(window: W, slides: u32, slide: Span) -> W {
    if slides == 0 {
        return window;
    }
    let TimeWindow { start, end } = window.bounds();
    let by = Span::from_millis(i64::from(slides) * slide.as_millis());
    W::from_bounds(TimeWindow { start: start - by, end: end - by })
}

/// Whether a window has its full size. One at either end of time is cut short, so its neighbours cannot be
/// worked out from it.
#[inline(always)]
fn is_whole(window: impl Window) -> bool {
    window.bounds().start > Timestamp::MIN && window.bounds().end < Timestamp::MAX
}

impl<K, T, A, Tr, Ev, F> WindowWork<'_, K, T, A, Tr, Ev, F>
where
    K: Key,
    T: Data,
    A: Assigner<T>,
    Tr: TriggersIn<T, A::Window, A::Kind>,
    Ev: Contents<T, A::Window>,
    F: WindowFunction<K, A::Window, T>,
{
    /// Whether windows can share a state. An evictor rules that out, since it is told its window and so may
    /// treat each differently.
    pub(super) const HAS_TWINS: bool = A::SLIDES && Tr::IGNORES_WINDOW && !Ev::KEEPS_RECORDS;

    /// Splits entries, so that none stands both for windows in `taking`, which take the record, and for
    /// others.
    #[inline(always)]
    pub(super) fn split_twins_around(
        &mut self,
        windows: &mut WindowsIn<K, A::Window, T, Tr, Ev, F>,
        taking: &[A::Window],
    ) {
        let (first, last) = (taking[0], taking[taking.len() - 1]);
        let slide = self.operator.assigner.slide();
        let at_start = windows.open.range_mut(first..).next();
        if let Some((&entry, open)) = at_start
            && earlier(entry, open.twins, slide) < first
        {
            let (before, count) = (earlier(first, 1, slide), slides(first, entry, slide) + 1);
            if self.has_expired(before) {
                let expired = std::mem::replace(&mut open.twins, count - 1) + 1 - count;
                self.totals.unfired += open.unfired * u64::from(expired);
            } else {
                self.split(windows, entry, before);
            }
        }
        if windows.open.last().is_none_or(|(&entry, _)| entry <= last) {
            return;
        }
        let at_end = windows.open.range(last..).next();
        if let Some((&entry, open)) = at_end
            && entry > last
            && earlier(entry, open.twins, slide) <= last
        {
            self.split(windows, entry, last);
        }
    }

    /// Gives one of an entry's twins an entry of its own, which stands for the earlier twins too.
    #[inline(never)]
    fn split(
        &mut self,
        windows: &mut WindowsIn<K, A::Window, T, Tr, Ev, F>,
        entry: A::Window,
        twin: A::Window,
    ) {
        let open = windows.open.get_mut(&entry).expect("the entry was just seen");
        let later = slides(twin, entry, self.operator.assigner.slide());
        let twins = std::mem::replace(&mut open.twins, later - 1) - later;
        let (held, trigger) = (open.held.clone(), open.trigger.clone());
        let copy = OpenWindow { held, trigger, unfired: open.unfired, twins, ..self.new_window() };
        windows.open.insert(twin, copy);
    }

    /// Opens the leading windows of `wanted` that are not open yet, as one entry with twins. If they cannot
    /// share an entry, opens only the first.
    #[inline(always)]
    pub(super) fn open_twins(
        &mut self,
        windows: &mut WindowsIn<K, A::Window, T, Tr, Ev, F>,
        wanted: &[A::Window],
    ) {
        let slide = self.operator.assigner.slide();
        let next = windows.open.range(wanted[0]..).next();
        let missing = match next.map(|(&entry, open)| earlier(entry, open.twins, slide)) {
            Some(next) => wanted.partition_point(|&window| window < next),
            None => wanted.len(),
        };
        // Windows that hold rows back cannot share an entry, since each emits its rows as it expires.
        let can_share =
            !self.totals.holds_rows && is_whole(wanted[0]) && is_whole(wanted[missing - 1]);
        let twins = if can_share { missing - 1 } else { 0 };
        let open = OpenWindow { twins: twins as u32, ..self.new_window() };
        windows.open.insert(wanted[twins], open);
    }

    /// Emits the rows of an entry's twins, which fire before the entry's own window.
    #[inline(never)]
    pub(super) fn fire_twins(
        &mut self,
        entry: &mut EntryIn<'_, K, A::Window, T, Tr, Ev, F>,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Result<()> {
        let (rules, function) = (&self.operator.rules, &self.operator.function);
        for slides in (1..=entry.open.twins).rev() {
            let window = earlier(entry.window, slides, self.operator.assigner.slide());
            let (watermark, timing) = (self.now.watermark, self.timing_of_record(window));
            let call = Call {
                key: entry.key,
                firing: Firing { window, watermark, timing },
                buffer: self.rows,
            };
            let emit = |row| out.emit(window.max_timestamp(), row);
            rules.evictor.fire(function, &mut entry.open.held, call, emit)?;
        }
        Ok(())
    }
}

/// How many slides `to` is after `from`.
#[inline(always)]
fn slides<W: Window>(from: W, to: W, slide: Span) -> u32 {
    ((to.bounds().end - from.bounds().end).as_millis() / slide.as_millis()) as u32
}
