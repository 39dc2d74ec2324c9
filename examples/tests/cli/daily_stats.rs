//! `daily_stats` on inputs small enough to work out by hand.

use crate::example::{DAILY_STATS, Example};

const HEADER: &str = "day,count,min,max,mean";

#[test]
fn a_reading_counts_if_it_is_at_most_a_day_out_of_order() {
    let input = "timestamp,value\n\
                 2014-01-07 00:00:00,-1\n\
                 2014-01-08 23:59:59,10\n\
                 2014-01-07 23:59:59,4\n\
                 2014-01-09 00:00:00,7\n\
                 2014-01-07 23:59:59,100\n";
    let finished = Example::new(DAILY_STATS, input).run("--input in.csv --drop-late");
    let days =
        ["2014-01-07,2,-1.0,4.0,1.5", "2014-01-08,1,10.0,10.0,10.0", "2014-01-09,1,7.0,7.0,7.0"];
    assert_eq!(finished.lines(), [&[HEADER], &days[..]].concat());
    finished.assert_says(0, &["1 record came too late", "line 6"]);
}

#[test]
fn days_are_those_of_utc() {
    let input = "Value,Timestamp\n1,2014-01-08T00:30:00+01:00\n2,2014-01-07\n";
    let example = Example::new(DAILY_STATS, input);
    assert!(example.run("--input in.csv --output out.csv").lines().is_empty());
    assert_eq!(example.read("out.csv"), format!("{HEADER}\n2014-01-07,2,1.0,2.0,1.5\n"));
}

#[test]
fn no_readings_give_only_the_header() {
    for input in ["", "timestamp,value\n"] {
        assert_eq!(Example::new(DAILY_STATS, input).run("--input in.csv").lines(), [HEADER]);
    }
}

#[test]
fn an_ambiguous_date_is_refused() {
    Example::new(DAILY_STATS, "timestamp,value\n01/02/2014,1\n")
        .run("--input in.csv")
        .assert_says(1, &["in.csv, line 2, column 1", "01/02/2014", "time_format"]);
}

#[test]
fn a_zone_sets_the_days_and_the_times_that_state_none() {
    let input = "timestamp,value\n\
                 2024-03-31T21:30:00Z,1\n\
                 2024-03-31 23:45:00,2\n\
                 2024-03-31T22:30:00Z,4\n\
                 2024-10-27 02:30:00,8\n";
    let example = Example::new(DAILY_STATS, input);
    let days = ["2024-03-31,2,1.0,2.0,1.5", "2024-04-01,1,4.0,4.0,4.0", "2024-10-27,1,8.0,8.0,8.0"];
    assert_eq!(example.run("--input in.csv --zone Europe/Berlin").lines()[1..], days);
    example
        .run("--input in.csv --zone Berlin")
        .assert_says(2, &["unknown time zone \"Berlin\""]);
}
