use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::block_cutter::{BlockCutter, FileBlock, Framing, SplitPosition};
use super::bytes::{InputFile, ReadProgress};
use super::follow::Following;
use super::known::KnownFile;
use super::location::LocationKind;
use super::portions::Portions;
use super::read_ahead::ReadAheadHandle;
use super::resume::{self, Remainder, Resumption};
use super::{FileOptions, Rejects};
use crate::base::{BadRecord, Error, Result};
use crate::checkpoint::{Facts, FileFingerprint, RestoreContext, Section, StateEncoder};
use crate::connector::feed::{Fed, Feed};
use crate::connector::{
    Boundedness, Division, InputFingerprint, Obstacle, OpenContext, Poll, Reader, UsedFile,
};
use crate::dataflow::StepLoad;
use crate::report::Report;

/// Turns a batch size in records into one in bytes, short enough that few chunks exceed it.
const BYTES_PER_RECORD: usize = 16;

/// Decodes blocks of whole records, on any worker.
pub trait Format: Send + Sync + 'static {
    type Item;
    /// What a worker keeps from block to block.
    type Scratch: Default;

    /// The format's own options, for the processes of a cluster to compare.
    #[cfg(feature = "cluster")]
    fn dialect(&self) -> String {
        String::new()
    }

    /// Emits each good record with its line, counted from the block's first.
    fn decode(
        &self,
        part: &FileBlock,
        scratch: &mut Self::Scratch,
        rejects: &mut Rejects,
        emit: impl FnMut(u32, Self::Item) -> Result<()>,
    ) -> Result<()>;
}

pub struct FileReader<F> {
    format: Arc<F>,
    files: Files,
}

/// The part of a reader that is compiled once.
struct Files {
    format_name: &'static str,
    options: FileOptions,
    framing: Framing,
    parts: Option<BlockSupply>,
    portions: Option<Portions>,
    /// What a checkpoint has left to read, until the source is opened.
    restored: Option<Remainder>,
    /// The files that earlier runs have read, and those of this run.
    done: Vec<KnownFile>,
    inputs: Arc<[InputFile]>,
    fingerprint: InputFingerprint,
    /// The place after the last block that was given to a worker. A cutter can be further on.
    split_position: SplitPosition,
    watch: Arc<ReadProgress>,
    size: Option<u64>,
    has_caught_up: bool,
}

enum BlockSupply {
    /// Cut by the workers in turn.
    Direct(BlockCutter),
    /// Cut on a thread of their own, since a read may wait, or has to decompress.
    Fed(Feed<FileBlock>),
}

/// A block, and what a worker keeps for decoding it.
pub struct Chunk<F: Format> {
    format: Option<Arc<F>>,
    scratch: F::Scratch,
    common: Common,
}

#[derive(Default)]
struct Common {
    part: FileBlock,
    helper: Option<ReadAheadHandle>,
    /// For taking a part from a feed.
    fed: Vec<FileBlock>,
    separator: Option<u8>,
    rejects: Rejects,
    /// The worker's bad records so far.
    report: Report,
}

impl<F: Format> Default for Chunk<F> {
    fn default() -> Self {
        Self { format: None, scratch: F::Scratch::default(), common: Common::default() }
    }
}

impl<F> FileReader<F> {
    pub(crate) fn new(
        format_name: &'static str,
        options: FileOptions,
        framing: Framing,
        format: F,
    ) -> Self {
        let (split_position, watch) = Default::default();
        let files = Files {
            format_name,
            options,
            framing,
            parts: None,
            portions: None,
            restored: None,
            done: Vec::new(),
            inputs: Arc::default(),
            fingerprint: InputFingerprint::default(),
            split_position,
            watch,
            size: None,
            has_caught_up: false,
        };
        Self { format: Arc::new(format), files }
    }
}

