//! Opens an input, and decompresses it if its name says so.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::Duration;

use super::identity::file_id;
use super::known::KnownFile;
use super::needs_feature;
use super::open_file::OpenFile;
use super::options::ReadOptions;
use super::text::take_first_bytes;
use crate::base::{Error, Result};
use crate::connector::Obstacle;

pub(super) type ByteStream = Box<dyn Read + Send>;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub(super) const EXTENSIONS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];

    pub(super) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    fn decoder(self) -> Result<fn(ByteStream) -> io::Result<ByteStream>, String> {
        match self {
            #[cfg(feature = "gzip")]
            Self::Gzip => Ok(|bytes| Ok(Box::new(super::gzip::Members::new(bytes)))),
            #[cfg(feature = "zstd")]
            Self::Zstd => Ok(|bytes| {
                let mut decoder = zstd::Decoder::new(bytes)?;
                // As much as `zstd --long=31` writes. Only a file that asks for it gets it.
                decoder.window_log_max(if usize::BITS > 32 { 31 } else { 30 })?;
                Ok(Box::new(decoder))
            }),
            #[allow(unreachable_patterns, reason = "the features decide")]
            _ => Err(needs_feature("reading it", self.name())),
        }
    }

    pub(super) fn decompress(self, bytes: ByteStream) -> io::Result<ByteStream> {
        self.decoder().map_err(io::Error::other)?(bytes)
    }

    /// Also that of its feature.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }
}

/// What a source shares with the thread that reads for it.
#[derive(Default)]
pub(super) struct ReadProgress {
    /// The bytes taken from the files, as they are on disk.
    pub(super) read: AtomicU64,
    pub(super) is_abandoned: AtomicBool,
    /// Whether a followed file has been read to its end, and whom to tell of that.
    pub(super) has_met_end: AtomicBool,
    /// Whether the followed files are at their end now.
    pub(super) is_waiting: AtomicBool,
    pub(super) wake: OnceLock<Arc<dyn Fn() + Send + Sync>>,
    pub(super) obstacle: Arc<Obstacle>,
}

impl ReadProgress {
    pub(super) fn count_read(&self, bytes: u64) {
        self.read.fetch_add(bytes, Relaxed);
    }

    pub(super) fn count_seek(&self, from: u64, to: u64) {
        self.read.fetch_add(to, Relaxed);
        self.read.fetch_sub(from, Relaxed);
    }

    /// Notes that the followed files have nothing more for now, and sleeps for a moment.
    /// `is_drained` says that none has records which are being kept back.
    pub(super) fn wait_for_more(&self, is_drained: bool) {
        let had_met_end = self.has_met_end.swap(true, SeqCst);
        if self.is_waiting.swap(is_drained, SeqCst) != is_drained || !had_met_end {
            self.wake.get().inspect(|wake| wake());
        }
        std::thread::sleep(Duration::from_millis(20));
    }

    pub(super) fn has_obstacle(&self) -> bool {
        self.obstacle.lock().unwrap_or_else(PoisonError::into_inner).is_some()
    }

    pub(super) fn note_obstacle(&self, why: Option<String>) {
        *self.obstacle.lock().unwrap_or_else(PoisonError::into_inner) = why;
    }
}

/// An input that is being read.
pub(super) struct Opened {
    /// As UTF-8.
    pub(super) text: ByteStream,
    /// If it is a regular file.
    pub(super) file: Option<Arc<OpenFile>>,
    /// Whether `text` is just the bytes of `file`, from its position on.
    pub(super) is_plain: bool,
}

/// How a followed file is read.
pub(super) struct LiveAccess {
    /// The file is open already, since it may be renamed or deleted at any time.
    pub(super) file: Arc<File>,
    /// Gives the file's bytes, and decides what happens at their end.
    pub(super) reader: Box<dyn Fn(Arc<OpenFile>) -> ByteStream + Send + Sync>,
}

