//! `view_buy_join`: each side is a ring of records in their order of arrival, chained by the hash of the
//! user as in zlib. Nothing is ever deleted: a walk along a chain stops at the first expired record.

use std::collections::VecDeque;
use std::hint::black_box;

use bench::input::Behavior;

use crate::for_each_behavior;
use crate::output::Output;

const RANGE: i64 = 600_000;

#[derive(Clone, Copy, Default)]
struct Link {
    user: i64,
    item: i64,
    /// The number of the previous record with this hash.
    previous: usize,
}

/// Records are numbered from 1. Those in `oldest..next` are live.
struct Side {
    ring: Vec<Link>,
    heads: Vec<usize>,
    oldest: usize,
    next: usize,
    /// Each timestamp, with the number of its first record.
    times: VecDeque<(i64, usize)>,
}

impl Side {
    fn new() -> Self {
        Side {
            ring: vec![Link::default(); 1024],
            heads: vec![0; 1024],
            oldest: 1,
            next: 1,
            times: VecDeque::new(),
        }
    }

    #[inline(always)]
    fn bucket(&self, user: i64) -> usize {
        ((user as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (self.heads.len() - 1)
    }

    #[inline(always)]
    fn push(&mut self, user: i64, item: i64) {
        if self.next - self.oldest == self.ring.len() {
            self.grow();
        }
        let (bucket, mask) = (self.bucket(user), self.ring.len() - 1);
        let previous = std::mem::replace(&mut self.heads[bucket], self.next);
        self.ring[self.next & mask] = Link { user, item, previous };
        self.next += 1;
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.ring.len();
        let old = std::mem::replace(&mut self.ring, vec![Link::default(); 2 * len]);
        self.heads = vec![0; 2 * len];
        for number in self.oldest..std::mem::replace(&mut self.next, self.oldest) {
            self.push(old[number % len].user, old[number % len].item);
        }
    }

    /// Appends the user's items, newest first.
    #[inline(always)]
    fn find(&self, user: i64, items: &mut Vec<i64>) {
        let mut number = self.heads[self.bucket(user)];
        while number >= self.oldest {
            let link = self.ring[number & (self.ring.len() - 1)];
            if link.user == user {
                items.push(link.item);
            }
            number = link.previous;
        }
    }

    /// Brings into the cache what `records` will need. It follows the chains of all the buys in step,
    /// so that their misses overlap.
    fn warm(&self, records: &[Behavior], chains: &mut Vec<usize>) {
        chains.resize(records.len(), 0);
        let mut live = 0;
        for r in records {
            chains[live] = self.heads[self.bucket(r.user)];
            live += usize::from(!r.is_pv);
        }
        while live > 0 {
            for i in 0..std::mem::take(&mut live) {
                let number = chains[i];
                chains[live] = black_box(self.ring[number & (self.ring.len() - 1)]).previous;
                live += usize::from(number >= self.oldest);
            }
        }
    }

    /// Starts the records at `now`, and forgets those more than `keep` before it.
    fn advance(&mut self, now: i64, keep: i64) {
        self.times.push_back((now, self.next));
        while self.times[0].0 < now - keep {
            self.times.pop_front();
        }
        self.oldest = self.times[0].1;
    }
}

struct Join {
    views: Side,
    buys: Side,
    chains: Vec<usize>,
    partners: Vec<i64>,
}

impl Join {
    /// Takes the records of one timestamp.
    #[inline(never)]
    fn push_all(&mut self, records: &mut Vec<Behavior>, out: &mut Output) {
        let Some(first) = records.first() else { return };
        self.views.advance(first.time, RANGE);
        self.buys.advance(first.time, 0);
        self.views.warm(records, &mut self.chains);
        for r in records.drain(..) {
            if r.is_pv {
                self.buys.find(r.user, &mut self.partners);
                while let Some(bought) = self.partners.pop() {
                    out.row(|row| row.int(r.user).int(r.item).int(bought));
                }
                self.views.push(r.user, r.item);
            } else {
                self.views.find(r.user, &mut self.partners);
                while let Some(viewed) = self.partners.pop() {
                    out.row(|row| row.int(r.user).int(viewed).int(r.item));
                }
                self.buys.push(r.user, r.item);
            }
        }
    }
}

pub fn run(path: &str, out: &mut Output) {
    let mut join =
        Join { views: Side::new(), buys: Side::new(), chains: Vec::new(), partners: Vec::new() };
    let (mut waiting, mut now) = (Vec::new(), 0);
    for_each_behavior(path, |r| {
        if r.time > now {
            join.push_all(&mut waiting, out);
            now = r.time;
        }
        waiting.push(*r);
    });
    join.push_all(&mut waiting, out);
}
