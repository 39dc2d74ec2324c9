//! Stands between librdkafka and krafka's fake brokers.
//!
//! Those serve `EndTxn` from version 3, and librdkafka stops at 1, so the relay translates. It also
//! ends TLS, answers what they cannot, and breaks connections for a test.

use std::io::{Read, Result, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;

use bytes::{Buf, BufMut};
use krafka::error::ErrorCode;
use krafka::testing::{ApiKey, FakeBroker};

use crate::backlog::Backlog;
use crate::configs::Configs;
use crate::wire::{framed, put_text, read_frame, split_header, string, text};

/// A moment within a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// The request has been sent, and never reaches the broker.
    Lost,
    /// The broker has committed, and its answer never reaches the client.
    Unanswered,
}

/// Where a request's connection breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// The broker never gets the whole request.
    InRequest,
    /// The broker carries the request out, and none of its answer arrives.
    BeforeResponse,
    /// The broker carries the request out, and half of its answer arrives.
    InResponse,
}

type CommitHook = (Commit, Box<dyn FnOnce() + Send>);
type ChooseCut = Box<dyn FnMut(ApiKey) -> Option<Cut> + Send>;

/// What all the brokers of a cluster share.
#[derive(Default)]
pub(crate) struct Relay {
    /// It is weak because the relay's threads outlive the brokers.
    fake: Weak<FakeBroker>,
    pub(crate) backlog: OnceLock<Backlog>,
    pub(crate) configs: Mutex<Configs>,
    pub(crate) at_next_commit: Mutex<Option<CommitHook>>,
    pub(crate) choose_cut: Mutex<Option<ChooseCut>>,
    pub(crate) refuses_groups: AtomicBool,
    #[cfg(feature = "tls")]
    pub(crate) tls: Mutex<Option<openssl::ssl::SslAcceptor>>,
    #[cfg(feature = "tls")]
    pub(crate) sasl: Mutex<Option<Arc<crate::Sasl>>>,
}

/// One broker's connections.
pub(crate) struct Node {
    /// Where the fake broker behind the relay listens.
    fake: SocketAddr,
    /// `None` while the broker is down.
    clients: Mutex<Option<Vec<TcpStream>>>,
}

impl Node {
    pub(crate) fn new(fake: SocketAddr) -> Self {
        Self { fake, clients: Mutex::new(Some(Vec::new())) }
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        let mut clients = self.clients.lock().unwrap();
        if is_down {
            let open = clients.take().into_iter().flatten();
            open.for_each(|client| drop(client.shutdown(Shutdown::Both)));
        } else {
            clients.get_or_insert_default();
        }
    }
}

impl Relay {
    pub(crate) fn new(fake: &Arc<FakeBroker>) -> Self {
        Self { fake: Arc::downgrade(fake), ..Self::default() }
    }

    pub(crate) fn serve(self: Arc<Self>, listener: &TcpListener, node: &Node) {
        for client in listener.incoming().flatten() {
            let Some(clients) = &mut *node.clients.lock().unwrap() else { continue };
            clients.retain(|client| client.peer_addr().is_ok());
            clients.extend(client.try_clone());
            let (relay, fake) = (self.clone(), node.fake);
            thread::spawn(move || {
                let _ = relay.connect(&client, fake);
                // Closing a socket with unread input resets it, which could overtake a TLS alert.
                client.shutdown(Shutdown::Write)?;
                std::io::copy(&mut &client, &mut std::io::sink())
            });
        }
    }

    fn connect(&self, client: &TcpStream, fake: SocketAddr) -> Result<()> {
        let broker = &TcpStream::connect(fake)?;
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        #[cfg(feature = "tls")]
        if let Some(acceptor) = { self.tls.lock().unwrap().clone() } {
            let client = acceptor.accept(client).map_err(|_| std::io::ErrorKind::InvalidData)?;
            return self.pass_on(client, broker);
        }
        self.pass_on(client, broker)
    }

