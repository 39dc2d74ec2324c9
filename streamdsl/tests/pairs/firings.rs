//! What follows a window that fires more than once.

use streamdsl::ErrorKind;
use streamdsl::builder::{Plan, Stream};
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};
use streamdsl::time::{Repeated, TimeMarker, Timed, Untimed};
use streamdsl::window::{Action, Trigger, TriggerContext};

use crate::support::{Event, SETTINGS, assert_says, at, failure, run};

/// A key and its number of records.
type Count = (char, usize);

fn count_of<W>(key: &char, _window: W, events: &[Event]) -> Count {
    (*key, events.len())
}

/// Each minute's counts, given every 10 s.
fn early_counts<'a>(
    events: Stream<'a, Event, Untimed, impl Plan<'a, Event>>,
) -> Stream<'a, Count, Repeated<Timed>> {
    let keyed = events.event_time(at, ascending()).key_by(|event| event.0);
    let windows = keyed.window(tumbling(Span::from_mins(1)));
    windows
        .trigger(continuous(Span::from_secs(10)))
        .apply(count_of)
        .boxed()
}

const VIEWS: [Event; 6] = [('a', 1), ('a', 2), ('a', 3), ('a', 4), ('b', 15), ('c', 25)];

#[test]
fn top_n_ranks_the_last_firing() {
    for setting in SETTINGS {
        let (mut direct, mut mapped) = (Vec::new(), Vec::new());
        let job = stream!({
            let keyed = source(VIEWS).event_time(at, ascending()).key_by(0);
            keyed
                .window(tumbling(1min))
                .trigger(continuous(10s))
                .apply(count_of)
                .top_n(3, 1)
                .collect(&mut direct);
            source(VIEWS)
                .pipe(early_counts)
                .filter(|count| count.1 < 4)
                .map(|(key, count)| (count, key))
                .top_n(3, 0)
                .collect(&mut mapped);
        });
        run(job, setting);
        assert_eq!(direct, [(1, ('a', 4)), (2, ('b', 1)), (3, ('c', 1))]);
        assert_eq!(mapped, [(1, (1, 'b')), (2, (1, 'c'))]);
    }
}

#[test]
fn top_n_waits_for_the_allowed_lateness() {
    let views = [('a', 1), ('a', 2), ('b', 3), ('c', 70), ('b', 4), ('b', 5), ('b', 6)];
    for setting in SETTINGS {
        let (mut best, mut late) = (Vec::new(), Vec::new());
        let job = stream!({
            let (counts, too_late) = source(views.into_iter().chain([('c', 130), ('a', 7)]))
                .event_time(at, ascending())
                .key_by(0)
                .window(tumbling(1min))
                .allowed_lateness(1min)
                .apply(count_of)
                .with_late();
            counts.top_n(1, 1).collect(&mut best);
            too_late.key_by(0).sum(1).collect(&mut late);
        });
        assert_eq!(run(job, setting).late, 1);
        assert_eq!(best, [(1, ('b', 4)), (1, ('c', 1)), (1, ('c', 1))]);
        assert_eq!(late, [('a', 7)]);
    }
}

fn hourly_sum<'a>(
    counts: Stream<'a, Count, Timed, impl Plan<'a, Count>>,
) -> Stream<'a, usize, Timed> {
    let counts = counts.map(|count| count.1);
    counts.window_all(tumbling(Span::from_mins(60))).sum(|n| n).boxed()
}

