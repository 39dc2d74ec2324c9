//! Builds a case's pipeline with the library. Each stage ends in `boxed()`, so that it is compiled once.

mod tables;
mod windows;

use streamdsl::aggregate::Aggregator;
use streamdsl::builder::{KeyedStream, Pipeline, Plan, Stream};
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;
use streamdsl::time::{Marker, TimeMarker, Timed};

use crate::case::{Case, Function, Meeting, Stage};
use crate::functions::*;
use crate::record::{Name, Rec};

type Records<'a> = Stream<'a, Rec, Timed>;
type Keyed<'a> = KeyedStream<'a, Name, Rec, Timed>;

/// Gives the job and its sinks. It calls `on_input` for each record that it reads.
pub fn build<'a>(
    case: &Case,
    on_input: impl Fn() + Send + Sync + 'a,
) -> (Job<'a>, Vec<TestSink<Rec>>) {
    let mut builder = Builder { pipeline: Pipeline::new(), sinks: Vec::new() };
    let input = match case.second_source_from.map(|from| case.input.split_at(from)) {
        Some((first, second)) => builder.source(first).followed_by(builder.source(second)).boxed(),
        None => builder.source(&case.input),
    };
    let timed = timed(input.inspect(move |_| on_input()), case.delay);
    let rows = builder.stages(timed, &case.stages);
    builder.sink(rows);
    (builder.pipeline.build(), builder.sinks)
}

fn ms(millis: i64) -> Span {
    Span::from_millis(millis)
}

fn timed<'a, M: TimeMarker>(
    records: Stream<'a, Rec, M, impl Plan<'a, Rec>>,
    delay: i64,
) -> Records<'a> {
    records
        .event_time(|record| Timestamp::from_millis(record.time), max_delay(ms(delay)))
        .boxed()
}

fn keyed(records: Records<'_>) -> Keyed<'_> {
    records.key_by(Rec::key).boxed()
}

struct Builder<'a> {
    pipeline: Pipeline<'a>,
    sinks: Vec<TestSink<Rec>>,
}

