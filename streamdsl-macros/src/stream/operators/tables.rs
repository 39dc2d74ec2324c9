//! Operators that take the changes of an updating table.

use super::OperatorSpec;
use super::keys::key_facts;
use crate::stream::shape::Kind::{Stream, Sunk, Table};
use crate::stream::type_checks::TypeCheck;
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        forms: &[Form::NO_ARGUMENTS],
        ..OperatorSpec::new("to_table", &[(Stream, Table)])
    },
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
