//! Tells the builder how each step was written, so that a restore can see that a job has changed.
//! The runtime's `builder::facts` takes these notes.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Lit, Pat};

use super::ast::Call;
use super::columns::{aggregate_columns, name_of, without_names};
use super::operators::Kind;
use crate::facts::{
    WHOLE, checksum, fields_read, reads_named_field, register, selector, selectors,
};

/// The notes of one `stream!`. They are written after its statements, which refer to them by number:
/// an editor completes a word only if the expansion before it does not depend on that word.
#[derive(Default)]
pub struct Notes(Vec<TokenStream>);

fn table() -> Ident {
    Ident::new("__STREAMDSL_NOTES", Span::call_site())
}

impl Notes {
    fn add(&mut self, checksum: u32, facts: &[(String, String)]) -> TokenStream {
        let (table, at) = (table(), self.0.len());
        let facts = facts.iter().map(|(subject, fact)| quote!((#subject, #fact)));
        self.0.push(
            quote!(::streamdsl::builder::Note { checksum: #checksum, facts: &[#(#facts),*] }),
        );
        quote!(&#table[#at])
    }

    /// The statement that precedes a call of `source`.
    pub fn before_source(&mut self, pipeline: &Ident, arguments: &Group) -> TokenStream {
        let note = self.add(checksum(arguments.stream(), None), &[]);
        quote!(#pipeline.__note_source(#note);)
    }

    /// The statement that precedes a call on `stream`.
    pub fn before(&mut self, call: &Call, stream: &Ident, expanded: &[TokenStream]) -> TokenStream {
        if call.name == "id" || call.name == "boxed" || call.receiver.kind == Kind::Pair {
            return TokenStream::new();
        }
        // A second input has notes of its own.
        let (name, arguments) = (&call.name, call.arguments.iter().skip(call.other.iter().len()));
        let written = checksum(quote!(#name #(#arguments)*), row_parameter(call));
        let note = self.add(written, &facts(call));
        let fallback = (call.receiver.kind == Kind::Unknown).then(|| {
            quote!(
                #[allow(unused_imports)]
                use ::streamdsl::builder::NotAStream as _;
            )
        });
        let registered = state_type(call, stream, expanded).map(register);
        quote!({ #fallback #stream.__note(#note); #registered })
    }
}

impl ToTokens for Notes {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (table, notes) = (table(), &self.0);
        if !notes.is_empty() {
            tokens.extend(quote!(const #table: &[::streamdsl::builder::Note] = &[#(#notes),*];));
        }
    }
}

/// The name that the closure of a `map` or a `filter` gives its row, which is free to change.
fn row_parameter(call: &Call) -> Option<&Ident> {
    let [Expr::Closure(closure)] = &call.arguments[..] else { return None };
    match closure.inputs.first()? {
        Pat::Ident(row) if call.name == "map" || call.name == "filter" => Some(&row.ident),
        _ => None,
    }
}

/// The type that the call may keep as state, where rustc is sure to know it by now. For a type that is
/// still open, it would take `Debug` for granted, and then demand it.
fn state_type(call: &Call, stream: &Ident, expanded: &[TokenStream]) -> Option<TokenStream> {
    match (&*call.name.to_string(), call.receiver.kind, expanded) {
        _ if !call.turbofish.is_empty() => None,
        ("key_by" | "group_by", Kind::Stream, _) => call
            .arguments
            .last()
            .is_some_and(reads_named_field)
            .then(|| quote!(#stream.__record_type())),
        // The checks have put the function in a variable.
        ("process", Kind::Keyed, [function]) => Some(quote!(#stream.__state_type(&#function))),
        _ => None,
    }
}

/// What the call means for the state of the next operator that has any, by subject.
fn facts(call: &Call) -> Vec<(String, String)> {
    let fact = |subject: &str, fact: Option<String>| {
        Vec::from_iter(fact.map(|fact| (subject.into(), fact)))
    };
    match (&*call.name.to_string(), &call.arguments[..]) {
        ("key_by" | "group_by" | "to_upsert_stream", columns)
        | ("materialize", [_, columns @ ..]) => fact("key", Some(selectors(columns))),
        ("distinct_by", [key, ..]) => fact("key", Some(selector(key))),
        ("event_time" | "event_time_with_skew", [time, ..]) => {
            fact("event time", fields_read(time))
        }
        ("sum" | "min" | "max", [field]) => fact("field", Some(selector(field))),
        ("min_by" | "max_by" | "min_by_last" | "max_by_last", [score]) | ("top_n", [_, score]) => {
            fact("score", Some(selector(score)))
        }
        ("select", columns) => {
            let named = |column| Some((format!("column `{}`", name_of(column)?), selector(column)));
            columns.iter().filter_map(named).collect()
        }
        (
            "aggregate" | "flat_aggregate" | "aggregate_apply" | "aggregate_process",
            [aggregate, ..],
        ) => {
            let (aggregate, _) = without_names(aggregate);
            let settings = settings_literals(aggregate.to_token_stream());
            [fact("input", input(aggregate)), fact("settings as written", settings)].concat()
        }
        _ => Vec::new(),
    }
}

/// What an aggregate is given of each record. One that is held in a variable does not show that.
fn input(aggregate: &Expr) -> Option<String> {
    let is_with = |path: &syn::Path| path.segments.last().is_some_and(|last| last.ident == "with");
    match aggregate {
        _ if let Some(call) = aggregate_columns(aggregate) => Some(selectors(&call.args)),
        Expr::Group(inner) => input(&inner.expr),
        Expr::Paren(inner) if !matches!(*inner.expr, Expr::Path(_)) => input(&inner.expr),
        Expr::MethodCall(call) if call.method == "on" => Some(selectors(&call.args)),
        Expr::Call(call) if matches!(&*call.func, Expr::Path(name) if is_with(&name.path)) => {
            Some(WHOLE.into())
        }
        _ => super::columns::is_type(aggregate).then(|| WHOLE.into()),
    }
}

/// The literals in the `with(..)` among these tokens, for settings that the runtime cannot print.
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
            // Text may be a secret.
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
