//! The links to the other processes. Each has a thread that reads and one that writes, so a process
//! is heard from however busy its workers are.

use std::cmp::Reverse;
use std::io::{ErrorKind as IoKind, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};

use super::channel::Channel;
use super::connect::PeerChannels;
use super::message::{self, FollowerNote, LeaderOrder, LinkMessage, Reply};
use super::{Cluster, peer_failure};
use crate::base::{Error, ErrorKind, Result};
use crate::engine::core::SharedJob;
use crate::engine::core::coordinator::{Coordinator, FailureRank};
use crate::report::Report;

/// This process's links, through which it talks to all the others.
pub(super) struct Peers<'s> {
    coordinator: &'s Coordinator,
    cluster: &'s Cluster,
    /// In the order of the processes, without this one.
    links: Vec<ControlLink<'s>>,
    /// Whether this process has said `Bye`. Until then, a broken link is a failure even if that peer has
    /// said `Bye`, since the peer may still have data to send through timely.
    has_left: Arc<AtomicBool>,
    /// On a follower: the leader's orders.
    pub(super) orders: Receiver<LeaderOrder>,
    /// On the leader: the followers' notes, each with its sender's number.
    pub(super) notes: Receiver<(usize, FollowerNote)>,
}

/// The link to one process.
struct ControlLink<'s> {
    stream: &'s Channel,
    /// The queue of the writing thread.
    frames: Sender<Arc<Vec<u8>>>,
    writer: Option<ScopedJoinHandle<'s, ()>>,
    /// The peer's replies. The channel is closed once the peer has failed or has left.
    replies: Receiver<Reply>,
    /// Carries nothing, and is closed once the peer has left. `leave` waits for that.
    presence: Receiver<()>,
}

impl<'s> Peers<'s> {
    /// Starts the reading and the writing thread of each link.
    pub(super) fn start(
        scope: &'s Scope<'s, '_>,
        shared: &'s SharedJob<'_>,
        cluster: &'s Cluster,
        streams: &'s PeerChannels,
    ) -> Self {
        let (coordinator, (order, orders), (note, notes)) =
            (&shared.coordinator, unbounded(), unbounded());
        let (mut links, has_left) = (Vec::new(), Arc::<AtomicBool>::default());
        for (process, stream) in streams.iter().enumerate() {
            let Some(stream) = stream else { continue };
            let ((frames, queued), (reply, replies)) = (unbounded(), unbounded());
            let (present, presence) = unbounded();
            let listener = Listener {
                coordinator,
                cluster,
                process,
                order: order.clone(),
                note: note.clone(),
                has_left: has_left.clone(),
            };
            let heartbeat_interval = cluster.heartbeat_interval();
            let thread = |name| Builder::new().name(format!("{name}-{process}"));
            let writer = stream
                .socket()
                .set_read_timeout(Some(cluster.timeout()))
                .and_then(|()| {
                    thread("from").spawn_scoped(scope, move || listener.run(stream, reply, present))
                })
                .and_then(|_| {
                    thread("to")
                        .spawn_scoped(scope, move || write(stream, &queued, heartbeat_interval))
                })
                .map_err(|cause| coordinator.abort(Error::io("cannot start a link", cause)));
            links.push(ControlLink { stream, frames, writer: writer.ok(), replies, presence });
        }
        Self { coordinator, cluster, links, has_left, orders, notes }
    }

    pub(super) fn tell_all(&self, message: &LinkMessage) {
        let frame = Arc::new(message::frame(message));
        self.links
            .iter()
            .for_each(|link| drop(link.frames.send(frame.clone())));
    }

    /// Only the leader may call this, since it assumes that the links lead to the processes from 1 on.
    pub(super) fn tell_follower(&self, process: usize, message: &LinkMessage) {
        let _ = self.links[process - 1].frames.send(Arc::new(message::frame(message)));
    }

    /// Only a follower may call this, since it assumes that the first link leads to the leader.
    pub(super) fn tell_leader(&self, message: &LinkMessage) {
        let _ = self.links[0].frames.send(Arc::new(message::frame(message)));
    }

    /// For a follower: waits for the leader's next reply. Gives `None` only if the job has failed.
    pub(super) fn hear_leader(&self) -> Option<Reply> {
        self.links[0].replies.recv().ok()
    }

    /// Waits for one reply from each other process, in their order. Gives `None` only if the job has
    /// failed.
    pub(super) fn hear_all(&self) -> Option<Vec<Reply>> {
        self.links.iter().map(|link| link.replies.recv().ok()).collect()
    }

    /// Waits until every process has called this.
    pub(super) fn barrier(&self) -> Result<()> {
        self.tell_all(&LinkMessage::Reply(Reply::Met));
        self.hear_all().map(drop).ok_or_else(Error::cancelled)
    }

