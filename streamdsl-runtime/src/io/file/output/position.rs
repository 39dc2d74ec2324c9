//! A file sink's position, as a checkpoint stores it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::names::path_of;
use super::{FileOutput, OutputTarget};
use crate::base::Result;
use crate::checkpoint::{Facts, FileFingerprint, Saved};
use crate::connector::Recovery;
use crate::io::file::identity::folder;
use crate::time::Timestamp;

/// How far the output had got at a checkpoint. What the job wrote after it is taken back when that
/// is restored.
#[derive(Serialize, Deserialize)]
pub(super) struct OutputPosition {
    /// The sink's path, stored only while the part has no row by which to recognise it. It is absolute,
    /// or a start in another directory would take the files there for its own.
    pub(super) path: Option<String>,
    /// The number of the present part, which is 0 unless the sink rolls.
    pub(super) part: u64,
    /// The length and fingerprint of what that part had.
    pub(super) written: FileFingerprint,
    /// When the part's first row came, or `None` if it had no row.
    pub(super) since: Option<Timestamp>,
    pub(super) header: Vec<u8>,
    /// The number of cells in each row, if the format has columns.
    pub(super) columns: Option<usize>,
    /// The names of the fields in those columns.
    #[serde(default)]
    pub(super) fields: Vec<String>,
    /// The name of the sink's journal. Version 1 kept none.
    #[serde(default)]
    pub(super) journal: Option<String>,
}

impl FileOutput {
    pub(crate) fn recovery(&self) -> Recovery {
        self.file()
            .map_or(Recovery::Repeats, |_| Recovery::Rewinds("a place in a file"))
    }

    /// What must stay the same for one file to have rows of one kind.
    pub(crate) fn facts(&self, format_name: &str) -> Facts {
        let mut facts = Facts::from([("format".into(), format_name.into())]);
        facts.extend(self.options.times.facts());
        facts
    }

    /// The sink's state for a checkpoint, or `None` if it writes to a stream. `columns` is the number of
    /// cells that every row must have, and `fields` are their names, if the format has columns.
    pub(crate) fn save(
        &mut self,
        columns: Option<usize>,
        fields: &[String],
    ) -> Result<Option<Saved>> {
        let Some(path) = self.file().map(Path::to_owned) else { return Ok(None) };
        self.begin_part()?;
        self.note_reach(0)?;
        let current = self.part();
        let (part, since) = (current.number, current.since);
        let OutputTarget::File(file) = &mut current.target else {
            unreachable!("it is a regular file")
        };
        file.check()?;
        let position = OutputPosition {
            path: since.is_none().then(|| absolute(&path)),
            part,
            written: FileFingerprint::at(file.path(), file.len())?,
            since,
            header: self.header.clone(),
            columns,
            fields: fields.into(),
            journal: self.journal.as_ref().map(|journal| journal.name()),
        };
        let mut saved = Saved::new(|out| out.value(&position))?;
        saved.relies_on = (self.unsynced.max(part.min(1))..=part)
            .map(|number| path_of(&path, number))
            .chain([folder(&path).into()])
            .collect();
        self.unsynced = part;
        Ok(Some(saved))
    }
}

pub(super) fn absolute(path: &Path) -> String {
    let absolute = std::path::absolute(path);
    absolute.as_deref().unwrap_or(path).display().to_string()
}
