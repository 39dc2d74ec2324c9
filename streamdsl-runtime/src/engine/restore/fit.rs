//! Whether a stored state still means the same to the stage that has its name.

use crate::checkpoint::{Label, refusal};
use crate::flow::Flow;

/// Fails if the stage cannot take the state at all.
pub(super) fn fits(was: &Label, now: &Label) -> Flow {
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
    } else {
        return Ok(());
    }))
}

/// The facts that differ, in words, if any do. The stage can take such a state, but only the user
/// knows whether it should. Version 1 of the format has no facts.
pub(super) fn changed_facts(was: &Label, now: &Label) -> Option<String> {
    let (was, now) = (was.facts.as_ref()?, now.facts.as_ref()?);
    let subjects = std::collections::BTreeSet::from_iter(was.keys().chain(now.keys()));
    let show = |fact: Option<&String>| fact.map_or("not set".into(), |fact| format!("`{fact}`"));
    let changes = Vec::from_iter(subjects.into_iter().filter_map(|subject| {
        let (was, now) = (was.get(subject), now.get(subject));
        (was != now).then(|| format!("its {subject} was {}, and is now {}", show(was), show(now)))
    }));
    (!changes.is_empty()).then(|| changes.join("; "))
}
