//! Has rustc check what an operator needs of the user's types, one need at a time, before the call.
//!
//! The first that fails gives one short error at the user's token, and silences the rest of the
//! chain. The runtime's `claim`, `builder::probe` and `builder::gate` say how.

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Type};

use super::arguments::{arity, field};
use super::ast::Call;
use super::columns::without_names;
use super::operators::Kind::{Grouped, Keyed, Stream, Table, Unknown, Windowed};
use super::operators::needs_single_firings;
use crate::{blamed, local, private};

/// The standard library compares no longer tuples.
const MAX_TUPLE: usize = 12;

/// The first and the last token of what an error underlines.
#[derive(Clone, Copy)]
struct At(Span, Span);

impl At {
    fn of(tokens: impl ToTokens, otherwise: Span) -> Self {
        let mut spans = tokens.into_token_stream().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or(otherwise);
        Self(first, spans.last().unwrap_or(first))
    }

    /// Has the trait `rule` check `claim`, which stays in a variable.
    fn check(self, rule: &str, claim: TokenStream) -> TokenStream {
        let (private, variable) = (private(self.0), blamed("claim", self.0));
        let rule = Ident::new(rule, self.0);
        let call = quote_spanned!(self.1=> __check(#variable.types));
        quote_spanned!(self.0=> let #variable = #claim; #private::checks::#rule::#call;)
    }

    /// `passed`, if the claim that was just checked holds.
    fn gate(self, rule: &str, passed: impl ToTokens) -> TokenStream {
        let (variable, rule) = (blamed("claim", self.0), Ident::new(rule, self.0));
        quote!(#variable.#rule(#passed))
    }
}

/// The call of `source`, with its check.
pub fn source(pipeline: &Ident, word: &Ident, arguments: &Group) -> TokenStream {
    let at = At::of(arguments.stream(), word.span());
    let (argument, private) = (blamed("source", at.0), private(at.0));
    let Ok(value) = syn::parse2::<Expr>(arguments.stream()) else {
        return quote!(#pipeline.#word #arguments);
    };
    let check = at.check("IntoSource", quote!(#private::checks::source(&#argument)));
    let pipeline = at.gate("IntoSource", quote!(&#pipeline));
    // The call has the user's spans, from which the job's errors take its line.
    let call = quote_spanned!(arguments.span()=> .#word(#argument));
    quote!({ let #argument = #value; #check #pipeline #call })
}

/// The statements that precede a call of `method` on `stream`. The arguments that they need move to
/// variables.
pub fn before(
    call: &Call,
    method: &Ident,
    stream: &Ident,
    arguments: &mut [TokenStream],
) -> TokenStream {
    let probe = local("probe", call.name.span());
    let mut checks = Checks { call, arguments, probe, code: TokenStream::new(), has_gate: false };
    // With a turbofish, the arguments may owe their types to the call.
    if call.turbofish.is_empty() {
        checks.operator(&method.to_string());
    }
    let Checks { probe, code, has_gate, .. } = checks;
    let pass = has_gate.then(|| quote!(let #stream = #probe.pass(#stream);));
    if code.is_empty() { code } else { quote!(let #probe = #stream.probe(); #code #pass) }
}

/// What the checks need done with the `value` that the call gives.
pub fn after(call: &Call, value: TokenStream) -> TokenStream {
    let is_checked = call.receiver.kind == Keyed && call.turbofish.is_empty();
    match &call.arguments[..] {
        [_] if call.name == "trigger"
            && call.receiver.kind == Windowed
            && call.turbofish.is_empty() =>
        {
            let recurrence = local("recurrence", call.name.span());
            quote!(#value.recurring(#recurrence))
        }
        [function] if is_checked && call.name == "process_with_side" => {
            let claim = blamed("claim", At::of(function, call.name.span()).0);
            quote!(#claim.with_side(#value))
        }
        _ => value,
    }
}

struct Checks<'c> {
    call: &'c Call,
    arguments: &'c mut [TokenStream],
    probe: Ident,
    code: TokenStream,
    has_gate: bool,
}

impl Checks<'_> {
    fn operator(&mut self, method: &str) {
        let (call, probe) = (self.call, self.probe.clone());
        let on_probe = |name: &str| {
            let name = Ident::new(name, call.name.span());
            quote!(#probe.#name)
        };
        let (name, first) = (At::of(&call.name, call.name.span()), self.at(0));
        let is_field = call.arguments.first().and_then(field).is_some();
        if needs_single_firings(method, call.receiver.kind) {
            self.require("FiresOnce", name, quote!(#probe.marker()));
        }
        match (method, call.receiver.kind, self.arguments.len()) {
            ("last_firing", Stream, 0) => self.require("FiresAgain", name, quote!(#probe.marker())),
            ("map", Stream | Table, 1) if call.name == "map" => {
                self.closure(0, on_probe("owning"), None);
            }
            ("map_values", Keyed, 1) => self.closure(0, on_probe("owning"), Some("IsData")),
            ("filter", Stream | Table, 1) => self.closure(0, on_probe("predicate"), None),
            ("inspect", Stream, 1) => self.closure(0, on_probe("inspector"), None),
            ("filter_map", Stream, 1) => self.closure(0, on_probe("optional"), None),
            ("try_map", Stream, 1) => self.closure(0, on_probe("fallible"), None),
            ("flat_map", Stream, 1) => self.closure(0, on_probe("owning"), Some("Records")),
            ("event_time", Stream, 2) | ("event_time_with_skew", Stream, 3) => {
                self.closure(0, on_probe("borrowing"), Some("EventTime"))
            }
            ("key_by" | "group_by", Stream | Table | Unknown, 1) => {
                self.require("IsData", name, quote!(#probe.record()));
                let is_columns = method == "group_by" || is_field || call.arguments.len() > 1;
                self.column(is_columns, on_probe("borrowing"), "IsKey");
            }
            ("sum" | "min" | "max", Keyed | Windowed, 1) => {
                let rule = if method == "sum" { "Summable" } else { "Ordered" };
                self.column(is_field, on_probe("field"), rule);
            }
            ("min_by" | "max_by" | "min_by_last" | "max_by_last", Keyed | Windowed, 1) => {
                self.column(is_field, on_probe("borrowing"), "Ordered");
            }
            ("reduce", Keyed | Windowed, 1) => self.closure(0, on_probe("reducer"), None),
            ("reduce_apply" | "reduce_process", Windowed, 2) => {
                self.closure(0, on_probe("reducer"), None);
                self.rows(method, quote!(#probe.reduced()));
            }
            ("apply", Windowed, 1) => self.closure(0, on_probe("all_to_row"), Some("IsData")),
            ("process", Windowed, 1) => self.closure(0, on_probe("all_to_rows"), Some("IsData")),
            ("process" | "process_with_side", Keyed, 1) => {
                let (function, claim) = (self.bind(0), on_probe(method));
                self.require("ProcessFunction", first, quote!(#claim(&#function)));
            }
            ("window", Keyed | Grouped, 1) | ("window_all", Stream | Unknown, 1) => {
                if method == "window_all" {
                    self.require("IsData", name, quote!(#probe.record()));
                }
                let assigner = self.bind(0);
                self.require("Assigner", first, quote!(#probe.for_records(&#assigner)));
                self.require("Provides", first, quote!(#probe.time(&#assigner)));
            }
            ("trigger", Windowed, 1) => {
                let (trigger, recurrence) = (self.bind(0), local("recurrence", call.name.span()));
                self.code
                    .extend(quote!(let #recurrence = #probe.trigger(&#trigger).recurrence();));
                self.require("Trigger", first, quote!(#probe.for_windows(&#trigger)));
                self.require("TriggersIn", first, quote!(#probe.for_their_kind(&#trigger)));
            }
            ("evictor", Windowed, 1) => {
                let evictor = self.bind(0);
                self.require("Evictor", first, quote!(#probe.for_windows(&#evictor)));
            }
            ("aggregate" | "aggregate_apply" | "aggregate_process", Keyed | Windowed, 1 | 2)
            | ("aggregate", Grouped, 2)
            | ("flat_aggregate", Windowed | Grouped, 2) => self.aggregate(method),
            ("union" | "followed_by", Stream, 1)
            | ("connect", Keyed, 1)
            | ("lookup" | "lookup_with_deletes", Keyed, 2)
            | ("window_join" | "interval_join" | "left_interval_join", Keyed, 3)
                if call.other.is_some() =>
            {
                self.two_streams(method);
            }
            ("in_time_order", Keyed, 0) => self.require("HasTime", name, quote!(#probe.timed())),
            ("top_n" | "distinct_by", Stream, 2) => {
                self.require("HasTime", name, quote!(#probe.timed()));
                self.require("IsData", name, quote!(#probe.record()));
                let (at, rule) = if method == "top_n" { (1, "Ordered") } else { (0, "IsKey") };
                if method == "top_n" {
                    self.require("Rankable", name, quote!(#probe.record()));
                }
                if field(&call.arguments[at]).is_some() {
                    self.typed(at, on_probe("borrowing"), Some(rule), self.at(at));
                } else {
                    self.closure(at, on_probe("borrowing"), Some(rule));
                }
            }
            ("deadband" | "expiring_deadband", Keyed, 2 | 3) => {
                let function = self.bind(1);
                self.require("Measures", self.at(1), quote!(#probe.for_records(&#function)));
            }
            ("to_upsert_stream", Table, 1) => self.column(true, on_probe("borrowing"), "IsKey"),
            ("print", Stream, 0) => self.require("Printable", name, quote!(#probe.record())),
            ("sink", Stream, 1) => {
                let sink = self.bind(0);
                self.require("IntoSink", first, quote!(#probe.sink(&#sink)));
            }
            _ => {}
        }
    }

    fn two_streams(&mut self, method: &str) {
        let (probe, other, at) = (self.probe.clone(), self.bind(0), self.at(0));
        let (name, both) = (At::of(&self.call.name, at.0), quote!(#probe.with(&#other.probe())));
        if self.call.receiver.kind == Stream {
            self.require("IsData", name, quote!(#probe.record()));
            self.require("SameRecords", at, quote!(#both.records()));
        } else {
            self.require("SameKeys", at, quote!(#both.keys()));
        }
        if needs_single_firings(method, self.call.receiver.kind) {
            self.require("FiresOnce", at, quote!(#other.probe().marker()));
        }
        if method.ends_with("interval_join") {
            self.require("HasTime", name, quote!(#probe.timed()));
        }
        if method != "connect" && !method.starts_with("lookup") {
            self.require("SameTime", at, quote!(#both.times()));
        }
        match method {
            "interval_join" => self.closure(2, quote!(#both.pair), Some("IsData")),
            "left_interval_join" => self.closure(2, quote!(#both.outer_pair), Some("IsData")),
            "lookup" => self.closure(1, quote!(#both.found), Some("IsData")),
            "window_join" => {
                let (assigner, at) = (self.bind(1), self.at(1));
                self.require("Assigner", at, quote!(#both.joined().for_records(&#assigner)));
                self.require("Provides", at, quote!(#both.joined().time(&#assigner)));
                self.closure(2, quote!(#both.in_windows(&#assigner).pair), Some("IsData"));
            }
            _ => {}
        }
    }

    fn aggregate(&mut self, method: &str) {
        let (call, probe, aggregate) = (self.call, self.probe.clone(), self.bind(0));
        let (written, names) = without_names(&call.arguments[0]);
        let at = At::of(written, call.name.span());
        let (parts, function, in_windows, in_groups) = if method == "flat_aggregate" {
            (quote!(table_aggregate), "TableAggregate", "TableMergesIn", "TableAggregatesIn")
        } else {
            (quote!(aggregate), "Aggregate", "MergesIn", "AggregatesIn")
        };
        let parts = quote!(#probe.#parts(&#aggregate));
        self.require("AggregateValue", at, quote!(#probe.value(&#aggregate)));
        self.require(function, at, quote!(#probe.function(&#aggregate)));
        self.require("SettingsOf", at, quote!(#parts.settings()));
        self.require("InputOf", at, quote!(#parts.input()));
        match call.receiver.kind {
            Windowed => self.require(in_windows, at, quote!(#probe.function_in(&#aggregate))),
            Grouped => self.require(in_groups, at, quote!(#probe.function_in(&#aggregate))),
            _ => {}
        }
        if call.arguments.len() > 1 {
            self.rows(method, quote!(#parts.results()));
        } else if !matches!(names, Some(Type::Tuple(names)) if names.elems.len() > MAX_TUPLE) {
            self.require(self.rule_for_rows(), at, quote!(#parts.results().bare()));
        }
    }

    fn rule_for_rows(&self) -> &'static str {
        if self.call.receiver.kind == Grouped { "TableRow" } else { "IsData" }
    }

    /// Checks the closure that makes rows of `results`.
    fn rows(&mut self, method: &str, results: TokenStream) {
        let form = match self.call.receiver.kind {
            Windowed if method.ends_with("_process") => quote!(to_rows),
            Windowed => quote!(to_row),
            _ => quote!(with_key),
        };
        self.closure(1, quote!(#results.#form), Some(self.rule_for_rows()));
    }

    fn at(&self, argument: usize) -> At {
        At::of(self.call.arguments.get(argument), self.call.name.span())
    }

    /// Puts a variable in an argument's place, and gives the variable and the argument.
    fn take(&mut self, argument: usize) -> (Ident, TokenStream) {
        let variable = blamed(&format!("argument_{argument}"), self.at(argument).0);
        let value = std::mem::replace(&mut self.arguments[argument], variable.to_token_stream());
        (variable, value)
    }

    fn bind(&mut self, argument: usize) -> Ident {
        let (variable, value) = self.take(argument);
        self.code.extend(quote!(let #variable = #value;));
        variable
    }

    fn require(&mut self, rule: &str, at: At, claim: TokenStream) {
        let (check, probe) = (at.check(rule, claim), &self.probe);
        let gate = at.gate(rule, probe);
        self.code.extend(quote!(#check let #probe = #gate;));
        self.has_gate = true;
    }

    /// Checks the first argument, which is a closure of the user's unless it `is_generated`.
    fn column(&mut self, is_generated: bool, typed_by: TokenStream, rule: &str) {
        if is_generated {
            let columns = &self.call.arguments;
            self.typed(
                0,
                typed_by,
                Some(rule),
                At::of(quote!(#(#columns)*), self.call.name.span()),
            );
        } else {
            self.closure(0, typed_by, Some(rule));
        }
    }

    /// Checks an argument that is written as a closure, and what it gives by `rule`.
    fn closure(&mut self, argument: usize, typed_by: TokenStream, rule: Option<&str>) {
        if self.call.arguments.get(argument).and_then(arity).is_none() {
            return;
        }
        let at = At::of(&self.call.name, self.call.name.span());
        let (closure, private) = (self.typed(argument, typed_by, rule, at), private(at.0));
        // No gate can follow, since rustc finds a closure's captures last of all. It then reports
        // each `Send` and `Sync` for whoever asked first, which is this check and not the operator.
        self.code
            .extend(at.check("ThreadSafe", quote!(#private::checks::captures(&#closure))));
    }

    fn typed(&mut self, argument: usize, by: TokenStream, rule: Option<&str>, at: At) -> Ident {
        let ((variable, closure), result) = (self.take(argument), local("result", at.0));
        let arguments = quote_spanned!(self.call.parentheses=> (#closure));
        match rule {
            Some(rule) => {
                self.code.extend(quote!(let (#variable, #result) = #by #arguments;));
                self.require(rule, at, quote!(#result));
            }
            None => self.code.extend(quote!(let (#variable, _) = #by #arguments;)),
        }
        variable
    }
}
