//! Connects the processes of a job. Each calls those before it, and listens for those after it.

use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::thread::Builder;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;

use super::channel::Channel;
use super::greeting::{ConnectionKind, Greeter, GreetingFailure};
use super::listen::listener;
use super::peer_failure;
use crate::base::{Error, ErrorKind, Result};
use crate::connector::Share;

/// The most greetings under way at once. Further callers are dropped, and a real peer calls again.
const MOST_GREETINGS: usize = 512;

const POLL: Duration = Duration::from_millis(2);

/// One connection to each process, by its number. This process's own entry is `None`.
pub(super) type PeerChannels = Vec<Option<Arc<Channel>>>;

pub(super) struct Connections {
    /// The connections for timely.
    pub(super) data: PeerChannels,
    pub(super) links: PeerChannels,
    /// This process's index among the processes on its machine, if there are several. It decides which
    /// cores the workers are pinned to.
    pub(super) machine: Option<Share>,
}

/// What a thread that calls or answers reports to `all`.
enum ConnectEvent {
    Connected(usize, ConnectionKind, Arc<Channel>),
    /// A call to this process has failed for this reason, and will be tried again.
    Unreachable(usize, String),
    /// An incoming call has failed its greeting. It may have been a stranger's.
    Dropped(String),
    /// The job cannot start, as when a peer runs another job.
    Failed(Error),
}

/// Makes both connections to every other process, or fails after the peer timeout. The threads that it
/// starts end by themselves, soon after it has returned.
pub(super) fn all(greeter: Arc<Greeter>, is_stopping: impl Fn() -> bool) -> Result<Connections> {
    let cluster = &greeter.cluster;
    let (own, listener) = (cluster.process, listener(cluster)?);
    let ((sender, events), started) = (crossbeam_channel::unbounded(), Instant::now());
    for (process, purpose) in (0..own).flat_map(|process| [(process, 0), (process, 1)]) {
        let (greeter, sender) = (greeter.clone(), sender.clone());
        let thread = Builder::new().spawn(move || call(&greeter, process, purpose, &sender));
        thread.map_err(|cause| Error::io("cannot start a thread", cause))?;
    }

    let mut streams = [(); 2].map(|()| PeerChannels::from_iter(cluster.hosts.iter().map(|_| None)));
    let (mut troubles, mut dropped) = (vec![None; cluster.hosts.len()], None);
    loop {
        let lacks =
            |&process: &usize| process != own && streams.iter().any(|s| s[process].is_none());
        let missing = Vec::from_iter((0..cluster.hosts.len()).filter(lacks));
        if missing.is_empty() {
            let [data, links] = streams;
            return Ok(Connections { machine: machine(own, &links), data, links });
        }
        if is_stopping() {
            return Err(Error::new(ErrorKind::Stopped, "stopped while it waited for its peers"));
        }
        if started.elapsed() > cluster.timeout() {
            let why = |process: usize| match &troubles[process] {
                Some(trouble) => format!("{} cannot be reached: {trouble}", cluster.name(process)),
                None => format!("{} has not connected", cluster.name(process)),
            };
            let whys = Vec::from_iter(missing.into_iter().map(why).chain(dropped)).join("; ");
            return Err(peer_failure(format!("after {}, {whys}", cluster.timeout_span())));
        }
        let accepted = listener.accept();
        let wait = if accepted.is_ok() { Duration::ZERO } else { POLL };
        if let Ok((stream, _)) = accepted
            && Arc::strong_count(&greeter) < MOST_GREETINGS
        {
            let (greeter, sender) = (greeter.clone(), sender.clone());
            let _ = Builder::new().spawn(move || sender.send(answer(&greeter, stream)).ok());
        }
        match events.recv_timeout(wait) {
            Ok(ConnectEvent::Connected(process, purpose, stream)) => {
                streams[usize::from(purpose)][process] = Some(stream);
            }
            Ok(ConnectEvent::Unreachable(process, why)) => troubles[process] = Some(why),
            Ok(ConnectEvent::Dropped(why)) => {
                tracing::debug!("{why}");
                // A wrong secret is the likeliest to explain a missing process.
                dropped = Some(why).filter(|why| why.ends_with("SECRET")).or(dropped);
            }
            Ok(ConnectEvent::Failed(error)) => return Err(error),
            Err(_) => {}
        }
    }
}

/// Calls a process until that succeeds or fails for good, or until nobody receives `events`.
fn call(greeter: &Greeter, process: usize, purpose: ConnectionKind, events: &Sender<ConnectEvent>) {
    let attempt = || {
        let mut last = Err(GreetingFailure::Transient("its name has no address".into()));
        for address in greeter.cluster.hosts[process].to_socket_addrs()? {
            match TcpStream::connect_timeout(&address, Duration::from_secs(2)) {
                Ok(stream) => return greeter.call(stream, process, purpose),
                Err(cause) => last = Err(cause.into()),
            }
        }
        last
    };
    let mut pause = POLL;
    loop {
        let event = match attempt() {
            Ok(channel) => ConnectEvent::Connected(process, purpose, channel.into()),
            Err(GreetingFailure::Transient(why)) => ConnectEvent::Unreachable(process, why),
            Err(GreetingFailure::Fatal(error)) => ConnectEvent::Failed(error),
        };
        let tries_again = matches!(event, ConnectEvent::Unreachable(..));
        if events.send(event).is_err() || !tries_again {
            return;
        }
        std::thread::sleep(pause);
        pause = (2 * pause).min(100 * POLL);
    }
}

fn answer(greeter: &Greeter, stream: TcpStream) -> ConnectEvent {
    let from = stream
        .peer_addr()
        .map_or("nowhere".into(), |address| address.ip().to_string());
    match greeter.answer(stream) {
        Ok((process, purpose, channel)) => {
            ConnectEvent::Connected(process, purpose, channel.into())
        }
        Err(GreetingFailure::Transient(why)) => {
            ConnectEvent::Dropped(format!("a call from {from} was dropped: {why}"))
        }
        Err(GreetingFailure::Fatal(error)) => ConnectEvent::Failed(error),
    }
}

/// Tells from the links' addresses which processes share this machine. See `Connections::machine`.
fn machine(own: usize, links: &PeerChannels) -> Option<Share> {
    let is_here = |channel: &Arc<Channel>| {
        let stream = channel.socket();
        let ends = stream.local_addr().ok().zip(stream.peer_addr().ok());
        ends.is_some_and(|(near, far)| near.ip() == far.ip() || far.ip().is_loopback())
    };
    let count = |links: &[Option<_>]| links.iter().flatten().filter(|link| is_here(link)).count();
    Some(Share { process: count(&links[..own]), processes: count(links) + 1 })
        .filter(|machine| machine.processes > 1)
}
