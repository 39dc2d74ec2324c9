//! What the tokens alone show of a stream. Validation works it out, one call at a time.

use proc_macro2::Ident;

/// Which of the builder's types a stream has, and so which operators it takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Stream,
    Keyed,
    Windowed,
    /// After `broadcast` or `open` on a stream with no key, and before its function.
    Prepared,
    /// After `broadcast`, `open` or `time_to_live` on a keyed stream, and before its function.
    KeyedPrepared,
    /// After `group_by`, and before its aggregate.
    Grouped,
    /// An updating table.
    Table,
    /// A main stream and a side stream.
    Pair,
    /// Ended by a sink.
    Sunk,
    /// After `pipe`, or a method that is not in the table of operators.
    #[default]
    Unknown,
}

/// The sort of operator that a stream comes straight from, which decides whether `id` and the side
/// outputs may follow.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    /// A source, whose state is its position.
    Source,
    /// An operator with no state.
    Stateless,
    /// A window's function, or another operator with state whose late records `with_late` can give.
    WithLateRecords,
    /// A lookup, whose misses `with_misses` can give.
    Lookup,
    /// A temporal join, which either `with_late` or `with_misses` can follow.
    WithLateRecordsAndMisses,
    /// Async calls, whose settings may follow, and whose failures `with_failures` can give.
    Calls { has_key: bool },
    /// Any other operator with state.
    Stateful,
    #[default]
    Unknown,
}

/// A flag is set only where the tokens prove it, so that no sound chain is refused. The default is
/// a stream of which nothing is known.
#[derive(Clone, Default)]
pub struct Shape {
    pub kind: Kind,
    pub origin: Origin,
    /// Whether the operator of `origin` has been given an id.
    pub has_id: bool,
    /// Whether the stream has had no `event_time`.
    pub is_untimed: bool,
    /// Whether the stream has passed through no window.
    pub is_unwindowed: bool,
    /// Whether the timestamps are the ends of each key's own sessions.
    pub has_session_timestamps: bool,
    /// From `group_by` until its aggregate: the key's columns, if they all have names.
    pub group_columns: Option<Vec<Ident>>,
    /// From `group_by` or `key_by` until its operator: whether the input was an updating table.
    pub is_updating: bool,
    /// Whether the windows are global, and so have no start or end.
    pub has_global_windows: bool,
    /// From `open` until `close` or the function: whether there is a resource that nothing closes yet.
    pub has_open_resource: bool,
    /// Whether the last `matches` had no closure for time-outs.
    pub lacks_time_outs: bool,
    /// For a pair: whether the main stream has kept its keys.
    pub is_main_keyed: bool,
}

impl Shape {
    /// For an operator that may give records new timestamps: nothing is sure of them any more.
    pub fn forget_timestamps(&mut self) {
        (self.is_untimed, self.has_session_timestamps) = (false, false);
    }

    /// For an operator through which `id` and the side outputs still reach the one before it.
    pub fn keep_origin_of(&mut self, receiver: &Self) {
        (self.origin, self.has_id) = (receiver.origin, receiver.has_id);
    }

    /// For an operator through which `id` still reaches the one before it, but no side output does.
    pub fn keep_origin_without_side_output(&mut self, receiver: &Self) {
        (self.origin, self.has_id) = (Origin::Stateful, receiver.has_id);
    }
}

/// The kinds of stream that a form or a type check is for.
#[derive(Clone, Copy)]
pub enum Receivers {
    /// Every kind but `Kind::Unknown`, where the method may be the user's own.
    AllKnown,
    Only(&'static [Kind]),
}

impl Receivers {
    pub fn include(self, kind: Kind) -> bool {
        match self {
            Self::AllKnown => kind != Kind::Unknown,
            Self::Only(kinds) => kinds.contains(&kind),
        }
    }
}
