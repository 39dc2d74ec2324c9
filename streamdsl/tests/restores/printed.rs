//! Losses that serde does not show, and `Debug` does.

use std::collections::HashSet;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rust_decimal::Decimal;
use serde::{Deserializer, Serializer};
use streamdsl::Error;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, Snapshot, TestSource};

use crate::round_trips::assert_refused;

const WHY: &str = "`{:?}` prints otherwise";

fn save<T>(input: &TestSource<T>, record: T, job: Job<'_>) -> Result<Snapshot, Error> {
    let mut harness = Harness::new(job)?;
    harness.push(input, [record])?;
    harness.snapshot()
}

macro_rules! keep {
    ($type:ident $fields:tt) => {{
        let input = TestSource::<$type>::new();
        let job = stream!({
            source(input.clone()).key_by(id).reduce(|first, _| first).for_each(drop);
        });
        save(&input, $type $fields, job)
    }};
}

fn rounded<S: Serializer>(value: &f64, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64(value.round())
}

#[test]
fn a_field_that_is_rounded_as_it_is_written() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Reading {
        id: u8,
        #[serde(serialize_with = "rounded")]
        level: f64,
    }
    keep!(Reading { id: 1, level: 2.0 }).unwrap();
    assert_refused(keep!(Reading { id: 1, level: 2.5 }), WHY);
}

#[test]
fn an_optional_untagged_variant() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Who {
        User(u32),
        Shop(u32),
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Visit {
        id: u8,
        who: Option<Who>,
    }
    keep!(Visit { id: 1, who: Some(Who::User(7)) }).unwrap();
    assert_refused(keep!(Visit { id: 1, who: Some(Who::Shop(7)) }), WHY);
}

/// Its skipped field is where padding could be.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Tally {
    total: u64,
    last: char,
    #[serde(skip)]
    seen: u16,
}

#[aggregate]
impl Tally {
    fn add(&mut self, seen: u16) {
        self.seen += seen;
    }

    fn result(&self) -> u16 {
        self.seen
    }
}

#[test]
fn a_small_skipped_field_of_an_aggregate() {
    let run = |seen| {
        let input = TestSource::<u16>::new();
        let job = stream!({
            source(input.clone()).key_by(|_| ()).aggregate(Tally).for_each(drop);
        });
        save(&input, seen, job)
    };
    run(0).unwrap();
    assert_refused(run(1), WHY);
}

#[test]
fn a_skipped_field_in_a_variant_of_a_process_functions_state() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    enum Door {
        Open {
            #[serde(skip)]
            _by: u16,
        },
    }
    struct Watch;
    impl ProcessFunction<(), u16> for Watch {
        type State = Door;
        type Output = ();

        fn on_record(
            &self,
            by: u16,
            door: &mut Option<Door>,
            _: &mut Context<'_, (), ()>,
        ) -> Result<(), BoxError> {
            *door = Some(Door::Open { _by: by });
            Ok(())
        }
    }
    let input = TestSource::<u16>::new();
    let job = stream!({
        source(input.clone()).key_by(|_| ()).process(Watch).for_each(drop);
    });
    assert_refused(save(&input, 1, job), WHY);
}

#[test]
fn what_may_print_otherwise_is_saved() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Unordered {
        id: u8,
        items: HashSet<u32>,
        level: f64,
    }
    keep!(Unordered { id: 1, items: (0..100).collect(), level: f64::NAN }).unwrap();

    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Cached {
        id: u8,
        #[serde(default, skip_serializing_if = "streamdsl::transient")]
        cache: u8,
    }
    keep!(Cached { id: 1, cache: 2 }).unwrap();

    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Holder {
        id: u8,
        #[serde(serialize_with = "streamdsl::with_transient_fields")]
        tally: Tally,
    }
    keep!(Holder { id: 1, tally: Tally { seen: 1, ..Tally::default() } }).unwrap();
}

/// It is read back as a second and 500 ms.
fn wait() -> jiff::Span {
    jiff::Span::new().milliseconds(1500)
}

#[test]
fn another_crates_type_may_come_back_in_another_form() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(transparent)]
    struct Wait(jiff::Span);
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Retry {
        after: Option<Box<jiff::Span>>,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Call {
        id: u8,
        first_wait: jiff::Span,
        wrapped: Wait,
        retries: Vec<Retry>,
        refund: Decimal,
    }
    keep!(Call {
        id: 1,
        first_wait: wait(),
        wrapped: Wait(wait()),
        retries: vec![Retry { after: Some(wait().into()) }],
        refund: -Decimal::new(0, 2)
    })
    .unwrap();
}

#[test]
fn the_fields_beside_another_crates_type_are_still_compared() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Reading {
        id: u8,
        wait: jiff::Span,
        #[serde(serialize_with = "rounded")]
        level: f64,
        #[serde(skip)]
        _seen: u8,
    }
    keep!(Reading { id: 1, wait: wait(), level: 2.0, _seen: 0 }).unwrap();
    assert_refused(
        keep!(Reading { id: 1, wait: wait(), level: 2.5, _seen: 0 }),
        "`Reading` would not come back the same: the field `level`",
    );
    assert_refused(keep!(Reading { id: 1, wait: wait(), level: 2.0, _seen: 1 }), "`_seen`");
}

#[test]
fn a_decimal_that_is_written_as_a_float_must_keep_its_value() {
    fn write<S: Serializer>(value: &Decimal, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_f64(value.to_string().parse().unwrap())
    }
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Decimal, D::Error> {
        Ok(f64::deserialize(from)?.to_string().parse().unwrap())
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Pay {
        id: u8,
        #[serde(serialize_with = "write", deserialize_with = "read")]
        amount: Decimal,
    }
    for amount in [Decimal::new(500, 2), Decimal::new(-1050, 2), -Decimal::new(0, 2)] {
        keep!(Pay { id: 1, amount }).unwrap();
    }
    assert_refused(keep!(Pay { id: 1, amount: Decimal::new(i64::MAX, 2) }), "the field `amount`");
}

#[test]
fn a_job_that_is_made_in_the_middle_of_a_comparison_changes_nothing() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Part {
        id: u8,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Pair {
        id: u8,
        first: Part,
        #[serde(serialize_with = "make_a_job")]
        between: u8,
        second: Part,
    }
    static CALLS: AtomicU32 = AtomicU32::new(0);
    /// Its third call is for the copy. Only the new job makes it known that `Part` is `Debug`.
    fn make_a_job<S: Serializer>(value: &u8, to: S) -> Result<S::Ok, S::Error> {
        if CALLS.fetch_add(1, Relaxed) == 2 {
            drop(stream!({
                source(TestSource::<Part>::new())
                    .key_by(id)
                    .reduce(|first, _| first)
                    .for_each(drop);
            }));
        }
        value.serialize(to)
    }
    keep!(Pair { id: 1, first: Part { id: 2 }, between: 0, second: Part { id: 3 } }).unwrap();
    assert!(CALLS.load(Relaxed) > 2);
}
