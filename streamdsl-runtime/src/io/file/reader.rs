//! The reader of a file source in any format: it lists the files, and hands out their blocks in order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::FileOptions;
use super::block_cutter::{BlockCutter, FileBlock};
use super::bytes::ReadProgress;
use super::cluster::{self, Deal, Dealer, Fetcher};
#[cfg(feature = "s3")]
use super::immutable::{
    ImmutableFiles,
    text::{TextCutter, TextPiece},
};
use super::inputs::{FileMove, Inputs};
use super::live::{LiveFiles, LiveStart};
use super::portions::Portions;
use super::read_ahead::ReadAheadHandle;
use super::resume::{self, Resumption};
use crate::base::Result;
use crate::checkpoint::{Facts, RestoreContext};
use crate::connector::{
    Boundedness, Division, Fed, Feed, Idleness, Obstacle, OpenContext, PeerMessage, Poll,
    SourcePosition, SplitReader, UsedFile,
};
use crate::dataflow::{Partitions, StepLoad};
use crate::formats::{Framing, RecordStart, Rejects};

pub struct FileSplitReader {
    format_name: &'static str,
    options: FileOptions,
    framing: Framing,
    /// Where the blocks come from, once the source is open.
    supply: Option<BlockSupply>,
    /// What is left of a block that was too large for one step.
    portions: Option<Portions>,
    inputs: Inputs,
    /// What a checkpoint has left to read of followed files, until the source is opened.
    live_start: Option<LiveStart>,
    /// Whether a checkpoint has left its position in `inputs`.
    is_restored: bool,
    /// Present if each file has a watermark.
    partitions: Option<Arc<Partitions>>,
    division: Division,
    progress: Arc<ReadProgress>,
    /// The bytes of all the files, if they are regular ones and none is followed.
    size: Option<u64>,
    /// Present for a URL. It then does all the reading.
    #[cfg(feature = "s3")]
    objects: Option<ImmutableFiles<TextPiece>>,
}

enum BlockSupply {
    /// The workers cut the blocks, in turn.
    Direct(BlockCutter),
    /// A thread of its own cuts the blocks, since a read may wait, or has to decompress.
    Fed(Feed<FileBlock>),
    /// On a cluster's leader: as `Direct`, but the dealer gives most blocks to other processes.
    Dealt(BlockCutter, Dealer),
    /// On another process of a cluster: the leader says which blocks to read.
    Assigned(Fetcher),
    /// A thread of its own follows the files. `inputs` is not used.
    Live(LiveFiles),
}

/// One worker's block of records, and what it keeps for reading the next.
#[derive(Default)]
pub struct FileChunk {
    pub(super) block: FileBlock,
    pub(super) rejects: Rejects,
    /// Present if records have several lines.
    pub(super) record_start: Option<RecordStart>,
    /// The block's file among the source's partitions, if it has any.
    partition: usize,
    read_ahead: Option<ReadAheadHandle>,
    /// A buffer for taking a block from a feed.
    fed: Vec<FileBlock>,
}

impl FileSplitReader {
    pub(super) fn new(format_name: &'static str, options: FileOptions, framing: Framing) -> Self {
        Self {
            format_name,
            partitions: options
                .reading
                .has_watermark_per_file
                .then(Arc::default)
                .filter(|_| options.location.is_many()),
            #[cfg(feature = "s3")]
            objects: options.location.is_url().then(ImmutableFiles::default),
            live_start: None,
            is_restored: false,
            options,
            framing,
            supply: None,
            portions: None,
            inputs: Inputs::default(),
            division: Division::Undivided,
            progress: Arc::default(),
            size: None,
        }
    }

    fn cutter(&self, context: &OpenContext) -> BlockCutter {
        BlockCutter::new(
            self.format_name,
            &self.options,
            &self.framing,
            context.batch_size,
            self.progress.clone(),
        )
    }

