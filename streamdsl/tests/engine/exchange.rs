//! What the exchange does to save work must not show: adding records up, and packing `String` keys.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use fastrand::Rng;
use streamdsl::Report;
use streamdsl::prelude::*;

use crate::support::{Event, Setting, events, file_of};

#[aggregate(input = Event)]
#[derive(Debug, PartialEq)]
struct Exact {
    #[count]
    count: u64,
    #[sum(number)]
    sum: u64,
    #[min(number)]
    least: u64,
    #[max(millis)]
    latest: i64,
}

/// Nine in ten have one key, and one in twenty is up to 150 ms behind.
fn skewed(seed: u64) -> Vec<Event> {
    let mut random = Rng::with_seed(seed);
    events((0..3000).map(|n| {
        let key = if random.u32(..10) == 0 { random.u32(1..20) } else { 0 };
        (key, n / 4 - if random.u32(..20) == 0 { random.i64(0..150) } else { 0 })
    }))
}

/// The rows, and the counts of records that are late, partly late and between windows.
fn windows(
    input: &[Event],
    (size, slide): (i64, i64),
    setting: Setting,
) -> (Vec<String>, [u64; 3]) {
    let (size, slide, mut rows) = (Span::from_millis(size), Span::from_millis(slide), Vec::new());
    let job = stream!({
        source(input.to_vec())
            .event_time(Event::at, max_delay(20ms))
            .key_by(key)
            .window(sliding(size, every = slide))
            .aggregate(Exact, |key, window, all| format!("{key} {window:?} {all:?}"))
            .collect(&mut rows);
    });
    let Report { late, partly_late, between_windows, .. } = setting.run(job.drop_late()).unwrap();
    (rows, [late, partly_late, between_windows])
}

#[test]
fn combined_records_give_the_rows_and_the_losses_of_single_ones() {
    for (seed, shape) in (0..).zip([(50, 50), (60, 20), (70, 30), (20, 50)]) {
        let input = skewed(seed);
        let expected = windows(&input, shape, Setting::SERIAL);
        assert!(expected.1[0] > 0 && expected.0.len() > 50, "{shape:?}");
        for setting in Setting::all() {
            assert_eq!(windows(&input, shape, setting), expected, "{shape:?} {setting:?}");
        }
    }
}

fn this_thread() -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(std::thread::current().id())
}

#[test]
fn hot_keys_are_added_up_by_the_worker_that_reads_them() {
    /// Its input is a key, and the thread that has read the record.
    #[aggregate(input = (u64, u64))]
    struct Stayed {
        #[sum(|record| u64::from(record.1 == this_thread()))]
        records: u64,
    }
    let (file, mut counts) = (file_of("7\n8\n9\n".repeat(7000)), Vec::new());
    let job = stream!({
        source(csv::<u64>(&file))
            .event_time(|_| Timestamp::from_millis(0), max_delay(1s))
            .map(|n| (n, this_thread()))
            .key_by(0)
            .window(tumbling(1min))
            .aggregate(Stayed, |_, _, stayed| stayed.records)
            .collect(&mut counts);
    });
    Setting { threads: 3, batch: 500 }.run(job).unwrap();
    assert_eq!(counts, [7000; 3]);
}

#[test]
fn a_panic_while_combining_is_reported_for_its_record() {
    #[aggregate(input = Event)]
    struct Fragile {
        #[sum(|e| if e.number == 1500 { panic!("no sum") } else { 1u64 })]
        sum: u64,
    }
    let outcome = |setting: Setting| {
        let mut rows = Vec::new();
        let job = stream!({
            source(events((0..3000).map(|n| (0, n))))
                .event_time(Event::at, ascending())
                .key_by(key)
                .window(tumbling(400ms))
                .aggregate(Fragile, |_, _, fragile| fragile.sum)
                .collect(&mut rows);
        });
        let error = setting.run(job).unwrap_err();
        (rows, error.position().map(|position| position.line()))
    };
    for setting in Setting::all() {
        assert_eq!(outcome(setting), (vec![400; 3], Some(1500)), "{setting:?}");
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Named {
    name: String,
    number: i64,
}

#[aggregate(input = Named)]
struct Total {
    #[sum(number)]
    sum: i64,
}

#[test]
fn string_keys_of_any_length_reach_their_state() {
    let mut random = Rng::with_seed(1);
    // The hot key at the end makes the senders start to combine.
    let name = |n| match n {
        ..1500 => "é語x".repeat(random.usize(..8)) + &"\0".repeat(random.usize(..6)),
        _ => "hot".into(),
    };
    let input = Vec::from_iter(
        (0..2500)
            .map(name)
            .zip(0..)
            .map(|(name, number)| Named { name, number }),
    );
    let (mut sums, mut running) = (BTreeMap::<String, i64>::new(), Vec::new());
    for Named { name, number } in &input {
        *sums.entry(name.clone()).or_default() += number;
        running.push((name.clone(), sums[name]));
    }
    for setting in Setting::all() {
        let (mut by_field, mut by_closure, mut mapped) = (Vec::new(), Vec::new(), Vec::new());
        let (mut windowed, mut joined) = (Vec::new(), Vec::new());
        let job = stream!({
            let all =
                source(input.clone()).event_time(|e| Timestamp::from_millis(e.number), ascending());
            all.key_by(name)
                .aggregate(Total, |name, total| (name.clone(), total.sum))
                .collect(&mut by_field);
            all.key_by(|e| e.name.clone())
                .aggregate(Total, |name, total| (name.clone(), total.sum))
                .collect(&mut by_closure);
            all.key_by(name)
                .map_values(|e| Named { name: String::new(), ..e })
                .aggregate(Total, |name, total| (name.clone(), total.sum))
                .collect(&mut mapped);
            all.key_by(name)
                .window(tumbling(1min))
                .aggregate(Total, |name, _, total| (name.clone(), total.sum))
                .collect(&mut windowed);
            all.key_by(name)
                .interval_join(all.key_by(name), 0ms..=0ms, |left, right| left.name == right.name)
                .collect(&mut joined);
        });
        setting.run(job).unwrap();
        let rolling = [by_field, by_closure, mapped];
        assert!(rolling.iter().all(|rows| *rows == running), "{setting:?}");
        assert_eq!(windowed, Vec::from_iter(sums.clone()), "{setting:?}");
        assert_eq!(joined, vec![true; input.len()], "{setting:?}");
    }
}
