//! `hot_items_file` with one change each, as a user would write it. Do not tune them: tune the
//! library.

use std::path::{Path, PathBuf};

use streamdsl::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
struct Behavior {
    user: i64,
    item: i64,
    category: u32,
    behavior: Text,
    seconds: i64,
}

#[aggregate(input = Behavior)]
struct Views {
    #[count]
    count: i64,
}

/// Defines a job that applies these operators to the page views, keyed by item, and writes CSV.
macro_rules! views_by_item {
    ($name:ident: $($operators:tt)*) => {
        pub fn $name<'a>(input: &'a Path, output: &'a Path) -> Job<'a> {
            stream!({
                source(csv::<Behavior>(input))
                    .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
                    .filter(|e| e.behavior == "pv")
                    .key_by(item)
                    $($operators)*
                    .sink(csv(output));
            })
        }
    };
}

/// Defines a job that counts the views in these windows, and writes the plain job's columns.
macro_rules! counts_in {
    ($name:ident: $($windows:tt)*) => {
        views_by_item! { $name:
            $($windows)*
            .aggregate(Views, |item, window, views| (*item, window.end().as_millis(), views.count))
        }
    };
}

counts_in! { tumbling_window: .window(tumbling(1h)) }
counts_in! { session_window: .window(session(30min)) }
// No record is over 2 min behind, so this drops none.
counts_in! { late_tumbling: .window(tumbling(1h)).allowed_lateness(2min) }
counts_in! { late_session: .window(session(30min)).allowed_lateness(1min) }
counts_in! { continuous_sliding: .window(sliding(1h, every = 5min)).trigger(continuous(15min)) }
counts_in! { continuous_tumbling: .window(tumbling(1h)).trigger(continuous(15min)) }
counts_in! { count_sliding: .window(sliding(1h, every = 5min)).trigger(count(10)) }
counts_in! { count_tumbling: .window(tumbling(1h)).trigger(count(10)) }

views_by_item! { times_out:
    .window(sliding(1h, every = 5min))
    .aggregate(Views, |item, window, views| (*item, window.end(), views.count))
}

views_by_item! { floats_out:
    .window(sliding(1h, every = 5min))
    .aggregate(Views, |item, window, views| {
        let views_a_minute = views.count as f64 / 60.0;
        (*item, window.end().as_millis(), views_a_minute)
    })
}

#[aggregate(input = Behavior)]
struct ViewStats {
    #[count]
    count: i64,
    #[min(seconds)]
    earliest: i64,
    #[max(seconds)]
    latest: i64,
    #[sum(category)]
    categories: u64,
}

views_by_item! { more_fields:
    .window(sliding(1h, every = 5min))
    .aggregate(ViewStats, |item, window, s| {
        (*item, window.end().as_millis(), s.count, s.earliest, s.latest, s.categories)
    })
}

views_by_item! { apply:
    .window(sliding(1h, every = 5min))
    .apply(|item, window, views| (*item, window.end().as_millis(), views.len()))
}

views_by_item! { top_n:
    .window(sliding(1h, every = 5min))
    .aggregate(Views, |item, window, views| (*item, window.end().as_millis(), views.count))
    .top_n(3, |&(_, _, count)| count)
}

views_by_item! { rolling:
    .aggregate(Views, |item, views| (*item, views.count))
}

views_by_item! { then_rolling:
    .window(sliding(1h, every = 5min))
    .aggregate(Views, |item, window, views| (*item, window.end().as_millis(), views.count))
    .key_by(|&(item, _, _)| item)
    .max_by(|&(_, _, count)| count)
}

views_by_item! { then_window:
    .window(sliding(1h, every = 5min))
    .aggregate(Views, |item, window, views| (*item, window.end().as_millis(), views.count))
    .key_by(|&(item, _, _)| item)
    .window(tumbling(1h))
    .max_by(|&(_, _, count)| count)
}

pub fn string_key<'a>(input: &'a Path, output: &'a Path) -> Job<'a> {
    #[derive(Clone, Serialize, Deserialize)]
    struct Behavior {
        user: i64,
        item: String,
        category: u32,
        behavior: Text,
        seconds: i64,
    }

    #[aggregate(input = Behavior)]
    struct Views {
        #[count]
        count: i64,
    }

    stream!({
        source(csv::<Behavior>(input))
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .key_by(item)
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |item, window, views| {
                (item.clone(), window.end().as_millis(), views.count)
            })
            .sink(csv(output));
    })
}

/// An item has one category, so the rows are the plain job's.
pub fn tuple_key<'a>(input: &'a Path, output: &'a Path) -> Job<'a> {
    stream!({
        source(csv::<Behavior>(input))
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .key_by(|e| (e.item, e.category))
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |key, window, views| (key.0, window.end().as_millis(), views.count))
            .sink(csv(output));
    })
}

pub fn option_fields<'a>(input: &'a Path, output: &'a Path) -> Job<'a> {
    #[derive(Clone, Serialize, Deserialize)]
    struct Behavior {
        user: Option<i64>,
        item: Option<i64>,
        category: Option<u32>,
        behavior: Text,
        seconds: i64,
    }

    #[aggregate(input = Behavior)]
    struct Views {
        #[count]
        count: i64,
    }

    stream!({
        source(csv::<Behavior>(input))
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .key_by(item)
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |item, window, views| (*item, window.end().as_millis(), views.count))
            .sink(csv(output));
    })
}

pub fn jsonl_out<'a>(input: &'a Path, output: &'a Path) -> Job<'a> {
    #[derive(Clone, Serialize, Deserialize)]
    struct Row {
        item: i64,
        end: i64,
        views: i64,
    }

    stream!({
        source(csv::<Behavior>(input))
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .key_by(item)
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |item, window, views| Row {
                item: *item,
                end: window.end().as_millis(),
                views: views.count,
            })
            .sink(jsonl(output));
    })
}

/// Where `two_sinks` writes its second copy.
pub fn second_output(output: &Path) -> PathBuf {
    output.with_extension("second")
}

pub fn two_sinks<'a>(input: &'a Path, output: &'a Path) -> Job<'a> {
    stream!({
        let counts = source(csv::<Behavior>(input))
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .key_by(item)
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |item, window, views| (*item, window.end().as_millis(), views.count));
        counts.sink(csv(output));
        counts.sink(csv(second_output(output)));
    })
}

/// The records are read into a `Vec` here, before the job is timed.
pub fn iterator<'a>(input: &'a Path, output: &'a Path) -> Job<'a> {
    let mut records = Vec::new();
    let load = stream!({
        source(csv::<Behavior>(input)).collect(&mut records);
    });
    load.run().expect("the plain job has read this input");

    stream!({
        source(records)
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .key_by(item)
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |item, window, views| (*item, window.end().as_millis(), views.count))
            .sink(csv(output));
    })
}

pub fn boxed<'a>(input: &'a Path, output: &'a Path) -> Job<'a> {
    stream!({
        source(csv::<Behavior>(input))
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .boxed()
            .key_by(item)
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |item, window, views| (*item, window.end().as_millis(), views.count))
            .boxed()
            .sink(csv(output));
    })
}
