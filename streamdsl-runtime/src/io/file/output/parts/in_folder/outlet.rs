//! Gives drafts their real names.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read};
use std::path::{Path, PathBuf};

use crate::base::{Error, ErrorKind, Result};
use crate::checkpoint::sync;
use crate::formats::Sealing;
use crate::io::file::identity::folder;
use crate::io::file::output::own_file::close;
use crate::io::file::output::parts::home::Outlet;
use crate::io::file::output::parts::names::PartNames;
use crate::io::file::side_by_side::{cores, side_by_side};

/// So many drafts are sealed before the first of them appears.
const SEALED_AT_ONCE: usize = 64;

pub(super) struct FolderOutlet {
    pub(super) names: PartNames,
    pub(super) sealing: Option<Sealing>,
    /// Whether parts must outlast a loss of power, as they must with checkpoints.
    pub(super) syncs: bool,
}

pub(super) fn is_sealed(draft: &Path, sealing: Sealing) -> bool {
    let mut start = vec![0; sealing.mark.len()];
    File::open(draft)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start == sealing.mark
}

/// Where a draft's finished file is written.
pub(super) fn sealing_path(draft: &Path) -> PathBuf {
    draft.with_extension("sealing")
}

impl FolderOutlet {
    /// Puts the finished file in the draft's place. So the draft is there until the part is, as for any format.
    fn seal(&self, draft: &Path, sealing: Sealing) -> Result<()> {
        let path = sealing_path(draft);
        let write = || {
            let mut out = BufWriter::new(File::create(&path)?);
            (sealing.seal)(&mut BufReader::new(File::open(draft)?), &mut out)?;
            let file = out.into_inner()?;
            if self.syncs {
                file.sync_all()?;
            }
            close(file).and_then(|()| fs::rename(&path, draft))
        };
        if is_sealed(draft, sealing) {
            return Ok(());
        }
        write().map_err(|cause| {
            let _ = fs::remove_file(&path);
            Error::io(format_args!("cannot finish {}", draft.display()), cause)
        })
    }

    fn rename(&self, draft: &Path, path: &Path) -> Result<()> {
        /// A consumer that removes empty folders can come between their making and the rename.
        const ATTEMPTS: usize = 100;
        match path.symlink_metadata() {
            // The new rows are as private as the old ones were.
            Ok(old) if path == self.names.path() => {
                drop(fs::set_permissions(draft, old.permissions()))
            }
            Ok(_) => {
                let why = format!(
                    "cannot create {}: a file that this job did not write has that name; move it away. \
                     The part's rows are in {}",
                    path.display(),
                    draft.display(),
                );
                return Err(Error::new(ErrorKind::Io, why));
            }
            Err(_) => {}
        }
        let mut renamed = fs::rename(draft, path);
        for _ in 0..ATTEMPTS {
            use io::ErrorKind::{AlreadyExists, NotFound};
            if !renamed
                .as_ref()
                .is_err_and(|why| matches!(why.kind(), NotFound | AlreadyExists))
            {
                break;
            }
            renamed = fs::create_dir_all(folder(path)).and_then(|()| fs::rename(draft, path));
        }
        renamed.map_err(|cause| {
            Error::io(
                format_args!("cannot rename {} to {}", draft.display(), path.display()),
                cause,
            )
        })
    }

    /// After a loss of power, a draft that no checkpoint names would be removed.
    fn sync_folders(&self, parts: &[(u64, PathBuf)]) -> Result<()> {
        let root = self.names.path().parent().unwrap_or("".as_ref());
        let within = parts
            .iter()
            .filter_map(|(_, path)| path.strip_prefix(root).ok()?.parent());
        for partition in BTreeSet::from_iter(within.flat_map(Path::ancestors))
            .into_iter()
            .rev()
        {
            let path = self.names.root().join(partition);
            if let Err(cause) = sync(&path)
                && cause.kind() != io::ErrorKind::NotFound
            {
                return Err(Error::io(format_args!("cannot sync {}", path.display()), cause));
            }
        }
        Ok(())
    }
}

impl Outlet for FolderOutlet {
    fn publish(&self, parts: &[(u64, PathBuf)]) -> Result<()> {
        for some in parts.chunks(SEALED_AT_ONCE) {
            if let Some(sealing) = self.sealing {
                side_by_side(some, cores().min(4), |(number, _)| {
                    self.seal(&self.names.draft(*number), sealing)
                })?;
            }
            some.iter()
                .try_for_each(|(number, path)| self.rename(&self.names.draft(*number), path))?;
        }
        if self.syncs { self.sync_folders(parts) } else { Ok(()) }
    }
}
