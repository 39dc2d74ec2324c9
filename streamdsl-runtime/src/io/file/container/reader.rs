//! The reader of a container source: it hands out the blocks in order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::cutter::{ContainerCutter, FileBlock};
#[cfg(feature = "s3")]
use super::objects::{AvroCutter, AvroPiece};
use super::queue::BlockQueue;
use crate::base::{Position, Result};
use crate::checkpoint::{Facts, RestoreContext};
use crate::connector::{Boundedness, Fed, Feed, OpenContext, Poll, SourcePosition, SplitReader};
#[cfg(feature = "s3")]
use crate::connector::{Division, PeerMessage};
use crate::formats::avro::container::{Block, Header};
use crate::io::file::FileOptions;
use crate::io::file::bytes::ReadProgress;
#[cfg(feature = "s3")]
use crate::io::file::immutable::ImmutableFiles;
use crate::io::file::inputs::{FileMove, Inputs};
use crate::io::file::resume::{self, Resumption};

pub struct ContainerReader {
    options: FileOptions,
    /// Its position is always the start of a block.
    inputs: Inputs,
    /// The cutter's thread, once the source is open.
    feed: Option<Feed<Vec<FileBlock>>>,
    queue: BlockQueue,
    progress: Arc<ReadProgress>,
    size: Option<u64>,
    /// Present for a URL. It then does all the reading.
    #[cfg(feature = "s3")]
    objects: Option<ImmutableFiles<AvroPiece>>,
}

/// Consecutive records of one file.
#[derive(Default)]
pub struct ContainerChunk {
    pub(super) blocks: Vec<Block>,
    /// The file's header and the first record's position, from the first poll on.
    pub(super) origin: Option<(Arc<Header>, Position)>,
    /// The file's index among the source's inputs.
    pub(super) file: usize,
    pub(super) skips_bad_records: bool,
}

impl ContainerChunk {
    #[inline]
    pub(super) fn origin(&self) -> &(Arc<Header>, Position) {
        self.origin.as_ref().expect("a chunk is polled before it is decoded")
    }
}

/// The source's position, as a checkpoint stores it.
#[derive(Serialize, Deserialize)]
pub struct ContainerPosition {
    /// The start of a block. Its `lines` are the records before that block.
    files: Resumption,
    /// How many records of that block have been read.
    taken: usize,
}

impl ContainerReader {
    pub(crate) fn new(options: FileOptions) -> Self {
        Self {
            #[cfg(feature = "s3")]
            objects: options.location.is_url().then(ImmutableFiles::default),
            options,
            inputs: Inputs::default(),
            feed: None,
            queue: BlockQueue::default(),
            progress: Arc::default(),
            size: None,
        }
    }
}

impl SplitReader for ContainerReader {
    type Chunk = ContainerChunk;
    type Position = ContainerPosition;

    fn describe(&self) -> String {
        format!("avro {}", self.options.location)
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        resume::layout(&self.options.location).map(|_| "places in Avro files")
    }

    fn restore(
        &mut self,
        mut positions: Vec<ContainerPosition>,
        context: &RestoreContext<'_>,
    ) -> Result<()> {
        let ContainerPosition { files, taken } = positions.swap_remove(0);
        if self.inputs.moved.is_some() || !files.is_for(&self.options.location, context)? {
            return Ok(());
        }
        #[cfg(feature = "s3")]
        if let Some(objects) = &mut self.objects {
            return objects.restore(files.objects.unwrap_or_default(), &self.options, b"", context);
        }
        self.queue.taken = taken;
        self.inputs.restore(files, &self.options, context)
    }

    fn move_to(&mut self, position: SourcePosition) -> Result<(), &'static str> {
        self.inputs.moved = Some(FileMove::to(position)?);
        Ok(())
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.options.check_source()?;
        #[cfg(feature = "s3")]
        if let Some(objects) = &mut self.objects {
            let cutter = AvroCutter { max_block: self.options.reading.max_record };
            return objects.open(cutter, &self.options, b"", self.inputs.moved, context);
        }
        self.inputs.find(&self.options, context)?;
        if self.inputs.at.offset == 0 {
            // The checkpoint's file is not gone on with, since no block starts there.
            self.queue.taken = 0;
        }
        self.size = self.inputs.size();
        let mut cutter = ContainerCutter {
            inputs: self.inputs.files.clone(),
            progress: self.progress.clone(),
            max_block: self.options.reading.max_record,
            at: self.inputs.at.clone(),
            file: None,
            failure: None,
        };
        self.feed = Some(Feed::of_chunks(context, move || cutter.next_group())?);
        Ok(())
    }

    fn poll(&mut self, chunk: &mut ContainerChunk, most: usize) -> Result<Poll> {
        #[cfg(feature = "s3")]
        if let Some(objects) = &mut self.objects {
            let skips_bad_records = self.options.skips_bad_records;
            return objects
                .poll(most, |taken| *chunk = ContainerChunk { skips_bad_records, ..taken });
        }
        if self.queue.waiting.is_empty() {
            let mut groups = Vec::new();
            match self
                .feed
                .as_ref()
                .expect("a source is opened first")
                .poll(&mut groups, 1)?
            {
                Fed::Items => self.queue.waiting.extend(groups.into_iter().flatten()),
                Fed::Pending => return Ok(Poll::Pending),
                Fed::Done => {
                    self.inputs.end();
                    return Ok(Poll::Done);
                }
            }
        }
        let name = &self.inputs.files[self.queue.waiting[0].start.file].name;
        let (origin, load) = self.queue.fill(chunk, name, &mut self.inputs.at, most)?;
        chunk.skips_bad_records = self.options.skips_bad_records;
        Ok(Poll::Ready(origin, load))
    }

    fn position(&mut self) -> Result<ContainerPosition> {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            let files = Resumption { objects: Some(objects.position()), ..Resumption::default() };
            return Ok(ContainerPosition { files, taken: 0 });
        }
        Ok(ContainerPosition { files: self.inputs.position()?, taken: self.queue.taken })
    }

    fn boundedness(&self) -> Boundedness {
        self.options.boundedness()
    }

    fn facts(&self) -> Facts {
        Facts::from([("format".into(), "avro".into())])
    }

    fn progress(&self) -> Option<(u64, u64)> {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            return objects.progress();
        }
        let read = self.progress.read.load(Relaxed);
        self.size.map(|size| (read, size.max(read)))
    }

    fn is_drained(&self) -> bool {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            return objects.is_drained();
        }
        self.size.is_none()
    }

    fn expect_more(&mut self) {
        self.options.reading.expects_more = true;
    }

    #[cfg(feature = "s3")]
    fn obstacle(&self) -> Option<Arc<crate::connector::Obstacle>> {
        self.objects.as_ref().map(|objects| objects.obstacle.clone())
    }

    #[cfg(feature = "s3")]
    fn division(&self) -> Division {
        self.objects
            .as_ref()
            .map_or(Division::Undivided, ImmutableFiles::division)
    }

    #[cfg(feature = "s3")]
    fn take_messages(&mut self) -> Vec<(usize, PeerMessage)> {
        self.objects
            .as_mut()
            .map(ImmutableFiles::take_messages)
            .unwrap_or_default()
    }

    #[cfg(feature = "s3")]
    fn receive(&mut self, message: PeerMessage) -> Result<()> {
        self.objects
            .as_mut()
            .map_or(Ok(()), |objects| objects.receive(message))
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.options.shared_by_processes()
    }

    fn keep_bad_records(&mut self) {
        self.options.skips_bad_records = true;
    }
}
