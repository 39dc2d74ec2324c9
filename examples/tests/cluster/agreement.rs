//! Processes that would give different results refuse each other, and say how they differ.

use streamdsl::io::Csv;
use streamdsl::prelude::*;

use crate::crew::{Crew, exits, fails};
use crate::embedded::{numbers, run};
use crate::rig::{HOT_ITEMS, Rig, clicks};

#[track_caller]
fn refuse_each_other(job: impl FnMut(usize) -> Job<'static>, words: &str) {
    for outcome in run(2, job) {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(words), "{words:?} is not in {error}");
    }
}

#[test]
fn a_source_s_options_are_compared() {
    type Option = fn(Csv<u64>) -> Csv<u64>;
    let input = numbers(10);
    let options: [(Option, &str); 9] = [
        (|csv| csv.header(), "header"),
        (|csv| csv.skip_lines(1), "skip_lines"),
        (|csv| csv.separator(';'), "dialect"),
        (|csv| csv.separator(';').decimal_comma(), "dialect"),
        (|csv| csv.quoting(false), "dialect"),
        (|csv| csv.skip_bad_records(), "skip_bad_records"),
        (|csv| csv.epoch(Epoch::Seconds), "time"),
        (|csv| csv.time_zone("+08:00"), "time"),
        (|csv| csv.earlier_if_ambiguous(), "time"),
    ];
    for (option, subject) in options {
        let job = |process| {
            let input = if process == 0 { csv(input.path()) } else { option(csv(input.path())) };
            stream!({
                source(input).for_each(drop);
            })
        };
        refuse_each_other(job, &format!("differs in its {subject}"));
    }
}

#[test]
fn an_operator_s_parameters_and_the_job_s_settings_are_compared() {
    let job = |size: i64, lateness: i64, delay: i64| {
        stream!({
            source(0..10)
                .event_time(|n| Timestamp::from_secs(*n), max_delay(Span::from_secs(delay)))
                .key_by(|n| n % 2)
                .window(tumbling(Span::from_secs(size)))
                .allowed_lateness(Span::from_secs(lateness))
                .reduce(|a, b| a + b)
                .for_each(drop);
        })
    };
    refuse_each_other(|process| job(1 + process as i64, 1, 1), "runs another job");
    refuse_each_other(|process| job(1, 1 + process as i64, 1), "runs another job");
    refuse_each_other(|process| job(1, 1, 1 + process as i64), "runs another job");
    let dropping = |process| if process == 0 { job(1, 1, 1).drop_late() } else { job(1, 1, 1) };
    refuse_each_other(dropping, "--drop-late");
}

#[test]
fn a_sink_s_path_may_differ_and_its_options_may_not() {
    let folder = tempfile::tempdir().unwrap();
    let job = |process: usize, zone: &str| {
        let output = csv(folder.path().join(process.to_string())).time_zone(zone);
        stream!({
            source([Timestamp::from_secs(0)]).sink(output);
        })
    };
    assert!(run(2, |process| job(process, "+01:00")).iter().all(Result::is_ok));
    refuse_each_other(|process| job(process, ["+01:00", "+02:00"][process]), "a sink differs");
}

#[test]
fn the_program_s_own_flags_are_compared() {
    const JOB: &str = env!("CARGO_BIN_EXE_cluster_job");
    let rig = Rig::new(JOB, "");
    let crew = Crew::new(&rig, 2);
    let spawn = |flags: [&str; 2]| [0, 1].map(|process| crew.spawn(process, flags[process]));
    for (flags, words) in [
        (["--least 0", "--least 1"], "`--least`"),
        (["--least=-1", "--least=-2"], "`--least`"),
        (["", "--least 1"], "`--least`"),
        (["-l1", "-l 2"], "`-l`"),
        (["--odd", ""], "`--odd`"),
        (["--token hunter2", "--token hunter3"], "`--may-differ token`"),
        (["--quiet one", "--quiet two"], "other arguments"),
    ] {
        for child in spawn(flags) {
            let stderr = exits(child, 1);
            assert!(stderr.contains(words) && !stderr.contains("hunter"), "{flags:?}: {stderr}");
        }
    }
    for flags in [
        ["--least 1 --odd --status", "--odd --quiet --least=1 --peer-timeout 30s"],
        ["--token a --may-differ token", "--token b --may-differ token"],
        ["--output -", "--output=./part.csv"],
    ] {
        spawn(flags).into_iter().for_each(|child| drop(exits(child, 0)));
    }
}

#[test]
fn a_ranking_s_length_is_compared() {
    let rig = Rig::new(HOT_ITEMS, &clicks(10));
    let crew = Crew::new(&rig, 2);
    let children = [0, 1].map(|n| crew.spawn(n, &format!("--input in.csv --top {}", n + 1)));
    children
        .into_iter()
        .for_each(|child| fails(child, "runs another job"));
}
