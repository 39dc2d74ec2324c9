//! Writes the code that an `#[aggregate]` struct gets for each of its fields.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use super::fields::{Field, Function};
use crate::arguments::arity;
use crate::names::{local, private, unhygienic_local};

/// Writes the code of one field.
pub struct FieldCode<'f> {
    pub field: &'f Field,
    pub input: &'f Type,
    /// Whether the field's type depends on a parameter of the struct.
    pub is_generic: bool,
    /// Whether the code is for the accumulator that can retract, which an updating table's
    /// aggregate uses.
    pub updating: bool,
}

impl FieldCode<'_> {
    /// The type of the field's accumulator.
    pub fn accumulator(&self) -> TokenStream {
        let (Field { ty, function, is_optional, .. }, input) = (self.field, self.input);
        let (span, private) = (ty.span(), private(ty.span()));
        let total = Ident::new(if self.updating { "Exact" } else { "Total" }, span);
        let sum = if self.is_generic {
            quote_spanned!(span=> <#ty as #private::Summable>::#total)
        } else {
            quote_spanned!(span=> <#private::Sums<{ #private::Native::<#ty>::IS }> as #private::SumOf<#ty>>::#total)
        };
        match function {
            Function::Count => quote!(#private::Count),
            Function::Distinct => quote!(#private::Distinct),
            Function::ApproxDistinct => quote!(#private::ApproxDistinct),
            Function::Quantile if self.updating => quote!(#private::Histogram),
            Function::Quantile => quote!(#private::Quantile),
            Function::Spread { of_sample, is_root } if self.updating => {
                quote!(#private::ExactSpread<#of_sample, #is_root>)
            }
            Function::Spread { of_sample, is_root } => {
                quote!(#private::Spread<#of_sample, #is_root>)
            }
            Function::Sum if *is_optional => quote_spanned!(span=> #private::Counted<#ty, #sum>),
            Function::Sum => sum,
            Function::Mean => {
                quote!(#private::Mean<<::core::primitive::f64 as #private::Summable>::#total>)
            }
            Function::Extreme(max) if self.updating => {
                quote_spanned!(span=> #private::Multiset<#ty, #max>)
            }
            Function::Extreme(max) => quote_spanned!(span=> #private::Best<#ty, #max>),
            Function::ExtremeBy(max) => quote_spanned!(span=> #private::BestRecord<#input, #max>),
            Function::First => quote_spanned!(span=> #private::First<#ty>),
            Function::Last => quote_spanned!(span=> #private::Last<#ty>),
            Function::Collect if self.updating => {
                quote_spanned!(span=> #private::Bag<<#ty as ::core::iter::IntoIterator>::Item>)
            }
            Function::Collect => {
                quote_spanned!(span=> #private::All<<#ty as ::core::iter::IntoIterator>::Item>)
            }
        }
    }

    pub fn laws(&self) -> TokenStream {
        let (accumulator, private) = (self.accumulator(), private(self.field.ty.span()));
        match self.field.function {
            Function::ExtremeBy(_) => quote!((#private::Class::InOrder, false, false)),
            _ => quote!(<#accumulator as #private::Field>::LAWS),
        }
    }

    /// The expression for this field of the accumulator in `variable`.
    pub fn place(&self, variable: &str) -> TokenStream {
        let (variable, name) = (local(variable, self.field.name.span()), &self.field.name);
        quote!(#variable.#name)
    }

    /// The path of one of the accumulator's methods.
    fn method(&self, name: &str) -> TokenStream {
        let Field { ty, function, is_optional, .. } = self.field;
        let (name, private, accumulator) =
            (Ident::new(name, ty.span()), private(ty.span()), self.accumulator());
        match function {
            Function::Sum if !is_optional => quote!(<#accumulator as #private::Total<#ty>>::#name),
            _ => quote!(<#accumulator>::#name),
        }
    }

    /// Applies the accumulator's `method`, `add` or `remove`, to the record in the variable
    /// `input`.
    pub fn update(&self, method: &str) -> TokenStream {
        let Field { ty, function, operand, filter, is_optional, .. } = self.field;
        let span = operand.span();
        let (private, value, place) =
            (private(span), unhygienic_local("value", span), self.place("acc"));
        let (method, owned) = (self.method(method), operand.owned("input"));
        let receiver = operand.receiver("input");
        let if_present = |operand: TokenStream, converted: TokenStream| {
            quote_spanned! {span=>
                if let ::core::option::Option::Some(#value) = #private::Probe(#operand).present() {
                    #method(&mut #place, #converted);
                }
            }
        };
        let update = match function {
            Function::ExtremeBy(max) => {
                let (input, wins) = (local("input", span), self.wins(*max));
                quote_spanned!(span=> #place.offer(#input, #wins);)
            }
            Function::Count => if_present(operand.borrowed("input"), quote!(())),
            Function::Distinct | Function::ApproxDistinct => {
                if_present(operand.borrowed("input"), quote!(#value))
            }
            Function::Mean | Function::Spread { .. } | Function::Quantile if *is_optional => {
                if_present(receiver, quote_spanned!(span=> #private::Number::to_f64(#value)))
            }
            Function::Mean | Function::Spread { .. } | Function::Quantile => {
                quote_spanned!(span=> #method(&mut #place, #private::Number::to_f64(#owned));)
            }
            Function::Collect => {
                if_present(receiver, quote_spanned!(span=> #private::FitsIn::widen(#value)))
            }
            _ if *is_optional || *function == Function::Sum => {
                if_present(receiver, quote_spanned!(span=> #private::FitsIn::<#ty>::widen(#value)))
            }
            _ => {
                quote_spanned!(span=> #method(&mut #place, #private::AlwaysFitsIn::<#ty>::widen(#owned));)
            }
        };
        match filter.as_ref().map(|filter| filter.owned("input")) {
            Some(condition) => quote!(if #condition { #update }),
            None => update,
        }
    }

    /// A closure that says whether a record has a score, and beats the best so far.
    fn wins(&self, max: bool) -> TokenStream {
        let operand = &self.field.operand;
        let span = operand.span();
        let (private, [input, best, score]) =
            (private(span), ["input", "best", "score"].map(|n| local(n, span)));
        let (of_input, of_best) = (operand.borrowed("input"), operand.borrowed("best"));
        quote_spanned! {span=>
            |#input, #best| {
                #private::Probe(#of_input).present().is_some_and(|#score| {
                    let #best = #best.and_then(|#best| #private::Probe(#of_best).present());
                    #best.is_none_or(|#best| #private::beats::<_, #max>(&#score, &#best))
                })
            }
        }
    }

    pub fn merge(&self) -> TokenStream {
        let (private, place, other) =
            (private(self.field.ty.span()), self.place("acc"), self.place("other"));
        let Function::ExtremeBy(max) = self.field.function else {
            return quote!(#private::Field::merge(&mut #place, &#other););
        };
        let wins = self.wins(max);
        quote!(#place.merge(&#other, #wins);)
    }

    pub fn absorb(&self) -> TokenStream {
        let (private, place, other) =
            (private(self.field.ty.span()), self.place("acc"), self.place("other"));
        match self.field.function {
            Function::ExtremeBy(_) => self.merge(),
            _ => quote!(#private::Field::absorb(&mut #place, #other);),
        }
    }

    pub fn stamp(&self, arrival: &Ident) -> TokenStream {
        let (private, place) = (private(self.field.ty.span()), self.place("acc"));
        match self.field.function {
            Function::ExtremeBy(_) => quote!(#place.stamp(#arrival)),
            _ => quote!(#private::Field::stamp(&mut #place, #arrival)),
        }
    }

    pub fn subtract(&self) -> TokenStream {
        let (method, place, other) =
            (self.method("subtract"), self.place("acc"), self.place("other"));
        quote!(#method(&mut #place, &#other);)
    }

    /// The field's value in the aggregate's result.
    pub fn value(&self) -> TokenStream {
        let Field { name, ty, function, value, q, is_optional, .. } = self.field;
        let span = ty.span();
        let (private, place, input) = (private(span), self.place("acc"), local("input", span));
        let method = self.method(if *function == Function::Mean { "mean" } else { "value" });
        let optional = match function {
            Function::ExtremeBy(_) => {
                let value = value.owned("input");
                let found = if *is_optional {
                    quote_spanned!(span=> and_then(|#input| #private::Probe(#value).present()).map(#private::FitsIn::<#ty>::widen))
                } else {
                    quote_spanned!(span=> map(|#input| #private::AlwaysFitsIn::<#ty>::widen(#value)))
                };
                quote!(#place.record().#found)
            }
            Function::Count | Function::Distinct | Function::ApproxDistinct | Function::Collect => {
                quote_spanned!(span=> #method::<#ty>(&#place))
            }
            Function::Quantile => {
                let settings = local("settings", span);
                match q.as_ref().and_then(arity) {
                    Some(_) => quote!(#method(&#place, #private::call(#settings, #q))),
                    None => quote!(#method(&#place, #q)),
                }
            }
            // A single value has no sample variance. That gives NaN, and must not fail the job.
            Function::Spread { .. } if !is_optional => {
                return quote!(#method(&#place).unwrap_or(::core::primitive::f64::NAN));
            }
            Function::Mean => {
                quote_spanned!(span=> ::core::convert::identity::<::core::option::Option<#ty>>(#method(&#place)))
            }
            _ => quote_spanned!(span=> #method(&#place)),
        };
        if *is_optional || function.has_result_when_empty() {
            return optional;
        }
        let name = name.to_string();
        quote_spanned!(span=> #private::required(#optional, #name))
    }
}
