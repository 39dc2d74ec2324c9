//! The connections that timely is given. Its threads panic at any error, so they are shown none: the
//! links notice a lost process, and can name it. A firewall can drop one connection and leave the other,
//! so these have a pulse too.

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
use super::connect::Streams;
use crate::base::{Error, Result};

/// timely ends a connection with a header of so many zeros.
const FAREWELL: usize = 48;

pub(super) struct Sockets {
    all: Vec<Option<Socket>>,
    sent: Arc<AtomicU64>,
    /// A connection has been dropped once it has been silent for so long.
    timeout: Duration,
}

#[derive(Clone)]
struct Socket {
    stream: Arc<Channel>,
    /// To the same process.
    link: Arc<Channel>,
    sent: Arc<AtomicU64>,
    /// How many of the last bytes that it has read were zeros.
    zeros: usize,
}

impl Sockets {
    pub(super) fn new(data: Streams, links: &Streams, cluster: &Cluster) -> Result<Self> {
        for stream in data.iter().flatten() {
            let (stream, pulse) = (Arc::downgrade(stream), cluster.pulse());
            let beat = move || {
                while stream.upgrade().is_some_and(|stream| stream.nudge().is_ok()) {
                    std::thread::sleep(pulse);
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

    /// Starts timely's threads, and gives each worker's end.
    pub(super) fn hand_to_timely(&self, process: usize, threads: usize) -> Result<Vec<TcpBuilder>> {
        let start = || {
            for socket in self.all.iter().flatten() {
                socket.stream.socket().set_read_timeout(Some(self.timeout))?;
            }
            let hooks = Hooks::default();
            let own = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None);
            let (seats, guard) =
                initialize_networking_from_sockets(own, self.all.clone(), process, threads, hooks)?;
            // The guard waits for every peer's farewell, which a lost one never sends.
            std::thread::Builder::new().spawn(|| drop(guard)).map(|_| seats)
        };
        start().map_err(|cause| Error::io("cannot start timely's threads", cause))
    }

    pub(super) fn bytes_sent(&self) -> u64 {
        self.sent.load(Relaxed)
    }

    /// After a failure, this frees a thread that is writing to a frozen peer.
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
        // If the peer has failed, the link is about to say why. If not, it is made to fail too.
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
        // The reading thread meets the same error.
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

    /// It is blocking already, which is what timely asks for.
    fn set_nonblocking(&self, _nonblocking: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.stream.socket().shutdown(how).or(Ok(()))
    }
}
