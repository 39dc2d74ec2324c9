//! Parts in a bucket, where nothing can be appended to, renamed or locked.
//!
//! ```text
//! lake/.out.csv.unfinished/logbook                 which run has the sink, and what it has published
//! lake/.out.csv.unfinished/5f0c..e1-00000007       a segment, with blocks of any of the drafts
//! lake/shop=7/out-000001.csv                       a part
//! ```
//!
//! - `segments` holds the drafts. A draft is a list of ranges in segments, which a checkpoint stores. So a checkpoint costs
//!   one request, however many parts are open.
//! - `outlet` sends a finished draft as a multipart upload. Completing that takes the place of a rename: it succeeds once,
//!   whichever run tries, and whatever has become of the object since.
//! - `logbook` notes each upload before it is completed, and `takeover` takes the sink from an earlier run.

mod logbook;
mod outlet;
mod segments;
mod takeover;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use streamdsl_object_store::Depth;

use self::logbook::Logbook;
use self::segments::segment_named;
use super::home::{Drafts, FoundDraft, Home, Outlet};
use super::names::PartNames;
use super::restore::Resumption;
use crate::base::{Error, Result};
use crate::checkpoint::{Record, RestoreContext};
use crate::connector::OpenContext;
use crate::formats::Sealing;
use crate::io::file::output::saved::{Extent, SavedParts, SegmentId};
use crate::objects::{Access, ObjectPath, key_in};

#[derive(Clone)]
pub(super) struct BucketHome {
    names: PartNames,
    sealing: Option<Sealing>,
    access: Access,
    /// The folder of the segments and the logbook.
    hidden: ObjectPath,
}

impl BucketHome {
    pub(super) fn new(names: PartNames, sealing: Option<Sealing>, access: &Access) -> Result<Self> {
        let hidden = ObjectPath::open(&names.drafts_folder(), access)?;
        Ok(Self { names, sealing, access: access.clone(), hidden })
    }

    fn logbook(&self) -> Result<(Record, Option<Logbook>)> {
        Record::read(self.hidden.join("logbook")).map_err(|error| {
            error.during(format_args!("the output {}", self.names.path().display()))
        })
    }

    /// The segments that exist.
    fn segments(&self) -> Result<BTreeSet<SegmentId>> {
        let listed = self
            .hidden
            .list(Depth::OneFolder)
            .map_err(|cause| self.hidden.cannot("list", cause))?;
        Ok(listed.iter().filter_map(|(name, _)| segment_named(name)).collect())
    }

    /// An object with a folder's name would hide that folder from a source, and on MinIO from every listing.
    fn check_no_folder(&self) -> Result<()> {
        let (folder, url) =
            (self.hidden.at(&key_in(self.names.path())), self.names.path().display());
        if folder
            .list(Depth::All)
            .map_err(|cause| folder.cannot("write", cause))?
            .is_empty()
        {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "cannot write {url}: it is a folder. To write parts in it, end it with `/`"
        )))
    }

    fn has_key(&self, key: &str) -> Result<bool> {
        let found = self.hidden.bucket.find(key);
        found
            .map(|found| found.is_some())
            .map_err(|cause| self.hidden.at(key).cannot("look for", cause))
    }
}

impl Home for BucketHome {
    fn last_part(&self) -> Result<Option<(u64, PathBuf)>> {
        let root = ObjectPath::open(self.names.root(), &self.access)?;
        let numbered = |(path, object): (String, streamdsl_object_store::Object)| {
            let mut names = path.rsplit('/');
            let number = self.names.part_number(names.next()?.as_bytes())?;
            names
                .all(|folder| folder.contains('='))
                .then(|| (number, root.url_of(&object.key).into()))
        };
        let listed = root
            .list(if self.names.has_partitions { Depth::All } else { Depth::OneFolder })
            .map_err(|cause| root.cannot("list", cause))?;
        Ok(listed.into_iter().filter_map(numbered).max())
    }

    fn has(&self, path: &Path) -> Result<bool> {
        self.has_key(&key_in(path))
    }

    /// The rows of a run without checkpoints were as good as in its memory.
    fn any_draft(&self) -> Result<Option<PathBuf>> {
        let has_checkpoints = self.logbook()?.1.is_some_and(|logbook| logbook.journal.is_some());
        Ok((has_checkpoints && !self.segments()?.is_empty()).then(|| self.names.drafts_folder()))
    }

    fn is_tidy(&self) -> Result<bool> {
        Ok(self
            .hidden
            .list(Depth::OneFolder)
            .map_err(|cause| self.hidden.cannot("list", cause))?
            .is_empty())
    }

    fn find_drafts(
        &self,
        saved: &SavedParts,
        context: &RestoreContext<'_>,
    ) -> Result<BTreeMap<u64, FoundDraft>> {
        // In this order, since an older run may still be publishing. It removes a segment only after it has noted why.
        let segments = self.segments()?;
        let logbook = self.logbook()?.1.filter(|logbook| logbook.journal == saved.journal);
        for upload in logbook.iter().flat_map(Logbook::uploads_in_doubt) {
            if !self.has_key(&upload.key)? {
                context.allow(
                    format_args!(
                        "{} was about to appear when the job died, so long ago that the server may have dropped it",
                        self.hidden.url_of(&upload.key)
                    ),
                    "If it did appear and has been moved away, put it back",
                    "publish it now",
                )?;
            }
        }
        let find = |(number, extents): &(u64, Vec<Extent>)| {
            let is_out = logbook.as_ref().is_some_and(|logbook| logbook.out.contains(*number));
            let is_whole = extents.iter().all(|Extent(segment, ..)| segments.contains(segment));
            let len = FoundDraft::Len(extents.iter().map(|Extent(.., len)| len).sum());
            is_out
                .then_some(FoundDraft::Out)
                .or(is_whole.then_some(len))
                .map(|found| (*number, found))
        };
        Ok(saved.extents.iter().filter_map(find).collect())
    }

    fn open(
        &self,
        plan: &mut Resumption,
        check: &dyn Fn() -> Result<()>,
        context: &mut OpenContext,
    ) -> Result<(Box<dyn Drafts>, Arc<dyn Outlet>)> {
        if self.names.is_single {
            self.check_no_folder()?;
        }
        let sink = Arc::new(self.take_over(plan, check, context)?);
        Ok((Box::new(sink.clone()), sink))
    }
}
