//! Times the Postgres connector on a server of its own, beside the server's own tools.
//!
//! The targets: a snapshot at half the speed of `COPY` to nowhere, changes at 80% of that of `pg_recvlogical`, and
//! under 100 ms at p99 from a commit to its visible result.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use streamdsl::io::postgres::Commit;
use streamdsl::prelude::*;
use streamdsl_benches::summary::{median, percentile, positive, print_header, repeat, sorted};
use streamdsl_test_postgres::{Server, rows};

#[derive(Parser)]
struct Args {
    #[arg(default_values = ["snapshot", "changes", "latency"])]
    parts: Vec<Part>,
    /// The rows of the snapshot. There are a fifth as many changes
    #[arg(long, default_value_t = 10_000_000, value_parser = positive())]
    rows: u64,
    /// The orders that there are when the latency is timed
    #[arg(long, default_value_t = 100_000, value_parser = positive())]
    orders: u64,
    /// How long each latency is timed
    #[arg(long, default_value_t = 30, value_parser = positive())]
    seconds: u64,
    #[arg(long, default_value_t = 2, value_parser = positive())]
    threads: u64,
    #[arg(long, default_value_t = 3, value_parser = positive())]
    rounds: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Snapshot,
    Changes,
    Latency,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Order {
    id: i64,
    customer: i64,
    cents: i64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Customer {
    id: i64,
    country: Text,
}

#[aggregate(input = i64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Revenue {
    #[count]
    orders: i64,
    #[sum]
    cents: i64,
}

const CUSTOMERS: u64 = 10_000;

/// A server with the tables of `live_revenue`.
fn shop(orders: u64) -> Server {
    let server = Server::with(&format!(
        "CREATE TABLE customers AS SELECT i::bigint AS id, 'country ' || i % 50 AS country
            FROM generate_series(0, {CUSTOMERS} - 1) i;
        CREATE TABLE orders AS SELECT i AS id, i * 7919 % {CUSTOMERS} AS customer, i * 31 % 100000 AS cents
            FROM generate_series(1, {orders}::bigint) i;
        ALTER TABLE customers ADD PRIMARY KEY (id); ALTER TABLE orders ADD PRIMARY KEY (id);
        CREATE TABLE revenue (country text PRIMARY KEY, orders bigint, cents bigint)"
    ));
    server.run("VACUUM FREEZE");
    server.run("CHECKPOINT");
    server
}

fn seconds(work: impl FnOnce() -> Result<(), BoxError>) -> Result<f64, BoxError> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_secs_f64())
}

/// The seconds that one of the server's tools takes, whose output is thrown away.
fn time_tool(name: &str, arguments: &[&str]) -> Result<f64, BoxError> {
    seconds(|| {
        let status = Command::new(name).args(arguments).stdout(Stdio::null()).status()?;
        if status.success() { Ok(()) } else { Err(format!("{name} has failed").into()) }
    })
}

/// The seconds from a job's start until it has made so many entries of the changelog of `orders`.
fn time_reading(server: &Server, state: &Path, entries: u64, args: &Args) -> Result<f64, BoxError> {
    let (db, mut seen, mut took) = (postgres(server.url()), 0, None);
    let began = Instant::now();
    let job = stream!({
        table_source(db.changes::<Order>("orders"))
            .to_changelog_stream()
            .for_each(|_| {
                seen += 1;
                if seen == entries {
                    took = Some(began.elapsed().as_secs_f64());
                }
            });
    });
    job.threads(args.threads as usize)
        .checkpoint_dir(state)
        .stop_at_end()
        .run()?;
    if seen != entries {
        return Err(format!("the job has given {seen} entries, and not {entries}").into());
    }
    Ok(took.unwrap_or_default())
}

fn drop_slots(server: &Server) {
    while !server
        .rows("SELECT FROM pg_replication_slots WHERE active")
        .is_empty()
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    server.run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
}

fn snapshot(args: &Args) -> Result<(), BoxError> {
    let server = shop(args.rows);
    let copy = |sql| time_tool("psql", &[&server.url(), "-Xc", sql]);
    let runs = repeat(args.rounds, || {
        let (to_client, in_server) =
            (copy("COPY orders TO STDOUT")?, copy("COPY orders TO '/dev/null'")?);
        let ours = time_reading(&server, tempfile::tempdir()?.path(), args.rows, args)?;
        drop_slots(&server);
        Ok::<_, BoxError>([ours, to_client, in_server])
    })?;
    print_header(
        &format!("A snapshot of {} rows", args.rows),
        &["Reader", "Seconds", "Our share of its speed"],
    );
    for (at, name) in ["streamdsl", "`COPY` to `psql`", "`COPY` within the server"]
        .into_iter()
        .enumerate()
    {
        let share = 100.0 * median(&runs, |run| run[at] / run[0]);
        println!("| {name} | {:.2} | {share:.0}% |", median(&runs, |run| run[at]));
    }
    Ok(())
}

