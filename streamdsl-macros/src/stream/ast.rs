//! The parsed form of a `stream!` block, which validation annotates and expansion reads.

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
    /// How many branches the stream feeds, on the path through the block that uses it most.
    pub uses: usize,
    /// Set by validation. `None` if the stream's chain has a mistake.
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

/// A source or a named stream, and the calls on it.
pub struct Chain {
    /// The pattern after `let`, and the names in it.
    pub pattern: Option<(TokenStream, Vec<BindingId>)>,
    pub head: Head,
    pub calls: Vec<Call>,
    /// Tokens after the last call that are not a call: half-typed code, or a mistake for rustc to
    /// report.
    pub trailing: TokenStream,
    /// Set by validation: the chain has a mistake, and the calls from there on have been dropped.
    pub is_broken: bool,
}

/// The word that starts an updating table, as `source` starts a stream.
pub const TABLE_SOURCE: &str = "table_source";

pub enum Head {
    /// `source(..)` or `table_source(..)`.
    Source(Ident, Group),
    Name(Ident, BindingId),
}

pub struct Call {
    pub name: Ident,
    pub operator: &'static OperatorSpec,
    pub turbofish: TokenStream,
    pub parentheses: Span,
    /// An argument that does not parse is one `Expr::Verbatim`, together with all that follow it.
    pub arguments: Vec<Expr>,
    /// The first argument of an operator of two streams, if that argument is a chain.
    pub second_input: Option<Box<Chain>>,
    /// Set by validation: the stream that the operator is applied to.
    pub receiver: Shape,
}

impl Call {
    /// Whether the operator must refuse input from a window that fires more than once.
    pub fn needs_single_firings(&self) -> bool {
        self.operator.needs_single_firings_on.contains(&self.receiver.kind)
    }
}
