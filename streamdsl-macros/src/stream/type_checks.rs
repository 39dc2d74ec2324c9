//! Makes rustc check what an operator needs of the user's types, one bound at a time, before the
//! call. Left to the call itself, an unmet bound quotes the method's signature and is repeated at
//! each later step.
//!
//! A *probe* stands for a stream's types. Its methods give *claims*, each of which is checked
//! against one trait. The stream then passes a *gate*, which makes its type unknown if the check
//! failed, and so silences the rest of the chain. See the runtime's `claim`, `builder::probe` and
//! `builder::gate`.

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;

use super::ast::Call;
use super::shape::{Kind, Receivers};
use crate::arguments::arity;
use crate::names::{local, private, unhygienic_local};

/// An operator's checks for one number of arguments.
pub struct TypeCheck {
    /// The number of arguments after the rewrite. A call with another number is not checked, and is
    /// left to rustc.
    arguments: usize,
    receivers: Receivers,
    write: fn(&mut Checks<'_>),
}

impl TypeCheck {
    pub const fn new(arguments: usize, write: fn(&mut Checks<'_>)) -> Self {
        Self { arguments, receivers: Receivers::AllKnown, write }
    }

    /// Applies the checks to exactly these kinds of stream.
    pub const fn on(self, kinds: &'static [Kind]) -> Self {
        Self { receivers: Receivers::Only(kinds), ..self }
    }
}

/// The first and the last token of what an error underlines.
#[derive(Clone, Copy)]
pub struct SpanRange(Span, Span);

impl SpanRange {
    pub fn of(tokens: impl ToTokens, otherwise: Span) -> Self {
        let mut spans = tokens.into_token_stream().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or(otherwise);
        Self(first, spans.last().unwrap_or(first))
    }

    /// The variable that holds the claim that was checked last.
    pub fn claim_variable(self) -> Ident {
        unhygienic_local("claim", self.0)
    }

