//! Parquet sources and sinks through stops and crashes.

use std::path::PathBuf;

use fastrand::Rng;
use streamdsl::prelude::*;

use crate::files::many;
use crate::stops::{Folder, Gate, stopped_job};
use crate::support::{Row, USUAL, rows, says, write};

fn copy(gate: Gate, folder: &Folder) -> Job<'static> {
    let [input, one, parts]: [PathBuf; 3] =
        ["in", "one.parquet", "parts"].map(|name| folder.path(name));
    stream!({
        let all = source(parquet::<Row>(input)).inspect(move |_| gate.pass());
        all.sink(parquet(one));
        all.sink(parquet::<Row>(parts).partition_by("half", |row| row.value >= 15.0));
    })
}

fn put_inputs(folder: &Folder) {
    std::fs::create_dir(folder.path("in")).unwrap();
    write(&many(30), parquet(folder.path("in")).roll_by_size(300), USUAL).unwrap();
    assert!(folder.files("in").len() > 1);
}

#[track_caller]
fn check_outputs(folder: &Folder) {
    for output in ["one.parquet", "parts"] {
        assert_eq!(rows(|| parquet::<Row>(folder.path(output))), many(30));
    }
}

#[test]
fn a_job_that_is_stopped_again_and_again_reads_and_writes_each_row_once() {
    for seed in 0..4 {
        let folder = Folder::new();
        put_inputs(&folder);
        folder.in_legs(&mut Rng::with_seed(seed), (5, false), |gate| copy(gate, &folder));
        check_outputs(&folder);
    }
}

#[test]
fn the_rows_of_a_stop_without_checkpoints_are_not_read_beside_those_of_the_next_run() {
    let folder = Folder::new();
    let job = |gate: Gate| {
        let output = parquet(folder.path("out.parquet"));
        stream!({
            source(many(3000)).inspect(move |_| gate.pass()).sink(output);
        })
        .threads(1)
        .batch_size(1)
        .pin(false)
    };
    let gate = Gate::at(3);
    assert!(gate.run(job(gate.clone())).unwrap().stopped);
    assert_eq!(rows(|| parquet::<Row>(folder.path("_out.parquet.incomplete"))), many(3));
    job(Gate::never()).run().unwrap();
    assert_eq!(rows(|| parquet::<Row>(folder.path(""))), many(3000));
}

#[test]
fn a_restore_refuses_an_input_that_has_been_replaced() {
    let folder = Folder::new();
    put_inputs(&folder);
    folder.stop_after(3, |gate| copy(gate, &folder));
    assert!(!folder.path("one.parquet").exists());
    write(&many(40), parquet(folder.path("in/part-000001.parquet")), USUAL).unwrap();
    says(folder.finish(|gate| copy(gate, &folder)).unwrap_err(), &["part-000001.parquet"]);
}

/// The fixture was taken within a file, and has a draft.
#[test]
fn a_checkpoint_of_version_2_goes_on() {
    let folder = stopped_job("parquet_files", |folder| {
        put_inputs(folder);
        folder.stop_after(17, |gate| copy(gate, folder));
    });
    assert_eq!(folder.finish(|gate| copy(gate, &folder)).unwrap().records_in, 13);
    check_outputs(&folder);
}
