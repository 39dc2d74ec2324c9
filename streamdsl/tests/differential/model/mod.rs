//! What the manual says that a pipeline gives, worked out in the plainest way and without the
//! engine. A stage takes the whole of its input as a list, keeps every record, and computes each
//! result from scratch.

mod functions;
mod joins;
mod process;
mod tables;
mod windows;

use std::collections::BTreeMap;

use crate::Outcome;
use crate::case::{Case, Function, Stage};
use crate::functions::{copies, lookup_table, paired, passes, rekeyed};
use crate::record::{Name, Rec};

/// A pipeline that multiplies its records beyond this is passed over.
const MOST_EVENTS: usize = 5_000;

#[derive(Clone)]
struct Event<T = Rec> {
    /// The place in the input of the record that caused this. The end of the input comes last.
    cause: usize,
    time: i64,
    /// With `None`, this is a watermark. Watermarks only ever advance.
    record: Option<T>,
}

type Events<T = Rec> = Vec<Event<T>>;

pub fn run(case: &Case) -> Option<Outcome> {
    let input = case.input.iter().cloned().map(Some).chain([None]).enumerate();
    let input = input.map(|(cause, record)| Event { cause, time: i64::MAX, record });
    let mut model = Model::default();
    let rows = model.stages(timed(input.collect(), case.delay), &case.stages)?;
    model.sink(&rows);
    Some(model.outcome)
}

fn timed(input: Events, delay: i64) -> Events {
    let (mut output, mut watermark) = (Vec::new(), i64::MIN);
    for Event { cause, time, record } in input {
        let reached = match record {
            Some(record) => {
                let time = record.time;
                output.push(Event { cause, time, record: Some(record) });
                time.saturating_sub(delay + 1)
            }
            None if time == i64::MAX => time,
            None => continue,
        };
        if reached > watermark {
            watermark = reached;
            output.push(Event { cause, time: watermark, record: None });
        }
    }
    output
}

/// Replaces each record by any number of rows, which have its time.
fn flat_map<T, U, I: IntoIterator<Item = U>>(
    input: Events<T>,
    mut rows: impl FnMut(T) -> I,
) -> Events<U> {
    let mut output = Vec::new();
    for Event { cause, time, record } in input {
        match record {
            Some(record) => output.extend(rows(record).into_iter().map(|row| Event {
                cause,
                time,
                record: Some(row),
            })),
            None => output.push(Event { cause, time, record: None }),
        }
    }
    output
}

/// An operator that acts on time.
trait Operator<T = Rec> {
    fn record(&mut self, time: i64, record: T, now: &mut Now);

    /// Called after the watermark has advanced.
    fn advance(&mut self, now: &mut Now);
}

/// An operator's view of time, and what it has given.
struct Now {
    watermark: i64,
    rows: Vec<(i64, Rec)>,
    late: Vec<Rec>,
}

#[derive(Default)]
struct Model {
    outcome: Outcome,
}

impl Model {
    fn sink(&mut self, rows: &Events) {
        self.outcome
            .sinks
            .push(rows.iter().filter_map(|row| row.record.clone()).collect());
    }

    /// Runs an operator. Its late records are counted, and get a sink if it `routes_late`.
    fn drive<T>(
        &mut self,
        input: Events<T>,
        mut op: impl Operator<T>,
        routes_late: bool,
    ) -> Events {
        let mut now = Now { watermark: i64::MIN, rows: Vec::new(), late: Vec::new() };
        let mut output = Vec::new();
        for Event { cause, time, record } in input {
            let is_watermark = record.is_none();
            match record {
                Some(record) => op.record(time, record, &mut now),
                None => {
                    now.watermark = time;
                    op.advance(&mut now);
                }
            }
            let rows = now.rows.drain(..);
            output.extend(rows.map(|(time, row)| Event { cause, time, record: Some(row) }));
            output.extend(is_watermark.then_some(Event { cause, time, record: None }));
        }
        self.outcome.late += now.late.len() as u64;
        if routes_late {
            self.outcome.sinks.push(now.late);
        }
        output
    }

    fn stages(&mut self, input: Events, stages: &[Stage]) -> Option<Events> {
        stages.iter().try_fold(input, |input, stage| {
            self.stage(input, stage).filter(|output| output.len() <= MOST_EVENTS)
        })
    }

    fn stage(&mut self, input: Events, stage: &Stage) -> Option<Events> {
        Some(match *stage {
            Stage::Filter => flat_map(input, |record| Some(record).filter(passes)),
            Stage::FlatMap => flat_map(input, copies),
            Stage::Rekey { keys } => flat_map(input, |record| [rekeyed(record, keys)]),
            Stage::Retime { delay } => timed(input, delay),
            Stage::Tap => {
                self.sink(&input);
                input
            }
            Stage::Rolling(function) => rolling(input, function),
            Stage::Window(windowing) => self.window(input, windowing),
            Stage::TopN(ranking) => self.top_n(input, ranking),
            Stage::CountWindow { size, every, function } => {
                self.count_window(input, size, every, function)
            }
            Stage::DistinctBy { limit } => self.drive(input, process::Distinct::new(limit), true),
            Stage::Deadband { threshold, time_to_live } => {
                self.drive(input, process::Deadband::new(threshold, time_to_live), false)
            }
            Stage::InTimeOrder => {
                rolling(self.drive(input, process::InTimeOrder::default(), true), Function::Ends)
            }
            Stage::Process { time_to_live } => {
                self.drive(input, process::Timers::new(time_to_live), false)
            }
            Stage::Fork { ref left, ref right, meeting } => {
                let left = self.stages(input.clone(), left)?;
                let right = self.stages(input, right)?;
                self.meet(left, right, meeting)?
            }
            Stage::Lookup { keys } => self.lookup(input, &lookup_table(keys)),
            Stage::Table { first, second, output } => tables::table(input, first, second, output),
        })
    }

    fn lookup(&mut self, input: Events, table: &[Rec]) -> Events {
        let mut misses = Vec::new();
        let found = flat_map(input, |record| {
            let entry = table.iter().rfind(|entry| entry.key == record.key);
            misses.extend(entry.is_none().then(|| record.clone()));
            entry.map(|entry| paired(&record, Some(entry)))
        });
        self.outcome.sinks.push(misses);
        found
    }
}

fn rolling(input: Events, function: Function) -> Events {
    let mut keys = BTreeMap::<Name, Vec<Rec>>::new();
    flat_map(input, |record| {
        let key = record.key();
        let records = keys.entry(record.key()).or_default();
        records.push(record);
        functions::rows(function, records, |result| Rec::new(&key, 0, result))
    })
}
