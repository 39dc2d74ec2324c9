//! A newer run beside an older one, which is held up at some request and comes back later.

use std::sync::atomic::Ordering::SeqCst;

use fastrand::Rng;

use crate::crew::{exits, signal};
use crate::proxy::Proxy;
use crate::rig::{Rig, watch};
use crate::server::Server;
use crate::support::*;

const RECORDS: u32 = 20_000;

#[test]
fn whenever_the_older_run_stalls_and_comes_back_each_row_appears_once() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let flags = format!("{COPY} --checkpoint-every 1ms --threads 1");
    put_numbers(&server, RECORDS);
    let counter = Proxy::before(&server);
    run(&rig, &counter.address, &flags, 0);
    check_copies(&server, &rig.path(""), RECORDS);

    let (mut random, mut fenced) = (Rng::with_seed(1), 0);
    while fenced < 6 {
        forget_checkpoints(&server);
        let (proxy, stall) = (Proxy::before(&server), random.u64(..counter.requests.load(SeqCst)));
        proxy.holds_from.store(stall, SeqCst);
        let mut older = spawn(&rig, &proxy.address, &flags);
        watch(&mut older, || proxy.requests.load(SeqCst) > stall);
        // A run that has yet to take the directory would be the newer one.
        if server.get("state/owner").is_none() {
            older.kill().and_then(|()| older.wait()).unwrap();
            continue;
        }

        let (mut newer, goal) =
            (spawn(&rig, &server.address, &flags), newest(&server) + random.u64(3..10));
        wait(&mut newer, || newest(&server) >= goal);
        server.ship("out/", &rig.path(""));
        proxy.holds_from.store(u64::MAX, SeqCst);
        exits(newer, 0);
        let ending = older.wait_with_output().unwrap();
        if !ending.status.success() {
            says(&String::from_utf8_lossy(&ending.stderr), &["a newer run has taken over"]);
            fenced += 1;
        }
        // It removes what the older run's late requests may have left.
        run(&rig, &server.address, &flags, 0);
        check_copies(&server, &rig.path(""), RECORDS);
    }
}

#[test]
fn an_older_run_that_is_well_ends_and_commits_nothing_more() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let flags = format!("{COPY} --follow --checkpoint-every 50ms");
    let copied =
        || String::from_iter(server.keys("out/rolled/n").iter().map(|key| server.text(key)));
    server.put("in/1.csv", lines_of(0..100));
    let mut older = spawn(&rig, &server.address, &flags);
    wait(&mut older, || copied() == lines_of(0..100));

    let mut newer = spawn(&rig, &server.address, &flags);
    server.put("in/2.csv", lines_of(100..200));
    says(&exits(older, 1), &["a newer run has taken over"]);
    server.put("in/3.csv", lines_of(200..300));
    wait(&mut newer, || copied().ends_with("299\n"));
    signal(&newer, "TERM");
    exits(newer, 143);
    assert_eq!(copied(), lines_of(0..300));
}
