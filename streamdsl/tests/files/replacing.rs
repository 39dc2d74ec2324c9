//! A job that fails leaves the old output as it was, and one that drops late records fails.

use std::fs;
use std::sync::mpsc::sync_channel;

use streamdsl::prelude::*;
use streamdsl::time::Watermarks;
use streamdsl::{Error, ErrorKind, Report};

use crate::support::{Folder, Row, SETTINGS, USUAL, says, text};

const OLD: &str = "yesterday\n";

fn names(folder: &Folder) -> Vec<String> {
    folder.contents().into_iter().map(|(name, _)| name).collect()
}

fn copy<'a>(folder: &Folder, input: &str, output: &str) -> Job<'a> {
    stream!({
        source(csv::<Row>(folder.file("in", input)).header())
            .sink(csv(folder.path(output)).header());
    })
}

#[test]
fn a_job_that_fails_leaves_the_old_output_and_nothing_else() {
    for input in ["name\na\n", "name,value\na,1\nb,2\nc,x\n"] {
        for setting in SETTINGS {
            let folder = Folder::new();
            folder.file("out", OLD);
            assert_eq!(
                setting.run(copy(&folder, input, "out")).unwrap_err().kind(),
                ErrorKind::Record
            );
            assert_eq!(
                folder.contents(),
                [("in".into(), input.into()), ("out".into(), OLD.into())]
            );
        }
    }
}

#[test]
fn so_does_one_whose_second_sink_cannot_be_opened() {
    let folder = Folder::new();
    let (input, output) = (folder.file("in", "1\n"), folder.file("out", OLD));
    let bounded = stream!({
        let rows = source(lines(&input));
        rows.sink(lines(&output));
        rows.sink(lines(folder.path("second")).skip_lines(1));
    });
    let endless = stream!({
        let rows = source(lines(&input).follow());
        rows.sink(lines(&output));
        rows.sink(lines(folder.path("no/such/folder")));
    });
    for job in [bounded, endless] {
        USUAL.run(job).unwrap_err();
        assert_eq!((text(&output), names(&folder)), (OLD.into(), vec!["in".into(), "out".into()]));
    }
}

#[test]
fn a_job_with_no_rows_still_replaces_the_output() {
    let folder = Folder::new();
    let output = folder.file("out", OLD);
    USUAL.run(copy(&folder, "name,value\n", "out")).unwrap();
    assert_eq!(text(&output), "name,value\n");
    let (_, ended) = sync_channel::<u8>(1);
    let job = stream!({
        source(ended).sink(csv(&output));
    });
    USUAL.run(job).unwrap();
    assert_eq!((text(&output), names(&folder)), ("".into(), vec!["in".into(), "out".into()]));
}

#[test]
fn a_live_job_writes_through_and_a_stop_keeps_its_rows() {
    let (folder, (sender, records)) = (Folder::new(), sync_channel(1));
    let output = folder.file("out", OLD);
    let job = stream!({
        source(records).sink(csv(output.clone()));
    });
    let running = job.pin(false).spawn().unwrap();
    sender.send(7).unwrap();
    while text(&output) != "7\n" {
        assert!(!running.is_finished());
        std::thread::yield_now();
    }
    running.stop();
    assert_eq!(running.wait().unwrap().warnings(), [""; 0]);
    assert_eq!(folder.contents(), [("out".into(), "7\n".into())]);
}

#[test]
fn a_live_job_that_is_stopped_before_any_row_changes_nothing() {
    let (folder, (_sender, records)) = (Folder::new(), sync_channel::<u8>(1));
    let output = folder.file("out", OLD);
    let job = stream!({
        source(records).sink(csv(output));
    });
    let running = job.pin(false).spawn().unwrap();
    running.stop();
    running.wait().unwrap();
    assert_eq!(folder.contents(), [("out".into(), OLD.into())]);
}

#[test]
fn the_copy_that_a_killed_job_has_left_is_kept() {
    let folder = Folder::new();
    folder.file("out", "partial\n");
    folder.file(".out.streamdsl-old", OLD);
    says(
        USUAL
            .run(copy(&folder, "name,value\n", "out"))
            .unwrap()
            .warnings()
            .concat(),
        &["out.old"],
    );
    assert_eq!((text(folder.path("out.old")), names(&folder).len()), (OLD.into(), 3));
}

#[cfg(unix)]
#[test]
fn links_and_modes_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    for is_hard in [false, true] {
        let folder = Folder::new();
        let (file, link) = (folder.file("file", OLD), folder.path("link"));
        fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
        if is_hard { fs::hard_link(&file, &link) } else { symlink("file", &link) }.unwrap();
        USUAL.run(copy(&folder, "name,value\na,1.5\n", "link")).unwrap();
        assert_eq!([text(&file), text(&link)], ["name,value\na,1.5\n"; 2]);
        assert_eq!(link.is_symlink(), !is_hard);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(names(&folder), ["file", "in", "link"]);
    }
}

