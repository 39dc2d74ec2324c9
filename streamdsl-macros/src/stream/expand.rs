//! Writes the builder calls, source first, with the user's own tokens and spans.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::arguments::{arity, field, named};
use super::ast::{Binding, Call, Chain, Head, Program, Statement};
use super::columns::{self, Reader};
use super::notes::Notes;
use super::operators::Kind;
use super::{checks, nested};
use crate::errors::Errors;
use crate::{blamed, local};

pub fn program(program: &Program, errors: &mut Errors) -> TokenStream {
    let pipeline = local("pipeline", Span::call_site());
    let notes = &mut Notes::default();
    let statements = block(&program.statements, &program.bindings, notes, errors);
    quote! {
        let #pipeline = ::streamdsl::builder::Pipeline::new();
        #statements
        #notes
        #pipeline.build()
    }
}

fn block(
    statements: &[Statement],
    bindings: &[Binding],
    notes: &mut Notes,
    errors: &mut Errors,
) -> TokenStream {
    let mut tokens = TokenStream::new();
    for statement in statements {
        match statement {
            Statement::Chain(this) => tokens.extend(chain(this, bindings, notes, errors)),
            Statement::Rust(rust) => rust.to_tokens(&mut tokens),
            Statement::Control(parts) => {
                for (before, body) in parts {
                    let statements = block(&body.statements, bindings, notes, errors);
                    tokens.extend(quote_spanned!(body.span=> #before { #statements }));
                }
            }
        }
    }
    tokens
}

/// The statements that build a chain, and the expression that ends it.
fn steps(
    chain: &Chain,
    bindings: &[Binding],
    notes: &mut Notes,
    errors: &mut Errors,
) -> Option<(TokenStream, TokenStream)> {
    // Each step has its own `let`, so that the witness of its record type can be taken first.
    let mut steps = TokenStream::new();
    let mut value = match &chain.head {
        Head::Source(word, arguments) => {
            let pipeline = local("pipeline", word.span());
            steps.extend(notes.before_source(&pipeline, arguments));
            checks::source(&pipeline, word, arguments)
        }
        Head::Name(_, id) if bindings[*id].shape.is_none() => return None,
        Head::Name(_, id) if bindings[*id].uses > 1 => {
            // At the declaration, so that rustc gives one error for all the uses.
            let declared = &bindings[*id].name;
            quote_spanned! {declared.span()=>
                <::streamdsl::builder::Pipeline<'_> as ::streamdsl::__private::checks::Shared<_>>::branch(&#declared)
            }
        }
        Head::Name(name, _) => name.to_token_stream(),
    };
    for this in &chain.calls {
        let span = this.name.span();
        let (stream, witness) = (blamed("stream", span), local("witness", span));
        let (method, mut arguments, needs_witness) = call(this, &witness, errors);
        if let Some((steps, value)) = this
            .other
            .as_ref()
            .and_then(|other| self::steps(other, bindings, notes, errors))
        {
            arguments[0] = if steps.is_empty() { value } else { quote!({ #steps #value }) };
        }
        steps.extend(quote!(let #stream = #value;));
        if needs_witness {
            steps.extend(quote!(#[allow(unused_variables)] let #witness = #stream.witness();));
        }
        steps.extend(checks::before(this, &method, &stream, &mut arguments));
        steps.extend(notes.before(this, &stream, &arguments));
        let (turbofish, arguments) =
            (&this.turbofish, quote_spanned!(this.parentheses=> (#(#arguments),*)));
        value = if this.receiver.kind == Kind::Pair {
            // Both streams are of one operator, so either can take its `id`.
            quote_spanned!(span=> (#stream.0.#method #arguments, #stream.1))
        } else {
            quote_spanned!(span=> #stream.#method #turbofish #arguments)
        };
        value = checks::after(this, value);
    }
    if !chain.is_broken {
        chain.trailing.to_tokens(&mut value);
    }
    Some((steps, value))
}

fn chain(
    chain: &Chain,
    bindings: &[Binding],
    notes: &mut Notes,
    errors: &mut Errors,
) -> TokenStream {
    let Some((steps, mut value)) = steps(chain, bindings, notes, errors) else {
        return TokenStream::new();
    };
    if chain.is_broken {
        return quote!({ #steps let _ = #value; });
    }
    match &chain.pattern {
        Some((pattern, names)) => {
            if let [only] = names[..]
                && bindings[only].uses > 1
                && bindings[only].shape.is_some()
            {
                value.extend(quote_spanned!(pattern.span()=> .boxed()));
            }
            quote!(let #pattern = { #steps #value };)
        }
        None => quote!({ #steps #value; }),
    }
}

/// The builder's method, its arguments, and whether those use the witness.
fn call(call: &Call, witness: &Ident, errors: &mut Errors) -> (Ident, Vec<TokenStream>, bool) {
    let (name, receiver) = (call.name.to_string(), &call.receiver);
    let method = |name: &str| Ident::new(name, call.name.span());
    let with_function = |function| match arity(function) {
        Some(4) => method(&format!("{name}_process")),
        _ => method(&format!("{name}_apply")),
    };
    match (name.as_str(), &call.arguments[..]) {
        ("window" | "window_all" | "trigger" | "evictor", [argument]) => {
            (method(&name), vec![nested::rewrite(argument, witness, errors)], true)
        }
        ("window_join", [other, assigner, row]) => {
            let assigner = nested::rewrite(assigner, witness, errors);
            (method(&name), vec![quote!(#other), assigner, quote!(#row)], true)
        }
        ("deadband", [threshold, function, life @ ..]) => {
            let arguments = [quote!(#threshold), nested::rewrite(function, witness, errors)];
            let arguments = arguments.into_iter().chain(life.iter().map(|life| quote!(#life)));
            (
                method(if life.is_empty() { &name } else { "expiring_deadband" }),
                arguments.collect(),
                true,
            )
        }
        ("top_n", [n, score]) if field(score).is_some() => {
            (method(&name), vec![quote!(#n), Reader::new(witness).tuple([score], errors)], true)
        }
        ("distinct_by", [key, limit]) if field(key).is_some() => {
            (method(&name), vec![Reader::new(witness).tuple([key], errors), quote!(#limit)], true)
        }
        ("event_time", [time, watermarks, skew]) => {
            let skew = named(skew).map_or(skew, |(_, skew)| skew);
            (
                method("event_time_with_skew"),
                vec![quote!(#time), quote!(#watermarks), quote!(#skew)],
                false,
            )
        }
        ("sink", [sink]) if let Some(sink) = nested::kafka_sink(sink, witness) => {
            (method(&name), vec![sink], true)
        }
        ("count_window", [size, every]) => {
            let every = named(every).map_or(every, |(_, every)| every);
            (method("sliding_count_window"), vec![quote!(#size), quote!(#every)], false)
        }
        ("aggregate" | "flat_aggregate", [aggregate]) if let Some(keys) = &receiver.group => {
            let (aggregate, names) = columns::without_names(aggregate);
            let row = columns::result_row(receiver, keys, names, aggregate.span(), errors);
            let is_apply = name == "aggregate" && receiver.kind == Kind::Windowed;
            let aggregate = columns::aggregator(aggregate, witness, errors);
            (method(if is_apply { "aggregate_apply" } else { &name }), vec![aggregate, row], true)
        }
        (
            "aggregate" | "flat_aggregate" | "aggregate_apply" | "aggregate_process",
            [aggregate, rest @ ..],
        ) => {
            let (aggregate, names) = columns::without_names(aggregate);
            if names.is_some()
                || (rest.is_empty() && (name == "flat_aggregate" || receiver.kind == Kind::Grouped))
            {
                errors.add(&call.name, "a table's columns need a key with names: `group_by(id)` or `group_by(name = |row| ..)`");
            }
            let method = match rest {
                [function] if name == "aggregate" && receiver.kind != Kind::Grouped => {
                    with_function(function)
                }
                _ => method(&name),
            };
            let aggregate = columns::aggregator(aggregate, witness, errors);
            (
                method,
                std::iter::once(aggregate)
                    .chain(rest.iter().map(ToTokens::to_token_stream))
                    .collect(),
                true,
            )
        }
        ("reduce", [reduce, function]) => {
            (with_function(function), vec![quote!(#reduce), quote!(#function)], false)
        }
        ("apply", [function]) if arity(function) == Some(4) => {
            (method("process"), vec![quote!(#function)], false)
        }
        ("sum" | "min" | "max", [argument]) => {
            (method(&name), vec![field_to_change(argument)], false)
        }
        ("min_by" | "max_by" | "min_by_last" | "max_by_last", [column])
            if field(column).is_some() =>
        {
            (method(&name), vec![Reader::new(witness).tuple([column], errors)], true)
        }
        ("group_by" | "to_upsert_stream", columns) => {
            (method(&name), vec![Reader::new(witness).tuple(columns, errors)], true)
        }
        ("key_by", [column]) if let Some(field) = field(column) => {
            let row = local("row", column.span());
            (
                method("key_by_field"),
                vec![quote_spanned!(column.span()=> |#row| &#row #field)],
                false,
            )
        }
        ("key_by", columns) if columns.len() > 1 => {
            (method(&name), vec![Reader::new(witness).tuple(columns, errors)], true)
        }
        ("materialize", [view, columns @ ..]) => {
            (method(&name), vec![quote!(#view), Reader::new(witness).tuple(columns, errors)], true)
        }
        ("select", columns) => {
            (method("map"), vec![Reader::new(witness).select(columns, errors)], true)
        }
        (_, arguments) => {
            (call.name.clone(), arguments.iter().map(ToTokens::to_token_stream).collect(), false)
        }
    }
}

/// `sum`, `min` and `max` write to their field, which may be given as `x` or as `|e| e.x`.
fn field_to_change(argument: &Expr) -> TokenStream {
    let span = argument.span();
    match (argument, field(argument)) {
        (_, Some(field)) => {
            let record = local("record", span);
            quote_spanned!(span=> |#record| &mut #record #field)
        }
        (Expr::Closure(closure), _) if matches!(*closure.body, Expr::Field(_) | Expr::Index(_)) => {
            let (mut closure, body) = (closure.clone(), &closure.body);
            *closure.body = Expr::Verbatim(quote_spanned!(span=> &mut #body));
            closure.into_token_stream()
        }
        _ => argument.to_token_stream(),
    }
}
