//! Defines each law as steps on an accumulator. Steps refer to samples by their indices.

use std::fmt::Debug;

/// A property that an aggregate must have. [`Law::statement`] puts each into words.
#[derive(Clone, Copy)]
pub(super) enum Law {
    /// Merging equals adding in order, for accumulators that are not empty. Sessions need this.
    Merge,
    /// Merging equals adding in order, for empty accumulators too. Panes and running totals need this.
    MergeAny,
    Commutative,
    Subtract,
    Retract,
    /// Retracting undoes adding, in the accumulator for an updating input alone. For some fields of a struct, that
    /// accumulator rounds or orders its result otherwise than the usual one.
    RetractFields,
    EmitUpdate,
    /// `emit_update` over an updating input.
    EmitUpdateRetracting,
}

/// One operation on the accumulator under test, with the indices of the samples that it takes.
#[derive(Clone, Copy)]
pub(super) enum LawStep<'s> {
    Add(&'s [usize]),
    /// Adds the samples to a new accumulator, and merges that in.
    Merge(&'s [usize]),
    /// Adds the samples to a new accumulator, and subtracts that.
    Subtract(&'s [usize]),
    Retract(&'s [usize]),
}

/// One test of a law: `steps` must give the same result as adding the samples `in_order`. That list is
/// never empty, since an aggregate of nothing need not have a result.
pub(super) struct Trial<'s> {
    pub(super) steps: Vec<LawStep<'s>>,
    pub(super) in_order: Vec<usize>,
}

impl Law {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Merge | Self::MergeAny => "merge",
            Self::Commutative => "commutative",
            Self::Subtract => "subtract",
            Self::Retract | Self::RetractFields => "retract",
            Self::EmitUpdate | Self::EmitUpdateRetracting => "emit_update",
        }
    }

    pub(super) fn statement(self) -> &'static str {
        match self {
            Self::Merge | Self::MergeAny => "merging must equal adding in order",
            Self::Commutative => "the order of the inputs must not matter",
            Self::Subtract => "subtracting must undo merging",
            Self::Retract | Self::RetractFields => "retracting must undo adding",
            Self::EmitUpdate | Self::EmitUpdateRetracting => {
                "the updates must add up to the rows of `emit`"
            }
        }
    }

    /// The trials for each way to cut `sequence` into three parts. More steps follow the step under test,
    /// since a fault in the accumulator may show only in a later result.
    pub(super) fn trials(self, sequence: &[usize]) -> Vec<Trial<'_>> {
        use LawStep::{Add, Merge, Retract, Subtract};

        let mut trials = Vec::new();
        let cuts = (0..=sequence.len())
            .rev()
            .flat_map(|j| (0..=j).rev().map(move |i| (i, j)));
        for (i, j) in cuts {
            let (a, b, c) = (&sequence[..i], &sequence[i..j], &sequence[j..]);
            let mut trial = |steps, in_order: &[&[usize]]| {
                trials.push(Trial { steps, in_order: in_order.concat() });
            };
            let (has_a, has_b, has_c) = (!a.is_empty(), !b.is_empty(), !c.is_empty());
            match self {
                Self::Merge | Self::MergeAny
                    if (has_a && has_b) || matches!(self, Self::MergeAny) =>
                {
                    trial(vec![Add(a), Merge(b), Add(c)], &[sequence]);
                    if has_c {
                        trial(vec![Add(a), Merge(b), Merge(c)], &[sequence]);
                    }
                }
                Self::Commutative if has_a && has_b => {
                    trial(vec![Add(b), Add(a), Add(c)], &[sequence])
                }
                Self::Subtract if has_b && (has_a || has_c) => {
                    trial(vec![Add(a), Merge(b), Subtract(b), Add(c)], &[a, c]);
                    if has_c {
                        trial(vec![Add(a), Merge(b), Merge(c), Subtract(b)], &[a, c]);
                    }
                }
                // A group that loses its last row starts anew, so nothing is added after that.
                Self::Retract | Self::RetractFields | Self::EmitUpdateRetracting
                    if has_a || has_c =>
                {
                    trial(vec![Add(sequence), Retract(b)], &[a, c]);
                    if has_a && has_b && has_c {
                        trial(vec![Add(&sequence[..j]), Retract(b), Add(c)], &[a, c]);
                    }
                }
                Self::EmitUpdate if !has_b && !has_c => trial(vec![Add(a)], &[a]),
                _ => {}
            }
        }
        trials
    }
}

/// The steps as text for a failure's message, such as `add [1, 2], merge [3]`.
pub(super) fn describe<I: Debug>(steps: &[LawStep<'_>], samples: &[I]) -> String {
    let describe = |step: &LawStep<'_>| {
        let (verb, inputs) = match *step {
            LawStep::Add([]) | LawStep::Retract([]) => return None,
            LawStep::Add(inputs) => ("add", inputs),
            LawStep::Merge(inputs) => ("merge", inputs),
            LawStep::Subtract(inputs) => ("subtract", inputs),
            LawStep::Retract(inputs) => ("retract", inputs),
        };
        Some(format!("{verb} {:?}", Vec::from_iter(inputs.iter().map(|&at| &samples[at]))))
    };
    Vec::from_iter(steps.iter().filter_map(describe)).join(", ")
}
