//! Writes the builder calls, with the user's own tokens and spans. Each chain is built from its
//! source on, so that rustc knows a record's type before it meets a closure of that record.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

use super::ast::{Binding, Chain, Head, Program, Statement};
use super::builder_call::BuilderCall;
use super::notes::Notes;
use super::shape::Kind;
use super::type_checks;
use crate::errors::Errors;
use crate::names::{local, unhygienic_local};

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

/// The statements that build a chain, and the expression that ends it. `None` if the chain starts
/// from a named stream that has a mistake.
fn steps(
    chain: &Chain,
    bindings: &[Binding],
    notes: &mut Notes,
    errors: &mut Errors,
) -> Option<(TokenStream, TokenStream)> {
    // Each step has its own `let`, so that its witness and its probe can be taken before the next
    // call.
    let mut steps = TokenStream::new();
    let mut value = match &chain.head {
        Head::Source(word, arguments) => {
            let pipeline = local("pipeline", word.span());
            steps.extend(notes.before_source(&pipeline, arguments));
            type_checks::source(&pipeline, word, arguments)
        }
        Head::Name(_, id) if bindings[*id].shape.is_none() => return None,
        Head::Name(_, id) if bindings[*id].uses > 1 => {
            // The span is the declaration's, so that rustc gives one error for all the uses of a
            // stream that cannot be shared.
            let declared = &bindings[*id].name;
            quote_spanned! {declared.span()=>
                <::streamdsl::builder::Pipeline<'_> as ::streamdsl::__private::checks::Shared<_>>::branch(&#declared)
            }
        }
        Head::Name(name, _) => name.to_token_stream(),
    };
    let mut calls = Vec::from_iter(&chain.calls);
    // A builder's sink gives nothing back, so the `id` after a sink is given before it.
    if let [.., sink, id] = &mut calls[..]
        && id.receiver.kind == Kind::Sunk
        && id.operator.takes_id
    {
        std::mem::swap(sink, id);
    }
    for call in calls {
        let span = call.name.span();
        let (stream, witness) = (unhygienic_local("stream", span), local("witness", span));
        let BuilderCall { method, mut arguments, type_checks: checks, uses_witness, .. } =
            BuilderCall::new(call, &witness, errors);
        if let Some((steps, value)) = call
            .second_input
            .as_ref()
            .and_then(|second_input| self::steps(second_input, bindings, notes, errors))
        {
            arguments[0] = if steps.is_empty() { value } else { quote!({ #steps #value }) };
        }
        // Clippy follows a plain `let` back to its value at each mention, which over a long chain takes exponential
        // time. It stops at a pattern.
        steps.extend(quote!(let (#stream,) = (#value,);));
        if uses_witness {
            steps.extend(quote!(#[allow(unused_variables)] let #witness = #stream.witness();));
        }
        let checked = type_checks::operator(call, checks, &stream, &mut arguments);
        steps.extend(checked.statements);
        steps.extend(notes.before(call, &stream, &arguments));
        let (turbofish, arguments) =
            (&call.turbofish, quote_spanned!(call.parentheses=> (#(#arguments),*)));
        value = if call.receiver.kind == Kind::Pair {
            // Only `id` takes a pair. Both streams come from one operator, so the main stream takes
            // the id for both.
            quote_spanned!(span=> (#stream.0.#method #arguments, #stream.1))
        } else {
            quote_spanned!(span=> #stream.#method #turbofish #arguments)
        };
        value = (checked.wrap_output)(value);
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
