//! Parses the options in an attribute's parentheses.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Token, Type};

use crate::errors::{Errors, unknown};

#[derive(Default)]
pub struct Options {
    pub input: Option<Type>,
    pub settings: Option<Type>,
    /// The law that an `impl` claims, and the word that claims it.
    pub law: Option<(Law, Ident)>,
    /// Which end of a ranking is kept, and how many rows.
    pub limit: Option<(End, Expr)>,
    /// The field that a ranking sorts by.
    pub by: Option<Ident>,
    /// Whether parsing stopped at a mistake. The later options were not read, so none may be
    /// reported as missing.
    pub is_incomplete: bool,
}

#[derive(Clone, Copy)]
pub enum Law {
    Commutative,
    Invertible,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Top,
    Bottom,
}

impl End {
    /// The option's name, which checkpoints store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Top => "top",
            Self::Bottom => "bottom",
        }
    }
}

impl Options {
    pub fn parse(tokens: TokenStream, allowed: &[&str], errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let list = |input: ParseStream<'_>| {
            while !input.is_empty() {
                options.parse_one(input, allowed)?;
                if !input.is_empty() {
                    input.parse::<Token![,]>()?;
                }
            }
            Ok(())
        };
        options.is_incomplete = errors.ok_or_add(list.parse2(tokens)).is_none();
        options
    }

    fn parse_one(&mut self, input: ParseStream<'_>, allowed: &[&str]) -> syn::Result<()> {
        fn value<T: syn::parse::Parse>(input: ParseStream<'_>) -> syn::Result<T> {
            input.parse::<Token![=]>().and_then(|_| input.parse())
        }

        let word: Ident = input.parse()?;
        let is_repeated = match word.to_string().as_str() {
            name if !allowed.contains(&name) => {
                return Err(syn::Error::new(word.span(), unknown("option", name, allowed)));
            }
            "input" => self.input.replace(value(input)?).is_some(),
            "settings" => self.settings.replace(value(input)?).is_some(),
            "by" => self.by.replace(value(input)?).is_some(),
            "top" => self.limit.replace((End::Top, value(input)?)).is_some(),
            "bottom" => self.limit.replace((End::Bottom, value(input)?)).is_some(),
            "commutative" => self.law.replace((Law::Commutative, word.clone())).is_some(),
            "invertible" => self.law.replace((Law::Invertible, word.clone())).is_some(),
            name => unreachable!("the option `{name}` is allowed, but nothing parses it"),
        };
        if is_repeated {
            Err(syn::Error::new(word.span(), "an earlier option settles this already; remove one"))
        } else {
            Ok(())
        }
    }

    pub fn settings_type(&self) -> TokenStream {
        self.settings
            .as_ref()
            .map_or(quote!(()), |settings| quote!(#settings))
    }
}
