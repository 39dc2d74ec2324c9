//! How the two ends of a new connection prove that they know the secret, agree on keys, and find
//! that they run the same job.
//!
//! 1. Each sends `MAGIC`.
//! 2. The caller sends the first message of the Noise handshake. Only if that was made with the
//!    secret does the listener send the second, so a stranger gets nothing to try guesses on.
//! 3. Each sends its claim, encrypted. A recorded first message can be played again, so it is the
//!    claim that proves the caller.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use snow::HandshakeState;

use super::channel::Channel;
use super::identity::Identity;
use super::{Cluster, message, peer_failure};
use crate::base::{Error, Result};

const MAGIC: &[u8; 16] = b"streamdsl peer 2";
const ACCEPTED: &[u8; 4] = b"okay";
const REFUSED: &[u8; 4] = b"nope";

/// Each connection gets keys of its own, so traffic that was recorded stays unreadable even if the
/// secret later leaks.
const NOISE: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";

/// Both messages of that handshake are a public key and a tag.
const HANDSHAKE_MESSAGE: usize = 32 + 16;

/// How long to wait for each message of a greeting.
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// Which of a pair's connections this is: 0 for timely's, and 1 for the link.
pub(super) type ConnectionKind = u8;

/// Holds what this process needs to greet another, as the caller or as the listener.
pub(super) struct Greeter {
    pub(super) cluster: Cluster,
    identity: Identity,
    secret: Hmac<Sha256>,
}

pub(super) enum GreetingFailure {
    /// Calling again may work, or the other end is a stranger. The job goes on waiting for its peers.
    Transient(String),
    /// The peer has another secret or runs another job, so the job cannot start.
    Fatal(Error),
}

impl From<io::Error> for GreetingFailure {
    fn from(cause: io::Error) -> Self {
        Self::Transient(cause.to_string())
    }
}

impl From<snow::Error> for GreetingFailure {
    fn from(cause: snow::Error) -> Self {
        Self::Transient(format!("the handshake has failed: {cause}"))
    }
}

/// What each end says of itself, as its first encrypted message.
#[derive(Serialize, Deserialize)]
struct PeerClaim {
    process: usize,
    purpose: ConnectionKind,
    identity: Identity,
}

impl Greeter {
    pub(super) fn new(cluster: &Cluster, identity: Identity) -> Result<Self> {
        let secret = Hmac::new_from_slice(&cluster.find_secret()?).expect("a key has any length");
        Ok(Self { cluster: cluster.clone(), identity, secret })
    }

    /// The seed for hashing keys: the same in every process and every run, and unknown to outsiders.
    pub(super) fn seed(&self) -> [u64; 2] {
        let bytes = self.derive("keys");
        let (words, _) = bytes.as_chunks();
        [words[0], words[1]].map(u64::from_le_bytes)
    }

    /// Derives a key from the secret. Each `purpose` gives an unrelated key.
    fn derive(&self, purpose: &str) -> [u8; 32] {
        self.secret
            .clone()
            .chain_update(purpose)
            .finalize()
            .into_bytes()
            .into()
    }

    /// The caller's side of a greeting, with the listener that should be `process`.
    pub(super) fn call(
        &self,
        mut stream: TcpStream,
        process: usize,
        purpose: ConnectionKind,
    ) -> Result<Channel, GreetingFailure> {
        let stranger = || GreetingFailure::Transient("something else listens there".into());
        exchange_magic(&mut stream)?;
        let mut handshake = self.handshake(|builder| builder.build_initiator())?;
        stream.write_all(&next_message(&mut handshake)?)?;
        match &read(&mut stream)? {
            ACCEPTED => {}
            REFUSED => return Err(self.blame(process, "has another STREAMDSL_CLUSTER_SECRET")),
            _ => return Err(stranger()),
        }
        let answer = read::<HANDSHAKE_MESSAGE>(&mut stream)?;
        handshake.read_message(&answer, &mut []).map_err(|_| stranger())?;

        let channel = self.channel(stream, handshake)?;
        self.send_claim(&channel, purpose)?;
        let claim: PeerClaim = message::read(&mut &channel)?;
        self.compare(process, &claim)?;
        (claim.process == process).then_some(channel).ok_or_else(stranger)
    }

    /// The listener's side of a greeting. Also gives the caller's number, and which connection this is.
    pub(super) fn answer(
        &self,
        mut stream: TcpStream,
    ) -> Result<(usize, ConnectionKind, Channel), GreetingFailure> {
        exchange_magic(&mut stream)?;
        let mut handshake = self.handshake(|builder| builder.build_responder())?;
        if handshake
            .read_message(&read::<HANDSHAKE_MESSAGE>(&mut stream)?, &mut [])
            .is_err()
        {
            stream.write_all(REFUSED)?;
            return Err(GreetingFailure::Transient(
                "it has another STREAMDSL_CLUSTER_SECRET".into(),
            ));
        }
        stream.write_all(&[&ACCEPTED[..], &next_message(&mut handshake)?].concat())?;

        let channel = self.channel(stream, handshake)?;
        let claim: PeerClaim = message::read(&mut &channel)?;
        self.send_claim(&channel, claim.purpose)?;
        self.compare(claim.process, &claim)?;
        Ok((claim.process, claim.purpose, channel))
    }

    fn handshake(
        &self,
        build: impl FnOnce(snow::Builder<'_>) -> Result<HandshakeState, snow::Error>,
    ) -> Result<HandshakeState, snow::Error> {
        let key = self.derive("connections");
        build(snow::Builder::new(NOISE.parse()?).prologue(MAGIC)?.psk(0, &key)?)
    }

    fn channel(
        &self,
        stream: TcpStream,
        handshake: HandshakeState,
    ) -> Result<Channel, GreetingFailure> {
        let keys = handshake.into_stateless_transport_mode()?;
        Ok(Channel::new(stream, keys, self.cluster.timeout())?)
    }

    fn send_claim(&self, mut channel: &Channel, purpose: ConnectionKind) -> io::Result<()> {
        let claim =
            PeerClaim { process: self.cluster.process, purpose, identity: self.identity.clone() };
        channel.write_all(&message::frame(&claim))
    }

    fn compare(&self, process: usize, claim: &PeerClaim) -> Result<(), GreetingFailure> {
        let difference = self.identity.difference(&claim.identity);
        difference.map_or(Ok(()), |fault| Err(self.blame(process, &fault)))
    }

    /// A fatal failure whose message is the process's name and then `fault`.
    fn blame(&self, process: usize, fault: &str) -> GreetingFailure {
        let is_listed = process < self.cluster.hosts.len();
        let name =
            if is_listed { self.cluster.name(process) } else { format!("process {process}") };
        GreetingFailure::Fatal(peer_failure(format!("{name} {fault}")))
    }
}

fn exchange_magic(stream: &mut TcpStream) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(GREETING_TIMEOUT))?;
    stream.write_all(MAGIC)?;
    let why = match &read(stream)? {
        MAGIC => return Ok(()),
        other if other.starts_with(b"streamdsl") => "it has another version of streamdsl",
        _ => "it is not a streamdsl process",
    };
    Err(io::Error::new(ErrorKind::InvalidData, why))
}

fn next_message(handshake: &mut HandshakeState) -> Result<Vec<u8>, snow::Error> {
    // snow wants room for a tag after each part, though this handshake has only the last.
    let mut message = vec![0; 2 * HANDSHAKE_MESSAGE];
    let length = handshake.write_message(&[], &mut message)?;
    message.truncate(length);
    Ok(message)
}

fn read<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
