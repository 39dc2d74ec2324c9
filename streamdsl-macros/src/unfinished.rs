//! Lets a half-typed `e.` parse, by giving it a placeholder field until the expansion is written.
//!
//! An editor completes `e.` by comparing its expansion with that of the finished code. If the two
//! differ in anything but the field's name, the editor offers nothing.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};

const PLACEHOLDER: &str = "__streamdsl_unfinished";

fn is_dot(token: Option<&TokenTree>) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == '.')
}

fn map_group(token: &TokenTree, change: fn(TokenStream) -> TokenStream) -> TokenTree {
    let TokenTree::Group(group) = token else { return token.clone() };
    let mut changed = Group::new(group.delimiter(), change(group.stream()));
    changed.set_span(group.span());
    changed.into()
}

/// Whether the token at `at` is a dot that has no name after it and is not part of a range.
fn is_unfinished(tokens: &[TokenTree], at: usize) -> bool {
    let (previous, next) = (tokens[..at].last(), tokens.get(at + 1));
    is_dot(tokens.get(at))
        && !is_dot(previous)
        && !is_dot(next)
        && matches!(next, None | Some(TokenTree::Punct(_)))
}

fn has_unfinished(tokens: TokenStream) -> bool {
    let tokens = Vec::from_iter(tokens);
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Group(group) => has_unfinished(group.stream()),
        _ => is_unfinished(&tokens, at),
    })
}

/// Runs `expand` on `input` with a placeholder after each unfinished dot, and removes the
/// placeholders from the result.
pub fn with_placeholders(
    input: TokenStream,
    expand: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    // A second pass over the expansion is slow, so finished code skips it.
    if has_unfinished(input.clone()) {
        remove_placeholders(expand(insert_placeholders(input)))
    } else {
        expand(input)
    }
}

fn insert_placeholders(tokens: TokenStream) -> TokenStream {
    let (tokens, mut completed) = (Vec::from_iter(tokens), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        completed.push(map_group(token, insert_placeholders));
        if is_unfinished(&tokens, at) {
            completed.push(Ident::new(PLACEHOLDER, token.span()).into());
        }
    }
    completed.into_iter().collect()
}

fn remove_placeholders(tokens: TokenStream) -> TokenStream {
    let is_placeholder =
        |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word == PLACEHOLDER);
    tokens
        .into_iter()
        .filter(|token| !is_placeholder(token))
        .map(|token| map_group(&token, remove_placeholders))
        .collect()
}
