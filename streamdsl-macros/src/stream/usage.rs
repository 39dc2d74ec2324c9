//! Checks the form of an operator's arguments: their number, their closures and their columns.

use syn::{Expr, Lit};

use super::arguments::arity;
use super::ast::Call;
use super::captures;
use super::operators::Kind::{self, Grouped, Keyed, Unknown, Windowed};
use crate::errors::Errors;

/// The ways to write an operator's arguments. One that starts with `|` is a closure, and shows its
/// parameters.
fn forms(name: &str, receiver: Kind) -> &'static [&'static [&'static str]] {
    const ROW: &str = "|key, window, result| ..";
    const ROWS: &str = "|key, firing, result, out| ..";
    const REDUCE: &str = "|so_far, next| ..";
    const ALL_TO_ROWS: &str = "|key, firing, records, out| ..";
    match (name, receiver) {
        (_, Unknown) => &[],
        ("map" | "filter" | "filter_map" | "flat_map" | "try_map" | "inspect" | "for_each", _) => {
            &[&["|record| .."]]
        }
        ("event_time", _) => {
            &[&["|record| ..", "ascending()"], &["|record| ..", "ascending()", "max_skew = 1h"]]
        }
        ("union" | "followed_by" | "connect", _) => &[&["other"]],
        ("window_join", _) => &[&["other", "tumbling(1min)", "|key, window, left, right| .."]],
        ("interval_join" | "left_interval_join", _) => {
            &[&["other", "0s..=1min", "|left, right| .."]]
        }
        ("lookup" | "lookup_with_deletes", _) => &[&["table", "|record, entry| .."]],
        ("top_n", _) => &[&["10", "field"], &["10", "|row| .."]],
        ("distinct_by", _) => &[&["field", "10min"], &["|record| ..", "10min"]],
        ("deadband", _) => &[
            &["5.0", "euclidean(fields(x, y))"],
            &["5.0", "|old, new| .."],
            &["5.0", "euclidean(fields(x, y))", "TimeToLive::event_time(1h)"],
            &["5.0", "|old, new| ..", "TimeToLive::event_time(1h)"],
        ],
        ("sum" | "min" | "max" | "min_by" | "max_by" | "min_by_last" | "max_by_last", _) => {
            &[&["field"], &["|record| record.field"]]
        }
        ("window" | "window_all", _) => &[&["tumbling(1min)"]],
        ("count_window", _) => &[&["10"], &["10", "every = 5"]],
        ("trigger", _) => &[&["count(10)"]],
        ("evictor", _) => &[&["keep_count(10)"]],
        ("allowed_lateness", _) => &[&["1min"]],
        ("aggregate", Keyed | Grouped) => &[&["Name"], &["Name", "|key, result| .."]],
        ("aggregate", Windowed) => &[&["Name"], &["Name", ROW], &["Name", ROWS]],
        ("flat_aggregate", Grouped) => &[&["Name"], &["Name", "|key, row| .."]],
        ("flat_aggregate", Windowed) => &[&["Name"], &["Name", "|key, window, row| .."]],
        ("reduce", Keyed) => &[&[REDUCE]],
        ("reduce", Windowed) => &[&[REDUCE], &[REDUCE, ROW], &[REDUCE, ROWS]],
        ("apply", Windowed) => &[&["|key, window, records| .."], &[ALL_TO_ROWS]],
        ("process", Windowed) => &[&[ALL_TO_ROWS]],
        ("process" | "process_with_side", Keyed) => &[&["function"]],
        ("id", _) => &[&["\"name\""]],
        ("sink", _) => &[&["csv(path)"]],
        ("collect", _) => &[&["&mut rows"]],
        ("print" | "with_late" | "with_misses" | "in_time_order" | "net" | "boxed", _)
        | ("every_firing" | "last_firing", _)
        | ("to_changelog_stream" | "to_retract_stream", _) => &[&[]],
        _ => &[],
    }
}

fn fits(argument: &Expr, example: &str) -> bool {
    let parameters = example.strip_prefix('|').map(|rest| rest.matches(',').count() + 1);
    arity(argument).is_none_or(|arity| parameters == Some(arity))
}

