//! `#[aggregate]` and `#[table_aggregate]`, each on a struct or on an `impl`.
//!
//! `on_impl` expands either attribute on an `impl`. On a struct, `on_struct` expands `#[aggregate]`
//! and `ranking` expands `#[table_aggregate]`.

mod definition;
mod field_code;
mod fields;
mod methods;
mod on_impl;
mod on_struct;
mod operand;
mod options;
mod projection;
mod ranking;
mod type_checks;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Fields, Item};

pub use self::fields::unretractable_names;
use crate::errors::Errors;
use crate::{duration, unfinished};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AttributeKind {
    Aggregate,
    Table,
}

impl AttributeKind {
    fn name(self) -> &'static str {
        match self {
            Self::Aggregate => "#[aggregate]",
            Self::Table => "#[table_aggregate]",
        }
    }
}

pub fn expand(kind: AttributeKind, options: TokenStream, tokens: TokenStream) -> TokenStream {
    unfinished::with_placeholders(tokens, |tokens| expand_finished(kind, options, tokens))
}

fn expand_finished(kind: AttributeKind, options: TokenStream, tokens: TokenStream) -> TokenStream {
    let errors = &mut Errors::default();
    let expansion = match syn::parse2(tokens.clone()) {
        Ok(Item::Impl(item)) if item.trait_.is_none() => {
            let traits = on_impl::expand(kind, options, &item, errors);
            quote!(#tokens #traits)
        }
        Ok(Item::Struct(mut item)) if matches!(item.fields, Fields::Named(_)) => {
            let traits = match kind {
                AttributeKind::Aggregate => on_struct::expand(options, &mut item, errors),
                AttributeKind::Table => ranking::expand(options, &mut item, errors),
            };
            let traits = duration::replace(traits, errors);
            quote!(#item #traits)
        }
        Ok(_) => {
            let name = kind.name();
            errors.add(
                TokenStream::new(),
                format!("`{name}` goes on a struct with named fields, or on a type's own `impl`"),
            );
            tokens
        }
        // The compiler has a better message for a syntax error.
        Err(_) => tokens,
    };
    quote!(#errors #expansion)
}
