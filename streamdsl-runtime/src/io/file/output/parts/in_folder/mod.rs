//! Parts in a folder of a file system. Each of the `drafts` is a hidden file, which the `outlet` renames.

mod drafts;
mod outlet;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use same_file::Handle;

use self::drafts::DraftFiles;
use self::outlet::{FolderOutlet, is_sealed};
use super::home::{Drafts, FoundDraft, Home, Outlet};
use super::names::PartNames;
use super::restore::Resumption;
use crate::base::{Error, Result};
use crate::checkpoint::RestoreContext;
use crate::connector::{OpenContext, UsedFile};
use crate::formats::Sealing;
use crate::io::file::output::own_file::check_unclaimed;
use crate::io::file::output::saved::SavedParts;

pub(super) struct FolderHome {
    pub(super) names: PartNames,
    pub(super) sealing: Option<Sealing>,
}

impl FolderHome {
    /// The numbers of the drafts that exist, in order.
    fn drafts(&self) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        each_entry(self.names.root(), |_, name| {
            numbers.extend(self.names.draft_number(name));
            Ok(())
        })?;
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn last_part_in(&self, folder: &Path) -> Result<Option<(u64, PathBuf)>> {
        let mut last = None;
        each_entry(folder, |entry, name| {
            let found = match self.names.part_number(name) {
                Some(number) => Some((number, entry.path())),
                None if name.contains(&b'=') && entry.path().is_dir() => {
                    self.last_part_in(&entry.path())?
                }
                None => None,
            };
            last = last.take().max(found);
            Ok(())
        })?;
        Ok(last)
    }

    /// What becomes of each draft that exists, by its number: the length to cut it back to, or `None` to
    /// remove it. Those of finished parts stay as they are, and are left out.
    fn fates(&self, plan: &Resumption) -> Result<BTreeMap<u64, Option<u64>>> {
        let mut fates =
            BTreeMap::from_iter(self.drafts()?.into_iter().map(|number| (number, None)));
        fates.extend(plan.open.iter().map(|(part, len)| (part.id.number, Some(*len))));
        plan.finished.iter().for_each(|id| _ = fates.remove(&id.number));
        Ok(fates)
    }
}

impl Home for FolderHome {
    fn last_part(&self) -> Result<Option<(u64, PathBuf)>> {
        self.last_part_in(self.names.root())
    }

    fn has(&self, path: &Path) -> Result<bool> {
        Ok(path.exists())
    }

    fn any_draft(&self) -> Result<Option<PathBuf>> {
        Ok(self.drafts()?.first().map(|&number| self.names.draft(number)))
    }

    fn is_tidy(&self) -> Result<bool> {
        Ok(!self.names.lock().exists() && self.drafts()?.is_empty())
    }

    fn find_drafts(
        &self,
        saved: &SavedParts,
        _: &RestoreContext<'_>,
    ) -> Result<BTreeMap<u64, FoundDraft>> {
        let find = |number| {
            let path = self.names.draft(number);
            let len = path.metadata().ok()?.len();
            let is_sealed = self.sealing.is_some_and(|sealing| is_sealed(&path, sealing));
            Some((number, if is_sealed { FoundDraft::Sealed } else { FoundDraft::Len(len) }))
        };
        Ok(saved.numbers().filter_map(find).collect())
    }

    fn open(
        &self,
        plan: &mut Resumption,
        check: &dyn Fn() -> Result<()>,
        context: &mut OpenContext,
    ) -> Result<(Box<dyn Drafts>, Arc<dyn Outlet>)> {
        let Self { names, sealing } = self;
        if plan.makes_folder {
            fs::create_dir_all(names.root()).map_err(|cause| {
                Error::io(format_args!("cannot create {}", names.root().display()), cause)
            })?;
        }
        if names.is_single {
            check_unclaimed(
                &names.path().display().to_string(),
                Handle::from_path(names.path()),
                context,
            )?;
            context.files.push(UsedFile::File(names.path().into()));
        }
        let mut drafts = DraftFiles::lock(names.clone(), context)?;
        check()?;
        plan.visible
            .iter()
            .try_for_each(|visible| visible.take_back(names, context))?;
        // No other program could read the rows of a draft that has to be sealed.
        let keeps_rows = (plan.is_in_doubt || context.forgoes_input) && sealing.is_none();
        for (number, len) in self.fates(plan)? {
            drafts.rewind(number, len, keeps_rows, context)?;
        }
        let outlet = FolderOutlet {
            names: names.clone(),
            sealing: *sealing,
            syncs: context.has_checkpoints,
        };
        Ok((Box::new(drafts), Arc::new(outlet)))
    }
}

/// A folder that does not exist has no entries.
fn each_entry(
    folder: &Path,
    mut visit: impl FnMut(&fs::DirEntry, &[u8]) -> Result<()>,
) -> Result<()> {
    let failed = |cause| Error::io(format_args!("cannot list {}", folder.display()), cause);
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(failed)?,
    };
    for entry in entries {
        let entry = entry.map_err(failed)?;
        visit(&entry, entry.file_name().as_encoded_bytes())?;
    }
    Ok(())
}
