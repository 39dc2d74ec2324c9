//! Chooses the address at which a process waits for the others' calls.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use super::Cluster;
use crate::base::{Error, Result};

/// Binds the address that the user chose, or else this process's entry in the hosts. The listener is
/// non-blocking.
pub(super) fn listener(cluster: &Cluster) -> Result<TcpListener> {
    let (own, entry) = (cluster.process, &cluster.hosts[cluster.process]);
    let bound = cluster.listen_on.map_or_else(|| bind(cluster), TcpListener::bind);
    let ready = bound.and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    ready.map_err(|cause| {
        let address = cluster.listen_on.map_or(entry.clone(), |address| address.to_string());
        Error::io(format_args!("cannot listen on {address}, as process {own} of the hosts"), cause)
    })
}

/// Binds this process's entry in the hosts, or its port on all interfaces if the entry would not work.
fn bind(cluster: &Cluster) -> io::Result<TcpListener> {
    let entry = &cluster.hosts[cluster.process];
    let addresses = Vec::from_iter(entry.to_socket_addrs()?);
    let Some(&first) = addresses.first() else { return TcpListener::bind(entry) };
    let any: IpAddr = if addresses.iter().any(SocketAddr::is_ipv4) {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    // Debian gives a machine's own name the address 127.0.1.1, at which no other can reach it.
    let is_name = entry.parse::<SocketAddr>().is_err() && !entry.starts_with("localhost:");
    if is_name && first.ip().is_loopback() && !cluster.hosts.iter().all(|host| is_loopback(host)) {
        return TcpListener::bind((any, first.port()));
    }
    TcpListener::bind(&addresses[..]).or_else(|cause| match cause.kind() {
        // The entry is the address of a router, which forwards to this machine.
        io::ErrorKind::AddrNotAvailable => TcpListener::bind((any, first.port())),
        _ => Err(cause),
    })
}

fn is_loopback(host: &str) -> bool {
    host.to_socket_addrs()
        .is_ok_and(|mut all| all.all(|address| address.ip().is_loopback()))
}
