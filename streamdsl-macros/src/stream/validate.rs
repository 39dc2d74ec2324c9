//! Checks what the order of the operators alone can show, and records each stream's shape.

use proc_macro2::Ident;
use syn::Expr;

use super::arguments::callee;
use super::ast::{Binding, Call, Chain, Head, Program, Statement};
use super::operators::{self, Kind, MISPLACED_ID, Origin, Shape};
use super::{columns, ids, parameters, usage};
use crate::errors::Errors;

pub fn program(program: &mut Program, errors: &mut Errors) {
    ids::check(&program.statements, errors);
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
    let Some(shape) = walk(chain, bindings, errors) else { return };
    let (Head::Source(head, _) | Head::Name(head, _)) = &chain.head;
    let last = chain.calls.last().map_or(head, |call| &call.name).clone();
    let names = chain.pattern.as_ref().map(|(_, names)| &names[..]);
    if let Err(why) = ending(&last, shape.kind, names.map(<[_]>::len)) {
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

/// The shape that a chain ends in, unless it has a mistake.
fn walk(chain: &mut Chain, bindings: &[Binding], errors: &mut Errors) -> Option<Shape> {
    chain.calls.iter().for_each(|call| parameters::check(call, errors));
    let shape = match &chain.head {
        Head::Source(..) => {
            let (kind, origin) = (Kind::Stream, Origin::Stateless);
            Some(Shape { kind, origin, is_untimed: true, is_unwindowed: true, ..Shape::default() })
        }
        Head::Name(_, id) => bindings[*id].shape.clone(),
    };
    let Some(mut shape) = shape else {
        chain.break_at(0);
        return None;
    };
    for at in 0..chain.calls.len() {
        let (call, mistakes) = (&mut chain.calls[at], errors.count());
        call.receiver = shape;
        shape = after(call, errors);
        let is_unusable = parameters::is_unusable(call)
            || (errors.count() == mistakes && !other_fits(call, bindings, errors));
        if errors.count() == mistakes && !is_unusable && operators::is_known(&call.name) {
            usage::check(call, errors);
        }
        if errors.count() > mistakes || is_unusable {
            chain.break_at(at);
            return None;
        }
    }
    Some(if chain.trailing.is_empty() { shape } else { Shape::default() })
}

/// Checks the second stream of an operator that takes two.
fn other_fits(call: &mut Call, bindings: &[Binding], errors: &mut Errors) -> bool {
    let Some(other) = &mut call.other else { return true };
    let Some(shape) = walk(other, bindings, errors) else { return false };
    let name = &call.name;
    let why = match (shape.kind, operators::other_input(name)) {
        (kind, wanted) if kind == Kind::Unknown || Some(kind) == wanted => return true,
        (Kind::Stream, _) => {
            format!("`{name}` needs a key for this stream too; add `.key_by(|e| ..)`")
        }
        (Kind::Keyed, _) => format!("`{name}` takes streams with no key; put `key_by` after it"),
        (kind, _) => {
            operators::apply(&name.to_string(), kind).expect_err("it takes only those two")
        }
    };
    errors.add(&call.arguments[0], why);
    false
}

impl Chain {
    fn break_at(&mut self, call: usize) {
        self.calls.truncate(call);
        self.is_broken = true;
    }
}

/// Whether a chain may end in `kind`, when it is bound to so many `names`.
fn ending(last: &Ident, kind: Kind, names: Option<usize>) -> Result<(), String> {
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

/// The shape that a call gives.
fn after(call: &Call, errors: &mut Errors) -> Shape {
    let (name, mut shape) = (call.name.to_string(), call.receiver.clone());
    shape.kind = operators::apply(&name, shape.kind).unwrap_or_else(|why| {
        errors.add(&call.name, why);
        Kind::Unknown
    });
    if !operators::is_known(&call.name) {
        // Any other word may be a method of the user's own trait, and rustc knows those.
        if let Some(advice) = operators::advice(&name) {
            errors.add(&call.name, format!("unknown operator `{name}`; {advice}"));
        }
        return Shape::default();
    }
    match name.as_str() {
        "event_time" if call.arguments.len() == 3 && shape.kind == Kind::Stream => {
            (shape.kind, shape.is_untimed) = (Kind::Pair, false);
        }
        "event_time" | "event_time_with_skew" | "pipe" => shape.is_untimed = false,
        "group_by" => {
            shape.group = columns::key_names(&call.arguments);
            shape.is_updating = call.receiver.kind == Kind::Table;
        }
        "window" | "window_all" if shape.kind == Kind::Windowed => {
            let assigner = call.arguments.first().and_then(callee).map(|(word, _)| word);
            shape.is_global = assigner.as_deref() == Some("global");
            let by_event_time = matches!(
                assigner.as_deref(),
                Some("tumbling" | "sliding" | "session" | "session_by" | "calendar_day" | "calendar_week" | "calendar_month")
            );
            shape.is_sessions =
                name == "window" && matches!(assigner.as_deref(), Some("session" | "session_by"));
            if shape.is_updating {
                errors.add(&call.name, "an updating table cannot be put in windows; window the stream before its first aggregate");
            } else if by_event_time && shape.is_untimed {
                let at: &Expr = &call.arguments[0];
                errors.add(at, "this window needs event time; add `.event_time(|e| .., ascending())` after the source");
            }
        }
        "top_n" if shape.is_unwindowed && shape.kind == Kind::Stream => {
            errors.add(&call.name, "`top_n` ranks the rows of each window, and there is no window before it; for a running ranking, use `#[table_aggregate]`");
        }
        "top_n" if shape.is_sessions && shape.kind == Kind::Stream => {
            errors.add(&call.name, "each key's sessions end at times of their own, so `top_n` would rank each alone; rank them in a common window, with `window_all(..)` and `flat_aggregate`");
        }
        "id" if shape.kind != Kind::Unknown => {
            if shape.origin == Origin::Stateless {
                errors.add(&call.name, MISPLACED_ID);
            } else if shape.has_id {
                errors.add(&call.name, "this operator has an id already; remove one");
            }
        }
        "with_late" if shape.kind == Kind::Pair => match shape.origin {
            Origin::Window | Origin::Unknown => shape.is_main_keyed = call.receiver.kind == Kind::Keyed,
            _ => errors.add(&call.name, "nothing here has late records; put `with_late()` right after a window's function, a join, `top_n`, `distinct_by` or `in_time_order`"),
        },
        "with_misses" if shape.kind == Kind::Pair && !matches!(shape.origin, Origin::Lookup | Origin::Unknown) => {
            errors.add(&call.name, "only a lookup has misses; put `with_misses()` right after `lookup(..)`");
        }
        _ => {}
    }
    // A process function can make windows of its own, and a second stream can have had one.
    shape.is_unwindowed &= !matches!(shape.kind, Kind::Windowed | Kind::Unknown)
        && !name.starts_with("process")
        && call.other.is_none();
    // After a window, the types know better where an `event_time` is missing.
    shape.is_untimed &= shape.kind != Kind::Windowed;
    let gives_timestamps = name.starts_with("event_time")
        || name.ends_with("count_window")
        || (name.starts_with("process") && call.receiver.kind == Kind::Keyed)
        || ["pipe", "with_late", "window_join"].contains(&&*name);
    shape.is_sessions &= !gives_timestamps;
    if matches!(shape.kind, Kind::Stream | Kind::Table) {
        let Shape { kind, is_untimed, is_unwindowed, is_sessions, .. } = shape;
        shape = Shape { kind, is_untimed, is_unwindowed, is_sessions, ..Shape::default() };
    }
    (shape.origin, shape.has_id) = origin(&name, &call.receiver);
    shape
}

/// What the stream comes straight from after the operator `name`, and whether that has an id.
fn origin(name: &str, receiver: &Shape) -> (Origin, bool) {
    match (name, receiver.kind) {
        ("pipe", _) | (_, Kind::Unknown) => (Origin::Unknown, false),
        ("id", _) => (receiver.origin, true),
        ("every_firing", _) => (receiver.origin, receiver.has_id),
        ("boxed", _) if !matches!(receiver.origin, Origin::Window | Origin::Lookup) => {
            (receiver.origin, receiver.has_id)
        }
        // The operator is still within reach, but its second output is not.
        ("boxed" | "with_late" | "with_misses", _) => (Origin::Keyed, receiver.has_id),
        ("window_join" | "interval_join" | "left_interval_join" | "top_n" | "in_time_order", _) => {
            (Origin::Window, false)
        }
        ("lookup" | "lookup_with_deletes", _) => (Origin::Lookup, false),
        ("distinct_by", _) => (Origin::Window, false),
        ("connect" | "map_values", _) => (Origin::Stateless, false),
        (_, Kind::Windowed) => (Origin::Window, false),
        (_, Kind::Keyed | Kind::Grouped) => (Origin::Keyed, false),
        _ => (Origin::Stateless, false),
    }
}
