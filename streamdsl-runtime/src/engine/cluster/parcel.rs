//! What timely carries between two workers.

use serde::{Deserialize, Serialize};

use crate::base::{Position, Unit};
use crate::dataflow::{Permit, StageId, Step};
use crate::time::Timestamp;

#[derive(Serialize, Deserialize)]
pub(super) struct Parcel {
    pub(super) to: usize,
    pub(super) from: usize,
    pub(super) stage: StageId,
    pub(super) port: usize,
    pub(super) contents: ParcelContents,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ParcelContents {
    Piece {
        header: StepHeader,
        piece: u32,
        last: bool,
        body: Body,
    },
    /// A piece that was sent to this stage and port is through, so its lease is free again.
    Receipt,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Body {
    /// The names that its values use, and those values.
    Packed(Vec<String>, #[serde(with = "serde_bytes")] Vec<u8>),
    /// For a sink whose part has no rows of this step.
    Blank,
    /// Within a process, timely moves a parcel as it is. This must be the last variant, since serde
    /// numbers those after a skipped one differently when it reads.
    #[serde(skip)]
    Local(Permit),
}

/// What a stage needs to know of a step. timely's encoding does not describe itself, so this has
/// only plain types.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StepHeader {
    pub(super) number: u64,
    origin: Option<(String, Unit, u64)>,
    now: i64,
    pub(super) saves: bool,
}

impl StepHeader {
    pub(super) fn new(number: u64, origin: Option<&Position>, now: Timestamp, saves: bool) -> Self {
        let origin = origin.map(|origin| (origin.input().into(), origin.unit, origin.number));
        Self { number, origin, now: now.as_millis(), saves }
    }

    pub(super) fn of(step: &Step) -> Self {
        Self::new(step.number, step.origin.as_ref(), step.now, step.snapshot.is_some())
    }

    pub(super) fn origin(&self) -> Option<Position> {
        let (input, unit, number) = self.origin.as_ref()?;
        Some(Position::new(&input.as_str().into(), *unit, *number))
    }

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.now)
    }
}
