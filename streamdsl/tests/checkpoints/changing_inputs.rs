//! Inputs that change between two runs: every line comes once, or the job refuses with a remedy that
//! works.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use streamdsl::prelude::*;

use crate::support::{Folder, Gate, assert_says};

/// Lines so long that each is a chunk.
fn long_lines(letters: &str) -> String {
    letters
        .chars()
        .map(|letter| letter.to_string().repeat(15) + "\n")
        .collect()
}

pub fn write(folder: &Folder, name: &str, letters: &str) {
    folder.write(name, long_lines(letters));
}

pub fn append(folder: &Folder, name: &str, letters: &str) {
    let mut file = File::options().append(true).open(folder.path(name)).unwrap();
    file.write_all(long_lines(letters).as_bytes()).unwrap();
}

pub fn rename(folder: &Folder, from: &str, to: &str) {
    fs::create_dir_all(folder.path(to).parent().unwrap()).unwrap();
    fs::rename(folder.path(from), folder.path(to)).unwrap();
}

/// Files that are written one after another can have the same time.
pub fn make_newer(folder: &Folder, name: &str, seconds: u64) {
    let file = File::options().append(true).open(folder.path(name)).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(seconds))
        .unwrap();
}

fn copy(folder: &Folder, input: streamdsl::io::Lines, gate: Gate) -> Job<'static> {
    stream!({
        source(input)
            .inspect(move |_| gate.pass())
            .map(|line| line[..1].to_owned())
            .sink(lines(folder.path("out")));
    })
}

pub fn follow(folder: &Folder) -> impl Fn(Gate) -> Job<'static> + Copy {
    |gate| copy(folder, lines(folder.path("app.log")).follow(), gate)
}

fn one_file(folder: &Folder) -> impl Fn(Gate) -> Job<'static> + Copy {
    |gate| copy(folder, lines(folder.path("in")), gate)
}

fn all_files(folder: &Folder) -> impl Fn(Gate) -> Job<'static> + Copy {
    |gate| copy(folder, lines(glob(folder.path("in/*").to_str().unwrap())), gate)
}

pub fn output(folder: &Folder) -> String {
    folder.read("out").replace('\n', "")
}

/// The check says what the start does, and neither changes the output.
#[track_caller]
pub fn assert_refused(folder: &Folder, job: impl Fn(Gate) -> Job<'static>, parts: &[&str]) {
    let (before, check) =
        (output(folder), folder.keep(job(Gate::never())).check_restore().unwrap());
    let refusal = check.refusal().unwrap_or_else(|| panic!("{check}")).to_string();
    let error = folder.finish(job).unwrap_err();
    assert_says(&error, &refusal);
    parts.iter().for_each(|part| assert_says(&error, part));
    assert!(!refusal.contains("--drop-state"), "{refusal}");
    assert_eq!(output(folder), before);
}

#[test]
fn a_file_that_was_replaced_while_it_was_read_is_refused() {
    let folder = Folder::new();
    write(&folder, "in", "abcd");
    let gate = Gate::at(2);
    let replace = || {
        write(&folder, "new", "wxyz");
        rename(&folder, "new", "in");
    };
    let job = stream!({
        source(lines(folder.path("in")))
            .inspect(|line| {
                if line.starts_with('a') {
                    replace()
                }
            })
            .inspect(|_| gate.pass())
            .map(|line| line[..1].to_owned())
            .sink(lines(folder.path("out")));
    });
    gate.run(folder.keep(job)).unwrap();
    assert_refused(&folder, one_file(&folder), &["in has been changed or replaced"]);
    folder
        .finish(|gate| one_file(&folder)(gate).accept_change("source-1"))
        .unwrap();
    assert_eq!(output(&folder), "abwxyz");
}

#[test]
fn the_first_checkpoint_knows_the_inputs() {
    let folder = Folder::new();
    write(&folder, "in/1", "ab");
    write(&folder, "in/2", "cd");
    folder.stop_after(3, all_files(&folder));
    folder.lose_newest();
    rename(&folder, "in/1", "archive/1");
    assert_refused(&folder, all_files(&folder), &["in/1", "has gone"]);
    rename(&folder, "archive/1", "in/1");
    folder.finish(all_files(&folder)).unwrap();
    assert_eq!(output(&folder), "abcd");
}

#[test]
fn a_file_that_failed_the_job_before_any_checkpoint_may_be_mended() {
    let folder = Folder::new();
    folder.write("in", b"a\n\xff\nc\n");
    assert_says(folder.finish(one_file(&folder)).unwrap_err(), "line 2");
    folder.write("in", "a\nb\nc\n");
    folder.finish(one_file(&folder)).unwrap();
    assert_eq!(output(&folder), "abc");
}

/// It has stopped within `in/part9`, after `in/part8` and before `in/partx`.
fn stopped_within_a_glob() -> Folder {
    let folder = Folder::new();
    for (name, letters) in [("in/part8", "ab"), ("in/part9", "cd"), ("in/partx", "ef")] {
        write(&folder, name, letters);
    }
    folder.stop_after(3, all_files(&folder));
    folder
}

#[test]
fn a_file_that_was_listed_and_has_gone_unread_is_refused() {
    let folder = stopped_within_a_glob();
    fs::remove_file(folder.path("in/partx")).unwrap();
    assert_refused(&folder, all_files(&folder), &["partx was yet to be read, and has gone"]);
    folder.stop_after(0, |gate| all_files(&folder)(gate).accept_change("source-1"));
    folder.finish(all_files(&folder)).unwrap();
    assert_eq!(output(&folder), "abcd");
}

