//! Checks a type once, where the user wrote it. Otherwise each use in the generated code would
//! repeat the error.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Generics, Type};

use crate::names::private;

/// A type that is `ty` if `ty` meets all the `bounds`. If not, rustc names the unmet bound and
/// treats the type as unknown. The checks are in a constant, which cannot name `generics`, so a
/// generic item is not checked.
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
