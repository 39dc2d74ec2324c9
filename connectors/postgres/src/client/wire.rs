//! Whole messages to and from the server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;

use super::socket::Socket;
use super::{Failure, Outcome};

/// Says whether to stop waiting for the server.
pub(crate) type GiveUp = Arc<dyn Fn() -> bool + Send + Sync>;

/// The size of the buffer, unless a message needs more.
const BUFFER: usize = 256 << 10;

/// A message starts with its letter, and a length that counts itself.
const HEADER: usize = 5;

/// Postgres sends no longer message.
const LONGEST: usize = (1 << 30) + (1 << 20);

/// How long a server may take over a login. A proxy can accept a connection for one that is not there.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Wire {
    pub(super) socket: Socket,
    /// What has been read and not yet taken is `input[start..end]`.
    input: Vec<u8>,
    start: usize,
    end: usize,
    /// The messages that the next `flush` sends.
    pub(crate) output: BytesMut,
    give_up: GiveUp,
    /// Set until the login has ended.
    pub(super) deadline: Option<Instant>,
}

impl Wire {
    pub(super) fn new(socket: Socket, give_up: GiveUp) -> Self {
        let (input, output) = (vec![0; BUFFER], BytesMut::new());
        let deadline = Some(Instant::now() + LOGIN_TIMEOUT);
        Self { socket, input, start: 0, end: 0, output, give_up, deadline }
    }

    /// Fails if waiting has become pointless.
    pub(crate) fn go_on(&self) -> Outcome<()> {
        if (self.give_up)() {
            return Err(Failure::GivenUp);
        }
        match self.deadline {
            Some(deadline) if Instant::now() > deadline => {
                Err(Failure::Passing("the server does not answer".into()))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn flush(&mut self) -> Outcome<()> {
        let (output, mut sent) = (std::mem::take(&mut self.output), 0);
        loop {
            sent += self.socket.write(&output[sent..])?;
            if sent == output.len() && self.socket.flush()? {
                return Ok(());
            }
            self.go_on()?;
        }
    }

    /// The answer to a request for TLS. Nothing more may be read, since that would not be encrypted.
    pub(super) fn one_byte(&mut self) -> Outcome<u8> {
        let mut byte = [0];
        while self.socket.read(&mut byte)?.is_none() {
            self.go_on()?;
        }
        Ok(byte[0])
    }

    /// The length of the next message, or of its header if that is not whole yet.
    #[inline]
    fn next_len(&self) -> usize {
        match self.input[self.start..self.end].first_chunk::<HEADER>() {
            Some(&[_, len @ ..]) => (u32::from_be_bytes(len) as usize + 1).max(HEADER),
            None => HEADER,
        }
    }

    /// Whether `receive` would not need to read.
    #[inline]
    pub(crate) fn has_message(&self) -> bool {
        self.next_len() <= self.end - self.start
    }

    /// Reads what comes within a tick.
    pub(crate) fn fill(&mut self) -> Outcome<()> {
        self.make_room()?;
        self.end += self.socket.read(&mut self.input[self.end..])?.unwrap_or(0);
        Ok(())
    }

    fn make_room(&mut self) -> Outcome<()> {
        let needed = self.next_len();
        if needed > if self.deadline.is_some() { BUFFER } else { LONGEST } {
            return Err(Failure::unexpected(format_args!("a message of {needed} bytes")));
        }
        if self.start > 0 {
            self.input.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        self.input.resize(needed.max(BUFFER).max(self.end + 1), 0);
        self.input.shrink_to(16 * BUFFER);
        Ok(())
    }

    /// The next message's letter and body. An error that the server sends is given as a failure.
    #[inline]
    pub(crate) fn receive(&mut self) -> Outcome<(u8, &[u8])> {
        while !self.has_message() {
            self.go_on()?;
            self.fill()?;
        }
        let (start, len) = (self.start, self.next_len());
        self.start += len;
        match (self.input[start], &self.input[start + HEADER..start + len]) {
            (b'E', body) => Err(Failure::from_server(body)),
            message => Ok(message),
        }
    }

    /// For a connection that is not in use: fails if the server has ended it. It does not wait.
    pub(crate) fn check_alive(&mut self) -> Outcome<()> {
        self.make_room()?;
        self.end += self.socket.read_at_once(&mut self.input[self.end..])?.unwrap_or(0);
        while self.has_message() {
            self.receive()?;
        }
        Ok(())
    }
}

/// Takes the fields of a message from its start.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'m>(pub(crate) &'m [u8]);

impl<'m> Fields<'m> {
    #[inline]
    pub(crate) fn bytes(&mut self, len: usize) -> Outcome<&'m [u8]> {
        self.0
            .split_off(..len)
            .ok_or_else(|| Failure::unexpected("a message that is cut short"))
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        self.bytes(N)
            .map(|bytes| bytes.try_into().expect("it has that length"))
    }

    #[inline]
    pub(crate) fn u8(&mut self) -> Outcome<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u16(&mut self) -> Outcome<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u32(&mut self) -> Outcome<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Outcome<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// A text that ends in a NUL.
    pub(crate) fn name(&mut self) -> Outcome<&'m str> {
        let name = self.bytes(memchr::memchr(0, self.0).unwrap_or(self.0.len()))?;
        self.u8().and_then(|_| text(name))
    }
}

#[inline]
pub(crate) fn text(bytes: &[u8]) -> Outcome<&str> {
    str::from_utf8(bytes).map_err(|_| Failure::unexpected("text that is not UTF-8"))
}
