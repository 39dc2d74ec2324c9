//! Finds which laws apply to an aggregate's type, and runs their steps with the aggregate's functions.
//!
//! A function cannot ask whether its type parameter implements a trait, but a macro can: a method
//! whose bounds are unmet is passed over for the one behind `Deref`. So each method is looked for on
//! [`Named`] for aggregates, on [`Tabular`] for table aggregates, and last on [`Lacking`].

use std::marker::PhantomData;
use std::ops::Deref;

use super::law::{Law, LawStep};
use super::rows::{Changes, RowChange};
use super::{Check, Checker};
use crate::operators::aggregate::{Aggregate, Class, Merge, Retract};
use crate::operators::table::{TableAggregate, TableMerge, TableRetract};

/// Stands for the type `A`, so that `check_laws!` can call methods on it. Its own methods apply if `A` is
/// an aggregate.
pub struct Named<A>(Tabular<A>);
/// Has the methods that apply if `A` is a table aggregate.
pub struct Tabular<A>(PhantomData<A>);
/// Has the fallback methods, which give no checks, for a type that lacks an optional trait.
pub struct Lacking;

impl<A> Named<A> {
    /// The only value of this type.
    pub const NEW: Self = Self(Tabular(PhantomData));
}

impl<A> Deref for Named<A> {
    type Target = Tabular<A>;

    fn deref(&self) -> &Tabular<A> {
        &self.0
    }
}

impl<A> Deref for Tabular<A> {
    type Target = Lacking;

    fn deref(&self) -> &Lacking {
        &Lacking
    }
}

impl Lacking {
    pub fn merging<C>(&self) -> Vec<C> {
        Vec::new()
    }

    pub fn retracting<C>(&self) -> Vec<C> {
        Vec::new()
    }
}

type StepFn<'f, Acc, X> = &'f dyn Fn(&mut Acc, &X);

/// The functions of one kind of accumulator. A law's steps use only those that are `Some`.
struct Functions<'f, Acc, I> {
    create: &'f dyn Fn() -> Acc,
    add: StepFn<'f, Acc, I>,
    merge: Option<StepFn<'f, Acc, Acc>>,
    subtract: Option<StepFn<'f, Acc, Acc>>,
    retract: Option<StepFn<'f, Acc, I>>,
}

impl<'f, Acc, I> Functions<'f, Acc, I> {
    fn new(create: &'f dyn Fn() -> Acc, add: StepFn<'f, Acc, I>) -> Self {
        Self { create, add, merge: None, subtract: None, retract: None }
    }

    /// Runs `steps` on a new accumulator, and returns it. Calls `after_input` after each add and retract.
    fn run(
        &self,
        samples: &[I],
        steps: &[LawStep<'_>],
        mut after_input: impl FnMut(&mut Acc),
    ) -> Acc {
        const DECLARED: &str = "a law is checked only for an aggregate that has its functions";
        let part = |inputs: &[usize]| {
            let mut part = (self.create)();
            inputs.iter().for_each(|&at| (self.add)(&mut part, &samples[at]));
            part
        };
        let mut acc = (self.create)();
        for step in steps {
            let mut each = |inputs: &[usize], take: StepFn<'_, Acc, I>| {
                for &at in inputs {
                    take(&mut acc, &samples[at]);
                    after_input(&mut acc);
                }
            };
            match *step {
                LawStep::Add(inputs) => each(inputs, self.add),
                LawStep::Retract(inputs) => each(inputs, self.retract.expect(DECLARED)),
                LawStep::Merge(inputs) => self.merge.expect(DECLARED)(&mut acc, &part(inputs)),
                LawStep::Subtract(inputs) => {
                    self.subtract.expect(DECLARED)(&mut acc, &part(inputs))
                }
            }
        }
        acc
    }
}

type CombineFn<S, Acc> = fn(&S, &mut Acc, &Acc);

