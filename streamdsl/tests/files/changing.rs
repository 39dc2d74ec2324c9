//! An input or an output that changes under a running job gives an error, and never a mix.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use streamdsl::prelude::*;
use streamdsl::{Error, Report};

use crate::support::{Folder, rows, says, text};

/// Each line is a chunk of its own.
fn numbers(range: std::ops::Range<u32>) -> String {
    range.map(|number| format!("{number:015}\n")).collect()
}

fn append(path: &Path, bytes: &str) {
    File::options()
        .append(true)
        .open(path)
        .unwrap()
        .write_all(bytes.as_bytes())
        .unwrap();
}

/// Copies `in` to `out`, and calls `meddle` at the record 500.
fn copy(folder: &Folder, meddle: impl Fn() + Send + Sync) -> Result<Report, Error> {
    let input = folder.file("in", numbers(0..1000));
    let job = stream!({
        source(csv::<u32>(input))
            .inspect(|number| {
                if *number == 500 {
                    meddle()
                }
            })
            .sink(csv(folder.path("out")));
    });
    job.threads(1).batch_size(1).pin(false).run()
}

#[test]
fn an_input_that_is_cut_or_overwritten_is_an_error() {
    let cut = |len| {
        move |path: &Path| File::options().write(true).open(path).unwrap().set_len(len).unwrap()
    };
    let edit_ahead = |path: &Path| {
        let file = File::options().write(true).open(path).unwrap();
        (&file)
            .write_all((numbers(0..900) + &numbers(0..100)).as_bytes())
            .unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    let changes: [(&(dyn Fn(&Path) + Sync), &str); 6] = [
        (&cut(0), "truncated"),
        (&cut(16 * 800), "truncated"),
        (&|path| fs::write(path, numbers(5000..6000)).unwrap(), "overwritten"),
        (&|path| fs::write(path, numbers(0..400) + &numbers(5000..7000)).unwrap(), "overwritten"),
        (&edit_ahead, "overwritten"),
        (&|path| append(path, "12"), "ends within a line"),
    ];
    for (change, cause) in changes {
        let folder = Folder::new();
        says(copy(&folder, || change(&folder.path("in"))).unwrap_err(), &["in, line", cause]);
    }
}

#[test]
fn an_input_may_be_moved_or_deleted_and_may_gain_whole_lines() {
    let changes: [(&(dyn Fn(&Path) + Sync), u64); 3] = [
        (&|path| fs::remove_file(path).unwrap(), 1000),
        (
            &|path| {
                fs::write(path.with_extension("new"), "7\n").unwrap();
                fs::rename(path.with_extension("new"), path).unwrap();
            },
            1000,
        ),
        (&|path| append(path, "1000\n"), 1001),
    ];
    for (change, count) in changes {
        let folder = Folder::new();
        assert_eq!(copy(&folder, || change(&folder.path("in"))).unwrap().records_out, count);
        assert!(text(folder.path("out")).lines().eq((0..count).map(|n| n.to_string())));
    }
}

#[test]
fn an_output_that_is_cut_deleted_or_added_to_is_an_error() {
    let changes: [(&(dyn Fn(&Path) + Sync), &str); 5] = [
        (&|path| fs::write(path, "").unwrap(), "out was truncated"),
        (&|path| fs::remove_file(path).unwrap(), "out was moved or deleted"),
        (&|path| fs::rename(path, path.with_extension("1")).unwrap(), "out was moved or deleted"),
        (
            &|path| {
                fs::remove_file(path).unwrap();
                fs::write(path, "").unwrap();
            },
            "out was replaced",
        ),
        (&|path| append(path, "mine\n"), "written to by another program"),
    ];
    for (change, cause) in changes {
        let folder = Folder::new();
        says(copy(&folder, || change(&folder.path("out"))).unwrap_err(), &[cause]);
        assert!(folder.contents().iter().all(|(_, text)| !text.contains('\0')));
    }
}

#[test]
fn a_second_job_on_one_output_is_refused_before_it_cuts_anything() {
    for old in [None, Some("yesterday\n")] {
        let folder = Folder::new();
        old.map(|old| folder.file("out", old));
        let second = || {
            let before = text(folder.path("out"));
            let job = stream!({
                source([7]).sink(csv(folder.path("out")));
            });
            says(job.pin(false).run().unwrap_err(), &["out: another process does"]);
            assert_eq!(text(folder.path("out")), before);
        };
        assert_eq!(copy(&folder, second).unwrap().records_out, 1000);
        assert_eq!(text(folder.path("out")).lines().count(), 1000);
    }
}

#[test]
fn a_file_of_a_glob_that_is_rotated_before_its_turn_is_an_error() {
    let folder = Folder::new();
    folder.file("log", numbers(0..9));
    folder.file("log.1", numbers(0..99));
    let rotate = || {
        fs::rename(folder.path("log.1"), folder.path("log.2")).unwrap();
        fs::hard_link(folder.path("log"), folder.path("log.1")).unwrap();
    };
    let job = stream!({
        source(csv::<u32>(glob(folder.pattern("log*"))))
            .inspect(|number| {
                if *number == 0 {
                    rotate()
                }
            })
            .for_each(drop);
    });
    says(
        job.threads(1).batch_size(1).run().unwrap_err(),
        &["log.1", "while it waited for its turn"],
    );
}

#[test]
fn an_old_output_that_is_added_to_before_it_is_replaced_stays() {
    let folder = Folder::new();
    let output = folder.file("out", "old\n");
    says(
        copy(&folder, || append(&output, "mine\n")).unwrap_err(),
        &["another program", "out.incomplete"],
    );
    assert_eq!(text(output), "old\nmine\n");
    assert_eq!(text(folder.path("out.incomplete")).lines().count(), 1000);
}

#[test]
fn a_part_never_replaces_a_file_that_has_its_name() {
    let folder = Folder::new();
    let job = stream!({
        source(0..4)
            .inspect(|n| {
                if *n == 1 {
                    drop(folder.file("out-000003", "mine"))
                }
            })
            .sink(lines(folder.path("out")).roll_by_size(1));
    });
    says(job.threads(1).pin(false).run().unwrap_err(), &["out-000003", "did not write"]);
    assert_eq!(text(folder.path("out-000003")), "mine");
}

#[cfg(unix)]
#[test]
fn a_glob_skips_hidden_names_and_reads_each_file_once() {
    use std::os::unix::fs::symlink;

    let folder = Folder::new();
    for directory in ["d/.ipynb_checkpoints", "d/2026", ".cache"] {
        fs::create_dir_all(folder.path(directory)).unwrap();
    }
    for name in
        ["d/2026/b.csv", "d/m.csv", "d/.ipynb_checkpoints/m.csv", "d/.part.csv", ".cache/c.csv"]
    {
        folder.file(name, name);
    }
    symlink("m.csv", folder.path("d/0-latest.csv")).unwrap();
    symlink("2026", folder.path("d/current")).unwrap();
    fs::hard_link(folder.path("d/m.csv"), folder.path("d/z.csv")).unwrap();

    symlink("..", folder.path("d/2026/up")).unwrap();
    let not_utf8 = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"d/z\xe9.csv");
    fs::write(folder.path("").join(not_utf8), "odd").unwrap();

    let read = |pattern| rows(|| lines(glob(folder.pattern(pattern))));
    assert_eq!(read("d/**/*.csv"), ["d/2026/b.csv", "d/m.csv", "odd"]);
    assert_eq!(read("d/.part*"), ["d/.part.csv"]);
    assert_eq!(read(".cache/*"), [".cache/c.csv"]);
    assert_eq!(read("d/0-*"), ["d/m.csv"]);
}
