//! A damaged checkpoint or a full disk never leads to a silent empty start, or to repeated rows.

use std::fs;

use streamdsl::ErrorKind;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, Snapshot};

use crate::sinks::Database;
use crate::support::{Folder, Gate, assert_says, wait_until};

const SUMS: &str = "1\n3\n6\n10\n15\n21\n";

fn sums<Kind>(
    gate: Gate,
    sink: impl streamdsl::io::IntoSink<u32, Kind, Encoder: 'static, Writer: 'static>,
) -> Job<'static> {
    stream!({
        source(replayable(1..=6u32))
            .inspect(move |_| gate.pass())
            .key_by(|_| ())
            .reduce(|a, b| a + b)
            .sink(sink);
    })
}

fn to_file(folder: &Folder) -> impl Fn(Gate) -> Job<'static> + Copy {
    |gate| sums(gate, lines(folder.path("out")))
}

/// With three checkpoints: the initial one, and after two records and after four.
fn twice_stopped() -> Folder {
    let folder = Folder::new();
    folder.stop_after(2, to_file(&folder));
    folder.stop_after(2, to_file(&folder));
    folder
}

/// Those in the checkpoint directory, with a sink's journal as `output`.
fn names(folder: &Folder) -> Vec<String> {
    let names = folder.files("state").into_iter().map(|(name, _)| name);
    names
        .map(|name| if name.starts_with("output-") { "output".into() } else { name })
        .collect()
}

/// Each way to cut `bytes` short or flip one bit of them.
fn damaged(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let flip = |bit: usize| {
        let mut bytes = bytes.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    };
    (0..bytes.len())
        .map(|len| bytes[..len].into())
        .chain((0..8 * bytes.len()).map(flip))
}

#[test]
fn any_cut_or_flipped_bit_of_any_checkpoint_is_noticed() {
    let folder = twice_stopped();
    for path in folder.checkpoints() {
        for bytes in damaged(&fs::read(path).unwrap()) {
            let error = Harness::restore(to_file(&folder)(Gate::never()), &Snapshot::from(bytes))
                .err()
                .unwrap();
            assert_eq!(error.kind(), ErrorKind::Checkpoint);
            assert_says(error, "cannot restore the snapshot");
        }
    }
    assert_eq!(folder.read("out"), SUMS[..9]);
}

#[test]
fn a_job_goes_back_only_from_a_damaged_newest_and_warns() {
    let original = twice_stopped();
    let files = original.files("state");
    assert_eq!(
        names(&original),
        [
            "checkpoint-0000000000",
            "checkpoint-0000000001",
            "checkpoint-0000000002",
            "lock",
            "output"
        ]
    );
    for (name, whole) in &files {
        for bytes in damaged(whole).step_by(199).chain([[whole, &b"\0"[..]].concat()]) {
            let folder = Folder::new();
            for (other, whole) in &files {
                folder.write(&format!("state/{other}"), if other == name { &bytes } else { whole });
            }
            folder.write("out", original.read("out"));
            let report = folder.finish(to_file(&folder)).unwrap();
            assert_eq!(folder.read("out"), SUMS);
            if name == "checkpoint-0000000002" {
                assert_says(report.warnings().concat(), "checkpoint-0000000002 is damaged");
                assert_eq!(report.records_in, 4);
            } else {
                assert_eq!((report.records_in, report.warnings().len()), (2, 0));
            }
        }
    }
}