/// A file, or standard input, that is yet to be read.
pub(super) struct InputFile {
    pub(super) name: Arc<str>,
    pub(super) path: Option<PathBuf>,
    /// Known for a regular file. A read from anything else can wait for a writer.
    pub(super) size: Option<u64>,
    pub(super) compression: Option<Compression>,
    /// Present for a file that is followed.
    pub(super) live: Option<LiveAccess>,
    /// Present for an object: gives its bytes from an offset on.
    pub(super) fetch: Option<Box<dyn Fn(u64) -> ByteStream + Send + Sync>>,
    /// The file that had its path when the job started.
    id: Option<(u64, u64)>,
    /// For checkpoints: the file as it was when the job started, and once it has been read whole.
    pub(super) known: Option<KnownFile>,
    pub(super) finished: OnceLock<KnownFile>,
}

impl InputFile {
    fn standard() -> Self {
        Self {
            name: "standard input".into(),
            path: None,
            size: None,
            compression: None,
            id: None,
            live: None,
            fetch: None,
            known: None,
            finished: OnceLock::new(),
        }
    }

    /// A followed file, which must still have the bytes that `known` has a fingerprint of.
    pub(super) fn followed(path: &Path, live: LiveAccess, known: KnownFile) -> Self {
        Self {
            name: path.display().to_string().into(),
            path: Some(path.into()),
            size: Some(0),
            compression: Compression::of(path),
            live: Some(live),
            known: Some(known),
            ..Self::standard()
        }
    }

    #[cfg(feature = "s3")]
    pub(super) fn of_object(
        file: &super::immutable::SourceFile,
        store: &super::immutable::Store,
    ) -> Result<Self> {
        let super::immutable::Store::Bucket(root) = store else {
            unreachable!("only a URL has objects")
        };
        let (name, bucket, object) =
            (file.path.display().to_string(), root.bucket.clone(), file.object());
        let fetch = move |offset| -> ByteStream {
            Box::new(streamdsl_object_store::ObjectReader::new(
                bucket.clone(),
                object.clone(),
                offset,
            ))
        };
        let compression = compression_of(&file.path)?;
        Ok(Self {
            name: name.into(),
            size: Some(file.size),
            compression,
            fetch: Some(Box::new(fetch)),
            ..Self::standard()
        })
    }

    /// Checks what can be checked without waiting, as opening a named pipe would.
    pub(super) fn find(path: Option<PathBuf>) -> Result<Self> {
        let standard = Self::standard();
        let Some(file) = &path else { return Ok(standard) };
        let name = file.display().to_string();
        let failed = |cause| Error::io(format_args!("cannot open {name}"), cause);
        let metadata = file.metadata().map_err(|cause| {
            let is_pattern =
                cause.kind() == io::ErrorKind::NotFound && name.contains(['*', '?', '[']);
            let hint =
                is_pattern.then(|| format!("To read the files that match, write `glob({name:?})`"));
            hint.into_iter().fold(failed(cause), Error::and)
        })?;
        if metadata.is_dir() {
            let hint = format!("To read its files, write `glob({:?})`", file.join("*"));
            return Err(failed(io::ErrorKind::IsADirectory.into()).and(hint));
        }
        if metadata.is_file() {
            File::open(file).map_err(failed)?;
        }
        let compression = compression_of(file)?;
        let size = metadata.is_file().then_some(metadata.len());
        Ok(Self { name: name.into(), path, size, compression, id: file_id(&metadata), ..standard })
    }

    /// Its bytes, decompressed, and the file if it is a regular one.
    pub(super) fn bytes(
        &self,
        progress: &Arc<ReadProgress>,
        has_lines: bool,
    ) -> io::Result<(ByteStream, Option<Arc<OpenFile>>)> {
        let (bytes, open): (ByteStream, _) = match &self.path {
            _ if let Some(fetch) = &self.fetch => (fetch(0), None),
            None => (Box::new(io::stdin()), None),
            Some(path) if self.size.is_none() => (Box::new(File::open(path)?), None),
            Some(path) => {
                let (file, progress) = (Arc::new(self.open_listed(path)?), progress.clone());
                let open = Some(file.clone());
                match &self.live {
                    Some(live) => ((live.reader)(file), open),
                    None => (Box::new(CountedFile { file, progress, has_lines }), open),
                }
            }
        };
        let bytes = match self.compression {
            Some(compression) => compression.decompress(bytes)?,
            None => bytes,
        };
        Ok((bytes, open))
    }

