//! A job for each operator that buffers. A record is its number, and those are 10 ms apart.

use std::path::PathBuf;

use streamdsl::prelude::*;

pub const SPACING: Span = Span::from_millis(10);

pub struct Input {
    pub path: PathBuf,
    pub rows: i64,
    pub delay: Span,
}

#[aggregate(input = i64)]
struct Count {
    #[count]
    count: u64,
}

#[aggregate(input = i64)]
#[derive(Clone, Serialize, Deserialize)]
struct Bulky {
    #[count_distinct]
    distinct: u64,
    #[collect]
    all: Vec<i64>,
    #[last]
    last: i64,
}

#[aggregate(input = i64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Least {
    #[min]
    least: i64,
}

/// Sets a timer for each record.
struct Echo;

impl ProcessFunction<u8, i64> for Echo {
    type State = ();
    type Output = ();

    fn on_record(
        &self,
        _: i64,
        _: &mut Option<()>,
        ctx: &mut Context<'_, u8, ()>,
    ) -> Result<(), BoxError> {
        ctx.set_timer(TimeDomain::Event, ctx.timestamp() + Span::from_hours(1));
        Ok(())
    }

    fn on_timer(
        &self,
        _: TimeDomain,
        _: Timestamp,
        _: &mut Option<()>,
        ctx: &mut Context<'_, u8, ()>,
    ) -> Result<(), BoxError> {
        ctx.collect(());
        Ok(())
    }
}

/// A job's name, and how to make it.
type Named = (&'static str, fn(Input) -> Job<'static>);

/// The operators can use the `timed` records, and the number of `rows`.
macro_rules! jobs {
    (|$timed:ident, $rows:ident| $($name:literal: [$($operators:tt)*])*) => {
        &[$(($name, |Input { path, rows: $rows, delay }| {
            let _ = $rows;
            stream!({
                let $timed = source(csv::<i64>(path))
                    .event_time(|number| Timestamp::from_millis(0) + SPACING * *number, max_delay(delay));
                $($operators)*.for_each(drop);
            })
        })),*]
    };
}

pub const JOBS: &[Named] = jobs! {
    |timed, rows|
    "interval join": [let one = timed.key_by(|_| 0u8); one.interval_join(one, 5ms..=15ms, |a, b| a + b)]
    "outer interval join": [let one = timed.key_by(|_| 0u8); one.left_interval_join(one, 5ms..=15ms, |_, b| b.is_some())]
    "window join": [let one = timed.key_by(|_| 0u8); one.window_join(one, tumbling(20ms), |_, _, a, b| a + b)]
    "one session, `apply`": [timed.key_by(|_| 0u8).window(session(15ms)).apply(|_, _, all| all.len())]
    "one session, `collect` and `count_distinct`": [timed.key_by(|_| 0u8).window(session(15ms)).aggregate(Bulky)]
    "one session, with lateness": [timed.key_by(|_| 0u8).window(session(15ms)).allowed_lateness(1s).apply(|_, _, all| all.len())]
    "one session, with an evictor": [timed.key_by(|_| 0u8).window(session(15ms)).evictor(keep_last(1000d)).apply(|_, _, all| all.len())]
    "many sessions": [timed.key_by(|_| 0u8).window(session(5ms)).aggregate(Count, |_, _, its| its.count)]
    "`keep_last`, a quarter of the input": [timed.key_by(|_| 0u8).window(global()).trigger(count(1)).evictor(keep_last(SPACING * (rows / 4))).apply(|_, _, all| all.len())]
    "`keep_count`, likewise": [timed.key_by(|_| 0u8).window(global()).trigger(count(1)).evictor(keep_count(rows as u64 / 4)).apply(|_, _, all| all.len())]
    "many tumbling windows": [timed.key_by(|_| 0u8).window(tumbling(20ms)).aggregate(Count, |_, _, its| its.count)]
    "the same, with lateness": [timed.key_by(|_| 0u8).window(tumbling(20ms)).allowed_lateness(1000d).aggregate(Count, |_, _, its| its.count)]
    "the same, with a trigger": [timed.key_by(|_| 0u8).window(tumbling(20ms)).trigger(continuous(10ms)).aggregate(Count, |_, _, its| its.count)]
    "sliding, `max_by`": [timed.key_by(|_| 0u8).window(sliding(1h, every = 1s)).max_by(|n| *n)]
    "sliding, `reduce`": [timed.key_by(|_| 0u8).window(sliding(100ms, every = 20ms)).reduce(|a, b| a ^ b)]
    "sliding, `apply`": [timed.key_by(|_| 0u8).window(sliding(100ms, every = 20ms)).apply(|_, _, all| all.len())]
    "sliding, after a burst of keys": [timed.key_by(move |n| *n * i64::from(*n < rows / 100)).window(sliding(100ms, every = 20ms)).aggregate(Count, |_, _, its| its.count)]
    "`top_n`": [timed.key_by(|n| *n % 10).window(tumbling(1s)).aggregate(Count, |key, _, its| (*key, its.count)).top_n(3, 0)]
    "`in_time_order`": [timed.key_by(|_| 0u8).in_time_order().reduce(|_, n| n)]
    "`distinct_by`": [timed.distinct_by(|_| 0u8, 5ms)]
    "timers": [timed.key_by(|_| 0u8).process(Echo)]
    "a minimum of an updating table": [timed.group_by(|n| *n / 2).aggregate(Least, |_, its| its.least).group_by(|_| 0u8).aggregate(Least, |_, its| its.least).to_changelog_stream()]
};
