//! Ends a sink of one file that cannot be written in place: an object, or a file that ends in an index.
//!
//! It follows the rules for replacing any other file: the old one stays unless the job has all rows to put in its place.

use super::{OPEN, OpenFolder, PartsOutput};
use crate::base::Result;
use crate::connector::Ending;

impl PartsOutput {
    /// If the rows are not under the sink's path, gives a sentence that says where they are.
    pub(super) fn conclude_single(&mut self, ending: Ending) -> Result<Option<String>> {
        let is_whole = match ending {
            Ending::Succeeded => true,
            // A job with checkpoints has finished, and no later run will have more.
            Ending::Incomplete => self.has_checkpoints(),
            // A stop is how such a job ends.
            Ending::Stopped => self.is_live && !self.has_checkpoints(),
            Ending::Failed => false,
        };
        if is_whole && self.is_closed {
            return self.publish_finished().map(|()| None);
        }
        let path = self.names.path();
        if self.has_checkpoints() {
            let note = || {
                format!(
                    "{} will appear once a run has reached the end of the input",
                    path.display()
                )
            };
            return Ok((ending == Ending::Stopped).then(note));
        }
        let OpenFolder { home, drafts, publisher } = self.folder.as_mut().expect(OPEN);
        // An input that ends can be read again.
        let is_worth_keeping = self.is_live || ending != Ending::Failed;
        let Some(part) = self.finished.pop().filter(|_| self.is_closed && is_worth_keeping) else {
            // There is none if no row has been written.
            let _ = drafts.discard(1);
            return Ok(None);
        };
        // Readers of a folder leave out a name that starts so, and would otherwise repeat these rows after the next run.
        let mut hidden = std::ffi::OsString::from("_");
        hidden.push(path.file_name().unwrap_or_default());
        let hidden = path.with_file_name(hidden);
        let (mut aside, mut number) = (hidden.with_added_extension("incomplete"), 1);
        while home.has(&aside)? {
            number += 1;
            aside = hidden.with_added_extension(format!("incomplete-{number}"));
        }
        let note = format!(
            "{} is as it was, and the rows so far are in {}",
            path.display(),
            aside.display()
        );
        publisher.publish_as(part.number, aside).map(|()| Some(note))
    }
}
