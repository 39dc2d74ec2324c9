//! Divides plain files among the processes of a cluster, so that each reads only its own part.
//!
//! Only the leader knows where records start and which line each is on, and it must learn that without
//! reading the other processes' bytes. So for each range of a file, in this order:
//!
//! 1. The leader's [`Dealer`] asks a follower to *survey* the range, well before its turn.
//! 2. That follower's [`Fetcher`] reads the range and keeps it. It answers with where the first line
//!    and the last record end, on the guess that the first line end is outside quotes.
//! 3. In the range's turn, the dealer reads only its two ends. They show whether the guess was right,
//!    and give the start of the record that reaches into the next range.
//! 4. The dealer assigns the range's whole records to the follower, as one step.
//!
//! The leader reads a range itself if the guess was wrong, or if the range has too many records for
//! one step. It also reads the start of each file. It still deals such blocks out in turn, and their
//! owners then read them too.

mod dealer;
mod fetcher;

use std::fs::File;
use std::io::Read;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub(super) use self::dealer::{Deal, Dealer};
pub(super) use self::fetcher::Fetcher;
use super::bytes::InputFile;
use crate::base::{Error, Result};
use crate::checkpoint::FileFingerprint;
use crate::connector::InputFingerprint;

/// The most surveys that one follower is asked for ahead. They hide the network's round trip, and
/// the follower keeps each one's range in memory.
const MOST_SURVEYS: usize = 32;

/// The processes compare so many bytes of the input's start before they begin.
const COMPARED_BYTES: u64 = 1 << 20;

/// Some bytes of one of the source's files, as they lie on disk.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct FileRange {
    /// The file's index among the source's.
    file: usize,
    offset: u64,
    len: usize,
}

/// From the dealer to a fetcher.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Survey(FileRange),
    /// The blocks that follow are under this header: its line, and its bytes.
    Header(u64, ByteBuf),
    /// The block for the follower's next step of this source.
    Read(Assignment),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    /// The block's whole records.
    range: FileRange,
    /// The number of its first line, and whether that is its file's first after any that are skipped.
    line: u64,
    is_first: bool,
    source: AssignedBytes,
    /// How many bytes the source has read, in all processes together, for the follower's status.
    total_read: u64,
}

/// Where a follower finds the bytes of an assigned block.
#[derive(Serialize, Deserialize)]
enum AssignedBytes {
    /// They are these, and then those of the range that it has surveyed.
    Surveyed(ByteBuf, FileRange),
    /// They are in the file. The leader has read them too, and found this checksum.
    InFile(u32),
}

/// From a fetcher to the dealer. It has no survey if the range has no line end, or cannot be read.
pub(super) type SurveyAnswer = (FileRange, Option<Survey>);

/// Where records end within a range.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Survey {
    /// The offsets, from the range's start, after its first line and after its last record.
    first_end: usize,
    last_end: usize,
    /// The number of lines before `last_end`.
    lines: usize,
    /// Of the bytes before `first_end` and after `last_end`, which the leader reads too.
    ends_checksum: u32,
}

fn ends_checksum(head: &[u8], tail: &[u8]) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(head);
    checksum.update(tail);
    checksum.finalize()
}

/// Sums up the start of the input, and the length and both ends of each file.
pub(super) fn fingerprint(inputs: &[InputFile]) -> Result<InputFingerprint> {
    let (mut bytes, mut checksum, mut start) = (0, crc32fast::Hasher::new(), Vec::new());
    for path in inputs.iter().filter_map(|input| input.path.as_ref()) {
        let whole = FileFingerprint::at(path, u64::MAX)?;
        bytes += whole.len;
        checksum.update(&whole.len.to_le_bytes());
        checksum.update(&whole.checksum.to_le_bytes());
        let wanted = COMPARED_BYTES - start.len() as u64;
        if wanted > 0 {
            let read = File::open(path).and_then(|file| file.take(wanted).read_to_end(&mut start));
            read.map_err(|cause| Error::io(format_args!("cannot read {}", path.display()), cause))?;
        }
    }
    checksum.update(&start);
    Ok(InputFingerprint { bytes, checksum: checksum.finalize() })
}
