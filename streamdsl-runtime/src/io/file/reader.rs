use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::bytes::{Input, Watch};
use super::cutter::{Bookmark, Cutter, Framing, Part};
use super::location::Place;
use super::resume::{self, Resumption};
use super::{Options, Rejects};
use crate::bad_record::BadRecord;
use crate::checkpoint::{Encoder, Section};
use crate::error::Error;
use crate::flow::Flow;
use crate::io::feed::{Fed, Feed};
use crate::report::Report;
use crate::stage::{Division, Opening, Poll, Reader};

/// Turns a batch size in records into one in bytes, short enough that few chunks exceed it.
const BYTES_PER_RECORD: usize = 16;

/// Decodes blocks of whole records, on any worker.
pub trait Format: Send + Sync + 'static {
    type Item;
    /// What a worker keeps from block to block.
    type Scratch: Default;

    /// Emits each good record with its line, counted from the block's first.
    fn decode(
        &self,
        part: &Part,
        scratch: &mut Self::Scratch,
        rejects: &mut Rejects,
        emit: impl FnMut(u32, Self::Item) -> Flow,
    ) -> Flow;
}

pub struct FileReader<F> {
    format: Arc<F>,
    files: Files,
}

/// The part of a reader that is compiled once.
struct Files {
    format_name: &'static str,
    options: Options,
    framing: Framing,
    parts: Option<Parts>,
    /// The files, once they have been listed.
    paths: Option<Vec<Option<PathBuf>>>,
    /// The place after the last block that was given to a worker. A cutter can be further on.
    bookmark: Bookmark,
    watch: Arc<Watch>,
    size: Option<u64>,
    has_caught_up: bool,
}

enum Parts {
    /// Cut by the workers in turn.
    Direct(Cutter),
    /// Cut on a thread of their own, since a read may wait, or has to decompress.
    Fed(Feed<Part>),
}

/// A block, and what a worker keeps for decoding it.
pub struct Chunk<F: Format> {
    format: Option<Arc<F>>,
    scratch: F::Scratch,
    common: Common,
}

#[derive(Default)]
struct Common {
    part: Part,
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
    pub(in crate::io) fn new(
        format_name: &'static str,
        options: Options,
        framing: Framing,
        format: F,
    ) -> Self {
        let (bookmark, watch) = Default::default();
        let files = Files {
            format_name,
            options,
            framing,
            parts: None,
            paths: None,
            bookmark,
            watch,
            size: None,
            has_caught_up: false,
        };
        Self { format: Arc::new(format), files }
    }
}

impl Files {
    fn open(&mut self, opening: &mut Opening) -> Flow {
        self.options.check_source()?;
        let Options { location, reading, .. } = &self.options;
        if reading.follows && matches!(location.0, Place::Glob(_)) {
            return Err(Error::invalid(format!("cannot follow {location}: name one file")));
        }
        let paths = self.paths.take().map_or_else(|| location.inputs(), Ok)?;
        let inputs = self
            .paths
            .insert(paths)
            .iter()
            .map(|path| Input::find(path.clone(), opening));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        self.watch.wake.get_or_init(|| opening.wake.clone());
        let passed = inputs[..self.bookmark.file].iter().filter_map(|input| input.size);
        self.watch.read.store(passed.sum(), Relaxed);
        self.size = inputs
            .iter()
            .map(|input| input.size.filter(|_| !reading.follows))
            .sum();
        let is_direct = self.size.is_some() && inputs.iter().all(|i| i.compression.is_none());
        let mut cutter = Cutter {
            inputs,
            reading: *reading,
            framing: self.framing,
            read_size: opening.batch_size * BYTES_PER_RECORD,
            watch: self.watch.clone(),
            at: self.bookmark.clone(),
            splitter: None,
        };
        self.parts = Some(if is_direct {
            Parts::Direct(cutter)
        } else {
            let may_be_a_pipe = self.size.is_none();
            Parts::Fed(Feed::spawn(4, opening, move || {
                let mut part = Part::default();
                let has_more = cutter.next(&mut part)?;
                if !has_more && may_be_a_pipe {
                    // A Ctrl-C that has ended the producer must reach the job before this end does.
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
                Ok(has_more.then_some(part))
            })?)
        });
        Ok(())
    }

    fn poll(&mut self, chunk: &mut Common) -> Result<Poll, Error> {
        // All that was cut before the end was met is in the feed by now.
        let has_met_end = self.watch.has_met_end.load(SeqCst);
        match self.parts.as_mut().expect("a source is opened first") {
            Parts::Direct(cutter) => {
                if !cutter.next(&mut chunk.part)? {
                    return Ok(Poll::Done);
                }
            }
            Parts::Fed(feed) => match feed.poll()? {
                Fed::Item(part) => chunk.part = part,
                Fed::Pending => {
                    self.has_caught_up |= has_met_end;
                    return Ok(Poll::Pending);
                }
                Fed::Done => return Ok(Poll::Done),
            },
        }
        self.bookmark.clone_from(&chunk.part.end);
        chunk.separator = self.framing.separator;
        chunk.rejects.are_kept = self.options.skips_bad_records;
        chunk.rejects.records.clear();
        Ok(Poll::Ready(chunk.part.origin.clone()))
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        self.watch.is_abandoned.store(true, Relaxed);
    }
}

impl Common {
    #[inline(never)]
    fn count_rejects(&mut self, flow: &Flow) {
        if self.rejects.records.is_empty() {
            return;
        }
        let failed = flow.as_ref().err().map(|error| error.row().unwrap_or(0));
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
        let read = self.files.watch.read.load(Relaxed);
        self.files.size.map(|size| (read, size.max(read)))
    }

