//! How the input and the output are divided.

use std::collections::HashSet;

use crate::crew::{Crew, exits, fails, rows};
use crate::rig::{HOT_ITEMS, Rig, TOP2, clicks, readings};

#[test]
fn every_process_decodes_and_writes_and_together_they_give_the_rows_of_one() {
    let (rig, job) = (Rig::new(HOT_ITEMS, &clicks(30_000)), "--input in.csv --max-delay 10s");
    let alone = [rig.run(job, 0).0];
    for (processes, threads) in [(1, 2), (2, 1), (3, 2)] {
        let crew = Crew::new(&rig, processes);
        let summaries = crew.run(&format!("{job} --threads {threads}"), 0);
        let parts = crew.parts();
        assert!(rows(&parts) == rows(&alone), "{processes} processes");
        assert!(parts.iter().all(|part| part.lines().count() > 1000));

        let count = |summary: &String| -> u64 {
            summary
                .lines()
                .last()
                .unwrap()
                .split(' ')
                .next()
                .unwrap()
                .parse()
                .unwrap()
        };
        assert!(summaries.iter().map(count).all(|records| records > 5000), "{summaries:?}");
        assert_eq!(summaries.iter().map(count).sum::<u64>(), 30_000);
    }
}

#[test]
fn a_part_has_all_the_changes_of_its_keys_in_the_order_of_one_process() {
    let rig = Rig::new(TOP2, &readings(10_000));
    let (alone, crew) = (rig.run("--input in.csv", 0).0, Crew::new(&rig, 2));
    crew.run("--input in.csv --threads 2", 0);
    let key = |line: &str| line.split(',').nth(1).unwrap().to_owned();
    let parts = crew.parts();
    for part in &parts {
        let keys = HashSet::<String>::from_iter(part.lines().map(key));
        assert!(
            keys.len() > 100
                && part
                    .lines()
                    .eq(alone.lines().filter(|line| keys.contains(&key(line))))
        );
    }
    assert_eq!(parts.concat().len(), alone.len());
}

#[test]
fn a_second_exchange_and_a_source_that_cannot_be_divided() {
    let rig = Rig::new(HOT_ITEMS, "");
    let (alone, crew) = ([rig.run("", 0).0], Crew::new(&rig, 3));
    crew.run("--threads 2", 0);
    assert!(rows(&alone).len() > 50 && rows(&crew.parts()) == rows(&alone));
}

#[test]
fn a_bad_record_stops_every_process_with_its_position() {
    for line in [9_000, 11_000] {
        let mut input = Vec::from_iter(clicks(20_000).lines().map(String::from));
        input[line - 1] = "1,x,3,pv,4".into();
        let rig = Rig::new(HOT_ITEMS, &input.join("\n"));
        for child in Crew::new(&rig, 2).spawn_all("--input in.csv --threads 1") {
            fails(child, &format!("in.csv, line {line}, column 2"));
        }
    }
}

#[test]
fn two_processes_cannot_have_one_output() {
    let rig = Rig::new(HOT_ITEMS, &clicks(10));
    std::fs::write(rig.path("out"), "yesterday's rows\n").unwrap();
    for child in Crew::new(&rig, 2).spawn_all("--input in.csv --output out") {
        fails(child, "give each process an output of its own");
    }
    assert_eq!(rig.read("out"), b"yesterday's rows\n");
}

#[test]
fn processes_that_see_other_files_are_refused() {
    // They differ in size, in where the lines fall, and in one byte far from either end.
    let same = clicks(20_000);
    let moved = format!("{}{}", "\n".repeat(7400), &same[7400..]);
    let (start, end) = same.split_at(same.len() / 2);
    let altered = start.to_owned() + &end.replacen("pv", "pw", 1);
    for input in [clicks(20_001), moved, altered] {
        let (rig, elsewhere) = (Rig::new(HOT_ITEMS, &same), Rig::new(HOT_ITEMS, &input));
        let crew = Crew::new(&rig, 2);
        let first = crew.spawn(0, "--input in.csv");
        let second = crew
            .command(1, "--input in.csv")
            .current_dir(elsewhere.path("."))
            .spawn();
        fails(second.unwrap(), "all must see the same files");
        assert!(exits(first, 1).contains("process 1"));
    }
}
