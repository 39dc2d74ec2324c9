//! Makes one ordinary checkpoint of all the processes' parts.

use std::sync::Arc;

use super::link::Peers;
use super::message::{self, LinkMessage, Reply};
use crate::base::{Error, Result};
use crate::checkpoint::{Checkpoint, Storage, Store, refusal};
use crate::engine::core::checkpoints::CheckpointWriter;
use crate::objects::Access;
use crate::report::Report;

/// Each follower sends its part of a checkpoint to the leader and waits. The leader joins the parts,
/// writes the checkpoint, and then tells the followers to commit.
pub(super) struct GatheringWriter<'j> {
    pub(super) peers: &'j Peers<'j>,
    /// Only the leader has a store.
    pub(super) store: Option<Store>,
    /// The checkpoint directory. A follower with a memory budget writes its tables there itself.
    pub(super) directory: Arc<dyn Storage>,
    pub(super) access: Access,
}

impl CheckpointWriter for GatheringWriter<'_> {
    fn keep(&mut self, mut checkpoint: Checkpoint) -> Result<bool> {
        let Some(store) = &mut self.store else {
            checkpoint.put_tables(&*self.directory)?;
            self.peers
                .tell_leader(&LinkMessage::Reply(Reply::Part(message::pack(&checkpoint))));
            return Ok(matches!(self.peers.hear_leader(), Some(Reply::Commit)));
        };
        let Some(replies) = self.peers.hear_all() else { return Ok(false) };
        let mut losses = Report::from(checkpoint.losses);
        // Keep the processes' order, since a sink's section is found by the number of its process.
        for reply in replies {
            let Reply::Part(part) = reply else { return Ok(false) };
            let part = message::unpack(part)?;
            losses.absorb(part.losses.into());
            checkpoint.history.claims.extend(part.history.claims);
            for state in part.states {
                let whole = checkpoint.states.iter_mut().find(|whole| whole.label == state.label);
                let whole = whole.expect("the leader has a part of every state");
                whole.section_count += state.section_count;
                whole.sections.extend(state.sections);
                whole.tables.extend(state.tables);
            }
        }
        checkpoint.losses = (&losses).into();
        checkpoint
            .open_tables(&self.directory, &self.access, false)?
            .map_err(not_shared)?;
        store.add(&checkpoint)?;
        self.peers.tell_all(&LinkMessage::Reply(Reply::Commit));
        Ok(true)
    }
}

/// The error for a table that one process has, and another cannot find.
pub(super) fn not_shared(why: String) -> Error {
    refusal(format!(
        "this process cannot use the checkpoint: {why}. For state that is or has been on disk, all processes \
         need the same checkpoint directory, and any savepoint that they start from, in a bucket or on a shared file system"
    ))
}
