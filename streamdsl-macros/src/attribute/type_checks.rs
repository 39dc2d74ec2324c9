//! Checks a type once, where the user wrote it, before generated code needs its traits many times.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Generics, Type};

use crate::names::private;

/// `ty`, if it obeys each of the `rules`. If not, rustc says which it breaks, and then knows
/// nothing more of the type. A constant cannot name `generics`, so with any there is no check.
pub fn checked_type(ty: &Type, bounds: &[&str], generics: &Generics) -> TokenStream {
    if !generics.params.is_empty() {
        return ty.to_token_stream();
    }
    let private = private(ty.span());
    let bounds = bounds.iter().map(|bound| Ident::new(bound, ty.span()));
    let checks =
        quote_spanned!(ty.span()=> #(let _ = <#ty as #private::checks::#bounds>::__check;)*);
    quote!(#private::checks::Checked<#ty, { #checks true }>)
}
