//! Operators that take one record at a time and keep no state.

use super::{Note, OperatorSpec};
use crate::facts::{self, Fact};
use crate::stream::ast::Call;
use crate::stream::builder_call::BuilderCall;
use crate::stream::columns;
use crate::stream::shape::Kind::{Keyed, Stream, Table};
use crate::stream::shape::Origin;
use crate::stream::type_checks::TypeCheck;
use crate::stream::usage::{self, Form};

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        forms: &[Form::RECORD_CLOSURE],
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "owning", None))],
        note: Note::WithoutParameterName,
        ..OperatorSpec::new("map", &[(Stream, Stream), (Table, Table)])
    },
    OperatorSpec {
        forms: &[Form::RECORD_CLOSURE],
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "predicate", None))],
        note: Note::WithoutParameterName,
        ..OperatorSpec::new("filter", &[(Stream, Stream), (Table, Table)])
    },
    OperatorSpec {
        validate_columns: usage::refuse_quoted_fields,
        rewrite: rewrite_select,
        facts: select_facts,
        ..OperatorSpec::new("select", &[(Stream, Stream), (Table, Table)])
    },
    OperatorSpec {
        forms: &[Form::RECORD_CLOSURE],
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "optional", None))],
        ..OperatorSpec::new("filter_map", &[(Stream, Stream)])
    },
    OperatorSpec {
        forms: &[Form::RECORD_CLOSURE],
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "owning", Some("Records")))],
        ..OperatorSpec::new("flat_map", &[(Stream, Stream)])
    },
    OperatorSpec {
        forms: &[Form::RECORD_CLOSURE],
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "fallible", None))],
        ..OperatorSpec::new("try_map", &[(Stream, Stream)])
    },
    OperatorSpec {
        forms: &[Form::RECORD_CLOSURE],
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "inspector", None))],
        ..OperatorSpec::new("inspect", &[(Stream, Stream)])
    },
    OperatorSpec {
        origin: Some(Origin::Stateless),
        needs_single_firings_on: &[],
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "owning", Some("IsData")))],
        ..OperatorSpec::new("map_values", &[(Keyed, Keyed)])
    },
];

/// `select` is a `map` to a generated row type.
fn rewrite_select(call: &Call, builder: &mut BuilderCall<'_>) {
    let (witness, errors) = builder.witness_and_errors();
    builder.arguments =
        vec![columns::ColumnReader::new(witness).row_closure(&call.arguments, errors)];
    builder.call_unchecked("map");
}

fn select_facts(call: &Call) -> Vec<Fact> {
    let fact = |column| {
        Some(Fact::new(
            format!("column `{}`", columns::column_name(column)?),
            facts::describe_selector(column),
        ))
    };
    call.arguments.iter().filter_map(fact).collect()
}
