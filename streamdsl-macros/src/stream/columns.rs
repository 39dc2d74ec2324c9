//! Generates the closures that read columns from a record, and the row types that hold columns.
//!
//! A row type is a struct that is generic over its columns' types, since only rustc knows those
//! types.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Index, Member, Type};

use super::shape::{Kind, Shape};
use crate::arguments::{arity, field, lone_ident, named};
use crate::errors::Errors;
use crate::names::{local, private};

/// The name of a column: its field's, or the one given by `as name` or `name = ..`.
pub fn column_name(expr: &Expr) -> Option<Ident> {
    match expr {
        Expr::Field(syn::ExprField { member: Member::Named(name), .. }) => Some(name.clone()),
        Expr::Cast(cast) => type_name(&cast.ty).cloned(),
        _ => lone_ident(expr).or(named(expr).map(|(name, _)| name)).cloned(),
    }
}

/// The name in `field as name`, which syn parses as a type.
fn type_name(ty: &Type) -> Option<&Ident> {
    match ty {
        Type::Path(path) => path.path.get_ident(),
        Type::Paren(inner) => type_name(&inner.elem),
        Type::Group(inner) => type_name(&inner.elem),
        _ => None,
    }
}

/// The names of a `group_by`'s columns, if every column has one.
pub fn key_column_names(arguments: &[Expr]) -> Option<Vec<Ident>> {
    arguments.iter().map(column_name).collect()
}

/// Reads columns from a record: `field`, `field as name`, `name = closure`, or a closure alone.
pub struct ColumnReader<'w> {
    witness: &'w Ident,
    record: Ident,
    closures: Vec<TokenStream>,
}

impl<'w> ColumnReader<'w> {
    pub fn new(witness: &'w Ident) -> Self {
        Self { witness, record: local("row", witness.span()), closures: Vec::new() }
    }

    fn column(&mut self, expr: &Expr, errors: &mut Errors) -> TokenStream {
        let source = match expr {
            Expr::Cast(cast) => &cast.expr,
            _ => named(expr).map_or(expr, |(_, value)| value),
        };
        let (span, witness) = (source.span(), self.witness);
        let record = local("row", span);
        if arity(source).is_some() {
            let closure = local(&format!("column_{}", self.closures.len()), span);
            self.closures
                .push(quote_spanned!(span=> let #closure = #witness.unary(#source);));
            return quote_spanned!(span=> #closure(#record));
        }
        let Some(field) = field(source) else {
            errors.add(
                source,
                "expected a column, or a closure as in `total = |row| row.price * row.count`",
            );
            return quote!(::core::unreachable!());
        };
        let private = private(span);
        quote_spanned!(span=> #private::column(&#record #field))
    }

    /// A closure that gives one column, or a tuple of several.
    pub fn tuple_closure<'x>(
        mut self,
        columns: impl IntoIterator<Item = &'x Expr>,
        errors: &mut Errors,
    ) -> TokenStream {
        let values = Vec::from_iter(columns.into_iter().map(|column| self.column(column, errors)));
        // With no column, a `()` would trip Clippy in the user's code.
        let value = if values.len() < 2 { quote!(#(#values)*) } else { quote!((#(#values),*)) };
        let Self { witness, record, closures } = self;
        quote!({ #(#closures)* #witness.unary(move |#record| { let _ = &#record; #value }) })
    }

    /// A closure that takes a record and gives a row of these columns.
    pub fn row_closure(mut self, columns: &[Expr], errors: &mut Errors) -> TokenStream {
        let mut row = Vec::new();
        for column in columns {
            let value = self.column(column, errors);
            match column_name(column) {
                Some(name) => row.push((name, value)),
                None => errors
                    .add(column, "this column needs a name, as in `0 as id` or `total = |row| ..`"),
            }
        }
        let (row, Self { witness, record, closures }) = (row_of(row, None, errors), self);
        quote!({ #(#closures)* #witness.owning(move |#record| { let #record = &#record; #row }) })
    }
}

/// An expression that declares a row type and makes a row. `rest` is an aggregate's whole result:
/// it is stored in the field `aggregate`, to which the row derefs.
fn row_of(
    mut columns: Vec<(Ident, TokenStream)>,
    rest: Option<TokenStream>,
    errors: &mut Errors,
) -> TokenStream {
    let (private, has_rest) = (private(Span::call_site()), rest.is_some());
    columns.extend(rest.map(|rest| (format_ident!("aggregate"), rest)));
    let mut seen = Vec::new();
    columns.retain(|(name, _)| {
        let is_new = !seen.contains(name);
        if !is_new {
            errors.add(name, format!("there is a column `{name}` already; rename one with `as`"));
        }
        seen.push(name.clone());
        is_new
    });
    let (names, values): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let types = Vec::from_iter((0..names.len()).map(|at| format_ident!("C{at}")));
    let deref = types.last().filter(|_| has_rest).map(|rest| {
        quote! {
            impl<#(#types),*> ::core::ops::Deref for Row<#(#types),*> {
                type Target = #rest;
                fn deref(&self) -> &#rest {
                    &self.aggregate
                }
            }
        }
    });
    quote!({
        #[derive(::core::clone::Clone, ::core::fmt::Debug, ::core::cmp::PartialEq)]
        #[derive(#private::serde::Serialize, #private::serde::Deserialize)]
        #[serde(crate = "::streamdsl::__private::serde")]
        struct Row<#(#types),*> { #(#names: #types),* }
        #deref
        Row { #(#names: #values),* }
    })
}

/// The closure that makes a table's row of the key, the window if there is one, and a result.
pub fn table_row_function(
    receiver: &Shape,
    keys: &[Ident],
    names: Option<&Type>,
    span: Span,
    errors: &mut Errors,
) -> TokenStream {
    let (key, window, result) = (local("key", span), local("window", span), local("result", span));
    let private = private(span);
    let key_column = |(at, name): (usize, &Ident)| {
        let part = (keys.len() > 1)
            .then(|| Index::from(at))
            .map_or(quote!(#key), |at| quote!(&#key.#at));
        (name.clone(), quote!(#private::column(#part)))
    };
    let mut columns = Vec::from_iter(keys.iter().enumerate().map(key_column));
    let is_windowed = receiver.kind == Kind::Windowed;
    if is_windowed && !receiver.has_global_windows {
        columns.push((Ident::new("window_start", span), quote!(#window.start())));
        columns.push((Ident::new("window_end", span), quote!(#window.end())));
    }

    let parts = match names {
        Some(Type::Tuple(tuple)) => Vec::from_iter(&tuple.elems),
        names => Vec::from_iter(names),
    };
    let mut bound = Vec::new();
    for (at, part) in parts.into_iter().enumerate() {
        let value = local(&format!("part_{at}"), part.span());
        match type_name(part) {
            Some(name) => columns.push((name.clone(), value.to_token_stream())),
            None => errors.add(part, "expected a column's name, as in `as (value, rank)`"),
        }
        bound.push(value);
    }
    let pattern = match names {
        Some(Type::Tuple(tuple)) => quote_spanned!(tuple.span()=> (#(#bound,)*)),
        Some(_) => quote!(#(#bound)*),
        None => quote!(#result),
    };
    let row = row_of(columns, names.is_none().then(|| quote!(#result)), errors);
    let window = Vec::from_iter(is_windowed.then_some(window));
    quote_spanned!(span=> |#key, #(#window,)* #pattern| { let _ = (#key, #(#window)*); #row })
}
