//! Operators that combine records into one of the same type: `reduce` and its ready-made forms.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::OperatorSpec;
use super::functions::{ROW_FUNCTION, ROWS_FUNCTION, emits_rows};
use crate::arguments::field;
use crate::errors::Errors;
use crate::facts::{self, Fact};
use crate::names::local;
use crate::stream::ast::Call;
use crate::stream::builder_call::BuilderCall;
use crate::stream::shape::Kind::{self, Keyed, Stream, Windowed};
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::{self, Form};

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        forms: &[
            Form::new(&[REDUCER]),
            Form::new(&[REDUCER, ROW_FUNCTION]).on(&[Windowed]),
            Form::new(&[REDUCER, ROWS_FUNCTION]).on(&[Windowed]),
        ],
        rewrite: rewrite_reduce,
        type_checks: &[TypeCheck::new(1, |checks| checks.closure(0, "reducer", None))],
        ..OperatorSpec::new("reduce", KINDS)
    },
    REDUCE_APPLY,
    REDUCE_PROCESS,
    SUM,
    MIN,
    OperatorSpec { name: "max", ..MIN },
    MIN_BY,
    OperatorSpec { name: "max_by", ..MIN_BY },
    OperatorSpec { name: "min_by_last", ..MIN_BY },
    OperatorSpec { name: "max_by_last", ..MIN_BY },
];

const KINDS: &[(Kind, Kind)] = &[(Keyed, Stream), (Windowed, Stream)];
const REDUCER: &str = "|so_far, next| ..";
const FIELD_FORMS: &[Form] = &[Form::new(&["field"]), Form::new(&["|record| record.field"])];

const REDUCE_APPLY: OperatorSpec = OperatorSpec {
    type_checks: &[
        TypeCheck::new(2, |checks| check_with_function(checks, quote!(to_row))).on(&[Windowed])
    ],
    ..OperatorSpec::new("reduce_apply", &[(Windowed, Stream)])
};

const REDUCE_PROCESS: OperatorSpec = OperatorSpec {
    type_checks: &[
        TypeCheck::new(2, |checks| check_with_function(checks, quote!(to_rows))).on(&[Windowed])
    ],
    ..OperatorSpec::new("reduce_process", &[(Windowed, Stream)])
};

/// `sum`, `min` and `max` write their result to a field of the record.
const SUM: OperatorSpec = OperatorSpec {
    validate_columns: usage::refuse_quoted_fields,
    forms: FIELD_FORMS,
    validate_closures: refuse_computed_field,
    rewrite: borrow_field_mutably,
    type_checks: &[TypeCheck::new(1, |checks| check_field(checks, "field", "Summable"))],
    facts: |call| selector_fact(call, "field"),
    ..OperatorSpec::new("sum", KINDS)
};

const MIN: OperatorSpec = OperatorSpec {
    name: "min",
    type_checks: &[TypeCheck::new(1, |checks| check_field(checks, "field", "Ordered"))],
    ..SUM
};

/// `min_by` and its like keep the whole record that has the best score.
const MIN_BY: OperatorSpec = OperatorSpec {
    validate_columns: usage::refuse_quoted_fields,
    forms: FIELD_FORMS,
    rewrite: |call, builder| {
        if call.arguments.len() == 1 {
            builder.field_to_closure(0);
        }
    },
    type_checks: &[TypeCheck::new(1, |checks| check_field(checks, "borrowing", "Ordered"))],
    facts: |call| selector_fact(call, "score"),
    ..OperatorSpec::new("min_by", KINDS)
};

fn refuse_computed_field(call: &Call, errors: &mut Errors) {
    usage::refuse_captured_assignments(call, errors);
    if let [Expr::Closure(closure)] = &call.arguments[..]
        && matches!(*closure.body, Expr::Binary(_) | Expr::Cast(_) | Expr::Lit(_) | Expr::Unary(_))
    {
        let name = &call.name;
        errors.add(
            &closure.body,
            format!(
                "`{name}` writes its result to a field of the record, and this is not one; `map` \
                 the value into a field first, or use an `#[aggregate]`"
            ),
        );
    }
}

fn rewrite_reduce(call: &Call, builder: &mut BuilderCall<'_>) {
    if let [_, function] = &call.arguments[..] {
        builder.call_operator(if emits_rows(function) { &REDUCE_PROCESS } else { &REDUCE_APPLY });
    }
}

/// Turns both `x` and `|e| e.x` into `|e| &mut e.x`.
fn borrow_field_mutably(call: &Call, builder: &mut BuilderCall<'_>) {
    let [argument] = &call.arguments[..] else { return };
    let span = argument.span();
    if let Some(field) = field(argument) {
        let record = local("record", span);
        builder.arguments[0] = quote_spanned!(span=> |#record| &mut #record #field);
    } else if let Expr::Closure(closure) = argument
        && matches!(*closure.body, Expr::Field(_) | Expr::Index(_))
    {
        let (mut closure, body) = (closure.clone(), &closure.body);
        *closure.body = Expr::Verbatim(quote_spanned!(span=> &mut #body));
        builder.arguments[0] = closure.into_token_stream();
    }
}

/// `signature` is the probe's method that gives the window function its parameter types.
fn check_with_function(checks: &mut Checks<'_>, signature: TokenStream) {
    let probe = checks.probe();
    checks.closure(0, "reducer", None);
    checks.closure_typed_by(1, quote!(#probe.reduced().#signature), Some("IsData"));
}

/// Checks that the one argument, a field or a closure, gives a type that implements `bound`.
fn check_field(checks: &mut Checks<'_>, signature: &str, bound: &str) {
    if field(&checks.call.arguments[0]).is_some() {
        checks.columns(signature, bound);
    } else {
        checks.closure(0, signature, Some(bound));
    }
}

fn selector_fact(call: &Call, subject: &str) -> Vec<Fact> {
    match &call.arguments[..] {
        [selector] => vec![Fact::new(subject, facts::describe_selector(selector))],
        _ => Vec::new(),
    }
}
