//! The one table of operators: what each applies to, and what it gives.

use proc_macro2::Ident;

use crate::errors::nearest;
use Kind::{Grouped, Keyed, Pair, Stream, Sunk, Table, Windowed};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Stream,
    Keyed,
    Windowed,
    Grouped,
    Table,
    /// A main stream and a side stream.
    Pair,
    Sunk,
    /// After a method that is not in the table.
    #[default]
    Unknown,
}

/// The operator that a stream comes straight from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    /// A source, or an operator with no state.
    Stateless,
    /// A window's function, or another operator that has late records.
    Window,
    Lookup,
    /// Any other keyed operator.
    Keyed,
    #[default]
    Unknown,
}

/// What the tokens alone show of a stream.
#[derive(Clone, Default)]
pub struct Shape {
    pub kind: Kind,
    pub origin: Origin,
    /// Whether that operator has been given an id.
    pub has_id: bool,
    /// Whether it is sure to have no `event_time`.
    pub is_untimed: bool,
    /// Whether it is sure to have passed no window.
    pub is_unwindowed: bool,
    /// Whether its timestamps are sure to be the ends of each key's own sessions.
    pub is_sessions: bool,
    /// From `group_by` until its aggregate: the key's columns.
    pub group: Option<Vec<Ident>>,
    /// Whether that `group_by` was on an updating table.
    pub is_updating: bool,
    /// Whether its windows are global, and so have no bounds.
    pub is_global: bool,
    /// Of a pair: whether its first stream has kept its keys.
    pub is_main_keyed: bool,
}

/// An operator's names, and for each kind that it applies to, the kind that it gives.
type Operator = (&'static [&'static str], &'static [(Kind, Kind)]);

const OPERATORS: &[Operator] = &[
    (&["map", "filter", "select"], &[(Stream, Stream), (Table, Table)]),
    (&["filter_map", "flat_map", "try_map", "inspect", "event_time"], &[(Stream, Stream)]),
    (&["union", "followed_by", "top_n", "distinct_by"], &[(Stream, Stream)]),
    (&["every_firing", "last_firing"], &[(Stream, Stream)]),
    (&["connect", "in_time_order"], &[(Keyed, Keyed)]),
    (&["window_join", "interval_join", "left_interval_join"], &[(Keyed, Stream)]),
    (&["lookup", "lookup_with_deletes", "deadband", "expiring_deadband"], &[(Keyed, Stream)]),
    (&["key_by"], &[(Stream, Keyed)]),
    (&["map_values"], &[(Keyed, Keyed)]),
    (&["window"], &[(Keyed, Windowed), (Grouped, Windowed)]),
    (&["window_all"], &[(Stream, Windowed)]),
    (&["count_window", "sliding_count_window"], &[(Keyed, Windowed)]),
    (&["trigger", "evictor", "allowed_lateness"], &[(Windowed, Windowed)]),
    (&["aggregate"], &[(Keyed, Stream), (Windowed, Stream), (Grouped, Table)]),
    (
        &[
            "reduce",
            "sum",
            "min",
            "max",
            "min_by",
            "max_by",
            "min_by_last",
            "max_by_last",
            "process",
            "aggregate_apply",
        ],
        &[(Keyed, Stream), (Windowed, Stream)],
    ),
    (&["apply", "aggregate_process", "reduce_apply", "reduce_process"], &[(Windowed, Stream)]),
    (&["with_late"], &[(Stream, Pair), (Keyed, Pair)]),
    (&["with_bad_records", "with_misses", "event_time_with_skew"], &[(Stream, Pair)]),
    (&["process_with_side"], &[(Keyed, Pair)]),
    (&["group_by"], &[(Stream, Grouped), (Table, Grouped)]),
    (&["flat_aggregate"], &[(Grouped, Table), (Windowed, Stream)]),
    (&["net"], &[(Table, Table)]),
    (&["to_changelog_stream", "to_retract_stream", "to_upsert_stream"], &[(Table, Stream)]),
    (&["materialize"], &[(Table, Sunk)]),
    (&["sink", "print", "collect", "for_each", "try_for_each", "fold"], &[(Stream, Sunk)]),
    (&["boxed"], &[(Stream, Stream), (Keyed, Keyed), (Grouped, Grouped), (Table, Table)]),
    (&["id"], &[(Stream, Stream), (Keyed, Keyed), (Table, Table), (Pair, Pair)]),
    (&["pipe"], &[(Stream, Kind::Unknown), (Table, Kind::Unknown)]),
];

pub const MISPLACED_ID: &str = "`id` names the state of the operator before it, and that one has none; put it right \
     after a window's function, an aggregate, a reducer or `process`";