/// Runs `steps` with the functions of the aggregate `A`, and returns its result as one inserted row.
fn aggregate<A: Aggregate>(
    settings: &A::Settings,
    samples: &[A::Input],
    steps: &[LawStep<'_>],
    merge: Option<CombineFn<A::Settings, A::Acc>>,
) -> Vec<RowChange<A::Output>> {
    let bind =
        |combine: CombineFn<_, _>| move |acc: &mut _, other: &_| combine(settings, acc, other);
    let (merge, subtract) = (merge.map(bind), A::ALGEBRA.subtract.map(bind));
    let acc = Functions {
        merge: merge.as_ref().map(|merge| merge as _),
        subtract: subtract.as_ref().map(|subtract| subtract as _),
        ..Functions::new(&|| A::create(settings), &|acc, input| A::add(settings, acc, input))
    }
    .run(samples, steps, |_| {});
    vec![RowChange::Insert(A::result(settings, &acc))]
}

impl<A: Aggregate> Named<A> {
    /// A checker for the laws that the aggregate's `ALGEBRA` declares.
    pub fn checker(&self, settings: A::Settings) -> Checker<A::Settings, A::Input, A::Output> {
        let laws: &[_] = match A::ALGEBRA.class {
            Class::InOrder => &[],
            Class::Commutative => &[Law::MergeAny, Law::Commutative],
            Class::Invertible => &[Law::MergeAny, Law::Commutative, Law::Subtract],
        };
        let run: super::RunSteps<_, _, _> =
            |settings, samples, steps| aggregate::<A>(settings, samples, steps, A::ALGEBRA.merge);
        Checker {
            settings,
            in_order: run,
            checks: laws.iter().map(|&law| Check(law, run)).collect(),
        }
    }
}

impl<A: Merge> Named<A> {
    /// The check of `merge`, unless the laws in the aggregate's `ALGEBRA` cover it already.
    pub fn merging(&self) -> Vec<Check<A::Settings, A::Input, A::Output>> {
        let check = Check(Law::Merge, |settings, samples, steps| {
            aggregate::<A>(settings, samples, steps, Some(A::merge))
        });
        Vec::from_iter((A::ALGEBRA.class == Class::InOrder).then_some(check))
    }
}

impl<A: Retract> Named<A> {
    /// The law of `retract`.
    pub fn retracting(&self) -> Vec<Check<A::Settings, A::Input, A::Output>> {
        let law = if A::ALGEBRA.is_of_fields { Law::RetractFields } else { Law::Retract };
        vec![Check(law, |settings, samples, steps| {
            let acc = Functions {
                retract: Some(&|acc, input| A::retract(settings, acc, input)),
                ..Functions::new(&|| A::create_updating(settings), &|acc, input| {
                    A::insert(settings, acc, input);
                })
            }
            .run(samples, steps, |_| {});
            vec![RowChange::Insert(A::current(settings, &acc))]
        })]
    }
}

/// Runs `steps` with the functions of the table aggregate `A`. Returns its final rows, or with `UPDATES`
/// the changes that `emit_update` reports along the way.
fn table<A: TableAggregate, const UPDATES: bool>(
    settings: &A::Settings,
    samples: &[A::Input],
    steps: &[LawStep<'_>],
    merge: Option<StepFn<'_, A::Acc, A::Acc>>,
) -> Vec<RowChange<A::Output>> {
    let (create, mut out) = (|| A::create(settings), Changes(Vec::new()));
    let add = |acc: &mut _, input: &_| A::accumulate(settings, acc, input);
    let acc = Functions { merge, ..Functions::new(&create, &add) }.run(samples, steps, |acc| {
        if UPDATES {
            A::emit_update(settings, acc, &mut out);
        }
    });
    if !UPDATES {
        A::emit(settings, &acc, &mut out);
    }
    out.0
}

/// Like [`table`], with the accumulator and the functions for an updating input.
fn updating_table<A: TableRetract, const UPDATES: bool>(
    settings: &A::Settings,
    samples: &[A::Input],
    steps: &[LawStep<'_>],
) -> Vec<RowChange<A::Output>> {
    let (create, mut out) = (|| A::create_updating(settings), Changes(Vec::new()));
    let insert = |acc: &mut _, input: &_| A::insert(settings, acc, input);
    let retract = |acc: &mut _, input: &_| A::retract(settings, acc, input);
    let functions = Functions { retract: Some(&retract), ..Functions::new(&create, &insert) };
    let acc = functions.run(samples, steps, |acc| {
        if UPDATES {
            A::emit_current_update(settings, acc, &mut out);
        }
    });
    if !UPDATES {
        A::emit_current(settings, &acc, &mut out);
    }
    out.0
}

impl<A: TableAggregate> Tabular<A> {
    pub fn checker(&self, settings: A::Settings) -> Checker<A::Settings, A::Input, A::Output> {
        let updates = Check(Law::EmitUpdate, |settings, samples, steps| {
            table::<A, true>(settings, samples, steps, None)
        });
        Checker {
            settings,
            in_order: |settings, samples, steps| table::<A, false>(settings, samples, steps, None),
            checks: Vec::from_iter(A::EMITS_UPDATES.then_some(updates)),
        }
    }
}

impl<A: TableMerge> Tabular<A> {
    pub fn merging(&self) -> Vec<Check<A::Settings, A::Input, A::Output>> {
        vec![Check(Law::Merge, |settings, samples, steps| {
            let merge = |acc: &mut _, later: &_| A::merge(settings, acc, later);
            table::<A, false>(settings, samples, steps, Some(&merge))
        })]
    }
}

impl<A: TableRetract> Tabular<A> {
    pub fn retracting(&self) -> Vec<Check<A::Settings, A::Input, A::Output>> {
        let mut checks = vec![Check(Law::Retract, updating_table::<A, false>)];
        if A::EMITS_UPDATES {
            checks.push(Check(Law::EmitUpdateRetracting, updating_table::<A, true>));
        }
        checks
    }
}
