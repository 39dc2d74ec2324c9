//! An HTTP server for short pages of text. It answers one GET or HEAD on each connection.
//!
//! The server has one thread. It reads no request's body, and bounds each client's time and memory.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{future, io, net, thread};

use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::{runtime, time};

/// How long a client has to send its request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a connection may last. hyper has no timeout for a client that does not take its answer.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after `accept` fails, as it does while the process has no file descriptor to spare.
const ACCEPT_PAUSE: Duration = Duration::from_millis(25);
const MAX_CONNECTIONS: usize = 32;
const MAX_REQUEST_BYTES: usize = 16 << 10;

pub(super) type Page = (StatusCode, String);

/// Dropping this stops the server, and closes its connections.
pub(super) struct Server {
    _running: oneshot::Sender<()>,
}

struct Pages<F> {
    content_type: &'static str,
    page: F,
}

/// `page` is given each request's path. It runs on the server's thread, so it must not wait long.
pub(super) fn serve(
    listener: net::TcpListener,
    content_type: &'static str,
    page: impl Fn(&str) -> Page + Send + Sync + 'static,
) -> io::Result<Server> {
    listener.set_nonblocking(true)?;
    let runtime = runtime::Builder::new_current_thread()
        .enable_io()
        .enable_time()
        .build()?;
    let _context = runtime.enter();
    runtime.spawn(Arc::new(Pages { content_type, page }).accept(TcpListener::from_std(listener)?));
    let (_running, stopped) = oneshot::channel();
    thread::Builder::new()
        .name("http".into())
        .spawn(move || runtime.block_on(stopped))?;
    Ok(Server { _running })
}

impl<F: Fn(&str) -> Page + Send + Sync + 'static> Pages<F> {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(permit) = connections.clone().acquire_owned().await {
            let Ok((client, _)) = listener.accept().await else {
                time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let site = self.clone();
            tokio::spawn(async move {
                site.serve_client(client).await;
                drop(permit);
            });
        }
    }

    async fn serve_client(&self, client: TcpStream) {
        let service =
            service_fn(|request| future::ready(Ok::<_, Infallible>(self.answer(&request))));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIMEOUT)
            .max_header_size(MAX_REQUEST_BYTES)
            .keep_alive(false)
            // A client such as `nc` closes its own side once it has sent the request.
            .half_close(true)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(client), service);
        // A client's failure is of no concern to the job.
        let _ = time::timeout(CONNECTION_TIMEOUT, connection).await;
    }

    fn answer<B>(&self, request: &Request<B>) -> Response<String> {
        let (status, text) = match *request.method() {
            Method::GET | Method::HEAD => (self.page)(request.uri().path()),
            _ => (StatusCode::METHOD_NOT_ALLOWED, String::new()),
        };
        Response::builder()
            .status(status)
            .header(CONTENT_TYPE, self.content_type)
            .header(ALLOW, "GET, HEAD")
            .body(text)
            .expect("the headers are valid")
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::time::Instant;

    use super::*;

    /// More than the buffers of a connection hold.
    const LONG_PAGE: usize = 64 << 20;

    /// The page is as many bytes long as its path says.
    fn start() -> (Server, net::SocketAddr) {
        let listener = net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let page = |path: &str| (StatusCode::OK, "x".repeat(path[1..].parse().unwrap()));
        (serve(listener, "text/plain", page).unwrap(), address)
    }

    fn send(address: net::SocketAddr, request: &str) -> net::TcpStream {
        let mut client = net::TcpStream::connect(address).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        client
    }

    /// All that the server sends before it closes the connection.
    fn received(mut client: net::TcpStream) -> String {
        let mut text = String::new();
        if let Err(cause) = client.read_to_string(&mut text) {
            assert_eq!(cause.kind(), io::ErrorKind::ConnectionReset);
        }
        text
    }

    #[test]
    fn a_client_past_the_limit_waits_until_silent_ones_are_dropped() {
        let ((_server, address), began) = (start(), Instant::now());
        let silent = Vec::from_iter((0..MAX_CONNECTIONS).map(|_| send(address, "GET /1")));
        assert!(received(send(address, "GET /1 HTTP/1.1\r\n\r\n")).starts_with("HTTP/1.1 200"));
        assert!(began.elapsed() >= REQUEST_TIMEOUT);
        assert!(silent.into_iter().all(|client| !received(client).contains("200")));
    }

    #[test]
    fn a_client_that_does_not_take_its_answer_is_dropped() {
        let (_server, address) = start();
        let idle = send(address, &format!("GET /{LONG_PAGE} HTTP/1.1\r\n\r\n"));
        assert!(received(send(address, "GET /1 HTTP/1.1\r\n\r\n")).ends_with("\r\n\r\nx"));
        thread::sleep(CONNECTION_TIMEOUT + Duration::from_secs(3));
        assert!(received(idle).len() < LONG_PAGE);
    }

    #[test]
    fn a_request_may_be_as_long_as_the_limit() {
        let (_server, address) = start();
        let padded = |len: usize| format!("{:x<len$}", "GET /1 HTTP/1.1\r\nPadding: ");
        let longest = padded(MAX_REQUEST_BYTES - 4) + "\r\n\r\n";
        assert!(received(send(address, &longest)).starts_with("HTTP/1.1 200"));
        assert!(received(send(address, &padded(MAX_REQUEST_BYTES))).starts_with("HTTP/1.1 431"));
    }

    #[test]
    fn a_client_that_has_closed_its_side_is_answered() {
        let (_server, address) = start();
        let client = send(address, "GET /2 HTTP/1.0\n\n");
        client.shutdown(net::Shutdown::Write).unwrap();
        assert!(received(client).ends_with("\r\n\r\nxx"));
    }

    #[test]
    fn dropping_the_server_frees_its_port() {
        let ((server, address), began) = (start(), Instant::now());
        drop(server);
        while net::TcpListener::bind(address).is_err() {
            assert!(began.elapsed() < Duration::from_secs(60));
            thread::sleep(Duration::from_millis(10));
        }
    }
}