    /// A barrier that also gives the sum of the other processes' losses. So if losses fail the job, they
    /// fail it in every process.
    pub(super) fn trade_losses(&self, own: &Report) -> Result<Report> {
        self.tell_all(&LinkMessage::Reply(Reply::Losses(Box::new(own.into()))));
        let mut others = Report::default();
        for reply in self.hear_all().ok_or_else(Error::cancelled)? {
            let Reply::Losses(losses) = reply else { return Err(Error::cancelled()) };
            others.absorb((*losses).into());
        }
        Ok(others)
    }

    /// Tells the other processes that a step has failed here.
    pub(super) fn broadcast_failure(
        &self,
        (step, row, Reverse(stage)): FailureRank,
        failure: &Error,
    ) {
        self.tell_all(&LinkMessage::Failed(step, row, stage, self.text_for_peers(failure)));
    }

    /// A failure's text for other processes. It names this process, unless the failure came from another.
    fn text_for_peers(&self, failure: &Error) -> String {
        match failure.kind() {
            ErrorKind::Peer => failure.to_string(),
            _ => format!("{} has failed: {failure}", self.cluster.name(self.cluster.process)),
        }
    }

    /// Says `Bye` and closes the links. Unless the job was aborted, this first waits for the other
    /// processes to end, and so learns of their failures.
    pub(super) fn leave(self) {
        let abort_reason = self
            .coordinator
            .with_abort_error(|failure| self.text_for_peers(failure));
        let waits = abort_reason.is_none();
        self.has_left.store(true, SeqCst);
        self.tell_all(&LinkMessage::Bye(abort_reason));
        if waits {
            self.links.iter().for_each(|link| _ = link.presence.recv());
        }
        for ControlLink { stream, frames, writer, .. } in self.links {
            drop(frames);
            writer.map(ScopedJoinHandle::join);
            let _ = stream.socket().shutdown(Shutdown::Both);
        }
    }
}

/// Rebuilds another process's error from its text. The line breaks in it are the error's own, and not
/// from a user's data, so they are kept as lines.
fn error_from_peer(why: &str) -> Error {
    let mut lines = why.lines();
    let first = peer_failure(lines.next().unwrap_or_default());
    lines.fold(first, Error::with_line)
}

/// The writing thread of a link: sends the queued frames, and a heartbeat whenever there are none. A
/// stuck write ends when the `Listener` gives the peer up and closes the stream.
fn write(mut stream: &Channel, frames: &Receiver<Arc<Vec<u8>>>, heartbeat_interval: Duration) {
    loop {
        let frame = match frames.recv_timeout(heartbeat_interval) {
            Ok(frame) => frame,
            Err(RecvTimeoutError::Timeout) => Arc::new(message::frame(&LinkMessage::Heartbeat)),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if stream.write_all(&frame).is_err() {
            return;
        }
    }
}

/// The reading thread of a link. It passes each message on, and aborts the job if the peer is lost.
struct Listener<'s> {
    coordinator: &'s Coordinator,
    cluster: &'s Cluster,
    process: usize,
    order: Sender<LeaderOrder>,
    note: Sender<(usize, FollowerNote)>,
    has_left: Arc<AtomicBool>,
}

impl Listener<'_> {
    fn run(self, mut stream: &Channel, reply: Sender<Reply>, present: Sender<()>) {
        let Self { coordinator, cluster, process, order, note, has_left } = self;
        let (mut reply, mut present) = (Some(reply), Some(present));
        let cause = loop {
            match message::read(&mut stream) {
                Ok(LinkMessage::Heartbeat) => continue,
                Ok(LinkMessage::Order(message)) => drop(order.send(message)),
                Ok(LinkMessage::Note(message)) => drop(note.send((process, message))),
                Ok(LinkMessage::Reply(message)) => drop(reply.as_ref().map(|to| to.send(message))),
                Ok(LinkMessage::Failed(step, row, stage, why)) => {
                    coordinator.fail((step, row, Reverse(stage)), error_from_peer(&why));
                    reply = None;
                }
                Ok(LinkMessage::Bye(why)) => {
                    why.into_iter()
                        .for_each(|why| coordinator.abort(error_from_peer(&why)));
                    (reply, present) = (None, None);
                }
                Err(cause) => break cause,
            }
            coordinator.signals.wake_all();
        };
        if present.is_some() || !has_left.load(SeqCst) {
            let name = cluster.name(process);
            coordinator.abort(peer_failure(match cause.kind() {
                _ if stream.is_altered() => {
                    format!("the traffic from {name} was altered on the way")
                }
                IoKind::WouldBlock | IoKind::TimedOut => {
                    format!("{name} has been silent for {}", cluster.timeout_span())
                }
                _ if stream.is_dropped() => format!(
                    "{name} has been silent for {} on the connection for records",
                    cluster.timeout_span()
                ),
                _ => format!("{name} has gone, or the connection to it has broken"),
            }));
        }
        let _ = stream.socket().shutdown(Shutdown::Both);
    }
}
