//! A server that throttles, fails, cuts connections or falls silent.

use std::io::{BufRead, BufReader};
use std::sync::atomic::Ordering::SeqCst;

use crate::crew::{exits, signal};
use crate::proxy::Proxy;
use crate::rig::Rig;
use crate::server::Server;
use crate::support::*;

#[test]
fn a_job_gets_through_when_one_request_in_three_is_spoiled() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let proxy = Proxy::before(&server);
    proxy.spoils.store(true, SeqCst);
    put_numbers(&server, 3000);
    for checkpoints in ["", "--checkpoint-dir s3://test/state --checkpoint-every 10ms"] {
        let said = run(
            &rig,
            &proxy.address,
            &format!("--input s3://test/in/* --output s3://test/out {checkpoints}"),
            0,
        );
        assert!(!said.contains("retry"), "{said}");
        check_copies(&server, &rig.path(""), 3000);
    }
    assert!(proxy.faults.load(SeqCst) > 50);
}

#[test]
fn the_status_shows_a_server_that_throttles_and_the_job_goes_on_afterwards() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let proxy = Proxy::before(&server);
    server.put("in/1.csv", lines_of(0..10));
    let mut job = spawn(
        &rig,
        &proxy.address,
        &format!("{COPY} --follow --checkpoint-every 50ms --status 100ms"),
    );
    wait(&mut job, || server.get("out/rolled/n-000001.csv").is_some());

    proxy.throttles.store(true, SeqCst);
    server.put("in/2.csv", lines_of(10..20));
    let mut said = BufReader::new(job.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("503 SlowDown") && !line.contains("still trying")));
    proxy.throttles.store(false, SeqCst);
    std::thread::spawn(|| said.for_each(drop));
    wait(&mut job, || server.get("out/rolled/n-000002.csv").is_some());
    signal(&job, "TERM");
    exits(job, 143);
    assert_eq!(server.text("out/rolled/n-000002.csv"), lines_of(10..20));
}

#[test]
fn a_job_whose_server_is_silent_can_be_stopped_and_loses_nothing() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let (proxy, flags) = (Proxy::before(&server), format!("{COPY} --checkpoint-every 1ms"));
    put_numbers(&server, 30_000);
    let mut job = spawn(&rig, &proxy.address, &format!("{flags} --stop-timeout 3s"));
    wait(&mut job, || newest(&server) > 1);
    proxy.holds_from.store(0, SeqCst);
    signal(&job, "TERM");
    says(&exits(job, 1), &["S3 has not answered"]);

    run(&rig, &server.address, &flags, 0);
    check_copies(&server, &rig.path(""), 30_000);
}
