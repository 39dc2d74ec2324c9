//! A job's plan, as text and as Mermaid.

use streamdsl::ErrorKind;
use streamdsl::io::Source;
use streamdsl::prelude::*;

use crate::support::{Event, Tally, assert_has, at};

const NONE: [Event; 0] = [];

#[aggregate(input = Event)]
struct Latest {
    #[max(1)]
    seconds: i64,
}

#[aggregate(input = Event)]
struct Recent {
    #[last(1)]
    seconds: i64,
}

/// The text, without the places in this file.
fn text(job: Job<'_>, threads: usize) -> String {
    let plan = job.threads(threads).explain().unwrap().to_string();
    let place = format!("  ({}:", file!());
    plan.lines()
        .flat_map(|line| [line.split(&place).next().unwrap(), "\n"])
        .collect()
}

fn branching() -> Job<'static> {
    stream!({
        let events = source(csv::<Event>("in.csv")).event_time(at, max_delay(2s));
        let (counts, late) = events
            .key_by(0)
            .window(tumbling(1min))
            .aggregate(Tally, |_, _, tally| tally.count)
            .id("counts")
            .with_late();
        counts.sink(csv("out.csv"));
        late.print();
        events.filter(|event| event.0 == 0).for_each(drop);
        source(0..3).map(|n| n + 1).print();
    })
}

#[test]
fn the_text_shows_forks_side_outputs_and_both_sources() {
    assert_eq!(text(branching(), 2), include_str!("branching.txt"));
}

#[test]
fn so_does_the_flowchart() {
    assert_eq!(branching().threads(2).explain().unwrap().mermaid(), include_str!("branching.mmd"));
}

#[test]
fn one_worker_has_no_exchange_and_no_merge() {
    let plan = text(branching(), 1);
    assert_has(&plan, "through a local queue");
    assert!(!plan.contains("exchange") && !plan.contains("merge"), "{plan}");
}

#[test]
fn a_fold_needs_no_merge() {
    let mut rows = 0;
    let job = stream!({
        source(NONE)
            .key_by(0)
            .sum(1)
            .fold(&mut rows, |n, _| *n += 1, |n, part| *n += part);
    });
    assert_has(text(job, 2), "not merged: nothing after it can tell the order");
}

#[test]
fn each_window_strategy_comes_with_its_reason() {
    let job = stream!({
        let events = source(NONE).event_time(at, ascending());
        events
            .key_by(0)
            .window(tumbling(1h))
            .aggregate(Tally, |_, _, _| 0)
            .print();
        events
            .key_by(0)
            .window(sliding(1h, every = 1min))
            .aggregate(Tally, |_, _, _| 0)
            .print();
        events
            .key_by(0)
            .window(sliding(1h, every = 1min))
            .aggregate(Latest, |_, _, a| a.seconds)
            .print();
        events
            .key_by(0)
            .window(sliding(1h, every = 1min))
            .aggregate(Recent, |_, _, a| a.seconds)
            .print();
        events.key_by(0).window(sliding(1h, every = 1min)).sum(1).print();
        events
            .key_by(0)
            .window(sliding(1h, every = 1min))
            .reduce(|a, _| a)
            .print();
        events.key_by(0).window(session(1min)).sum(1).print();
        events
            .key_by(0)
            .window(tumbling(1h))
            .allowed_lateness(1s)
            .sum(1)
            .print();
        events.key_by(0).window(tumbling(1h)).trigger(count(2)).sum(1).print();
        events.key_by(0).window(tumbling(1h).processing_time()).sum(1).print();
        events.key_by(0).count_window(3).sum(1).print();
        events.key_by(0).sum(1).print();
    });
    let plan = text(job, 1);
    let after_inputs = plan.lines().zip(plan.lines().skip(1));
    let strategies = after_inputs.filter(|(line, _)| line.contains("queue"));
    let general = |why| format!("general, with state and timers for each key and window: {why}");
    assert_eq!(
        Vec::from_iter(strategies.map(|(_, strategy)| strategy.trim())),
        [
            "per window: tumbling windows do not overlap",
            "running total of panes: `Tally` is invertible",
            "shared panes: `Latest` is commutative, but has no exact inverse",
            "shared panes: each notes when its records arrived",
            "shared panes: each notes when its records arrived",
            "per window: nothing is known of the function, so it cannot share panes",
            "sessions: one timer for each key, which records do not move",
            "per window: tumbling windows do not overlap; a window is kept for late records",
            &general("it has a trigger or an evictor"),
            &general("its windows follow the clock"),
            &general("its windows are global"),
            "rolling: one accumulator for each key, kept for ever",
        ]
    );
}

struct Named(&'static str);

impl Source for Named {
    type Item = Event;

    fn next(&mut self) -> Result<Option<Event>, BoxError> {
        Ok(None)
    }

    fn describe(&self) -> String {
        self.0.into()
    }
}

fn named(name: &'static str) -> Job<'static> {
    stream!({
        source(Named(name)).key_by(0).sum(1).id(name).sink(csv(name));
    })
}

const HOSTILE: &str =
    "\"] --> x\nend\r\u{1b}[2J <b>&amp;#35; **a** _b_ `c` $$d$$ %%{e}%% fa:fa-user";

#[test]
fn a_users_text_adds_no_line_and_no_escape_code() {
    let plan = text(named(HOSTILE), 2);
    assert_eq!(plan.lines().count(), text(named("plain"), 2).lines().count());
    assert!(!plan.contains(['\r', '\u{1b}']), "{plan:?}");
    assert_eq!(plan.matches(r"] --> x\nend\r\u{1b}[2J <b>").count(), 3, "{plan}");
}

#[test]
fn a_users_text_adds_no_markup_to_the_flowchart() {
    let chart = |name| named(name).explain().unwrap().mermaid();
    let markup =
        |chart: String| chart.replace(|c: char| c.is_alphanumeric() || " #;".contains(c), "");
    assert_eq!(markup(chart(HOSTILE)), markup(chart("plain")));
    assert_has(chart(HOSTILE), "#60;b#62;#38;amp#59;#35;35#59;");
}

#[test]
fn an_invalid_job_has_no_plan() {
    let size = Span::ZERO;
    let job = stream!({
        source(NONE)
            .event_time(at, ascending())
            .window_all(tumbling(size))
            .sum(1)
            .print();
    });
    let error = job.explain().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_eq!(error.to_string(), job.run().unwrap_err().to_string());
}

#[test]
fn filters_and_joins_show_their_parameters() {
    let job = stream!({
        let events = source(NONE).event_time(at, ascending());
        events.distinct_by(0, 10min).for_each(drop);
        events.key_by(0).deadband(2.5, |_, _| 0.0).for_each(drop);
        events
            .key_by(0)
            .interval_join(events.key_by(0), -30s..1min, |_, _| ())
            .for_each(drop);
    });
    let plan = text(job, 1);
    for line in
        ["distinct_by: within 10min\n", "deadband: over 2.5\n", "interval_join: -30s..1min\n"]
    {
        assert!(plan.contains(line), "{line} is not in {plan}");
    }
}
