//! Makes a failing case small enough to read.

use crate::case::{Case, Stage};

/// Takes stages and records away for as long as the case still has a `failure`.
pub fn smallest(
    mut case: Case,
    mut why: String,
    failure: impl Fn(&Case) -> Option<String>,
) -> (Case, String) {
    loop {
        let fails = |smaller: Case| failure(&smaller).map(|why| (smaller, why));
        match smaller_cases(&case).into_iter().find_map(fails) {
            Some(smaller) => (case, why) = smaller,
            None => return (case, why),
        }
    }
}

fn smaller_cases(case: &Case) -> Vec<Case> {
    let with_stages = |stages| Case { stages, ..case.clone() };
    let mut cases = Vec::from_iter(fewer_stages(&case.stages).into_iter().map(with_stages));
    if case.second_source_from.is_some() {
        cases.push(Case { second_source_from: None, ..case.clone() });
    }
    let records = case.input.len();
    for length in std::iter::successors(Some(records.div_ceil(2)), |n| (*n > 1).then(|| n / 2)) {
        for from in (0..records).step_by(length.max(1)) {
            let mut smaller = case.clone();
            smaller.input.drain(from..records.min(from + length));
            smaller.second_source_from =
                case.second_source_from.map(|at| at.min(smaller.input.len()));
            cases.push(smaller);
        }
    }
    cases
}

fn fewer_stages(stages: &[Stage]) -> Vec<Vec<Stage>> {
    let mut lists = Vec::new();
    for (at, stage) in stages.iter().enumerate() {
        let mut replace =
            |by: &[Stage]| lists.push([&stages[..at], by, &stages[at + 1..]].concat());
        replace(&[]);
        if let Stage::Fork { left, right, meeting } = stage {
            let fork = |left, right| [Stage::Fork { left, right, meeting: *meeting }];
            replace(left);
            replace(right);
            fewer_stages(left)
                .into_iter()
                .for_each(|left| replace(&fork(left, right.clone())));
            fewer_stages(right)
                .into_iter()
                .for_each(|right| replace(&fork(left.clone(), right)));
        }
    }
    lists
}
