//! A connection whose bytes are encrypted and authenticated, once `greeting` has agreed on its keys.
//!
//! Each frame is a length of two bytes and then a message of the Noise protocol. A frame's number is
//! its nonce, so one that is altered, dropped, repeated or moved fails to decrypt.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use snow::StatelessTransportState;

/// The bytes that Noise adds to each message, to authenticate it.
const TAG: usize = 16;
const LARGEST_PAYLOAD: usize = u16::MAX as usize - TAG;

/// An encrypted connection. As with a `TcpStream`, one thread can read while another writes.
pub(super) struct Channel {
    stream: TcpStream,
    keys: StatelessTransportState,
    sending: Mutex<SendState>,
    receiving: Mutex<ReceiveState>,
    is_altered: AtomicBool,
    is_dropped: AtomicBool,
    /// How long one frame may take to arrive. Without a limit, a frame whose length was altered would
    /// swallow the later ones.
    timeout: Duration,
}

#[derive(Default)]
struct SendState {
    /// How many frames have been sent, which is the next one's nonce.
    frames: u64,
    frame: Vec<u8>,
}

struct ReceiveState {
    stream: BufReader<TcpStream>,
    /// How many frames have been received, which is the next one's nonce.
    frames: u64,
    message: Vec<u8>,
    /// What is left of the last frame's payload.
    payload: io::Cursor<Vec<u8>>,
}

impl Channel {
    pub(super) fn new(
        stream: TcpStream,
        keys: StatelessTransportState,
        timeout: Duration,
    ) -> io::Result<Self> {
        let receiving = ReceiveState {
            stream: BufReader::new(stream.try_clone()?),
            frames: 0,
            message: Vec::new(),
            payload: io::Cursor::default(),
        };
        let ((sending, is_altered, is_dropped), receiving) = (Default::default(), receiving.into());
        Ok(Self { stream, keys, sending, receiving, is_altered, is_dropped, timeout })
    }

    /// The raw socket, for its settings and addresses, and to shut it down.
    pub(super) fn socket(&self) -> &TcpStream {
        &self.stream
    }

    /// Whether a frame has failed to decrypt.
    pub(super) fn is_altered(&self) -> bool {
        self.is_altered.load(SeqCst)
    }

    /// Notes a frame that failed to decrypt. A data connection calls this on its link too, so that the
    /// link reports the right cause.
    pub(super) fn mark_altered(&self) {
        self.is_altered.store(true, SeqCst);
    }

    /// For a link: whether the data connection to the same process has fallen silent.
    pub(super) fn is_dropped(&self) -> bool {
        self.is_dropped.load(SeqCst)
    }

    pub(super) fn mark_dropped(&self) {
        self.is_dropped.store(true, SeqCst);
    }

    /// Sends an empty frame, unless another frame is being sent. That shows the other end that the
    /// connection works, and that no frame is missing.
    pub(super) fn send_heartbeat(&self) -> io::Result<()> {
        self.sending
            .try_lock()
            .map_or(Ok(()), |mut to| self.send_frame(&mut to, &[]))
    }

    fn send_frame(&self, to: &mut SendState, payload: &[u8]) -> io::Result<()> {
        to.frame.resize(2 + payload.len() + TAG, 0);
        let (length, message) = to.frame.split_at_mut(2);
        let written = self.keys.write_message(to.frames, payload, message);
        length.copy_from_slice(&(written.map_err(io::Error::other)? as u16).to_be_bytes());
        // Count the frame before the write, which may fail: no nonce may be used twice.
        to.frames += 1;
        (&self.stream).write_all(&to.frame)
    }

    fn receive_frame(&self, from: &mut ReceiveState) -> io::Result<()> {
        let mut length = [0; 2];
        from.stream.read_exact(&mut length)?;
        from.message.resize(u16::from_be_bytes(length).into(), 0);
        let (mut rest, started) = (&mut from.message[..], Instant::now());
        while !rest.is_empty() {
            match from.stream.read(rest) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => rest = &mut rest[count..],
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
            if !rest.is_empty() && started.elapsed() > self.timeout {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        let mut payload = std::mem::take(&mut from.payload).into_inner();
        payload.resize(from.message.len(), 0);
        let Ok(length) = self.keys.read_message(from.frames, &from.message, &mut payload) else {
            self.mark_altered();
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "its bytes were altered on the way",
            ));
        };
        payload.truncate(length);
        (from.payload, from.frames) = (io::Cursor::new(payload), from.frames + 1);
        Ok(())
    }
}

/// If the socket's read timeout passes between two frames, a read fails with `WouldBlock` and can be
/// tried again. If it passes within a frame, the read fails with `TimedOut`, and the channel is unusable.
impl Read for &Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let timeout_as = |kind: ErrorKind| {
            move |cause: io::Error| match cause.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => kind.into(),
                _ => cause,
            }
        };
        let from = &mut *self.receiving.lock().expect("nothing panics under this lock");
        while from.payload.fill_buf()?.is_empty() {
            if from
                .stream
                .fill_buf()
                .map_err(timeout_as(ErrorKind::WouldBlock))?
                .is_empty()
            {
                return Ok(0);
            }
            self.receive_frame(from).map_err(timeout_as(ErrorKind::TimedOut))?;
        }
        from.payload.read(buffer)
    }
}

impl Write for &Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let payload = &bytes[..bytes.len().min(LARGEST_PAYLOAD)];
        let mut to = self.sending.lock().expect("nothing panics under this lock");
        self.send_frame(&mut to, payload).map(|()| payload.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
