//! A schema registry in memory and on loopback. It has the calls of Confluent's API that clients make.

mod store;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use serde_json::{Value, json};

use self::store::Store;

/// A registry. Once this is dropped, it closes each connection.
pub struct TestRegistry {
    /// As `http://127.0.0.1:PORT`.
    pub url: String,
    state: Arc<Mutex<State>>,
}

/// How the registry fails every request.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It closes the connection.
    Closes,
    /// It never answers.
    Hangs,
    /// It answers with this status and a page of HTML, as a proxy would.
    Status(u16),
}

#[derive(Default)]
struct State {
    store: Store,
    fault: Option<Fault>,
    authorization: Option<String>,
    requests: Vec<String>,
}

struct Request {
    /// Such as `GET /schemas/ids/1`.
    line: String,
    authorization: Option<String>,
    body: Value,
}

impl TestRegistry {
    /// Starts one on a free port.
    pub fn start() -> Self {
        Self::start_behind("http", Some)
    }

    /// Starts one whose connections go through `wrap`, which can add TLS.
    pub fn start_behind<S: Read + Write>(
        scheme: &str,
        wrap: impl Fn(TcpStream) -> Option<S> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
        let url = format!("{scheme}://{}", listener.local_addr().expect("it is bound"));
        let state = Arc::default();
        let shared = Arc::new((Arc::downgrade(&state), wrap));
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(shared.1(socket)?, &shared.0));
            }
        });
        Self { url, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Registers an Avro schema, and gives its id.
    pub fn add(&self, subject: &str, schema: &str) -> u32 {
        self.add_document(subject, json!({"schema": schema}))
    }

    /// Registers what a client would post, and gives its id.
    pub fn add_document(&self, subject: &str, document: Value) -> u32 {
        self.state().store.add(subject, document) as u32
    }

    /// A subject's versions, as they were posted.
    pub fn versions(&self, subject: &str) -> Vec<Value> {
        self.state().store.versions(subject)
    }

    /// Makes all requests fail, or with `None` no longer.
    pub fn set_fault(&self, fault: Option<Fault>) {
        self.state().fault = fault;
    }

    /// Refuses any request whose `Authorization` header is not this.
    pub fn require(&self, authorization: &str) {
        self.state().authorization = Some(authorization.into());
    }

    /// The method and the path of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.state().requests.clone()
    }
}

/// Answers a connection's requests, until either side closes it.
fn serve(socket: impl Read + Write, state: &Weak<Mutex<State>>) -> Option<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let request = read_request(&mut socket)?;
        let answer = state.upgrade()?.lock().unwrap().answer(request);
        let (status, body) = match answer {
            Ok((status, body)) => (status, body.to_string()),
            Err(Fault::Status(status)) => (status, "<h1>Sorry</h1>".into()),
            Err(Fault::Closes) => return None,
            Err(Fault::Hangs) => continue,
        };
        let response =
            format!("HTTP/1.1 {status} \r\nContent-Length: {}\r\n\r\n{body}", body.len());
        socket.get_mut().write_all(response.as_bytes()).ok()?;
    }
}

fn read_request(socket: &mut impl BufRead) -> Option<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        socket.read_until(b'\n', &mut head).ok().filter(|&read| read > 0)?;
    }
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).ok()?;
    let header = |name: &str| {
        let found = request
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name));
        found.map(|header| String::from_utf8_lossy(header.value).into_owned())
    };
    let mut body = vec![0; header("content-length").map_or(Ok(0), |len| len.parse()).ok()?];
    socket.read_exact(&mut body).ok()?;
    Some(Request {
        line: format!("{} {}", request.method?, request.path?),
        authorization: header("authorization"),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

impl State {
    fn answer(&mut self, request: Request) -> Result<(u16, Value), Fault> {
        self.requests.push(request.line.clone());
        self.fault.map_or(Ok(()), Err)?;
        let is_allowed =
            self.authorization.is_none() || self.authorization == request.authorization;
        let outcome =
            if is_allowed { self.store.call(&request.line, request.body) } else { Err(401) };
        Ok(match outcome {
            Ok(body) => (200, body),
            Err(code) => {
                let status = if code > 999 { code / 100 } else { code };
                (status, json!({"error_code": code, "message": format!("error {code}")}))
            }
        })
    }
}