impl Files {
    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.options.check_source()?;
        let FileOptions { location, reading, .. } = &self.options;
        if reading.follows && matches!(location.0, LocationKind::Glob(_)) {
            return Err(Error::invalid(format!("cannot follow {location}: name one file")));
        }
        let reading = *reading;
        let inputs = self.find_inputs(context)?;
        self.watch.wake.get_or_init(|| context.wake.clone());
        self.size = inputs
            .iter()
            .map(|input| input.size.filter(|_| input.follows.is_none()))
            .sum();
        let is_direct = self.size.is_some() && inputs.iter().all(|i| i.compression.is_none());
        if is_direct && context.share.processes > 1 {
            self.fingerprint = fingerprint(&inputs)?;
        }
        self.inputs = inputs.into();
        let mut block_cutter = BlockCutter {
            inputs: self.inputs.clone(),
            reading,
            framing: self.framing,
            read_size: context.batch_size * BYTES_PER_RECORD,
            is_shared: is_direct,
            watch: self.watch.clone(),
            at: self.split_position.clone(),
            splitter: None,
        };
        self.parts = Some(if is_direct {
            BlockSupply::Direct(block_cutter)
        } else {
            let may_be_a_pipe = self.size.is_none();
            BlockSupply::Fed(Feed::of_chunks(context, move || {
                let mut part = FileBlock::default();
                let has_more = block_cutter.next(&mut part)?;
                if !has_more && may_be_a_pipe {
                    // A Ctrl-C that has ended the producer must reach the job before this end does.
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
                Ok(has_more.then_some(part))
            })?)
        });
        Ok(())
    }

    fn find_inputs(&mut self, context: &mut OpenContext) -> Result<Vec<InputFile>> {
        let (paths, present) = match self.restored.take() {
            None => (self.options.location.inputs()?, None),
            Some(Remainder { done, present, paths }) => {
                self.done = done;
                (paths.into_iter().map(Some).collect(), present)
            }
        };
        let mut inputs = paths
            .into_iter()
            .map(InputFile::find)
            .collect::<Result<Vec<_>, _>>()?;
        let is_saved = context.has_checkpoints || context.test_end.is_some();
        for input in &mut inputs {
            match &input.path {
                None => context.files.push(UsedFile::StandardInput),
                Some(path) if input.size.is_some() => {
                    context.files.push(UsedFile::File(path.clone()));
                    input.known = is_saved
                        .then(|| KnownFile::at(path, FileFingerprint::SAMPLE))
                        .transpose()?;
                }
                Some(_) => {}
            }
        }
        let done = self.done.iter().map(|file| UsedFile::File(file.path.clone().into()));
        context.files.extend(done);
        if let [rotated @ .., log] = &mut inputs[..]
            && self.options.reading.follows
        {
            log.follows = Some(Following::ForEver);
            if let Some(last) = rotated.last_mut().filter(|last| last.compression.is_none()) {
                last.follows = log.path.clone().map(Following::UntilNext);
            }
        }
        if let Some(present) = present {
            self.split_position = present.split_position(&inputs[0].name);
            inputs[0].known = Some(present.file);
        }
        Ok(inputs)
    }

    fn end(&mut self) -> Poll {
        self.split_position = SplitPosition { file: self.inputs.len(), ..SplitPosition::default() };
        Poll::Done
    }

    fn poll(&mut self, chunk: &mut Common, most: usize) -> Result<Poll> {
        chunk.helper = None;
        if self.portions.is_none() {
            if let Some(nothing) = self.take_block(chunk)? {
                return Ok(nothing);
            }
            self.portions = (chunk.part.block.lines > most)
                .then(|| Portions::new(std::mem::take(&mut chunk.part)));
        }
        if let Some(portions) = &mut self.portions {
            portions.take(&mut chunk.part, most, self.framing.separator);
            self.portions.take_if(|portions| portions.bytes_left() == 0);
        }
        let FileBlock { block, origin, end, .. } = &chunk.part;
        self.split_position.clone_from(end);
        chunk.separator = self.framing.separator;
        chunk.rejects.are_kept = self.options.skips_bad_records;
        chunk.rejects.records.clear();
        Ok(Poll::Ready(
            origin.clone(),
            StepLoad { records: block.lines, bytes: block.records().len() },
        ))
    }

