//! The list of changes, and what each must have in common with the plain job.

use std::path::Path;

use streamdsl::Job;
use streamdsl_benches::everyday;

use crate::inputs::Input;
use crate::jobs;

type Build = for<'a> fn(&'a Path, &'a Path) -> Job<'a>;

/// How a job's output relates to the plain job's.
#[derive(Clone, Copy, Debug)]
pub enum Expect {
    SameBytes,
    SameBytesInBothFiles,
    SameRowsInAnyOrder,
    SameRowCount,
    OtherRows,
}

pub struct Change {
    pub name: &'static str,
    pub description: &'static str,
    pub build: Build,
    pub input: Input,
    pub expect: Expect,
}

const fn change(name: &'static str, description: &'static str, build: Build) -> Change {
    Change { name, description, build, input: Input::Plain, expect: Expect::OtherRows }
}

impl Change {
    const fn reads(self, input: Input) -> Self {
        Self { input, ..self }
    }

    const fn gives(self, expect: Expect) -> Self {
        Self { expect, ..self }
    }
}

/// The job that the others are compared with.
pub const PLAIN: Change =
    change("plain", "none", everyday::hot_items_file).gives(Expect::SameBytes);

pub const CHANGES: &[Change] = &[
    change("string_key", "the item is a `String`", jobs::string_key)
        .gives(Expect::SameRowsInAnyOrder),
    change("tuple_key", "the key is (item, category)", jobs::tuple_key).gives(Expect::SameBytes),
    change("option_fields", "three fields are `Option`s, the key among them", jobs::option_fields)
        .reads(Input::EmptyFields)
        .gives(Expect::SameBytes),
    change("quoted", "every input field is in quotes", everyday::hot_items_file)
        .reads(Input::Quoted)
        .gives(Expect::SameBytes),
    change("crlf", "input lines end in CRLF", everyday::hot_items_file)
        .reads(Input::Crlf)
        .gives(Expect::SameBytes),
    change("jsonl_out", "the sink is JSON Lines", jobs::jsonl_out).gives(Expect::SameRowCount),
    change("times_out", "the window's end is written in RFC 3339", jobs::times_out)
        .gives(Expect::SameRowCount),
    change("floats_out", "the count is written as views a minute", jobs::floats_out)
        .gives(Expect::SameRowCount),
    change("more_fields", "a minimum, a maximum and a sum as well", jobs::more_fields)
        .gives(Expect::SameRowCount),
    change("tumbling", "`tumbling(1h)`", jobs::tumbling_window),
    change("session", "`session(30min)`", jobs::session_window),
    change("late_sliding", "`allowed_lateness(1min)`", everyday::hot_items_late).reads(Input::Late),
    change("late_tumbling", "`allowed_lateness(2min)` on `tumbling(1h)`", jobs::late_tumbling)
        .reads(Input::Late),
    change("late_session", "`allowed_lateness(1min)` on `session(30min)`", jobs::late_session)
        .reads(Input::Late),
    change("continuous_sliding", "`trigger(continuous(15min))`", jobs::continuous_sliding),
    change("continuous_tumbling", "the same on `tumbling(1h)`", jobs::continuous_tumbling),
    change("count_sliding", "`trigger(count(10))`", jobs::count_sliding),
    change("count_tumbling", "the same on `tumbling(1h)`", jobs::count_tumbling),
    change("apply", "`apply` counts the window's records", jobs::apply).gives(Expect::SameBytes),
    change("top_n", "`top_n(3, ..)` follows", jobs::top_n),
    change("rolling", "a rolling count, with no window", jobs::rolling),
    change("then_rolling", "a second keyed stage: a rolling `max_by`", jobs::then_rolling)
        .gives(Expect::SameRowCount),
    change("then_window", "a second keyed stage: `max_by` in `tumbling(1h)`", jobs::then_window),
    change("two_sinks", "two files get every row", jobs::two_sinks)
        .gives(Expect::SameBytesInBothFiles),
    change("iterator", "the source is a `Vec`", jobs::iterator).gives(Expect::SameBytes),
    change("boxed", "`boxed()` before and after the window", jobs::boxed).gives(Expect::SameBytes),
    change("timers", "a process function with timers", everyday::timers),
    change("interval_join", "an interval join", everyday::view_buy_join),
];
