//! Finds an `impl`'s methods, and checks their signatures.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    FnArg, GenericArgument, ImplItem, Index, ItemImpl, PathArguments, ReturnType, Signature, Type,
    TypeParamBound,
};

use crate::errors::{Errors, nearest};
use crate::names::local;

pub struct Method<'i> {
    pub signature: &'i Signature,
    /// The parameters' types, without `self` and without the settings.
    pub parameters: Vec<&'i Type>,
    takes_settings: bool,
}

/// The signature that a method must have.
pub struct MethodSpec {
    pub name: &'static str,
    /// The signature as errors quote it.
    pub example: &'static str,
    pub receiver: Receiver,
    pub parameters: std::ops::RangeInclusive<usize>,
    pub returns: bool,
}

/// How a method must take `self`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    None,
    Shared,
    Mutable,
    SharedOrMutable,
}

pub struct Methods<'i> {
    pub item: &'i ItemImpl,
    pub settings: Option<&'i Type>,
}

impl<'i> Methods<'i> {
    fn signatures(&self) -> impl Iterator<Item = &'i Signature> {
        self.item.items.iter().filter_map(|item| {
            if let ImplItem::Fn(method) = item { Some(&method.sig) } else { None }
        })
    }

    pub fn has(&self, spec: &MethodSpec) -> bool {
        self.signatures().any(|signature| signature.ident == spec.name)
    }

    /// The method, if the `impl` has it. A wrong signature is reported, and gives `None`.
    pub fn optional(&self, spec: &MethodSpec, errors: &mut Errors) -> Option<Method<'i>> {
        let signature = self.signatures().find(|signature| signature.ident == spec.name)?;
        let types = signature.inputs.iter().filter_map(|input| {
            if let FnArg::Typed(typed) = input { Some(&*typed.ty) } else { None }
        });
        let mut parameters = Vec::from_iter(types);
        let is_settings = |ty: &Type| {
            let spelling = |ty: &Type| ty.to_token_stream().to_string();
            self.settings
                .zip(referent(ty))
                .is_some_and(|(settings, ty)| spelling(settings) == spelling(ty))
        };
        let takes_settings = parameters.len() > *spec.parameters.start()
            && parameters.pop_if(|last| is_settings(last)).is_some();

        let receiver = signature
            .receiver()
            .map(|receiver| receiver.to_token_stream().to_string());
        let receiver_fits = match receiver {
            None => spec.receiver == Receiver::None,
            Some(by_value) if !by_value.contains('&') => false,
            Some(_) if spec.receiver == Receiver::SharedOrMutable => true,
            Some(reference) if reference.contains("mut") => spec.receiver == Receiver::Mutable,
            Some(_) => spec.receiver == Receiver::Shared,
        };
        let returns = !matches!(signature.output, ReturnType::Default);
        if !receiver_fits || !spec.parameters.contains(&parameters.len()) || returns != spec.returns
        {
            errors.add(signature, format!("this method must have the form `{}`", spec.example));
            return None;
        }
        Some(Method { signature, parameters, takes_settings })
    }

    pub fn required(&self, spec: &MethodSpec, errors: &mut Errors) -> Option<Method<'i>> {
        if !self.has(spec) {
            let is_misspelling =
                |found: &&Ident| nearest(&found.to_string(), [spec.name]).is_some();
            match self
                .signatures()
                .map(|signature| &signature.ident)
                .find(is_misspelling)
            {
                Some(misspelt) => errors.add(
                    misspelt,
                    format!("did you mean `{}`? This impl needs `{}`", spec.name, spec.example),
                ),
                None => {
                    errors.add(&self.item.self_ty, format!("this impl needs `{}`", spec.example))
                }
            }
        }
        self.optional(spec, errors)
    }
}

fn referent(ty: &Type) -> Option<&Type> {
    match ty {
        Type::Reference(reference) => Some(&reference.elem),
        Type::Group(group) => referent(&group.elem),
        _ => None,
    }
}

impl Method<'_> {
    /// A call of the method with `arguments`, and then the settings if the method takes them.
    pub fn call(&self, arguments: impl IntoIterator<Item = TokenStream>) -> TokenStream {
        let name = &self.signature.ident;
        let settings = self
            .takes_settings
            .then(|| local("settings", name.span()).into_token_stream());
        let arguments = arguments.into_iter().chain(settings);
        quote_spanned!(name.span()=> <Self>::#name(#(#arguments),*))
    }

    /// A call of the method on the variable `acc`. The arguments come from the variable `from`,
    /// which refers to the one value or to a tuple of several.
    pub fn call_on(&self, from: &str) -> TokenStream {
        let arguments = self.parameters.iter().enumerate().map(|(at, ty)| {
            let (from, index) = (local(from, ty.span()), Index::from(at));
            let borrowed = if self.parameters.len() == 1 {
                quote!(#from)
            } else {
                quote_spanned!(ty.span()=> &#from.#index)
            };
            if referent(ty).is_some() {
                borrowed
            } else {
                quote_spanned!(ty.span()=> ::streamdsl::__private::column(#borrowed))
            }
        });
        self.call(
            std::iter::once(local("acc", self.signature.span()).into_token_stream())
                .chain(arguments),
        )
    }

    /// The type of the one parameter, or a tuple of the types of several, without references.
    pub fn input_type(&self, errors: &mut Errors) -> TokenStream {
        let types =
            Vec::from_iter(self.parameters.iter().map(|ty| match referent(ty).unwrap_or(ty) {
                Type::Path(path) if path.path.is_ident("str") => {
                    errors.add(ty, "take the column's own type, such as `&Text` or `&String`");
                    quote!(::streamdsl::Text)
                }
                ty => ty.to_token_stream(),
            }));
        if let [only] = &types[..] { only.clone() } else { quote!((#(#types),*)) }
    }

    /// The `Row` of a parameter `&mut impl Collector<Row>`.
    pub fn collected_type(&self) -> Option<&Type> {
        let Type::ImplTrait(collector) = referent(self.parameters[0])? else { return None };
        let TypeParamBound::Trait(bound) = collector.bounds.first()? else { return None };
        let PathArguments::AngleBracketed(generics) = &bound.path.segments.last()?.arguments else {
            return None;
        };
        if let GenericArgument::Type(row) = generics.args.first()? { Some(row) } else { None }
    }
}
