//! What passes between a source of keyed messages and a lookup whose table it feeds.

use serde::{Deserialize, Serialize};

/// The key of a message, with its topic. It need not be the key of the table.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MessageKey(#[serde(with = "serde_bytes")] Box<[u8]>);

impl MessageKey {
    /// The key of a message of this topic.
    pub fn new(topic: &str, key: &[u8]) -> Self {
        // No topic has a NUL in its name.
        Self([topic.as_bytes(), &[0], key].concat().into())
    }
}

/// The keys of one chunk's messages. Both lists are in the order of their rows.
#[derive(Default)]
pub struct ChunkKeys {
    /// The row and the key of each message that has a value.
    pub of_values: Vec<(u32, MessageKey)>,
    /// The row and the key of each message whose value is null.
    pub of_tombstones: Vec<(u32, MessageKey)>,
}

/// Whether a source's records end up in a lookup's table.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum TableUse {
    /// They do not.
    #[default]
    Unused,
    /// They go there by stateless operators, and nowhere else.
    Exclusive,
    /// They go there by stateless operators, and to other branches too.
    Shared,
    /// They go there by a keyed operator or a junction, which tombstones cannot pass.
    Indirect,
}
