//! A relay in front of a server, which can lose commits and their answers, or fall silent.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use crate::support::Server;

#[derive(Default)]
pub struct Faults {
    /// Of each three commits, one does not reach the server and one gets no answer.
    pub spoils_commits: AtomicBool,
    pub commits: AtomicUsize,
    /// Nothing is passed on.
    pub is_silent: AtomicBool,
}

/// Gives the URL that goes through the relay.
pub fn relay(server: &Server) -> (String, Arc<Faults>) {
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port);
    let url = server
        .url()
        .replace(&port.to_string(), &listener.local_addr().unwrap().port().to_string());
    let faults = Arc::<Faults>::default();
    let shared = faults.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                to.set_nodelay(true).unwrap();
                let (from, to, faults) =
                    (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                thread::spawn(move || pass(from, to, &faults));
            }
        }
    });
    (url, faults)
}

fn pass(mut from: TcpStream, mut to: TcpStream, faults: &Faults) {
    // The end of the message that parses `COMMIT`, which only the sink sends.
    const COMMIT: &[u8] = b"\0COMMIT\0\0\0B";
    let mut buffer = vec![0; 1 << 16];
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..len];
        if faults.is_silent.load(SeqCst) {
            continue;
        }
        if faults.spoils_commits.load(SeqCst)
            && bytes.windows(COMMIT.len()).any(|part| part == COMMIT)
        {
            match faults.commits.fetch_add(1, SeqCst) % 3 {
                0 => break,
                1 => _ = from.shutdown(Shutdown::Both),
                _ => {}
            }
        }
        if to.write_all(bytes).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}
