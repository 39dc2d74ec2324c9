//! Operators that run the user's own function on a whole window, or on each record of a key.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::Expr;

use super::OperatorSpec;
use crate::arguments::arity;
use crate::errors::Errors;
use crate::stream::ast::Call;
use crate::stream::shape::Kind::{Keyed, Pair, Stream, Windowed};
use crate::stream::shape::Shape;
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    PROCESS,
    OperatorSpec {
        validate_shape: process_shape,
        forms: &[Form::new(&["function"])],
        unexpected_closure: Some(
            "with no window, `process_with_side` takes a value that implements `ProcessFunction`, \
             and not a closure",
        ),
        type_checks: &[TypeCheck::new(1, check_process_with_side)],
        ..OperatorSpec::new("process_with_side", &[(Keyed, Pair)])
    },
    OperatorSpec {
        forms: &[Form::new(&["|key, window, records| .."]), Form::new(&[RECORDS_TO_ROWS])],
        rewrite: |call, builder| {
            if matches!(&call.arguments[..], [function] if emits_rows(function)) {
                builder.call_operator(&PROCESS);
            }
        },
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "all_to_row", Some("IsData")))],
        ..OperatorSpec::new("apply", &[(Windowed, Stream)])
    },
];

const PROCESS: OperatorSpec = OperatorSpec {
    validate_shape: process_shape,
    forms: &[Form::new(&["function"]).on(&[Keyed]), Form::new(&[RECORDS_TO_ROWS]).on(&[Windowed])],
    unexpected_closure: Some(
        "with no window, `process` takes a value that implements `ProcessFunction`, and not a closure",
    ),
    type_checks: &[
        TypeCheck::new(1, |checks| check_process_function(checks, "process")).on(&[Keyed]),
        TypeCheck::new(1, |checks| checks.closure(0, "all_to_rows", Some("IsData")))
            .on(&[Windowed]),
    ],
    state_type: process_state_type,
    ..OperatorSpec::new("process", &[(Keyed, Stream), (Windowed, Stream)])
};

const RECORDS_TO_ROWS: &str = "|key, firing, records, out| ..";
/// The window function that makes one row of an aggregate's or a reducer's result.
pub const ROW_FUNCTION: &str = "|key, window, result| ..";
/// The window function that makes any number of rows of such a result.
pub const ROWS_FUNCTION: &str = "|key, firing, result, out| ..";

/// Whether a window function emits its rows through a fourth parameter, and does not return one.
pub fn emits_rows(function: &Expr) -> bool {
    arity(function) == Some(4)
}

/// A process function can make windows of its own, and its timers give new timestamps.
fn process_shape(call: &Call, output: &mut Shape, _: &mut Errors) {
    output.is_unwindowed = false;
    output.has_session_timestamps &= call.receiver.kind != Keyed;
}

fn check_process_function(checks: &mut Checks<'_>, probe_method: &str) {
    let (function, claim) = (checks.bind(0), checks.probe_method(probe_method));
    checks.require("ProcessFunction", checks.at(0), quote!(#claim(&#function)));
}

/// The output passes the claim too, which ties the claim's open side type to the side stream's.
fn check_process_with_side(checks: &mut Checks<'_>) {
    check_process_function(checks, "process_with_side");
    let claim = checks.at(0).claim_variable();
    checks.wrap_output(move |streams| quote!(#claim.with_side(#streams)));
}

/// The type check has put the function in a variable, so it is not evaluated twice here.
fn process_state_type(
    call: &Call,
    stream: &Ident,
    arguments: &[TokenStream],
) -> Option<TokenStream> {
    let [function] = arguments else { return None };
    (call.receiver.kind == Keyed).then(|| quote!(#stream.__state_type(&#function)))
}
