//! Expands `#[aggregate]` on a struct. The struct is the result, and the accumulator is generated.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Generics, ItemStruct, Type};

use super::definition::Definition;
use super::field_code::FieldCode;
use super::fields::{self, Field, Function};
use super::operand::Operand;
use super::options::Options;
use super::projection::Projection;
use super::type_checks::checked_type;
use crate::errors::Errors;
use crate::facts::Fact;
use crate::names::{local, private};
use crate::tokens::collect_idents;

pub fn expand(options: TokenStream, item: &mut ItemStruct, errors: &mut Errors) -> TokenStream {
    let options = Options::parse(options, &["input", "settings"], errors);
    let mut fields =
        Vec::from_iter(item.fields.iter_mut().filter_map(|field| fields::take(field, errors)));
    let Some(input_type) = &options.input else {
        if !options.is_incomplete {
            errors.add(&item.ident, "say which records it takes: `#[aggregate(input = Record)]`");
        }
        return TokenStream::new();
    };

    let is_generic = Vec::from_iter(fields.iter().map(|field| mentions(&field.ty, &item.generics)));
    // A generic field's type may not be one that can be sent between workers.
    let projection = Projection::of(&fields).filter(|_| item.generics.params.is_empty());
    let (input_type, aliases) = check_types(input_type, &mut fields, &item.generics);
    let input_type = &input_type;

    let span = Span::call_site();
    let private = private(span);
    let [settings, acc, other, input] =
        ["settings", "acc", "other", "input"].map(|name| local(name, span));
    let (name, settings_type) = (&item.ident, options.settings_type());
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    let implement = |the_trait: TokenStream, body: TokenStream| {
        quote! {
            #[automatically_derived]
            #[allow(unused_variables)]
            impl #generics ::streamdsl::aggregate::#the_trait for #name #arguments #bounds { #body }
        }
    };
    let names = Vec::from_iter(fields.iter().map(|field| &field.name));
    let parameters = Vec::from_iter((0..fields.len()).map(|at| format_ident!("F{at}")));
    let [plain, updating] = [false, true].map(|updating| {
        let code =
            |(field, &is_generic)| FieldCode { field, input: input_type, is_generic, updating };
        Vec::from_iter(fields.iter().zip(&is_generic).map(code))
    });
    let result = |codes: &[FieldCode<'_>]| {
        let values = codes.iter().map(FieldCode::value);
        // A field with a mistake is missing from `fields`, and to build the struct without it would
        // be a second error.
        if fields.len() < item.fields.len() {
            quote!(::core::unreachable!())
        } else {
            quote!(Self { #(#names: #values),* })
        }
    };

    let subtracts = fields.iter().all(|field| field.function.subtracts());
    let unretractable =
        BTreeSet::from_iter(fields.iter().filter_map(|field| field.function.unretractable_name()));
    let algebra = if subtracts { quote!(INVERTIBLE) } else { quote!(COMMUTATIVE) };

    let (types, laws) = (each(&plain, FieldCode::accumulator), each(&plain, FieldCode::laws));
    let (adds, value) = (each(&plain, |code| code.update("add")), result(&plain));
    let definition = definition(&fields).method();
    let operands = projection.map(|projection| operands_method(&projection, &fields, input_type));
    let pane_methods = pane_methods(&plain);
    let mut impls = implement(
        quote!(Aggregate),
        quote! {
            type Input = #input_type;
            type Settings = #settings_type;
            type Acc = __Accumulator<#(#types),*>;
            type Output = Self;
            const ALGEBRA: ::streamdsl::aggregate::Algebra<Self> =
                ::streamdsl::aggregate::Algebra::#algebra.of_fields() #(.at_most(#laws))*;

            #[inline]
            fn create(_: &Self::Settings) -> Self::Acc { ::core::default::Default::default() }
            #[inline]
            fn add(#settings: &Self::Settings, #acc: &mut Self::Acc, #input: &Self::Input) { #(#adds)* }
            #[inline]
            fn result(#settings: &Self::Settings, #acc: &Self::Acc) -> Self { #value }
            #definition
            #operands
            #pane_methods
        },
    );
    let combine = |method: TokenStream, steps: Vec<TokenStream>| quote!(#[inline] fn #method(#settings: &Self::Settings, #acc: &mut Self::Acc, #other: &Self::Acc) { #(#steps)* });
    let (merge, absorbs) =
        (combine(quote!(merge), each(&plain, FieldCode::merge)), each(&plain, FieldCode::absorb));
    impls.extend(implement(
        quote!(Merge),
        quote! {
            #merge
            fn __absorb(#settings: &Self::Settings, #acc: &mut Self::Acc, #other: Self::Acc) { #(#absorbs)* }
        },
    ));
    if subtracts {
        impls.extend(implement(
            quote!(Subtract),
            combine(quote!(subtract), each(&plain, FieldCode::subtract)),
        ));
    }
    for marker in unretractable.iter().map(|function| format_ident!("Has{function}")) {
        impls.extend(
            quote!(impl #generics #private::checks::#marker for #name #arguments #bounds {}),
        );
    }
    if unretractable.is_empty() {
        let (types, value) = (each(&updating, FieldCode::accumulator), result(&updating));
        let (adds, removes) = (
            each(&updating, |code| code.update("add")),
            each(&updating, |code| code.update("remove")),
        );
        impls.extend(implement(
            quote!(Retract),
            quote! {
                type UpdatingAcc = __Accumulator<#(#types),*>;

                fn create_updating(_: &Self::Settings) -> Self::UpdatingAcc { ::core::default::Default::default() }
                #[inline]
                fn insert(#settings: &Self::Settings, #acc: &mut Self::UpdatingAcc, #input: &Self::Input) { #(#adds)* }
                #[inline]
                fn retract(#settings: &Self::Settings, #acc: &mut Self::UpdatingAcc, #input: &Self::Input) { #(#removes)* }
                #[inline]
                fn current(#settings: &Self::Settings, #acc: &Self::UpdatingAcc) -> Self { #value }
            },
        ));
    }
    let stored = fields.iter().map(Field::stored_name);
    quote! {
        const _: () = {
            #[allow(unused_imports)]
            use #private::{Foreign as _, Nullable as _};

            #[derive(::core::clone::Clone, ::core::default::Default)]
            #[derive(#private::serde::Serialize, #private::serde::Deserialize)]
            #[serde(crate = "::streamdsl::__private::serde")]
            pub struct __Accumulator<#(#parameters),*> { #(#[serde(rename = #stored)] #names: #parameters),* }

            #aliases
            #impls
        };
    }
}

/// The methods that let sliding windows share panes, whatever the fields' laws.
fn pane_methods(codes: &[FieldCode<'_>]) -> TokenStream {
    let private = private(Span::call_site());
    let [acc, other, arrival, latest] =
        ["acc", "other", "arrival", "latest"].map(|name| local(name, Span::call_site()));
    let stamps = each(codes, |code| code.stamp(&arrival));
    let plain = codes
        .iter()
        .filter(|code| !matches!(code.field.function, Function::ExtremeBy(_)));
    let (own, others): (Vec<_>, Vec<_>) =
        plain.map(|code| (code.place("acc"), code.place("other"))).unzip();
    quote! {
        #[inline]
        fn __stamp(#acc: &mut Self::Acc, #arrival: #private::Arrival) -> ::core::option::Option<#private::Arrival> {
            let #latest = ::core::option::Option::None;
            #(let #latest = ::core::cmp::Ord::max(#latest, #stamps);)*
            #latest
        }
        #[inline]
        fn __swap_bulk(#acc: &mut Self::Acc, #other: &mut Self::Acc) { #(#private::Field::swap_bulk(&mut #own, &mut #others);)* }
        #[inline]
        fn __subtract_bulk(#acc: &mut Self::Acc, #other: &Self::Acc) { #(#private::Field::subtract_bulk(&mut #own, &#others);)* }
    }
}

/// The `__operands` method, which gives `add` as a projection and a step that adds the projected
/// values.
fn operands_method(projection: &Projection, fields: &[Field], input_type: &Type) -> TokenStream {
    let [acc, input] = ["acc", "input"].map(|name| local(name, Span::call_site()));
    let (values, mut fields) = (projection.tuple(fields), fields.to_vec());
    projection.redirect(&mut fields);
    let code = |field| FieldCode { field, input: input_type, is_generic: false, updating: false };
    let adds = fields.iter().map(|field| code(field).update("add"));
    quote! {
        #[inline]
        #[allow(clippy::redundant_closure)]
        fn __operands() -> impl ::streamdsl::aggregate::Operands<Self> {
            ::streamdsl::aggregate::operands::<Self, _>(|#input| #values, |#acc, #input| { #(#adds)* })
        }
    }
}

/// The facts for each field: its operand and its filter. The field's function is in its stored name
/// already. Its `q` and its `value` only shape the result, so they may change between runs.
fn definition(fields: &[Field]) -> Definition {
    let mut definition = Definition::default();
    for Field { name, operand, filter, .. } in fields {
        let condition = filter.as_ref().map_or("none".into(), Operand::fact);
        definition
            .facts
            .push(Fact::new(format!("operand for `{name}`"), operand.fact()));
        definition
            .facts
            .push(Fact::new(format!("filter for `{name}`"), condition));
        definition.state_depends_on_settings |=
            filter.iter().chain([operand]).any(Operand::takes_settings);
    }
    definition
}

/// Replaces each field's type by an alias that checks it, and the input's type too if records are
/// kept as state. Gives the input's type and the aliases' definitions.
fn check_types(input: &Type, fields: &mut [Field], generics: &Generics) -> (Type, TokenStream) {
    let (mut input, mut aliases) = (input.clone(), TokenStream::new());
    if !generics.params.is_empty() {
        return (input, aliases);
    }
    let mut check = |ty: &mut Type, name: String, bounds: &[&str]| {
        let (alias, definition) =
            (Ident::new(&name, ty.span()), checked_type(ty, bounds, generics));
        aliases.extend(quote!(type #alias = #definition;));
        *ty = Type::Verbatim(quote!(#alias));
    };
    for (at, field) in fields.iter_mut().enumerate() {
        let bounds: &[_] = match field.function {
            Function::Count | Function::Distinct | Function::ApproxDistinct => &["Countable"],
            Function::Sum => &["Addable"],
            Function::Spread { .. } | Function::Quantile => &["IsStatistic"],
            Function::Extreme(_) => &["IsData", "Ordered"],
            Function::First | Function::Last => &["IsData"],
            Function::Collect => &["Collection"],
            Function::Mean => &["IsMean"],
            Function::ExtremeBy(_) => continue,
        };
        check(&mut field.ty, format!("__Field{at}"), bounds);
    }
    if fields
        .iter()
        .any(|field| matches!(field.function, Function::ExtremeBy(_)))
    {
        check(&mut input, "__Input".into(), &["IsData"]);
    }
    (input, aliases)
}

fn mentions(ty: &Type, generics: &Generics) -> bool {
    let mut found = Vec::new();
    collect_idents(ty.to_token_stream(), &mut found);
    let constants = generics.const_params().map(|parameter| &parameter.ident);
    generics
        .type_params()
        .map(|parameter| &parameter.ident)
        .chain(constants)
        .any(|name| found.contains(name))
}

fn each<'f>(
    codes: &[FieldCode<'f>],
    write: impl Fn(&FieldCode<'f>) -> TokenStream,
) -> Vec<TokenStream> {
    codes.iter().map(write).collect()
}
