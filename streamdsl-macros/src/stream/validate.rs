//! Walks each chain, records the shape of each stream, and reports the mistakes that the tokens
//! alone show. A chain is cut at its first mistake, so that rustc adds no errors of its own there.

use proc_macro2::Ident;

use super::ast::{Binding, Call, Chain, Head, Program, Statement, TABLE_SOURCE};
use super::shape::{Kind, Origin, Shape};
use super::{ids, literals, operators, usage};
use crate::errors::Errors;

pub fn program(program: &mut Program, errors: &mut Errors) {
    ids::validate(&program.statements, errors);
    block(&mut program.statements, &mut program.bindings, errors);
    for Binding { name, .. } in program.bindings.iter().filter(|b| b.uses == 0 && b.shape.is_some())
    {
        errors.add(
            name,
            format!("`{name}` never reaches a sink; add a line such as `{name}.print();`"),
        );
    }
}

fn block(statements: &mut [Statement], bindings: &mut [Binding], errors: &mut Errors) {
    for statement in statements {
        match statement {
            Statement::Chain(this) => chain(this, bindings, errors),
            Statement::Control(parts) => {
                parts
                    .iter_mut()
                    .for_each(|(_, body)| block(&mut body.statements, bindings, errors));
            }
            Statement::Rust(_) => {}
        }
    }
}

fn chain(chain: &mut Chain, bindings: &mut [Binding], errors: &mut Errors) {
    let Some(shape) = validate_calls(chain, bindings, errors) else { return };
    let (Head::Source(head, _) | Head::Name(head, _)) = &chain.head;
    let last = chain.calls.last().map_or(head, |call| &call.name).clone();
    let names = chain.pattern.as_ref().map(|(_, names)| &names[..]);
    if let Err(why) = validate_ending(&last, shape.kind, names.map(<[_]>::len)) {
        errors.add(last, why);
        return chain.break_at(chain.calls.len());
    }
    for (at, &id) in names.unwrap_or_default().iter().enumerate() {
        let Binding { name, uses, .. } = &bindings[id];
        let kind = match shape.kind {
            Kind::Pair if at == 0 && shape.is_main_keyed => Kind::Keyed,
            Kind::Pair => Kind::Stream,
            kind => kind,
        };
        if kind == Kind::Windowed && *uses > 1 {
            errors.add(name, "a window takes one function; name the stream before `window`, and give each branch its own");
        } else {
            bindings[id].shape = Some(Shape { kind, ..shape.clone() });
        }
    }
}

/// Gives the shape that a chain ends in. `None` if the chain has a mistake.
fn validate_calls(chain: &mut Chain, bindings: &[Binding], errors: &mut Errors) -> Option<Shape> {
    // Literals do not depend on the stream's shape, so they are checked past a chain's first
    // mistake too.
    let can_expand =
        Vec::from_iter(chain.calls.iter().map(|call| literals::validate(call, errors)));
    let shape = match &chain.head {
        Head::Source(word, _) => {
            let kind = if word == TABLE_SOURCE { Kind::Table } else { Kind::Stream };
            let origin = Origin::Source;
            Some(Shape { kind, origin, is_untimed: true, is_unwindowed: true, ..Shape::default() })
        }
        Head::Name(_, id) => bindings[*id].shape.clone(),
    };
    let Some(mut shape) = shape else {
        chain.break_at(0);
        return None;
    };
    for (at, can_expand) in can_expand.into_iter().enumerate() {
        let (call, errors_before) = (&mut chain.calls[at], errors.count());
        call.receiver = shape;
        shape = output_shape(call, errors);
        let is_usable = can_expand
            && errors.count() == errors_before
            && validate_second_input(call, bindings, errors);
        if is_usable && errors.count() == errors_before {
            usage::validate(call, errors);
        }
        if !is_usable || errors.count() > errors_before {
            chain.break_at(at);
            return None;
        }
    }
    Some(if chain.trailing.is_empty() { shape } else { Shape::default() })
}

/// Returns whether the call's second input, if it has one, is sound and of the right kind.
fn validate_second_input(call: &mut Call, bindings: &[Binding], errors: &mut Errors) -> bool {
    let Some(second_input) = &mut call.second_input else { return true };
    let Some(shape) = validate_calls(second_input, bindings, errors) else { return false };
    let Err(why) = call.operator.check_second_input(&shape) else { return true };
    errors.add(&call.arguments[0], why);
    false
}

impl Chain {
    fn break_at(&mut self, call: usize) {
        self.calls.truncate(call);
        self.is_broken = true;
    }
}

/// Checks that a chain may end in `kind`. `names` is the number of names in its `let`, if it has
/// one.
fn validate_ending(last: &Ident, kind: Kind, names: Option<usize>) -> Result<(), String> {
    Err(match (kind, names) {
        (Kind::Unknown, _) | (Kind::Sunk, None) | (Kind::Pair, Some(2)) => return Ok(()),
        (Kind::Pair, _) => format!("`{last}` gives two streams; name them, as in `let (main, side) = ..;`"),
        (Kind::Sunk, Some(_)) => format!("`{last}` ends the stream, so there is nothing to name; remove the `let`"),
        (_, Some(_)) => return Ok(()),
        (Kind::Windowed, None) => "this window has no function; add `aggregate`, `reduce`, `apply` or `process`".into(),
        (Kind::Table, None) => "this table never reaches a sink; end it with `.to_changelog_stream().print()` or the like".into(),
        (_, None) => "this stream never reaches a sink; end it with `.print()`, `.sink(..)` or the like".into(),
    })
}

/// Checks that the operator may follow its receiver, and gives the shape of its output.
fn output_shape(call: &Call, errors: &mut Errors) -> Shape {
    let Call { name, operator, receiver, .. } = call;
    if operator.is_user_method() {
        if let Some(advice) = operators::advice(&name.to_string()) {
            errors.add(name, format!("unknown operator `{name}`; {advice}"));
        }
        return Shape::default();
    }
    let kind = operator.output_for(receiver).unwrap_or_else(|why| {
        errors.add(name, why);
        Kind::Unknown
    });
    let origin = operator.origin.unwrap_or(match receiver.kind {
        Kind::Windowed => Origin::WithLateRecords,
        Kind::Keyed | Kind::Grouped => Origin::Stateful,
        _ => Origin::Stateless,
    });
    let mut shape = Shape { kind, origin, has_id: false, ..receiver.clone() };
    (operator.validate_shape)(call, &mut shape, errors);

    // On a stream of unknown kind, a method with an operator's name may be the user's own.
    if receiver.kind == Kind::Unknown {
        (shape.origin, shape.has_id) = (Origin::Unknown, false);
    }
    // A second input may have passed a window.
    shape.is_unwindowed &=
        !matches!(shape.kind, Kind::Windowed | Kind::Unknown) && call.second_input.is_none();
    // After a window, the type checks can say better where an `event_time` is missing.
    shape.is_untimed &= shape.kind != Kind::Windowed;
    // A stream or a table has no groups or windows left, and is no pair.
    if matches!(shape.kind, Kind::Stream | Kind::Table) {
        shape = Shape {
            group_columns: None,
            is_updating: false,
            has_global_windows: false,
            is_main_keyed: false,
            ..shape
        };
    }
    shape
}
