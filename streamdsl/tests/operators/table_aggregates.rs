//! `#[table_aggregate]` in both forms.

use streamdsl::prelude::*;

use crate::support::*;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Top2(Vec<i64>);

#[table_aggregate]
impl Top2 {
    fn accumulate(&mut self, value: i64) {
        self.0.insert(self.0.partition_point(|&other| other >= value), value);
    }

    fn retract(&mut self, value: i64) {
        self.0
            .remove(self.0.iter().position(|&other| other == value).unwrap());
    }

    fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&value| self.accumulate(value));
    }

    fn emit(&self, out: &mut impl Collector<(i64, u32)>) {
        self.0.iter().copied().zip(1..=2).for_each(|row| out.collect(row));
    }
}

#[test]
fn the_full_changelog_repeats_every_row_and_the_net_one_does_not() {
    let (mut full, mut net) = (Vec::new(), Vec::new());
    run(stream!({
        let top = source(events([-7, -2, -9]))
            .group_by(key)
            .flat_aggregate(Top2(value) as (value, rank))
            .map(|row| (row.value, row.rank));
        top.to_changelog_stream()
            .map(|c| format!("{}{:?}", c.kind, c.row))
            .collect(&mut full);
        top.net()
            .to_changelog_stream()
            .map(|c| format!("{}{:?}", c.kind, c.row))
            .collect(&mut net);
    }));
    let changes = "+I(-7, 1) -D(-7, 1) +I(-2, 1) +I(-7, 2)";
    assert_eq!(net.join(" "), changes);
    assert_eq!(full.join(" "), format!("{changes} -D(-2, 1) -D(-7, 2) +I(-2, 1) +I(-7, 2)"));
}

#[test]
fn a_session_merges_table_aggregates() {
    let mut rows = Vec::new();
    run(stream!({
        source([event(0, 0, 5), event(0, 10, 9), event(0, 5, 1), event(0, 40, 3)])
            .event_time(|e| at(e.time), max_delay(20ms))
            .group_by(key)
            .window(session(5ms))
            .flat_aggregate(Top2(value) as (value, rank))
            .map(|row| (row.window_end.as_millis(), row.value, row.rank))
            .collect(&mut rows);
    }));
    assert_eq!(rows, [(15, 9, 1), (15, 5, 2), (45, 3, 1)]);
}

#[test]
fn retract_is_used_over_an_updating_table() {
    let view = View::new();
    run(stream!({
        source([event(1, 0, 9), event(2, 0, 5), event(3, 0, 4), event(1, 0, -8)])
            .group_by(key)
            .aggregate(Totals)
            .group_by(all = |_| ())
            .flat_aggregate(Top2(sum) as (sum, rank))
            .materialize(&view, rank);
    }));
    assert_eq!(Vec::from_iter(view.snapshot().values().map(|row| row.sum)), [5, 4]);
}

/// The greatest value above a floor, and when it came.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Record {
    best: Option<(i64, i64)>,
    emitted: Option<(i64, i64)>,
}

struct Floor(i64);

#[table_aggregate(settings = Floor)]
impl Record {
    fn accumulate(&mut self, value: i64, time: &i64, floor: &Floor) {
        if value > self.best.map_or(floor.0, |best| best.0) {
            self.best = Some((value, *time));
        }
    }

    fn emit(&self, out: &mut impl Collector<(i64, i64)>) {
        self.best.into_iter().for_each(|row| out.collect(row));
    }

    fn emit_update(&mut self, out: &mut impl RetractCollector<(i64, i64)>) {
        if self.best != self.emitted {
            self.emitted.into_iter().for_each(|row| out.retract(row));
            self.emit(out);
            self.emitted = self.best;
        }
    }
}

#[test]
fn emit_update_replaces_the_full_changelog() {
    let mut rows = Vec::new();
    run(stream!({
        source([event(0, 1, 2), event(0, 2, 5), event(0, 3, 4), event(0, 4, 8)])
            .group_by(key)
            .flat_aggregate(Record::with(Floor(3))(value, time) as (best, since))
            .to_retract_stream()
            .map(|(is_add, row)| (is_add, row.best, row.since))
            .collect(&mut rows);
    }));
    assert_eq!(rows, [(true, 5, 2), (false, 5, 2), (true, 8, 4)]);
}

#[test]
fn a_window_needs_no_merge_and_emits_all_rows_or_none() {
    let mut rows = Vec::new();
    run(stream!({
        source([event(0, 1, 5), event(0, 2, 8), event(0, 11, 1), event(0, 21, 4)])
            .event_time(|e| at(e.time), ascending())
            .group_by(key)
            .window(tumbling(10ms))
            .flat_aggregate(Record::with(Floor(3))(value, time) as (best, since))
            .map(|row| (row.window_start, row.best, row.since))
            .collect(&mut rows);
    }));
    assert_eq!(rows, [(at(0), 8, 2), (at(20), 4, 21)]);
}

#[table_aggregate(input = Event, settings = usize, bottom = |n| *n, by = cost)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Cheapest {
    #[rank]
    place: u8,
    #[value(time)]
    when: i64,
    #[value(|e| e.value as f64 / 2.0)]
    cost: f64,
}

#[test]
fn the_struct_form_keeps_a_run_time_number_of_rows_and_breaks_ties_by_the_other_fields() {
    let cheapest = |n: usize| {
        let mut rows = Vec::new();
        run(stream!({
            source([event(0, 10, 4), event(0, 0, 9), event(0, 1, 4), event(0, 5, 1)])
                .event_time(|e| at(e.time), max_delay(20ms))
                .group_by(key)
                .window(session(5ms))
                .flat_aggregate(Cheapest::with(n))
                .map(|row| (row.place, row.when, row.cost))
                .collect(&mut rows);
        }));
        rows
    };
    let all = [(1, 5, 0.5), (2, 1, 2.0), (3, 10, 2.0), (4, 0, 4.5)];
    for n in 0..6 {
        assert_eq!(cheapest(n), all[..n.min(4)]);
    }
}

#[table_aggregate(input = (L, f64), top = N, by = score)]
#[derive(Debug, PartialEq)]
struct Leader<L: streamdsl::Data + PartialOrd, const N: usize> {
    #[value(0)]
    label: L,
    #[value(1)]
    score: f64,
}

#[test]
fn the_struct_form_can_be_generic_and_ranks_nan_last() {
    type Two = Leader<char, 2>;
    let (mut acc, mut rows) = (Two::create(&()), Vec::new());
    for input in [('a', 1.0), ('b', f64::NAN), ('c', f64::INFINITY), ('d', 2.0)] {
        Two::accumulate(&(), &mut acc, &input);
    }
    Two::emit(&(), &acc, &mut rows);
    assert_eq!(String::from_iter(rows.iter().map(|row| row.label)), "cd");
}