    /// Notes for checkpoints how the file was when it ended.
    pub(super) fn note_finished(&self, open: Option<&OpenFile>) -> io::Result<()> {
        if let Some(open) = open.filter(|_| self.known.is_some()) {
            let describe =
                if self.live.is_some() { OpenFile::known_with_starts } else { OpenFile::known };
            let whole = describe(open, open.position())?;
            self.finished.get_or_init(|| whole);
        }
        Ok(())
    }

    /// Its text from `offset` on. Only a plain UTF-8 file can be entered in the middle.
    pub(super) fn text_from(
        &self,
        offset: u64,
        reading: ReadOptions,
        progress: &Arc<ReadProgress>,
    ) -> io::Result<Opened> {
        let (mut bytes, open) = self.bytes(progress, true)?;
        let (mut first, has_ended) = take_first_bytes(&mut bytes)?;
        let (encoding, mark_len) = reading.encoding.or_marked(&first);
        if let Some(file) = &open
            && self.compression.is_none()
            && encoding.is_utf8()
        {
            let position = mark_len as u64 + offset;
            file.seek(position)?;
            if self.live.is_none() {
                progress.count_seek(first.len() as u64, position);
            }
            return Ok(Opened { text: bytes, file: open, is_plain: true });
        }
        if let Some(fetch) = self
            .fetch
            .as_ref()
            .filter(|_| offset > 0 && self.compression.is_none() && encoding.is_utf8())
        {
            return Ok(Opened {
                text: fetch(mark_len as u64 + offset),
                file: None,
                is_plain: false,
            });
        }
        // Another read of a terminal would wait for a second end of input.
        let rest = if has_ended { Box::new(io::empty()) } else { bytes };
        let text = encoding.decode(Cursor::new(first.split_off(mark_len)).chain(rest));
        Ok(Opened { text: skip(text, offset)?, file: open, is_plain: false })
    }

    /// Opens a regular file, and fails unless it is still the one that was listed.
    pub(super) fn open_listed(&self, path: &Path) -> io::Result<OpenFile> {
        let expected = self.known.as_ref().and_then(|known| known.witness);
        if let Some(live) = &self.live {
            return OpenFile::new(path, live.file.clone(), expected);
        }
        let file = OpenFile::new(path, File::open(path)?.into(), expected)?;
        file.check_is(self.id, self.size.unwrap_or(0)).map(|()| file)
    }

    pub(super) fn has_text_after(&self, offset: u64, reading: ReadOptions) -> Result<bool> {
        self.text_from(offset, reading, &Arc::default())
            .and_then(|mut opened| Ok(opened.text.read(&mut [0])? > 0))
            .map_err(|cause| Error::io(format_args!("cannot read {}", self.name), cause))
    }
}

/// Fails if this build cannot decompress the file.
fn compression_of(path: &Path) -> Result<Option<Compression>> {
    let compression = Compression::of(path);
    match compression.map(Compression::decoder) {
        Some(Err(why)) => Err(Error::invalid(format!("cannot open {}: {why}", path.display()))),
        _ => Ok(compression),
    }
}

/// Passes over the text before a checkpoint's `offset`.
pub(super) fn skip(mut text: ByteStream, offset: u64) -> io::Result<ByteStream> {
    if io::copy(&mut text.by_ref().take(offset), &mut io::sink())? < offset {
        return Err(io::Error::other("it ends before the place that the checkpoint has"));
    }
    Ok(text)
}

/// A file that ends.
struct CountedFile {
    file: Arc<OpenFile>,
    progress: Arc<ReadProgress>,
    has_lines: bool,
}

impl Read for CountedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        if read == 0 && !buffer.is_empty() {
            self.file.check_end(self.has_lines)?;
        }
        self.progress.count_read(read as u64);
        Ok(read)
    }
}
