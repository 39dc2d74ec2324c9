//! The contents of one key's window, as a firing hands them to the window's function.

use std::borrow::Cow;

use crate::base::Result;
use crate::operators::aggregate::Accumulate;
use crate::operators::window::function::{AccOf, Call};
use crate::operators::window::{TimeWindow, WindowFunction};

/// An accumulator or the records of a whole window. Each strategy always gives the same variant, so the
/// compiled code has no branch on it.
pub(super) enum PaneContent<'c, Acc, T> {
    Borrowed(&'c Acc),
    Owned(Acc),
    Records(&'c [T]),
}

impl<Acc: Clone, T: Clone> PaneContent<'_, Acc, T> {
    /// Runs the window's function.
    #[inline(always)]
    pub(super) fn fire<K, F>(
        &self,
        function: &F,
        call: Call<'_, K, TimeWindow, F::Out>,
        emit: impl FnMut(F::Out) -> Result<()>,
    ) -> Result<()>
    where
        F: WindowFunction<K, TimeWindow, T, Keeps: Accumulate<T, Acc = Acc>>,
    {
        let acc: &AccOf<F, K, TimeWindow, T> = match self {
            Self::Borrowed(acc) => acc,
            Self::Owned(acc) => acc,
            Self::Records(records) if const { F::Keeps::IS_BUFFER } => {
                return function.fire_over(records, call, emit);
            }
            Self::Records(_) => unreachable!("only a buffer's records are shared"),
        };
        function.fire(acc, call, emit)
    }

    #[inline(always)]
    pub(super) fn into_acc(self, keeps: &impl Accumulate<T, Acc = Acc>) -> Acc {
        match self {
            Self::Borrowed(acc) => acc.clone(),
            Self::Owned(acc) => acc,
            Self::Records(records) => accumulated(keeps, records),
        }
    }
}

/// A new accumulator to which these records have been added.
pub(super) fn accumulated<'r, T: Clone + 'r, A: Accumulate<T>>(
    keeps: &A,
    records: impl IntoIterator<Item = &'r T>,
) -> A::Acc {
    let mut acc = keeps.create();
    for record in records {
        keeps.add(&mut acc, Cow::Borrowed(record));
    }
    acc
}
