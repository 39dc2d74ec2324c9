//! Stands between librdkafka and krafka's fake broker.
//!
//! The broker serves `EndTxn` from version 3, and librdkafka stops at 1, so the relay translates.
//! It can also cut all connections, and call a test back in the middle of a commit.

use std::io::{Read, Result, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use bytes::Buf;

use crate::backlog::Backlog;
use crate::configs::Configs;

const END_TXN: i16 = 26;

/// A moment within a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// The request has been sent, and never reaches the broker.
    Lost,
    /// The broker has committed, and its answer never reaches the client.
    Unanswered,
}

type Hook = (Commit, Box<dyn FnOnce() + Send>);

#[derive(Default)]
pub(crate) struct Relay {
    is_down: AtomicBool,
    pub(crate) backlog: OnceLock<Backlog>,
    pub(crate) configs: Mutex<Configs>,
    clients: Mutex<Vec<TcpStream>>,
    pub(crate) at_next_commit: Mutex<Option<Hook>>,
}

impl Relay {
    pub(crate) fn serve(self: Arc<Self>, listener: TcpListener, broker: String) {
        for client in listener.incoming().flatten().filter(|_| !self.is_down.load(SeqCst)) {
            let (relay, broker) = (self.clone(), broker.clone());
            let mut clients = self.clients.lock().unwrap();
            clients.retain(|client| client.peer_addr().is_ok());
            clients.extend(client.try_clone());
            thread::spawn(move || {
                let _ = relay.pass_on(&client, &broker);
                client.shutdown(Shutdown::Both)
            });
        }
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
        if is_down {
            self.clients
                .lock()
                .unwrap()
                .drain(..)
                .for_each(|client| drop(client.shutdown(Shutdown::Both)));
        }
    }

    fn pass_on(&self, client: &TcpStream, broker: &str) -> Result<()> {
        let broker = &TcpStream::connect(broker)?;
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        loop {
            let request = read_frame(client)?;
            let described = self.configs.lock().unwrap().answer(&request);
            if let Some(response) = described.or_else(|| self.backlog.get()?.answer(&request)) {
                write_frame(client, &response)?;
                continue;
            }
            let is_commit = i16_at(&request, 0) == END_TXN && i16_at(&request, 2) < 3;
            if is_commit && self.breaks_off(Commit::Lost) {
                return Ok(());
            }
            write_frame(broker, &if is_commit { end_txn_as_v3(&request) } else { request })?;
            let mut response = read_frame(broker)?;
            if is_commit {
                if self.breaks_off(Commit::Unanswered) {
                    return Ok(());
                }
                // Drop the header's and the body's tag lists.
                response.remove(4);
                response.pop();
            }
            write_frame(client, &response)?;
        }
    }

    fn breaks_off(&self, moment: Commit) -> bool {
        let hook = self.at_next_commit.lock().unwrap().take_if(|hook| hook.0 == moment);
        hook.map(|(_, call)| call()).is_some()
    }
}

fn read_frame(mut stream: &TcpStream) -> Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame)?;
    Ok(frame)
}

fn write_frame(mut stream: &TcpStream, frame: &[u8]) -> Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}

/// Takes a string off the front of a request.
pub(crate) fn string<'r>(request: &mut &'r [u8]) -> &'r [u8] {
    let len = request.get_i16().max(0) as usize;
    request.split_off(..len).expect("the request is whole")
}

fn i16_at(frame: &[u8], at: usize) -> i16 {
    i16::from_be_bytes([frame[at], frame[at + 1]])
}

/// Version 3 has the same fields, with a varint string length and empty tag lists.
fn end_txn_as_v3(request: &[u8]) -> Vec<u8> {
    let body = 10 + i16_at(request, 8).max(0) as usize;
    let mut lifted = request[..body].to_vec();
    lifted[3] = 3;
    lifted.push(0);
    let mut length = i16_at(request, body) as u32 + 1;
    while length > 127 {
        lifted.push(length as u8 | 128);
        length >>= 7;
    }
    lifted.push(length as u8);
    lifted.extend(&request[body + 2..]);
    lifted.push(0);
    lifted
}