    /// Puts the next block in `chunk`, or says why there is none.
    fn take_block(&mut self, chunk: &mut Common) -> Result<Option<Poll>> {
        // All that was cut before the end was met is in the feed by now.
        let has_met_end = self.watch.has_met_end.load(SeqCst);
        match self.parts.as_mut().expect("a source is opened first") {
            BlockSupply::Direct(block_cutter) => {
                if !block_cutter.next(&mut chunk.part)? {
                    return Ok(Some(self.end()));
                }
                chunk.helper = block_cutter.helper();
            }
            BlockSupply::Fed(feed) => match feed.poll(&mut chunk.fed, 1)? {
                Fed::Items => chunk.part = chunk.fed.pop().expect("a batch is not empty"),
                Fed::Pending => {
                    self.has_caught_up |= has_met_end;
                    return Ok(Some(Poll::Pending));
                }
                Fed::Done => return Ok(Some(self.end())),
            },
        }
        Ok(None)
    }
}

fn fingerprint(inputs: &[InputFile]) -> Result<InputFingerprint> {
    let (mut bytes, mut checksum) = (0, crc32fast::Hasher::new());
    for path in inputs.iter().filter_map(|input| input.path.as_ref()) {
        let whole = FileFingerprint::at(path, u64::MAX)?;
        bytes += whole.len;
        checksum.update(&whole.len.to_le_bytes());
        checksum.update(&whole.checksum.to_le_bytes());
    }
    Ok(InputFingerprint { bytes, checksum: checksum.finalize() })
}

impl Drop for Files {
    fn drop(&mut self) {
        self.watch.is_abandoned.store(true, Relaxed);
    }
}

impl Common {
    #[inline(never)]
    fn count_rejects(&mut self, outcome: &Result<()>) {
        if self.rejects.records.is_empty() {
            return;
        }
        let failed = outcome.as_ref().err().map(|error| error.row().unwrap_or(0));
        self.rejects.complete(&mut self.part, self.separator, failed);
        self.report.bad_records += self.rejects.records.len() as u64;
        if self.report.first_bad.is_none() {
            self.report.first_bad = self.rejects.records.first().map(|(_, bad)| bad.clone());
            self.report.first_bad_file = self.part.end.file;
        }
    }
}

impl<F: Format> Reader for FileReader<F> {
    type Item = F::Item;
    type Chunk = Chunk<F>;

    fn describe(&self) -> String {
        format!("{} {}", self.files.format_name, self.files.options.location)
    }

    fn progress(&self) -> Option<(u64, u64)> {
        let is_direct = matches!(self.files.parts, Some(BlockSupply::Direct(_)));
        let waiting = self.files.portions.as_ref().filter(|_| is_direct);
        let read = (self.files.watch.read.load(Relaxed))
            .saturating_sub(waiting.map_or(0, Portions::bytes_left) as u64);
        self.files.size.map(|size| (read, size.max(read)))
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        Some(self.files.watch.obstacle.clone())
    }

    fn division(&self) -> Division {
        match self.files.parts {
            Some(BlockSupply::Direct(_)) => Division::Chunks(self.files.fingerprint),
            _ => Division::Undivided,
        }
    }

    fn boundedness(&self) -> Boundedness {
        let FileOptions { location, reading, .. } = &self.files.options;
        match &location.0 {
            LocationKind::Standard => Boundedness::Unknown,
            LocationKind::File(path) if path.exists() && !path.is_file() => Boundedness::Unknown,
            _ if reading.follows => Boundedness::Endless,
            _ => Boundedness::Bounded,
        }
    }

    fn has_caught_up(&self) -> bool {
        self.files.has_caught_up
    }

    #[cfg(feature = "cluster")]
    fn options(&self) -> Vec<(&'static str, String)> {
        let FileOptions { times, reading, skips_bad_records, .. } = &self.files.options;
        vec![
            ("dialect", self.format.dialect()),
            ("time options", format!("{times:?}")),
            ("skip_lines", reading.skip_lines.to_string()),
            ("max_record_size", reading.max_record.to_string()),
            ("follow", reading.follows.to_string()),
            ("skip_bad_records", skips_bad_records.to_string()),
        ]
    }