#[test]
fn the_user_chooses_which_firings_are_summed() {
    let events = [('a', 1), ('a', 2), ('a', 15)];
    for setting in SETTINGS {
        let (mut last, mut every, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        let job = stream!({
            source(events)
                .pipe(early_counts)
                .last_firing()
                .pipe(hourly_sum)
                .collect(&mut last);
            source(events)
                .pipe(early_counts)
                .every_firing()
                .pipe(hourly_sum)
                .collect(&mut every);
            source(events)
                .event_time(at, ascending())
                .key_by(0)
                .window(tumbling(1min))
                .trigger(purging(continuous(10s)))
                .apply(count_of)
                .pipe(hourly_sum)
                .collect(&mut parts);
        });
        run(job, setting);
        assert_eq!((last, every, parts), (vec![3], vec![18], vec![3]));
    }
}

#[test]
fn last_firings_pass_forks_unions_and_lookups_into_a_join() {
    for setting in SETTINGS {
        let mut pairs = Vec::new();
        let job = stream!({
            let counts = source(VIEWS).pipe(early_counts);
            let once = source([('d', 9)])
                .event_time(at, ascending())
                .key_by(0)
                .window(tumbling(1min))
                .apply(count_of);
            let named = counts
                .key_by(0)
                .lookup(source([('a', 'A'), ('b', 'B'), ('c', 'C')]).key_by(0), |c, name| {
                    (name.1, c.1)
                });
            once.union(counts)
                .last_firing()
                .key_by(|count| count.0.to_ascii_uppercase())
                .interval_join(named.last_firing().key_by(0), 0s..=0s, |l, r| (r.0, l.1 + r.1))
                .collect(&mut pairs);
        });
        run(job, setting);
        pairs.sort();
        assert_eq!(pairs, [('A', 8), ('B', 2), ('C', 2)]);
    }
}

#[test]
fn merged_sessions_give_one_last_firing() {
    for setting in SETTINGS {
        let mut rows = Vec::new();
        let job = stream!({
            source([('a', 0), ('a', 16), ('b', 40), ('a', 8)])
                .event_time(at, ascending())
                .key_by(0)
                .window(session(10s))
                .allowed_lateness(1min)
                .apply(count_of)
                .last_firing()
                .collect(&mut rows);
        });
        run(job, setting);
        assert_eq!(rows, [('a', 3), ('b', 1)]);
    }
}

#[test]
fn a_global_window_gives_its_last_firing_when_the_input_ends() {
    for setting in SETTINGS {
        let mut rows = Vec::new();
        let job = stream!({
            source([('a', 0); 5].into_iter().chain([('b', 0); 2]))
                .key_by(0)
                .window(global())
                .trigger(count(2))
                .apply(count_of)
                .last_firing()
                .collect(&mut rows);
        });
        assert_eq!(run(job, setting).unfired, 1);
        assert_eq!(rows, [('a', 4), ('b', 2)]);
    }
}

#[test]
fn a_firing_that_the_clock_never_releases_is_counted() {
    let (events, rows) = (TestSource::<Event>::new(), TestSink::new());
    let job = stream!({
        source(events.clone())
            .key_by(0)
            .window(tumbling(1min).processing_time())
            .trigger(count(1))
            .apply(count_of)
            .last_firing()
            .sink(rows.clone());
    });
    let mut job = Harness::new(job).unwrap();
    job.push(&events, [('a', 0), ('a', 0)]).unwrap();
    job.advance_clock(Timestamp::from_secs(60)).unwrap();
    job.push(&events, [('a', 0); 3]).unwrap();
    assert_eq!((job.finish().unwrap().unfired, rows.take()), (3, vec![('a', 2)]));
}

#[test]
fn a_held_firing_survives_a_restore() {
    let (events, rows) = (TestSource::<Event>::new(), TestSink::new());
    let job = |events: &TestSource<Event>| {
        stream!({
            source(events.clone())
                .event_time(at, ascending())
                .key_by(0)
                .window(tumbling(10s))
                .allowed_lateness(1min)
                .apply(count_of)
                .last_firing()
                .sink(rows.clone());
        })
    };
    let mut first = Harness::new(job(&events)).unwrap();
    first.push(&events, [('a', 1), ('b', 20), ('a', 2)]).unwrap();
    let (snapshot, events) = (first.snapshot().unwrap(), TestSource::new());
    let mut second = Harness::restore(job(&events), &snapshot).unwrap();
    assert_eq!(rows.take(), []);
    second.push(&events, [('b', 70)]).unwrap();
    assert_eq!(rows.take(), [('a', 2)]);
}

#[test]
fn branches_must_agree_on_the_firings() {
    let error = failure(stream!({
        let counts = source(VIEWS).pipe(early_counts);
        counts.top_n(1, 1).for_each(drop);
        counts.for_each(drop);
    }));
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_says(error, "another takes every firing");
}

#[test]
fn top_n_refuses_rows_that_are_not_one_windows_results() {
    for (case, why) in ["sessions end", "different windows", "is purged"]
        .into_iter()
        .enumerate()
    {
        let error = failure(stream!({
            let keyed = source(VIEWS).event_time(at, ascending()).key_by(0);
            if case == 0 {
                let gaps = session(10s);
                keyed.window(gaps).apply(count_of).boxed().top_n(1, 1).for_each(drop);
            } else if case == 1 {
                let hours = keyed.window(tumbling(1h)).apply(count_of);
                keyed
                    .window(tumbling(1min))
                    .apply(count_of)
                    .union(hours)
                    .top_n(1, 1)
                    .for_each(drop);
            } else {
                let parts = keyed
                    .window(tumbling(1min))
                    .trigger(purging(count(2)))
                    .apply(count_of);
                parts.top_n(1, 1).for_each(drop);
            }
        }));
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_says(error, why);
    }
}

#[test]
fn the_parts_of_a_purged_window_are_ranked_on_request() {
    let mut best = Vec::new();
    let job = stream!({
        source(VIEWS)
            .event_time(at, ascending())
            .key_by(0)
            .window(tumbling(1min))
            .trigger(purging(count(2)))
            .apply(count_of)
            .every_firing()
            .top_n(3, 1)
            .collect(&mut best);
    });
    run(job, SETTINGS[1]);
    assert_eq!(best, [(1, ('a', 2)), (2, ('a', 2))]);
}

#[table_aggregate(input = Count, top = 1, by = views)]
struct Longest {
    #[value(|count| count.1)]
    views: usize,
}

#[test]
fn sessions_are_ranked_in_a_common_window() {
    let mut best = Vec::new();
    let job = stream!({
        source(VIEWS)
            .event_time(at, ascending())
            .key_by(0)
            .window(session(10s))
            .apply(count_of)
            .window_all(tumbling(1h))
            .flat_aggregate(Longest, |_, _, longest| longest.views)
            .collect(&mut best);
    });
    run(job, SETTINGS[1]);
    assert_eq!(best, [4]);
}

struct Flush;

impl<W> Trigger<Event, W> for Flush {
    type State = ();

    fn on_record(
        &self,
        _: &Event,
        _: Timestamp,
        _: &mut Option<()>,
        _: &mut TriggerContext<'_, W>,
    ) -> Result<Action, BoxError> {
        Ok(Action::FireAndPurge)
    }
}

#[test]
fn a_last_firing_that_would_lack_purged_records_stops_the_job() {
    let error = failure(stream!({
        let keyed = source(VIEWS).event_time(at, ascending()).key_by(0);
        keyed
            .window(tumbling(1min))
            .trigger(Flush)
            .apply(count_of)
            .last_firing()
            .for_each(drop);
    }));
    assert_says(error, "fired again after its trigger purged it");
}

/// It compiles only for a stream without timestamps.
fn untimed<'a, T: 'static>(rows: Stream<'a, T, Untimed, impl Plan<'a, T>>) -> Stream<'a, T> {
    rows.boxed()
}

/// A piece for any time may keep state, and join a stream with itself.
fn twice<'a, M: TimeMarker>(events: Stream<'a, Event, M>) -> Stream<'a, Event, M> {
    events
        .clone()
        .union(events)
        .key_by(|event| event.0)
        .reduce(|_, next| next)
        .boxed()
}

#[test]
fn the_rows_of_a_count_window_take_timestamps_of_their_own() {
    let mut rows = Vec::new();
    let job = stream!({
        source([('a', 1), ('a', 2), ('a', 61), ('a', 62)])
            .event_time(at, ascending())
            .key_by(0)
            .count_window(2)
            .max(1)
            .pipe(untimed)
            .pipe(twice)
            .event_time(at, ascending())
            .window_all(tumbling(1min))
            .apply(|_, _, all| all.to_vec())
            .collect(&mut rows);
    });
    run(job, SETTINGS[0]);
    assert_eq!(rows, [[('a', 2); 2], [('a', 62); 2]]);
}
