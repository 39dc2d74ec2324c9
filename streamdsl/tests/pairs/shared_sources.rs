//! A side input that has a branch of the main stream's source, beside a source of its own.

use streamdsl::prelude::*;

use crate::support::run;

const KEYS: u32 = 20_000;

#[test]
fn a_lookup_waits_for_the_rest_of_its_table() {
    for threads in [1, 3] {
        let mut found = Vec::new();
        let job = stream!({
            let sales = source((0..KEYS).rev());
            let table = source(0..KEYS).union(sales.filter(|_| false)).key_by(|key| *key);
            sales
                .key_by(|key| *key)
                .lookup(table, |_, entry| *entry)
                .collect(&mut found);
        });
        assert_eq!(run(job, (threads, 256)).misses, 0);
        assert_eq!(found.len(), KEYS as usize);
    }
}

#[test]
fn connect_waits_for_the_rest_of_its_side_input() {
    for threads in [1, 3] {
        let mut is_rule = Vec::new();
        let job = stream!({
            let sales = source(0..KEYS);
            let rules = source(0..KEYS).union(sales.filter(|_| false)).key_by(|_| ());
            sales
                .event_time(|key| Timestamp::from_secs((*key).into()), ascending())
                .key_by(|_| ())
                .connect(rules)
                .reduce(|_, next| next)
                .map(|record| record.right().is_some())
                .collect(&mut is_rule);
        });
        run(job, (threads, 256));
        assert_eq!(is_rule.iter().position(|is_rule| !is_rule), Some(KEYS as usize));
    }
}

#[test]
fn a_source_that_follows_the_shared_one_is_not_waited_for() {
    let mut found = Vec::new();
    let job = stream!({
        let sales = source((0..KEYS).rev());
        let updates = sales.filter(|_| false).followed_by(source([KEYS]));
        let table = source(0..KEYS).union(updates).key_by(|key| *key);
        sales
            .key_by(|key| *key)
            .lookup(table, |_, entry| *entry)
            .collect(&mut found);
    });
    run(job, (2, 256));
    assert_eq!(found.len(), KEYS as usize);
}