    fn division(&self) -> Division {
        match (&self.files.parts, self.files.size, &self.files.options.location.0) {
            (Some(Parts::Direct(_)), Some(bytes), Place::File(_) | Place::Glob(_)) => {
                Division::Chunks(bytes)
            }
            _ => Division::Undivided,
        }
    }

    fn has_caught_up(&self) -> bool {
        self.files.has_caught_up
    }

    fn keep_bad_records(&mut self) {
        self.files.options.skips_bad_records = true;
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        resume::layout(&self.files.options.location)
    }

    fn save(&mut self, out: &mut Encoder) -> Flow {
        let paths = self.files.paths.as_ref().expect("a source is opened first");
        out.value(&Resumption::new(&self.files.bookmark, paths)?)
    }

    fn restore(&mut self, sections: &[Section]) -> Flow {
        let paths = self.files.options.location.inputs()?;
        self.files.bookmark = sections[0].only::<Resumption>()?.bookmark(&paths)?;
        self.files.paths = Some(paths);
        Ok(())
    }

    fn open(&mut self, opening: &mut Opening) -> Flow {
        self.files.open(opening)
    }

    fn poll(&mut self, chunk: &mut Chunk<F>) -> Result<Poll, Error> {
        chunk.format.get_or_insert_with(|| self.format.clone());
        self.files.poll(&mut chunk.common)
    }

    #[inline(always)]
    fn decode(chunk: &mut Chunk<F>, emit: impl FnMut(u32, F::Item) -> Flow) -> Flow {
        let Chunk { format, scratch, common } = chunk;
        let format = format.as_ref().expect("a chunk is polled before it is decoded");
        let flow = format.decode(&common.part, scratch, &mut common.rejects, emit);
        common.count_rejects(&flow);
        common.report.guessed_times += crate::time::take_guesses();
        flow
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
        let mut opening = Opening {
            batch_size: 1,
            share: crate::stage::Share::WHOLE,
            wake: Arc::new(|| ()),
            files: Vec::new(),
            deliveries: Default::default(),
            test_end: None,
            is_finished: false,
            has_checkpoints: false,
            has_state: false,
        };

        let mut reader = tsv::<u8>(&file).header().into_reader();
        assert_eq!(reader.describe(), format!("tsv {:?}", file.path()));
        reader.open(&mut opening).unwrap();
        assert_eq!(reader.progress(), Some((0, 8)));
        while !matches!(reader.poll(&mut Chunk::default()).unwrap(), Poll::Done) {}
        assert_eq!(reader.progress(), Some((8, 8)));

        let mut reader = tsv::<u8>(&file).follow().into_reader();
        reader.open(&mut opening).unwrap();
        assert_eq!(reader.progress(), None);
    }
}
