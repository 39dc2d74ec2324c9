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

/// So many greetings can be under way. A caller beyond that is dropped, and a peer calls again.
const MOST_GREETINGS: usize = 512;

const POLL: Duration = Duration::from_millis(2);

/// By process, with none for this one.
pub(super) type Streams = Vec<Option<Arc<Channel>>>;

pub(super) struct Connections {
    pub(super) data: Streams,
    pub(super) links: Streams,
    /// This process's place among those on its machine, if there are several.
    pub(super) machine: Option<Share>,
}

enum ConnectEvent {
    Connected(usize, ConnectionKind, Arc<Channel>),
    Unreachable(usize, String),
    Dropped(String),
    Failed(Error),
}

/// Its threads end by themselves, soon after it has returned.
pub(super) fn all(greeter: Arc<Greeter>, is_stopping: impl Fn() -> bool) -> Result<Connections> {
    let cluster = &greeter.cluster;
    let (own, listener) = (cluster.process, listener(cluster)?);
    let ((sender, events), started) = (crossbeam_channel::unbounded(), Instant::now());
    for (process, purpose) in (0..own).flat_map(|process| [(process, 0), (process, 1)]) {
        let (greeter, sender) = (greeter.clone(), sender.clone());
        let thread = Builder::new().spawn(move || call(&greeter, process, purpose, &sender));
        thread.map_err(|cause| Error::io("cannot start a thread", cause))?;
    }

    let mut streams = [(); 2].map(|()| Streams::from_iter(cluster.hosts.iter().map(|_| None)));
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
            return Err(peer_failure(format!("after {}, {whys}", cluster.patience())));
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

fn call(greeter: &Greeter, process: usize, purpose: ConnectionKind, events: &Sender<ConnectEvent>) {
    let attempt = || {
        let mut last = Err(GreetingFailure::Passing("its name has no address".into()));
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
            Err(GreetingFailure::Passing(why)) => ConnectEvent::Unreachable(process, why),
            Err(GreetingFailure::Lasting(error)) => ConnectEvent::Failed(error),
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
        Err(GreetingFailure::Passing(why)) => {
            ConnectEvent::Dropped(format!("a call from {from} was dropped: {why}"))
        }
        Err(GreetingFailure::Lasting(error)) => ConnectEvent::Failed(error),
    }
}

fn machine(own: usize, links: &Streams) -> Option<Share> {
    let is_here = |channel: &Arc<Channel>| {
        let stream = channel.socket();
        let ends = stream.local_addr().ok().zip(stream.peer_addr().ok());
        ends.is_some_and(|(near, far)| near.ip() == far.ip() || far.ip().is_loopback())
    };
    let count = |links: &[Option<_>]| links.iter().flatten().filter(|link| is_here(link)).count();
    Some(Share { process: count(&links[..own]), processes: count(links) + 1 })
        .filter(|machine| machine.processes > 1)
}
