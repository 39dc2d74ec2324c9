//! The variables and paths that generated code uses, each with the span that errors should point at.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

/// A local variable that the user's code cannot see, reported at `span`.
pub fn local(name: &str, span: Span) -> Ident {
    Ident::new(name, Span::mixed_site().located_at(span))
}

/// A local variable that errors can point at. For a hygienic one, rustc blames the whole macro call.
pub fn unhygienic_local(name: &str, span: Span) -> Ident {
    Ident::new(&format!("__streamdsl_{name}"), span)
}

/// The module that generated code takes everything from, reported at `span`.
pub fn private(span: Span) -> TokenStream {
    quote_spanned!(span=> ::streamdsl::__private)
}
