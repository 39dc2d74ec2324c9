//! Splits an `#[aggregate]` struct's `add` in two: one step projects a record to the values that
//! the fields read, and the other adds those values. Only the projection then has to travel to the
//! key's worker.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Index;

use super::fields::{Field, Function};
use super::operand::Operand;
use crate::names::{private, unhygienic_local};

/// Serde implements its traits for tuples up to this length.
const LONGEST_TUPLE: usize = 16;

/// What a field converts its operand to. Fields with the same conversion and operand share a value.
#[derive(PartialEq)]
enum Conversion {
    /// Only whether the operand has a value.
    Presence,
    Float,
    /// A value of the type that is spelt so.
    As(String),
}

/// The values that an aggregate's fields read from a record.
pub struct Projection {
    /// For each value, the index of the field whose code reads it. A field that cannot skip a
    /// `None` is preferred, since its reading is the stricter.
    readers: Vec<usize>,
    /// For each field, the index of its value.
    values: Vec<usize>,
}

impl Projection {
    /// `None` if a field has a closure or a filter, or needs more of a record than one converted
    /// value.
    pub fn of(fields: &[Field]) -> Option<Self> {
        let (mut known, mut readers, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (at, field) in fields.iter().enumerate() {
            let read = (conversion(field)?, field.operand.fact());
            let value = known.iter().position(|known| *known == read).unwrap_or(known.len());
            if value == known.len() {
                known.push(read);
                readers.push(at);
            } else if !skips_none(field) {
                readers[value] = at;
            }
            values.push(value);
        }
        (readers.len() <= LONGEST_TUPLE).then_some(Self { readers, values })
    }

    /// The tuple of the values, read from the record in the variable `input`.
    pub fn tuple(&self, fields: &[Field]) -> TokenStream {
        let values = self.readers.iter().map(|&at| value(&fields[at]));
        quote!((#(#values,)*))
    }

    /// Makes the fields read the tuple of values in place of the record.
    pub fn redirect(&self, fields: &mut [Field]) {
        for (field, &value) in fields.iter_mut().zip(&self.values) {
            let (index, span) = (Index::from(value), field.operand.span());
            field.operand = Operand::Field(quote!(.#index), span);
        }
    }
}

fn conversion(field: &Field) -> Option<Conversion> {
    if field.filter.is_some() || matches!(field.operand, Operand::Closure(_)) {
        return None;
    }
    match field.function {
        Function::Count => Some(Conversion::Presence),
        Function::Mean | Function::Spread { .. } | Function::Quantile => Some(Conversion::Float),
        Function::Sum | Function::Extreme(_) | Function::First | Function::Last => {
            Some(Conversion::As(field.ty.to_token_stream().to_string()))
        }
        Function::ExtremeBy(_)
        | Function::Collect
        | Function::Distinct
        | Function::ApproxDistinct => None,
    }
}

fn skips_none(field: &Field) -> bool {
    field.is_optional || field.function.has_result_when_empty()
}

/// The field's operand, converted as the field's `add` converts it. A wrong type then gives the
/// same error in both places, which rustc reports once.
fn value(field: &Field) -> TokenStream {
    let (Field { ty, operand, .. }, span) = (field, field.operand.span());
    let (private, value) = (private(span), unhygienic_local("value", span));
    let (owned, receiver) = (operand.owned("input"), operand.receiver("input"));
    let convert = |operand: TokenStream, converted: TokenStream| quote_spanned!(span=> #private::Probe(#operand).convert(|#value| #converted));
    match (conversion(field), skips_none(field)) {
        (Some(Conversion::Presence), _) => convert(operand.borrowed("input"), quote!({})),
        (Some(Conversion::Float), true) => {
            convert(receiver, quote_spanned!(span=> #private::Number::to_f64(#value)))
        }
        (Some(Conversion::Float), false) => quote_spanned!(span=> #private::Number::to_f64(#owned)),
        (_, true) => {
            convert(receiver, quote_spanned!(span=> #private::FitsIn::<#ty>::widen(#value)))
        }
        (_, false) => quote_spanned!(span=> #private::AlwaysFitsIn::<#ty>::widen(#owned)),
    }
}
