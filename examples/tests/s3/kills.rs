//! Jobs that are killed again and again, and each time go on from an empty folder.

use std::time::Duration;

use fastrand::Rng;
use streamdsl::prelude::*;
use streamdsl_examples::{LakeRow, UserBehavior};

use crate::rig::{HOT_ITEMS, Rig, clicks, kill};
use crate::server::Server;
use crate::support::*;

/// Runs a job to its end, and gives the number of kills. Some runs are killed as they restore.
fn in_legs(
    server: &Server,
    random: &mut Rng,
    program: &str,
    flags: &str,
    mut look: impl FnMut(),
) -> u32 {
    for kills in 0.. {
        let rig = Rig::new(program, "");
        let goal = if random.u8(..4) == 0 { 0 } else { newest(server) + 3 };
        let flags = format!("{flags} --checkpoint-every 1ms --threads {}", random.u8(1..=3));
        let mut child = spawn(&rig, &server.address, &flags);
        wait(&mut child, || newest(server) >= goal);
        std::thread::sleep(Duration::from_millis(random.u64(..80)));
        look();
        if !kill(child) {
            return kills;
        }
    }
    unreachable!()
}

#[test]
fn every_kind_of_sink_has_each_row_once_while_a_consumer_takes_the_objects_away() {
    let (server, shipped) = (Server::start(), tempfile::tempdir().unwrap());
    let (mut random, mut kills) = (Rng::with_seed(1), 0);
    put_numbers(&server, 20_000);
    while kills < 12 {
        kills +=
            in_legs(&server, &mut random, BUCKET_JOB, COPY, || server.ship("out/", shipped.path()));
        check_copies(&server, shipped.path(), 20_000);
        forget_checkpoints(&server);
    }
}

#[test]
fn to_lake_leaves_each_row_once_and_hot_items_reads_it_back() {
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, &clicks(100_000)));
    let flags = format!(
        "--input {} --output s3://test/lake --checkpoint-dir s3://test/state",
        rig.path("in.csv").display()
    );
    assert!(in_legs(&server, &mut Rng::with_seed(2), TO_LAKE, &flags, || ()) > 0);

    run(&rig, &server.address, "--input s3://test/lake --max-delay 20s --output from-lake", 0);
    rig.run("--input in.csv --max-delay 20s --output from-csv", 0);
    assert!(rig.read("from-lake") == rig.read("from-csv"));

    assert_eq!(server.keys("lake/")[0], "lake/hour=2023-11-14T22/part-000001.parquet");
    server.ship("lake/", &rig.path(""));
    assert_eq!((server.keys("lake/"), server.unfinished_uploads()), (vec![], 0));
    let fields = |it: UserBehavior| (it.user, it.item, it.category, it.behavior, it.seconds);
    let mut found = rows(parquet::<LakeRow>(rig.path("lake")));
    found.sort_by_key(|row| row.user);
    let expected = rows(csv::<UserBehavior>(rig.path("in.csv")));
    assert!(
        found
            .into_iter()
            .map(Into::into)
            .map(fields)
            .eq(expected.into_iter().map(fields))
    );
}

#[test]
fn a_lake_on_a_disk_has_each_row_once_too() {
    let (server, rig) = (Server::start(), Rig::new(TO_LAKE, &clicks(60_000)));
    let [input, lake] = ["in.csv", "lake"].map(|name| rig.path(name).display().to_string());
    let flags = format!("--input {input} --output {lake} --checkpoint-dir s3://test/state");
    assert!(in_legs(&server, &mut Rng::with_seed(2), TO_LAKE, &flags, || ()) > 0);
    let mut users = Vec::from_iter(rows(parquet::<LakeRow>(&lake)).into_iter().map(|row| row.user));
    users.sort_unstable();
    assert!(users.into_iter().eq(0..60_000));
    let mut names = std::fs::read_dir(lake)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| name.to_string_lossy().starts_with("hour=")));
}

#[test]
fn state_on_disk_comes_back_on_an_empty_machine() {
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, &clicks(20_000)));
    server.put("in.csv", rig.read("in.csv"));
    let flags = "--input s3://test/in.csv --output s3://test/out.csv --max-delay 20s \
                 --checkpoint-dir s3://test/state --state-memory 1MiB --state-dir .";
    let mut has_had_tables = false;
    let look = || has_had_tables |= !server.keys("state/table-").is_empty();
    assert!(in_legs(&server, &mut Rng::with_seed(3), HOT_ITEMS, flags, look) > 0);
    assert!(has_had_tables);
    assert!(server.text("out.csv") == rig.run("--input in.csv --max-delay 20s", 0).0);
}
