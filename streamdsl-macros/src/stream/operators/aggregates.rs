//! Operators that apply an `#[aggregate]` or a `#[table_aggregate]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Type;
use syn::spanned::Spanned;

use super::OperatorSpec;
use super::functions::{ROW_FUNCTION, ROWS_FUNCTION, emits_rows};
use crate::attribute::unretractable_names;
use crate::facts::Fact;
use crate::stream::aggregator::{self, split_column_names};
use crate::stream::ast::Call;
use crate::stream::builder_call::BuilderCall;
use crate::stream::columns;
use crate::stream::shape::Kind::{Grouped, Keyed, Stream, Table, Windowed};
use crate::stream::type_checks::{Checks, SpanRange, TypeCheck};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        forms: &[
            Form::new(&["Name"]),
            Form::new(&["Name", "|key, result| .."]).on(&[Keyed, Grouped]),
            Form::new(&["Name", ROW_FUNCTION]).on(&[Windowed]),
            Form::new(&["Name", ROWS_FUNCTION]).on(&[Windowed]),
        ],
        unexpected_closure: Some(
            "`aggregate` takes the name of an `#[aggregate]` first; for a closure alone, use `reduce`",
        ),
        rewrite: rewrite_aggregate,
        type_checks: &[
            TypeCheck::new(1, check_to_row).on(&[Keyed, Windowed]),
            TypeCheck::new(2, check_to_row),
        ],
        facts: aggregate_facts,
        ..OperatorSpec::new("aggregate", &[(Keyed, Stream), (Windowed, Stream), (Grouped, Table)])
    },
    AGGREGATE_APPLY,
    AGGREGATE_PROCESS,
    OperatorSpec {
        forms: &[
            Form::new(&["Name"]),
            Form::new(&["Name", "|key, row| .."]).on(&[Grouped]),
            Form::new(&["Name", "|key, window, row| .."]).on(&[Windowed]),
        ],
        rewrite: rewrite_flat_aggregate,
        type_checks: &[TypeCheck::new(2, |checks| check(checks, &TABLE_AGGREGATE, quote!(to_row)))],
        facts: aggregate_facts,
        ..OperatorSpec::new("flat_aggregate", &[(Grouped, Table), (Windowed, Stream)])
    },
];

const AGGREGATE_APPLY: OperatorSpec = OperatorSpec {
    rewrite: |call, builder| rewrite_aggregator(call, builder, false),
    type_checks: &[TypeCheck::new(1, check_to_row), TypeCheck::new(2, check_to_row)],
    facts: aggregate_facts,
    ..OperatorSpec::new("aggregate_apply", &[(Keyed, Stream), (Windowed, Stream)])
};

const AGGREGATE_PROCESS: OperatorSpec = OperatorSpec {
    rewrite: |call, builder| rewrite_aggregator(call, builder, false),
    type_checks: &[TypeCheck::new(1, check_to_rows), TypeCheck::new(2, check_to_rows)],
    facts: aggregate_facts,
    ..OperatorSpec::new("aggregate_process", &[(Windowed, Stream)])
};

fn rewrite_aggregate(call: &Call, builder: &mut BuilderCall<'_>) {
    let kind = call.receiver.kind;
    if rewrite_to_table_row(call, builder) {
        if kind == Windowed {
            builder.call_operator(&AGGREGATE_APPLY);
        }
        return;
    }
    rewrite_aggregator(call, builder, kind == Grouped);
    if let [_, function] = &call.arguments[..]
        && kind != Grouped
    {
        builder.call_operator(if emits_rows(function) {
            &AGGREGATE_PROCESS
        } else {
            &AGGREGATE_APPLY
        });
    }
}

fn rewrite_flat_aggregate(call: &Call, builder: &mut BuilderCall<'_>) {
    if !rewrite_to_table_row(call, builder) {
        rewrite_aggregator(call, builder, true);
    }
}

