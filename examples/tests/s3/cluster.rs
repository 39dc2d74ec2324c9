//! Processes that share nothing but the bucket.

use std::process::Child;

use crate::crew::{Crew, SECRET, exits, rows};
use crate::rig::{HOT_ITEMS, Rig, clicks, kill};
use crate::server::Server;
use crate::support::{TO_LAKE, aim, newest, run, wait};

/// Each process starts in an empty folder. `PROCESS` in the flags stands for its number.
fn start(server: &Server, program: &str, flags: &str) -> Vec<(Child, Rig)> {
    let hosts = crate::hosts::free(2);
    let start = |process: usize| {
        let rig = Rig::new(program, "");
        let mut crew = Crew::new(&rig, 0);
        crew.hosts = hosts.clone();
        let mut command = crew.command(process, &flags.replace("PROCESS", &process.to_string()));
        let child = aim(&mut command, &server.address)
            .env(SECRET, "the secret of a test")
            .spawn();
        (child.unwrap(), rig)
    };
    vec![start(0), start(1)]
}

#[test]
fn two_processes_fill_a_lake_and_read_it_with_their_state_on_disk_through_kills() {
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, &clicks(60_000)));
    server.put("in.csv", rig.read("in.csv"));
    for (child, _rig) in
        start(&server, TO_LAKE, "--input s3://test/in.csv --output s3://test/lake --threads 1")
    {
        exits(child, 0);
    }
    let expected = [rig.run("--input in.csv --max-delay 20s", 0).0];
    run(&rig, &server.address, "--input s3://test/lake --max-delay 2h --output alone", 0);
    assert!(rows(&[String::from_utf8(rig.read("alone")).unwrap()]) == rows(&expected));

    let flags = "--input s3://test/lake --output s3://test/out-PROCESS.csv --max-delay 2h --threads 1 \
                 --checkpoint-dir s3://test/state --checkpoint-every 1ms --state-memory 1MiB --state-dir .";
    for victim in [1, 0] {
        let (goal, mut crew) = (newest(&server) + 4, start(&server, HOT_ITEMS, flags));
        wait(&mut crew[victim].0, || newest(&server) >= goal);
        assert!(kill(crew.remove(victim).0));
        exits(crew.remove(0).0, 1);
    }
    assert!(!server.keys("state/table-").is_empty());
    for (child, _rig) in start(&server, HOT_ITEMS, flags) {
        exits(child, 0);
    }
    let parts = ["out-0.csv", "out-1.csv"].map(|key| server.text(key));
    assert!(rows(&parts) == rows(&expected) && parts.iter().all(|part| part.len() > 1000));
}