#[test]
fn each_file_of_a_glob_is_read_once_whatever_it_is_called() {
    let folder = stopped_within_a_glob();
    write(&folder, "in/part10", "g");
    rename(&folder, "in/part8", "in/read-part8");
    rename(&folder, "in", "moved");
    let pattern = folder.path("moved/../moved/*");
    folder
        .finish(|gate| copy(&folder, lines(glob(pattern.to_str().unwrap())), gate))
        .unwrap();
    assert_eq!(output(&folder), "abcdgef");
}

#[test]
fn a_finished_file_that_has_grown_or_has_a_twin_is_refused() {
    let folder = stopped_within_a_glob();
    append(&folder, "in/part8", "x");
    assert_refused(
        &folder,
        all_files(&folder),
        &["part8 had been read to its end", "first 32 bytes"],
    );
    write(&folder, "in/part8", "ab");
    write(&folder, "in/part8-rest", "x");

    rename(&folder, "in/part8", "archive/part8");
    write(&folder, "in/twin", "ab");
    make_newer(&folder, "in/twin", 1);
    assert_refused(&folder, all_files(&folder), &["twin may be a copy of"]);
    fs::remove_file(folder.path("in/twin")).unwrap();
    folder.finish(all_files(&folder)).unwrap();
    assert_eq!(output(&folder), "abcdxef");
}

#[test]
fn a_finished_job_refuses_new_input_and_says_how_to_start_anew() {
    let changes: [(fn(&Folder), &str); 3] = [
        (|folder| append(folder, "in/1", "c"), "abc"),
        (|folder| write(folder, "in/2", "c"), "abc"),
        (|folder| write(folder, "in/1", "xy"), "xy"),
    ];
    for (change, anew) in changes {
        let folder = Folder::new();
        write(&folder, "in/1", "ab");
        folder.finish(all_files(&folder)).unwrap();
        assert_eq!(folder.finish(all_files(&folder)).unwrap().records_in, 0);
        change(&folder);
        let accepting = |gate| all_files(&folder)(gate).accept_change("source-1");
        assert_refused(
            &folder,
            accepting,
            &["The job has finished. To run it anew, remove", "--overwrite"],
        );

        fs::remove_dir_all(folder.path("state")).unwrap();
        folder.finish(|gate| all_files(&folder)(gate).overwrite()).unwrap();
        assert_eq!(output(&folder), anew);
    }
}

#[test]
fn history_that_has_ended_may_be_archived_and_must_not_grow() {
    let folder = Folder::new();
    write(&folder, "history", "ab");
    write(&folder, "app.log", "cde");
    let job = |gate: Gate| {
        stream!({
            source(lines(folder.path("history")))
                .followed_by(source(lines(folder.path("app.log")).follow()))
                .inspect(move |_| gate.pass())
                .map(|line| line[..1].to_owned())
                .sink(lines(folder.path("out")));
        })
    };
    folder.stop_after(5, job);
    append(&folder, "history", "x");
    assert_refused(&folder, job, &["history had been read to its end, and has grown"]);
    rename(&folder, "history", "archive/history");
    append(&folder, "app.log", "f");
    folder.stop_after(1, job);
    assert_eq!(output(&folder), "abcdef");
}

#[test]
fn a_table_that_was_exported_anew_is_loaded_anew_without_its_deleted_keys() {
    let folder = Folder::new();
    folder.write("prices", "a,1\nb,2\n");
    write(&folder, "app.log", "ab");
    let job = |gate: Gate| {
        stream!({
            let prices = source(csv::<(char, u8)>(folder.path("prices"))).key_by(0);
            let (sales, misses) = source(lines(folder.path("app.log")).follow())
                .inspect(move |_| gate.pass())
                .key_by(|line| line.chars().next().unwrap())
                .lookup(prices, |_, price| price.1)
                .with_misses();
            sales.sink(lines(folder.path("out")));
            misses.for_each(drop);
        })
    };
    folder.stop_after(2, job);
    folder.write("prices", "a,7\nc,8\n");
    append(&folder, "app.log", "abc");
    assert_refused(
        &folder,
        job,
        &["`--accept-change \"source-1\"` to load the lookup's table anew"],
    );
    let report = folder.stop_after(3, |gate| job(gate).accept_change("source-1"));
    assert_eq!((output(&folder), report.misses), ("1278".into(), 1));
}

#[test]
fn a_source_whose_format_has_changed_is_refused() {
    let folder = Folder::new();
    let input = folder.write("in", "111111111111111\n222222222222222\n");
    let copy = |input: streamdsl::io::Csv<u64>, gate: Gate| {
        stream!({
            source(input).inspect(move |_| gate.pass()).for_each(drop);
        })
    };
    folder.stop_after(1, |gate| copy(csv(&input), gate));
    let error = folder.finish(|gate| copy(csv(&input).header(), gate)).unwrap_err();
    assert_says(error, "its header was `absent`, and is now `the first row`");
    let error = folder
        .finish(|gate| copy(csv(&input).encoding("utf-16le"), gate))
        .unwrap_err();
    assert_says(error, "its encoding was `UTF-8`");
}
