//! A job's use of the machine's cores, and of its clock.

use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};

use crate::support::assert_has;

#[test]
#[cfg(target_os = "linux")]
fn workers_are_pinned_by_default_only_if_they_fill_the_mask() {
    /// Those of a new thread, as `0-3,8` or the like.
    fn cores() -> String {
        let read = || std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let status = std::thread::spawn(read).join().unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("Cpus_allowed_list:\t"))
            .unwrap()
            .into()
    }
    let count = |list: &str| -> usize {
        let ends =
            |range: &str| Vec::from_iter(range.split('-').map(|end| end.parse::<usize>().unwrap()));
        list.split(',')
            .map(ends)
            .map(|ends| ends[ends.len() - 1] - ends[0] + 1)
            .sum()
    };
    let seen = |set: fn(Job<'_>) -> Job<'_>, threads| {
        let mut seen = Vec::new();
        let job = stream!({
            source([()])
                .map(|()| [cores(), streamdsl::on_all_cores(cores), cores()])
                .collect(&mut seen);
        });
        set(job).threads(threads).run().unwrap();
        seen.remove(0).map(|list| count(&list))
    };
    let all = count(&cores());
    assert_eq!(seen(|job| job, all.min(256)), if all > 256 { [all; 3] } else { [1, all, 1] });
    assert_eq!(seen(|job| job, 1), [all; 3]);
    assert_eq!(seen(|job| job.pin(true), 1), [1, all, 1]);
    assert_eq!(seen(|job| job.pin(false), all.min(256)), [all; 3]);
}

/// Gives the end of each 10 s that has had records.
fn windows(input: &TestSource<()>, ends: &TestSink<i64>) -> Job<'static> {
    stream!({
        source(input.clone())
            .window_all(tumbling(10s).processing_time())
            .apply(|_, window, _| window.end().as_secs())
            .sink(ends.clone());
    })
}

/// A record at each of these seconds by the clock.
fn tick(test: &mut Harness<'_>, input: &TestSource<()>, seconds: impl IntoIterator<Item = i64>) {
    for second in seconds {
        test.advance_clock(Timestamp::from_secs(second)).unwrap();
        test.push(input, [()]).unwrap();
    }
}

#[test]
fn a_clock_that_is_ahead_for_a_moment_stops_no_window() {
    let (input, ends) = (TestSource::new(), TestSink::new());
    let mut test = Harness::new(windows(&input, &ends)).unwrap();
    tick(&mut test, &input, [1, 3601].into_iter().chain(2..40));
    assert_eq!(ends.take(), [10, 3610, 3620, 3630]);
    assert_has(
        test.status().report.warnings().concat(),
        "the clock has gone back to 1970-01-01T00:00:02Z",
    );

    tick(&mut test, &input, [40_001, 40_011]);
    assert_eq!(ends.take(), [3640, 40_010], "the two have met");
}

#[test]
fn a_clock_that_is_behind_for_a_moment_leaves_no_trace() {
    let (input, ends) = (TestSource::new(), TestSink::new());
    let mut test = Harness::new(windows(&input, &ends)).unwrap();
    tick(&mut test, &input, [3601, 2, 3, 3604, 3611]);
    assert_eq!(ends.take(), [3610]);
}

#[test]
fn a_step_back_across_a_restart_fires_no_window_twice() {
    let (input, ends) = (TestSource::new(), TestSink::new());
    let mut test = Harness::new(windows(&input, &ends)).unwrap();
    tick(&mut test, &input, 100..125);
    let mut test = Harness::restore(windows(&input, &ends), &test.snapshot().unwrap()).unwrap();
    tick(&mut test, &input, 100..125);
    assert_eq!(ends.take(), [110, 120, 130, 140]);
}
