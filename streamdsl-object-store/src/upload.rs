//! Multipart uploads: an object that is sent in pieces, and appears only once the upload is completed.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};

use object_store::multipart::{MultipartStore, PartId};

use crate::attempt::{TROUBLE, Trouble};
use crate::bucket::unless;
use crate::{Bucket, Pending};

/// The bytes of each piece but the last. S3 takes none under 5 MiB, and 10,000 pieces at most, so the size doubles after
/// each thousand.
pub const PIECE_SIZE: usize = 8 << 20;
const MOST_UNDER_WAY: usize = 2;

/// An upload that has been begun. It takes room in the bucket, unseen, until it is completed or aborted.
#[derive(Clone)]
pub struct Upload {
    /// That of the object to be.
    pub key: String,
    /// The server's name for the upload.
    pub id: String,
}

impl Bucket {
    /// Begins an upload, which has no bytes yet. If that took several attempts, the earlier ones may have begun
    /// some too, and all other uploads to the key are given as well.
    pub fn begin_upload(&self, key: &str) -> io::Result<(Upload, Vec<Upload>)> {
        let begun = self.start(key, |store, path| async move {
            Ok((store.create_multipart(&path).await?, TROUBLE.with(Trouble::has_had_any)))
        });
        let (id, was_repeated) = begun.wait()?;
        let mut others = if was_repeated { self.unfinished_uploads(key)? } else { Vec::new() };
        others.retain(|other| other.id != id);
        Ok((Upload { key: key.into(), id }, others))
    }

    /// Makes the object appear, with the `pieces` that an [`UploadWriter`] gave. Gives `false` if the upload has gone,
    /// as it has once it is completed.
    pub fn complete_upload(&self, upload: &Upload, pieces: &[String]) -> io::Result<bool> {
        let pieces = pieces
            .iter()
            .map(|piece| PartId { content_id: piece.clone() })
            .collect();
        let id = upload.id.clone();
        let completed = self.start(&upload.key, |store, path| async move {
            store.complete_multipart(&path, &id, pieces).await
        });
        Ok(unless(ErrorKind::NotFound, completed.wait())?.is_some())
    }

    /// Frees an upload's room, unless it has gone.
    pub fn abort_upload(&self, upload: &Upload) -> io::Result<()> {
        let id = upload.id.clone();
        let aborted = self.start(&upload.key, |store, path| async move {
            store.abort_multipart(&path, &id).await
        });
        unless(ErrorKind::NotFound, aborted.wait()).map(drop)
    }
}

/// Sends an upload its bytes.
pub struct UploadWriter<'u> {
    bucket: &'u Bucket,
    upload: &'u Upload,
    piece: Vec<u8>,
    under_way: VecDeque<Pending<PartId>>,
    sent: Vec<String>,
}

impl<'u> UploadWriter<'u> {
    /// `upload` must have no bytes yet.
    pub fn new(bucket: &'u Bucket, upload: &'u Upload) -> Self {
        Self { bucket, upload, piece: Vec::new(), under_way: VecDeque::new(), sent: Vec::new() }
    }

    /// Sends the rest, and gives the names of all pieces.
    pub fn finish(mut self) -> io::Result<Vec<String>> {
        self.send_piece();
        self.await_all_but(0).map(|()| self.sent)
    }

    fn pieces(&self) -> usize {
        self.sent.len() + self.under_way.len()
    }

    fn send_piece(&mut self) {
        let (id, index, bytes) =
            (self.upload.id.clone(), self.pieces(), std::mem::take(&mut self.piece));
        self.under_way.push_back(
            self.bucket.start(&self.upload.key, move |store, path| async move {
                store.put_part(&path, &id, index, bytes.into()).await
            }),
        );
    }

    fn await_all_but(&mut self, left: usize) -> io::Result<()> {
        let awaited = self.under_way.len().saturating_sub(left);
        for piece in self.under_way.drain(..awaited) {
            self.sent.push(piece.wait()?.content_id);
        }
        Ok(())
    }
}

impl Write for UploadWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = |writer: &Self| (PIECE_SIZE << (writer.pieces() / 1000)) - writer.piece.len();
        if room(self) == 0 && !bytes.is_empty() {
            self.await_all_but(MOST_UNDER_WAY - 1)?;
            self.send_piece();
        }
        let len = bytes.len().min(room(self));
        self.piece.extend_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
