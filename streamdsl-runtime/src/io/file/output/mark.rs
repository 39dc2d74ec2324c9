//! A file sink's place, as a checkpoint has it, and the way back there.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use same_file::Handle;
use serde::{Deserialize, Serialize};

use super::{Output, Part, check_unclaimed, claim, create};
use crate::checkpoint::{Saved, Section, Witness, refusal};
use crate::error::Error;
use crate::io::file::location::Place;
use crate::io::file::parts::{self, part_path};
use crate::stage::{Opening, Recovery};
use crate::time::Timestamp;

/// How far the output had got at a checkpoint. Whatever follows is cut off when that is restored.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    /// Until there is a row, nothing else says whose the files are. It is absolute, or a start in
    /// another directory would remove the parts that it found there.
    path: Option<String>,
    /// It is 0 unless the sink rolls.
    part: u64,
    written: Witness,
    since: Option<Timestamp>,
    header: Vec<u8>,
    columns: Option<usize>,
    #[serde(default)]
    fields: Vec<String>,
}

impl Output {
    /// The sink's path, unless it is that of a pipe or a device.
    fn file(&self) -> Option<&Path> {
        let Place::File(path) = &self.options.location.0 else { return None };
        (self.rolls() || !path.exists() || path.is_file()).then_some(path)
    }

    pub(in crate::io) fn recovery(&self) -> Recovery {
        self.file()
            .map_or(Recovery::Repeats, |_| Recovery::Rewinds("a place in a file"))
    }

    /// `columns` is the width that every row must have, and `fields` are the names of its cells, if the
    /// format has such.
    pub(in crate::io) fn save(
        &mut self,
        columns: Option<usize>,
        fields: &[String],
    ) -> Result<Option<Saved>, Error> {
        let Part { number: part, len, since, .. } = *self.part();
        let Some(path) = self.file() else { return Ok(None) };
        let file = path_of(path, part);
        let written = Witness::of(&file, len)?;
        if written.len < len {
            return Err(refusal(format!("{} was truncated while it was written", file.display())));
        }
        let (own, header) = (since.is_none().then(|| absolute(path)), self.header.clone());
        let mark = Mark { path: own, part, written, since, header, columns, fields: fields.into() };
        let mut saved = Saved::new(|out| out.value(&mark))?;
        saved.relies_on = (self.unsynced.max(part.min(1))..=part)
            .map(|number| path_of(path, number))
            .chain([parts::folder(path).into()])
            .collect();
        self.unsynced = part;
        Ok(Some(saved))
    }

    /// `header` is the one that the sink would write now, if it is known before the first row.
    /// Gives the `columns` and `fields` of the rows that the file has.
    pub(in crate::io) fn restore(
        &mut self,
        section: &Section,
        header: Option<&[u8]>,
    ) -> Result<(Option<usize>, Vec<String>), Error> {
        let mark: Mark = section.only()?;
        let path = self.file().expect("only a file has a mark");
        if mark.since.is_some() {
            if self.rolls() != (mark.part > 0) {
                return Err(refusal("it rolls and did not, or did and does not"));
            }
            if header.is_some_and(|header| header != mark.header) {
                return Err(refusal("its columns have changed"));
            }
            mark.written.check(&path_of(path, mark.part))?;
        } else if mark.path != Some(absolute(path)) || mark.part == 0 {
            return Ok(Default::default());
        }
        let columns = mark
            .since
            .map(|_| (mark.columns, mark.fields.clone()))
            .unwrap_or_default();
        self.restored = Some(mark);
        Ok(columns)
    }

    /// Takes back what was written after the mark, and goes on there if any row was before it.
    pub(super) fn rewind(
        &mut self,
        mark: Mark,
        opening: &mut Opening,
    ) -> Result<Option<Part>, Error> {
        let path = self.file().expect("only a file has a mark");
        let kept = if mark.since.is_some() { mark.part } else { 0 };
        let existing = if mark.part > 0 { parts::existing(path)? } else { Vec::new() };
        for number in existing.into_iter().filter(|&number| number > kept) {
            let file = part_path(path, number);
            check_unclaimed(&file.display().to_string(), Handle::from_path(&file), opening)?;
            fs::remove_file(&file).map_err(|cause| {
                Error::io(format_args!("cannot remove {}", file.display()), cause)
            })?;
        }
        if mark.since.is_none() {
            return Ok(None);
        }
        let (file, len) = (path_of(path, mark.part), mark.written.len);
        let cut_off = |path| {
            let file = File::options().append(true).open(path)?;
            if file.metadata()?.len() > len {
                file.set_len(len)?;
            }
            Ok(file)
        };
        let part = claim(&file, opening, || create(&file, mark.part, cut_off))?;
        (self.header, self.unsynced) = (mark.header, mark.part);
        Ok(Some(Part { len, since: mark.since, ..part }))
    }
}

fn path_of(path: &Path, part: u64) -> PathBuf {
    if part == 0 { path.into() } else { part_path(path, part) }
}

fn absolute(path: &Path) -> String {
    let absolute = std::path::absolute(path);
    absolute.as_deref().unwrap_or(path).display().to_string()
}