/// Flink's methods that have another name or place here.
const FROM_FLINK: &[(&[&str], &str)] = &[
    (&["uid"], "use `id`"),
    (&["join"], "use `window_join` or `interval_join`, on two keyed streams"),
    (&["coGroup"], "use `connect` on two keyed streams, and then `window`"),
    (&["addSink", "sinkTo"], "use `sink`, or `for_each` for a closure"),
    (&["assignTimestampsAndWatermarks"], "use `event_time(|e| .., ascending())`"),
    (&["timeWindow"], "use `window(tumbling(..))` or `window(sliding(..))`"),
    (&["timeWindowAll"], "use `window_all(tumbling(..))` or `window_all(sliding(..))`"),
    (&["countWindowAll"], "use `key_by(|_| ()).count_window(..)`"),
    (&["sideOutputLateData"], "put `with_late()` after the window's function"),
    (&["getSideOutput"], "`with_late()` and `process_with_side(..)` give the side stream"),
    (&["setParallelism"], "set it for the whole job, with `job.threads(n)`"),
    (&["executeAndCollect"], "use `collect(&mut rows)`, and then `job.run()`"),
];

/// What the first argument must be, if `name` is an operator of two streams.
pub fn other_input(name: &Ident) -> Option<Kind> {
    match &*name.to_string() {
        "union" | "followed_by" => Some(Stream),
        "connect" | "window_join" | "interval_join" | "left_interval_join" => Some(Keyed),
        "lookup" | "lookup_with_deletes" => Some(Keyed),
        _ => None,
    }
}

/// Whether the operator would take each firing of an earlier window for new records. A lookup keeps
/// nothing of its stream and only the latest of its table, and `top_n` takes the last firing.
pub fn needs_single_firings(name: &str, receiver: Kind) -> bool {
    match receiver {
        Keyed => {
            let is_harmless = ["map_values", "boxed", "id", "with_late"].contains(&name);
            names().any(|known| known == name) && !is_harmless && !name.starts_with("lookup")
        }
        Stream | Kind::Unknown => ["window_all", "group_by", "distinct_by"].contains(&name),
        _ => false,
    }
}

pub fn is_known(name: &Ident) -> bool {
    names().any(|known| name == known)
}

/// What to write for a `word` that is one edit away from an operator, or is Flink's name for one.
pub fn advice(word: &str) -> Option<String> {
    let squash = |word: &str| word.replace('_', "").to_lowercase();
    let is_same = |other: &&str| squash(word) == squash(other);
    if let Some((_, advice)) = FROM_FLINK.iter().find(|(names, _)| names.iter().any(is_same)) {
        return Some((*advice).into());
    }
    let is_slip = |meant: &&str| word.len() > 3 && strsim::damerau_levenshtein(word, meant) == 1;
    let meant = names().find(is_same).or(nearest(word, names()).filter(is_slip))?;
    Some(format!("did you mean `{meant}`?"))
}

fn names() -> impl Iterator<Item = &'static str> {
    OPERATORS.iter().flat_map(|(names, _)| names.iter().copied())
}

/// What the operator `name` gives when it is applied to `kind`, or why it cannot be.
pub fn apply(name: &str, kind: Kind) -> Result<Kind, String> {
    let Some((_, rules)) = OPERATORS.iter().find(|(names, _)| names.contains(&name)) else {
        return Ok(Kind::Unknown);
    };
    if let Some(&(_, gives)) = rules.iter().find(|&&(takes, _)| takes == kind) {
        return Ok(gives);
    }
    let takes = |kind| rules.iter().any(|rule| rule.0 == kind);
    Err(match kind {
        Kind::Unknown if rules.iter().all(|rule| rule.1 == rules[0].1) => return Ok(rules[0].1),
        Kind::Unknown => return Ok(Kind::Unknown),
        Sunk => format!(
            "nothing can follow a sink; name the stream with `let`, and use `{name}` on another branch"
        ),
        Windowed | Grouped if name == "id" => MISPLACED_ID.into(),
        Pair => "these are two streams; name them first, as in `let (main, side) = ..;`".into(),
        Windowed => format!(
            "this window has no function; add `aggregate`, `reduce`, `apply` or `process` before `{name}`"
        ),
        Grouped => format!("`group_by` needs `aggregate` or `flat_aggregate` before `{name}`"),
        Table if takes(Grouped) && name != "window" => {
            format!("`{name}` needs groups; add `.group_by(..)` before it")
        }
        Table => format!(
            "`{name}` takes an append-only stream, and this is an updating table; add \
             `.to_changelog_stream()`, `.to_retract_stream()` or `.to_upsert_stream(key)` before it"
        ),
        Stream | Keyed if takes(Grouped) && !takes(Keyed) && !takes(Stream) => {
            format!("`{name}` needs groups; use `.group_by(..)` before it")
        }
        Stream if name == "window" => {
            "`window` needs a key; add `.key_by(|e| ..)` before it, or use `window_all`".into()
        }
        Stream if takes(Keyed) => format!("`{name}` needs a key; add `.key_by(|e| ..)` before it"),
        Stream if takes(Windowed) => {
            format!("`{name}` needs a window; add `.key_by(|e| ..).window(..)` before it")
        }
        Stream => format!(
            "`{name}` takes an updating table, from `group_by` and an aggregate; this stream only appends"
        ),
        Keyed if takes(Windowed) => format!("`{name}` needs a window; add `.window(..)` before it"),
        Keyed => format!(
            "`key_by` needs a window, an aggregate or `process` after it; move `{name}` before `key_by`"
        ),
    })
}
