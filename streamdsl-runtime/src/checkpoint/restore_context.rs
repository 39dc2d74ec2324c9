//! What a source or a sink is told when it is restored, and how it words a refusal.

use std::cell::RefCell;
use std::fmt::Display;
use std::path::Path;

use super::{StartKind, refusal};
use crate::base::{Error, Result};
use crate::objects::Access;

/// What one source or sink is told as it takes its state back.
pub struct RestoreContext<'t> {
    /// The state's name.
    pub(crate) name: &'t str,
    /// Whether a source had reached the end of its input, or a sink has had its last row.
    pub has_ended: bool,
    /// Whether the job failed on a bad record before its first checkpoint, so that edits are expected.
    pub(crate) awaits_repair: bool,
    /// The checkpoint directory, except in a test harness.
    pub(crate) directory: Option<&'t Path>,
    pub(crate) access: Access,
    pub(crate) change_policy: ChangePolicy,
    pub(crate) start_kind: StartKind,
    /// The changes that have been accepted, and any input that is given up, in words.
    pub(crate) accepted: RefCell<Vec<String>>,
}

/// What can be done about an input or an output that has changed.
pub(crate) enum ChangePolicy {
    /// The user may accept the change, and has not.
    Offered,
    Accepted,
    /// The job cannot go on from its place, and this is the way out.
    None(String),
}

impl RestoreContext<'_> {
    /// For a source that meets a change while it runs, when nobody can be asked.
    pub(crate) fn while_running() -> Self {
        let way_out = "With checkpoints, start the job again, and it says how to go on";
        Self {
            name: "",
            has_ended: false,
            awaits_repair: false,
            directory: None,
            access: Access::default(),
            change_policy: ChangePolicy::None(way_out.into()),
            start_kind: StartKind::Newest,
            accepted: RefCell::default(),
        }
    }

    /// Whether the user has gone back to an older checkpoint, and has agreed that the rows which have been
    /// published since come again.
    pub fn may_repeat_rows(&self) -> bool {
        matches!(self.start_kind, StartKind::Rewind { may_repeat: true, .. })
    }

    /// Fails unless the user has accepted a change. `undo` is the remedy that loses nothing, as a
    /// command, and `outcome` says what accepting does, as in "go on without that file".
    pub(crate) fn allow(&self, change: impl Display, undo: &str, outcome: &str) -> Result<()> {
        let offer = format!("{undo}, or pass `--accept-change {:?}` to {outcome}", self.name);
        self.decide(change, outcome, offer)
    }

    /// Fails unless the user has accepted a change that cannot be undone. `outcome` says what accepting does.
    pub fn require_consent(&self, change: impl Display, outcome: &str) -> Result<()> {
        self.decide(
            change,
            outcome,
            format!("To {outcome}, give `--accept-change {:?}`", self.name),
        )
    }

    /// Warns of input that may be beyond reach, through nobody's choice.
    pub(crate) fn forgo_input(&self, warning: String) {
        self.accepted.borrow_mut().push(warning);
    }

    fn decide(&self, change: impl Display, outcome: &str, offer: String) -> Result<()> {
        match &self.change_policy {
            ChangePolicy::Offered => Err(refusal(format!("{change}. {offer}"))),
            ChangePolicy::None(way_out) => Err(refusal(format!("{change}. {way_out}"))),
            ChangePolicy::Accepted => {
                let note = format!("{change}; {:?} is told to {outcome}", self.name);
                self.accepted.borrow_mut().push(note);
                Ok(())
            }
        }
    }
}

/// The error for a rewind that cannot take back rows in `output`, which would then come twice.
pub(crate) fn would_repeat(output: impl Display) -> Error {
    refusal(format!(
        "{output} may have rows from after it, which cannot be taken back and would come again. To \
         accept that, pass `--repeat-rows`. Or start a second job, with an empty checkpoint \
         directory and outputs of its own"
    ))
}
