//! An open sink in a bucket: it takes blocks for its drafts, and publishes those as multipart uploads.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use streamdsl_object_store::{Upload, UploadWriter};

use super::BucketHome;
use super::logbook::{Logbook, NotedUpload};
use super::segments::Segments;
use crate::base::{Error, ErrorKind, Result};
use crate::checkpoint::{Record, Saved, check_owned, refusal};
use crate::io::file::output::parts::home::{Drafts, Outlet};
use crate::io::file::output::saved::SavedParts;
use crate::io::file::side_by_side::side_by_side;
use crate::objects::{Access, key_in};

/// The most parts that are sent together, and the bytes at which no further one is added. A crash loses that work, and
/// the allocator keeps what each thread has used.
const BATCH: (usize, u64) = (64, 6 << 20);
/// Parts in a batch are small or few, so these threads mostly wait.
const THREADS: usize = 16;

pub(super) struct BucketSink {
    pub(super) home: BucketHome,
    pub(super) segments: Segments,
    pub(super) log: Mutex<Log>,
    pub(super) checkpoint_dir: Option<PathBuf>,
    pub(super) access: Access,
}

/// The logbook, as this run has last written it.
pub(super) struct Log {
    pub(super) record: Record,
    pub(super) book: Logbook,
    /// The most parts of the next batch. It starts at one, so that a run which is soon killed has still published some.
    pub(super) batch: usize,
}

impl BucketSink {
    pub(super) fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes the logbook, unless another run has taken the sink.
    pub(super) fn note(&self, log: &mut Log) -> Result<()> {
        log.record
            .write(&log.book)?
            .then_some(())
            .ok_or_else(|| self.taken_over())
    }

    fn taken_over(&self) -> Error {
        refusal(format!(
            "a newer run has taken over the output {}, or its hidden objects have been removed. This run ends",
            self.home.names.path().display()
        ))
    }

    fn check_owned(&self) -> Result<()> {
        self.checkpoint_dir
            .iter()
            .try_for_each(|directory| check_owned(directory, &self.access))
    }

    fn cannot_write(&self, key: &str, cause: io::Error) -> Error {
        self.home.hidden.at(key).cannot("write", cause)
    }

    pub(super) fn abort(&self, uploads: &[Upload]) -> Result<()> {
        let abort = |upload: &Upload| {
            self.home
                .hidden
                .bucket
                .abort_upload(upload)
                .map_err(|cause| self.cannot_write(&upload.key, cause))
        };
        side_by_side(uploads, THREADS, abort).map(drop)
    }

    /// Sends a draft, and gives its whole upload, and any others to its key.
    fn send(
        &self,
        noted: &NotedUpload,
        replaces: bool,
    ) -> Result<((String, Vec<String>), Vec<Upload>)> {
        let (bucket, key) = (&self.home.hidden.bucket, &noted.key);
        if !replaces && self.home.has_key(key)? {
            let url = self.home.hidden.url_of(key);
            let why = format!(
                "cannot create {url}: an object that this run did not write has that name; move it away"
            );
            return Err(Error::new(ErrorKind::Io, why));
        }
        let (upload, strays) = bucket
            .begin_upload(key)
            .map_err(|cause| self.cannot_write(key, cause))?;
        let (mut draft, mut out) =
            (self.segments.read(noted.number), UploadWriter::new(bucket, &upload));
        let copied = match self.home.sealing {
            Some(sealing) => (sealing.seal)(&mut draft, &mut out),
            None => io::copy(&mut draft, &mut out).map(drop),
        };
        match copied.and_then(|()| out.finish()) {
            Ok(pieces) => Ok(((upload.id.clone(), pieces), strays)),
            Err(cause) => {
                let _ = bucket.abort_upload(&upload);
                Err(self.cannot_write(key, cause))
            }
        }
    }

    /// Completes the logbook's whole uploads. Those to one folder appear in their order. A part that has neither
    /// appeared nor may have is left out of `out`.
    pub(super) fn complete(&self, book: &mut Logbook) -> Result<()> {
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        for noted in &book.uploads {
            let folder = noted.key.rsplit_once('/').map(|(folder, _)| folder);
            by_folder
                .entry(folder)
                .or_default()
                .extend(noted.as_whole().map(|whole| (noted, whole)));
        }
        let appeared =
            side_by_side(&Vec::from_iter(by_folder.into_values()), THREADS, |in_folder| {
                let mut appeared = Vec::new();
                for (noted, (upload, pieces)) in in_folder {
                    let completed = self.home.hidden.bucket.complete_upload(upload, pieces);
                    if completed.map_err(|cause| self.cannot_write(&upload.key, cause))?
                        || !noted.is_old()
                        || self.home.has_key(&upload.key)?
                    {
                        appeared.push(noted.number);
                    }
                }
                Ok(appeared)
            })?;
        appeared
            .into_iter()
            .flatten()
            .for_each(|number| book.out.insert(number));
        book.uploads.clear();
        Ok(())
    }

