//! A hierarchical timer wheel, which holds the wake-ups of a `TimedState`.

use crate::time::Timestamp;

/// How many bits of a time each level of the wheel covers.
const DIGIT_BITS: u32 = 6;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

/// Timers that are never deleted and come due in batches, in no order. Setting one takes constant
/// time, and it is moved at most once for each level.
///
/// A timer's level is the highest base-64 digit in which its time differs from the wheel's, and its
/// bucket is its own digit there.
pub struct Wheel<T> {
    /// The time that the wheel has reached, in the form that `unsigned` gives.
    now: u64,
    len: usize,
    /// For each level, a bit for each bucket that has a timer.
    occupied: [u64; LEVELS],
    buckets: Vec<Vec<(Timestamp, T)>>,
    /// Emptied buckets, kept for their memory.
    spare: Vec<Vec<(Timestamp, T)>>,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        let buckets = (0..LEVELS << DIGIT_BITS).map(|_| Vec::new()).collect();
        Self { now: 0, len: 0, occupied: [0; LEVELS], buckets, spare: Vec::new() }
    }
}

/// Maps a time to an unsigned number, such that a later time gives a greater number.
#[inline(always)]
fn unsigned(time: Timestamp) -> u64 {
    time.as_millis().cast_unsigned() ^ 1 << 63
}

impl<T> Wheel<T> {
    /// The level and the bucket of a time that is later than the wheel's.
    #[inline(always)]
    fn level_and_digit(&self, time: u64) -> (usize, usize) {
        let level = ((time ^ self.now) | 1).ilog2() / DIGIT_BITS;
        (level as usize, (time >> (level * DIGIT_BITS)) as usize % (1 << DIGIT_BITS))
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// A wheel at the same time, with no timers.
    pub(crate) fn emptied(&self) -> Self {
        Self { now: self.now, ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn has_passed(&self, time: Timestamp) -> bool {
        unsigned(time) <= self.now
    }

    /// A time no later than the first timer: the start of its bucket, or the end of time if there is none.
    #[inline]
    pub(crate) fn quiet_until(&self) -> Timestamp {
        let Some(level) = self.occupied.iter().position(|&digits| digits != 0) else {
            return Timestamp::MAX;
        };
        let (shift, digit) = (level as u32 * DIGIT_BITS, self.occupied[level].trailing_zeros());
        let start = (self.now >> shift >> DIGIT_BITS << DIGIT_BITS | u64::from(digit)) << shift;
        Timestamp::from_millis((start ^ 1 << 63).cast_signed())
    }

    /// The timers, earliest bucket first. Within a bucket they are in no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &(Timestamp, T)> {
        self.buckets.iter().flatten()
    }

    /// Sets a timer. The wheel must not have passed `time`.
    #[inline]
    pub(crate) fn set(&mut self, time: Timestamp, item: T) {
        let (level, digit) = self.level_and_digit(unsigned(time));
        let bucket = &mut self.buckets[level << DIGIT_BITS | digit];
        if bucket.is_empty() {
            *bucket = self.spare.pop().unwrap_or_default();
            self.occupied[level] |= 1 << digit;
        }
        bucket.push((time, item));
        self.len += 1;
    }

    /// Moves the wheel on to `to`, and the timers that it reaches into `due`.
    pub(crate) fn advance(&mut self, to: Timestamp, due: &mut Vec<(Timestamp, T)>) {
        if self.has_passed(to) {
            return;
        }
        let (top, top_digit) = self.level_and_digit(unsigned(to));
        self.now = unsigned(to);
        // Lowest level first, since the last bucket's timers that are not yet due move to lower levels.
        for level in 0..=top {
            let reached = if level < top { u64::MAX } else { u64::MAX >> (63 - top_digit) };
            let mut digits = self.occupied[level] & reached;
            self.occupied[level] &= !reached;
            while digits != 0 {
                let digit = digits.trailing_zeros() as usize;
                digits &= digits - 1;
                let mut bucket = std::mem::take(&mut self.buckets[level << DIGIT_BITS | digit]);
                let len = bucket.len();
                self.len -= len;
                for (time, item) in bucket.drain(..) {
                    if time <= to { due.push((time, item)) } else { self.set(time, item) }
                }
                // An oversized buffer is not reused, or every bucket would end up as large as the largest.
                if bucket.capacity() <= 4 * len + 1024 {
                    self.spare.push(bucket);
                }
            }
        }
    }
}
