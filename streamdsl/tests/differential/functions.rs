//! The user's side of the pipelines: what the engine and the model both call.

use std::fmt::{self, Debug};

use streamdsl::prelude::*;

use crate::record::{Name, Rec};

#[aggregate(input = Rec)]
#[derive(Debug)]
#[expect(dead_code, reason = "the fields are read through `Debug`")]
pub struct Totals {
    #[count]
    pub records: u64,
    #[sum(whole)]
    pub sum: i128,
    #[count_distinct(real)]
    pub reals: u64,
}

#[aggregate(input = Rec)]
pub struct Extremes {
    #[min(real)]
    pub min: Option<f64>,
    #[max(real)]
    pub max: Option<f64>,
    #[mean(real)]
    pub mean: Option<f64>,
    #[max(whole)]
    pub greatest: i64,
}

/// Shows -0.0 as 0.0. The two tie, and a commutative aggregate may meet either first.
impl Debug for Extremes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reals = [self.min, self.max, self.mean].map(|real| real.map(|real| real + 0.0));
        write!(f, "{reals:?} {}", self.greatest)
    }
}

#[aggregate(input = Rec)]
#[derive(Debug)]
#[expect(dead_code, reason = "the fields are read through `Debug`")]
pub struct Ends {
    #[first(trace)]
    pub first: u32,
    #[last(real)]
    pub last: Option<f64>,
    #[min_by(real, value = trace)]
    pub least: Option<u32>,
}

#[table_aggregate(input = Rec, top = 2, by = real)]
#[derive(Debug)]
#[expect(dead_code, reason = "the fields are read through `Debug`")]
pub struct Podium {
    #[rank]
    pub rank: u8,
    pub real: Option<f64>,
    pub trace: u32,
}

pub fn passes(record: &Rec) -> bool {
    !record.trace.is_multiple_of(3)
}

pub fn copies(record: Rec) -> impl Iterator<Item = Rec> {
    (0..record.trace % 4).map(move |copy| Rec::new(&record.key, record.time, (record.trace, copy)))
}

pub fn rekeyed(record: Rec, keys: u32) -> Rec {
    Rec { key: Name::pick(record.trace >> 8, keys), ..record }
}

pub fn reading(record: &Rec) -> f64 {
    record.real.unwrap_or(f64::NAN)
}

pub fn distance(old: &Rec, new: &Rec) -> f64 {
    (reading(new) - reading(old)).abs()
}

pub fn own_gap(record: &Rec) -> i64 {
    (1 + record.trace % 12).into()
}

/// The row of an aggregate in a window from `start` to `end`.
pub fn in_window(key: &Name, [start, end]: [i64; 2], result: impl Debug) -> Rec {
    Rec::new(key, end, (start, result))
}

pub fn listed(key: &Name, window: [i64; 2], firing: (Timing, i64), records: &[Rec]) -> Rec {
    let traces = Vec::from_iter(records.iter().map(|record| record.trace));
    let time = records.last().map_or(0, |last| last.time);
    Rec::new(key, time, (window, firing, traces))
}

pub fn ranked((rank, row): (u64, Rec)) -> Rec {
    Rec::new(&row.key, row.time, (rank, row.trace))
}

pub fn paired(left: &Rec, right: Option<&Rec>) -> Rec {
    Rec::new(&left.key, left.time, (left.trace, right.map(|right| right.trace)))
}

/// Tells the two sides of a `connect` apart.
pub fn sided(record: Either<Rec, Rec>) -> Rec {
    match record {
        Either::Left(left) => left,
        Either::Right(right) => right.renewed(),
    }
}

/// A record of a lookup's table, or `None` to delete its key.
pub fn entry(record: Rec) -> Option<Rec> {
    passes(&record).then_some(record)
}

/// Some keys have two entries, of which the later counts.
pub fn lookup_table(keys: u32) -> Vec<Rec> {
    Vec::from_iter((0..keys + 2).map(|number| Rec::new(&Name::pick(number, keys), 0, number)))
}

/// A table compares rows that hold a NaN by what they serialize as, so the key has one spelling.
pub fn table_row(key: &Name, result: impl Debug) -> Rec {
    Rec::new(&key.lowercase(), 0, result)
}

pub fn second_group(row: &Rec) -> Name {
    Name::pick(row.trace, 2)
}

pub fn changed(kind: ChangeKind, row: &Rec) -> Rec {
    Rec::new(&row.key, row.time, (kind, row.trace))
}

/// What a process function does in one call.
pub enum Command {
    Emit(Rec),
    SetTimer(i64),
    DeleteTimer(i64),
}

/// What a process function knows in one call.
#[derive(Clone, Copy)]
pub struct Call<'c> {
    pub key: &'c Name,
    pub time: i64,
    pub watermark: i64,
}

/// Counts a key's records. Its timers are in the past and the future, and often set twice.
pub fn on_record(call: Call<'_>, record: &Rec, count: &mut Option<u32>) -> Vec<Command> {
    let Call { key, time, watermark } = call;
    let seen = count.unwrap_or(0) + 1;
    *count = Some(seen).filter(|_| !record.trace.is_multiple_of(11));
    let shared = (time | 3).saturating_add(4);
    let timer = match record.trace % 4 {
        0 => Command::SetTimer(time.saturating_add(i64::from(record.trace >> 28) - 4)),
        1 => Command::DeleteTimer(shared),
        _ => Command::SetTimer(shared),
    };
    vec![Command::Emit(Rec::new(key, time, (record.trace, seen, watermark))), timer]
}

/// Now and then sets another timer, which can be earlier than this one.
pub fn on_timer(call: Call<'_>, count: &mut Option<u32>) -> Vec<Command> {
    let Call { key, time, watermark } = call;
    let mut commands = vec![Command::Emit(Rec::new(key, time, ("timer", *count, watermark)))];
    if let Some(seen) = count.as_mut().filter(|seen| seen.is_multiple_of(3)) {
        *seen += 1;
        commands.push(Command::SetTimer(time.saturating_add(if *seen % 2 == 0 { -2 } else { 5 })));
    }
    commands
}
