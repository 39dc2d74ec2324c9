//! A real Postgres server for one test or benchmark, started by the script `server` beside this crate. Its client is
//! the `postgres` crate, which shares no code with the connector but the protocol's messages.
//!
//! Everything here panics on a failure.

#![cfg(feature = "server")]

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

pub use postgres::Client;
use postgres::{NoTls, SimpleQueryMessage};
use tempfile::TempDir;

/// A server on loopback, with logical replication. It is stopped when this is dropped.
pub struct Server {
    folder: TempDir,
    /// The port that it listens on.
    pub port: u16,
}

impl Server {
    /// Starts a server, and runs `sql` in it.
    pub fn with(sql: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let server = Self { folder, port: free_port() };
        server.start();
        server.run(sql);
        server
    }

    /// That of the superuser.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// The server's data directory, which also has its Unix socket.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// A new connection.
    pub fn client(&self) -> Client {
        Client::connect(&self.url(), NoTls).unwrap()
    }

    /// Runs statements, which make one transaction unless they say otherwise.
    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.rows(sql);
    }

    /// See [`rows`].
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        rows(&mut self.client(), sql)
    }

    /// Starts it again after `stop`.
    pub fn start(&self) {
        assert!(self.script("start", &self.port.to_string()), "cannot start Postgres");
    }

    /// `mode` is `fast`, or `immediate` for a crash.
    pub fn stop(&self, mode: &str) {
        assert!(self.script("stop", mode), "cannot stop Postgres");
    }

    /// Changes settings, each written as `name = value`, and restarts the server.
    pub fn configure(&self, settings: &[&str]) {
        settings
            .iter()
            .for_each(|setting| self.run(&format!("ALTER SYSTEM SET {setting}")));
        self.stop("fast");
        self.start();
    }

    fn script(&self, action: &str, argument: &str) -> bool {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/server"));
        let output = command
            .arg(action)
            .arg(self.folder.path())
            .arg(argument)
            .output()
            .unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        output.status.success()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.script("stop", "immediate");
    }
}

/// The system gives out no port this low on its own, so none is taken while its server restarts.
fn free_port() -> u16 {
    static TRIED: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + u16::try_from(std::process::id() % 200).unwrap() * 100;
    let mut ports = std::iter::repeat_with(|| first + TRIED.fetch_add(1, Relaxed));
    ports
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

/// The rows that the statements give, each with `|` between its values, and with `null` for a null.
#[track_caller]
pub fn rows(client: &mut Client, sql: &str) -> Vec<String> {
    let row = |message| match message {
        SimpleQueryMessage::Row(row) => {
            Some(Vec::from_iter((0..row.len()).map(|at| row.get(at).unwrap_or("null"))).join("|"))
        }
        _ => None,
    };
    client
        .simple_query(sql)
        .unwrap()
        .into_iter()
        .filter_map(row)
        .collect()
}