#[test]
fn with_no_whole_checkpoint_the_job_refuses() {
    let folder = twice_stopped();
    folder
        .checkpoints()
        .iter()
        .for_each(|path| fs::write(path, "").unwrap());
    let error = folder.finish(to_file(&folder)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
    assert_says(&error, "There is no older one");
    let check = folder.keep(to_file(&folder)(Gate::never())).check_restore().unwrap();
    assert_eq!(check.refusal().unwrap().to_string(), error.to_string());
    assert_eq!(folder.read("out"), SUMS[..9]);
}

#[test]
fn a_job_that_would_repeat_rows_refuses_to_go_back() {
    let database = Database::default();
    let jobs: [&dyn Fn(Gate) -> Job<'static>; 2] =
        [&|gate| sums(gate, database.clone()), &|gate| sums(gate, lines("/dev/null"))];
    for job in jobs {
        let folder = Folder::new();
        folder.stop_after(2, job);
        fs::write(folder.checkpoints().pop().unwrap(), "").unwrap();
        assert_says(
            folder.finish(job).unwrap_err(),
            "Going back to an older one would repeat rows in",
        );
    }
    assert_eq!(database.rows(), [1, 3]);
}

#[test]
fn a_newer_format_is_refused_and_not_passed_over() {
    let folder = twice_stopped();
    let path = folder.checkpoints().pop().unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes.truncate(bytes.len() - 4);
    bytes[12] = 3;
    let mut checksum = flate2::Crc::new();
    checksum.update(&bytes);
    fs::write(path, [&bytes, &checksum.sum().to_le_bytes()[..]].concat()).unwrap();
    assert_says(
        folder.finish(to_file(&folder)).unwrap_err(),
        "format version 3, from a newer streamdsl",
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_the_job_and_commits_nothing() {
    let (folder, database) = (Folder::new(), Database::default());
    let job = |gate| sums(gate, database.clone());
    folder.stop_after(2, job);
    let before = folder.files("state");
    std::os::unix::fs::symlink("/dev/full", folder.path("state/draft")).unwrap();

    let error = folder.finish(job).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert_says(error, "checkpoint-0000000002: No space left on device");
    assert!(!folder.path("state/draft").is_symlink());
    assert_eq!((folder.files("state"), database.rows()), (before, vec![1, 3]));

    assert_eq!(folder.finish(job).unwrap().records_in, 4);
    assert_eq!(database.rows(), [1, 3, 6, 10, 15, 21]);
}

#[test]
fn the_last_three_are_kept_and_other_files_left_alone() {
    let folder = Folder::new();
    folder.write("state/notes", "mine");
    folder.write("state/draft", "left by a crash");
    (0..5).for_each(|_| drop(folder.stop_after(1, to_file(&folder))));
    assert_eq!(
        names(&folder),
        [
            "checkpoint-0000000003",
            "checkpoint-0000000004",
            "checkpoint-0000000005",
            "lock",
            "notes",
            "output"
        ]
    );
}

#[test]
fn a_failing_record_is_never_behind_a_checkpoint() {
    for threads in [1, 2, 5] {
        let folder = Folder::new();
        let job = |bad: u32| {
            let job = stream!({
                source(replayable(0..600u32))
                    .key_by(|n| n % 5)
                    .reduce(|_, n| n)
                    .try_map(move |n| if n == bad { Err("bad") } else { Ok(n) })
                    .sink(lines(folder.path("out")));
            });
            folder
                .keep(job)
                .threads(threads)
                .checkpoint_every(Span::from_millis(1))
        };
        for bad in (0..600).step_by(40).chain([599]) {
            assert_eq!(job(bad).run().unwrap_err().position().unwrap().line(), u64::from(bad) + 1);
        }
        job(600).run().unwrap();
        assert_eq!(folder.read("out"), String::from_iter((0..600).map(|n| format!("{n}\n"))));
    }
}

#[test]
fn damaged_checkpoints_do_not_count_among_those_that_are_kept() {
    let folder = twice_stopped();
    let [_, good, newest] = &folder.checkpoints()[..] else { panic!("there are three") };
    fs::write(newest, "damaged").unwrap();
    folder.write("state/checkpoint-0000000003", "damaged");
    folder.stop_after(1, to_file(&folder));
    assert!(good.exists());
}

#[test]
fn an_emptied_directory_stays_locked_and_one_that_another_has_taken_is_left() {
    let folder = Folder::new();
    let job = || {
        let job = stream!({
            source(replayable(0u64..))
                .for_each(|_| std::thread::sleep(std::time::Duration::from_millis(1)));
        });
        folder.keep(job).checkpoint_every(Span::from_millis(20))
    };
    let first = job().spawn().unwrap();
    let written = || first.status().checkpoints.unwrap().written;
    wait_until(|| written() > 0);
    fs::remove_file(folder.path("state/lock")).unwrap();
    assert_says(job().run().unwrap_err(), "another job is using");
    wait_until(|| folder.path("state/lock").metadata().is_ok_and(|lock| lock.len() > 0));

    // As after a file server has forgotten the lock.
    folder.write("state/lock", "another's");
    assert_says(first.wait().unwrap_err(), "another job is using");
}
