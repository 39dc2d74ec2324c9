//! Reads the argument that names an aggregate, such as `Stats`, `Stats(price)` or `Top as (a, b)`.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, Lit, Type};

use super::columns::ColumnReader;
use crate::errors::Errors;
use crate::facts::{Fact, WHOLE_RECORD, checksum, describe_selectors};

/// Splits `Aggregate(..) as names` into the aggregate and the names of its result's columns.
pub fn split_column_names(expr: &Expr) -> (&Expr, Option<&Type>) {
    match expr {
        Expr::Cast(cast) => (&cast.expr, Some(&cast.ty)),
        _ => (expr, None),
    }
}

fn is_type(expr: &Expr) -> bool {
    let last = if let Expr::Path(path) = expr { path.path.segments.last() } else { None };
    last.is_some_and(|last| last.ident.to_string().starts_with(char::is_uppercase))
}

/// The call, if `expr` is an aggregate applied to its input's columns, as in `Stats(price)`.
fn aggregate_columns(expr: &Expr) -> Option<&ExprCall> {
    let Expr::Call(call) = expr else { return None };
    (is_type(&call.func) || matches!(*call.func, Expr::Call(_) | Expr::Paren(_))).then_some(call)
}

/// Turns an aggregate into an `Aggregator` value. A path whose last segment is capitalised is the
/// aggregate's type, a call on an aggregate names its input's columns, and anything else is a value
/// already.
pub fn rewrite(expr: &Expr, witness: &Ident, errors: &mut Errors) -> TokenStream {
    let span = expr.span();
    match expr {
        Expr::Group(group) => rewrite(&group.expr, witness, errors),
        Expr::Paren(value) => value.expr.to_token_stream(),
        _ if is_type(expr) => {
            quote_spanned!(span=> ::streamdsl::aggregate::Aggregator::<#expr>::new())
        }
        _ if let Some(call) = aggregate_columns(expr) => {
            let function = rewrite(&call.func, witness, errors);
            let columns = ColumnReader::new(witness).tuple_closure(&call.args, errors);
            quote_spanned!(span=> #function.on(#columns))
        }
        _ => expr.to_token_stream(),
    }
}

/// The aggregate's input and settings, as far as the tokens show them.
pub fn facts(argument: &Expr) -> Vec<Fact> {
    let (aggregate, _) = split_column_names(argument);
    let input = input(aggregate).map(|input| Fact::new("input", input));
    let settings = settings_literals(aggregate.to_token_stream())
        .map(|settings| Fact::new("settings as written", settings));
    input.into_iter().chain(settings).collect()
}

/// Describes what an aggregate is given of each record. `None` for an aggregate in a variable,
/// whose tokens do not show that.
fn input(aggregate: &Expr) -> Option<String> {
    let is_with = |path: &syn::Path| path.segments.last().is_some_and(|last| last.ident == "with");
    match aggregate {
        _ if let Some(call) = aggregate_columns(aggregate) => Some(describe_selectors(&call.args)),
        Expr::Group(inner) => input(&inner.expr),
        Expr::Paren(inner) if !matches!(*inner.expr, Expr::Path(_)) => input(&inner.expr),
        Expr::MethodCall(call) if call.method == "on" => Some(describe_selectors(&call.args)),
        Expr::Call(call) if matches!(&*call.func, Expr::Path(name) if is_with(&name.path)) => {
            Some(WHOLE_RECORD.into())
        }
        _ => is_type(aggregate).then(|| WHOLE_RECORD.into()),
    }
}

/// The literals in the first `with(..)` among `tokens`. They stand in for settings that the runtime
/// cannot print.
fn settings_literals(tokens: TokenStream) -> Option<String> {
    let tokens = Vec::from_iter(tokens);
    tokens
        .iter()
        .enumerate()
        .find_map(|(at, token)| match (&tokens[..at], token) {
            ([.., TokenTree::Ident(word)], TokenTree::Group(settings)) if word == "with" => {
                Some(literals(settings.stream()).join(", ")).filter(|all| !all.is_empty())
            }
            (_, TokenTree::Group(group)) => settings_literals(group.stream()),
            _ => None,
        })
}

fn literals(tokens: TokenStream) -> Vec<String> {
    let (mut found, mut sign) = (Vec::new(), "");
    for token in tokens {
        match (&token, syn::parse2(token.to_token_stream())) {
            (TokenTree::Group(group), _) => found.extend(literals(group.stream())),
            (_, Ok(Lit::Int(number))) => {
                found.push(format!("{sign}{}{}", number.base10_digits(), unit(number.suffix())))
            }
            (_, Ok(Lit::Float(number))) => {
                let value = number.base10_parse().unwrap_or(f64::NAN);
                found.push(format!("{sign}{value}{}", unit(number.suffix())));
            }
            (_, Ok(Lit::Bool(flag))) => found.push(flag.value.to_string()),
            // Text may be a secret, so a checkpoint holds only its checksum.
            (_, Ok(text)) => found.push(format!("checksum {:08x}", checksum(quote!(#text), None))),
            _ => {}
        }
        sign = if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '-') {
            "-"
        } else {
            ""
        };
    }
    found
}

/// A number's suffix, if that is a duration's unit and not a type.
fn unit(suffix: &str) -> &str {
    if suffix.starts_with(['i', 'u', 'f']) { "" } else { suffix }
}
