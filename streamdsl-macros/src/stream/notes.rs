//! Tells the builder how each step was written, so that a restore can see that a job has changed. A
//! step's note is a checksum and some facts, and the runtime's `builder::facts` takes it.

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, Pat};

use super::ast::Call;
use super::operators::Note;
use super::shape::Kind;
use crate::facts::{Fact, checksum, register_state_type};

/// The notes of one `stream!`. They are written after its statements, which refer to them by index.
/// Written in place, they would stop an editor's completion, which needs the expansion before a
/// word not to depend on that word.
#[derive(Default)]
pub struct Notes(Vec<TokenStream>);

fn notes_constant() -> Ident {
    Ident::new("__STREAMDSL_NOTES", Span::call_site())
}

impl Notes {
    fn add(&mut self, checksum: u32, facts: &[Fact]) -> TokenStream {
        let (notes_constant, at) = (notes_constant(), self.0.len());
        self.0.push(
            quote!(::streamdsl::builder::Note { checksum: #checksum, facts: &[#(#facts),*] }),
        );
        quote!(&#notes_constant[#at])
    }

    /// The statement that notes a source, and goes before its call.
    pub fn before_source(&mut self, pipeline: &Ident, arguments: &Group) -> TokenStream {
        let note = self.add(checksum(arguments.stream(), None), &[]);
        quote!(#pipeline.__note_source(#note);)
    }

    /// The statement that notes a call on `stream`, and goes before that call. `expanded` holds the
    /// call's rewritten arguments.
    pub fn before(&mut self, call: &Call, stream: &Ident, expanded: &[TokenStream]) -> TokenStream {
        if call.operator.note == Note::Omitted || call.receiver.kind == Kind::Pair {
            return TokenStream::new();
        }
        // A second input has notes of its own.
        let (name, arguments) =
            (&call.name, call.arguments.iter().skip(call.second_input.iter().len()));
        let written = checksum(quote!(#name #(#arguments)*), ignored_name(call));
        let note = self.add(written, &(call.operator.facts)(call));
        // A value of unknown kind may not be a stream. `NotAStream` then supplies a `__note` that
        // does nothing.
        let fallback = (call.receiver.kind == Kind::Unknown).then(|| {
            quote!(
                #[allow(unused_imports)]
                use ::streamdsl::builder::NotAStream as _;
            )
        });
        // With a turbofish, the state may owe its type to the call, which comes later.
        let state_type = (call.operator.state_type)(call, stream, expanded);
        let registered = state_type
            .filter(|_| call.turbofish.is_empty())
            .map(register_state_type);
        quote!({ #fallback #stream.__note(#note); #registered })
    }
}

impl ToTokens for Notes {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (notes_constant, notes) = (notes_constant(), &self.0);
        if !notes.is_empty() {
            tokens.extend(
                quote!(const #notes_constant: &[::streamdsl::builder::Note] = &[#(#notes),*];),
            );
        }
    }
}

/// The name that the call's closure gives its parameter, if the checksum leaves that out.
fn ignored_name(call: &Call) -> Option<&Ident> {
    let [Expr::Closure(closure)] = &call.arguments[..] else { return None };
    let Pat::Ident(parameter) = closure.inputs.first()? else { return None };
    (call.operator.note == Note::WithoutParameterName).then_some(&parameter.ident)
}