impl<'a> Builder<'a> {
    fn source(&self, records: &[Rec]) -> Stream<'a, Rec> {
        self.pipeline.source(replayable(records.to_vec())).boxed()
    }

    fn sink<M: Marker>(&mut self, rows: Stream<'a, Rec, M>) {
        let sink = TestSink::new();
        rows.sink(sink.clone());
        self.sinks.push(sink);
    }

    /// Sinks the side output, and gives the main one.
    fn main<S, M: Marker>(&mut self, (main, side): (S, Stream<'a, Rec, M>)) -> S {
        self.sink(side);
        main
    }

    fn stages(&mut self, records: Records<'a>, stages: &[Stage]) -> Records<'a> {
        stages
            .iter()
            .fold(records, |records, stage| self.stage(records, stage))
    }

    fn stage(&mut self, records: Records<'a>, stage: &Stage) -> Records<'a> {
        match *stage {
            Stage::Filter => records.filter(passes).boxed(),
            Stage::FlatMap => records.flat_map(copies).boxed(),
            Stage::Rekey { keys } => records.map(move |record| rekeyed(record, keys)).boxed(),
            Stage::Retime { delay } => timed(records, delay),
            Stage::Tap => self.main((records.clone(), records)),
            Stage::Rolling(function) => rolling(keyed(records), function),
            Stage::Window(windowing) => self.window(keyed(records), windowing),
            Stage::TopN(ranking) => windows::top_n(keyed(records), ranking),
            Stage::CountWindow { size, every, function } => {
                self.count_window(keyed(records), size, every, function)
            }
            Stage::DistinctBy { limit } => {
                self.main(records.distinct_by(Rec::key, ms(limit)).with_late())
            }
            Stage::Deadband { threshold, time_to_live: None } => {
                keyed(records).deadband(threshold, distance).boxed()
            }
            Stage::Deadband { threshold, time_to_live: Some(span) } => keyed(records)
                .expiring_deadband(threshold, distance, TimeToLive::event_time(ms(span)))
                .boxed(),
            Stage::InTimeOrder => {
                let ordered = self.main(keyed(records).in_time_order().with_late());
                rolling(ordered, Function::Ends)
            }
            Stage::Process { time_to_live } => keyed(records).process(Timers(time_to_live)).boxed(),
            Stage::Fork { ref left, ref right, meeting } => {
                let left = self.stages(records.clone(), left);
                let right = self.stages(records, right);
                self.meet(left, right, meeting)
            }
            Stage::Lookup { keys } => {
                let table = self.source(&lookup_table(keys)).key_by(Rec::key);
                let found = keyed(records).lookup(table, |left, right| paired(&left, Some(right)));
                self.main(found.with_misses())
            }
            Stage::Table { first, second, output } => tables::table(records, first, second, output),
        }
    }

    fn meet(&mut self, left: Records<'a>, right: Records<'a>, meeting: Meeting) -> Records<'a> {
        let inner = |left: &Rec, right: &Rec| paired(left, Some(right));
        match meeting {
            Meeting::Union => left.union(right).boxed(),
            Meeting::Connect => {
                let both = keyed(left).connect(keyed(right)).map_values(sided).boxed();
                both.process(Timers(None)).boxed()
            }
            Meeting::IntervalJoin { lower, upper, keeps_left: false } => keyed(left)
                .interval_join(keyed(right), ms(lower)..=ms(upper), inner)
                .boxed(),
            Meeting::IntervalJoin { lower, upper, keeps_left: true } => keyed(left)
                .left_interval_join(keyed(right), ms(lower)..=ms(upper), paired)
                .boxed(),
            Meeting::WindowJoin(geometry) => keyed(left)
                .window_join(keyed(right), windows::slides(geometry), move |_, _, l, r| inner(l, r))
                .boxed(),
            Meeting::Lookup => keyed(left)
                .lookup_with_deletes(keyed(right).map_values(entry), move |l, r| inner(&l, r))
                .boxed(),
        }
    }
}

fn rolling(keyed: Keyed<'_>, function: Function) -> Records<'_> {
    macro_rules! aggregate {
        ($aggregate:ty) => {
            keyed
                .aggregate_apply(Aggregator::<$aggregate>::new(), |key, row| Rec::new(key, 0, row))
                .boxed()
        };
    }
    match function {
        Function::Totals => aggregate!(Totals),
        Function::Extremes => aggregate!(Extremes),
        Function::Ends => aggregate!(Ends),
        Function::Sum => keyed.sum(|record| &mut record.amount).map(Rec::renewed).boxed(),
        Function::Min => keyed.min(|record| &mut record.real).map(Rec::renewed).boxed(),
        Function::MaxByLast => keyed.max_by_last(|record| record.real).map(Rec::renewed).boxed(),
        Function::Listing | Function::Podium => unreachable!("only a window has {function:?}"),
    }
}

/// The process function, with its time to live.
struct Timers(Option<i64>);

impl Timers {
    fn run(
        ctx: &mut Context<'_, Name, Rec>,
        function: impl FnOnce(Call<'_>) -> Vec<Command>,
    ) -> Result<(), BoxError> {
        let (time, watermark) = (ctx.timestamp().as_millis(), ctx.watermark().as_millis());
        let (event, at) = (TimeDomain::Event, Timestamp::from_millis);
        for command in function(Call { key: ctx.key(), time, watermark }) {
            match command {
                Command::Emit(row) => ctx.collect(row),
                Command::SetTimer(time) => ctx.set_timer(event, at(time)),
                Command::DeleteTimer(time) => ctx.delete_timer(event, at(time)),
            }
        }
        Ok(())
    }
}

impl ProcessFunction<Name, Rec> for Timers {
    type State = u32;
    type Output = Rec;

    fn on_record(
        &self,
        record: Rec,
        count: &mut Option<u32>,
        ctx: &mut Context<'_, Name, Rec>,
    ) -> Result<(), BoxError> {
        Self::run(ctx, |call| on_record(call, &record, count))
    }

    fn on_timer(
        &self,
        _: TimeDomain,
        _: Timestamp,
        count: &mut Option<u32>,
        ctx: &mut Context<'_, Name, Rec>,
    ) -> Result<(), BoxError> {
        Self::run(ctx, |call| on_timer(call, count))
    }

    fn time_to_live(&self) -> Option<TimeToLive> {
        self.0.map(|span| TimeToLive::event_time(ms(span)))
    }
}
