//! What a row of the operator table holds, and the defaults of its fields.

use proc_macro2::{Ident, TokenStream};

use crate::errors::Errors;
use crate::facts::Fact;
use crate::stream::ast::Call;
use crate::stream::builder_call::BuilderCall;
use crate::stream::literals::Literals;
use crate::stream::shape::{Kind, Origin, Shape};
use crate::stream::type_checks::TypeCheck;
use crate::stream::usage::{self, Form};

/// Everything that `stream!` knows of one operator. The fields are in the order of their use.
///
/// A call may have any number of arguments when a function here sees it. `forms` is not applied to
/// a half-typed call, nor to one on a stream of unknown kind.
pub struct OperatorSpec {
    /// The name in a chain. The builder's method has the same name, unless `rewrite` picks another.
    pub name: &'static str,

    // Parsing.
    /// The kind of stream that the first argument must be, for an operator of two streams.
    pub second_input: Option<Kind>,
    /// Whether any argument may mention a named stream. That stream then counts as used.
    pub arguments_may_be_streams: bool,

    // Validation.
    /// Whether the argument is an id for state. No two operators may have the same id.
    pub takes_id: bool,
    /// Checks the parameters that are literals, such as a window's size.
    pub validate_literals: fn(&Call, &mut Literals<'_>),
    /// For each kind of stream that the operator takes, the kind that it gives.
    pub kinds: &'static [(Kind, Kind)],
    /// Errors for kinds that the operator does not take, where the general one would mislead.
    pub misplaced: &'static [(Kind, &'static str)],
    /// The output's origin. With `None`, the operator is taken to have state if its input has keys
    /// or groups, and late records too if its input has windows.
    pub origin: Option<Origin>,
    /// Checks the operator against `call.receiver`, and amends the output's shape. That shape
    /// starts as the receiver's, with `kinds` and `origin` applied.
    pub validate_shape: fn(&Call, &mut Shape, &mut Errors),
    /// Checks the arguments that name columns. An error here skips `forms`.
    pub validate_columns: fn(&Call, &mut Errors),
    /// The ways to write the arguments, which usage errors quote. With none, rustc alone judges
    /// them.
    pub forms: &'static [Form],
    /// The error for a closure where `forms` has a value, in place of the general one.
    pub unexpected_closure: Option<&'static str>,
    /// Checks the bodies of the closures, once the arguments fit a form.
    pub validate_closures: fn(&Call, &mut Errors),

    // Expansion.
    /// Changes the builder's call, which starts as the user wrote it.
    pub rewrite: fn(&Call, &mut BuilderCall<'_>),
    /// The kinds of input on which the operator would take each firing of an earlier window for new
    /// records, and so count them twice. On these, rustc is made to refuse repeated firings.
    pub needs_single_firings_on: &'static [Kind],
    /// What the operator needs of the user's types. Only the first entry that fits the call is
    /// used.
    pub type_checks: &'static [TypeCheck],

    // Checkpoints. A restore compares what these give, so a change to them changes the stored
    // format.
    pub note: Note,
    /// What the call means for the state of this operator, or of the next one that has any.
    pub facts: fn(&Call) -> Vec<Fact>,
    /// An expression for the `StateType` that the operator may keep, given the stream's variable
    /// and the rewritten arguments. Give one only where rustc is sure to know the type by then: for
    /// a type that is still open, it would assume `Debug`, and later demand it.
    pub state_type: fn(&Call, &Ident, &[TokenStream]) -> Option<TokenStream>,
}

/// What goes into the checksum by which a restore sees that a call has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Note {
    /// The operator's name and its arguments.
    AsWritten,
    /// The same without the name of the closure's parameter, which the user may then rename.
    WithoutParameterName,
    /// Nothing: the operator has no effect on records, so it gets no note.
    Omitted,
}

impl OperatorSpec {
    /// An operator that is passed to the builder as written, and whose closures all workers share.
    pub const fn new(name: &'static str, kinds: &'static [(Kind, Kind)]) -> Self {
        Self {
            name,
            second_input: None,
            arguments_may_be_streams: false,
            takes_id: false,
            validate_literals: |_, _| {},
            kinds,
            misplaced: &[],
            origin: None,
            validate_shape: |_, _, _| {},
            validate_columns: |_, _| {},
            forms: &[],
            unexpected_closure: None,
            validate_closures: usage::refuse_captured_assignments,
            rewrite: |_, _| {},
            needs_single_firings_on: &[Kind::Keyed],
            type_checks: &[],
            note: Note::AsWritten,
            facts: |_| Vec::new(),
            state_type: |_, _, _| None,
        }
    }
}
