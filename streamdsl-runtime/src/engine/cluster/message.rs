//! What the processes say on their links, and its bytes.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::Result;
use crate::checkpoint::{Checkpoint, Section, StateEncoder};
use crate::connector::{Division, PeerMessage};
use crate::dataflow::partitions::PartitionProgress;
use crate::dataflow::{StageId, StepLoad};
use crate::report::SavedLosses;
use crate::time::Timestamp;

#[derive(Serialize, Deserialize)]
pub(super) enum LinkMessage {
    Order(LeaderOrder),
    Note(FollowerNote),
    Reply(Reply),
    /// A step has failed: its number, the row, the stage, and why.
    Failed(u64, Option<u32>, StageId, String),
    /// The last message. With a reason, the sender is not waiting for any step.
    Bye(Option<String>),
    Heartbeat,
}

/// From the leader to the followers' workers, who act on them in order.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum LeaderOrder {
    Step(StepOrder),
    /// How far a process has got in a source, by the steps so far.
    Progress(StageId, usize, PartitionProgress),
    /// From the leader's reader of a source to this follower's.
    ForReader(StageId, PeerMessage),
    /// No more steps will come. If that is for a stop, this is who asked.
    End(Option<usize>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct StepOrder {
    /// The process that runs it, and its source.
    pub(super) owner: usize,
    pub(super) source: Option<StageId>,
    /// The most records that it takes.
    pub(super) most: usize,
    pub(super) now: Timestamp,
    pub(super) saves: bool,
}

/// From a follower to the leader's workers.
#[derive(Serialize, Deserialize)]
pub(super) enum FollowerNote {
    /// It would like so many more steps for its partitions of a source.
    Ready(StageId, usize),
    /// What it has taken from them for a step.
    Took(u64, StepLoad),
    Progress(StageId, PartitionProgress),
    /// From this follower's reader of a source to the leader's.
    ForReader(StageId, PeerMessage),
    Alarm(Timestamp),
    AskForSnapshot,
    Stop,
}

/// For the thread that starts the job, writes its checkpoints and ends it.
#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// From the leader: what the job goes on from, and who reads what.
    Start { checkpoint: ByteBuf, is_finished: bool, divisions: Vec<Division> },
    /// The sender has got as far as the receiver has, or will.
    Met,
    /// A follower's part of a checkpoint.
    Part(ByteBuf),
    /// The leader has written that checkpoint.
    Commit,
    /// All that the sender has lost, once the job is over.
    Losses(Box<SavedLosses>),
}

/// The length of a message, and then a section with it as the only value.
pub(super) fn frame(message: &impl Serialize) -> Vec<u8> {
    let (mut encoder, mut frame) = (StateEncoder::default(), vec![0; 8]);
    encoder.value(message).expect("any message can be encoded");
    let put = |bytes: &[u8]| io::Write::write_all(&mut frame, bytes);
    encoder.finish().write(put).expect("a vector takes any bytes");
    let len = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&len.to_le_bytes());
    frame
}

pub(super) fn read<M: DeserializeOwned>(from: &mut impl Read) -> io::Result<M> {
    let (mut len, mut bytes) = ([0; 8], Vec::new());
    from.read_exact(&mut len)?;
    from.take(u64::from_le_bytes(len)).read_to_end(&mut bytes)?;
    let message = Section::read(bytes).and_then(|section| section.only().ok());
    message.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

pub(super) fn pack(checkpoint: &Checkpoint) -> ByteBuf {
    let mut bytes = Vec::new();
    checkpoint.write(&mut bytes).expect("a vector takes any bytes");
    bytes.into()
}

pub(super) fn unpack(bytes: ByteBuf) -> Result<Checkpoint> {
    Checkpoint::read(bytes.into_vec())
        .map_err(|why| super::peer_failure(format!("another process sent a checkpoint, and {why}")))
}
