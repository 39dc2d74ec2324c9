//! Splits an `#[aggregate]` struct's `add` in two, so that only the values that it reads of a record
//! have to travel to the key's worker.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Index;

use super::fields::{Field, Function};
use super::operand::Operand;
use crate::names::{private, unhygienic_local};

/// Serde knows no longer one.
const LONGEST_TUPLE: usize = 16;

/// What a field makes of its operand. Fields that agree in this and in the operand share a value.
#[derive(PartialEq)]
enum Conversion {
    /// Whether there is one.
    Presence,
    Float,
    /// A value of this type.
    As(String),
}

/// Which values an aggregate's fields read of a record.
pub struct Projection {
    /// For each value, the field that it is read for. If one needs it to be there, it is that one.
    readers: Vec<usize>,
    /// For each field, its value.
    values: Vec<usize>,
}

impl Projection {
    /// `None` if a field has a closure or a filter, or keeps more than one value of a record.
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

/// The operand, converted as the field's `add` converts it. rustc then reports a mistake only once.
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
