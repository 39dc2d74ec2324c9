//! Adapts the data connections for timely.
//!
//! timely's threads panic at any I/O error, so these sockets never return one. A lost process is reported
//! by its link instead, which can name it. A firewall can drop one connection and leave the other, so the
//! data connections have heartbeats of their own.

use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use timely::communication::Hooks;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::allocator::TcpBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;

use super::Cluster;
use super::channel::Channel;
use super::connect::PeerChannels;
use crate::base::{Error, Result};

/// timely ends a connection with a header of this many zero bytes. An end after that is no failure.
const FAREWELL: usize = 48;

/// This process's data connections.
pub(super) struct Sockets {
    all: Vec<Option<Socket>>,
    /// The bytes that timely has written to all of them.
    sent: Arc<AtomicU64>,
    /// A connection that is silent for this long counts as dropped.
    timeout: Duration,
}

/// One data connection, as the stream that timely reads and writes.
#[derive(Clone)]
struct Socket {
    stream: Arc<Channel>,
    /// The link to the same process, through which a failure of `stream` is reported.
    link: Arc<Channel>,
    sent: Arc<AtomicU64>,
    /// How many of the last bytes read were zeros, to recognise timely's farewell.
    zeros: usize,
}

impl Sockets {
    /// Starts a heartbeat thread for each data connection.
    pub(super) fn new(data: PeerChannels, links: &PeerChannels, cluster: &Cluster) -> Result<Self> {
        for stream in data.iter().flatten() {
            let (stream, heartbeat_interval) =
                (Arc::downgrade(stream), cluster.heartbeat_interval());
            let beat = move || {
                while stream.upgrade().is_some_and(|stream| stream.send_heartbeat().is_ok()) {
                    std::thread::sleep(heartbeat_interval);
                }
            };
            let thread = std::thread::Builder::new().name("pulse".into()).spawn(beat);
            thread.map_err(|cause| Error::io("cannot start a thread", cause))?;
        }
        let sent = Arc::<AtomicU64>::default();
        let socket = |(stream, link): (Option<_>, &Option<_>)| {
            Some(Socket { stream: stream?, link: link.clone()?, sent: sent.clone(), zeros: 0 })
        };
        let all = data.into_iter().zip(links).map(socket).collect();
        Ok(Self { all, sent, timeout: cluster.timeout() })
    }

    /// Starts timely's threads, and gives each worker's endpoint in timely's network.
    pub(super) fn hand_to_timely(&self, process: usize, threads: usize) -> Result<Vec<TcpBuilder>> {
        let start = || {
            for socket in self.all.iter().flatten() {
                socket.stream.socket().set_read_timeout(Some(self.timeout))?;
            }
            let hooks = Hooks::default();
            let own = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None);
            let (endpoints, guard) =
                initialize_networking_from_sockets(own, self.all.clone(), process, threads, hooks)?;
            // The guard waits for every peer's farewell, which a lost one never sends.
            std::thread::Builder::new().spawn(|| drop(guard)).map(|_| endpoints)
        };
        start().map_err(|cause| Error::io("cannot start timely's threads", cause))
    }

    pub(super) fn bytes_sent(&self) -> u64 {
        self.sent.load(Relaxed)
    }

    /// Ends all writing. After a failure, this frees a thread that is stuck writing to a frozen peer.
    pub(super) fn cut(&self) {
        for socket in self.all.iter().flatten() {
            let _ = socket.stream.socket().shutdown(Shutdown::Write);
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (&*self.stream).read(buffer) {
                Ok(len @ 1..) => {
                    let last = buffer[..len].iter().rev().take(FAREWELL);
                    let zeros = last.take_while(|&&byte| byte == 0).count();
                    self.zeros = if zeros == len { self.zeros + zeros } else { zeros };
                    return Ok(len);
                }
                Err(cause) if cause.kind() == Interrupted => {}
                Err(_) if self.stream.is_altered() => break self.link.mark_altered(),
                _ if self.zeros >= FAREWELL => return Ok(0),
                Err(cause) if matches!(cause.kind(), WouldBlock | TimedOut) => {
                    break self.link.mark_dropped();
                }
                _ => break,
            }
        }
        // If the peer has failed, its link is about to say why, so give that a moment. Then shut the link
        // down, which fails the job in any case.
        if !self.link.is_dropped() {
            std::thread::sleep(Duration::from_secs(1));
        }
        let _ = self.link.socket().shutdown(Shutdown::Both);
        // timely has no way to end this thread in the middle of a message, other than a panic.
        loop {
            std::thread::park();
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sent.fetch_add(bytes.len() as u64, Relaxed);
        // An error is ignored here, since the reading thread meets the same one and reports it.
        let _ = (&*self.stream).write_all(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Socket {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    /// timely only ever asks for blocking mode, which the socket is in already.
    fn set_nonblocking(&self, _nonblocking: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.stream.socket().shutdown(how).or(Ok(()))
    }
}
