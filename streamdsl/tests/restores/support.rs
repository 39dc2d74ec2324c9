//! Runs one version of a job, and restores another from it.

use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};
use streamdsl::{Error, ErrorKind};

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no `{part}` in: {text}");
}

#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Sale {
    pub user: u32,
    pub item: u32,
    pub price: i64,
    pub qty: i64,
    pub ordered: Timestamp,
    pub shipped: Timestamp,
}

/// The sources and the sink of a job.
pub struct Ends {
    pub sales: TestSource<Sale>,
    pub refunds: TestSource<Sale>,
    pub rows: TestSink<i64>,
}

impl Ends {
    fn new() -> Self {
        Self { sales: TestSource::new(), refunds: TestSource::new(), rows: TestSink::new() }
    }
}

pub type Version = fn(&Ends) -> Job<'static>;

/// A [`Version`] in which the sales pass these operators, which must make an `i64` of each row.
macro_rules! version {
    ($($operators:tt)*) => {
        (|ends| stream!({ source(ends.sales.clone()).$($operators)*.sink(ends.rows.clone()); }))
            as $crate::support::Version
    };
}
pub(crate) use version;

fn sale(price: i64) -> Sale {
    let [ordered, shipped] = [1, 2].map(Timestamp::from_secs);
    Sale { user: 1, item: 2, price, qty: 3, ordered, shipped }
}

/// Gives `old` a sale of 10 and `new` one of 20, and returns the rows of `new`.
pub fn upgrade(old: Version, new: impl FnOnce(&Ends) -> Job<'static>) -> Result<Vec<i64>, Error> {
    let ends = Ends::new();
    let mut before = Harness::new(old(&ends)).unwrap();
    before.push(&ends.sales, [sale(10)]).unwrap();
    let ends = Ends::new();
    let mut after = Harness::restore(new(&ends), &before.snapshot().unwrap())?;
    after.push(&ends.sales, [sale(20)]).unwrap();
    after.finish().unwrap();
    Ok(ends.rows.take())
}

#[track_caller]
pub fn restores(old: Version, new: Version, rows: &[i64]) {
    assert_eq!(upgrade(old, new).unwrap(), rows);
}

/// Also tries the remedy that the refusal names.
#[track_caller]
pub fn is_refused(old: Version, new: Version, why: &str) {
    let error = upgrade(old, new).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
    assert_says(&error, why);
    let text = error.to_string();
    let names = text
        .split("--accept-change \"")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap());
    upgrade(old, |ends| names.fold(new(ends), |job, name| job.accept_change(name))).unwrap();
}

/// The change is refused even once it has been accepted, and the remedy is to drop the state.
#[track_caller]
pub fn cannot_be_accepted(old: Version, new: Version, why: &str) {
    let error = upgrade(old, |ends| new(ends).accept_change("operator-1")).unwrap_err();
    assert_says(&error, why);
    assert_says(&error, "--drop-state \"operator-1\"");
    assert!(!upgrade(old, new).unwrap_err().to_string().contains("--accept-change"));
    upgrade(old, |ends| new(ends).drop_state("operator-1")).unwrap();
}
