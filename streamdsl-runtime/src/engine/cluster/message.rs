//! The messages that processes send on their links, and how they are encoded.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::Result;
use crate::checkpoint::{Checkpoint, Section};
use crate::connector::{Division, PeerMessage};
use crate::dataflow::partitions::PartitionProgress;
use crate::dataflow::{IdleInputs, StageId, StepLoad};
use crate::engine::core::restore::StartPlan;
use crate::report::SavedLosses;
use crate::time::Timestamp;

/// Anything that is sent on a link.
#[derive(Serialize, Deserialize)]
pub(super) enum LinkMessage {
    Order(LeaderOrder),
    Note(FollowerNote),
    Reply(Reply),
    /// A step has failed: its number, the row, the stage, and why.
    Failed(u64, Option<u32>, StageId, String),
    /// The sender's last message. It has a reason if the sender has aborted, and then waits for no step.
    Bye(Option<String>),
    Heartbeat,
}

/// From the leader to the followers' workers, who act on them in order.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum LeaderOrder {
    /// The next step. Every follower is told of every step, whoever runs it.
    Step(StepOrder),
    /// The progress of one process in its partitions of a source: the source, the process and the
    /// progress.
    Progress(StageId, usize, PartitionProgress),
    /// From the leader's reader of a source to this follower's.
    ForReader(StageId, PeerMessage),
    /// No more steps will come.
    End(RunEnd),
}

/// Why a run has no more steps.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum RunEnd {
    /// The input has ended, or the job has failed.
    #[default]
    Over,
    /// The input has been read to its present end, as `stop_at_end` asks.
    Paused,
    /// This process was told to stop.
    StoppedBy(usize),
}

/// The leader's description of one step.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StepOrder {
    /// The process that reads the step's chunk and starts the step.
    pub(super) owner: usize,
    /// The source to read. A step that only moves time or takes a snapshot has none.
    pub(super) source: Option<StageId>,
    /// The most records that the step may take.
    pub(super) most: usize,
    /// The step's processing time.
    pub(super) now: Timestamp,
    /// Whether the step takes a snapshot.
    pub(super) saves: bool,
    pub(super) idle_inputs: IdleInputs,
}

/// From a follower to the leader's workers.
#[derive(Serialize, Deserialize)]
pub(super) enum FollowerNote {
    /// The follower asks for this many more steps, to read its partitions of the source.
    Ready(StageId, usize),
    /// How much the follower really read in the step with this number. The leader had to guess.
    Took(u64, StepLoad),
    /// The follower's progress in its partitions of the source has changed.
    Progress(StageId, PartitionProgress),
    /// From this follower's reader of a source to the leader's.
    ForReader(StageId, PeerMessage),
    /// The follower has a processing-time timer, and needs a step once the clock has passed this time.
    Alarm(Timestamp),
    /// A stage of the follower wants an early checkpoint.
    AskForSnapshot,
    /// The follower has been told to stop, as by a signal.
    Stop,
}

/// A message for the thread that starts the job, writes its checkpoints and ends it. That thread blocks
/// until the message comes.
#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// From the leader: the checkpoint that the job goes on from, how each source is divided, and what is
    /// done of the user's orders for the start.
    Start {
        checkpoint: ByteBuf,
        is_finished: bool,
        divisions: Vec<Division>,
        plan: Box<StartPlan>,
        run: Option<u64>,
    },
    /// The sender has reached a `Peers::barrier`.
    Met,
    /// A follower's part of a checkpoint.
    Part(ByteBuf),
    /// The leader has written the checkpoint, so the followers' sinks may commit.
    Commit,
    /// The sender's counts of lost records, once the job is over.
    Losses(Box<SavedLosses>),
}

/// Encodes a message: a length of 8 bytes, and then a checkpoint section whose only value is the message.
pub(super) fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = vec![0; 8];
    Section::write_message(message, &mut frame);
    let len = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&len.to_le_bytes());
    frame
}

/// Reads a message that `frame` has encoded.
pub(super) fn read<M: DeserializeOwned>(from: &mut impl Read) -> io::Result<M> {
    let (mut len, mut bytes) = ([0; 8], Vec::new());
    from.read_exact(&mut len)?;
    from.take(u64::from_le_bytes(len)).read_to_end(&mut bytes)?;
    let message = Section::read(bytes).and_then(|section| section.only().ok());
    message.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

/// Encodes a checkpoint as it would be on disk, to be sent in a `Reply`.
pub(super) fn pack(checkpoint: &Checkpoint) -> ByteBuf {
    let mut bytes = Vec::new();
    checkpoint.write(&mut bytes).expect("a vector takes any bytes");
    bytes.into()
}

pub(super) fn unpack(bytes: ByteBuf) -> Result<Checkpoint> {
    Checkpoint::read(bytes.into_vec())
        .map_err(|why| super::peer_failure(format!("another process sent a checkpoint, and {why}")))
}
