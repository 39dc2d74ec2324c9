//! An operand: what a field's attribute reads from an input record, such as `price` in
//! `#[sum(price)]`.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Expr;
use syn::spanned::Spanned;

use crate::arguments::{arity, field};
use crate::facts;
use crate::names::{local, private};

#[derive(Clone)]
pub enum Operand {
    /// The tokens that follow the record to reach a field. They are empty for the record itself.
    Field(TokenStream, proc_macro2::Span),
    /// A closure of the record, or of the record and the settings.
    Closure(Box<Expr>),
}

impl Operand {
    pub fn parse(expr: &Expr) -> syn::Result<Self> {
        match (field(expr), arity(expr)) {
            (Some(field), _) => Ok(Self::Field(field, expr.span())),
            (_, Some(1 | 2)) => Ok(Self::Closure(Box::new(expr.clone()))),
            _ => Err(syn::Error::new_spanned(
                expr,
                "expected a field of the input, or a closure such as `|e| e.price * e.count`",
            )),
        }
    }

    pub fn span(&self) -> proc_macro2::Span {
        match self {
            Self::Field(_, span) => *span,
            Self::Closure(closure) => closure.span(),
        }
    }

    /// Describes what the operand reads, for checkpoints.
    pub fn fact(&self) -> String {
        match self {
            Self::Field(field, _) => facts::describe_path(field),
            Self::Closure(closure) => facts::describe_selector(closure),
        }
    }

    pub fn takes_settings(&self) -> bool {
        matches!(self, Self::Closure(closure) if arity(closure) == Some(2))
    }

    /// The operand's value for the record in the variable `record`. A field is borrowed, and a
    /// closure's result is owned.
    pub fn borrowed(&self, record: &str) -> TokenStream {
        let span = self.span();
        let (record, settings, private) =
            (local(record, span), local("settings", span), private(span));
        match self {
            Self::Field(field, _) if field.is_empty() => quote_spanned!(span=> #record),
            Self::Field(field, _) => quote_spanned!(span=> &#record #field),
            Self::Closure(closure) if arity(closure) == Some(1) => {
                quote_spanned!(span=> #private::call(#record, #closure))
            }
            Self::Closure(closure) => {
                quote_spanned!(span=> #private::call_with(#record, #settings, #closure))
            }
        }
    }

    /// As `owned`, for use as the receiver of a method. With a misspelt field, `column` alone would
    /// have an open type, and rustc would add that the method is ambiguous. Inside the tuple, the
    /// whole expression counts as an error already reported.
    pub fn receiver(&self, record: &str) -> TokenStream {
        let Self::Field(_, span) = *self else { return self.owned(record) };
        let (value, field, private) = (self.borrowed(record), local("field", span), private(span));
        quote_spanned!(span=> { let #field = #value; (#private::column(#field), #field).0 })
    }

    pub fn owned(&self, record: &str) -> TokenStream {
        let (value, private) = (self.borrowed(record), private(self.span()));
        match self {
            Self::Field(_, span) => quote_spanned!(*span=> #private::column(#value)),
            Self::Closure(_) => value,
        }
    }
}