    /// Decides who cuts the blocks of files that are not followed.
    fn choose_supply(&mut self, context: &OpenContext) -> Result<BlockSupply> {
        let is_direct = self.size.is_some()
            && self.framing.relining.is_none()
            && self.inputs.files.iter().all(|file| file.compression.is_none());
        // A range of a file cannot be cut by itself if the end of a block has to be held back.
        let has_ranges = is_direct && self.options.holding.is_none();
        let is_divided = has_ranges && context.share.processes > 1;
        let mut cutter = self
            .cutter(context)
            .over(self.inputs.files.clone(), self.inputs.at.clone());
        (cutter.is_shared, cutter.reads_ahead) = (is_direct, has_ranges && !is_divided);
        if is_divided {
            self.division = Division::Chunks(cluster::fingerprint(&self.inputs.files)?);
            return Ok(match context.share.process {
                0 => BlockSupply::Dealt(cutter, Dealer::new(context.share.processes)),
                _ => BlockSupply::Assigned(Fetcher::start(&cutter, context)?),
            });
        }
        if is_direct {
            return Ok(BlockSupply::Direct(cutter));
        }
        let may_be_a_pipe = self.size.is_none();
        Ok(BlockSupply::Fed(Feed::of_chunks(context, move || {
            let mut block = FileBlock::default();
            let has_more = cutter.next(&mut block)?;
            if !has_more && may_be_a_pipe {
                // A Ctrl-C that has ended the producer must reach the job before this end does.
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            Ok(has_more.then_some(block))
        })?))
    }

    /// Puts the next block in `chunk` and gives `None`, or else gives what `poll` is to say instead.
    fn take_block(&mut self, chunk: &mut FileChunk, most: usize) -> Result<Option<Poll>> {
        let has_block = match self.supply.as_mut().expect("a source is opened first") {
            BlockSupply::Direct(cutter) => {
                let has_block = cutter.next(&mut chunk.block)?;
                chunk.read_ahead = cutter.read_ahead_handle();
                has_block
            }
            BlockSupply::Fed(feed) => match feed.poll(&mut chunk.fed, 1)? {
                Fed::Items => {
                    chunk.block = chunk.fed.pop().expect("a batch is not empty");
                    true
                }
                Fed::Pending => return Ok(Some(Poll::Pending)),
                Fed::Done => false,
            },
            BlockSupply::Live(live) => return live.take_block(&mut chunk.block),
            BlockSupply::Dealt(cutter, dealer) => match dealer.next(cutter, most)? {
                Deal::ReadHere => cutter.next(&mut chunk.block)?,
                Deal::Wait => return Ok(Some(Poll::Pending)),
                Deal::Given(process, load) => {
                    self.inputs.at.clone_from(&cutter.at);
                    return Ok(Some(Poll::Elsewhere(process, load)));
                }
            },
            BlockSupply::Assigned(fetcher) => {
                fetcher.read_assigned(&mut chunk.block)?;
                true
            }
        };
        if has_block {
            return Ok(None);
        }
        self.inputs.end();
        Ok(Some(Poll::Done))
    }
}

impl Drop for FileSplitReader {
    fn drop(&mut self) {
        self.progress.is_abandoned.store(true, Relaxed);
    }
}

impl SplitReader for FileSplitReader {
    type Chunk = FileChunk;
    type Position = Resumption;

    fn describe(&self) -> String {
        format!("{} {}", self.format_name, self.options.location)
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        resume::layout(&self.options.location)
    }

    fn restore(
        &mut self,
        mut positions: Vec<Resumption>,
        context: &RestoreContext<'_>,
    ) -> Result<()> {
        let position = positions.swap_remove(0);
        if self.inputs.moved.is_some() || !position.is_for(&self.options.location, context)? {
            return Ok(());
        }
        #[cfg(feature = "s3")]
        if let Some(objects) = &mut self.objects {
            return objects.restore(
                position.objects.unwrap_or_default(),
                &self.options,
                b"",
                context,
            );
        }
        if LiveStart::is_needed(&self.options, Some((&position, context))) {
            self.live_start = Some(LiveStart::restored(position, &self.options, context)?);
            return Ok(());
        }
        self.is_restored = true;
        self.inputs.restore(position, &self.options, context)
    }

