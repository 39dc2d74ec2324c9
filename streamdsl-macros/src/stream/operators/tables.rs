//! Operators that make an updating table of a stream, or take the changes of one.

use quote::quote;

use super::OperatorSpec;
use super::keys::{key_facts, record_type, validate_key_columns};
use crate::errors::Errors;
use crate::names::local;
use crate::stream::ast::Call;
use crate::stream::shape::Kind::{Keyed, Stream, Sunk, Table, Unknown};
use crate::stream::shape::Origin;
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        misplaced: &[(Table, "this is an updating table already; remove `to_table`")],
        forms: &[Form::NO_ARGUMENTS],
        needs_single_firings_on: &[Stream],
        type_checks: &[TypeCheck::new(0, |checks| checks.stream("IsChange", "record"))],
        ..OperatorSpec::new("to_table", &[(Stream, Table)])
    },
    OperatorSpec {
        name: "to_table_by",
        // A turbofish turns the checks off, and the columns need the witness that they declare.
        rewrite: |call, builder| {
            if call.turbofish.is_empty() {
                builder.columns_to_closure(0);
            }
        },
        type_checks: &[TypeCheck::new(1, check_to_table_by).on(&[Stream, Unknown])],
        state_type: |_, _, _| None,
        ..LATEST_BY
    },
    LATEST_BY,
    OperatorSpec { forms: &[Form::NO_ARGUMENTS], ..OperatorSpec::new("net", &[(Table, Table)]) },
    OperatorSpec {
        forms: &[Form::NO_ARGUMENTS],
        ..OperatorSpec::new("to_changelog_stream", &[(Table, Stream)])
    },
    OperatorSpec {
        forms: &[Form::NO_ARGUMENTS],
        ..OperatorSpec::new("to_retract_stream", &[(Table, Stream)])
    },
    OperatorSpec {
        rewrite: |_, builder| builder.columns_to_closure(0),
        type_checks: &[TypeCheck::new(1, |checks| checks.columns("borrowing", "IsKey"))],
        facts: |call| key_facts(&call.arguments),
        ..OperatorSpec::new("to_upsert_stream", &[(Table, Stream)])
    },
    OperatorSpec {
        rewrite: |call, builder| {
            if !call.arguments.is_empty() {
                builder.columns_to_closure(1);
            }
        },
        facts: |call| match &call.arguments[..] {
            [_view, key @ ..] => key_facts(key),
            [] => Vec::new(),
        },
        ..OperatorSpec::new("materialize", &[(Table, Sunk)])
    },
];

const LATEST_BY: OperatorSpec = OperatorSpec {
    misplaced: &[(Keyed, "this operator takes its own key; remove the `key_by` before it")],
    origin: Some(Origin::Stateful),
    validate_columns: validate_primary_key,
    rewrite: |_, builder| builder.columns_to_closure(0),
    needs_single_firings_on: &[Stream, Unknown],
    type_checks: &[TypeCheck::new(1, check_latest_by).on(&[Stream, Unknown])],
    facts: |call| key_facts(&call.arguments),
    state_type: record_type,
    ..OperatorSpec::new("latest_by", &[(Stream, Table)])
};

fn validate_primary_key(call: &Call, errors: &mut Errors) {
    if call.arguments.is_empty() {
        errors.add(&call.name, format!("name the key, as in `{}(id)`", call.name));
    }
    validate_key_columns(call, errors);
}

fn check_latest_by(checks: &mut Checks<'_>) {
    checks.stream("TableRow", "record");
    checks.columns("borrowing", "IsKey");
}

/// The key's columns are those of the changes' rows, so the probe and the witness are replaced by the rows'.
fn check_to_table_by(checks: &mut Checks<'_>) {
    checks.stream("IsChange", "record");
    let (probe, witness) = (checks.probe(), local("witness", checks.call.name.span()));
    checks.statement(quote!(let (#probe, #witness) = #probe.changed_rows();));
    check_latest_by(checks);
}
