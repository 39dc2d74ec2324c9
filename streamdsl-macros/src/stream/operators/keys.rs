//! Operators that partition records by key: `key_by` for streams and joins, and `group_by` for aggregates.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::{Note, OperatorSpec};
use crate::arguments::field;
use crate::errors::Errors;
use crate::facts::{self, Fact};
use crate::names::local;
use crate::stream::ast::Call;
use crate::stream::builder_call::BuilderCall;
use crate::stream::shape::Kind::{Grouped, Keyed, KeyedPrepared, Stream, Table, Unknown};
use crate::stream::shape::Shape;
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::Form;
use crate::stream::{columns, usage};

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        validate_shape: |call, output, _| output.is_updating = call.receiver.kind == Table,
        validate_columns: validate_key_by,
        rewrite: rewrite_key_by,
        type_checks: &[TypeCheck::new(1, check_key_by).on(&[Stream, Table, Unknown])],
        facts: |call| key_facts(&call.arguments),
        state_type: record_type,
        ..OperatorSpec::new("key_by", &[(Stream, Keyed), (Table, Keyed)])
    },
    OperatorSpec {
        validate_shape: group_by_shape,
        validate_columns: validate_key_columns,
        rewrite: |_, builder| builder.columns_to_closure(0),
        needs_single_firings_on: &[Stream, Unknown],
        type_checks: &[TypeCheck::new(1, check_group_by).on(&[Stream, Table, Unknown])],
        facts: |call| key_facts(&call.arguments),
        state_type: record_type,
        ..OperatorSpec::new("group_by", &[(Stream, Grouped), (Table, Grouped)])
    },
    OperatorSpec {
        misplaced: &[(Stream, AFTER_THE_KEY), (Table, BEFORE_THE_AGGREGATE)],
        validate_shape: |call, output, _| {
            // A table cannot go on to a process function, so it stays as it is: ready for a join.
            if call.receiver.is_keyed_table() {
                output.kind = Keyed;
            }
        },
        forms: &[Form::new(&["TimeToLive::event_time(1h)"])],
        note: Note::Omitted,
        ..OperatorSpec::new(
            "time_to_live",
            &[(Grouped, Grouped), (Keyed, KeyedPrepared), (KeyedPrepared, KeyedPrepared)],
        )
    },
];

const AFTER_THE_KEY: &str =
    "`time_to_live` goes after `group_by`, or between `key_by` and `process` or a join";
const BEFORE_THE_AGGREGATE: &str =
    "`time_to_live` goes between `group_by` and its aggregate, or between `key_by` and a join";

fn group_by_shape(call: &Call, output: &mut Shape, _: &mut Errors) {
    output.group_columns = columns::key_column_names(&call.arguments);
    output.is_updating = call.receiver.kind == Table;
}

fn validate_key_by(call: &Call, errors: &mut Errors) {
    if call.arguments.is_empty() {
        errors.add(
            &call.name,
            "name the key, as in `key_by(id)`; for windows over all records, use `window_all`",
        );
    }
    validate_key_columns(call, errors);
}

pub fn validate_key_columns(call: &Call, errors: &mut Errors) {
    for column in &call.arguments {
        usage::refuse_quoted_field(column, errors);
        // For a borrowed key, rustc would give a page of errors about lifetimes.
        if let Expr::Closure(closure) = column
            && let Expr::MethodCall(last) = &*closure.body
            && last.method == "as_str"
        {
            errors
                .add(&last.method, "a key cannot be borrowed; use `clone()`, or `Text::from(..)`");
        }
    }
}

fn rewrite_key_by(call: &Call, builder: &mut BuilderCall<'_>) {
    match &call.arguments[..] {
        [column] if let Some(field) = field(column) => {
            let row = local("row", column.span());
            builder.arguments[0] = quote_spanned!(column.span()=> |#row| &#row #field);
            builder.call_unchecked("key_by_field");
        }
        [_, _, ..] => builder.columns_to_closure(0),
        _ => {}
    }
}

fn check_key_by(checks: &mut Checks<'_>) {
    checks.stream("IsData", "record");
    if checks.call.arguments.len() > 1 {
        checks.columns("borrowing", "IsKey");
    } else {
        checks.closure(0, "borrowing", Some("IsKey"));
    }
}

fn check_group_by(checks: &mut Checks<'_>) {
    checks.stream("IsData", "record");
    checks.columns("borrowing", "IsKey");
}

pub fn key_facts(columns: &[Expr]) -> Vec<Fact> {
    vec![Fact::new("key", facts::describe_selectors(columns))]
}

/// The next operator may keep records as state. Their type is known if the key names a field.
pub fn record_type(call: &Call, stream: &Ident, _: &[TokenStream]) -> Option<TokenStream> {
    let is_known = call.arguments.last().is_some_and(facts::reads_named_field);
    (call.receiver.kind == Stream && is_known).then(|| quote!(#stream.__record_type()))
}
