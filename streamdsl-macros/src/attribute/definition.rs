//! Writes an aggregate's `__definition` method, by which a restore sees whether stored accumulators
//! still mean the same.

use proc_macro2::{Span, TokenStream};
use quote::quote;

use crate::facts::{self, Fact};
use crate::names::local;

/// The parts of the runtime's `aggregate::Definition`.
#[derive(Default)]
pub struct Definition {
    pub facts: Vec<Fact>,
    /// How many rows a ranking keeps, as an expression that may use the variable `settings`.
    pub rows: Option<TokenStream>,
    /// For an attribute on an `impl`, whose type is then the state: the checksum of its methods.
    pub code: Option<u32>,
    pub state_depends_on_settings: bool,
}

impl Definition {
    /// The method must follow the user's code in its `impl`. An editor completes a word only if the
    /// expansion before that word does not depend on it.
    pub fn method(self) -> TokenStream {
        let settings = local("settings", Span::call_site());
        let facts = &self.facts;
        let (rows, code) = (self.rows.iter(), self.code.iter());
        let printed = self.state_depends_on_settings.then(|| {
            quote!(.settings({
                #[allow(unused_imports)]
                use ::streamdsl::aggregate::Unprintable as _;
                ::streamdsl::aggregate::PrintSettings(#settings).print()
            }))
        });
        let state_type = quote!(
            <::streamdsl::aggregate::StateType<Self> as ::core::default::Default>::default()
        );
        let registered = self.code.map(|_| facts::register_state_type(state_type));
        quote! {
            fn __definition(#settings: &Self::Settings) -> ::streamdsl::aggregate::Definition {
                #registered
                ::streamdsl::aggregate::Definition::of::<Self>(&[#(#facts),*])
                    #(.rows(#rows))* #(.code(#code))* #printed
            }
        }
    }
}
