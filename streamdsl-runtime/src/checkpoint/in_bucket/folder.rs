//! The files of a checkpoint directory, as objects.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use streamdsl_object_store::{Bytes, Depth, ObjectReader, PIECE_SIZE, UploadWriter};

use crate::base::Result;
use crate::checkpoint::storage::{Content, Storage};
use crate::objects::{Access, ObjectPath};

/// How the name starts of an empty object that notes an upload under way. The file's name follows. Not every server can
/// list all uploads to a folder, so one that a crash has left is found by this.
const UPLOAD_NOTE: &str = ".streamdsl-upload-";

pub(in crate::checkpoint) struct BucketFolder(pub(super) ObjectPath);

impl BucketFolder {
    pub(in crate::checkpoint) fn open(directory: &Path, access: &Access) -> Result<Self> {
        ObjectPath::open(directory, access).map(Self)
    }

    /// Ends the uploads that the notes among `names` tell of.
    pub(super) fn abort_uploads(&self, names: &[String]) -> io::Result<()> {
        let notes =
            Vec::from_iter(names.iter().filter(|name| name.starts_with(UPLOAD_NOTE)).cloned());
        for note in &notes {
            let uploads = self
                .0
                .bucket
                .unfinished_uploads(&self.0.key_of(&note[UPLOAD_NOTE.len()..]))?;
            uploads
                .iter()
                .try_for_each(|upload| self.0.bucket.abort_upload(upload))?;
        }
        self.delete(&notes)
    }

    fn put_in_pieces(&self, name: &str, content: Content<'_>) -> io::Result<()> {
        let (bucket, note) = (&self.0.bucket, format!("{UPLOAD_NOTE}{name}"));
        bucket.put(&self.0.key_of(&note), Bytes::new()).wait()?;
        let (upload, strays) = bucket.begin_upload(&self.0.key_of(name))?;
        let send = || {
            strays.iter().try_for_each(|stray| bucket.abort_upload(stray))?;
            let mut out = UploadWriter::new(bucket, &upload);
            content(&mut out)?;
            // If the answer to a first attempt was lost, the second finds the upload gone.
            let is_there = bucket.complete_upload(&upload, &out.finish()?)?
                || bucket.find(&upload.key)?.is_some();
            is_there.then_some(()).ok_or_else(|| {
                io::Error::other("its upload was aborted, as by a job that takes over")
            })
        };
        match send() {
            Ok(()) => self.delete(&[note]),
            Err(cause) => {
                let _ = bucket.abort_upload(&upload).and_then(|()| self.delete(&[note]));
                Err(cause)
            }
        }
    }
}

impl Storage for BucketFolder {
    fn path(&self, name: &str) -> PathBuf {
        self.0.url_of(&self.0.key_of(name)).into()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self
            .0
            .list(Depth::OneFolder)?
            .into_iter()
            .map(|(name, _)| name)
            .collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read>> {
        let object = self
            .0
            .bucket
            .find(&self.0.key_of(name))?
            .ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(ObjectReader::new(self.0.bucket.clone(), object, 0)))
    }

    fn put(&self, name: &str, content: Content<'_>) -> io::Result<()> {
        let mut short = ShortContent::default();
        match content(&mut short) {
            Err(_) if short.is_exceeded => self.put_in_pieces(name, content),
            written => written
                .and_then(|()| self.0.bucket.put(&self.0.key_of(name), short.bytes.into()).wait()),
        }
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        self.0
            .bucket
            .delete(&Vec::from_iter(names.iter().map(|name| self.0.key_of(name))))
    }
}

/// Takes as many bytes as go in one request, and fails at more.
#[derive(Default)]
struct ShortContent {
    bytes: Vec<u8>,
    is_exceeded: bool,
}

impl Write for ShortContent {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.is_exceeded |= self.bytes.len() + bytes.len() > PIECE_SIZE;
        if self.is_exceeded {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            self.bytes.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
