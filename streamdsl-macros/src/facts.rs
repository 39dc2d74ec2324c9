//! Describes the user's code for checkpoints, as facts in words and as checksums.
//!
//! A restore compares the descriptions to see whether stored state still means the same, so they
//! are part of the checkpoint format. A selector (a field, or a closure that reads a record) must
//! be described alike however it is spelt: `user`, `|e| e.user` or `|event: &Event|
//! event.user.clone()`.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, ExprClosure, Pat, Stmt, UnOp};

use crate::arguments::{field, lone_ident, named};

/// Describes a selector that does more than pick fields. The runtime's `restore::fit` matches this
/// text.
const FUNCTION: &str = "a function";
/// Describes a selector that gives the record itself.
pub const WHOLE_RECORD: &str = "the record";

/// Methods that give the same value in another type.
const CONVERSIONS: [&str; 5] = ["clone", "to_owned", "into", "to_string", "as_str"];

/// One thing that gives state its meaning, such as which field is the key.
pub struct Fact {
    subject: String,
    value: String,
}

impl Fact {
    pub fn new(subject: impl Into<String>, value: String) -> Self {
        Self { subject: subject.into(), value }
    }
}

impl ToTokens for Fact {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { subject, value } = self;
        tokens.extend(quote!((#subject, #value)));
    }
}

/// Describes what `field`, `field as name`, `name = closure` or a closure reads.
pub fn describe_selector(expr: &Expr) -> String {
    match expr {
        Expr::Cast(cast) => describe_selector(&cast.expr),
        Expr::Group(group) => describe_selector(&group.expr),
        Expr::Closure(closure) => RecordPattern::of(closure).describe(&closure.body),
        _ if let Some((_, value)) = named(expr) => describe_selector(value),
        _ => field(expr).map_or(FUNCTION.into(), |field| describe_path(&field)),
    }
}

pub fn describe_selectors<'x>(exprs: impl IntoIterator<Item = &'x Expr>) -> String {
    Vec::from_iter(exprs.into_iter().map(describe_selector)).join(", ")
}

/// The fields that a closure reads, whatever it does with them. `None` if the tokens do not show
/// them.
pub fn fields_read(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Group(group) => fields_read(&group.expr),
        Expr::Closure(closure) => RecordPattern::of(closure).fields_in(&closure.body),
        _ => None,
    }
}

/// Whether a selector reads a field by its name. rustc allows that only once it knows the record's
/// struct.
pub fn reads_named_field(expr: &Expr) -> bool {
    let read = fields_read(expr).unwrap_or_else(|| describe_selector(expr));
    read.starts_with(char::is_alphabetic) && !read.starts_with(FUNCTION) && read != WHOLE_RECORD
}

/// The statement that makes checkpoints compare the values of a `StateType` by `Debug`, if the type
/// implements `Debug`.
pub fn register_state_type(state_type: TokenStream) -> TokenStream {
    quote!({
        #[allow(unused_imports)]
        use ::streamdsl::aggregate::NotDebug as _;
        #state_type.register();
    })
}

/// Turns the tokens that follow a record to reach a field, such as `.a.b`, into `a.b`.
pub fn describe_path(tokens: &impl ToString) -> String {
    let text = tokens.to_string().replace([' ', '\n'], "").replace("r#", "");
    if text.is_empty() { WHOLE_RECORD.into() } else { text.trim_start_matches('.').into() }
}

/// FNV-1a of the tokens. Spacing, commas, attributes, `Self` and the identifier `except` are left
/// out, so that reformatting or renaming does not count as a change.
pub fn checksum(tokens: TokenStream, except: Option<&Ident>) -> u32 {
    let add = |sum: u32, text: &str| {
        text.bytes()
            .fold(sum, |sum, byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    };
    let (mut sum, mut tokens) = (0x811c_9dc5, tokens.into_iter());
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Punct(mark) if mark.as_char() == '#' => drop(tokens.next()),
            TokenTree::Punct(mark) if mark.as_char() == ',' => {}
            TokenTree::Ident(word) if Some(&word) == except || word == "Self" => {}
            TokenTree::Group(group) => {
                sum = add(sum, &checksum(group.stream(), except).to_string())
            }
            _ => sum = add(sum, &token.to_string()),
        }
    }
    sum
}

