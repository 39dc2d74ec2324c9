//! `#[aggregate]` on a struct: the struct is the result, and the accumulator is generated.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Generics, ItemStruct, Type};

use super::checked::checked;
use super::definition::Definition;
use super::fields::{self, Field, Function};
use super::operand::Operand;
use super::operands::Reads;
use super::options::Options;
use crate::errors::Errors;
use crate::stream::arguments::arity;
use crate::stream::words;
use crate::{blamed, local, private};

pub fn expand(options: TokenStream, item: &mut ItemStruct, errors: &mut Errors) -> TokenStream {
    let options = Options::parse(options, &["input", "settings"], errors);
    let mut fields =
        Vec::from_iter(item.fields.iter_mut().filter_map(|field| fields::take(field, errors)));
    let Some(input_type) = &options.input else {
        if !options.is_incomplete {
            errors.add(&item.ident, "say which records it takes: `#[aggregate(input = Record)]`");
        }
        return TokenStream::new();
    };

    let is_generic = Vec::from_iter(fields.iter().map(|field| mentions(&field.ty, &item.generics)));
    // A generic field's type need not be one that can be sent.
    let reads = Reads::of(&fields).filter(|_| item.generics.params.is_empty());
    let (input_type, aliases) = check_types(input_type, &mut fields, &item.generics);
    let input_type = &input_type;

    let span = Span::call_site();
    let private = private(span);
    let [settings, acc, other, input] =
        ["settings", "acc", "other", "input"].map(|name| local(name, span));
    let (name, settings_type) = (&item.ident, options.settings_type());
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    let implement = |the_trait: TokenStream, body: TokenStream| {
        quote! {
            #[automatically_derived]
            #[allow(unused_variables)]
            impl #generics ::streamdsl::aggregate::#the_trait for #name #arguments #bounds { #body }
        }
    };
    let names = Vec::from_iter(fields.iter().map(|field| &field.name));
    let parameters = Vec::from_iter((0..fields.len()).map(|at| format_ident!("F{at}")));
    let [plain, updating] = [false, true].map(|updating| {
        let code = |(field, &is_generic)| Code { field, input: input_type, is_generic, updating };
        Vec::from_iter(fields.iter().zip(&is_generic).map(code))
    });
    let result = |codes: &[Code<'_>]| {
        let values = codes.iter().map(Code::value);
        // With a field in error the rest are still checked, and the struct is not built.
        if fields.len() < item.fields.len() {
            quote!(::core::unreachable!())
        } else {
            quote!(Self { #(#names: #values),* })
        }
    };

    let all = |allowed: fn(Function) -> bool| fields.iter().all(|field| allowed(field.function));
    let subtracts = all(Function::subtracts);
    let retracts = all(|f| f.subtracts() || matches!(f, Function::Extreme(_)));
    let algebra = if subtracts { quote!(INVERTIBLE) } else { quote!(COMMUTATIVE) };

    let (types, laws) = (each(&plain, Code::accumulator), each(&plain, Code::laws));
    let (adds, value) = (each(&plain, |code| code.change("add")), result(&plain));
    let definition = definition(&fields).method();
    let operands = reads.map(|reads| operands(&reads, &fields, input_type));
    let mut impls = implement(
        quote!(Aggregate),
        quote! {
            type Input = #input_type;
            type Settings = #settings_type;
            type Acc = __Accumulator<#(#types),*>;
            type Output = Self;
            const ALGEBRA: ::streamdsl::aggregate::Algebra<Self> =
                ::streamdsl::aggregate::Algebra::#algebra.of_fields() #(.at_most(#laws))*;

            #[inline]
            fn create(_: &Self::Settings) -> Self::Acc { ::core::default::Default::default() }
            #[inline]
            fn add(#settings: &Self::Settings, #acc: &mut Self::Acc, #input: &Self::Input) { #(#adds)* }
            #[inline]
            fn result(#settings: &Self::Settings, #acc: &Self::Acc) -> Self { #value }
            #definition
            #operands
        },
    );
    let combine = |method: TokenStream, steps: Vec<TokenStream>| quote!(#[inline] fn #method(#settings: &Self::Settings, #acc: &mut Self::Acc, #other: &Self::Acc) { #(#steps)* });
    impls.extend(implement(quote!(Merge), combine(quote!(merge), each(&plain, Code::merge))));
    if subtracts {
        impls.extend(implement(
            quote!(Subtract),
            combine(quote!(subtract), each(&plain, Code::subtract)),
        ));
    }
    if retracts {
        let (types, value) = (each(&updating, Code::accumulator), result(&updating));
        let (adds, removes) = (
            each(&updating, |code| code.change("add")),
            each(&updating, |code| code.change("remove")),
        );
        impls.extend(implement(
            quote!(Retract),
            quote! {
                type UpdatingAcc = __Accumulator<#(#types),*>;

                fn create_updating(_: &Self::Settings) -> Self::UpdatingAcc { ::core::default::Default::default() }
                #[inline]
                fn insert(#settings: &Self::Settings, #acc: &mut Self::UpdatingAcc, #input: &Self::Input) { #(#adds)* }
                #[inline]
                fn retract(#settings: &Self::Settings, #acc: &mut Self::UpdatingAcc, #input: &Self::Input) { #(#removes)* }
                #[inline]
                fn current(#settings: &Self::Settings, #acc: &Self::UpdatingAcc) -> Self { #value }
            },
        ));
    }
    let stored = fields.iter().map(Field::stored_name);
    quote! {
        const _: () = {
            #[allow(unused_imports)]
            use #private::{Foreign as _, Nullable as _};

            #[derive(::core::clone::Clone, ::core::default::Default)]
            #[derive(#private::serde::Serialize, #private::serde::Deserialize)]
            #[serde(crate = "::streamdsl::__private::serde")]
            pub struct __Accumulator<#(#parameters),*> { #(#[serde(rename = #stored)] #names: #parameters),* }

            #aliases
            #impls
        };
    }
}

/// The method that gives `add` in two steps.
fn operands(reads: &Reads, fields: &[Field], input_type: &Type) -> TokenStream {
    let [acc, input] = ["acc", "input"].map(|name| local(name, Span::call_site()));
    let (values, mut fields) = (reads.tuple(fields), fields.to_vec());
    reads.redirect(&mut fields);
    let code = |field| Code { field, input: input_type, is_generic: false, updating: false };
    let adds = fields.iter().map(|field| code(field).change("add"));
    quote! {
        #[inline]
        fn __operands() -> impl ::streamdsl::aggregate::Operands<Self> {
            ::streamdsl::aggregate::operands::<Self, _>(|#input| #values, |#acc, #input| { #(#adds)* })
        }
    }
}

/// A field's function is in its stored name. Its `q` and its `value` are applied only to make a
/// result, so they can change.
fn definition(fields: &[Field]) -> Definition {
    let mut definition = Definition::default();
    for Field { name, operand, filter, .. } in fields {
        let condition = filter.as_ref().map_or("none".into(), Operand::fact);
        definition
            .facts
            .push((format!("operand for `{name}`"), operand.fact()));
        definition.facts.push((format!("filter for `{name}`"), condition));
        definition.state_depends_on_settings |=
            filter.iter().chain([operand]).any(Operand::takes_settings);
    }
    definition
}

/// Replaces the fields' types, and the input's if it is kept as state, by aliases that check them.
fn check_types(input: &Type, fields: &mut [Field], generics: &Generics) -> (Type, TokenStream) {
    let (mut input, mut aliases) = (input.clone(), TokenStream::new());
    if !generics.params.is_empty() {
        return (input, aliases);
    }
    let mut check = |ty: &mut Type, name: String, rules: &[&str]| {
        let (alias, definition) = (Ident::new(&name, ty.span()), checked(ty, rules, generics));
        aliases.extend(quote!(type #alias = #definition;));
        *ty = Type::Verbatim(quote!(#alias));
    };
    for (at, field) in fields.iter_mut().enumerate() {
        let rules: &[_] = match field.function {
            Function::Count | Function::Distinct | Function::ApproxDistinct => &["Countable"],
            Function::Sum => &["Addable"],
            Function::Spread { .. } | Function::Quantile => &["IsStatistic"],
            Function::Extreme(_) => &["IsData", "Ordered"],
            Function::First | Function::Last => &["IsData"],
            Function::Collect => &["Collection"],
            Function::Mean => &["IsMean"],
            Function::ExtremeBy(_) => continue,
        };
        check(&mut field.ty, format!("__Field{at}"), rules);
    }
    if fields
        .iter()
        .any(|field| matches!(field.function, Function::ExtremeBy(_)))
    {
        check(&mut input, "__Input".into(), &["IsData"]);
    }
    (input, aliases)
}

fn mentions(ty: &Type, generics: &Generics) -> bool {
    let mut found = Vec::new();
    words(ty.to_token_stream(), &mut found);
    let constants = generics.const_params().map(|parameter| &parameter.ident);
    generics
        .type_params()
        .map(|parameter| &parameter.ident)
        .chain(constants)
        .any(|name| found.contains(name))
}

fn each<'f>(codes: &[Code<'f>], write: impl Fn(&Code<'f>) -> TokenStream) -> Vec<TokenStream> {
    codes.iter().map(write).collect()
}

/// Writes the code of one field, in the accumulator for an updating input or in the plain one.
struct Code<'f> {
    field: &'f Field,
    input: &'f Type,
    /// Whether the field's type depends on a parameter of the struct.
    is_generic: bool,
    updating: bool,
}

impl Code<'_> {
    fn accumulator(&self) -> TokenStream {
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
            Function::Quantile => quote!(#private::Quantile),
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
            Function::Collect => {
                quote_spanned!(span=> #private::All<<#ty as ::core::iter::IntoIterator>::Item>)
            }
        }
    }

    fn laws(&self) -> TokenStream {
        let (accumulator, private) = (self.accumulator(), private(self.field.ty.span()));
        match self.field.function {
            Function::ExtremeBy(_) => quote!((#private::Class::InOrder, false)),
            _ => quote!(<#accumulator as #private::Field>::LAWS),
        }
    }

    /// The field in the accumulator that is in the local variable `variable`.
    fn place(&self, variable: &str) -> TokenStream {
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

    /// Adds the record `input`, or removes it.
    fn change(&self, method: &str) -> TokenStream {
        let Field { ty, function, operand, filter, is_optional, .. } = self.field;
        let span = operand.span();
        let (private, value, place) = (private(span), blamed("value", span), self.place("acc"));
        let (method, owned) = (self.method(method), operand.owned("input"));
        let receiver = operand.receiver("input");
        let if_present = |operand: TokenStream, converted: TokenStream| {
            quote_spanned! {span=>
                if let ::core::option::Option::Some(#value) = #private::Probe(#operand).present() {
                    #method(&mut #place, #converted);
                }
            }
        };
        let change = match function {
            Function::ExtremeBy(max) => self.offer(*max),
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
            Some(condition) => quote!(if #condition { #change }),
            None => change,
        }
    }

    /// Lets the record `input` compete, if it has a score.
    fn offer(&self, max: bool) -> TokenStream {
        let (operand, place) = (&self.field.operand, self.place("acc"));
        let span = operand.span();
        let (private, [input, best, score]) =
            (private(span), ["input", "best", "score"].map(|n| local(n, span)));
        let (of_input, of_best) = (operand.borrowed("input"), operand.borrowed("best"));
        quote_spanned! {span=>
            #place.offer(#input, |#input, #best| {
                #private::Probe(#of_input).present().is_some_and(|#score| {
                    let #best = #best.and_then(|#best| #private::Probe(#of_best).present());
                    #best.is_none_or(|#best| #private::beats::<_, #max>(&#score, &#best))
                })
            });
        }
    }

    fn merge(&self) -> TokenStream {
        let (private, place, other) =
            (private(self.field.ty.span()), self.place("acc"), self.place("other"));
        let Function::ExtremeBy(max) = self.field.function else {
            return quote!(#private::Field::merge(&mut #place, &#other););
        };
        let (input, offer) = (local("input", Span::call_site()), self.offer(max));
        quote!(if let ::core::option::Option::Some(#input) = #other.record() { #offer })
    }

    fn subtract(&self) -> TokenStream {
        let (method, place, other) =
            (self.method("subtract"), self.place("acc"), self.place("other"));
        quote!(#method(&mut #place, &#other);)
    }

    fn value(&self) -> TokenStream {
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
            // One value has no sample variance, and that is no failure of the job.
            Function::Spread { .. } if !is_optional => {
                return quote!(#method(&#place).unwrap_or(::core::primitive::f64::NAN));
            }
            Function::Mean => {
                quote_spanned!(span=> ::core::convert::identity::<::core::option::Option<#ty>>(#method(&#place)))
            }
            _ => quote_spanned!(span=> #method(&#place)),
        };
        if *is_optional || function.is_total() {
            return optional;
        }
        let name = name.to_string();
        quote_spanned!(span=> #private::required(#optional, #name))
    }
}