    #[cfg(feature = "cluster")]
    fn checksum(chunk: &Chunk<F>) -> u32 {
        let (part, mut sum) = (&chunk.common.part, crc32fast::Hasher::new());
        part.header().inspect(|header| sum.update(header.block.records()));
        sum.update(part.block.records());
        sum.finalize()
    }

    fn keep_bad_records(&mut self) {
        self.files.options.skips_bad_records = true;
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        resume::layout(&self.files.options.location)
    }

    fn facts(&self) -> Facts {
        let Files { format_name, options, framing, .. } = &self.files;
        let header = if framing.has_header { "the first row" } else { "absent" };
        let facts = [
            ("format", *format_name),
            ("header", header),
            ("encoding", options.reading.encoding.name()),
        ];
        facts.map(|(subject, fact)| (subject.into(), fact.into())).into()
    }

    fn save(&mut self, out: &mut StateEncoder) -> Result<()> {
        let Files { done, inputs, split_position, .. } = &self.files;
        out.value(&Resumption::new(done, inputs, split_position)?)
    }

    fn restore(
        &mut self,
        sections: &[Section],
        restore_context: &RestoreContext<'_>,
    ) -> Result<()> {
        let FileOptions { location, reading, .. } = &self.files.options;
        let stored = sections[0].only::<Resumption>()?;
        self.files.restored = Some(stored.remainder(location, *reading, restore_context)?);
        Ok(())
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.files.open(context)
    }

    fn read_ahead(chunk: &mut Chunk<F>) {
        let Common { helper, part, .. } = &mut chunk.common;
        helper.iter_mut().for_each(|helper| helper.read(&mut part.block));
    }

    fn poll(&mut self, chunk: &mut Chunk<F>, most: usize) -> Result<Poll> {
        chunk.format.get_or_insert_with(|| self.format.clone());
        self.files.poll(&mut chunk.common, most)
    }

    #[inline(always)]
    fn decode(chunk: &mut Chunk<F>, emit: impl FnMut(u32, F::Item) -> Result<()>) -> Result<()> {
        let Chunk { format, scratch, common } = chunk;
        let format = format.as_ref().expect("a chunk is polled before it is decoded");
        let outcome = format.decode(&common.part, scratch, &mut common.rejects, emit);
        common.count_rejects(&outcome);
        common.report.guessed_times += crate::time::take_guesses();
        outcome
    }

    fn take_bad_records(chunk: &mut Chunk<F>) -> Vec<(u32, BadRecord)> {
        std::mem::take(&mut chunk.common.rejects.records)
    }

    fn report(chunk: &Chunk<F>, report: &mut Report) {
        report.absorb(chunk.common.report.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::{IntoSource, tsv};

    #[test]
    fn a_reader_describes_itself_and_counts_the_bytes_on_disk() {
        let (file, text) = (tempfile::NamedTempFile::new().unwrap(), "\u{feff}n\n1\n2");
        std::fs::write(&file, text).unwrap();
        let mut context = OpenContext {
            batch_size: 1,
            share: crate::connector::Share::WHOLE,
            wake: Arc::new(|| ()),
            files: Vec::new(),
            deliveries: Default::default(),
            test_end: None,
            is_finished: false,
            has_checkpoints: false,
            has_state: false,
            checkpoint_dir: None,
            overwrites: false,
            boundedness: Boundedness::Bounded,
            forgoes_input: false,
            needs_checkpoint: false,
            notes: Vec::new(),
        };

        let mut reader = tsv::<u8>(&file).header().into_reader();
        assert_eq!(reader.describe(), format!("tsv {:?}", file.path()));
        reader.open(&mut context).unwrap();
        assert_eq!(reader.progress(), Some((0, 8)));
        while !matches!(reader.poll(&mut Chunk::default(), 1).unwrap(), Poll::Done) {}
        assert_eq!(reader.progress(), Some((8, 8)));

        let mut reader = tsv::<u8>(&file).follow().into_reader();
        reader.open(&mut context).unwrap();
        assert_eq!(reader.progress(), None);
    }
}