/// The variables of a closure's first parameter, each with the path to its part of the record.
struct RecordPattern(Vec<(Ident, String)>);

impl RecordPattern {
    fn of(closure: &ExprClosure) -> Self {
        let mut record = Self(Vec::new());
        if let Some(pattern) = closure.inputs.first() {
            record.bind(pattern, String::new());
        }
        record
    }

    fn bind(&mut self, pattern: &Pat, at: String) {
        let mut bind_each = |parts: Vec<&Pat>, step: fn(usize) -> String| {
            // After a `..`, the position of a part depends on the record's type.
            let known = parts.into_iter().take_while(|part| !matches!(part, Pat::Rest(_)));
            known
                .enumerate()
                .for_each(|(index, part)| self.bind(part, at.clone() + &step(index)));
        };
        match pattern {
            Pat::Tuple(tuple) => {
                bind_each(tuple.elems.iter().collect(), |index| format!(".{index}"))
            }
            Pat::TupleStruct(tuple) => {
                bind_each(tuple.elems.iter().collect(), |index| format!(".{index}"))
            }
            Pat::Slice(slice) => {
                bind_each(slice.elems.iter().collect(), |index| format!("[{index}]"))
            }
            Pat::Struct(fields) => {
                for field in &fields.fields {
                    self.bind(&field.pat, format!("{at}.{}", field.member.to_token_stream()));
                }
            }
            Pat::Ident(variable) => self.0.push((variable.ident.clone(), at)),
            Pat::Type(inner) => self.bind(&inner.pat, at),
            Pat::Reference(inner) => self.bind(&inner.pat, at),
            Pat::Paren(inner) => self.bind(&inner.pat, at),
            _ => {}
        }
    }

    fn part(&self, variable: &Ident) -> Option<String> {
        self.0
            .iter()
            .find(|(known, _)| known == variable)
            .map(|(_, at)| at.clone())
    }

    fn describe(&self, body: &Expr) -> String {
        let list = |parts: Vec<&Expr>| {
            Vec::from_iter(parts.into_iter().map(|part| self.describe(part))).join(", ")
        };
        match unwrapped(body) {
            Expr::Tuple(tuple) if tuple.elems.is_empty() => "()".into(),
            Expr::Tuple(tuple) => list(tuple.elems.iter().collect()),
            Expr::Array(array) => list(array.elems.iter().collect()),
            Expr::Call(call)
                if call.args.len() > 1 && lone_ident(&call.func).is_some_and(is_type) =>
            {
                list(call.args.iter().collect())
            }
            Expr::Struct(value) => {
                let mut fields = Vec::from_iter(&value.fields);
                fields.sort_by_key(|field| field.member.to_token_stream().to_string());
                // The braces tell the runtime that a struct's fields are stored by name, and not by
                // position.
                format!("{{ {} }}", list(fields.into_iter().map(|field| &field.expr).collect()))
            }
            _ if let Some(picked_path) = self.picked_path(body) => describe_path(&picked_path),
            _ => self
                .fields_in(body)
                .map_or(FUNCTION.into(), |fields| format!("{FUNCTION} of {fields}")),
        }
    }

    /// The path to a part of the record, if `expr` is that part and nothing more.
    fn picked_path(&self, expr: &Expr) -> Option<String> {
        match unwrapped(expr) {
            Expr::Field(field) => Some(format!(
                "{}.{}",
                self.picked_path(&field.base)?,
                field.member.to_token_stream()
            )),
            Expr::Index(index) => {
                let is_fixed = matches!(*index.index, Expr::Lit(_) | Expr::Path(_));
                let base = self.picked_path(&index.expr).filter(|_| is_fixed)?;
                Some(format!("{base}[{}]", index.index.to_token_stream()))
            }
            other => self.part(lone_ident(other)?),
        }
    }

    /// The fields that `body` reads. `None` if it reads no field, or passes the whole record on.
    fn fields_in(&self, body: &Expr) -> Option<String> {
        let mut fields = BTreeSet::new();
        self.find_fields(body.to_token_stream(), &mut fields);
        let are_seen = !fields.is_empty() && !fields.contains(WHOLE_RECORD);
        are_seen.then(|| Vec::from_iter(fields).join(" and "))
    }

