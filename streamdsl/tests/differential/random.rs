//! Draws a case from a seed. Spans are short, so that records often fall exactly on a boundary.

use fastrand::Rng;

use crate::case::*;
use crate::record::{Name, Rec};

pub fn case(seed: u64) -> Case {
    let mut random = Rng::with_seed(seed);
    // A long input fills the buffers between stages, and grows the tables of keys.
    let records = if random.u8(..20) == 0 { random.usize(300..600) } else { random.usize(..90) };
    let span = 2 * records as i64;
    let start = match random.u8(..8) {
        0 => i64::MIN,
        1 => i64::MAX - span,
        2 => 1_700_000_000_000,
        _ => -span / 2,
    };
    let has_calendar = (-span..=1_700_000_000_000).contains(&start);
    let mut draw = Draw { random, has_calendar };
    Case {
        input: draw.input(records, start),
        second_source_from: draw.sometimes(8, |draw| draw.random.usize(..=records)),
        delay: draw.delay(),
        stages: draw.stages(1, 4, 2),
    }
}

struct Draw {
    random: Rng,
    /// Whether the times are of years that a calendar has.
    has_calendar: bool,
}

impl Draw {
    fn one_of<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.random.choice(choices).expect("there is a choice")
    }

    fn sometimes<T>(&mut self, one_in: u8, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.random.u8(..one_in) == 0).then(|| draw(self))
    }

    fn input(&mut self, records: usize, mut now: i64) -> Vec<Rec> {
        let (keys, disorder) = (self.keys(), self.one_of([0, 3, 10, 30]));
        let record = |number| {
            let pause = if self.random.u8(..25) == 0 { 40 } else { self.random.i64(0..4) };
            now = now.saturating_add(pause);
            let behind = self.sometimes(3, |draw| draw.random.i64(0..=disorder));
            let key = Name::pick(self.random.u32(..), keys);
            Rec::new(&key, now.saturating_sub(behind.unwrap_or(0)), (number, self.random.u16(..)))
        };
        (0..records).map(record).collect()
    }

    fn keys(&mut self) -> u32 {
        self.one_of([1, 3, 4, 7, 10, 40])
    }

    fn delay(&mut self) -> i64 {
        self.one_of([0, 0, 1, 4, 12, 40])
    }

    fn span(&mut self) -> i64 {
        self.one_of([1, 2, 3, 5, 6, 10, 12, 25])
    }

    fn threshold(&mut self) -> f64 {
        self.one_of([0.0, 0.5, 2.0, 100.0])
    }

    fn stages(&mut self, least: usize, most: usize, forks: u8) -> Vec<Stage> {
        (0..self.random.usize(least..=most))
            .map(|_| self.stage(forks))
            .collect()
    }

    /// `forks` is how deeply forks may still nest.
    fn stage(&mut self, forks: u8) -> Stage {
        match self.random.u8(..if forks > 0 { 32 } else { 26 }) {
            0 => Stage::Filter,
            1 => Stage::FlatMap,
            2 => Stage::Rekey { keys: self.keys() },
            3 => Stage::Retime { delay: self.delay() },
            4 => Stage::Tap,
            5 | 6 => Stage::Rolling(self.rolling_function()),
            7..=15 => Stage::Window(self.windowing()),
            16 => Stage::TopN(Ranking {
                geometry: self.geometry(),
                lateness: self.sometimes(3, Self::delay),
                places: self.random.usize(1..4),
                least: self.random.bool(),
                is_fused: self.random.bool(),
            }),
            17 => Stage::CountWindow {
                size: self.random.u64(1..5),
                every: self.sometimes(2, |draw| draw.random.u64(1..5)),
                function: self.basic(),
            },
            18 => Stage::DistinctBy { limit: self.span() },
            19 => Stage::Deadband {
                threshold: self.threshold(),
                time_to_live: self.sometimes(2, Self::span),
            },
            20 => Stage::InTimeOrder,
            21 | 22 => Stage::Process { time_to_live: self.sometimes(2, Self::span) },
            23 => Stage::Lookup { keys: self.keys() },
            24 | 25 => self.table(),
            _ => Stage::Fork {
                left: self.stages(0, 2, forks - 1),
                right: self.stages(0, 2, forks - 1),
                meeting: self.meeting(),
            },
        }
    }

    fn rolling_function(&mut self) -> Function {
        use Function::*;
        self.one_of([Totals, Extremes, Ends, Sum, Min, MaxByLast])
    }

    fn basic(&mut self) -> Basic {
        self.one_of([Basic::Listing, Basic::Listing, Basic::MaxByLast])
    }

    fn geometry(&mut self) -> Geometry {
        let slide = self.span();
        let size = if self.random.u8(..3) == 0 { slide } else { self.span().min(6 * slide) };
        let offset = self.sometimes(2, |draw| draw.random.i64(1 - slide..slide));
        Geometry { size, slide, offset: offset.unwrap_or(0) }
    }

    fn assigner(&mut self) -> Assigner {
        if self.random.u8(..3) == 0 {
            Assigner::Session { gap: self.span() }
        } else {
            Assigner::Aligned(self.geometry())
        }
    }

    fn windowing(&mut self) -> Windowing {
        use Function::*;
        let (assigner, function) = (self.assigner(), self.basic());
        match self.random.u8(..20) {
            0 => Windowing::Plain(Assigner::SessionBy, function.into()),
            1 if self.has_calendar => Windowing::Plain(Assigner::CalendarDay, function.into()),
            2 => {
                Windowing::Global { threshold: self.threshold(), keep_last: self.span(), function }
            }
            3..=8 => {
                let trigger = self.trigger(assigner);
                let takes_last = !trigger.purges() && self.random.bool();
                Windowing::Triggered {
                    assigner,
                    lateness: self.delay(),
                    trigger,
                    function,
                    takes_last,
                }
            }
            9..=11 => {
                let count = self.sometimes(2, |draw| draw.random.u64(1..4));
                Windowing::Evicted { assigner, count, evictor: self.evictor(), function }
            }
            _ => {
                let functions =
                    [Totals, Totals, Extremes, Extremes, Ends, Sum, Min, Listing, Podium];
                Windowing::Plain(assigner, self.one_of(functions))
            }
        }
    }

    fn trigger(&mut self, assigner: Assigner) -> Trigger {
        let purges = self.random.bool();
        match self.random.u8(..6) {
            0 => Trigger::Count { records: self.random.u64(1..4), purges },
            1 | 2 => Trigger::Continuous { interval: self.span().max(2), purges },
            3 if matches!(assigner, Assigner::Aligned(_)) => {
                Trigger::Delta { threshold: self.threshold() }
            }
            _ => Trigger::AtEnd,
        }
    }

    fn evictor(&mut self) -> Evictor {
        match self.random.u8(..4) {
            0 => Evictor::Count(self.random.u64(..4)),
            1 => Evictor::CountAfter(self.random.u64(..4)),
            2 => Evictor::Last(self.span()),
            _ => Evictor::Within(self.threshold()),
        }
    }

    fn meeting(&mut self) -> Meeting {
        match self.random.u8(..7) {
            0 | 1 => Meeting::Union,
            2 => Meeting::Connect,
            3 | 4 => {
                let lower = self.random.i64(-8..4);
                let upper = lower + self.random.i64(0..10);
                Meeting::IntervalJoin { lower, upper, keeps_left: self.random.bool() }
            }
            5 => Meeting::WindowJoin(self.geometry()),
            _ => Meeting::Lookup,
        }
    }

    fn table(&mut self) -> Stage {
        let groupings = [Grouping::Totals, Grouping::Extremes, Grouping::Podium];
        let (first, second) = (self.one_of(groupings), self.sometimes(2, |d| d.one_of(groupings)));
        let output = match second.unwrap_or(first) {
            Grouping::Podium => self.one_of([Changes::All, Changes::Net]),
            _ => self.one_of([Changes::All, Changes::Net, Changes::Upserts]),
        };
        Stage::Table { first, second, output }
    }
}
