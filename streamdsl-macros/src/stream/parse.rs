//! Parses a `stream!` block. Statements and chains are found by their tokens alone, so that a
//! half-typed closure does not hide the rest of the block.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Token};

use super::ast::{Binding, BindingId, Block, Call, Chain, Head, Program, Statement, TABLE_SOURCE};
use super::operators;
use super::shape::Shape;
use crate::errors::Errors;
use crate::tokens::{collect_idents, group, is_ident, is_punct};

pub fn program(input: TokenStream, errors: &mut Errors) -> Program {
    let mut tokens = Vec::from_iter(input);
    while let [TokenTree::Group(block)] = &tokens[..]
        && matches!(block.delimiter(), Delimiter::Brace | Delimiter::None)
    {
        tokens = block.stream().into_iter().collect();
    }
    let mut scope = Scope { bindings: Vec::new(), visible: Vec::new(), sources: 0 };
    let statements = scope.block(&tokens);
    if scope.sources == 0 {
        let first = tokens.first().map(ToTokens::to_token_stream);
        errors.add(
            first,
            "a pipeline starts with `source(..)`, as in `source(csv::<Row>(path)).print();`, \
             or for a database's changes with `table_source(..)`",
        );
    }
    Program { statements, bindings: scope.bindings }
}

struct Scope {
    bindings: Vec<Binding>,
    /// The names in scope, latest last. An ordinary variable has no binding, and shadows any stream
    /// of its name.
    visible: Vec<(Ident, Option<BindingId>)>,
    sources: usize,
}

fn token_stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}

/// The number of tokens in the first statement. A statement ends with a semicolon or, unless it is
/// a `let`, with a block that nothing continues.
fn statement_len(tokens: &[TokenTree]) -> usize {
    let is_let = is_ident(&tokens[0], "let");
    let continues = |next: &TokenTree| {
        is_ident(next, "else") || ['.', '=', ';'].iter().any(|&c| is_punct(next, c))
    };
    let ends = |at: usize| {
        let is_block = !is_let && group(&tokens[at], Delimiter::Brace).is_some();
        is_punct(&tokens[at], ';') || (is_block && !tokens.get(at + 1).is_some_and(continues))
    };
    (0..tokens.len())
        .find(|&at| ends(at))
        .map_or(tokens.len(), |last| last + 1)
}

impl Scope {
    fn lookup(&self, name: &Ident) -> Option<BindingId> {
        self.visible.iter().rev().find(|(visible, _)| visible == name)?.1
    }

    fn block(&mut self, mut tokens: &[TokenTree]) -> Vec<Statement> {
        let (outer, mut statements) = (self.visible.len(), Vec::new());
        while !tokens.is_empty() {
            let statement;
            (statement, tokens) = tokens.split_at(statement_len(tokens));
            statements.push(self.statement(statement));
        }
        self.visible.truncate(outer);
        statements
    }

    fn statement(&mut self, whole: &[TokenTree]) -> Statement {
        if is_ident(&whole[0], "if") || is_ident(&whole[0], "for") {
            return self.control(whole);
        }
        let tokens = whole
            .split_last()
            .filter(|(last, _)| is_punct(last, ';'))
            .map_or(whole, |(_, rest)| rest);
        let equals = tokens
            .iter()
            .position(|token| is_punct(token, '='))
            .filter(|_| is_ident(&tokens[0], "let"));
        let pattern = equals.map(|at| &tokens[1..at]);
        let chain = self.chain(&tokens[equals.map_or(0, |at| at + 1)..]);
        if chain.is_none() {
            self.count_mentions(token_stream(&tokens[equals.unwrap_or(0)..]));
        }
        let pattern =
            pattern.map(|pattern| (token_stream(pattern), self.declare(pattern, chain.is_some())));
        chain.map_or_else(
            || Statement::Rust(token_stream(whole)),
            |chain| Statement::Chain(Chain { pattern, ..chain }),
        )
    }

    /// Counts each stream that ordinary Rust mentions as used, or it would be reported as never
    /// reaching a sink.
    fn count_mentions(&mut self, rust: TokenStream) {
        let mut mentioned = Vec::new();
        collect_idents(rust, &mut mentioned);
        for id in Vec::from_iter(mentioned.iter().filter_map(|word| self.lookup(word))) {
            self.bindings[id].uses = self.bindings[id].uses.max(1);
        }
    }

    /// Parses the call's second input, if it has one. Otherwise counts the streams that its
    /// arguments may mention.
    fn second_input(&mut self, call: &Call) -> Option<Box<Chain>> {
        let takes_two_streams = call.operator.second_input.is_some();
        let chain = match call.arguments.first() {
            // An argument that does not parse may include the later arguments.
            Some(first) if takes_two_streams && !matches!(first, Expr::Verbatim(_)) => {
                self.chain(&Vec::from_iter(first.to_token_stream()))
            }
            _ => None,
        };
        if chain.is_none() && (takes_two_streams || call.operator.arguments_may_be_streams) {
            call.arguments
                .iter()
                .for_each(|argument| self.count_mentions(argument.to_token_stream()));
        }
        chain.map(Box::new)
    }

