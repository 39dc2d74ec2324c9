//! A side input that ends is read before the stream that needs it.

use std::io::Write;
use std::sync::mpsc::channel;

use streamdsl::prelude::*;
use tempfile::NamedTempFile;

use crate::support::{SETTINGS, run};

const KEYS: u32 = 20_000;

/// A line `key,value` for each key.
fn file_of(value: u32) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    let lines = String::from_iter((0..KEYS).map(|key| format!("{key},{value}\n")));
    file.write_all(lines.as_bytes()).unwrap();
    file
}

#[test]
fn a_table_is_loaded_with_the_updates_that_end() {
    let (old, new) = (file_of(1), file_of(2));
    for threads in [1, 3] {
        let mut prices = Vec::new();
        let job = stream!({
            let table = source(csv::<(u32, u32)>(old.path())).followed_by(source(csv(new.path())));
            source((0..KEYS).rev())
                .key_by(|key| *key)
                .lookup(table.key_by(0), |_, entry| entry.1)
                .collect(&mut prices);
        });
        run(job, (threads, 256));
        assert!(prices == [2; KEYS as usize]);
    }
}

/// Gives each reading, a `u32`, whose key has had a rule.
struct Alert;

macro_rules! alert_on {
    ($record:ty, $reading:ident) => {
        impl ProcessFunction<u32, $record> for Alert {
            type State = ();
            type Output = u32;

            fn on_record(
                &self,
                record: $record,
                rule: &mut Option<()>,
                ctx: &mut Context<'_, u32, u32>,
            ) -> Result<(), BoxError> {
                match record.$reading() {
                    Some(&reading) => rule.iter().for_each(|()| ctx.collect(reading)),
                    None => *rule = Some(()),
                }
                Ok(())
            }
        }
    };
}
alert_on!(Either<u32, (u32, u32)>, left);
alert_on!(Either<(u32, u32), u32>, right);

#[test]
fn rules_come_before_the_records_that_they_apply_to() {
    let file = file_of(0);
    let time = |key: &u32| Timestamp::from_secs((*key).into());
    for case in 0..4 {
        let mut alerts = Vec::new();
        let job = stream!({
            let readings = source(KEYS - 1000..KEYS);
            if case == 0 {
                let rules = source(csv::<(u32, u32)>(file.path())).key_by(0);
                let timed = readings.event_time(time, ascending()).key_by(|key| *key);
                timed.connect(rules).process(Alert).collect(&mut alerts);
            } else if case == 1 {
                let rules = source(csv::<(u32, u32)>(file.path())).key_by(0);
                let timed = readings.event_time(time, ascending()).key_by(|key| *key);
                rules.connect(timed).process(Alert).collect(&mut alerts);
            } else if case == 2 {
                let rules = source((0..KEYS).map(|key| (key, 0u32))).key_by(0);
                readings
                    .key_by(|key| *key)
                    .connect(rules)
                    .process(Alert)
                    .collect(&mut alerts);
            } else {
                // Nothing shows that this iterator ends, except that another source follows it.
                let mut keys = 0..KEYS;
                let initial = source(std::iter::from_fn(move || Some((keys.next()?, 0u32))));
                let rules = initial.followed_by(source([])).key_by(0);
                readings
                    .key_by(|key| *key)
                    .connect(rules)
                    .process(Alert)
                    .collect(&mut alerts);
            }
        });
        run(job, (2, 256));
        assert_eq!(alerts.len(), 1000, "case {case}");
    }
}

#[test]
fn nothing_waits_for_a_channel() {
    let (send_rule, rules) = channel::<(u32, u32)>();
    let mut send_rule = Some(send_rule);
    // The channel ends only once a reading has come through.
    let job = stream!({
        source([1u32])
            .key_by(|key| *key)
            .connect(source(rules).key_by(0))
            .reduce(|_, next| next)
            .for_each(|_| drop(send_rule.take()));
    });
    assert_eq!(run(job, SETTINGS[1]).records_out, 1);
}

#[test]
fn two_sources_can_be_each_others_side_input() {
    let job = stream!({
        let odd = source([1u32, 3]).key_by(|n| *n);
        let even = source([2u32, 4]).key_by(|n| *n);
        odd.connect(even).reduce(|_, next| next).for_each(drop);
        even.connect(odd).reduce(|_, next| next).for_each(drop);
    });
    assert_eq!(run(job, SETTINGS[1]).records_out, 8);
}
