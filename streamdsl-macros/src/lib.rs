//! The macros of `streamdsl`, which documents and re-exports them.
//!
//! Each parses, validates and expands. Mistakes are collected and reported together, beside as much
//! of the expansion as is sound, so that no follow-on errors appear and an editor still has types.

mod attribute;
mod duration;
mod errors;
mod facts;
mod stream;
mod unfinished;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro]
pub fn stream(input: TokenStream) -> TokenStream {
    stream::stream(input.into()).into()
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn aggregate(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Flavor::Aggregate, options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn table_aggregate(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Flavor::Table, options.into(), item.into()).into()
}

/// A local variable that the user's code cannot see, reported at `span`.
fn local(name: &str, span: proc_macro2::Span) -> proc_macro2::Ident {
    proc_macro2::Ident::new(name, proc_macro2::Span::mixed_site().located_at(span))
}

/// A local variable that errors can point at. For a hygienic one, rustc blames the whole macro call.
fn blamed(name: &str, span: proc_macro2::Span) -> proc_macro2::Ident {
    proc_macro2::Ident::new(&format!("__streamdsl_{name}"), span)
}

/// The module that generated code takes everything from, reported at `span`.
fn private(span: proc_macro2::Span) -> proc_macro2::TokenStream {
    quote::quote_spanned!(span=> ::streamdsl::__private)
}