    fn move_to(&mut self, position: SourcePosition) -> Result<(), &'static str> {
        self.inputs.moved = Some(FileMove::to(position)?);
        Ok(())
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.options.check_source()?;
        #[cfg(feature = "s3")]
        if let (cutter, Some(objects)) = (self.cutter(context), &mut self.objects) {
            return objects.open(
                TextCutter(cutter.into()),
                &self.options,
                b"",
                self.inputs.moved,
                context,
            );
        }
        self.progress.wake.get_or_init(|| context.wake.clone());
        if self.live_start.is_none()
            && !self.is_restored
            && LiveStart::is_needed(&self.options, None)
        {
            self.live_start = Some(LiveStart::fresh(&self.options)?);
        }
        if let Some(start) = self.live_start.take() {
            let FileOptions { location, reading, .. } = &self.options;
            if location.is_many() && reading.is_open_ended() {
                // A file may have come, been read and gone since the checkpoint.
                context.forgoes_input = true;
                let location = location.clone();
                context
                    .files
                    .push(UsedFile::Watched(Box::new(move |path| location.would_list(path))));
                let directories = context.checkpoint_dir.iter();
                directories
                    .map(|it| it.join("checkpoint-0"))
                    .try_for_each(|it| context.check_unwatched(&it))?;
            }
            let (cutter, partitions) = (self.cutter(context), self.partitions.clone());
            let mut live = start.open(cutter, partitions, context)?;
            if self.inputs.moved == Some(FileMove::End) {
                live.pass_over_backlog(context)?;
            }
            self.supply = Some(BlockSupply::Live(live));
            return Ok(());
        }
        self.inputs.find(&self.options, context)?;
        self.size = self.inputs.size();
        self.supply = Some(self.choose_supply(context)?);
        Ok(())
    }

    fn poll(&mut self, chunk: &mut FileChunk, most: usize) -> Result<Poll> {
        chunk.read_ahead = None;
        if chunk.record_start.is_none() {
            chunk.record_start.clone_from(&self.options.holding.record_start);
        }
        chunk.rejects.are_kept = self.options.skips_bad_records;
        #[cfg(feature = "s3")]
        if let Some(objects) = &mut self.objects {
            return objects.poll(most, |block| chunk.block = block);
        }
        if self.portions.is_none() {
            if let Some(instead) = self.take_block(chunk, most)? {
                return Ok(instead);
            }
            // The leader has counted an assigned block as one step, so it must stay whole.
            let is_assigned = matches!(self.supply, Some(BlockSupply::Assigned(_)));
            self.portions = (chunk.block.block.lines > most && !is_assigned)
                .then(|| Portions::new(std::mem::take(&mut chunk.block)));
        }
        if let Some(portions) = &mut self.portions {
            portions.take(
                &mut chunk.block,
                most,
                self.framing.syntax,
                self.options.holding.record_start.as_ref(),
            );
            self.portions.take_if(|portions| portions.bytes_left() == 0);
        }
        let FileBlock { block, origin, end, .. } = &chunk.block;
        let load = StepLoad { records: block.lines, bytes: block.records().len() };
        match &mut self.supply {
            Some(BlockSupply::Live(live)) => chunk.partition = live.move_to(end),
            _ => self.inputs.at.clone_from(end),
        }
        if let Some(BlockSupply::Dealt(cutter, dealer)) = &mut self.supply
            && let Some(process) = dealer.pass_on(&chunk.block, cutter)
        {
            return Ok(Poll::Elsewhere(process, load));
        }
        Ok(Poll::Ready(origin.clone(), load))
    }

