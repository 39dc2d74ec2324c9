//! The few values that an aggregate reads of a record, which can travel in the record's place.

use super::Aggregate;
use crate::base::Data;

/// Does the aggregate `A`'s `add` in two steps. `#[aggregate]` gives one for a struct whose fields
/// read nothing but plain fields of the input.
pub trait Operands<A: Aggregate>: Copy + Send + Sync {
    /// What is read of one input.
    type Values: Data;

    /// Whether its methods may be called.
    const ARE_KNOWN: bool = true;

    /// The first step.
    fn read(self, input: &A::Input) -> Self::Values;

    /// The second step.
    fn add(self, acc: &mut A::Acc, values: &Self::Values);
}

/// Makes [`Operands`] of their two steps.
pub fn operands<A: Aggregate, V: Data>(
    read: impl Fn(&A::Input) -> V + Copy + Send + Sync,
    add: impl Fn(&mut A::Acc, &V) + Copy + Send + Sync,
) -> impl Operands<A> {
    OperandSteps(read, add)
}

#[derive(Clone, Copy)]
struct OperandSteps<R, F>(R, F);

impl<A: Aggregate, V: Data, R, F> Operands<A> for OperandSteps<R, F>
where
    R: Fn(&A::Input) -> V + Copy + Send + Sync,
    F: Fn(&mut A::Acc, &V) + Copy + Send + Sync,
{
    type Values = V;

    #[inline(always)]
    fn read(self, input: &A::Input) -> V {
        self.0(input)
    }

    #[inline(always)]
    fn add(self, acc: &mut A::Acc, values: &V) {
        self.1(acc, values);
    }
}

/// Those of an aggregate that may read anything.
#[derive(Clone, Copy)]
pub(super) struct Unknown;

impl<A: Aggregate> Operands<A> for Unknown {
    type Values = ();
    const ARE_KNOWN: bool = false;

    fn read(self, _input: &A::Input) {
        unreachable!("the aggregate takes whole records")
    }

    fn add(self, _acc: &mut A::Acc, (): &()) {
        unreachable!("the aggregate takes whole records")
    }
}
