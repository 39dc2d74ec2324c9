//! Checks that the ids that are literals are not empty or repeated. The builder checks all ids
//! again.

use syn::{Expr, Lit, LitStr};

use super::ast::{Call, Chain, Statement};
use crate::errors::Errors;

pub fn validate(statements: &[Statement], errors: &mut Errors) {
    block(statements, &[], errors);
}

/// Checks a block, and gives the ids in it. Two `if` or `for` blocks side by side may share an id,
/// since perhaps only one of them runs.
fn block(statements: &[Statement], outer: &[String], errors: &mut Errors) -> Vec<String> {
    let (mut always_present, mut maybe_present) = (outer.to_vec(), outer.to_vec());
    for statement in statements {
        match statement {
            Statement::Chain(chain) => {
                for literal in literals(chain) {
                    let id = literal.value();
                    if id.is_empty() {
                        errors.add(
                            literal,
                            "an id must not be empty; name the state, as in `id(\"totals\")`",
                        );
                    } else if maybe_present.contains(&id) {
                        errors.add(
                            literal,
                            format!("an earlier operator has the id {id:?}; give each its own"),
                        );
                    }
                    always_present.push(id.clone());
                    maybe_present.push(id);
                }
            }
            Statement::Control(parts) => {
                for (_, body) in parts {
                    maybe_present.extend(block(&body.statements, &always_present, errors));
                }
            }
            Statement::Rust(_) => {}
        }
    }
    maybe_present.split_off(outer.len())
}

fn literals(chain: &Chain) -> Vec<&LitStr> {
    let calls = chain.calls.iter();
    calls
        .flat_map(|call| {
            call.second_input
                .iter()
                .flat_map(|other| literals(other))
                .chain(literal(call))
        })
        .collect()
}

fn literal(call: &Call) -> Option<&LitStr> {
    match &call.arguments[..] {
        [Expr::Lit(syn::ExprLit { lit: Lit::Str(id), .. })] if call.operator.takes_id => Some(id),
        _ => None,
    }
}
