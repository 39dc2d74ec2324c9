//! What the tokens alone show of a stream. Validation works it out, one call at a time.

use proc_macro2::Ident;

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
    WithLateRecords,
    Lookup,
    /// Any other keyed operator.
    Stateful,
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
    pub has_session_timestamps: bool,
    /// From `group_by` until its aggregate: the key's columns.
    pub group_columns: Option<Vec<Ident>>,
    /// Whether that `group_by` was on an updating table.
    pub is_updating: bool,
    /// Whether its windows are global, and so have no bounds.
    pub has_global_windows: bool,
    /// Of a pair: whether its first stream has kept its keys.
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
