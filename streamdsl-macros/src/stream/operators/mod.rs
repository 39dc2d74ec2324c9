//! The table of operators: one [`OperatorSpec`] row for each, in one file for each family.
//!
//! The parser looks each call up here, once. Everything that is particular to an operator is in its
//! row, so no code outside this folder knows an operator by name.

mod advice;
mod aggregates;
mod calls;
mod functions;
mod keys;
mod over;
mod patterns;
mod placement;
mod plumbing;
mod prepared;
mod records;
mod reducers;
mod selection;
mod side_outputs;
mod sinks;
mod spec;
mod table_joins;
mod tables;
mod time;
mod two_streams;
mod windows;

use proc_macro2::Ident;

pub use self::advice::advice;
pub use self::spec::{Note, OperatorSpec};

/// Of two names that are equally near a misspelling, the earlier one is suggested.
const FAMILIES: &[&[OperatorSpec]] = &[
    records::OPERATORS,
    time::OPERATORS,
    two_streams::OPERATORS,
    selection::OPERATORS,
    keys::OPERATORS,
    windows::OPERATORS,
    over::OPERATORS,
    aggregates::OPERATORS,
    reducers::OPERATORS,
    functions::OPERATORS,
    patterns::OPERATORS,
    prepared::OPERATORS,
    side_outputs::OPERATORS,
    tables::OPERATORS,
    table_joins::OPERATORS,
    sinks::OPERATORS,
    plumbing::OPERATORS,
    calls::OPERATORS,
];

/// The row for a name that is not in the table. Such a method may be of the user's own trait, so
/// the call is passed on as written, for rustc to judge.
const USER_METHOD: OperatorSpec = OperatorSpec {
    arguments_may_be_streams: true,
    validate_closures: |_, _| {},
    needs_single_firings_on: &[],
    ..OperatorSpec::new("", &[])
};

fn all() -> impl Iterator<Item = &'static OperatorSpec> {
    FAMILIES.iter().copied().flatten()
}

pub fn find(name: &Ident) -> &'static OperatorSpec {
    let name = name.to_string();
    all().find(|operator| operator.name == name).unwrap_or(&USER_METHOD)
}

impl OperatorSpec {
    pub fn is_user_method(&self) -> bool {
        self.name == USER_METHOD.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A second row of one name would never be found.
    #[test]
    fn each_operator_has_one_row() {
        for operator in all() {
            let rows = all().filter(|other| other.name == operator.name).count();
            assert_eq!(rows, 1, "`{}`", operator.name);
        }
    }

    /// Usage is not checked on a kind of stream that has no form.
    #[test]
    fn an_operator_with_forms_has_one_for_each_kind_that_it_takes() {
        for operator in all().filter(|operator| !operator.forms.is_empty()) {
            for &(kind, _) in operator.kinds {
                let has_form = operator.forms.iter().any(|form| form.receivers.include(kind));
                assert!(has_form, "`{}` on {kind:?}", operator.name);
            }
        }
    }

    #[test]
    fn each_operator_is_suggested_for_its_name_in_capitals() {
        for OperatorSpec { name, .. } in all() {
            assert_eq!(advice(&name.to_uppercase()), Some(format!("did you mean `{name}`?")));
        }
    }
}
