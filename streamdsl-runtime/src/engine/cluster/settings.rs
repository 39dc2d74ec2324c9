//! `Cluster`: the hosts, the secret and the timeout of a job of several processes.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use super::flags::Flags;
use crate::base::{Error, Result};
use crate::connector::Share;
use crate::time::{IntoSpan, Parameter, Span};

const SECRET: &str = "STREAMDSL_CLUSTER_SECRET";

/// Whoever records one greeting can test guesses of the secret offline, so a short secret is refused.
const SHORTEST_SECRET: usize = 16;

/// The processes that run a job together, for [`Job::cluster`](crate::Job::cluster).
///
/// They prove to each other that they know one secret, and encrypt and authenticate all their traffic.
#[derive(Clone)]
pub struct Cluster {
    pub(super) hosts: Vec<String>,
    pub(super) process: usize,
    pub(super) listen_on: Option<SocketAddr>,
    secret: Option<Vec<u8>>,
    peer_timeout: Parameter,
    /// The program's own command-line flags, on which all processes must agree.
    pub(super) flags: Flags,
}

impl Cluster {
    /// `hosts` has each process's `HOST:PORT`, in the same order for all. This process is
    /// `hosts[process]`, and listens there until the others have connected. If that is not an address at
    /// which they can reach this machine directly, as behind NAT, it listens on that port of all
    /// interfaces.
    pub fn new(hosts: impl IntoIterator<Item = impl Into<String>>, process: usize) -> Self {
        let hosts = hosts.into_iter().map(Into::into).collect();
        let peer_timeout = Span::from_secs(20).into_parameter();
        Self { hosts, process, listen_on: None, secret: None, peer_timeout, flags: Flags::new() }
    }

    /// Listens at `address`, for when a port is mapped to another. The other processes still connect to
    /// this one's entry in `hosts`.
    #[must_use]
    pub fn listen_on(self, address: SocketAddr) -> Self {
        Self { listen_on: Some(address), ..self }
    }

    /// Sets the secret, of at least 16 bytes. The default is the value of `STREAMDSL_CLUSTER_SECRET`.
    #[must_use]
    pub fn secret(self, secret: impl Into<Vec<u8>>) -> Self {
        Self { secret: Some(secret.into()), ..self }
    }

    /// Sets how long another process may be missing at the start, or silent later, before this one
    /// fails. The default is 20 s.
    #[must_use]
    pub fn peer_timeout(self, timeout: impl IntoSpan) -> Self {
        Self { peer_timeout: timeout.into_parameter(), ..self }
    }

    /// Has the processes compare their command lines. Left out are the flags that `may_differ` names, and
    /// those of `standard`, whose effects are compared instead.
    #[cfg(feature = "cli")]
    pub(crate) fn comparing_flags(self, standard: &clap::Command, may_differ: &[String]) -> Self {
        let arguments = std::env::args_os()
            .skip(1)
            .map(|text| text.to_string_lossy().into_owned());
        Self { flags: super::flags::parse(arguments, standard, may_differ), ..self }
    }

    pub(crate) fn share(&self) -> Share {
        Share { process: self.process, processes: self.hosts.len() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { hosts, process, .. } = self;
        for (at, host) in hosts.iter().enumerate() {
            let port = host.rsplit_once(':').filter(|(name, _)| !name.is_empty());
            if port.is_none_or(|(_, port)| port.parse::<std::num::NonZeroU16>().is_err()) {
                return Err(Error::invalid(format!("the host {host:?} is not HOST:PORT")));
            }
            if hosts[..at].contains(host) {
                return Err(Error::invalid(format!("the host {host:?} is given twice")));
            }
        }
        if *process >= hosts.len() {
            return Err(Error::invalid(format!(
                "there is no process {process} among {} hosts; they count from 0",
                hosts.len()
            )));
        }
        self.peer_timeout.positive("peer timeout").map(drop)
    }

    pub(super) fn find_secret(&self) -> Result<Vec<u8>> {
        let of_environment = || std::env::var_os(SECRET).map(|text| text.into_encoded_bytes());
        let secret = self.secret.clone().or_else(of_environment);
        secret.filter(|secret| secret.len() >= SHORTEST_SECRET).ok_or_else(|| {
            Error::invalid(format!("set {SECRET} to one random text of at least {SHORTEST_SECRET} bytes for all the processes"))
        })
    }

    /// The peer timeout as the user gave it, for messages.
    pub(super) fn timeout_span(&self) -> Span {
        self.peer_timeout.span
    }

    pub(super) fn timeout(&self) -> Duration {
        self.timeout_span().as_duration()
    }

    /// How often a heartbeat is sent on each connection.
    pub(super) fn heartbeat_interval(&self) -> Duration {
        (self.timeout() / 4).min(Duration::from_millis(500))
    }

    pub(super) fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.hosts[process])
    }
}

/// Leaves the secret out.
impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("hosts", &self.hosts)
            .field("process", &self.process)
            .finish_non_exhaustive()
    }
}
