//! What one checkpoint holds, and how it is written to and read from a file's bytes.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{JobHistory, Origin, Section, SectionStream, StateEncoder, WorkerTables, migrate};
use crate::base::{Result, Site};
use crate::report::SavedLosses;
use crate::time::Timestamp;

const MAGIC: &[u8; 12] = b"streamdsl\0\r\n";
/// The format version that is written. Version 1 is read too: it lacks only fields that have a default.
const VERSION: u32 = 2;

/// The state of a job between two steps.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// The processing time at which the checkpoint was taken.
    pub(crate) taken_at: Timestamp,
    /// Whether the checkpoint was taken before the first record. Such a checkpoint has no operator's state.
    pub(crate) is_initial: bool,
    /// Whether the job went on to fail on a bad record, so that its input is expected to be edited.
    #[serde(default)]
    pub(crate) awaits_repair: bool,
    pub(crate) states: Vec<StoredState>,
    #[serde(default)]
    pub(crate) losses: SavedLosses,
    #[serde(default)]
    pub(crate) history: JobHistory,
}

/// The state of one source, keyed operator or sink.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredState {
    pub(crate) label: Label,
    /// The stage's watermark. A source has none, and stores `Timestamp::MAX` here once its input has ended.
    pub(crate) watermark: Timestamp,
    /// One for each worker that saved the state, or for a sink one for each process. In the file the
    /// sections follow the list of states, which holds only `section_count`.
    #[serde(skip)]
    pub(crate) sections: Vec<Section>,
    pub(crate) section_count: usize,
    /// The entries of the workers that had a memory budget. Those workers' sections are empty.
    #[serde(default)]
    pub(crate) tables: Vec<WorkerTables>,
    /// More of a keyed operator's entries, which need not fit in memory.
    #[serde(skip)]
    pub(crate) streams: Vec<Arc<dyn SectionStream>>,
}

impl StoredState {
    pub(crate) fn new(label: Label, watermark: Timestamp, sections: Vec<Section>) -> Self {
        let (section_count, tables, streams) = (sections.len(), Vec::new(), Vec::new());
        Self { label, watermark, section_count, sections, tables, streams }
    }

    /// Passes all of the state to `take`, a part at a time. A key's entries are all in one part.
    pub(crate) fn each_section(&self, mut take: impl FnMut(&Section) -> Result<()>) -> Result<()> {
        self.sections.iter().try_for_each(&mut take)?;
        self.tables.iter().try_for_each(|tables| tables.each(&mut take))?;
        self.streams.iter().try_for_each(|stream| stream.each(&mut take))
    }

    /// Reads the entries of the state's tables into sections, which are in memory.
    pub(crate) fn inline_tables(&mut self) -> Result<()> {
        for tables in std::mem::take(&mut self.tables) {
            tables.each(&mut |section| {
                self.sections.push(section.clone());
                Ok(())
            })?;
        }
        self.section_count = self.sections.len();
        Ok(())
    }

    pub(crate) fn is_ended_source(&self) -> bool {
        self.label.class == Class::Source && self.watermark == Timestamp::MAX
    }

    /// The part of this state that one process of a cluster restores. Of a sink, that is the process's own
    /// section, or `None` if the process was not in the cluster at the checkpoint.
    pub(crate) fn for_process(&self, process: usize) -> Option<Self> {
        let mut own = self.clone();
        if self.label.class == Class::Sink {
            own.sections = vec![self.sections.get(process)?.clone()];
        }
        Some(own)
    }
}

/// Says which stage a state belongs to, and what the state means. A restore compares the stored label with
/// the job's, to find out whether the state still fits.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Label {
    pub(crate) class: Class,
    /// The stage's id. Without one, its class and its number among the stages of that class that have no
    /// id, as in `operator-2`.
    pub(crate) name: String,
    /// The operator as it is written, such as `aggregate`.
    pub(crate) operator: String,
    /// The operator's parameters, such as `tumbling(1h)`. A job with other text cannot take the state.
    pub(crate) parameters: String,
    /// The name and the version of the stored form of the values in the state's sections.
    pub(crate) layout: (String, u32),
    /// `None` in a checkpoint of version 1.
    #[serde(default)]
    pub(crate) facts: Option<Facts>,
    /// Where the stage's records come from: one origin for each input, or for a source its own.
    #[serde(default)]
    pub(crate) origins: Vec<Origin>,
}

/// What gives a state its meaning besides its parameters: a map from a subject to text, such as `key` to
/// `user`. If a fact has changed, the job takes the state only once the user has accepted the change.
pub type Facts = BTreeMap<String, String>;

impl Label {
    /// A label with today's version of `layout`, and as yet no name, facts or origins.
    pub(crate) fn new(class: Class, site: Site, parameters: String, layout: &str) -> Self {
        Self {
            class,
            name: String::new(),
            operator: site.name.into(),
            parameters,
            layout: (layout.into(), migrate::version_of(layout)),
            facts: Some(Facts::new()),
            origins: Vec::new(),
        }
    }

    pub(crate) fn with_facts(mut self, facts: Facts) -> Self {
        self.facts.get_or_insert_default().extend(facts);
        self
    }
}

/// The kind of stage that a state belongs to.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Class {
    Source,
    Operator,
    Sink,
}

