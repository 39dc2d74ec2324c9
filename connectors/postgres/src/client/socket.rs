//! The bytes to and from the server. No call blocks for long, so that a job can stop while the server is silent.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::{SockAddr, Socket as RawSocket, TcpKeepalive};

use super::url::Url;
use super::{Failure, Outcome};

/// How long one read or write blocks.
const TICK: Duration = Duration::from_millis(100);

/// How long each of a host's addresses gets to answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A server that has vanished without a word is noticed after some multiple of this.
const KEEPALIVE: Duration = Duration::from_secs(10);

pub(super) enum Socket {
    Plain(RawSocket),
    Tls(Box<StreamOwned<ClientConnection, RawSocket>>),
}

impl Socket {
    pub(super) fn connect(url: &Url) -> io::Result<Self> {
        let socket = if url.is_unix_socket() {
            let address = SockAddr::unix(format!("{}/.s.PGSQL.{}", url.host, url.port))?;
            let socket = RawSocket::new(address.domain(), socket2::Type::STREAM, None)?;
            socket.connect_timeout(&address, CONNECT_TIMEOUT)?;
            socket
        } else {
            connect_tcp(url)?
        };
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        Ok(Self::Plain(socket))
    }

    /// Goes on in TLS. The handshake is part of the first write.
    pub(super) fn encrypted(self, settings: Arc<ClientConfig>, host: &str) -> Outcome<Self> {
        let Self::Plain(socket) = self else { return Ok(self) };
        let unfit =
            |why: &dyn std::fmt::Display| Failure::Unfit(format!("cannot start TLS: {why}"));
        let name = host.to_owned().try_into().map_err(|why| unfit(&why))?;
        let session = ClientConnection::new(settings, name).map_err(|why| unfit(&why))?;
        Ok(Self::Tls(Box::new(StreamOwned::new(session, socket))))
    }

    /// How many bytes have come, or `None` if none has for a tick.
    pub(super) fn read(&mut self, into: &mut [u8]) -> io::Result<Option<usize>> {
        let read = match self {
            Self::Plain(socket) => socket.read(into),
            Self::Tls(stream) => stream.read(into),
        };
        let closed = || io::Error::other("the server has closed the connection");
        match read {
            Ok(0) => Err(closed()),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(closed()),
            other => unless_silent(other),
        }
    }

    /// Like `read`, and does not wait at all.
    pub(super) fn read_at_once(&mut self, into: &mut [u8]) -> io::Result<Option<usize>> {
        self.raw().set_nonblocking(true)?;
        let read = self.read(into);
        self.raw().set_nonblocking(false).and(read)
    }

    /// How many of the bytes have been taken within a tick.
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match self {
            Self::Plain(socket) => socket.write(bytes),
            Self::Tls(stream) => stream.write(bytes),
        };
        unless_silent(written).map(Option::unwrap_or_default)
    }

    /// Whether all that has been written has left within a tick.
    pub(super) fn flush(&mut self) -> io::Result<bool> {
        match self {
            Self::Plain(_) => Ok(true),
            Self::Tls(stream) => unless_silent(stream.flush()).map(|done| done.is_some()),
        }
    }

    fn raw(&self) -> &RawSocket {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &stream.sock,
        }
    }
}

fn connect_tcp(url: &Url) -> io::Result<RawSocket> {
    let mut stream = Err(io::Error::other("the host has no address"));
    for address in (url.host.as_str(), url.port).to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let socket = RawSocket::from(stream?);
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(4 * KEEPALIVE))?;
    Ok(socket)
}

/// Tells a tick that has passed from a failure.
fn unless_silent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    // On Unix, `TimedOut` means that the connection is dead.
    let timeout = if cfg!(windows) { ErrorKind::TimedOut } else { ErrorKind::WouldBlock };
    match outcome {
        Err(error)
            if [timeout, ErrorKind::WouldBlock, ErrorKind::Interrupted].contains(&error.kind()) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}
