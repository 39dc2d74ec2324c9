//! Latency and users for each endpoint, from an access log: sketches.

use std::path::PathBuf;

use clap::Parser;
use streamdsl::io::IntoSource;
use streamdsl::prelude::*;
use streamdsl_examples::sample;

/// Writes each endpoint's requests, 99th percentile of latency and distinct users for each minute.
#[derive(Parser)]
struct Args {
    /// Common Log Format with the milliseconds last, or - for standard input [default: generated]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, Serialize, Deserialize)]
struct Request {
    user: Option<Text>,
    time: Timestamp,
    endpoint: Text,
    millis: f64,
}

/// Reads `10.0.0.7 - ann [01/Jan/2026:00:00:00 +0000] "GET /cart?id=3 HTTP/1.1" 200 512 17.5`.
fn parse(line: &str) -> Result<Request, BoxError> {
    let [_, _, user, time, offset, _, target, .., millis] = Vec::from_iter(line.split(' '))[..]
    else {
        return Err("this is not a line of an access log".into());
    };
    let time = jiff::Timestamp::strptime("[%d/%b/%Y:%H:%M:%S %z]", format!("{time} {offset}"))?;
    Ok(Request {
        user: (user != "-").then(|| user.into()),
        time: Timestamp::from_millis(time.as_millisecond()),
        endpoint: target.split_once('?').map_or(target, |(path, _)| path).into(),
        millis: millis.parse()?,
    })
}

#[aggregate(input = Request)]
struct Stats {
    #[count]
    requests: u64,
    #[quantile(millis, q = 0.99)]
    p99: f64,
    #[approx_count_distinct(user)]
    users: u64,
}

fn job(log: impl IntoSource<Item = String>) -> Job<'static> {
    stream!({
        source(log)
            .try_map(|line| parse(&line))
            .event_time(|request| request.time, max_delay(30s))
            .key_by(endpoint)
            .window(tumbling(1min))
            .aggregate(Stats, |endpoint, minute, s| {
                (minute.start(), endpoint.clone(), s.requests, format!("{:.1}", s.p99), s.users)
            })
            .sink(
                csv("-")
                    .guard_formulas()
                    .columns(["minute", "endpoint", "requests", "p99_ms", "users"]),
            );
    })
}

fn main() -> ExitCode {
    let args = Args::parse();
    let job = match &args.input {
        Some(path) => job(lines(path)),
        None => job(replayable(sample::access_log())),
    };
    job.run_cli_with(&args.run)
}
