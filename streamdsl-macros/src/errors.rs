//! Collects a macro's errors, and words those for a misspelt name.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;

/// The mistakes found so far. As tokens, they are one `compile_error!` each.
#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    pub fn add(&mut self, at: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(at, message));
    }

    pub fn ok_or_add<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    pub fn last(&self) -> Option<TokenStream> {
        self.0.last().map(syn::Error::to_compile_error)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}

/// The known word that `word` is most likely a misspelling of, if any is close enough.
pub fn nearest<'w>(word: &str, known: impl IntoIterator<Item = &'w str>) -> Option<&'w str> {
    let distances = known
        .into_iter()
        .map(|known| (strsim::damerau_levenshtein(word, known), known));
    let (distance, known) = distances.min_by_key(|&(distance, _)| distance)?;
    (distance <= word.len().div_ceil(3).min(2)).then_some(known)
}

/// The error for a `word` that is not among the `known` ones. `kind` is a noun, such as "option".
pub fn unknown(kind: &str, word: &str, known: &[&str]) -> String {
    match (nearest(word, known.iter().copied()), known) {
        (Some(meant), _) => format!("unknown {kind} `{word}`; did you mean `{meant}`?"),
        (None, []) => format!("unknown {kind} `{word}`; there are none here"),
        (None, _) => format!("unknown {kind} `{word}`; use `{}`", known.join("`, `")),
    }
}
