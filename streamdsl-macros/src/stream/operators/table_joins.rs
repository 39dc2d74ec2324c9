//! The joins that keep the rows of both sides, and give an updating table.

use proc_macro2::Ident;
use quote::quote;

use super::OperatorSpec;
use crate::stream::shape::Kind::{Keyed, KeyedPrepared, Stream, Table};
use crate::stream::shape::Origin;
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec { misplaced: &[(Stream, FLINKS_JOIN), (Table, NEEDS_A_KEY)], ..JOIN },
    OperatorSpec { name: "left_join", ..JOIN },
    OperatorSpec { name: "right_join", ..JOIN },
    OperatorSpec { name: "full_join", ..JOIN },
    SEMI_JOIN,
    OperatorSpec { name: "anti_join", ..SEMI_JOIN },
];

const JOIN: OperatorSpec = OperatorSpec {
    second_input: Some(Keyed),
    misplaced: &[(Table, NEEDS_A_KEY)],
    origin: Some(Origin::Stateful),
    forms: &[Form::new(&["other", "|left, right| .."])],
    type_checks: &[TypeCheck::new(2, check_join)],
    ..OperatorSpec::new("join", &[(Keyed, Table), (KeyedPrepared, Table)])
};

const SEMI_JOIN: OperatorSpec = OperatorSpec {
    name: "semi_join",
    forms: &[Form::new(&["other"])],
    type_checks: &[TypeCheck::new(1, check_join)],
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

fn check_join(checks: &mut Checks<'_>) {
    let call = checks.call;
    checks.stream("TableRow", "record");
    // A second input that is not written as a chain may be a value of any type.
    if call.second_input.is_none() {
        return;
    }
    let (probe, other, at) = (checks.probe(), checks.bind(0), checks.at(0));
    let both = quote!(#probe.with(&#other.probe()));
    checks.require("TableRow", at, quote!(#probe.pass(#other.probe()).record()));
    checks.require("FiresOnce", at, quote!(#probe.pass(#other.probe()).marker()));
    checks.require("JoinKey", at, quote!(#both.keys()));
    let signature = Ident::new(call.operator.name, call.name.span());
    checks.closure_typed_by(1, quote!(#both.#signature), Some("IsData"));
}
