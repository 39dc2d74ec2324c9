//! What a sink of parts needs of the place that has them: a folder of a file system, or one in a bucket.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::in_folder::FolderHome;
use super::names::PartNames;
use super::restore::Resumption;
use crate::base::Result;
use crate::checkpoint::{RestoreContext, Saved};
use crate::connector::OpenContext;
use crate::formats::Sealing;
use crate::io::file::output::saved::SavedParts;
use crate::objects::{Access, check_url};

/// The place of one sink's parts and drafts. Only `open` changes anything.
pub(super) trait Home: Send {
    /// The number and the path of the last part that exists, in any partition.
    fn last_part(&self) -> Result<Option<(u64, PathBuf)>>;

    fn has(&self, path: &Path) -> Result<bool>;

    /// A draft that may have the only copy of some rows.
    fn any_draft(&self) -> Result<Option<PathBuf>>;

    /// Whether no run has left anything hidden.
    fn is_tidy(&self) -> Result<bool>;

    /// What has become of the drafts that a checkpoint holds, by their numbers. Those that have gone are left out.
    fn find_drafts(
        &self,
        saved: &SavedParts,
        context: &RestoreContext<'_>,
    ) -> Result<BTreeMap<u64, FoundDraft>>;

    /// Keeps other runs away, calls `check`, and then brings the drafts to what `plan` says. If an earlier run has published
    /// some of them meanwhile, they are taken out of the plan.
    fn open(
        &self,
        plan: &mut Resumption,
        check: &dyn Fn() -> Result<()>,
        context: &mut OpenContext,
    ) -> Result<(Box<dyn Drafts>, Arc<dyn Outlet>)>;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FoundDraft {
    /// It has so many bytes.
    Len(u64),
    /// It has been made a finished file, and has yet to appear.
    Sealed,
    /// It has appeared.
    Out,
}

/// The hidden parts, as the sink's writer adds to them.
pub(super) trait Drafts: Send {
    /// Adds `bytes` to a part's draft. A new draft gets `start` before them.
    fn append(&mut self, number: u64, start: &[u8], bytes: &[u8]) -> Result<()>;

    /// The length of an open part's draft, once all of its rows have been written.
    fn len(&self, number: u64) -> u64;

    /// Nothing more is added to this part.
    fn end(&mut self, number: u64);

    /// Whether keeping track of the open drafts takes so much memory that they should be finished.
    fn is_crowded(&self) -> bool {
        false
    }

    /// The sink's state, which is not stored before the drafts are safe from a crash.
    fn save(&mut self, parts: SavedParts) -> Result<Saved>;

    /// Removes a draft that is not to appear.
    fn discard(&mut self, number: u64) -> Result<()>;

    /// Removes what no later run needs.
    fn leave(self: Box<Self>) -> Result<()>;
}

/// Makes drafts appear.
pub(super) trait Outlet: Send + Sync {
    /// Gives each draft, by its number, its real path. Once this returns, a checkpoint may forget them. It fails if a
    /// path is taken, unless that is the sink's own.
    fn publish(&self, parts: &[(u64, PathBuf)]) -> Result<()>;
}

/// `sealing` is that of the sink's format.
#[cfg_attr(not(feature = "s3"), expect(unused_variables))]
pub(super) fn home_of(
    names: &PartNames,
    sealing: Option<Sealing>,
    access: &Access,
) -> Result<Box<dyn Home>> {
    check_url(names.path())?;
    #[cfg(feature = "s3")]
    if crate::objects::is_url(names.path()) {
        return Ok(Box::new(super::in_bucket::BucketHome::new(names.clone(), sealing, access)?));
    }
    Ok(Box::new(FolderHome { names: names.clone(), sealing }))
}
