//! Operands: the few values that an aggregate reads from a record. They can be sent to the key's worker
//! in place of the whole record.

use super::Aggregate;
use crate::base::Data;

/// The `add` of the aggregate `A`, split in two: `read` runs before the exchange, and `add` after it.
/// `#[aggregate]` generates this for a struct whose fields read nothing but plain fields of the input.
pub trait Operands<A: Aggregate>: Copy + Send + Sync {
    /// The operands of one input.
    type Values: Data;

    /// Whether the aggregate's operands are known. If not, `read` and `add` must not be called.
    const ARE_KNOWN: bool = true;

    /// Copies the operands out of an input.
    fn read(self, input: &A::Input) -> Self::Values;

    /// Adds one input's operands to the accumulator.
    fn add(self, acc: &mut A::Acc, values: &Self::Values);
}

/// Makes [`Operands`] from a closure for each of its two methods.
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

/// The [`Operands`] of an aggregate that may read any part of its input, and so needs whole records.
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
