//! Savepoints and checkpoints between a bucket and a disk.

use crate::crew::{exits, signal};
use crate::rig::{HOT_ITEMS, Rig, clicks};
use crate::server::Server;
use crate::support::*;

#[test]
fn a_savepoint_goes_from_either_kind_of_directory_to_either_kind_of_place() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    server.put("in/first", lines_of(0..3));
    let places = [
        ("s3://test/a", "s3://test/saved-a"),
        ("s3://test/b", "saved-b"),
        ("c", "s3://test/saved-c"),
    ];
    for (round, (directory, savepoint)) in places.into_iter().enumerate() {
        let job = |output: &str| {
            format!("--input s3://test/in/* --follow --output s3://test/{output}{round}")
        };
        let first =
            format!("{} --checkpoint-dir {directory} --checkpoint-every 50ms", job("first"));
        let mut running = spawn(&rig, &server.address, &first);
        wait(&mut running, || !server.keys(&format!("first{round}/rolled/n")).is_empty());
        run(&rig, &server.address, &format!("{first} --savepoint {savepoint} --stop"), 0);
        exits(running, 0);
        says(&run(&rig, &server.address, &format!("{first} --savepoint other"), 1), &["no job"]);

        server.put("in/second", lines_of(3..5));
        let second =
            format!("{} --checkpoint-dir {directory}2 --start-from {savepoint}", job("second"));
        run(&rig, &server.address, &format!("{second} --stop-at-end"), 0);
        let parts = server.keys(&format!("second{round}/"));
        assert_eq!(String::from_iter(parts.iter().map(|key| server.text(key))), "3\n4\n");
        server.delete("in/second");
    }
}

#[test]
fn a_second_job_starts_from_state_on_disk_in_a_bucket() {
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, &clicks(60_000)));
    let job = "--input in.csv --max-delay 20s --state-memory 1MiB --state-dir .";
    let (first, second) = (
        "--checkpoint-dir s3://test/state --output 1.csv",
        "--checkpoint-dir trial --output 2.csv",
    );
    let whole = rig.run("--input in.csv --max-delay 20s", 0).0;
    std::fs::write(rig.path("in.csv"), clicks(30_000)).unwrap();
    run(&rig, &server.address, &format!("{job} {first} --stop-at-end"), 0);
    assert!(!server.keys("state/table-").is_empty());
    run(&rig, &server.address, &format!("{job} {first} --check-restore"), 0);

    std::fs::write(rig.path("in.csv"), clicks(60_000)).unwrap();
    run(&rig, &server.address, &format!("{job} {second} --start-from s3://test/state"), 0);
    let [before, after] = ["1.csv", "2.csv"].map(|name| String::from_utf8(rig.read(name)).unwrap());
    assert!(before.lines().chain(after.lines().skip(1)).eq(whole.lines()));
}

#[test]
fn a_damaged_checkpoint_is_named_and_the_directory_does_not_grow() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let flags = format!("{COPY} --follow --checkpoint-every 1ms");
    let mut job = spawn(&rig, &server.address, &flags);
    let mut names = 0..;
    wait(&mut job, || {
        server.put(&format!("in/{}", names.next().unwrap()), "1\n");
        newest(&server) > 12
    });
    signal(&job, "TERM");
    exits(job, 143);
    let kept = server.keys("state/checkpoint-");
    assert!(kept.len() <= 3, "{kept:?}");

    kept.iter().for_each(|key| server.put(key, "rubbish"));
    says(&run(&rig, &server.address, &flags, 1), &[kept.last().unwrap()]);
}
