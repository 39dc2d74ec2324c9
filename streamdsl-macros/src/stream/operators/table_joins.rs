//! The joins that keep the rows of both sides, and give an updating table.

use proc_macro2::TokenStream;
use quote::quote;

use super::OperatorSpec;
use crate::stream::shape::Kind::{Keyed, KeyedPrepared, Stream, Table};
use crate::stream::shape::Origin;
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec { misplaced: &[(Stream, FLINKS_JOIN), (Table, NEEDS_A_KEY)], ..JOIN },
    OperatorSpec {
        name: "left_join",
        type_checks: &[TypeCheck::new(2, |checks| check_join(checks, quote!(outer_pair)))],
        ..JOIN
    },
    OperatorSpec {
        name: "right_join",
        type_checks: &[TypeCheck::new(2, |checks| check_join(checks, quote!(right_outer_pair)))],
        ..JOIN
    },
    OperatorSpec {
        name: "full_join",
        type_checks: &[TypeCheck::new(2, |checks| check_join(checks, quote!(full_outer_pair)))],
        ..JOIN
    },
    SEMI_JOIN,
    OperatorSpec { name: "anti_join", ..SEMI_JOIN },
];

const JOIN: OperatorSpec = OperatorSpec {
    second_input: Some(Keyed),
    misplaced: &[(Table, NEEDS_A_KEY)],
    origin: Some(Origin::Stateful),
    forms: &[Form::new(&["other", "|left, right| .."])],
    type_checks: &[TypeCheck::new(2, |checks| check_join(checks, quote!(pair)))],
    ..OperatorSpec::new("join", &[(Keyed, Table), (KeyedPrepared, Table)])
};

const SEMI_JOIN: OperatorSpec = OperatorSpec {
    name: "semi_join",
    forms: &[Form::new(&["other"])],
    type_checks: &[TypeCheck::new(1, |checks| _ = check_sides(checks))],
    ..JOIN
};

const NEEDS_A_KEY: &str = "a join needs a key for each side; add `.key_by(..)` before it";
const FLINKS_JOIN: &str = "a join needs a key for each side; add `.key_by(..)` before it. Flink's \
     `join(..).window(..)` is `window_join`";

impl OperatorSpec {
    pub(super) fn is_table_join(&self) -> bool {
        OPERATORS.iter().any(|join| join.name == self.name)
    }
}

/// Checks that the two sides can be joined, and gives the expression that probes both. `None` if the second is not
/// written as a chain, and so may be a value of any type.
fn check_sides(checks: &mut Checks<'_>) -> Option<TokenStream> {
    checks.stream("TableRow", "record");
    checks.call.second_input.as_ref()?;
    let (probe, other, at) = (checks.probe(), checks.bind(0), checks.at(0));
    let both = quote!(#probe.with(&#other.probe()));
    // Through `pass`, these are silent once an earlier check has failed.
    checks.require("TableRow", at, quote!(#probe.pass(#other.probe()).record()));
    checks.require("FiresOnce", at, quote!(#probe.pass(#other.probe()).marker()));
    checks.require("JoinKey", at, quote!(#both.keys()));
    Some(both)
}

/// `signature` is the probe's method that gives the join's closure its parameter types.
fn check_join(checks: &mut Checks<'_>, signature: TokenStream) {
    let Some(both) = check_sides(checks) else { return };
    checks.closure_typed_by(1, quote!(#both.#signature), Some("IsData"));
}