    fn declare(&mut self, pattern: &[TokenTree], are_streams: bool) -> Vec<BindingId> {
        let mut names = Vec::new();
        collect_idents(
            pattern
                .iter()
                .take_while(|token| !is_punct(token, ':'))
                .cloned()
                .collect(),
            &mut names,
        );
        let declare = |name: Ident| {
            let id = are_streams.then_some(self.bindings.len());
            self.visible.push((name.clone(), id));
            self.bindings
                .extend(are_streams.then_some(Binding { name, uses: 0, shape: None }));
            id
        };
        names
            .into_iter()
            .filter(|name| name != "mut")
            .filter_map(declare)
            .collect()
    }

    /// Parses an `if` or a `for`. Only one branch of an `if` runs, so a stream's uses are those of
    /// the busiest branch. The body of a `for` may run many times, so a use there counts as
    /// several.
    fn control(&mut self, tokens: &[TokenTree]) -> Statement {
        let uses =
            |scope: &Self, count| Vec::from_iter(scope.bindings[..count].iter().map(|b| b.uses));
        let before = uses(self, self.bindings.len());
        let (mut most_uses, mut parts, mut start) = (before.clone(), Vec::new(), 0);
        for (at, token) in tokens.iter().enumerate() {
            let is_body = tokens
                .get(at + 1)
                .is_none_or(|next| is_ident(next, "else") || is_punct(next, ';'));
            let Some(body) = group(token, Delimiter::Brace).filter(|_| is_body) else { continue };
            let statements = self.block(&Vec::from_iter(body.stream()));
            parts.push((token_stream(&tokens[start..at]), Block { span: body.span(), statements }));
            start = at + 1;
            for ((binding, &before), most_uses) in
                self.bindings.iter_mut().zip(&before).zip(&mut most_uses)
            {
                let repeats = usize::from(is_ident(&tokens[0], "for") && binding.uses > before);
                *most_uses = (binding.uses + repeats).max(*most_uses);
                binding.uses = before;
            }
        }
        self.bindings
            .iter_mut()
            .zip(most_uses)
            .for_each(|(binding, most_uses)| binding.uses = most_uses);
        if parts.is_empty() {
            Statement::Rust(token_stream(tokens))
        } else {
            Statement::Control(parts)
        }
    }

    fn chain(&mut self, tokens: &[TokenTree]) -> Option<Chain> {
        let [TokenTree::Ident(first), rest @ ..] = tokens else { return None };
        let (head, mut rest) =
            match rest.first().and_then(|token| group(token, Delimiter::Parenthesis)) {
                Some(arguments) if first == "source" || first == TABLE_SOURCE => {
                    self.sources += 1;
                    (Head::Source(first.clone(), arguments.clone()), &rest[1..])
                }
                _ => {
                    let id = self.lookup(first)?;
                    self.bindings[id].uses += 1;
                    (Head::Name(first.clone(), id), rest)
                }
            };
        let mut calls = Vec::new();
        while let Some((call, after)) = call(rest) {
            calls.push(Call { second_input: self.second_input(&call), ..call });
            rest = after;
        }
        Some(Chain { pattern: None, head, calls, trailing: token_stream(rest), is_broken: false })
    }
}

fn call(tokens: &[TokenTree]) -> Option<(Call, &[TokenTree])> {
    let [dot, TokenTree::Ident(name), rest @ ..] = tokens else { return None };
    let at = match rest.first()? {
        _ if !is_punct(dot, '.') => return None,
        colon if is_punct(colon, ':') => {
            let closes = |pair: &[_]| {
                is_punct(&pair[0], '>') && group(&pair[1], Delimiter::Parenthesis).is_some()
            };
            rest.windows(2).position(closes)? + 1
        }
        _ => 0,
    };
    let parentheses = group(&rest[at], Delimiter::Parenthesis)?;
    let call = Call {
        name: name.clone(),
        operator: operators::find(name),
        turbofish: token_stream(&rest[..at]),
        parentheses: parentheses.span(),
        arguments: arguments.parse2(parentheses.stream()).ok()?,
        second_input: None,
        receiver: Shape::default(),
    };
    Some((call, &rest[at + 1..]))
}

fn arguments(input: ParseStream<'_>) -> syn::Result<Vec<Expr>> {
    let mut arguments = Vec::new();
    while !input.is_empty() {
        // Parse a copy of the tokens first. syn raises an error inside a group only when the whole
        // parse ends, which would lose the other arguments.
        let attempt = |input: ParseStream<'_>| {
            input.parse::<Expr>()?;
            let is_whole = input.is_empty() || input.peek(Token![,]);
            input.parse::<TokenStream>().map(|_| is_whole)
        };
        if attempt.parse2(input.fork().parse()?).unwrap_or(false) {
            arguments.push(input.parse()?);
            input.parse::<Option<Token![,]>>()?;
        } else {
            arguments.push(Expr::Verbatim(input.parse()?));
        }
    }
    Ok(arguments)
}
