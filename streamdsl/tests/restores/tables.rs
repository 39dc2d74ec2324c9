//! An updating table, and the states that take its changes, are restored together or not at all.

use streamdsl::Error;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};

use crate::support::assert_says;

#[aggregate(input = i64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Total {
    #[sum]
    n: i64,
}

struct Ends {
    /// A user, an item and an amount.
    sales: TestSource<(char, char, i64)>,
    totals: TestSink<i64>,
    view: View<char, (char, i64)>,
}

impl Ends {
    fn new() -> Self {
        Self { sales: TestSource::new(), totals: TestSink::new(), view: View::new() }
    }

    fn rows(&self) -> Vec<(char, i64)> {
        self.view.read(|rows| rows.values().copied().collect())
    }
}

type Version = fn(&Ends) -> Job<'static>;

/// A job with the table "a", by the field `$key`. These operators lead from it to the outputs.
macro_rules! job {
    ($key:tt, [$($between:tt)*], $($output:ident),*) => {
        |ends| {
            stream!({
                let table = source(ends.sales.clone())
                    .group_by($key as key)
                    .aggregate(Total(2))
                    .id("a")
                    .map(|row| (row.key, row.n))
                    $($between)*;
                let outputs = [$(stringify!($output)),*];
                table.to_changelog_stream().for_each(drop);
                if outputs.contains(&"total") {
                    table
                        .group_by(all = |_| ())
                        .aggregate(Total(1))
                        .id("b")
                        .to_changelog_stream()
                        .map(|change| change.row.n)
                        .sink(ends.totals.clone());
                }
                if outputs.contains(&"view") {
                    table.materialize(&ends.view, 0);
                }
                if outputs.contains(&"upserts") {
                    table.to_upsert_stream(0).for_each(drop);
                }
            })
        }
    };
}

const BARE: Version = job!(0, [], nothing);
const ALL: Version = job!(0, [], total, view, upserts);
const DROP_ALL: &str =
    r#"`--drop-state "a" --drop-state "b" --drop-state "sink-1" --drop-state "upsert-keys-1"`"#;

/// Gives `old` 100 for the user `a` and 50 for `b`, and `new` another 10 for `a`.
fn upgrade(old: Version, new: Version, dropped: &[&str]) -> Result<Ends, Error> {
    let ends = Ends::new();
    let mut before = Harness::new(old(&ends)).unwrap();
    before.push(&ends.sales, [('a', 'x', 100), ('b', 'y', 50)]).unwrap();
    let ends = Ends::new();
    let job = dropped.iter().fold(new(&ends), |job, name| job.drop_state(*name));
    let mut after = Harness::restore(job, &before.snapshot().unwrap())?;
    after.push(&ends.sales, [('a', 'x', 10)]).unwrap();
    Ok(ends)
}

/// Checks the refusal, follows its remedy, and returns the outputs.
#[track_caller]
fn after_remedy(old: Version, new: Version, why: &str) -> Ends {
    let text = upgrade(old, new, &[]).err().expect("it was restored").to_string();
    assert_says(&text, why);
    let flags = text.split("--drop-state \"").skip(1);
    let names = Vec::from_iter(flags.map(|rest| rest.split('"').next().unwrap()));
    upgrade(old, new, &names).unwrap()
}

#[test]
fn an_unchanged_job_keeps_all_of_them_even_if_they_may_be_dropped() {
    let ends = upgrade(ALL, ALL, &["a", "b", "sink-1", "upsert-keys-1"]).unwrap();
    assert_eq!(ends.totals.take().last(), Some(&160));
    assert_eq!(ends.rows(), [('a', 110), ('b', 50)]);
}

