//! The macros of `streamdsl`, which documents and re-exports them.
//!
//! Each macro parses, validates and expands. Mistakes are collected and reported together, beside
//! as much of the expansion as is sound, so that no follow-on errors appear and an editor still has
//! types.
//!
//! `stream` is `stream!`, and `attribute` is `#[aggregate]` and `#[table_aggregate]`. Both use the
//! other modules.

mod arguments;
mod attribute;
mod duration;
mod errors;
mod facts;
mod names;
mod stream;
mod tokens;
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
    attribute::expand(attribute::AttributeKind::Aggregate, options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn table_aggregate(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::AttributeKind::Table, options.into(), item.into()).into()
}
