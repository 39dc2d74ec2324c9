//! Operators that use state to pass some records and drop the rest.

use quote::quote;

use super::OperatorSpec;
use crate::arguments::field;
use crate::errors::Errors;
use crate::facts::{self, Fact};
use crate::stream::ast::Call;
use crate::stream::builder_call::BuilderCall;
use crate::stream::shape::Kind::{Keyed, Stream, Unknown};
use crate::stream::shape::{Origin, Shape};
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::{self, Form};

pub const OPERATORS: &[OperatorSpec] = &[
    // `top_n` takes repeated firings, since it ranks only the last of each window.
    OperatorSpec {
        validate_literals: |call, literals| {
            if let [rows, _] = &call.arguments[..] {
                literals.count(rows, "number of rows");
            }
        },
        origin: Some(Origin::WithLateRecords),
        validate_shape: require_common_windows,
        validate_columns: usage::refuse_quoted_fields,
        forms: &[Form::new(&["10", "field"]), Form::new(&["10", "|row| .."])],
        rewrite: |call, builder| {
            if call.arguments.len() == 2 {
                builder.field_to_closure(1);
            }
        },
        type_checks: &[TypeCheck::new(2, check_top_n)],
        facts: |call| match &call.arguments[..] {
            [_, score] => vec![Fact::new("score", facts::describe_selector(score))],
            _ => Vec::new(),
        },
        ..OperatorSpec::new("top_n", &[(Stream, Stream)])
    },
    OperatorSpec {
        validate_literals: |call, literals| {
            if let [_, limit] = &call.arguments[..] {
                literals.duration(limit, "time limit", 1);
            }
        },
        origin: Some(Origin::WithLateRecords),
        validate_columns: usage::refuse_quoted_fields,
        forms: &[Form::new(&["field", "10min"]), Form::new(&["|record| ..", "10min"])],
        rewrite: |call, builder| {
            if call.arguments.len() == 2 {
                builder.field_to_closure(0);
            }
        },
        needs_single_firings_on: &[Stream, Unknown],
        type_checks: &[TypeCheck::new(2, check_distinct_by)],
        facts: |call| match &call.arguments[..] {
            [key, ..] => vec![Fact::new("key", facts::describe_selector(key))],
            _ => Vec::new(),
        },
        ..OperatorSpec::new("distinct_by", &[(Stream, Stream)])
    },
    OperatorSpec {
        forms: &[
            Form::new(&["5.0", "euclidean(fields(x, y))"]),
            Form::new(&["5.0", "|old, new| .."]),
            Form::new(&["5.0", "euclidean(fields(x, y))", "TimeToLive::event_time(1h)"]),
            Form::new(&["5.0", "|old, new| ..", "TimeToLive::event_time(1h)"]),
        ],
        rewrite: rewrite_deadband,
        type_checks: DEADBAND_CHECKS,
        ..OperatorSpec::new("deadband", &[(Keyed, Stream)])
    },
    EXPIRING_DEADBAND,
];

const EXPIRING_DEADBAND: OperatorSpec = OperatorSpec {
    type_checks: DEADBAND_CHECKS,
    ..OperatorSpec::new("expiring_deadband", &[(Keyed, Stream)])
};

const DEADBAND_CHECKS: &[TypeCheck] =
    &[TypeCheck::new(2, check_delta_function), TypeCheck::new(3, check_delta_function)];

fn require_common_windows(call: &Call, output: &mut Shape, errors: &mut Errors) {
    if output.kind != Stream {
        return;
    }
    if output.is_unwindowed {
        errors.add(
            &call.name,
            "`top_n` ranks the rows of each window, and there is no window before it; for a \
             running ranking, use `#[table_aggregate]`",
        );
    } else if output.has_session_timestamps {
        errors.add(
            &call.name,
            "each key's sessions end at times of their own, so `top_n` would rank each alone; \
             rank them in a common window, with `window_all(..)` and `flat_aggregate`",
        );
    }
}

fn rewrite_deadband(call: &Call, builder: &mut BuilderCall<'_>) {
    if let [_threshold, _function, time_to_live @ ..] = &call.arguments[..] {
        builder.rewrite_constructor(1);
        if !time_to_live.is_empty() {
            builder.call_operator(&EXPIRING_DEADBAND);
        }
    }
}

fn check_top_n(checks: &mut Checks<'_>) {
    checks.stream("HasTime", "timed");
    checks.stream("IsData", "record");
    checks.stream("Rankable", "record");
    check_selector(checks, 1, "Ordered");
}

fn check_distinct_by(checks: &mut Checks<'_>) {
    checks.stream("HasTime", "timed");
    checks.stream("IsData", "record");
    check_selector(checks, 0, "IsKey");
}

/// Checks that the field or the closure at `index` gives a type that implements `bound`.
fn check_selector(checks: &mut Checks<'_>, index: usize, bound: &str) {
    if field(&checks.call.arguments[index]).is_some() {
        checks.generated_closure(index, "borrowing", bound, checks.at(index));
    } else {
        checks.closure(index, "borrowing", Some(bound));
    }
}

fn check_delta_function(checks: &mut Checks<'_>) {
    let (probe, function) = (checks.probe(), checks.bind(1));
    checks.require("Measures", checks.at(1), quote!(#probe.for_records(&#function)));
}
