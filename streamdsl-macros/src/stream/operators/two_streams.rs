//! Operators whose first argument is a second stream: unions, joins and lookups.

use proc_macro2::TokenStream;
use quote::quote;

use super::OperatorSpec;
use crate::stream::ast::Call;
use crate::stream::builder_call::BuilderCall;
use crate::stream::literals::Literals;
use crate::stream::shape::Kind::{Keyed, Stream};
use crate::stream::shape::Origin;
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    UNION,
    OperatorSpec { name: "followed_by", ..UNION },
    OperatorSpec {
        second_input: Some(Keyed),
        origin: Some(Origin::Stateless),
        forms: &[Form::new(&["other"])],
        type_checks: &[TypeCheck::new(1, |checks| _ = check_keyed_inputs(checks))],
        ..OperatorSpec::new("connect", &[(Keyed, Keyed)])
    },
    OperatorSpec {
        second_input: Some(Keyed),
        validate_literals: validate_join_windows,
        origin: Some(Origin::WithLateRecords),
        validate_shape: |_, output, _| output.has_session_timestamps = false,
        forms: &[Form::new(&["other", "tumbling(1min)", "|key, window, left, right| .."])],
        rewrite: rewrite_join_windows,
        type_checks: &[TypeCheck::new(3, check_window_join)],
        ..OperatorSpec::new("window_join", &[(Keyed, Stream)])
    },
    INTERVAL_JOIN,
    OperatorSpec {
        name: "left_interval_join",
        type_checks: &[TypeCheck::new(3, |checks| check_timed_join(checks, 2, quote!(outer_pair)))],
        ..INTERVAL_JOIN
    },
    OperatorSpec {
        name: "right_interval_join",
        type_checks: &[TypeCheck::new(3, |checks| {
            check_timed_join(checks, 2, quote!(right_outer_pair))
        })],
        ..INTERVAL_JOIN
    },
    OperatorSpec {
        name: "full_interval_join",
        type_checks: &[TypeCheck::new(3, |checks| {
            check_timed_join(checks, 2, quote!(full_outer_pair))
        })],
        ..INTERVAL_JOIN
    },
    TEMPORAL_JOIN,
    OperatorSpec {
        name: "left_temporal_join",
        origin: Some(Origin::WithLateRecords),
        type_checks: &[TypeCheck::new(2, |checks| check_timed_join(checks, 1, quote!(outer_pair)))],
        ..TEMPORAL_JOIN
    },
    LOOKUP,
    OperatorSpec {
        name: "lookup_with_deletes",
        type_checks: &[TypeCheck::new(2, |checks| _ = check_keyed_inputs(checks))],
        ..LOOKUP
    },
];

const UNION: OperatorSpec = OperatorSpec {
    second_input: Some(Stream),
    forms: &[Form::new(&["other"])],
    type_checks: &[TypeCheck::new(1, check_union)],
    ..OperatorSpec::new("union", &[(Stream, Stream)])
};

const INTERVAL_JOIN: OperatorSpec = OperatorSpec {
    second_input: Some(Keyed),
    validate_literals: validate_interval,
    origin: Some(Origin::WithLateRecords),
    forms: &[Form::new(&["other", "0s..=1min", "|left, right| .."])],
    type_checks: &[TypeCheck::new(3, |checks| check_timed_join(checks, 2, quote!(pair)))],
    ..OperatorSpec::new("interval_join", &[(Keyed, Stream)])
};

const TEMPORAL_JOIN: OperatorSpec = OperatorSpec {
    second_input: Some(Keyed),
    origin: Some(Origin::WithLateRecordsAndMisses),
    forms: &[Form::new(&["versions", "|record, version| .."])],
    type_checks: &[TypeCheck::new(2, |checks| check_timed_join(checks, 1, quote!(pair)))],
    ..OperatorSpec::new("temporal_join", &[(Keyed, Stream)])
};

const LOOKUP: OperatorSpec = OperatorSpec {
    second_input: Some(Keyed),
    origin: Some(Origin::Lookup),
    forms: &[Form::new(&["table", "|record, entry| .."])],
    // A lookup keeps nothing of its stream, and only the latest entry of its table.
    needs_single_firings_on: &[],
    type_checks: &[TypeCheck::new(2, check_lookup)],
    ..OperatorSpec::new("lookup", &[(Keyed, Stream)])
};

fn validate_join_windows(call: &Call, literals: &mut Literals<'_>) {
    if let [_, assigner, _] = &call.arguments[..] {
        literals.constructor(assigner);
    }
}

fn validate_interval(call: &Call, literals: &mut Literals<'_>) {
    if let [_, interval, _] = &call.arguments[..] {
        literals.interval(interval);
    }
}

fn rewrite_join_windows(call: &Call, builder: &mut BuilderCall<'_>) {
    if call.arguments.len() == 3 {
        builder.rewrite_constructor(1);
    }
}

/// Checks that two keyed inputs can meet, and gives the expression that probes both. `None` if the
/// second input is not written as a chain, and so may be a value of any type.
fn check_keyed_inputs(checks: &mut Checks<'_>) -> Option<TokenStream> {
    let call = checks.call;
    call.second_input.as_ref()?;
    let (probe, other, at) = (checks.probe(), checks.bind(0), checks.at(0));
    let both = quote!(#probe.with(&#other.probe()));
    checks.require("SameKeys", at, quote!(#both.keys()));
    if call.needs_single_firings() {
        checks.require("FiresOnce", at, quote!(#other.probe().marker()));
    }
    Some(both)
}

fn check_union(checks: &mut Checks<'_>) {
    if checks.call.second_input.is_none() {
        return;
    }
    let (probe, other, at) = (checks.probe(), checks.bind(0), checks.at(0));
    let both = quote!(#probe.with(&#other.probe()));
    checks.stream("IsData", "record");
    checks.require("SameRecords", at, quote!(#both.records()));
    checks.require("SameTime", at, quote!(#both.times()));
}

fn check_window_join(checks: &mut Checks<'_>) {
    let Some(both) = check_keyed_inputs(checks) else { return };
    checks.require("SameTime", checks.at(0), quote!(#both.times()));
    let (assigner, at) = (checks.bind(1), checks.at(1));
    checks.require("Assigner", at, quote!(#both.joined().for_records(&#assigner)));
    checks.require("Provides", at, quote!(#both.joined().time(&#assigner)));
    checks.closure_typed_by(2, quote!(#both.in_windows(&#assigner).pair), Some("IsData"));
}

/// `signature` is the probe's method that gives parameter types to the argument at `closure`.
fn check_timed_join(checks: &mut Checks<'_>, closure: usize, signature: TokenStream) {
    let Some(both) = check_keyed_inputs(checks) else { return };
    checks.stream("HasTime", "timed");
    checks.require("SameTime", checks.at(0), quote!(#both.times()));
    checks.closure_typed_by(closure, quote!(#both.#signature), Some("IsData"));
}

fn check_lookup(checks: &mut Checks<'_>) {
    let Some(both) = check_keyed_inputs(checks) else { return };
    checks.closure_typed_by(1, quote!(#both.found), Some("IsData"));
}