#[test]
fn a_new_state_does_not_start_empty_behind_rows() {
    let ends = after_remedy(BARE, job!(0, [], total), "updating input) would start empty");
    assert_eq!(ends.totals.take(), [10]);
    let ends = after_remedy(BARE, job!(0, [], view), "(`materialize`) would start empty");
    assert_eq!(ends.rows(), [('a', 10)]);
    after_remedy(BARE, job!(0, [], upserts), "(`to_upsert_stream`) would start empty");

    // The view fits, and goes only because its table does.
    let ends = after_remedy(job!(0, [], view), ALL, r#"`--drop-state "a" --drop-state "sink-1"`"#);
    assert_eq!((ends.totals.take(), ends.rows()), (vec![10], vec![('a', 10)]));
}

#[test]
fn a_new_state_can_follow_a_table_without_rows() {
    let snapshot = Harness::new(BARE(&Ends::new())).unwrap().snapshot().unwrap();
    let ends = Ends::new();
    let mut after = Harness::restore(ALL(&ends), &snapshot).unwrap();
    after.push(&ends.sales, [('a', 'x', 10)]).unwrap();
    assert_eq!(ends.rows(), [('a', 10)]);
}

#[test]
fn a_follower_can_be_removed_alone() {
    let ends = after_remedy(job!(0, [], total, view), job!(0, [], view), r#"`--drop-state "b"`"#);
    assert_eq!(ends.rows(), [('a', 110), ('b', 50)]);
}

#[test]
fn other_operators_between_them_are_refused() {
    let over_105: Version = job!(0, [.filter(|row| row.1 > 105)], total, view, upserts);
    let over_5: Version = job!(0, [.filter(|row| row.1 > 5)], total, view, upserts);
    after_remedy(ALL, over_105, "its way from the table was `map`, and is now `map, filter`");
    let ends = after_remedy(over_105, over_5, "its code since the table was");
    assert_eq!((ends.totals.take(), ends.rows()), (vec![10], vec![('a', 10)]));

    let renamed: Version = job!(0, [.filter(|user| user.1 > 5).net()], total, view, upserts);
    assert_eq!(upgrade(over_5, renamed, &[]).unwrap().rows(), [('a', 110), ('b', 50)]);
}

#[test]
fn a_table_is_not_dropped_without_its_followers() {
    let by_item: Version = job!(1, [], total, view, upserts);
    let ends = after_remedy(ALL, by_item, DROP_ALL);
    assert_eq!((ends.totals.take(), ends.rows()), (vec![10], vec![('x', 10)]));
    for dropped in [&["a"][..], &["a", "b", "upsert-keys-1"]] {
        assert_says(upgrade(ALL, by_item, dropped).err().unwrap(), DROP_ALL);
    }
}

#[test]
fn a_follower_is_not_dropped_without_its_table() {
    let doubled: Version = job!(0, [.map(|row| (row.0, 2 * row.1))], view);
    let error = upgrade(job!(0, [], view), doubled, &["sink-1"]).err().unwrap();
    assert_says(error, r#"`--drop-state "a" --drop-state "sink-1"`"#);
}

#[test]
fn a_new_state_can_take_the_changes_as_plain_records() {
    let counted: Version = |ends| {
        stream!({
            source(ends.sales.clone())
                .group_by(0 as key)
                .aggregate(Total(2))
                .id("a")
                .to_retract_stream()
                .map(|_| 1i64)
                .key_by(|_| ())
                .reduce(|a, b| a + b)
                .id("changes")
                .sink(ends.totals.clone());
        })
    };
    assert_eq!(upgrade(BARE, counted, &[]).unwrap().totals.take(), [1, 2]);
}

/// It has the fields of the aggregate in `table.checkpoint`.
#[aggregate(input = i64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Saved {
    #[count]
    count: u64,
    #[sum]
    sum: i64,
    #[sum(|n| *n, filter = |n| *n > 0)]
    gains: Option<i64>,
    #[sum(|n| Span::from_millis(*n))]
    span: Span,
}

#[test]
fn a_checkpoint_of_version_1_need_not_have_the_keys_of_upserts() {
    let snapshot = std::fs::read("tests/checkpoints/fixtures/v1/table.checkpoint").unwrap();
    let (events, kinds) = (TestSource::<(Text, i64)>::new(), TestSink::new());
    let job = stream!({
        source(events.clone())
            .group_by(0 as key)
            .aggregate(Saved(1))
            .to_upsert_stream(key)
            .map(|change| change.kind.to_string())
            .sink(kinds.clone());
    });
    let mut after = Harness::restore(job, &snapshot.into()).unwrap();
    after.push(&events, [("a".into(), 1), ("new".into(), 1)]).unwrap();
    assert_eq!(kinds.take(), ["+U", "+I"]);
}
