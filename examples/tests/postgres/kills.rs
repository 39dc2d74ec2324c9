//! `live_revenue` under random transactions and `kill -9`. `FIRST_SEED` and `KILLS` make another or a longer run.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fastrand::Rng;
use streamdsl_test_postgres::rows;
use tempfile::TempDir;

use crate::support::*;

const TABLES: &str = "
    CREATE TABLE customers (id bigint PRIMARY KEY, country text);
    CREATE TABLE orders (id bigint PRIMARY KEY, customer bigint, cents bigint);
    CREATE TABLE revenue (country text PRIMARY KEY, orders bigint, cents bigint);
    INSERT INTO customers SELECT i, 'c' || i % 7 FROM generate_series(0, 199) i;
    INSERT INTO orders SELECT i, i % 250, i % 1000 FROM generate_series(0, 9999) i;";

const QUERY: &str =
    "SELECT country, count(*), sum(cents) FROM orders JOIN customers c ON c.id = customer
    WHERE country IS NOT NULL GROUP BY 1 ORDER BY 1";

const RESULT: &str = "TABLE revenue ORDER BY 1";

fn statement(random: &mut Rng) -> String {
    let (order, customer, cents) =
        (random.u32(..12_000), random.u32(..250), random.u32(1..100_000));
    let country = format!("nullif('c{}', 'c8')", random.u8(..9));
    match random.u8(..12) {
        0..3 => format!(
            "INSERT INTO orders VALUES ({order}, {customer}, {cents}) ON CONFLICT DO NOTHING"
        ),
        3 | 4 => format!("UPDATE orders SET cents = nullif({cents} % 50, 0) WHERE id = {order}"),
        5 => format!("UPDATE orders SET customer = nullif({customer}, 0) WHERE id = {order}"),
        6 => format!("UPDATE orders SET id = {} WHERE id = {order}", random.i64(..0)),
        7 => format!("DELETE FROM orders WHERE id = {order}"),
        8 => format!("UPDATE orders SET cents = cents + 1 WHERE customer % 25 = {customer}"),
        9 => format!("DELETE FROM customers WHERE id = {customer}"),
        _ => format!(
            "INSERT INTO customers VALUES ({customer}, {country}) ON CONFLICT (id) DO UPDATE SET country = {country}"
        ),
    }
}

/// Commits random transactions until `is_done`, and gives the query's result at the start and after each.
fn write(server: &Server, seed: u64, is_done: &AtomicBool) -> Vec<Vec<String>> {
    let (mut client, mut random) = (server.client(), Rng::with_seed(seed));
    let mut results = vec![rows(&mut client, QUERY)];
    while !is_done.load(SeqCst) {
        let statements = Vec::from_iter((0..random.u8(1..8)).map(|_| statement(&mut random)));
        client.batch_execute(&statements.join(";")).unwrap();
        results.push(rows(&mut client, QUERY));
        std::thread::sleep(Duration::from_millis(10));
    }
    results
}

/// Gives each state of the result that a reader sees until `is_done`.
fn watch(server: &Server, is_done: &AtomicBool) -> Vec<Vec<String>> {
    let (mut client, mut seen) = (server.client(), vec![Vec::new()]);
    while !is_done.load(SeqCst) {
        let state = rows(&mut client, RESULT);
        seen.extend(Some(state).filter(|state| Some(state) != seen.last()));
        std::thread::sleep(Duration::from_millis(1));
    }
    seen.split_off(1)
}

/// A process that is killed when this is dropped.
struct Running(Child);

impl Running {
    fn start(server: &Server, state: &Path, flags: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_live_revenue"));
        command
            .args(["--database", &server.url(), "--quiet", "--no-pin", "--checkpoint-dir"])
            .arg(state);
        Self(
            command
                .args(flags.split_whitespace())
                .stdin(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    /// Checks that the job runs, and gives its result.
    fn result(&mut self, server: &Server) -> Vec<String> {
        assert_eq!(self.0.try_wait().unwrap(), None);
        server.rows(RESULT)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Ends one of the test's other threads, even if the test fails.
struct Done<'f>(&'f AtomicBool);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_reader_sees_only_the_results_at_commits_in_their_order_and_at_last_the_final_one() {
    let number =
        |name: &str, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, kills) = (number("FIRST_SEED", 1), number("KILLS", 16));
    let (server, state) = (Server::with(TABLES), TempDir::new().unwrap());
    let (has_written, has_seen) = (AtomicBool::new(false), AtomicBool::new(false));
    let (results, seen) = std::thread::scope(|scope| {
        let (writing, seeing) = (Done(&has_written), Done(&has_seen));
        let writer = scope.spawn(|| write(&server, seed, &has_written));
        let reader = scope.spawn(|| watch(&server, &has_seen));
        let mut random = Rng::with_seed(seed);
        for kill in 0..kills {
            let every = random.choice(["10ms", "10ms", "150ms", "1h"]).unwrap();
            let memory = random.choice(["", "", "--state-memory 1MiB"]).unwrap();
            let flags =
                format!("--threads {} --checkpoint-every {every} {memory}", random.u8(1..5));
            let mut job = Running::start(&server, state.path(), &flags);
            let before = job.result(&server);
            // The first kills come early, to fall within the snapshot. Of the others, half wait for a result.
            if kill >= 5 && kill % 2 == 0 {
                eventually(|| job.result(&server) != before, true);
            }
            std::thread::sleep(Duration::from_millis(random.u64(20..400)));
            job.result(&server);
        }
        drop(writing);
        let (results, mut job) =
            (writer.join().unwrap(), Running::start(&server, state.path(), ""));
        eventually(|| job.result(&server), server.rows(QUERY));
        drop(seeing);
        (results, reader.join().unwrap())
    });

    assert!(seen.len() > 3);
    let mut commit = 0;
    for state in &seen {
        let later = results[commit..].iter().position(|result| result == state);
        commit += later.unwrap_or_else(|| panic!("{state:?} is no result from commit {commit} on"));
    }
    eventually(|| server.rows("TABLE pg_replication_slots").len(), 1);
}
