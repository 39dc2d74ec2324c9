//! Tries a restore without running the job or changing any file, for `--check-restore`.

use std::fmt;
use std::path::Path;

use super::{RestoreDecision, Restorer, refuse, title};
use crate::base::{Error, Result, escaped};
use crate::checkpoint::{Class, Store};

/// What starting a job would do with its checkpoint directory. Its `Display` form says that, and
/// lists the checkpoint's operators with their keys and bytes.
#[derive(Debug)]
pub struct RestoreCheck {
    lines: Vec<String>,
    refusal: Option<Error>,
}

impl RestoreCheck {
    /// Why the job would refuse to start, if it would.
    pub fn refusal(&self) -> Option<&Error> {
        self.refusal.as_ref()
    }
}

impl fmt::Display for RestoreCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines
            .iter()
            .try_for_each(|line| writeln!(f, "{}", escaped(line)))?;
        self.refusal
            .iter()
            .try_for_each(|refusal| writeln!(f, "the job would refuse to start: {refusal}"))
    }
}

impl Restorer<'_, '_> {
    /// Reports what starting the job with the checkpoints in `directory` would do.
    pub(crate) fn check(&mut self, directory: &Path) -> Result<RestoreCheck> {
        let found = match self.choose_start(Store::look_at(directory, self.access)?.find()?) {
            Ok(found) => found,
            Err(why) => return Ok(RestoreCheck { lines: Vec::new(), refusal: Some(why) }),
        };
        let (mut lines, mut first_refusal) =
            match self.may_fall_back(&found.damaged, found.whole.is_some()) {
                Ok(warnings) => (warnings, None),
                Err(refusal) => (Vec::new(), Some(refusal)),
            };
        lines.extend(self.plan.remarks.iter().cloned());
        let from_the_beginning =
            format!("{} has no state: the job would start from the beginning", directory.display());
        let check_outputs = || {
            let mut stages = self.built.stages.iter();
            stages
                .try_for_each(|stage| stage.check_start(directory, self.overwrites))
                .err()
        };
        let Some((path, checkpoint)) = found.whole else {
            first_refusal = first_refusal.or_else(check_outputs);
            lines.extend(first_refusal.is_none().then_some(from_the_beginning));
            return Ok(RestoreCheck { lines, refusal: first_refusal });
        };
        if checkpoint.is_initial {
            first_refusal = first_refusal
                .or(self.restore(checkpoint).err())
                .or_else(check_outputs);
            lines.extend(first_refusal.is_none().then_some(from_the_beginning));
            return Ok(RestoreCheck { lines, refusal: first_refusal });
        }
        lines.push(format!("{}, taken at {}:", path.display(), checkpoint.taken_at));
        let mut restored = Vec::new();
        for (stored, decision) in checkpoint.states.iter().zip(self.decisions(&checkpoint, true)?) {
            let (mut bytes, mut keys) = (0, 0);
            stored.each_section(|section| {
                bytes += section.bytes().len();
                keys +=
                    if stored.label.class == Class::Operator { section.count_keys()? } else { 0 };
                Ok(())
            })?;
            let size = match stored.label.class {
                Class::Operator => format!("{keys} keys, "),
                Class::Source if stored.is_ended_source() => "ended, ".into(),
                _ => String::new(),
            };
            let decision = match decision {
                RestoreDecision::Restored(_, _, accepted) => {
                    restored.push(stored);
                    ["restored".into()]
                        .into_iter()
                        .chain(accepted)
                        .collect::<Vec<_>>()
                        .join("; ")
                }
                RestoreDecision::Reloaded | RestoreDecision::Ignored => "built anew".into(),
                RestoreDecision::Dropped(why) => format!("dropped, since {why}"),
                RestoreDecision::Refused(why, remedy) => {
                    let line = format!("refused, since {why}");
                    first_refusal = first_refusal.or(Some(refuse(&stored.label, why, remedy)));
                    line
                }
            };
            lines.push(format!("  {}: {size}{bytes} bytes: {decision}", title(&stored.label)));
        }
        for newcomer in self.newcomers(&checkpoint) {
            match newcomer {
                Ok(label) => lines.push(format!("  {}: new, and starts empty", title(label))),
                Err(why) => first_refusal = first_refusal.or(Some(why)),
            }
        }
        let outcome = if self.is_finished(restored.into_iter()) {
            "the job has finished, and would change nothing"
        } else {
            first_refusal = first_refusal.or_else(check_outputs);
            "the job would go on from there"
        };
        lines.extend(first_refusal.is_none().then(|| outcome.into()));
        Ok(RestoreCheck { lines, refusal: first_refusal })
    }
}