    fn publish_batch(&self, parts: &[(u64, PathBuf)], log: &mut Log) -> Result<()> {
        let (since, own_key) = (SystemTime::now(), key_in(self.home.names.path()));
        let noted = |(number, path): &(u64, PathBuf)| NotedUpload {
            number: *number,
            key: key_in(path),
            since,
            whole: None,
        };
        log.book.uploads = parts.iter().map(noted).collect();
        self.note(log)?;
        // On MinIO, a note that comes late brings back a logbook that a newer run has removed.
        self.check_owned()?;

        let begun = Mutex::new(Vec::new());
        let sent = side_by_side(&log.book.uploads, THREADS, |noted| {
            let (whole, strays) = self.send(noted, noted.key == own_key)?;
            begun
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(Upload { key: noted.key.clone(), id: whole.0.clone() });
            Ok((whole, strays))
        });
        let begun = begun.into_inner().unwrap_or_else(PoisonError::into_inner);
        let sent = sent.map_err(|error| {
            let _ = self.abort(&begun);
            // A newer run aborts this one's uploads, and removes its segments.
            let is_taken = |now: Option<Logbook>| now.is_none_or(|now| now.run != log.book.run);
            if self.home.logbook().is_ok_and(|(_, now)| is_taken(now)) {
                self.taken_over()
            } else {
                error
            }
        });
        let (wholes, strays): (Vec<_>, Vec<_>) = sent?.into_iter().unzip();
        for (noted, whole) in log.book.uploads.iter_mut().zip(wholes) {
            noted.whole = Some(whole);
        }
        if let Err(error) = self.note(log) {
            self.abort_unless_noted(&begun, log);
            return Err(error);
        }
        // Only now is it sure that none of these is a successor's.
        self.abort(&strays.concat())?;

        self.complete(&mut log.book)?;
        self.note(log)?;
        if let Some((_, path)) = parts.iter().find(|(number, _)| !log.book.out.contains(*number)) {
            return Err(Error::new(
                ErrorKind::Io,
                format!("cannot write {}: the server has dropped its upload", path.display()),
            ));
        }
        self.segments.release(parts.iter().map(|(number, _)| *number))
    }

    /// After a failure to note whole uploads. They may have been noted all the same, and are then a later run's to complete.
    /// If that run has the sink by now and does not list them, it has completed them or never will.
    fn abort_unless_noted(&self, uploads: &[Upload], log: &Log) {
        let is_listed = |noted: &NotedUpload| {
            noted
                .whole
                .as_ref()
                .is_some_and(|(id, _)| uploads.iter().any(|own| own.id == *id))
        };
        if let Ok((_, now)) = self.home.logbook()
            && now.is_none_or(|now| now.run != log.book.run && !now.uploads.iter().any(is_listed))
        {
            let _ = self.abort(uploads);
        }
    }
}

impl Outlet for BucketSink {
    fn publish(&self, mut parts: &[(u64, PathBuf)]) -> Result<()> {
        let log = &mut *self.log();
        self.segments.settle()?;
        while !parts.is_empty() {
            let mut bytes = 0;
            let has_room = |(number, _): &&(u64, PathBuf)| {
                let before = bytes;
                bytes += self.segments.len(*number);
                before < BATCH.1
            };
            let batch;
            (batch, parts) =
                parts.split_at(parts.iter().take(log.batch).take_while(has_room).count());
            self.publish_batch(batch, log)?;
            log.batch = (2 * log.batch).min(BATCH.0);
        }
        Ok(())
    }
}

impl Drafts for Arc<BucketSink> {
    fn append(&mut self, number: u64, start: &[u8], bytes: &[u8]) -> Result<()> {
        self.segments.append(number, start, bytes)
    }

    fn len(&self, number: u64) -> u64 {
        self.segments.len(number)
    }

    fn end(&mut self, number: u64) {
        self.segments.end(number);
    }

    fn is_crowded(&self) -> bool {
        self.segments.is_crowded()
    }

    fn save(&mut self, mut parts: SavedParts) -> Result<Saved> {
        self.segments.send()?;
        parts.extents = parts
            .numbers()
            .filter_map(|number| Some((number, self.segments.extents(number)?)))
            .collect();
        let (mut saved, sink) = (Saved::of(&parts)?, self.clone());
        saved.awaits = Some(Box::new(move || sink.segments.settle()));
        Ok(saved)
    }

    fn discard(&mut self, number: u64) -> Result<()> {
        self.segments.release([number].into_iter())
    }

    fn leave(self: Box<Self>) -> Result<()> {
        self.clean_up()
    }
}