    fn position(&mut self) -> Result<Resumption> {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            return Ok(Resumption { objects: Some(objects.position()), ..Resumption::default() });
        }
        match &self.supply {
            Some(BlockSupply::Live(live)) => Ok(live.position()),
            _ => self.inputs.position(),
        }
    }

    fn boundedness(&self) -> Boundedness {
        self.options.boundedness()
    }

    fn has_caught_up(&self) -> bool {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            return objects.is_drained();
        }
        matches!(&self.supply, Some(BlockSupply::Live(live)) if live.has_caught_up)
    }

    fn is_drained(&self) -> bool {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            return objects.is_drained();
        }
        match &self.supply {
            Some(BlockSupply::Live(live)) => live.is_drained,
            _ => self.size.is_none(),
        }
    }

    /// The engine still judges the source as a whole.
    fn take_idleness(&mut self, idleness: Idleness) -> bool {
        let after = idleness
            .after
            .and_then(|after| after.positive("time until idle").ok());
        self.options.reading.idle_after = after.map(|after| after.as_duration());
        false
    }

    fn expect_more(&mut self) {
        self.options.reading.expects_more = true;
    }

    fn partitions(&self) -> Option<Arc<Partitions>> {
        self.partitions.clone()
    }

    fn partition(chunk: &FileChunk) -> usize {
        chunk.partition
    }

    fn facts(&self) -> Facts {
        let header = if self.framing.has_header { "the first row" } else { "absent" };
        let facts = [
            ("format", self.format_name),
            ("header", header),
            ("encoding", self.options.reading.encoding.name()),
        ];
        let facts = facts.map(|(subject, fact)| (subject.into(), fact.into()));
        facts.into_iter().chain(self.options.facts.clone()).collect()
    }

    fn progress(&self) -> Option<(u64, u64)> {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            return objects.progress();
        }
        // A fed block may have been decompressed, so its bytes say nothing of those on disk.
        let is_fed = matches!(self.supply, Some(BlockSupply::Fed(_)));
        let waiting = self
            .portions
            .as_ref()
            .filter(|_| !is_fed)
            .map_or(0, Portions::bytes_left);
        let read = self.progress.read.load(Relaxed).saturating_sub(waiting as u64);
        self.size.map(|size| (read, size.max(read)))
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            return Some(objects.obstacle.clone());
        }
        Some(self.progress.obstacle.clone())
    }

    fn keep_bad_records(&mut self) {
        self.options.skips_bad_records = true;
    }

    fn read_ahead(chunk: &mut FileChunk) {
        let FileChunk { read_ahead, block, .. } = chunk;
        read_ahead.iter_mut().for_each(|handle| handle.read(&mut block.block));
    }

    fn division(&self) -> Division {
        #[cfg(feature = "s3")]
        if let Some(objects) = &self.objects {
            return objects.division();
        }
        self.division
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.options.shared_by_processes()
    }

    fn take_messages(&mut self) -> Vec<(usize, PeerMessage)> {
        #[cfg(feature = "s3")]
        if let Some(objects) = &mut self.objects {
            return objects.take_messages();
        }
        match &mut self.supply {
            Some(BlockSupply::Dealt(_, dealer)) => dealer.take_messages(),
            Some(BlockSupply::Assigned(fetcher)) => fetcher.take_messages(),
            _ => Vec::new(),
        }
    }

    fn receive(&mut self, message: PeerMessage) -> Result<()> {
        #[cfg(feature = "s3")]
        if let Some(objects) = &mut self.objects {
            return objects.receive(message);
        }
        match &mut self.supply {
            Some(BlockSupply::Dealt(_, dealer)) => dealer.receive(message.content()?),
            Some(BlockSupply::Assigned(fetcher)) => fetcher.receive(message.content()?),
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connector::IntoSource;
    use crate::io::tsv;

    #[test]
    fn a_reader_describes_itself_and_counts_the_bytes_on_disk() {
        let (file, text) = (tempfile::NamedTempFile::new().unwrap(), "\u{feff}n\n1\n2");
        std::fs::write(&file, text).unwrap();
        let mut context = OpenContext {
            batch_size: 1,
            share: crate::connector::Share::WHOLE,
            wake: Arc::new(|| ()),
            is_stopping: Arc::new(|| false),
            files: Vec::new(),
            deliveries: Default::default(),
            test_end: None,
            is_finished: false,
            stop_timeout: std::time::Duration::ZERO,
            transactions: Default::default(),
            has_checkpoints: false,
            has_state: false,
            checkpoint_dir: None,
            access: Default::default(),
            overwrites: false,
            boundedness: Boundedness::Bounded,
            forgoes_input: false,
            needs_checkpoint: false,
            notes: Vec::new(),
        };

        let (mut reader, _) = tsv::<u8>(&file).header().into_source_parts();
        assert_eq!(reader.describe(), format!("tsv {:?}", file.path()));
        reader.open(&mut context).unwrap();
        assert_eq!(reader.progress(), Some((0, 8)));
        while !matches!(reader.poll(&mut FileChunk::default(), 1).unwrap(), Poll::Done) {}
        assert_eq!(reader.progress(), Some((8, 8)));

        let (mut reader, _) = tsv::<u8>(&file).follow().into_source_parts();
        reader.open(&mut context).unwrap();
        assert_eq!(reader.progress(), None);
    }
}