    fn pass_on(&self, mut client: impl Read + Write, broker: &TcpStream) -> Result<()> {
        #[cfg(feature = "tls")]
        let mut login = self.sasl.lock().unwrap().clone().map(crate::sasl::Login::new);
        loop {
            let request = read_frame(&mut client)?;
            let api = ApiKey::from_i16(i16_at(&request, 0));
            let cut = self
                .choose_cut
                .lock()
                .unwrap()
                .as_mut()
                .and_then(|choose| choose(api));
            if cut == Some(Cut::InRequest) {
                return Ok(());
            }
            let own = self.answer(api, &request);
            #[cfg(feature = "tls")]
            let own = match &mut login {
                Some(login) => login.answer(api, &request)?.or(own),
                None => own,
            };
            let response = framed(&own.map_or_else(|| self.ask(broker, api, &request), Ok)?);
            match cut {
                Some(Cut::InResponse) => return client.write_all(&response[..response.len() / 2]),
                Some(_) => return Ok(()),
                None => client.write_all(&response)?,
            }
        }
    }

    /// The response, if it is the relay's to give.
    fn answer(&self, api: ApiKey, request: &[u8]) -> Option<Vec<u8>> {
        if api == ApiKey::FindCoordinator && self.refuses_groups.load(SeqCst) {
            return refuse_group(request);
        }
        if api == ApiKey::CreatePartitions {
            return Some(create_partitions(&*self.fake.upgrade()?, request));
        }
        let described = self.configs.lock().unwrap().answer(request);
        described.or_else(|| self.backlog.get()?.answer(request))
    }

    /// The fake broker's response.
    fn ask(&self, mut broker: &TcpStream, api: ApiKey, request: &[u8]) -> Result<Vec<u8>> {
        if api != ApiKey::EndTxn || i16_at(request, 2) >= 3 {
            broker.write_all(&framed(request))?;
            let mut response = read_frame(broker)?;
            if api == ApiKey::Fetch {
                mend_fetch_errors(&mut response);
            }
            return Ok(response);
        }
        self.break_off(Commit::Lost)?;
        broker.write_all(&framed(&end_txn_as_v3(request)))?;
        let mut response = read_frame(broker)?;
        self.break_off(Commit::Unanswered)?;
        // Drop the header's and the body's tag lists.
        response.remove(4);
        response.pop();
        Ok(response)
    }

    /// Fails if a test has asked for the commit to break at this moment.
    fn break_off(&self, moment: Commit) -> Result<()> {
        let hook = self.at_next_commit.lock().unwrap().take_if(|hook| hook.0 == moment);
        let Some((_, call)) = hook else { return Ok(()) };
        call();
        Err(std::io::ErrorKind::ConnectionAborted.into())
    }
}

/// Carries out a `CreatePartitions` of version 0 for one topic, and gives the response.
fn create_partitions(fake: &FakeBroker, request: &[u8]) -> Vec<u8> {
    let (mut response, mut body) = split_header(request);
    let (_topics, name) = (body.get_i32(), text(&mut body));
    fake.add_partitions(&name, body.get_i32());
    // No throttling, and one topic with no error.
    [0, 1].into_iter().for_each(|n| response.put_i32(n));
    put_text(&mut response, &name);
    response.put_i16(0);
    put_text(&mut response, "");
    response
}

/// The response to a `FindCoordinator` of version 2, if that is for a group and not for a transaction.
fn refuse_group(request: &[u8]) -> Option<Vec<u8>> {
    let (mut response, mut body) = split_header(request);
    string(&mut body);
    if body.get_i8() != 0 {
        return None;
    }
    // No throttling, the error with no text, and no broker.
    response.put_i32(0);
    response.put_i16(ErrorCode::GroupAuthorizationFailed.to_i16());
    put_text(&mut response, "");
    response.put_i32(-1);
    put_text(&mut response, "");
    response.put_i32(-1);
    Some(response)
}

/// In a fetch's response of version 11, Kafka gives a partition that has an error no offsets and an empty
/// list of records. The fake broker gives a null, for which librdkafka discards the whole response.
fn mend_fetch_errors(response: &mut [u8]) {
    let count_at = |frame: &[u8], at: usize| (&frame[at..]).get_i32().max(0) as usize;
    // The correlation id, the throttling, the error and the session.
    let mut at = 14 + 4;
    for _topic in 0..count_at(response, at - 4) {
        at += 2 + i16_at(response, at) as usize + 4;
        for _partition in 0..count_at(response, at - 4) {
            // The number, the error and three offsets; the aborted transactions; the preferred replica.
            if i16_at(response, at + 4) != 0 {
                response[at + 6..at + 30].fill(0xff);
            }
            at += 30 + 4 + 16 * count_at(response, at + 30) + 4;
            let records = count_at(response, at);
            response[at..at + 4].copy_from_slice(&(records as i32).to_be_bytes());
            at += 4 + records;
        }
    }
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
