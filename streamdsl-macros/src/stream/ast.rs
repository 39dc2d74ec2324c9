use proc_macro2::{Group, Ident, Span, TokenStream};
use syn::Expr;

use super::operators::OperatorSpec;
use super::shape::Shape;

pub struct Program {
    pub statements: Vec<Statement>,
    pub bindings: Vec<Binding>,
}

/// An index into `Program::bindings`.
pub type BindingId = usize;

/// A named stream.
pub struct Binding {
    pub name: Ident,
    /// How many branches it feeds, on the path through the block that uses it most.
    pub uses: usize,
    /// Set by validation. `None` if its chain has a mistake.
    pub shape: Option<Shape>,
}

pub enum Statement {
    Chain(Chain),
    /// An `if` or a `for`: the tokens before each block, and the block.
    Control(Vec<(TokenStream, Block)>),
    /// Any other Rust.
    Rust(TokenStream),
}

pub struct Block {
    pub span: Span,
    pub statements: Vec<Statement>,
}

pub struct Chain {
    /// The pattern after `let`, and the names in it.
    pub pattern: Option<(TokenStream, Vec<BindingId>)>,
    pub head: Head,
    pub calls: Vec<Call>,
    /// What follows the last call and is not one: something half typed, or a mistake for rustc.
    pub trailing: TokenStream,
    /// Set by validation: the calls from the first mistake on have been dropped.
    pub is_broken: bool,
}

pub enum Head {
    Source(Ident, Group),
    Name(Ident, BindingId),
}

pub struct Call {
    pub name: Ident,
    pub operator: &'static OperatorSpec,
    pub turbofish: TokenStream,
    pub parentheses: Span,
    /// If one does not parse, it and all after it are one `Expr::Verbatim`.
    pub arguments: Vec<Expr>,
    /// For an operator of two streams, its first argument, if that is a chain.
    pub second_input: Option<Box<Chain>>,
    /// Set by validation: what the operator is applied to.
    pub receiver: Shape,
}

impl Call {
    /// Whether the operator must refuse input from a window that fires more than once.
    pub fn needs_single_firings(&self) -> bool {
        self.operator.needs_single_firings_on.contains(&self.receiver.kind)
    }
}
