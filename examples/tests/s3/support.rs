//! The programs, their inputs, and checks of their outputs.

use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use streamdsl::io::IntoSource;
use streamdsl::prelude::*;

use crate::crew::exits;
use crate::rig::{Rig, watch};
use crate::server::Server;

pub const BUCKET_JOB: &str = env!("CARGO_BIN_EXE_bucket_job");
pub const TO_LAKE: &str = env!("CARGO_BIN_EXE_to_lake");

/// The flags of `BUCKET_JOB` with everything in the bucket.
pub const COPY: &str =
    "--input s3://test/in/* --output s3://test/out --checkpoint-dir s3://test/state";

/// Lets a command reach the server at this address, and nothing else.
pub fn aim<'c>(command: &'c mut Command, address: &str) -> &'c mut Command {
    command
        .env_clear()
        .env("AWS_ENDPOINT_URL", format!("http://{address}"))
        .envs([
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "testuser"),
            ("AWS_SECRET_ACCESS_KEY", "testsecret"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ])
}

pub fn spawn(rig: &Rig, address: &str, flags: &str) -> Child {
    aim(&mut rig.command(&format!("{flags} --no-pin")), address)
        .spawn()
        .unwrap()
}

/// Gives standard error.
#[track_caller]
pub fn run(rig: &Rig, address: &str, flags: &str, code: i32) -> String {
    exits(spawn(rig, address, flags), code)
}

/// Like `watch`, but asks seldom enough for a question to the server.
pub fn wait(child: &mut Child, mut is_time: impl FnMut() -> bool) {
    watch(child, || {
        std::thread::sleep(Duration::from_millis(10));
        is_time()
    });
}

#[track_caller]
pub fn says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "no `{part}` in: {message}");
    }
}

/// The number of the newest checkpoint in `state`, or 0.
pub fn newest(server: &Server) -> u64 {
    let keys = server.keys("state/checkpoint-");
    keys.last()
        .map_or(0, |key| key["state/checkpoint-".len()..].parse().unwrap())
}

pub fn lines_of(numbers: Range<u32>) -> String {
    numbers.fold(String::new(), |mut text, n| {
        writeln!(text, "{n}").unwrap();
        text
    })
}

/// Puts the numbers up to `count` in four objects under `in/`.
pub fn put_numbers(server: &Server, count: u32) {
    for part in 0..4 {
        server.put(&format!("in/{part}.csv"), lines_of(count * part / 4..count * (part + 1) / 4));
    }
}

pub fn rows<T: Send + 'static>(input: impl IntoSource<Item = T>) -> Vec<T> {
    let mut rows = Vec::new();
    let job = stream!({
        source(input).collect(&mut rows);
    });
    job.threads(1).pin(false).run().unwrap();
    rows
}

/// Ships what is left of `BUCKET_JOB`'s output to `folder`, and checks that each sink has each number once, in order.
#[track_caller]
pub fn check_copies(server: &Server, folder: &Path, count: u32) {
    server.ship("out/", folder);
    assert_eq!((server.keys("out/"), server.unfinished_uploads()), (vec![], 0));
    let (out, all) = (folder.join("out"), Vec::from_iter(0..count));
    assert!(rows(csv::<u32>(glob(out.join("rolled/*").to_str().unwrap()))) == all);
    assert!(rows(jsonl::<u32>(out.join("one.jsonl.gz"))) == all);
    assert!(rows(parquet::<u32>(out.join("one.parquet"))) == all);
    #[cfg(feature = "avro")]
    assert!(rows(avro::<u32>(out.join("one.avro"))) == all);
    for digit in 0..5 {
        let found = rows(parquet::<u32>(out.join(format!("lake/digit={digit}"))));
        assert!(found.into_iter().eq((digit..count).step_by(5)), "digit {digit}");
    }
    fs::remove_dir_all(out).unwrap();
}

/// Empties the bucket's `state`, for the next round of a test.
pub fn forget_checkpoints(server: &Server) {
    server.keys("state/").iter().for_each(|key| server.delete(key));
}