/// Times both readers on a log in which half of the changes are insertions, and the others updates of those rows.
fn time_changes(args: &Args, per_transaction: u64) -> Result<[f64; 2], BoxError> {
    let (server, state, inserted) = (shop(0), tempfile::tempdir()?, args.rows / 10);
    time_reading(&server, state.path(), 0, args)?;
    server.run("CREATE PUBLICATION peer FOR TABLE orders");
    server.run("SELECT pg_create_logical_replication_slot('peer', 'pgoutput')");
    for statement in [
        "INSERT INTO orders SELECT n, n * 7919 % 10000, n FROM generate_series(i, i + STEP - 1) n",
        "UPDATE orders SET cents = cents + 1 WHERE id BETWEEN i AND i + STEP - 1",
    ] {
        let statement = statement.replace("STEP", &per_transaction.to_string());
        let each = format!(
            "FOR j IN 0..{inserted} - 1 BY {per_transaction} LOOP i := j; {statement}; COMMIT; END LOOP"
        );
        let client = &mut server.client();
        rows(client, "SET enable_seqscan = off");
        rows(client, &format!("DO $$ DECLARE i bigint; BEGIN {each}; END $$"));
    }
    server.run("CHECKPOINT");
    let (url, end) = (server.url(), server.rows("SELECT pg_current_wal_flush_lsn()").concat());
    let options = ["-o", "proto_version=1", "-o", "publication_names=peer", "-f", "-", "-F", "0"];
    let peer = time_tool(
        "pg_recvlogical",
        &[&["-d", &url, "-S", "peer", "--start", "-E", &end], &options[..]].concat(),
    )?;
    Ok([time_reading(&server, state.path(), 3 * inserted, args)?, peer])
}

fn changes(args: &Args) -> Result<(), BoxError> {
    let columns = [
        "Changes in a transaction",
        "streamdsl, s",
        "`pg_recvlogical`, s",
        "Our share of its speed",
    ];
    print_header(&format!("{} changes", args.rows / 5), &columns);
    for per_transaction in [1, 1000] {
        let runs = repeat(args.rounds, || time_changes(args, per_transaction))?;
        let [ours, peer] = [0, 1].map(|at| median(&runs, |run| run[at]));
        let share = 100.0 * median(&runs, |run| run[1] / run[0]);
        println!("| {per_transaction} | {ours:.2} | {peer:.2} | {share:.0}% |");
    }
    Ok(())
}

fn revenue_job(server: &Server, commit: Commit) -> Job<'static> {
    let db = postgres(server.url());
    stream!({
        let customers = table_source(db.changes::<Customer>("customers")).key_by(id);
        table_source(db.changes::<Order>("orders"))
            .key_by(customer)
            .join(customers, |order, customer| (customer.country.clone(), order.cents))
            .group_by(0 as country)
            .aggregate(Revenue(1))
            .sink(db.table("revenue").commit(commit));
    })
}

/// Inserts 1,000 orders a second, each in a transaction of its own, while a reader counts those in `revenue` about
/// every millisecond. Gives the milliseconds from the sending of each until it was counted, and the rate reached.
fn time_latency(server: &Server, args: &Args) -> (Vec<f64>, f64) {
    const WRITERS: usize = 4;
    let (total, next, sent) = (1000 * args.seconds, AtomicU64::new(0), Mutex::new(Vec::new()));
    let reader = &mut server.client();
    let mut count = || {
        std::thread::sleep(Duration::from_millis(1));
        rows(reader, "SELECT coalesce(sum(orders), 0) FROM revenue")[0]
            .parse::<u64>()
            .expect("it is a count")
    };
    while count() < args.orders {}

    let (began, mut seen) = (Instant::now(), Vec::new());
    let write = || {
        let mut client = server.client();
        let insert = client
            .prepare("INSERT INTO orders VALUES ($1, $2, 100)")
            .expect("it is valid");
        for number in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&number| number < total)
        {
            std::thread::sleep(Duration::from_millis(number).saturating_sub(began.elapsed()));
            sent.lock().expect("no writer panics").push(Instant::now());
            let (id, customer) = (-1 - number.cast_signed(), (number % CUSTOMERS).cast_signed());
            client.execute(&insert, &[&id, &customer]).expect("the server is up");
        }
    };
    std::thread::scope(|scope| {
        (0..WRITERS).for_each(|_| _ = scope.spawn(write));
        while (seen.len() as u64) < total {
            let visible = count() - args.orders;
            seen.resize(visible as usize, Instant::now());
        }
    });
    let sent = sent.into_inner().expect("no writer panics");
    let rate = total as f64 / sent[sent.len() - 1].duration_since(began).as_secs_f64();
    (
        sorted(
            sent.iter()
                .zip(seen)
                .map(|(&sent, seen)| 1e3 * seen.duration_since(sent).as_secs_f64()),
        ),
        rate,
    )
}

fn latency(args: &Args) -> Result<(), BoxError> {
    let columns =
        ["Commit", "A checkpoint every", "Transactions/s", "p50, ms", "p99, ms", "Longest, ms"];
    print_header(
        &format!("From a commit to its visible result, with {} orders", args.orders),
        &columns,
    );
    for (commit, millis) in
        [(Commit::AtOnce, 10_000), (Commit::AtOnce, 1_000), (Commit::AtCheckpoints, 1_000)]
    {
        let (server, state) = (shop(args.orders), tempfile::tempdir()?);
        server.configure(&["fsync = on"]);
        let job = revenue_job(&server, commit)
            .threads(args.threads as usize)
            .checkpoint_dir(state.path());
        let job = job.checkpoint_every(Span::from_millis(millis)).spawn()?;
        let (latencies, rate) = time_latency(&server, args);
        job.stop();
        job.wait()?;
        let [p50, p99, longest] = [0.5, 0.99, 1.0].map(|share| percentile(&latencies, share));
        println!(
            "| `{commit:?}` | {} s | {rate:.0} | {p50:.1} | {p99:.1} | {longest:.1} |",
            millis / 1000
        );
    }
    Ok(())
}

fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    for part in &args.parts {
        match part {
            Part::Snapshot => snapshot(&args)?,
            Part::Changes => changes(&args)?,
            Part::Latency => latency(&args)?,
        }
        println!();
    }
    Ok(())
}
