//! A folder or a glob that gains files.

use std::time::Duration;

use streamdsl::io::Lines;
use streamdsl::prelude::*;

use crate::support::{Folder, assert_says, numbered};

fn watched(folder: &Folder) -> Lines {
    lines(folder.path("")).follow()
}

/// Long enough for several listings.
fn give_it_time() {
    std::thread::sleep(Duration::from_millis(350));
}

#[test]
fn a_folder_gives_each_file_once_it_is_in_place() {
    let folder = Folder::new();
    let job = folder.copy(watched(&folder)).spawn().unwrap();
    for name in [".draft", "_SUCCESS", "_temporary/0/part-1", "b.txt.tmp"] {
        folder.append(name, "b\n");
    }
    folder.deliver("name=x.tmp/z.txt", "a");
    folder.await_output(&job, "a\n");
    folder.rename("b.txt.tmp", "b.txt");
    folder.await_output(&job, "a\nb\n");
    folder.rename("b.txt", "done.txt");
    folder.compress("name=x.tmp/z.txt", true);
    folder.deliver("twin.txt", "b\n");
    give_it_time();
    folder.stop_at(job, "a\nb\nb\n");

    folder.remove("twin.txt");
    folder.deliver("0.txt", "c\n");
    folder.stop_at(folder.copy(watched(&folder)).spawn().unwrap(), "a\nb\nb\nc\n");
}

#[test]
fn a_file_that_is_written_in_place_gives_only_whole_lines() {
    let folder = Folder::new();
    folder.append("1", "a\n");
    let job = folder.copy(watched(&folder)).spawn().unwrap();
    folder.await_output(&job, "a\n");
    folder.append("1", "b\n1");
    folder.await_output(&job, "a\nb\n");
    std::thread::sleep(Duration::from_millis(1300));
    folder.append("1", "2\n");
    folder.stop_at(job, "a\nb\n12\n");
}

#[test]
fn with_quiet_for_a_file_waits_until_its_writer_has_paused() {
    let folder = Folder::new();
    folder.append("1", "a\n1");
    let report = folder.night(watched(&folder).quiet_for(Span::from_hours(1))).unwrap();
    assert_eq!(report.records_in, 0);
    folder.append("1", "2");
    let job = folder
        .copy(watched(&folder).quiet_for(Span::from_millis(50)))
        .spawn()
        .unwrap();
    folder.stop_at(job, "a\n12\n");
}

#[test]
fn a_last_line_that_was_taken_for_whole_may_get_its_line_end_and_no_more() {
    let folder = Folder::new();
    folder.deliver("1", "a");
    folder.night(watched(&folder)).unwrap();
    folder.append("1", "\r\nb\n");
    folder.deliver("2", "1");
    folder.night(watched(&folder)).unwrap();
    assert_eq!(folder.output(), "a\nb\n1\n");
    folder.append("2", "2\n");
    folder.append("2", "3\n");
    let check = folder.copy(watched(&folder)).check_restore().unwrap();
    assert_says(check.refusal().unwrap(), "had no line end");
    assert_says(folder.night(watched(&folder)).unwrap_err(), "had no line end");
    folder
        .copy(watched(&folder))
        .stop_at_end()
        .accept_change("source-1")
        .run()
        .unwrap();
    assert_eq!(folder.output(), "a\nb\n1\n3\n");
}

#[test]
fn a_file_that_is_delivered_again_under_its_name_is_read_as_far_as_it_is_new() {
    let folder = Folder::new();
    for text in ["a\n", "b\n", "b\nc\n"] {
        folder.deliver("export", text);
        folder.night(watched(&folder)).unwrap();
    }
    assert_eq!(folder.output(), "a\nb\nc\n");
}

/// It has read `count` files, of which `i` was written at second `10 * i`.
fn after_many_files(count: usize) -> Folder {
    let folder = Folder::new();
    deliver_many(&folder, 0..count);
    folder.night(watched(&folder)).unwrap();
    // The clock of file systems ticks every few milliseconds.
    std::thread::sleep(Duration::from_millis(20));
    folder
}

fn deliver_many(folder: &Folder, numbers: std::ops::Range<usize>) {
    for number in numbers {
        folder.deliver(&format!("part-{number}"), numbered(number..number + 1));
        folder.date(&format!("part-{number}"), 10 * number as u64);
    }
}

#[test]
fn the_checkpoint_does_not_grow_with_the_files() {
    let folder = after_many_files(200);
    let size = || folder.newest_checkpoint().metadata().unwrap().len();
    let early = size();
    deliver_many(&folder, 200..2000);
    assert_eq!(folder.night(watched(&folder)).unwrap().records_in, 1800);
    assert!(size() < early + early / 10, "{early} bytes have become {}", size());
    assert_eq!(folder.night(watched(&folder)).unwrap().records_in, 0);
    assert_eq!(folder.output(), numbered(0..2000));
}

