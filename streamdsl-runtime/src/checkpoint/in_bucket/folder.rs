//! The files of a checkpoint directory, as objects.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use streamdsl_object_store::{Depth, ObjectReader, PIECE_SIZE, Upload, UploadWriter};

use crate::base::Result;
use crate::checkpoint::random_id;
use crate::checkpoint::storage::{Content, Storage};
use crate::objects::{Access, ObjectPath};

/// How the name starts of an object that notes an upload under way. Its text is the file's name, a line end and the
/// upload's id. Not every server can list uploads, so one that a crash has left is found by this.
const UPLOAD_NOTE: &str = "upload-";

pub(in crate::checkpoint) struct BucketFolder(pub(super) ObjectPath);

impl BucketFolder {
    pub(in crate::checkpoint) fn open(directory: &Path, access: &Access) -> Result<Self> {
        ObjectPath::open(directory, access).map(Self)
    }

    /// Ends the uploads that the notes among `names` tell of.
    pub(super) fn abort_uploads(&self, names: &[String]) -> io::Result<()> {
        let is_note = |name: &&String| name.strip_prefix(UPLOAD_NOTE).is_some_and(|hex| u64::from_str_radix(hex, 16).is_ok());
        let notes = Vec::from_iter(names.iter().filter(is_note).cloned());
        for note in &notes {
            if let Some((text, _)) = self.0.bucket.get(&self.0.key_of(note))?
                && let Some((name, id)) = String::from_utf8_lossy(&text).split_once('\n')
            {
                self.0.bucket.abort_upload(&Upload { key: self.0.key_of(name), id: id.into() })?;
            }
        }
        self.delete(&notes)
    }

    fn put_in_pieces(&self, name: &str, content: Content<'_>) -> io::Result<()> {
        let (bucket, note) = (&self.0.bucket, format!("{UPLOAD_NOTE}{:016x}", random_id()));
        let upload = bucket.begin_upload(&self.0.key_of(name))?;
        let send = || {
            bucket.put(&self.0.key_of(&note), format!("{name}\n{}", upload.id).into()).wait()?;
            let mut out = UploadWriter::new(bucket, &upload);
            content(&mut out)?;
            // If the answer to a first attempt was lost, the second finds the upload gone.
            let is_there = bucket.complete_upload(&upload, &out.finish()?)? || bucket.find(&upload.key)?.is_some();
            is_there.then_some(()).ok_or_else(|| io::Error::other("its upload was aborted, as by a job that takes over"))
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
        Ok(self.0.list(Depth::OneFolder)?.into_iter().map(|(name, _)| name).collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read>> {
        let object = self.0.bucket.find(&self.0.key_of(name))?.ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(ObjectReader::new(self.0.bucket.clone(), object, 0)))
    }

    fn put(&self, name: &str, content: Content<'_>) -> io::Result<()> {
        let mut short = ShortContent::default();
        match content(&mut short) {
            Err(_) if short.is_exceeded => self.put_in_pieces(name, content),
            written => written.and_then(|()| self.0.bucket.put(&self.0.key_of(name), short.bytes.into()).wait()),
        }
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        self.0.bucket.delete(&Vec::from_iter(names.iter().map(|name| self.0.key_of(name))))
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
        if self.is_exceeded { Err(io::ErrorKind::FileTooLarge.into()) } else { self.bytes.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
