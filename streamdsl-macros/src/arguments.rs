//! Recognises the forms that an argument of an operator or of an attribute can take.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, ExprCall, Lit};

use crate::tokens::{is_ident, is_punct};

/// The name and the value of `name = value`.
pub fn named(expr: &Expr) -> Option<(&Ident, &Expr)> {
    let Expr::Assign(assign) = expr else { return None };
    Some((lone_ident(&assign.left)?, &assign.right))
}

pub fn lone_ident(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Path(path) => path.path.get_ident(),
        Expr::Group(group) => lone_ident(&group.expr),
        _ => None,
    }
}

/// The function's name and the call, if `expr` calls a function by a lone identifier. A call by a
/// longer path is never checked or rewritten, since that function may be the user's own.
pub fn callee(expr: &Expr) -> Option<(String, &ExprCall)> {
    let Expr::Call(call) = expr else { return None };
    Some((lone_ident(&call.func)?.to_string(), call))
}

/// The tokens that follow a record to reach the field `x`, `a.b`, `0` or `[0]`. `None` if `expr` is
/// not a field.
pub fn field(expr: &Expr) -> Option<TokenStream> {
    match expr {
        // `1.0` is lexed as a float, even where it is a path through two tuples.
        Expr::Lit(literal) if matches!(literal.lit, Lit::Int(_) | Lit::Float(_)) => {
            Some(quote!(.#literal))
        }
        Expr::Array(index) if index.elems.len() == 1 => Some(index.to_token_stream()),
        Expr::Field(syn::ExprField { base, member, .. }) => {
            field(base).map(|base| quote!(#base.#member))
        }
        Expr::Index(syn::ExprIndex { expr, index, .. }) => {
            field(expr).map(|base| quote!(#base[#index]))
        }
        _ => lone_ident(expr).map(|name| quote!(.#name)),
    }
}

/// The number of a closure's parameters, even if its body is half typed. `None` if `expr` is not a
/// closure.
pub fn arity(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Closure(closure) => Some(closure.inputs.len()),
        Expr::Group(group) => arity(&group.expr),
        Expr::Verbatim(tokens) => {
            let mut tokens = tokens.clone().into_iter().skip_while(|token| is_ident(token, "move"));
            tokens.next().filter(|bar| is_punct(bar, '|'))?;
            Some(
                1 + tokens
                    .take_while(|token| !is_punct(token, '|'))
                    .filter(|token| is_punct(token, ','))
                    .count(),
            )
        }
        _ => None,
    }
}
