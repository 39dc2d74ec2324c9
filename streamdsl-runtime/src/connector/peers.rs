//! How the processes of a cluster divide a source among them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::{Error, ErrorKind, Result};
use crate::checkpoint::Section;

/// Which of a job's processes this one is. Process 0 is the leader, which decides the steps.
#[derive(Clone, Copy)]
pub struct Share {
    /// This process's number, from 0.
    pub process: usize,
    /// How many processes the job has.
    pub processes: usize,
}

impl Share {
    /// The share of a job that is one process.
    pub const WHOLE: Self = Self { process: 0, processes: 1 };
}

/// A summary of a source's input. Processes whose summaries differ do not see the same input.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct InputFingerprint {
    pub(crate) bytes: u64,
    pub(crate) checksum: u32,
}

impl InputFingerprint {
    /// The error of a process that has found its input to differ from the leader's.
    pub(crate) fn mismatch() -> Error {
        Error::invalid("its input is not the one that process 0 reads; all must see the same files")
    }
}

/// Which process reads what of a source.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Division {
    /// The leader reads all of it, and no other process opens it.
    Undivided,
    /// The leader's reader keeps the position, and deals chunks out to the other processes' readers.
    Chunks(InputFingerprint),
    /// Each process reads the partitions of its share, and saves their positions.
    Partitions,
}

/// What a source's reader says to the same source's reader in another process.
#[derive(Clone, Serialize, Deserialize)]
pub struct PeerMessage(ByteBuf);

impl PeerMessage {
    /// Encodes `content`, whose type is the connector's own affair.
    pub fn new(content: &impl Serialize) -> Self {
        let mut bytes = Vec::new();
        Section::write_message(content, &mut bytes);
        Self(bytes.into())
    }

    /// Decodes what was given to [`new`](Self::new).
    pub fn content<M: DeserializeOwned>(self) -> Result<M> {
        let damaged = || Error::new(ErrorKind::Peer, "another process sent a damaged message");
        Section::read(self.0.into_vec()).ok_or_else(damaged)?.only()
    }
}