    /// Searches tokens and not syntax, so that fields inside macro calls are found too.
    fn find_fields(&self, tokens: TokenStream, fields: &mut BTreeSet<String>) {
        let tokens = Vec::from_iter(tokens);
        for (at, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => self.find_fields(group.stream(), fields),
                TokenTree::Ident(word) if !is_member(&tokens[..at]) => {
                    let read = self.part(word).map(|part| part + &field_steps(&tokens[at + 1..]));
                    fields.extend(read.map(|read| describe_path(&read)));
                }
                _ => {}
            }
        }
    }
}

fn is_type(word: &Ident) -> bool {
    word.to_string().starts_with(char::is_uppercase)
}

/// `expr` without the parentheses, borrows, casts and conversions around its value.
fn unwrapped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(inner) => unwrapped(&inner.expr),
        Expr::Paren(inner) => unwrapped(&inner.expr),
        Expr::Reference(inner) => unwrapped(&inner.expr),
        Expr::Cast(inner) => unwrapped(&inner.expr),
        Expr::Unary(inner) if matches!(inner.op, UnOp::Deref(_)) => unwrapped(&inner.expr),
        Expr::Block(block) if let [Stmt::Expr(only, None)] = &block.block.stmts[..] => {
            unwrapped(only)
        }
        Expr::MethodCall(call) if CONVERSIONS.iter().any(|name| call.method == name) => {
            unwrapped(&call.receiver)
        }
        _ => expr,
    }
}

fn is_dot(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(mark) if mark.as_char() == '.')
}

/// Whether the identifier after `before` names a field or a method, and so is not a variable.
fn is_member(before: &[TokenTree]) -> bool {
    match before {
        [.., TokenTree::Punct(first), _]
            if first.as_char() == '.' && first.spacing() == Spacing::Joint =>
        {
            false
        }
        [.., last] => is_dot(last),
        [] => false,
    }
}

/// The `.a.b` that `tokens` start with, up to the first method call.
fn field_steps(tokens: &[TokenTree]) -> String {
    let is_call = |token: &TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Parenthesis,
        TokenTree::Punct(mark) => mark.as_char() == ':',
        _ => false,
    };
    match tokens {
        [dot, name @ (TokenTree::Ident(_) | TokenTree::Literal(_)), rest @ ..]
            if is_dot(dot) && !rest.first().is_some_and(is_call) =>
        {
            format!(".{name}{}", field_steps(rest))
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn all_read(expected: &str, selectors: &[&str]) {
        for text in selectors {
            assert_eq!(describe_selector(&syn::parse_str(text).unwrap()), expected, "{text}");
        }
    }

    #[test]
    fn a_closure_that_picks_fields_reads_as_those_fields() {
        let user = ["user", "user as id", "id = |e| e.user", "|e: &E| { e.user.clone() }"];
        all_read("user", &user);
        all_read(
            "user",
            &["|E { user, .. }| *user", "|&E { user: u, .. }| u as u64", "|e| &mut e.r#user"],
        );
        all_read("1.0", &["1.0", "|e| e.1.0", "|(_, (a, _))| *a"]);
        all_read("a[2]", &["a[2]", "|e| e.a[2]"]);
        all_read("b, a", &["|e| (e.b, e.a)", "|e| Pair(e.b, e.a)"]);
        all_read("{ b, a }", &["|e| K { y: e.a, x: e.b }", "|e| K { x: e.b, y: e.a }"]);
        all_read("the record", &["|n| *n", "|word| word.clone()"]);
    }

    #[test]
    fn another_closure_reads_as_a_function_of_its_fields() {
        let both = [
            "|e| e.b * e.a",
            "|x| f(x.a.len(), 0..x.b)",
            "|e, s| format!(\"{}\", e.a + e.b + s.e)",
        ];
        all_read("a function of a and b", &both);
        all_read("a function", &["|n| n % 2", "|e| e.total()", "|e| e.a + f(e)", "Event::user"]);
    }
}
