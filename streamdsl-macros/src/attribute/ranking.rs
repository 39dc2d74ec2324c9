//! Expands `#[table_aggregate]` on a struct. The struct is the row, and the top or bottom few rows
//! are kept.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{ItemStruct, Type};

use super::definition::Definition;
use super::operand::Operand;
use super::options::{End, Options};
use super::type_checks::checked_type;
use crate::arguments::arity;
use crate::errors::{Errors, unknown};
use crate::facts::Fact;
use crate::names::{local, private};

struct Column {
    name: Ident,
    ty: Type,
    operand: Operand,
}

/// Takes `#[rank]` and `#[value]` off the fields. Gives the columns, and the names of the `#[rank]`
/// fields.
fn take_fields(item: &mut ItemStruct, errors: &mut Errors) -> (Vec<Column>, Vec<Ident>) {
    let (mut columns, mut ranks) = (Vec::new(), Vec::new());
    for field in &mut item.fields {
        let Some(name) = field.ident.clone() else { continue };
        let mut take = |word| field.attrs.extract_if(.., |a| a.path().is_ident(word)).last();
        let (rank, value) = (take("rank"), take("value"));
        if rank.is_some() {
            ranks.push(name);
            continue;
        }
        let given = value.and_then(|value| {
            errors.ok_or_add(value.parse_args().and_then(|expr| Operand::parse(&expr)))
        });
        let operand = given.unwrap_or_else(|| Operand::Field(quote!(.#name), name.span()));
        columns.push(Column { name, ty: field.ty.clone(), operand });
    }
    (columns, ranks)
}

pub fn expand(options: TokenStream, item: &mut ItemStruct, errors: &mut Errors) -> TokenStream {
    let options = Options::parse(options, &["input", "top", "bottom", "by", "settings"], errors);
    let (mut columns, ranks) = take_fields(item, errors);
    let (Some(input_type), Some((end, limit)), Some(by)) =
        (&options.input, &options.limit, &options.by)
    else {
        if !options.is_incomplete {
            errors.add(&item.ident, "say which rows it keeps: `#[table_aggregate(input = Record, top = 3, by = field)]`");
        }
        return TokenStream::new();
    };
    match columns.iter().position(|column| column.name == *by) {
        Some(at) => columns[..=at].rotate_right(1),
        None => {
            let names = Vec::from_iter(columns.iter().map(|column| column.name.to_string()));
            errors.add(
                by,
                unknown(
                    "field",
                    &by.to_string(),
                    &Vec::from_iter(names.iter().map(String::as_str)),
                ),
            );
        }
    }

    let span = Span::call_site();
    let private = private(span);
    let [settings, acc, other, input, out, index, rest] =
        ["settings", "acc", "other", "input", "out", "index", "rest"].map(|name| local(name, span));
    let limit = if arity(limit).is_some() {
        quote!(#private::call(#settings, #limit))
    } else {
        quote!(#limit)
    };

    // An entry is a list of nested pairs, which sorts by `by` and then by the other fields.
    let (mut entry_type, mut entry, mut pattern) = (quote!(()), quote!(()), quote!(()));
    let mut values = Vec::new();
    for (at, Column { name, ty, operand }) in columns.iter().enumerate().rev() {
        let (is_descending, value) = (at == 0 && *end == End::Top, operand.owned("input"));
        let value = quote_spanned!(operand.span()=> #private::FitsIn::<#ty>::widen(#value));
        let part = local(&format!("part_{at}"), span);
        let ty = checked_type(ty, &["IsData", "Ordered"], &item.generics);
        entry_type = quote!((#private::Sorted<#ty, #is_descending>, #entry_type));
        entry = quote!((#private::Sorted(#value), #entry));
        pattern = quote!((#part, #pattern));
        values.push(quote!(#name: #private::column(&#part.0)));
    }
    let emit = |entries: TokenStream| {
        quote! {
            let #rest = ::core::iter::Iterator::take(#entries, #limit);
            for (#index, #pattern) in ::core::iter::Iterator::enumerate(#rest) {
                ::streamdsl::Collector::collect(#out, Self { #(#values,)* #(#ranks: #private::top::rank(#index),)* });
            }
        }
    };
    let (emit_leaders, emit_contenders) =
        (emit(quote!(#acc.best_first())), emit(quote!(#private::top::best_first(#acc))));
    let order = Vec::from_iter(columns.iter().map(|column| column.operand.fact()));
    let stored = Vec::from_iter(columns.iter().map(|column| column.name.to_string()));
    let definition = Definition {
        facts: vec![
            Fact::new("ranking", format!("{} by {}", end.name(), order.join(", then "))),
            Fact::new("order of fields", stored.join(", ")),
        ],
        rows: Some(limit.clone()),
        code: None,
        state_depends_on_settings: columns.iter().any(|column| column.operand.takes_settings()),
    }
    .method();
    let (name, settings_type) = (&item.ident, options.settings_type());
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    let head = |the_trait| {
        quote! {
            #[automatically_derived]
            #[allow(unused_variables)]
            impl #generics ::streamdsl::table::#the_trait for #name #arguments #bounds
        }
    };
    let [aggregate, merge, retract] =
        [quote!(TableAggregate), quote!(TableMerge), quote!(TableRetract)].map(head);
    quote! {
        #aggregate {
            type Input = #input_type;
            type Settings = #settings_type;
            type Acc = #private::top::Leaders<#entry_type>;
            type Output = Self;

            fn create(_: &Self::Settings) -> Self::Acc { ::core::default::Default::default() }
            #[inline]
            fn accumulate(#settings: &Self::Settings, #acc: &mut Self::Acc, #input: &Self::Input) { #acc.add(#entry, #limit); }
            #[inline]
            fn emit(#settings: &Self::Settings, #acc: &Self::Acc, #out: &mut impl ::streamdsl::Collector<Self>) { #emit_leaders }
            #definition
        }

        #merge {
            fn merge(#settings: &Self::Settings, #acc: &mut Self::Acc, #other: &Self::Acc) { #acc.merge(#other, #limit); }
        }

        #retract {
            type UpdatingAcc = #private::top::Contenders<#entry_type>;

            fn create_updating(_: &Self::Settings) -> Self::UpdatingAcc { ::core::default::Default::default() }
            fn insert(#settings: &Self::Settings, #acc: &mut Self::UpdatingAcc, #input: &Self::Input) { #acc.add(#entry); }
            fn retract(#settings: &Self::Settings, #acc: &mut Self::UpdatingAcc, #input: &Self::Input) { #acc.remove(#entry); }
            fn emit_current(
                #settings: &Self::Settings,
                #acc: &Self::UpdatingAcc,
                #out: &mut impl ::streamdsl::Collector<Self>,
            ) { #emit_contenders }
        }
    }
}