pub fn check(call: &Call, errors: &mut Errors) {
    let (name, arguments) = (call.name.to_string(), &call.arguments);
    // What does not parse is for rustc to report, and may be several arguments.
    if arguments.iter().any(|argument| matches!(argument, Expr::Verbatim(_))) {
        return;
    }
    if call.receiver.kind != Unknown && !check_columns(call, errors) {
        return;
    }
    let forms = forms(&name, call.receiver.kind);
    let alike = || forms.iter().filter(|form| form.len() == arguments.len());
    let misfit = |form: &[&str]| arguments.iter().zip(form).position(|(a, form)| !fits(a, form));
    if forms.is_empty() || alike().any(|form| misfit(form).is_none()) {
        return check_closures(call, errors);
    }
    let show = |forms: &mut dyn Iterator<Item = &&[&str]>| {
        Vec::from_iter(forms.map(|form| format!("`{name}({})`", form.join(", ")))).join(" or ")
    };
    let Some(at) = alike().filter_map(|form| misfit(form)).max() else {
        let why = format!("wrong number of arguments; write {}", show(&mut forms.iter()));
        return errors.add(&call.name, why);
    };
    let why = if alike().any(|form| form[at].starts_with('|')) {
        format!("this closure has the wrong number of parameters; write {}", show(&mut alike()))
    } else if name.starts_with("process") {
        format!(
            "with no window, `{name}` takes a value that implements `ProcessFunction`, and not a closure"
        )
    } else if name == "sink" {
        "a closure is not a sink; use `for_each`".into()
    } else if name == "aggregate" {
        "`aggregate` takes the name of an `#[aggregate]` first; for a closure alone, use `reduce`"
            .into()
    } else {
        format!("a closure does not go here; write {}", show(&mut alike()))
    };
    match &arguments[at] {
        Expr::Closure(syn::ExprClosure { inputs, .. }) if !inputs.is_empty() => {
            errors.add(inputs, why)
        }
        argument => errors.add(argument, why),
    }
}

/// Whether the arguments that name columns do so as this language does.
fn check_columns(call: &Call, errors: &mut Errors) -> bool {
    let (name, mistakes) = (call.name.to_string(), errors.count());
    let is_key = name == "key_by" || name == "group_by";
    if name == "key_by" && call.arguments.is_empty() {
        errors.add(
            &call.name,
            "name the key, as in `key_by(id)`; for windows over all records, use `window_all`",
        );
    }
    let takes_columns = is_key
        || ["select", "sum", "top_n", "distinct_by"].contains(&&*name)
        || name.starts_with("min")
        || name.starts_with("max");
    for argument in call.arguments.iter().filter(|_| takes_columns) {
        match argument {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(field), .. }) => {
                errors.add(field, format!("write a field without quotes: `{}`", field.value()));
            }
            // To rustc, this is a page of errors about lifetimes.
            Expr::Closure(closure)
                if let Expr::MethodCall(last) = &*closure.body
                    && is_key
                    && last.method == "as_str" =>
            {
                errors.add(
                    &last.method,
                    "a key cannot be borrowed; use `clone()`, or `Text::from(..)`",
                );
            }
            _ => {}
        }
    }
    errors.count() == mistakes
}

fn check_closures(call: &Call, errors: &mut Errors) {
    let name = call.name.to_string();
    if call.receiver.kind == Unknown || ["for_each", "pipe"].contains(&&*name) {
        return;
    }
    for variable in call.arguments.iter().filter_map(captures::assigned) {
        errors.add(
            variable,
            format!(
                "all workers call this closure at once, so it cannot change `{variable}`; use an \
                 aggregate or `process` for state, `for_each` at the end of a chain, or an atomic"
            ),
        );
    }
    if let ("sum" | "min" | "max", [Expr::Closure(closure)]) = (&*name, &call.arguments[..])
        && matches!(*closure.body, Expr::Binary(_) | Expr::Cast(_) | Expr::Lit(_) | Expr::Unary(_))
    {
        errors.add(
            &closure.body,
            format!("`{name}` writes its result to a field of the record, and this is not one; `map` the value into a field first, or use an `#[aggregate]`"),
        );
    }
}
