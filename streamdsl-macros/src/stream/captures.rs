//! Finds a closure's assignment to a captured variable. rustc refuses such an assignment too, but
//! names no fix.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{BinOp, Expr, Stmt};

use crate::arguments::lone_ident;
use crate::tokens::collect_idents;

/// The first variable that `closure` assigns to and is sure not to declare.
pub fn assigned_capture(closure: &Expr) -> Option<&Ident> {
    let Expr::Closure(syn::ExprClosure { inputs, body, .. }) = closure else { return None };
    let (mut targets, mut declared) = (Vec::new(), Vec::new());
    assignments(body, &mut targets);
    collect_idents(inputs.to_token_stream(), &mut declared);
    declarations(body.to_token_stream(), &mut declared);
    targets.into_iter().find(|target| !declared.contains(target))
}

/// Collects the variables that the statements of `expr` assign to. `unsafe` blocks are skipped,
/// since they may assign to a `static mut`.
fn assignments<'x>(expr: &'x Expr, targets: &mut Vec<&'x Ident>) {
    let mut block = |block: &'x syn::Block| {
        for statement in &block.stmts {
            if let Stmt::Expr(expr, _) = statement {
                assignments(expr, targets);
            }
        }
    };
    match expr {
        Expr::Block(inner) => block(&inner.block),
        Expr::ForLoop(each) => block(&each.body),
        Expr::If(branches) => {
            block(&branches.then_branch);
            branches
                .else_branch
                .iter()
                .for_each(|(_, other)| assignments(other, targets));
        }
        Expr::Assign(assign) => targets.extend(lone_ident(&assign.left)),
        Expr::Binary(binary)
            if matches!(
                binary.op,
                BinOp::AddAssign(_)
                    | BinOp::SubAssign(_)
                    | BinOp::MulAssign(_)
                    | BinOp::BitOrAssign(_)
            ) =>
        {
            targets.extend(lone_ident(&binary.left));
        }
        _ => {}
    }
}

/// Collects every identifier that could declare a variable: after `mut`, in the pattern of a `let`
/// or a `for`, or among a macro's arguments. To miss one would refuse a sound closure.
fn declarations(tokens: TokenStream, found: &mut Vec<Ident>) {
    let (mut in_pattern, mut previous) = (false, String::new());
    for token in tokens {
        let text = if let TokenTree::Group(_) = token { String::new() } else { token.to_string() };
        match token {
            TokenTree::Ident(name) if in_pattern || previous == "mut" => found.push(name),
            TokenTree::Group(group)
                if in_pattern || previous == "!" || group.delimiter() == Delimiter::None =>
            {
                collect_idents(group.stream(), found);
            }
            TokenTree::Group(group) => declarations(group.stream(), found),
            _ => {}
        }
        in_pattern =
            ["let", "for"].contains(&&*text) || (in_pattern && !["=", ";", "in"].contains(&&*text));
        previous = text;
    }
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::*;

    #[test]
    fn only_a_variable_from_outside_is_found() {
        let found = |closure: Expr| assigned_capture(&closure).map(Ident::to_string);
        assert_eq!(found(parse_quote!(|_| seen += 1)).unwrap(), "seen");
        assert_eq!(
            found(parse_quote!(|n| {
                let m = n;
                if m > top {
                    top = m;
                }
                m
            }))
            .unwrap(),
            "top"
        );
        for own in [
            parse_quote!(|a, b| a += b),
            parse_quote!(|all| for n in all {
                n += 1;
            }),
            parse_quote!(|mut a, b| {
                a += b;
                a
            }),
            parse_quote!(|n| {
                let (a, b);
                a = n;
                b = n;
                a + b
            }),
            parse_quote!(|n| {
                if let Some(mut m) = n {
                    m += 1;
                }
            }),
            parse_quote!(|n| {
                declare!(m);
                m = n;
                m
            }),
            parse_quote!(|n| unsafe { TOTAL += n }),
            parse_quote!(|n| *total.lock().unwrap() += n),
        ] {
            assert_eq!(found(own), None);
        }
    }
}
