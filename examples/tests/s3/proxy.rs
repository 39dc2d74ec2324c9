//! A proxy in front of the server, which spoils requests or holds them back.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use crate::server::Server;

pub struct Proxy {
    pub address: String,
    upstream: String,
    random: Mutex<Rng>,
    /// Whether one request in three meets a fault.
    pub spoils: AtomicBool,
    /// Whether every request is answered with `SlowDown`.
    pub throttles: AtomicBool,
    /// The requests from this number on wait until it is raised.
    pub holds_from: AtomicU64,
    pub requests: AtomicU64,
    pub faults: AtomicU64,
    /// The bytes of the server's answers.
    pub bytes: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Throttled,
    ServerError,
    RequestLost,
    /// In these three, the server has done what was asked.
    AnswerLost,
    AnswerCut,
    GatewayTimeout,
}

impl Proxy {
    pub fn before(server: &Server) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Arc::new(Self {
            address: listener.local_addr().unwrap().to_string(),
            upstream: server.address.clone(),
            random: Rng::with_seed(1).into(),
            spoils: false.into(),
            throttles: false.into(),
            holds_from: u64::MAX.into(),
            requests: 0.into(),
            faults: 0.into(),
            bytes: 0.into(),
        });
        let shared = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let proxy = shared.clone();
                thread::spawn(move || proxy.serve(client));
            }
        });
        proxy
    }

    fn next_fault(&self) -> Option<Fault> {
        use Fault::*;
        let random = &mut *self.random.lock().unwrap();
        if self.throttles.load(SeqCst) {
            return Some(Throttled);
        }
        random
            .choice([Throttled, ServerError, RequestLost, AnswerLost, AnswerCut, GatewayTimeout])
            .filter(|_| self.spoils.load(SeqCst) && random.u8(..3) == 0)
    }

    /// Each connection carries one request.
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let request = read_request(&client)?;
        let number = self.requests.fetch_add(1, SeqCst);
        while number >= self.holds_from.load(SeqCst) {
            thread::sleep(Duration::from_millis(5));
        }
        let fault = self.next_fault();
        self.faults.fetch_add(fault.is_some().into(), SeqCst);
        match fault {
            Some(Fault::Throttled) => return refuse(client, 503, "SlowDown"),
            Some(Fault::ServerError) => return refuse(client, 500, "InternalError"),
            Some(Fault::RequestLost) => return Ok(()),
            _ => {}
        }
        let (mut server, mut answer) = (TcpStream::connect(&self.upstream)?, Vec::new());
        // A server that refuses a request resets the connection, if it has not read the body.
        let _ = (server.write_all(&request), server.read_to_end(&mut answer));
        self.bytes.fetch_add(answer.len() as u64, SeqCst);
        match fault {
            Some(Fault::AnswerLost) => Ok(()),
            Some(Fault::AnswerCut) => client.write_all(&answer[..answer.len() * 9 / 10]),
            Some(Fault::GatewayTimeout) => refuse(client, 504, "GatewayTimeout"),
            _ => client.write_all(&answer),
        }
    }
}

/// Adds a header that has the server close the connection after its answer.
fn read_request(client: &TcpStream) -> io::Result<Vec<u8>> {
    let (mut reader, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let len = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; len.map_or(0, |len| len.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok([head.trim_end().as_bytes(), b"\r\nconnection: close\r\n\r\n", &body].concat())
}

fn refuse(mut client: TcpStream, status: u16, code: &str) -> io::Result<()> {
    let body = format!("<Error><Code>{code}</Code><Message>Try later.</Message></Error>");
    let head =
        format!("HTTP/1.1 {status} No\r\nconnection: close\r\ncontent-length: {}", body.len());
    client.write_all(format!("{head}\r\n\r\n{body}").as_bytes())
}
