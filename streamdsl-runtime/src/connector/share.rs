//! How the processes of a job divide its inputs and outputs.

use serde::{Deserialize, Serialize};

/// Which of how many processes this is.
#[derive(Clone, Copy)]
pub struct Share {
    pub(crate) process: usize,
    pub(crate) processes: usize,
}

impl Share {
    pub(crate) const WHOLE: Self = Self { process: 0, processes: 1 };
}

/// Tells one process's input files from another's.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct InputFingerprint {
    pub(crate) bytes: u64,
    /// Of each file's length and both its ends.
    pub(crate) checksum: u32,
}

/// Who reads what of a source.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Division {
    /// The first process reads all of it, and no other opens it.
    Undivided,
    /// Every process cuts the same chunks from the same files, and each decodes some of them.
    Chunks(InputFingerprint),
    /// Each process reads the partitions of its share.
    Partitions,
}