fn counts(folder: &Folder, watermarks: Watermarks) -> Job<'static> {
    stream!({
        source(csv::<i64>(folder.file("in", "100\n5\n101\n70\n6\n")))
            .event_time(|s| Timestamp::from_secs(*s), watermarks)
            .window_all(tumbling(1min))
            .apply(|_, _, all| all.len())
            .sink(csv(folder.path("out")));
    })
}

fn run(job: Job<'_>) -> Result<Report, Error> {
    USUAL.run(job)
}

#[test]
fn dropped_late_records_fail_the_job_and_each_remedy_works() {
    let folder = Folder::new();
    let error = run(counts(&folder, max_delay(Span::from_secs(2)))).unwrap_err();
    assert_eq!((error.kind(), error.position().unwrap().line()), (ErrorKind::Late, 2));
    assert_eq!(error.report().unwrap().late_dropped, 2);
    says(error, &["lack 2 records", "`max_delay(95s)`", "`end_of_input()`", "`--drop-late`"]);
    assert_eq!(text(folder.path("out")), "3\n");

    for watermarks in [max_delay(Span::from_secs(95)), end_of_input()] {
        assert_eq!(run(counts(&folder, watermarks)).unwrap().late, 0);
        assert_eq!(text(folder.path("out")), "2\n3\n");
    }
    assert_eq!(run(counts(&folder, ascending()).drop_late()).unwrap().late, 2);
    assert_eq!(text(folder.path("out")), "3\n");
}

#[test]
fn the_rows_of_such_a_job_are_kept_beside_an_old_output() {
    let folder = Folder::new();
    folder.file("out", OLD);
    for aside in ["out.incomplete", "out.incomplete-2"] {
        let error = run(counts(&folder, ascending())).unwrap_err();
        assert!(error.to_string().ends_with(aside), "{error}");
        assert_eq!([text(folder.path("out")), text(folder.path(aside))], [OLD, "3\n"]);
    }
}

#[test]
fn routed_late_records_are_no_failure() {
    let job = stream!({
        let (rows, late) = source([100, 5])
            .event_time(|s| Timestamp::from_secs(*s), ascending())
            .window_all(tumbling(1min))
            .reduce(|a, _| a)
            .with_late();
        rows.for_each(drop);
        late.for_each(drop);
    });
    let report = run(job).unwrap();
    assert_eq!((report.late, report.late_dropped), (1, 0));
}

#[test]
fn a_watermark_cannot_wait_for_the_end_of_a_followed_file() {
    let folder = Folder::new();
    let job = stream!({
        source(csv::<i64>(folder.file("in", "1\n")).follow())
            .event_time(|s| Timestamp::from_secs(*s), end_of_input())
            .for_each(drop);
    });
    says(run(job).unwrap_err(), &["its input never ends"]);
}

#[test]
fn a_source_that_skips_all_of_its_records_fails_whatever_the_others_give() {
    for (input, is_ok) in [("a\nb\n", false), ("a\n1\nb\n", true), ("", true)] {
        for setting in SETTINGS {
            let folder = Folder::new();
            let job = stream!({
                source([1]).for_each(drop);
                source(csv::<u8>(folder.file("in", input)).skip_bad_records()).for_each(drop);
            });
            let outcome = setting.run(job);
            assert_eq!(outcome.is_ok(), is_ok, "{outcome:?}");
            outcome
                .err()
                .inspect(|error| says(error, &["skipped all of its records", "in, line 1"]));
        }
    }
}

#[test]
fn a_sink_whose_reader_has_gone_does_not_cut_the_others_short() {
    for setting in SETTINGS {
        let (folder, (sender, _)) = (Folder::new(), sync_channel(1));
        let job = stream!({
            let numbers = source(0..300);
            numbers.sink(sender.clone());
            numbers.sink(csv(folder.path("out")));
        });
        says(setting.run(job).unwrap().warnings().concat(), &["the reader of a channel has gone"]);
        assert_eq!(text(folder.path("out")).lines().count(), 300);

        let job = stream!({
            let numbers = source(0u64..);
            numbers.sink(sender_of_nobody());
            numbers.sink(sender_of_nobody());
        });
        assert_eq!(setting.run(job).unwrap_err().kind(), ErrorKind::OutputClosed);
    }
}

fn sender_of_nobody() -> std::sync::mpsc::SyncSender<u64> {
    sync_channel(1).0
}
