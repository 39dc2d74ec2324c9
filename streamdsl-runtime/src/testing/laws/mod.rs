//! The implementation of `check_laws!`, which tests on sample values that an aggregate obeys the laws
//! that it declares.
//!
//! `subject` finds which laws apply to the aggregate's type, and `search` generates sequences of samples.
//! `law` turns each sequence into trials: steps whose result must equal that of adding certain samples in
//! order. `rows` compares the two results.

mod law;
mod rows;
mod search;
mod subject;

use std::fmt::Debug;

use law::{Law, LawStep, Trial};
use rows::{LiveRows, RowChange};
pub use subject::Named;

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[macro_export]
macro_rules! check_laws {
    ($aggregate:ty, $samples:expr $(, settings = $settings:expr)? $(,)?) => {
        $crate::check_laws!(
            $aggregate, $samples, $(settings = $settings,)? same = $crate::testing::laws::equal
        )
    };
    ($aggregate:ty, $samples:expr, $(settings = $settings:expr,)? same = $same:expr $(,)?) => {{
        let named = $crate::testing::laws::Named::<$aggregate>::NEW;
        named
            .checker(($($settings)?))
            .with(named.merging())
            .with(named.retracting())
            .check(::core::stringify!($aggregate), $samples, $same)
    }};
}

/// The default comparison. Results that print alike are equal too, so that NaN equals itself.
pub fn equal<O: PartialEq + Debug>(a: &O, b: &O) -> bool {
    a == b || format!("{a:?}") == format!("{b:?}")
}

/// Runs steps on a new accumulator, given the settings and the samples. Returns the result as row
/// changes.
type RunSteps<S, I, O> = fn(&S, &[I], &[LawStep<'_>]) -> Vec<RowChange<O>>;

/// A law, and the function that runs its steps on the aggregate under test.
pub struct Check<S, I, O>(Law, RunSteps<S, I, O>);

/// An aggregate with the settings `S`, inputs `I` and results or rows `O`, and the laws it must obey.
pub struct Checker<S, I, O> {
    settings: S,
    /// Runs the plain additions that give a trial's expected result.
    in_order: RunSteps<S, I, O>,
    checks: Vec<Check<S, I, O>>,
}

impl<S, I: Debug, O: Debug> Checker<S, I, O> {
    /// Adds the checks for an optional trait, such as `Merge`. The list is empty if the aggregate lacks
    /// it.
    pub fn with(mut self, checks: Vec<Check<S, I, O>>) -> Self {
        self.checks.extend(checks);
        self
    }

    /// Checks every law, and returns their names. Panics with a small counterexample at the first broken
    /// law.
    #[track_caller]
    pub fn check(
        self,
        name: &str,
        samples: impl IntoIterator<Item = I>,
        same: impl Fn(&O, &O) -> bool,
    ) -> Vec<&'static str> {
        let samples = Vec::from_iter(samples);
        assert!(samples.len() >= 2, "the laws of `{name}` need at least two samples");
        assert!(
            !self.checks.is_empty(),
            "`{name}` has no law to check: it cannot merge, retract or emit updates"
        );
        for check in &self.checks {
            let breach = |sequence: &[usize]| {
                let trials = check.0.trials(sequence);
                trials
                    .iter()
                    .find_map(|trial| self.breach(check, trial, &samples, &same))
            };
            if let Some(example) = search::smallest(samples.len(), breach) {
                let law = check.0;
                panic!("`{name}` breaks the {} law: {}\n{example}", law.name(), law.statement());
            }
        }
        let mut names = Vec::from_iter(self.checks.iter().map(|check| check.0.name()));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Runs one trial. If its result is not the expected one, returns a description of both and of their
    /// steps.
    fn breach(
        &self,
        Check(law, run): &Check<S, I, O>,
        trial: &Trial<'_>,
        samples: &[I],
        same: impl Fn(&O, &O) -> bool,
    ) -> Option<String> {
        let in_order = [LawStep::Add(&trial.in_order)];
        let got = LiveRows::of(run(&self.settings, samples, &trial.steps), &same);
        let reference = if matches!(law, Law::RetractFields) { *run } else { self.in_order };
        let expected = LiveRows::of(reference(&self.settings, samples, &in_order), &same);
        (!got.matches(&expected, &same)).then(|| {
            let [tried, in_order] =
                [&trial.steps[..], &in_order].map(|s| law::describe(s, samples));
            format!("  {tried}\n    gives {got}\n  {in_order}\n    gives {expected}")
        })
    }
}
