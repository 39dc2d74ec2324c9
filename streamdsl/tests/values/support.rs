use std::fmt::Debug;

use streamdsl::prelude::*;

pub const NAN: f64 = f64::NAN;

pub fn result_of<A: Aggregate<Settings = ()>>(inputs: &[A::Input]) -> A::Output {
    let mut acc = A::create(&());
    inputs.iter().for_each(|input| A::add(&(), &mut acc, input));
    A::result(&(), &acc)
}

/// Compares as text, in which a NaN equals a NaN and -0.0 differs from 0.0.
#[track_caller]
pub fn assert_shows(found: impl Debug, expected: impl Debug) {
    assert_eq!(format!("{found:?}"), format!("{expected:?}"));
}

/// Every order of `items`.
pub fn orders<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    if items.len() < 2 {
        return vec![items.to_vec()];
    }
    let ending_in = |at| {
        let mut rest = items.to_vec();
        let last = rest.remove(at);
        orders(&rest)
            .into_iter()
            .map(move |order| [order, vec![last.clone()]].concat())
    };
    (0..items.len()).flat_map(ending_in).collect()
}