/// After a `group_by` whose columns have names, gives a lone aggregate the function that makes the
/// table's rows. Returns whether the call is of that form.
fn rewrite_to_table_row(call: &Call, builder: &mut BuilderCall<'_>) -> bool {
    let ([aggregate], Some(keys)) = (&call.arguments[..], &call.receiver.group_columns) else {
        return false;
    };
    let ((aggregate, names), (witness, errors)) =
        (split_column_names(aggregate), builder.witness_and_errors());
    let row = columns::table_row_function(&call.receiver, keys, names, aggregate.span(), errors);
    builder.arguments = vec![aggregator::rewrite(aggregate, witness, errors), row];
    true
}

/// Rewrites the first argument, where no table row is generated. If the builder's method
/// `needs_row_function`, the user must then have written one.
fn rewrite_aggregator(call: &Call, builder: &mut BuilderCall<'_>, needs_row_function: bool) {
    let [aggregate, row_function @ ..] = &call.arguments[..] else { return };
    let ((aggregate, names), (witness, errors)) =
        (split_column_names(aggregate), builder.witness_and_errors());
    if names.is_some() || (needs_row_function && row_function.is_empty()) {
        errors.add(
            &call.name,
            "a table's columns need a key with names: `group_by(id)` or `group_by(name = |row| ..)`",
        );
    }
    builder.arguments[0] = aggregator::rewrite(aggregate, witness, errors);
}

/// The runtime's names for what differs between checking the two sorts of aggregate.
struct Traits {
    /// The probe's method that gives the aggregate's input, settings and results.
    probe_method: &'static str,
    main: &'static str,
    in_windows: &'static str,
    in_groups: &'static str,
}

const AGGREGATE: Traits = Traits {
    probe_method: "aggregate",
    main: "Aggregate",
    in_windows: "MergesIn",
    in_groups: "AggregatesIn",
};

const TABLE_AGGREGATE: Traits = Traits {
    probe_method: "table_aggregate",
    main: "TableAggregate",
    in_windows: "TableMergesIn",
    in_groups: "TableAggregatesIn",
};

/// The standard library implements comparisons for tuples up to this length.
const MAX_TUPLE: usize = 12;

fn check_to_row(checks: &mut Checks<'_>) {
    check(checks, &AGGREGATE, quote!(to_row));
}

fn check_to_rows(checks: &mut Checks<'_>) {
    check(checks, &AGGREGATE, quote!(to_rows));
}

/// `window_signature` is the probe's method that types the row function, if the input has windows.
fn check(checks: &mut Checks<'_>, traits: &Traits, window_signature: TokenStream) {
    let (call, probe, aggregate) = (checks.call, checks.probe(), checks.bind(0));
    let (written, names) = split_column_names(&call.arguments[0]);
    let at = SpanRange::of(written, call.name.span());
    let probe_method = format_ident!("{}", traits.probe_method);
    let parts = quote!(#probe.#probe_method(&#aggregate));
    checks.require("AggregateValue", at, quote!(#probe.value(&#aggregate)));
    checks.require(traits.main, at, quote!(#probe.function(&#aggregate)));
    checks.require("SettingsOf", at, quote!(#parts.settings()));
    checks.require("InputOf", at, quote!(#parts.input()));

    let (bound_in_receiver, signature, row_bound) = match call.receiver.kind {
        Windowed => (Some(traits.in_windows), window_signature, "IsData"),
        Grouped => (Some(traits.in_groups), quote!(with_key), "TableRow"),
        _ => (None, quote!(with_key), "IsData"),
    };
    if call.receiver.kind == Grouped && call.receiver.is_updating && traits.main == AGGREGATE.main {
        for function in unretractable_names() {
            let has = format_ident!("Has{function}");
            let claim = quote!(#probe.function(&#aggregate).#has());
            checks.require(&format!("Without{function}"), at, claim);
        }
    }
    if let Some(bound) = bound_in_receiver {
        checks.require(bound, at, quote!(#probe.function_in(&#aggregate)));
    }
    if call.arguments.len() > 1 {
        checks.closure_typed_by(1, quote!(#parts.results().#signature), Some(row_bound));
    } else if !matches!(names, Some(Type::Tuple(names)) if names.elems.len() > MAX_TUPLE) {
        checks.require(row_bound, at, quote!(#parts.results().bare()));
    }
}

fn aggregate_facts(call: &Call) -> Vec<Fact> {
    call.arguments.first().map_or_else(Vec::new, aggregator::facts)
}
