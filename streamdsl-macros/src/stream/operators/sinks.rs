//! Operators that end a stream.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::OperatorSpec;
use crate::arguments::{arity, callee};
use crate::stream::ast::Call;
use crate::stream::builder_call::BuilderCall;
use crate::stream::shape::Kind::{Stream, Sunk, Table};
use crate::stream::type_checks::{Checks, TypeCheck};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        forms: &[Form::new(&["csv(path)"])],
        unexpected_closure: Some("a closure is not a sink; use `for_each`"),
        rewrite: rewrite_sink,
        type_checks: &[
            TypeCheck::new(1, check_sink).on(&[Stream]),
            TypeCheck::new(1, check_table_sink).on(&[Table]),
        ],
        ..OperatorSpec::new("sink", &[(Stream, Sunk), (Table, Sunk)])
    },
    OperatorSpec {
        forms: &[Form::NO_ARGUMENTS],
        type_checks: &[TypeCheck::new(0, |checks| checks.stream("Printable", "record"))],
        ..OperatorSpec::new("print", &[(Stream, Sunk)])
    },
    OperatorSpec {
        forms: &[Form::new(&["&mut rows"])],
        ..OperatorSpec::new("collect", &[(Stream, Sunk)])
    },
    OperatorSpec {
        forms: &[Form::RECORD_CLOSURE],
        // One worker at a time calls the closure, so it may change what it captures.
        validate_closures: |_, _| {},
        ..OperatorSpec::new("for_each", &[(Stream, Sunk)])
    },
    OperatorSpec {
        validate_closures: |_, _| {},
        ..OperatorSpec::new("try_for_each", &[(Stream, Sunk)])
    },
    OperatorSpec::new("fold", &[(Stream, Sunk)]),
];

fn rewrite_sink(call: &Call, builder: &mut BuilderCall<'_>) {
    if let [sink] = &call.arguments[..]
        && let Some(sink) = type_kafka_closures(sink, builder)
    {
        builder.arguments[0] = sink;
    }
}

/// For a chain of methods on `kafka_sink(..)`, gives each closure the record as its parameter type.
/// rustc could not infer that type, since the sink is built before it meets the stream.
fn type_kafka_closures(sink: &Expr, builder: &mut BuilderCall<'_>) -> Option<TokenStream> {
    let Expr::MethodCall(method) = sink else {
        callee(sink).filter(|(name, _)| name == "kafka_sink")?;
        builder.uses_witness = true;
        return Some(quote!(#sink));
    };
    let mut method = method.clone();
    *method.receiver = Expr::Verbatim(type_kafka_closures(&method.receiver, builder)?);
    let (witness, _) = builder.witness_and_errors();
    for closure in method.args.iter_mut().filter(|argument| arity(argument) == Some(1)) {
        *closure = Expr::Verbatim(quote_spanned!(closure.span()=> #witness.unary(#closure)));
    }
    Some(method.into_token_stream())
}

fn check_sink(checks: &mut Checks<'_>) {
    let (probe, sink) = (checks.probe(), checks.bind(0));
    checks.require("IntoSink", checks.at(0), quote!(#probe.sink(&#sink)));
}

fn check_table_sink(checks: &mut Checks<'_>) {
    let (probe, sink) = (checks.probe(), checks.bind(0));
    checks.require("IntoTableSink", checks.at(0), quote!(#probe.for_records(&#sink)));
}
