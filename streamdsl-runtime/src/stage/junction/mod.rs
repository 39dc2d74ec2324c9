//! Where two streams meet, so that what follows sees one stream.
//!
//! Within a step, events go by the source record that caused them, and the left input goes first.
//! Two branches of one source therefore meet in the same order on any number of workers.
//!
//! A *parallel* junction is the two ports of a keyed stage. Both inputs go straight to their keys'
//! workers, and each worker interleaves its own share. A *serial* junction gathers both inputs on
//! one worker, and runs any chain on them.

mod inlet;
mod interleave;
mod parallel;
mod piece;
mod serial;
mod skew;
mod unread;

use std::sync::Arc;

pub(crate) use inlet::Inlet;
pub(crate) use parallel::ParallelJunction;
pub(crate) use serial::SerialJunction;
pub(crate) use skew::InputLead;

use super::{Persistence, Role};
use crate::base::Site;
use crate::checkpoint::{Class, Label};
use crate::dataflow::{Outline, StageId};
use crate::time::{Grid, Timestamp};

/// How the two inputs share time, and which one waits for the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InputPolicy {
    /// Time is that of the slower, and the faster waits for it.
    Together,
    /// Time is the left's alone, and the left waits for as much of the right as can be loaded.
    Beside,
    /// The left has no timestamps. The input at this port is a side input, for which the other
    /// waits likewise. Time ends when both have.
    WithSideInput(usize),
    /// Time is the left's alone, and the left waits until the right has been loaded.
    Lookup,
    /// The right waits until the left has ended, and then takes time over.
    InTurn,
}

impl InputPolicy {
    pub(crate) fn hears_right(self) -> bool {
        matches!(self, Self::Together | Self::WithSideInput(_) | Self::InTurn)
    }

    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Together => "time is that of the slower input, and the faster waits",
            Self::Beside => {
                "time is that of the first input, which waits if the second can be loaded"
            }
            Self::WithSideInput(0) => "the second input waits if the first can be loaded",
            Self::WithSideInput(_) => "the first input waits if the second can be loaded",
            Self::Lookup => "the first input waits until the second has been loaded",
            Self::InTurn => "the second input waits until the first has ended",
        }
    }

    #[inline]
    fn watermark(self, [left, right]: [Timestamp; 2]) -> Timestamp {
        match self {
            Self::Together | Self::WithSideInput(_) => left.min(right),
            Self::InTurn if left == Timestamp::MAX => right,
            Self::InTurn | Self::Beside | Self::Lookup => left,
        }
    }
}

/// What both kinds of junction have.
pub(crate) struct Junction {
    pub(crate) site: Site,
    pub(crate) id: StageId,
    pub(crate) policy: InputPolicy,
    ahead: Arc<InputLead>,
}

impl Junction {
    pub(crate) fn new(site: Site, id: StageId, policy: InputPolicy) -> Self {
        Self { site, id, policy, ahead: Arc::default() }
    }

    fn role(&self, next: Outline) -> Role {
        Role::Junction(Outline::operator(self.site, "", next), self.policy, self.ahead.clone())
    }

    /// An advance that was held back would meet the other input's records in another place.
    fn grid(of_next: Grid) -> Grid {
        if of_next == Grid::Never { Grid::Never } else { Grid::EXACT }
    }

    fn persistence(&self) -> Persistence {
        let label = Label::new(Class::Operator, self.site, String::new(), "two watermarks");
        Persistence { label: Some(label), ..Persistence::default() }
    }
}
