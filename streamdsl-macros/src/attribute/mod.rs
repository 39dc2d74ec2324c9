//! `#[aggregate]` and `#[table_aggregate]`, each on a struct or on an `impl`.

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

use crate::errors::Errors;
use crate::{duration, unfinished};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    Aggregate,
    Table,
}

impl Flavor {
    fn name(self) -> &'static str {
        match self {
            Self::Aggregate => "#[aggregate]",
            Self::Table => "#[table_aggregate]",
        }
    }
}

pub fn expand(flavor: Flavor, options: TokenStream, tokens: TokenStream) -> TokenStream {
    unfinished::around(tokens, |tokens| finished(flavor, options, tokens))
}

fn finished(flavor: Flavor, options: TokenStream, tokens: TokenStream) -> TokenStream {
    let errors = &mut Errors::default();
    let expansion = match syn::parse2(tokens.clone()) {
        Ok(Item::Impl(item)) if item.trait_.is_none() => {
            let traits = on_impl::expand(flavor, options, &item, errors);
            quote!(#tokens #traits)
        }
        Ok(Item::Struct(mut item)) if matches!(item.fields, Fields::Named(_)) => {
            let traits = match flavor {
                Flavor::Aggregate => on_struct::expand(options, &mut item, errors),
                Flavor::Table => ranking::expand(options, &mut item, errors),
            };
            let traits = duration::replace(traits, errors);
            quote!(#item #traits)
        }
        Ok(_) => {
            let name = flavor.name();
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
