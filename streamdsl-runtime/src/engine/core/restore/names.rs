//! Advice for a source's or a sink's state that may have been refused only because names have changed.

use super::Restorer;
use crate::base::Error;
use crate::checkpoint::{Class, Label, refusal};
use crate::dataflow::StageId;

/// The word for one of this class, which is also the stem of the names of those without an id.
pub(super) fn class_word(class: Class) -> &'static str {
    match class {
        Class::Source => "source",
        Class::Operator => "operator",
        Class::Sink => "sink",
    }
}

impl Restorer<'_, '_> {
    /// Why no stage of the job takes the state with this label.
    pub(super) fn why_unowned(&self, label: &Label) -> Error {
        if self.built.ids.iter().flatten().any(|id| *id == label.name) {
            let word = class_word(label.class);
            return refusal(format!("that name no longer belongs to any {word} with state"));
        }
        refusal("nothing in the job has that name")
    }

    /// For a source or a sink that has refused its state. If it is one of several that have no id, it
    /// may have been given another's state.
    pub(super) fn order_advice(&self, stage: StageId) -> Option<String> {
        let class = self.labels[stage].as_ref()?.class;
        let is_unnamed = |other: &StageId| {
            let is_of_class =
                self.labels[*other].as_ref().is_some_and(|label| label.class == class);
            is_of_class && self.built.ids[*other].is_none()
        };
        let has_others = (0..self.labels.len()).filter(is_unnamed).count() > 1;
        (is_unnamed(&stage) && has_others).then(|| {
            format!(
                "If the job's {}s are in a new order, give each its old name as its `.id(..)` instead",
                class_word(class)
            )
        })
    }
}

/// What to do about the state of a source or a sink that the job does not have. Dropping the state of
/// one that has only been renamed would repeat or lose rows, so that case comes first.
pub(super) fn unowned_advice(label: &Label, new_labels: &[Label]) -> String {
    let (name, word) = (&label.name, class_word(label.class));
    let removal =
        format!("If the {word} is meant to be gone, forget its state with `--drop-state {name:?}`");
    let new = new_labels.iter().filter(|new| new.class == label.class);
    let new = Vec::from_iter(new.map(|new| format!("{:?}", new.name)));
    if new.is_empty() {
        return removal;
    }
    format!(
        "If {} is the same {word}, give it `.id({name:?})`, since a state cannot be renamed. {removal}",
        new.join(" or ")
    )
}