/// Why a file's bytes do not give a checkpoint.
pub(crate) enum Unreadable {
    Damaged(&'static str),
    /// The file is whole, but has this format version, which this release does not know.
    Newer(u32),
}

impl Checkpoint {
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut checksum = crc32fast::Hasher::new();
        let mut put = |bytes: &[u8]| {
            checksum.update(bytes);
            out.write_all(bytes)
        };
        put(MAGIC)?;
        put(&VERSION.to_le_bytes())?;
        let mut list = StateEncoder::default();
        list.value(self).map_err(io::Error::other)?;
        let list = list.finish();
        for section in [&list]
            .into_iter()
            .chain(self.states.iter().flat_map(|state| &state.sections))
        {
            section.write(&mut put)?;
        }
        out.write_all(&checksum.finalize().to_le_bytes())?;
        out.flush()
    }

    /// The tables that the checkpoint in this file needs. Only the index is read, and is not checked.
    pub(super) fn table_names_in(mut file: impl Read) -> io::Result<Option<Vec<String>>> {
        let mut bytes = Vec::new();
        // The index has no length before it, so read more until it is whole.
        for more in (16..).map(|power| 1 << power) {
            let is_all = (&mut file).take(more).read_to_end(&mut bytes)? == 0;
            let at = (MAGIC.len() + size_of_val(&VERSION)).min(bytes.len());
            let index = FileCursor { buffer: Arc::new(bytes.clone()), at }.section();
            if index.is_some() || is_all {
                let checkpoint = index.and_then(|index| index.only::<Self>().ok());
                return Ok(checkpoint.map(|checkpoint| checkpoint.table_names().collect()));
            }
        }
        Ok(None)
    }

    pub(crate) fn read(mut bytes: Vec<u8>) -> Result<Self, Unreadable> {
        let (whole, checksum) = bytes
            .split_last_chunk()
            .ok_or(Unreadable::Damaged("it is cut short"))?;
        if crc32fast::hash(whole) != u32::from_le_bytes(*checksum) {
            return Err(Unreadable::Damaged("it does not match its checksum"));
        }
        let version = whole.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk);
        match u32::from_le_bytes(*version.ok_or(Unreadable::Damaged("it is not a checkpoint"))?) {
            1..=VERSION => {}
            version => return Err(Unreadable::Newer(version)),
        }
        bytes.truncate(whole.len());
        let mut cursor =
            FileCursor { buffer: Arc::new(bytes), at: MAGIC.len() + size_of_val(&VERSION) };
        cursor.checkpoint().ok_or(Unreadable::Damaged("it is malformed"))
    }
}

impl Section {
    /// Passes the section's bytes to `put`: the count of names, each name, and then the values.
    pub(crate) fn write(&self, mut put: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        put(&(self.names.len() as u64).to_le_bytes())?;
        for bytes in self.names.iter().map(String::as_bytes).chain([self.bytes()]) {
            put(&(bytes.len() as u64).to_le_bytes())?;
            put(bytes)?;
        }
        Ok(())
    }

    /// Appends the bytes of a section that holds one message from process to process.
    pub(crate) fn write_message(message: &impl serde::Serialize, bytes: &mut Vec<u8>) {
        let mut encoder = super::StateEncoder::default();
        encoder.value(message).expect("any message can be encoded");
        bytes.append(&mut encoder.finish().to_bytes());
    }

    /// The bytes that `write` gives.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(|piece| bytes.write_all(piece))
            .expect("a vector takes any bytes");
        bytes
    }

    /// Reads a section from the bytes that `write` gave. `None` if they are malformed.
    pub(crate) fn read(bytes: Vec<u8>) -> Option<Self> {
        FileCursor { buffer: Arc::new(bytes), at: 0 }.section()
    }
}

/// Reads sections from a file's bytes. The sections share `buffer`, so their values are not copied.
struct FileCursor {
    buffer: Arc<Vec<u8>>,
    at: usize,
}

impl FileCursor {
    fn checkpoint(&mut self) -> Option<Checkpoint> {
        let mut checkpoint: Checkpoint = self.section()?.only().ok()?;
        for state in &mut checkpoint.states {
            state.sections = (0..state.section_count.max(1))
                .map(|_| self.section())
                .collect::<Option<_>>()?;
        }
        (self.at == self.buffer.len()).then_some(checkpoint)
    }

    fn section(&mut self) -> Option<Section> {
        let count = self.number()?;
        let name = |_| {
            let range = self.sized()?;
            str::from_utf8(&self.buffer[range]).ok().map(String::from)
        };
        let names = (0..count).map(name).collect::<Option<_>>()?;
        Some(Section {
            names,
            range: self.sized()?,
            buffer: self.buffer.clone(),
            shares: Arc::default(),
        })
    }

    fn number(&mut self) -> Option<usize> {
        let number = u64::from_le_bytes(*self.buffer[self.at..].first_chunk()?);
        self.at += size_of_val(&number);
        number.try_into().ok()
    }

    /// Reads a length, passes over that many bytes, and gives their range.
    fn sized(&mut self) -> Option<std::ops::Range<usize>> {
        let len = self.number()?;
        let end = self.at.checked_add(len).filter(|&end| end <= self.buffer.len())?;
        Some(std::mem::replace(&mut self.at, end)..end)
    }
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Damaged(why) => f.write_str(why),
            Self::Newer(version) => {
                write!(f, "it is of format version {version}, from a newer streamdsl")
            }
        }
    }
}
