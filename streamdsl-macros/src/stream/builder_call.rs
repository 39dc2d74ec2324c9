//! The call on the builder that an operator expands to, and the rewrites that operators share.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;

use super::ast::Call;
use super::columns::ColumnReader;
use super::constructors;
use super::operators::OperatorSpec;
use super::type_checks::TypeCheck;
use crate::arguments::{field, named};
use crate::errors::Errors;

pub struct BuilderCall<'c> {
    pub method: Ident,
    pub arguments: Vec<TokenStream>,
    /// The checks that belong to `method`.
    pub type_checks: &'static [TypeCheck],
    /// Whether the arguments may mention the witness, which must then be declared before them.
    pub uses_witness: bool,
    call: &'c Call,
    witness: &'c Ident,
    errors: &'c mut Errors,
}

impl<'c> BuilderCall<'c> {
    /// Applies the operator's `rewrite` to `call`. `witness` is the variable that stands for the
    /// stream's record type: a closure that passes through it gets its parameter types.
    pub fn new(call: &'c Call, witness: &'c Ident, errors: &'c mut Errors) -> Self {
        let mut builder = Self {
            method: call.name.clone(),
            arguments: call.arguments.iter().map(ToTokens::to_token_stream).collect(),
            type_checks: call.operator.type_checks,
            uses_witness: false,
            call,
            witness,
            errors,
        };
        (call.operator.rewrite)(call, &mut builder);
        builder
    }

    /// What a rewrite needs in order to generate a closure of the stream's records.
    pub fn witness_and_errors(&mut self) -> (&'c Ident, &mut Errors) {
        self.uses_witness = true;
        (self.witness, self.errors)
    }

    /// Calls another operator's method, with that operator's type checks.
    pub fn call_operator(&mut self, operator: &OperatorSpec) {
        self.method = Ident::new(operator.name, self.call.name.span());
        self.type_checks = operator.type_checks;
    }

    /// Calls another method of the builder, with no type checks.
    pub fn call_unchecked(&mut self, method: &str) {
        self.method = Ident::new(method, self.call.name.span());
        self.type_checks = &[];
    }

    /// Turns the argument `every = 5` into `5`.
    pub fn strip_parameter_name(&mut self, index: usize) {
        if let Some((_, value)) = named(&self.call.arguments[index]) {
            self.arguments[index] = value.to_token_stream();
        }
    }

    /// Turns the argument `price` into a closure that reads that field. Any other argument stays.
    pub fn field_to_closure(&mut self, index: usize) {
        let argument = &self.call.arguments[index];
        if field(argument).is_some() {
            let (witness, errors) = self.witness_and_errors();
            self.arguments[index] = ColumnReader::new(witness).tuple_closure([argument], errors);
        }
    }

    /// Replaces the arguments from `first` on, which are columns, by one closure that reads them
    /// all.
    pub fn columns_to_closure(&mut self, first: usize) {
        let columns = &self.call.arguments[first..];
        let (witness, errors) = self.witness_and_errors();
        let closure = ColumnReader::new(witness).tuple_closure(columns, errors);
        self.arguments.truncate(first);
        self.arguments.push(closure);
    }

    /// Rewrites an argument such as `sliding(1h, every = 5min)` by the table of constructors.
    pub fn rewrite_constructor(&mut self, index: usize) {
        let argument = &self.call.arguments[index];
        let (witness, errors) = self.witness_and_errors();
        self.arguments[index] = constructors::rewrite(argument, witness, errors);
    }
}
