//! What passes between a source of keyed messages and a lookup whose table it feeds.
#![cfg_attr(not(feature = "kafka"), allow(dead_code))]

use serde::{Deserialize, Serialize};

use super::lookup::LAYOUT;
use crate::flow::{Outline, StageId};
use crate::stage::{Built, Role};

/// The key of a message, with its topic. It need not be the key of the table.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct MessageKey(#[serde(with = "serde_bytes")] Box<[u8]>);

impl MessageKey {
    pub(crate) fn new(topic: &str, key: &[u8]) -> Self {
        // No topic has a NUL in its name.
        Self([topic.as_bytes(), &[0], key].concat().into())
    }
}

/// The keys of one chunk's messages. Both lists are in the order of their rows.
#[derive(Default)]
pub(crate) struct ChunkKeys {
    pub(crate) of_values: Vec<(u32, MessageKey)>,
    pub(crate) of_tombstones: Vec<(u32, MessageKey)>,
}

/// Whether a source's records end up in a lookup's table.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum TableUse {
    #[default]
    Unused,
    /// They go there by stateless operators, and nowhere else.
    Exclusive,
    /// Likewise, and to other branches too.
    Shared,
    /// They go there by a keyed operator or a junction, which tombstones cannot pass.
    Indirect,
}

/// Tells each source that has partitions what its records are used for.
pub(crate) fn mark_table_sources(built: &Built<'_>) {
    let roles = Vec::from_iter(built.stages.iter().map(|stage| stage.role()));
    let is_lookup =
        |stage: StageId| matches!(&roles[stage], Role::Keyed(_, about) if about.layout == LAYOUT);
    let is_table = |(stage, port): (StageId, usize)| match &roles[stage] {
        Role::Junction(outline, ..) if port == 1 => {
            outline.exchanges().iter().any(|&(next, _)| is_lookup(next))
        }
        _ => false,
    };

    // Records flow only to later stages, so those are settled first.
    let mut uses = vec![TableUse::Unused; roles.len()];
    for (stage, role) in roles.iter().enumerate().rev() {
        let (Role::Source(outline) | Role::Keyed(outline, _) | Role::Junction(outline, ..)) = role
        else {
            continue;
        };
        let inputs = outline.exchanges();
        uses[stage] = if inputs.iter().any(|&(next, _)| uses[next] != TableUse::Unused) {
            TableUse::Indirect
        } else if !inputs.iter().copied().any(is_table) {
            TableUse::Unused
        } else if has_only(outline, &is_table) {
            TableUse::Exclusive
        } else {
            TableUse::Shared
        };
        if let Some(partitions) = built.stages[stage].partitions() {
            partitions.lock().table_use = uses[stage];
        }
    }
}

/// Whether every branch of the chain ends in such an input.
fn has_only(outline: &Outline, is_table: &impl Fn((StageId, usize)) -> bool) -> bool {
    match &outline.next[..] {
        [] => outline.exchanges().into_iter().any(is_table),
        branches => branches.iter().all(|branch| has_only(branch, is_table)),
    }
}
