use crate::example::{Example, HOT_ITEMS};

const COUNTS: &str = "window_end_ms,item_id,count";
const RANKS: &str = "window_end_ms,rank,item_id,count";

/// The header, and then `rows` in each of the twelve windows that hold the first five minutes.
fn in_first_windows(header: &str, rows: &[&str]) -> Vec<String> {
    let body = (1..=12).flat_map(|n| rows.iter().map(move |row| format!("{},{row}", n * 300_000)));
    std::iter::once(header.to_owned()).chain(body).collect()
}

#[test]
fn counts_only_page_views_in_every_window_that_holds_them() {
    let example = Example::new(HOT_ITEMS, "1,8,1,pv,0\n2,7,1,pv,1\n3,7,1,buy,2\n4,7,1,pv,299\n");
    assert_eq!(example.run("--input in.csv").lines(), in_first_windows(COUNTS, &["7,2", "8,1"]));
}

#[test]
fn top_breaks_ties_by_the_smaller_id() {
    let clicks = "1,100,1,pv,0\n1,10,1,pv,0\n1,9,1,pv,0\n1,500,1,pv,0\n2,500,1,pv,0\n";
    let example = Example::new(HOT_ITEMS, clicks);
    let all = ["1,500,2", "2,9,1", "3,10,1", "4,100,1"];
    assert_eq!(example.run("--input in.csv --top 3").lines(), in_first_windows(RANKS, &all[..3]));
    assert_eq!(example.run("--input in.csv --top 9").lines(), in_first_windows(RANKS, &all));
}

/// The second click comes after all of its windows have closed, unless time is held back.
const DISORDERED: &str = "1,7,1,pv,7200\n2,8,1,pv,0\n";

#[test]
fn a_late_record_is_dropped_on_request_with_a_warning() {
    let finished = Example::new(HOT_ITEMS, DISORDERED).run("--input in.csv --drop-late");
    finished.assert_says(0, &["warning: 1 record came too late", "in.csv, line 2", "1 late"]);
    let rows = &finished.lines()[1..];
    assert_eq!(rows.len(), 12);
    assert!(rows.iter().all(|row| row.ends_with(",7,1")), "{rows:?}");
}

#[test]
fn max_delay_waits_for_a_record_in_any_unit() {
    let example = Example::new(HOT_ITEMS, DISORDERED);
    for delay in ["7200000ms", "7200s", "120min", "2h", "1d"] {
        let finished = example.run(&format!("--input in.csv --max-delay {delay}"));
        assert_eq!(finished.lines()[..13], in_first_windows(COUNTS, &["8,1"]), "{delay}");
        assert!(!finished.stderr.contains("warning"), "{finished:?}");
    }
}

#[test]
fn an_empty_file_gives_only_the_header() {
    let example = Example::new(HOT_ITEMS, "");
    assert_eq!(example.run("--input in.csv").lines(), [COUNTS]);
    assert_eq!(example.run("--input in.csv --top 1").lines(), [RANKS]);
}

#[test]
fn no_arguments_give_the_top_five_of_a_sample_on_any_number_of_threads() {
    let example = Example::new(HOT_ITEMS, "");
    let finished = example.run("");
    let lines = finished.lines();
    assert_eq!(lines[0], RANKS);
    // Half an hour of clicks touches 6 + 11 windows.
    let ranks = Vec::from_iter(lines[1..].iter().map(|row| row.split(',').nth(1).unwrap()));
    assert_eq!(ranks, ["1", "2", "3", "4", "5"].repeat(17));
    for threads in [1, 7] {
        assert_eq!(example.run(&format!("--threads {threads}")).lines(), lines);
    }
}

#[test]
fn bad_flags_are_refused_by_name() {
    let example = Example::new(HOT_ITEMS, "");
    example.run("--top 0").assert_says(2, &["--top"]);
    example.run("--max-delay 10").assert_says(2, &["--max-delay"]);
    example.run("--max-delay=-1s").assert_says(1, &["delay", "negative"]);
    example.run("--threads 0").assert_says(2, &["threads"]);
}