    /// The statements that put `claim` in a variable and check it against the trait `bound`.
    fn check(self, bound: &str, claim: TokenStream) -> TokenStream {
        let (private, variable) = (private(self.0), self.claim_variable());
        let bound = Ident::new(bound, self.0);
        let call = quote_spanned!(self.1=> __check(#variable.types));
        quote_spanned!(self.0=> let #variable = #claim; #private::checks::#bound::#call;)
    }

    /// An expression that is `passed` if the claim that was checked last holds, and of unknown type
    /// if not.
    fn gate(self, bound: &str, passed: impl ToTokens) -> TokenStream {
        let (variable, bound) = (self.claim_variable(), Ident::new(bound, self.0));
        quote!(#variable.#bound(#passed))
    }
}

/// The call of `source`, with its check.
pub fn source(pipeline: &Ident, word: &Ident, arguments: &Group) -> TokenStream {
    let at = SpanRange::of(arguments.stream(), word.span());
    let (argument, private) = (unhygienic_local("source", at.0), private(at.0));
    let Ok(value) = syn::parse2::<Expr>(arguments.stream()) else {
        return quote!(#pipeline.#word #arguments);
    };
    let (bound, claim) = if word == super::ast::TABLE_SOURCE {
        ("IntoTable", quote!(#private::checks::of(&#argument)))
    } else {
        ("IntoSource", quote!(#private::checks::source(&#argument)))
    };
    let (check, pipeline) = (at.check(bound, claim), at.gate(bound, quote!(&#pipeline)));
    // The call has the user's spans, from which the job's errors take its line.
    let call = quote_spanned!(arguments.span()=> .#word(#argument));
    quote!({ let #argument = #value; #check #pipeline #call })
}

/// The code that checks one call.
pub struct Checked {
    /// The checks, which go before the call.
    pub statements: TokenStream,
    /// Takes the call's expression, and gives the expression to use in its place.
    pub wrap_output: Wrapper,
}

type Wrapper = Box<dyn FnOnce(TokenStream) -> TokenStream>;

/// Checks a call on `stream`. Each of the `arguments` that a check needs is moved to a variable,
/// and replaced by that variable, so that it is evaluated once.
pub fn operator(
    call: &Call,
    type_checks: &[TypeCheck],
    stream: &Ident,
    arguments: &mut [TokenStream],
) -> Checked {
    let type_check = type_checks.iter().find(|check| {
        check.arguments == arguments.len() && check.receivers.include(call.receiver.kind)
    });
    let mut checks = Checks {
        call,
        arguments,
        code: TokenStream::new(),
        has_gate: false,
        wrap_output: Box::new(|output| output),
    };
    // With a turbofish, the arguments may owe their types to the call.
    if call.turbofish.is_empty() {
        if call.needs_single_firings() {
            checks.stream("FiresOnce", "marker");
        }
        if let Some(type_check) = type_check {
            (type_check.write)(&mut checks);
        }
    }
    let (probe, Checks { code, has_gate, wrap_output, .. }) = (checks.probe(), checks);
    let pass = has_gate.then(|| quote!(let #stream = #probe.pass(#stream);));
    let statements =
        if code.is_empty() { code } else { quote!(let #probe = #stream.probe(); #code #pass) };
    Checked { statements, wrap_output }
}

/// Writes the checks of one call, in the order in which rustc is to try them.
///
/// A `bound` is the name of a trait in the runtime's `builder::rules::checks`. A `signature` is the
/// name of the probe's method that gives a closure its parameter types, such as `borrowing`.
pub struct Checks<'c> {
    pub call: &'c Call,
    arguments: &'c mut [TokenStream],
    code: TokenStream,
    has_gate: bool,
    wrap_output: Wrapper,
}

impl Checks<'_> {
    /// The variable that holds the stream's probe.
    pub fn probe(&self) -> Ident {
        local("probe", self.call.name.span())
    }

    /// A method of the probe, whose errors point at the operator's name.
    pub fn probe_method(&self, name: &str) -> TokenStream {
        let (probe, name) = (self.probe(), Ident::new(name, self.call.name.span()));
        quote!(#probe.#name)
    }

    /// Where the argument at `index` is written.
    pub fn at(&self, index: usize) -> SpanRange {
        SpanRange::of(self.call.arguments.get(index), self.call.name.span())
    }

    pub fn at_name(&self) -> SpanRange {
        SpanRange::of(&self.call.name, self.call.name.span())
    }

    pub fn statement(&mut self, statement: TokenStream) {
        self.code.extend(statement);
    }

    /// Has `wrap` applied to the expression of the operator's call.
    pub fn wrap_output(&mut self, wrap: impl FnOnce(TokenStream) -> TokenStream + 'static) {
        self.wrap_output = Box::new(wrap);
    }

    /// Moves the argument at `index` to a variable, which claims can borrow.
    pub fn bind(&mut self, index: usize) -> Ident {
        let (variable, value) = self.replace_by_variable(index);
        self.statement(quote!(let #variable = #value;));
        variable
    }

    /// Checks that `claim` meets `bound`, and stops the chain's other errors if it does not.
    pub fn require(&mut self, bound: &str, at: SpanRange, claim: TokenStream) {
        let probe = self.probe();
        let (check, gate) = (at.check(bound, claim), at.gate(bound, &probe));
        self.statement(quote!(#check let #probe = #gate;));
        self.has_gate = true;
    }

    /// Checks one of the stream's own types, which the probe's method `claim` picks.
    pub fn stream(&mut self, bound: &str, claim: &str) {
        let (probe, claim) = (self.probe(), Ident::new(claim, Span::call_site()));
        self.require(bound, self.at_name(), quote!(#probe.#claim()));
    }

    /// Checks the argument at `index`, if it is written as a closure: its body, its result by
    /// `bound`, and its captures.
    pub fn closure(&mut self, index: usize, signature: &str, bound: Option<&str>) {
        self.closure_typed_by(index, self.probe_method(signature), bound);
    }

    /// As `closure`, where the signature is a method of another value than the stream's probe.
    pub fn closure_typed_by(&mut self, index: usize, signature: TokenStream, bound: Option<&str>) {
        if self.call.arguments.get(index).and_then(arity).is_none() {
            return;
        }
        let at = self.at_name();
        let (closure, private) = (self.bind_closure(index, signature, bound, at), private(at.0));
        // No gate can follow this check, since rustc works out a closure's captures last of all.
        // None is needed: rustc reports a missing `Send` or `Sync` only where it was first asked
        // for, which is here.
        self.statement(at.check("ThreadSafe", quote!(#private::checks::captures(&#closure))));
    }

    /// Checks the result of a closure that the rewrite has generated from what is written `at`.
    pub fn generated_closure(&mut self, index: usize, signature: &str, bound: &str, at: SpanRange) {
        self.bind_closure(index, self.probe_method(signature), Some(bound), at);
    }

    /// Checks the result of the closure that the rewrite has generated from all the arguments.
    pub fn columns(&mut self, signature: &str, bound: &str) {
        let columns = &self.call.arguments;
        let at = SpanRange::of(quote!(#(#columns)*), self.call.name.span());
        self.generated_closure(0, signature, bound, at);
    }

    /// Gives the new variable, and the argument that it replaces.
    fn replace_by_variable(&mut self, index: usize) -> (Ident, TokenStream) {
        let variable = unhygienic_local(&format!("argument_{index}"), self.at(index).0);
        let value = std::mem::replace(&mut self.arguments[index], variable.to_token_stream());
        (variable, value)
    }

    fn bind_closure(
        &mut self,
        index: usize,
        signature: TokenStream,
        bound: Option<&str>,
        at: SpanRange,
    ) -> Ident {
        let ((variable, closure), result) =
            (self.replace_by_variable(index), local("result", at.0));
        let arguments = quote_spanned!(self.call.parentheses=> (#closure));
        match bound {
            Some(bound) => {
                self.statement(quote!(let (#variable, #result) = #signature #arguments;));
                self.require(bound, at, quote!(#result));
            }
            None => self.statement(quote!(let (#variable, _) = #signature #arguments;)),
        }
        variable
    }
}
