//! The variables and paths of generated code, each with the span that errors should point at.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

/// A hygienic variable, which the user's code cannot see. Two with the same name are one variable,
/// whatever their spans.
pub fn local(name: &str, span: Span) -> Ident {
    Ident::new(name, Span::mixed_site().located_at(span))
}

/// A variable that errors can point at. For an error about a hygienic variable, rustc underlines
/// the whole macro call. The prefix keeps the name apart from the user's own.
pub fn unhygienic_local(name: &str, span: Span) -> Ident {
    Ident::new(&format!("__streamdsl_{name}"), span)
}

/// The path of the hidden module that holds the runtime's helpers for generated code.
pub fn private(span: Span) -> TokenStream {
    quote_spanned!(span=> ::streamdsl::__private)
}
