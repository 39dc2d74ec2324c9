//! Takes a sink from whichever run had it, and cleans up after that run and after this one.
//!
//! A run may be paused at any point, for any time. So it removes only what it saw *before* it last proved, by changing the
//! logbook, that the sink was its own.

use std::collections::{BTreeMap, BTreeSet};

use streamdsl_object_store::Upload;

use super::BucketHome;
use super::logbook::{Logbook, NumberSet};
use super::outlet::{BucketSink, Log};
use super::segments::Segments;
use crate::base::{Error, Result};
use crate::checkpoint::{check_owned, random_id, refusal};
use crate::connector::OpenContext;
use crate::io::file::output::parts::restore::Resumption;
use crate::io::file::output::saved::{Extent, SegmentId};

impl BucketHome {
    pub(super) fn take_over(
        &self,
        plan: &mut Resumption,
        check: &dyn Fn() -> Result<()>,
        context: &OpenContext,
    ) -> Result<BucketSink> {
        let planned = plan.finished.iter().chain(plan.open.iter().map(|(part, _)| &part.id));
        let planned = BTreeSet::from_iter(planned.map(|id| id.number));
        let mut drafts = BTreeMap::from_iter(std::mem::take(&mut plan.extents));
        drafts.retain(|number, _| planned.contains(number));
        let used =
            BTreeSet::from_iter(drafts.values().flatten().map(|Extent(segment, ..)| *segment));
        let own = Logbook {
            run: random_id(),
            process: context.share.process,
            journal: plan.journal.clone(),
            inherited: used.iter().map(|&SegmentId(run, index)| (run, index)).collect(),
            out: Default::default(),
            uploads: Vec::new(),
        };
        let (log, present, strays) = loop {
            let (mut record, earlier) = self.logbook()?;
            let present = self.segments()?;
            check()?;
            let (book, strays) = match earlier {
                Some(earlier) => self.succeed(
                    earlier,
                    own.clone(),
                    plan.next > 1 && !present.is_empty(),
                    context,
                )?,
                None => (own.clone(), Vec::new()),
            };
            // Two runs that start at once must not each end up with one half.
            context
                .checkpoint_dir
                .iter()
                .try_for_each(|directory| check_owned(directory, &context.access))?;
            if record.write_first(&book)? {
                break (Log { record, book, batch: 1 }, present, strays);
            }
        };

        let segments = Segments::new(self.hidden.clone(), own.run, drafts.clone());
        let sink = BucketSink {
            home: self.clone(),
            segments,
            log: log.into(),
            checkpoint_dir: context.checkpoint_dir.clone(),
            access: context.access.clone(),
        };
        let out = sink.settle_uploads(&strays)?;
        plan.finished.retain(|id| !out.contains(id.number));
        plan.open.retain(|(part, _)| !out.contains(part.id.number));
        plan.next = plan.next.max(out.end());
        let is_lost = |(number, extents): (&u64, &Vec<Extent>)| {
            !out.contains(*number)
                && extents.iter().any(|Extent(segment, ..)| !present.contains(segment))
        };
        if drafts.iter().any(is_lost) {
            let path = self.names.path().display();
            return Err(refusal(format!(
                "an older run has changed the parts of {path} while this one started; start it again"
            )));
        }
        sink.segments
            .release(planned.into_iter().filter(|&number| out.contains(number)))?;
        sink.segments.remove(present.difference(&used).copied())?;
        Ok(sink)
    }

    /// The logbook with which the `own` run follows the `earlier`, and the uploads that it is to abort. `resumes_among_drafts`
    /// says that it has had rows, and that the sink has segments.
    fn succeed(
        &self,
        earlier: Logbook,
        mut own: Logbook,
        resumes_among_drafts: bool,
        context: &OpenContext,
    ) -> Result<(Logbook, Vec<Upload>)> {
        let path = self.names.path().display();
        if earlier.process != own.process && context.share.processes > 1 {
            return Err(Error::invalid(format!(
                "cannot write to {path}: process {} does; give each process an output of its own",
                earlier.process
            )));
        }
        let is_same_job = own.journal.is_some() && earlier.journal == own.journal;
        if !is_same_job && earlier.journal.is_some() && resumes_among_drafts {
            return Err(refusal(format!(
                "cannot write to {path}: another job has unfinished parts there"
            )));
        }
        let mut strays = Vec::new();
        for noted in &earlier.uploads {
            let found = self.hidden.bucket.unfinished_uploads(&noted.key);
            let found = found
                .map_err(|cause| self.hidden.at(&noted.key).cannot("list the uploads to", cause))?;
            let kept = noted.whole.as_ref().filter(|_| is_same_job).map(|(id, _)| id);
            strays.extend(found.into_iter().filter(|upload| Some(&upload.id) != kept));
        }
        // They stay noted until they have been dealt with.
        own.uploads = earlier.uploads;
        if is_same_job {
            own.out = earlier.out;
        } else {
            own.uploads.iter_mut().for_each(|noted| noted.whole = None);
        }
        Ok((own, strays))
    }
}

impl BucketSink {
    /// Aborts the `strays` of an earlier run, and completes its whole uploads. Gives the parts that have appeared.
    fn settle_uploads(&self, strays: &[Upload]) -> Result<NumberSet> {
        let log = &mut *self.log();
        if !log.book.uploads.is_empty() {
            self.abort(strays)?;
            self.complete(&mut log.book)?;
            self.note(log)?;
        }
        Ok(log.book.out.clone())
    }

    /// Removes all that is hidden, unless a checkpoint needs it. A run that has been taken over removes only the segments
    /// that it has written in vain.
    pub(super) fn clean_up(&self) -> Result<()> {
        let log = &mut *self.log();
        self.segments.settle()?;
        let present = self.home.segments()?;
        let (_, now) = self.home.logbook()?;
        if now.as_ref().is_none_or(|now| now.run != log.book.run) {
            let last_used = now.and_then(|now| now.inherited.get(&log.book.run).copied());
            let is_vain =
                |&SegmentId(run, index): &SegmentId| run == log.book.run && Some(index) > last_used;
            return self.segments.remove(present.into_iter().filter(is_vain));
        }
        let is_needed = log.book.journal.is_some() && self.segments.has_drafts();
        if is_needed || log.book.uploads.iter().any(|noted| noted.whole.is_some()) {
            return Ok(());
        }
        if !present.is_empty() {
            self.note(log)?;
            self.segments.remove(present)?;
        }
        // The removal has no condition, so this comes as shortly before it as can be.
        self.note(log)?;
        log.record.remove()
    }
}
