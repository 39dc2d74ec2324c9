//! Whether a stored state still means the same to the stage that has its name.

use std::collections::{BTreeMap, BTreeSet};

use super::followers::TABLE;
use super::names::class_word;
use crate::base::Result;
use crate::checkpoint::{Class, Facts, Label, StageNotes, refusal, subject};
use crate::dataflow::StageId;

/// What `stream!` calls a closure whose fields it cannot see. It adds the fields where it can.
const FUNCTION: &str = "a function";

/// Fails if the stage cannot take the state at all.
pub(super) fn fits(was: &Label, now: &Label) -> Result<()> {
    Err(refusal(if was.operator != now.operator {
        format!("that name now belongs to `{}`", now.operator)
    } else if was.parameters != now.parameters {
        format!(
            "it now has {}",
            Some(&*now.parameters)
                .filter(|now| !now.is_empty())
                .unwrap_or("no such parameters")
        )
    } else if was.layout.0 != now.layout.0 {
        format!("it was kept as {}, and is now kept as {}", was.layout.0, now.layout.0)
    } else if was.layout.1 != now.layout.1 {
        format!("its layout is of version {}, from a newer streamdsl", was.layout.1)
    } else if let Some(moved) = was.moved_fields(now) {
        moved
    } else {
        return Ok(());
    }))
}

/// Describes the facts that differ between two labels, if any do. The stage can take such a state, but
/// only the user knows whether it should. `job` has all of the job's labels. Version 1 of the format has
/// no facts.
pub(super) fn changed_facts(was: &Label, now: &Label, job: &[Option<Label>]) -> Option<String> {
    // These facts come mostly from `stream!`, so one that is missing is unknown, and not unset.
    let has_unknowns = now.class == Class::Operator || now.operator == "materialize";
    let swapped = swapped_inputs(was, now, job);
    let (was, now) = (was.facts.as_ref()?, now.facts.as_ref()?);
    let show = |fact: Option<&String>| fact.map_or("not set".into(), |fact| format!("`{fact}`"));
    let subjects = BTreeSet::from_iter(was.keys().chain(now.keys()));
    let changed = subjects.into_iter().filter(|&about| {
        if has_unknowns {
            is_known_to_differ(about, was, now)
        } else {
            was.get(about) != now.get(about)
        }
    });
    let in_words = |about| {
        format!("its {about} was {}, and is now {}", show(was.get(about)), show(now.get(about)))
    };
    let changes = Vec::from_iter(swapped.into_iter().chain(changed.map(in_words)));
    (!changes.is_empty()).then(|| changes.join("; "))
}

/// Whether the fact with the subject `about` has surely changed. One that a label lacks is unknown.
fn is_known_to_differ(about: &str, was: &Facts, now: &Facts) -> bool {
    let may_be = |a: &str, b: &str| a == b || (a == FUNCTION && b.contains(FUNCTION));
    let differs = |about| {
        let both = was.get(about).zip(now.get(about));
        both.is_some_and(|(was, now)| !may_be(was, now) && !may_be(now, was))
    };
    match about {
        // A new name alone is a renaming, and new code alone is an edit. Both mean another aggregate.
        subject::AGGREGATE => differs(about) && differs(subject::CODE),
        subject::CODE => false,
        TABLE => was.get(about) != now.get(about),
        // `fits` has already refused a field that has moved, and a renamed field is harmless.
        subject::FIELD_ORDER => false,
        _ => differs(about),
    }
}

/// Describes a swap, if there was one: what fed this state now feeds another state, or this state's other
/// input. The checksums of each input's `Origin` show that.
fn swapped_inputs(was: &Label, now: &Label, job: &[Option<Label>]) -> Option<String> {
    let mut checksums = was.origins.iter().enumerate().flat_map(|(input, origin)| {
        origin
            .0
            .into_iter()
            .enumerate()
            .map(move |(which, checksum)| (input, which, checksum))
    });
    let (other, _) = checksums.find_map(|(input, which, checksum)| {
        holders(now, job, which, checksum)
            .find(|&(other, at)| (&other.name, at) != (&now.name, input))
    })?;
    if other.name == now.name {
        return Some("its two inputs have traded places".into());
    }
    Some(format!(
        "what had that name is now {:?} ({}s without an id are known by their order, so put them back \
         in it, or give each its old name as its `.id(..)`)",
        other.name,
        class_word(now.class)
    ))
}

/// The labels and inputs whose origin has `checksum` at index `which`, among the states that could be
/// mistaken for `label`'s. Those are itself and, if it has no id, the others of its kind without one.
fn holders<'j>(
    label: &'j Label,
    job: &'j [Option<Label>],
    which: usize,
    checksum: u32,
) -> impl Iterator<Item = (&'j Label, usize)> {
    let is_by_order =
        |label: &Label| label.name.starts_with(&format!("{}-", class_word(label.class)));
    let is_alike = move |other: &&Label| {
        (other.class, other.origins.len()) == (label.class, label.origins.len())
            && (other.name == label.name || (is_by_order(label) && is_by_order(other)))
    };
    job.iter().flatten().filter(is_alike).flat_map(move |other| {
        let inputs = 0..other.origins.len();
        let has_it =
            move |&input: &usize| checksum != 0 && other.origins[input].0[which] == checksum;
        inputs.filter(has_it).map(move |input| (other, input))
    })
}

/// Adds the builder's notes to the labels, which must have their names already. A checksum that several
/// inputs share tells none of them apart, and is cleared.
pub(super) fn add_notes(labels: &mut [Option<Label>], stage_notes: &BTreeMap<StageId, StageNotes>) {
    for (&stage, stage_notes) in stage_notes {
        labels[stage] = labels[stage].take().map(|label| label.with_notes(stage_notes));
    }
    let job = labels.to_vec();
    for (label, as_noted) in labels.iter_mut().flatten().zip(job.iter().flatten()) {
        for origin in &mut label.origins {
            for (which, checksum) in origin.0.iter_mut().enumerate() {
                if holders(as_noted, &job, which, *checksum).count() > 1 {
                    *checksum = 0;
                }
            }
        }
    }
}
