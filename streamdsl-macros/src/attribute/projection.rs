//! Splits an `#[aggregate]` struct's `add` in two, so that only the values that it reads of a record
//! have to travel to the key's worker.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Index;

use super::fields::{Field, Function};
use super::operand::Operand;
use crate::names::{blamed, private};

/// Serde knows no longer one.
const LONGEST_TUPLE: usize = 16;

/// What a field makes of its operand. Fields that agree in this and in the operand share a value.
#[derive(PartialEq)]
enum Reading {
    /// Whether there is one.
    Presence,
    Float,
    /// A value of this type.
    As(String),
}

/// Which values an aggregate's fields read of a record.
pub struct Reads {
    /// For each value, the field that it is read for. If one needs it to be there, it is that one.
    readers: Vec<usize>,
    /// For each field, its value.
    values: Vec<usize>,
}

impl Reads {
    /// `None` if a field has a closure or a filter, or keeps more than one value of a record.
    pub fn of(fields: &[Field]) -> Option<Self> {
        let (mut known, mut readers, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (at, field) in fields.iter().enumerate() {
            let read = (reading(field)?, field.operand.fact());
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

    /// The tuple of the values of the record `input`.
    pub fn tuple(&self, fields: &[Field]) -> TokenStream {
        let values = self.readers.iter().map(|&at| value(&fields[at]));
        quote!((#(#values,)*))
    }

    /// Makes the fields read that tuple in place of the record.
    pub fn redirect(&self, fields: &mut [Field]) {
        for (field, &value) in fields.iter_mut().zip(&self.values) {
            let (index, span) = (Index::from(value), field.operand.span());
            field.operand = Operand::Field(quote!(.#index), span);
        }
    }
}

fn reading(field: &Field) -> Option<Reading> {
    if field.filter.is_some() || matches!(field.operand, Operand::Closure(_)) {
        return None;
    }
    match field.function {
        Function::Count => Some(Reading::Presence),
        Function::Mean | Function::Spread { .. } | Function::Quantile => Some(Reading::Float),
        Function::Sum | Function::Extreme(_) | Function::First | Function::Last => {
            Some(Reading::As(field.ty.to_token_stream().to_string()))
        }
        Function::ExtremeBy(_)
        | Function::Collect
        | Function::Distinct
        | Function::ApproxDistinct => None,
    }
}

fn skips_none(field: &Field) -> bool {
    field.is_optional || field.function.is_total()
}

/// The operand, converted as the field's `add` converts it. rustc then reports a mistake only once.
fn value(field: &Field) -> TokenStream {
    let (Field { ty, operand, .. }, span) = (field, field.operand.span());
    let (private, value) = (private(span), blamed("value", span));
    let (owned, receiver) = (operand.owned("input"), operand.receiver("input"));
    let convert = |operand: TokenStream, converted: TokenStream| quote_spanned!(span=> #private::Probe(#operand).convert(|#value| #converted));
    match (reading(field), skips_none(field)) {
        (Some(Reading::Presence), _) => convert(operand.borrowed("input"), quote!({})),
        (Some(Reading::Float), true) => {
            convert(receiver, quote_spanned!(span=> #private::Number::to_f64(#value)))
        }
        (Some(Reading::Float), false) => quote_spanned!(span=> #private::Number::to_f64(#owned)),
        (_, true) => {
            convert(receiver, quote_spanned!(span=> #private::FitsIn::<#ty>::widen(#value)))
        }
        (_, false) => quote_spanned!(span=> #private::AlwaysFitsIn::<#ty>::widen(#owned)),
    }
}
