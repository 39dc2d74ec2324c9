//! Takes over from a checkpoint whose parts were written under their real names, as those of version 1 are.
//!
//! Such parts were never promised to stay. The later ones are removed, and the checkpoint's own becomes a
//! draft. A crash in between restores the same checkpoint again, which then finds that draft.

use std::fs;

use super::names::PartNames;
use super::restore::Resumption;
use crate::base::{Error, Result};
use crate::checkpoint::RestoreContext;
use crate::connector::OpenContext;
use crate::formats::SavedColumns;
use crate::io::file::output::aside::keep_rewound;
use crate::io::file::output::own_file::OwnFile;
use crate::io::file::output::saved::{FilePosition, PartId, PartProgress};

/// The numbers of the visible parts that are taken back.
pub(super) struct VisibleParts {
    /// The checkpoint's own part, which becomes a draft.
    present: Option<u64>,
    /// Those that follow it without a gap. They may not be the job's, so they are copied aside.
    later: Vec<u64>,
}

impl VisibleParts {
    pub(super) fn plan(
        position: FilePosition,
        names: &PartNames,
        context: &RestoreContext<'_>,
    ) -> Result<Resumption> {
        let FilePosition { part: number, written, since, header, columns, fields, .. } = position;
        let (visible, draft) = (names.part_in_root(number), names.draft(number));
        let is_hidden = draft.exists();
        let file = if is_hidden { draft } else { visible };
        let is_intact = match since {
            _ if context.has_ended => false,
            None => file.exists(),
            Some(_) if !file.exists() => {
                context.allow(
                    format_args!(
                        "{} has gone, and may have rows from after the checkpoint",
                        file.display()
                    ),
                    "Put back the parts that the job wrote last",
                    "write those rows again, in new parts",
                )?;
                false
            }
            Some(_) => match written.change_in(&file)? {
                Some(change) => {
                    let outcome = "leave it as it is, and go on in a new part";
                    context
                        .allow(change, "Put it back as it was", outcome)
                        .map(|()| false)?
                }
                None => true,
            },
        };
        let open = since.filter(|_| is_intact).map(|since| {
            let id = PartId { folder: String::new(), number };
            let size = written.len.saturating_sub(header.len() as u64);
            (PartProgress { id, size, since, latest: since }, written.len)
        });
        let follows = |&later: &u64| !context.has_ended && names.part_in_root(later).exists();
        let taken_back = Self {
            present: (is_intact && !is_hidden).then_some(number),
            later: (number + 1..).take_while(follows).collect(),
        };
        Ok(Resumption {
            next: number + u64::from(since.is_some()),
            open: open.into_iter().collect(),
            header: Some(header),
            columns: SavedColumns { count: columns, paths: fields },
            is_in_doubt: !taken_back.later.is_empty(),
            visible: Some(taken_back),
            makes_folder: true,
            ..Resumption::default()
        })
    }

    pub(super) fn take_back(&self, names: &PartNames, context: &mut OpenContext) -> Result<()> {
        let paths = self
            .present
            .iter()
            .chain(&self.later)
            .map(|&number| names.part_in_root(number));
        // A job that still writes one of them has locked it.
        paths
            .into_iter()
            .try_for_each(|path| OwnFile::claim_for(&path, context).map(drop))?;
        for &number in self.later.iter().rev() {
            let path = names.part_in_root(number);
            keep_rewound(&path, 0, &path, context)?;
            fs::remove_file(&path)
                .map_err(|why| Error::io(format_args!("cannot remove {}", path.display()), why))?;
        }
        let Some(number) = self.present else { return Ok(()) };
        let path = names.part_in_root(number);
        fs::rename(&path, names.draft(number))
            .map_err(|cause| Error::io(format_args!("cannot rename {}", path.display()), cause))
    }
}
