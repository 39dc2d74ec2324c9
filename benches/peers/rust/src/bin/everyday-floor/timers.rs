//! `timers`: one timer for each user on a wheel of seconds. A record only moves the user's deadline,
//! and a timer that finds its deadline moved sets itself again.

use std::collections::hash_map::{Entry, HashMap};

use foldhash::fast::FixedState;

use crate::for_each_behavior;
use crate::output::{Formatted, Output};

const SILENCE: i64 = 1_800_000;
const WHEEL: usize = 2048;

fn spoke(time: i64) -> usize {
    time as usize / 1000 % WHEEL
}

struct Silence {
    deadlines: HashMap<i64, i64, FixedState>,
    wheel: Vec<Vec<i64>>,
    due: Vec<i64>,
    now: i64,
}

impl Silence {
    /// Fires the timers before `to`, by time and then by user.
    #[inline(never)]
    fn advance(&mut self, to: i64, out: &mut Output) {
        while self.now < to && !self.deadlines.is_empty() {
            std::mem::swap(&mut self.due, &mut self.wheel[spoke(self.now)]);
            self.due.retain(|&user| {
                let Entry::Occupied(entry) = self.deadlines.entry(user) else { unreachable!() };
                let is_silent = *entry.get() == self.now;
                if is_silent {
                    entry.remove();
                } else {
                    self.wheel[spoke(*entry.get())].push(user);
                }
                is_silent
            });
            self.due.sort_unstable();
            let seconds = Formatted::<10>::new(itoa::Buffer::new().format(self.now / 1000));
            for user in self.due.drain(..) {
                out.row(|row| row.int(user).formatted(&seconds));
            }
            self.now += 1000;
        }
        self.now = to;
        // A sparse table makes a second probe rare, and a removal seldom leaves a tombstone.
        self.deadlines.reserve(self.deadlines.len());
    }
}

pub fn run(path: &str, out: &mut Output) {
    let mut job = Silence {
        deadlines: HashMap::default(),
        wheel: vec![Vec::new(); WHEEL],
        due: Vec::new(),
        now: 0,
    };
    for_each_behavior(path, |r| {
        let deadline = r.time + SILENCE;
        if r.time > job.now {
            // The watermark follows its record, so that record's own timer moves first.
            job.deadlines.entry(r.user).and_modify(|old| *old = deadline);
            job.advance(r.time, out);
        }
        if job.deadlines.insert(r.user, deadline).is_none() {
            job.wheel[spoke(deadline)].push(r.user);
        }
    });
    job.advance(job.now + SILENCE + 1000, out);
}