#[test]
fn files_that_were_read_long_ago_may_be_deleted_compressed_or_joined_by_one_as_old() {
    let folder = after_many_files(200);
    (0..25).for_each(|number| folder.remove(&format!("part-{number}")));
    folder.compress("part-60", true);
    folder.deliver("late", numbered(200..201));
    folder.date("late", 805);
    folder.night(watched(&folder)).unwrap();
    assert_eq!(folder.output(), numbered(0..201));
}

#[test]
fn a_doubt_about_a_file_that_was_read_long_ago_is_refused() {
    let folder = after_many_files(200);
    folder.rename("part-5", "other");
    assert_says(
        folder.night(watched(&folder)).unwrap_err(),
        "not sure which of them have been read",
    );
    let job = folder.copy(watched(&folder)).stop_at_end().accept_change("source-1");
    assert_eq!(job.run().unwrap().records_in, 0);
}

#[test]
fn a_file_that_has_gone_unread_is_refused() {
    let folder = Folder::new();
    folder.deliver("1", "a\n");
    folder.night(watched(&folder)).unwrap();
    std::fs::remove_file(folder.newest_checkpoint()).unwrap();
    folder.remove("1");
    assert_says(folder.night(watched(&folder)).unwrap_err(), "had not been read to its end");
}

#[test]
fn quiet_for_needs_something_to_watch() {
    let folder = Folder::new();
    folder.deliver("1", "a\n");
    let input = lines(folder.path("1")).follow().quiet_for(Span::from_secs(1));
    assert_says(folder.copy(input).run().unwrap_err(), "needs a glob or a folder");
}

#[test]
fn a_job_does_not_watch_what_it_writes() {
    let folder = Folder::new();
    let run = |pattern: Option<&str>, output: Lines, state: &str| {
        let input = lines(pattern.map_or(folder.path("").into(), |pattern| folder.glob(pattern)));
        let job = stream!({
            source(input).sink(output);
        });
        job.checkpoint_dir(folder.path(state)).stop_at_end().run()
    };
    let output = || lines(folder.path("../in/out.txt"));
    for refused in [
        run(None, output(), "../1"),
        run(Some("*.txt"), output(), "../2"),
        run(Some("**/out-*"), output().roll_by_size(100), "../3"),
        run(None, lines(folder.path("../out")), "state"),
    ] {
        assert_says(refused.unwrap_err(), "a source of this job takes such files");
    }
    run(Some("*.csv"), output(), "other").unwrap();
}

#[test]
fn a_file_that_comes_again_after_its_place_was_vacant_is_new() {
    let folder = Folder::new();
    let job = folder.copy(watched(&folder)).spawn().unwrap();
    folder.deliver("today", "a\n");
    folder.await_output(&job, "a\n");
    folder.remove("today");
    std::thread::sleep(Duration::from_secs(2));
    folder.deliver("today", "a\n");
    folder.stop_at(job, "a\na\n");
}

#[test]
fn a_copy_of_a_file_or_of_the_folder_is_not_read_again_in_silence() {
    for count in [3, 150] {
        let folder = after_many_files(count);
        for number in 0..count {
            folder.deliver(&format!("part-{number}"), numbered(number..number + 1));
        }
        match folder.night(watched(&folder)) {
            Ok(report) if count == 3 => {
                assert_says(report.warnings().concat(), "is not read again")
            }
            outcome => assert_says(outcome.unwrap_err(), "If the folder has been copied"),
        }
        assert_eq!(folder.output(), numbered(0..count));
    }
}

#[test]
fn a_file_may_be_compressed_and_uncompressed_again() {
    let folder = after_many_files(1);
    folder.compress("part-0", true);
    folder.night(watched(&folder)).unwrap();
    deliver_many(&folder, 0..1);
    folder.remove("part-0.gz");
    folder.night(watched(&folder)).unwrap();
    assert_eq!(folder.output(), numbered(0..1));
}

#[test]
fn a_compressed_file_whose_copy_has_stalled_is_read_once_it_is_whole() {
    let folder = Folder::new();
    folder.append("../all", numbered(0..20_000));
    folder.compress("../all", true);
    let packed = std::fs::read(folder.path("../all.gz")).unwrap();
    for half in packed.chunks(packed.len().div_ceil(2)) {
        folder.append("all.gz", half);
        folder.night(watched(&folder)).unwrap();
    }
    assert!(folder.output() == numbered(0..20_000));
}

#[test]
fn rows_of_a_file_that_came_and_went_after_the_checkpoint_are_kept_aside() {
    let folder = Folder::new();
    folder.night(watched(&folder)).unwrap();
    folder.deliver("1", "a\n");
    folder.night(watched(&folder)).unwrap();
    folder.remove("1");
    std::fs::remove_file(folder.newest_checkpoint()).unwrap();
    assert_says(folder.night(watched(&folder)).unwrap().warnings().concat(), "out.incomplete");
    assert_eq!(std::fs::read(folder.path("../state/out.incomplete")).unwrap(), b"a\n");
}
