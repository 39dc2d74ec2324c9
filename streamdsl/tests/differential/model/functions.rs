//! Aggregates and reducers, each as a function of all its records.

use std::cmp::Ordering;
use std::fmt::Debug;

use crate::case::Function;
use crate::functions::{Ends, Extremes, Podium, Totals};
use crate::record::Rec;

/// Best first: the numbers, then NaN, then `None`.
pub fn rank(a: Option<f64>, b: Option<f64>, least: bool) -> Ordering {
    let place = |real: Option<f64>| match real {
        None => (2, 0.0),
        Some(real) if real.is_nan() => (1, 0.0),
        Some(real) => (0, if least { real } else { -real }),
    };
    place(a).partial_cmp(&place(b)).expect("no NaN is left")
}

/// The first of the records with the best `real`.
fn best<'r>(records: impl Iterator<Item = &'r Rec>, least: bool) -> &'r Rec {
    records
        .min_by(|a, b| rank(a.real, b.real, least))
        .expect("there are records")
}

/// The rows for `records`. `row` makes one of an aggregate's result.
pub fn rows(function: Function, records: &[Rec], row: impl Fn(&dyn Debug) -> Rec) -> Vec<Rec> {
    let Some(first) = records.first() else { return Vec::new() };
    let reals = Vec::from_iter(records.iter().filter_map(|record| record.real));
    let (least, greatest) = (best(records.iter(), true), best(records.iter(), false));
    vec![match function {
        Function::Totals => {
            let mut distinct = reals;
            distinct.sort_by(|a, b| rank(Some(*a), Some(*b), true));
            distinct.dedup_by(|a, b| rank(Some(*a), Some(*b), true).is_eq());
            row(&Totals {
                records: records.len() as u64,
                sum: records.iter().map(|record| i128::from(record.whole)).sum(),
                reals: distinct.len() as u64,
            })
        }
        Function::Extremes => row(&Extremes {
            min: least.real,
            max: greatest.real,
            mean: (!reals.is_empty()).then(|| reals.iter().sum::<f64>() / reals.len() as f64),
            greatest: records.iter().map(|record| record.whole).fold(i64::MIN, i64::max),
        }),
        Function::Ends => row(&Ends {
            first: first.trace,
            last: reals.last().copied(),
            least: least.real.map(|_| least.trace),
        }),
        Function::Sum => {
            let sum: f64 = records.iter().map(|record| f64::from(record.amount)).sum();
            Rec { amount: sum as f32, ..first.clone() }.renewed()
        }
        Function::Min => Rec { real: least.real, ..first.clone() }.renewed(),
        Function::MaxByLast => best(records.iter().rev(), false).clone().renewed(),
        Function::Podium => {
            let mut all = Vec::from_iter(records);
            all.sort_by(|a, b| rank(a.real, b.real, false).then(a.trace.cmp(&b.trace)));
            let place = |(rank, &Rec { real, trace, .. })| row(&Podium { rank, real, trace });
            return (1..=2).zip(all).map(place).collect();
        }
        Function::Listing => unreachable!("it needs the firing"),
    }]
}
