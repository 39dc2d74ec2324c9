//! Expands either attribute on an `impl`. The type is the accumulator, and its methods decide which
//! traits it gets.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ItemImpl, ReturnType, Type};

use super::AttributeKind;
use super::definition::Definition;
use super::methods::{MethodSpec, Methods, Receiver};
use super::options::{Law, Options};
use super::type_checks::checked_type;
use crate::errors::Errors;
use crate::facts;
use crate::names::local;

/// A method that takes `&mut self` and at least one parameter, and returns nothing.
const fn mutator(name: &'static str, example: &'static str, max_parameters: usize) -> MethodSpec {
    MethodSpec {
        name,
        example,
        receiver: Receiver::Mutable,
        parameters: 1..=max_parameters,
        returns: false,
    }
}

const ADD: MethodSpec = mutator("add", "fn add(&mut self, input: &Input)", 12);
const ACCUMULATE: MethodSpec = mutator("accumulate", "fn accumulate(&mut self, input: &Input)", 12);
const RETRACT: MethodSpec = mutator("retract", "fn retract(&mut self, input: &Input)", 12);
const MERGE: MethodSpec = mutator("merge", "fn merge(&mut self, other: &Self)", 1);
const SUBTRACT: MethodSpec = mutator("subtract", "fn subtract(&mut self, other: &Self)", 1);
const EMIT: MethodSpec = MethodSpec {
    receiver: Receiver::Shared,
    ..mutator("emit", "fn emit(&self, out: &mut impl Collector<Row>)", 1)
};
const EMIT_UPDATE: MethodSpec = MethodSpec {
    receiver: Receiver::SharedOrMutable,
    ..mutator("emit_update", "fn emit_update(&mut self, out: &mut impl RetractCollector<Row>)", 1)
};
const RESULT: MethodSpec = MethodSpec {
    name: "result",
    example: "fn result(&self) -> Output",
    receiver: Receiver::Shared,
    parameters: 0..=0,
    returns: true,
};
const CREATE: MethodSpec = MethodSpec {
    name: "create",
    example: "fn create() -> Self",
    receiver: Receiver::None,
    parameters: 0..=0,
    returns: true,
};

pub fn expand(
    kind: AttributeKind,
    options: TokenStream,
    item: &ItemImpl,
    errors: &mut Errors,
) -> TokenStream {
    let allowed: &[_] = if kind == AttributeKind::Table {
        &["settings"]
    } else {
        &["settings", "commutative", "invertible"]
    };
    let options = Options::parse(options, allowed, errors);
    let methods = Methods { item, settings: options.settings.as_ref() };
    let the_trait = match kind {
        AttributeKind::Aggregate => quote!(::streamdsl::aggregate::Aggregate),
        AttributeKind::Table => quote!(::streamdsl::table::TableAggregate),
    };
    let create = methods.optional(&CREATE, errors).map_or_else(
        || quote_spanned!(item.self_ty.span()=> <<Self as #the_trait>::Acc as ::core::default::Default>::default()),
        |create| create.call([]),
    );
    let expander = Expander { options: &options, methods, create };
    let traits = match kind {
        AttributeKind::Aggregate => expander.aggregate(errors),
        AttributeKind::Table => expander.table_aggregate(errors),
    };
    traits.unwrap_or_else(|| expander.fallback(kind, errors))
}

struct Expander<'e> {
    options: &'e Options,
    methods: Methods<'e>,
    /// The expression that makes an empty accumulator.
    create: TokenStream,
}

impl Expander<'_> {
    fn implement(&self, the_trait: TokenStream, body: TokenStream) -> TokenStream {
        let ItemImpl { generics, self_ty, .. } = self.methods.item;
        let (generics, _, bounds) = generics.split_for_impl();
        quote! {
            #[automatically_derived]
            #[allow(unused_variables)]
            impl #generics ::streamdsl::#the_trait for #self_ty #bounds { #body }
        }
    }

    /// Implements the main trait for an `impl` that has a mistake, so that the aggregate's uses are
    /// not errors too. The mistake's `compile_error!` is repeated inside `Input` and `Output`:
    /// rustc prints it once, and then says nothing more about those types.
    fn fallback(&self, kind: AttributeKind, errors: &Errors) -> TokenStream {
        let (unknown, settings) = (errors.last(), self.options.settings_type());
        let common = quote! {
            type Input = [(); #unknown];
            type Settings = #settings;
            type Acc = ();
            type Output = [(); #unknown];

            fn create(_: &Self::Settings) {}
        };
        match kind {
            AttributeKind::Aggregate => self.implement(
                quote!(aggregate::Aggregate),
                quote! {
                    #common
                    fn add(_: &Self::Settings, _: &mut (), _: &Self::Input) {}
                    fn result(_: &Self::Settings, _: &()) -> Self::Output { ::core::unreachable!() }
                },
            ),
            AttributeKind::Table => self.implement(
                quote!(table::TableAggregate),
                quote! {
                    #common
                    fn accumulate(_: &Self::Settings, _: &mut (), _: &Self::Input) {}
                    fn emit(_: &Self::Settings, _: &(), _: &mut impl ::streamdsl::Collector<Self::Output>) {}
                },
            ),
        }
    }

    /// A trait method that takes the settings, an accumulator to change and a reference to
    /// `second`.
    fn mutating_method(name: TokenStream, second: &str, body: TokenStream) -> TokenStream {
        let ty = if second == "input" { quote!(Self::Input) } else { quote!(Self) };
        let [settings, acc, second] =
            ["settings", "acc", second].map(|name| local(name, Span::call_site()));
        quote!(#[inline] fn #name(#settings: &Self::Settings, #acc: &mut Self, #second: &#ty) { #body; })
    }

    /// Implements `the_trait` by a method that takes another accumulator, if the `impl` has that
    /// method.
    fn combining_trait(
        &self,
        the_trait: TokenStream,
        spec: &MethodSpec,
        errors: &mut Errors,
    ) -> Option<TokenStream> {
        let method = self.methods.optional(spec, errors)?;
        let name = &method.signature.ident;
        Some(self.implement(
            the_trait,
            Self::mutating_method(quote!(#name), "other", method.call_on("other")),
        ))
    }

    /// The items that `Aggregate` and `TableAggregate` have in common.
    fn common_items(&self, input: TokenStream, output: TokenStream) -> TokenStream {
        let (settings, settings_type, create) =
            (local("settings", Span::call_site()), self.options.settings_type(), &self.create);
        let ItemImpl { self_ty, generics, .. } = self.methods.item;
        let state = checked_type(self_ty, &["IsData"], generics);
        quote! {
            type Input = #input;
            type Settings = #settings_type;
            type Acc = #state;
            type Output = #output;

            #[inline]
            fn create(#settings: &Self::Settings) -> Self { #create }
        }
    }

    fn definition(&self) -> TokenStream {
        let ItemImpl { self_ty, items, .. } = self.methods.item;
        let name = if let Type::Path(name) = &**self_ty { name.path.segments.last() } else { None };
        let code = items.iter().map(ToTokens::to_token_stream).collect();
        let code = Some(facts::checksum(code, name.map(|name| &name.ident)));
        let state_depends_on_settings = self.options.settings.is_some();
        Definition { code, state_depends_on_settings, ..Definition::default() }.method()
    }

    /// The items that `Retract` and `TableRetract` have in common, if the `impl` has a `retract`.
    fn retraction_items(&self, insert: TokenStream, errors: &mut Errors) -> Option<TokenStream> {
        let retract = Self::mutating_method(
            quote!(retract),
            "input",
            self.methods.optional(&RETRACT, errors)?.call_on("input"),
        );
        let insert = Self::mutating_method(quote!(insert), "input", insert);
        let (settings, create) = (local("settings", Span::call_site()), &self.create);
        Some(quote! {
            type UpdatingAcc = Self::Acc;

            fn create_updating(#settings: &Self::Settings) -> Self { #create }
            #insert
            #retract
        })
    }

    fn aggregate(&self, errors: &mut Errors) -> Option<TokenStream> {
        let (add, result) =
            (self.methods.required(&ADD, errors), self.methods.required(&RESULT, errors));
        let merge = self.combining_trait(quote!(aggregate::Merge), &MERGE, errors);
        let subtract = merge
            .as_ref()
            .and_then(|_| self.combining_trait(quote!(aggregate::Subtract), &SUBTRACT, errors));
        let algebra = match &self.options.law {
            Some((Law::Commutative, _)) if merge.is_some() => quote!(COMMUTATIVE),
            Some(_) if subtract.is_some() => quote!(INVERTIBLE),
            Some((law, word)) => {
                let needed = match law {
                    Law::Commutative => &[MERGE][..],
                    Law::Invertible => &[MERGE, SUBTRACT],
                };
                for spec in needed.iter().filter(|spec| !self.methods.has(spec)) {
                    errors.add(word, format!("`{word}` needs `{}`", spec.example));
                }
                quote!(IN_ORDER)
            }
            None => quote!(IN_ORDER),
        };
        let (add, result) = (add?, result?);
        let ReturnType::Type(_, output) = &result.signature.output else { return None };

        let [settings, acc] = ["settings", "acc"].map(|name| local(name, Span::call_site()));
        let value = result.call([quote!(#acc)]);
        let reader = |name| quote!(#[inline] fn #name(#settings: &Self::Settings, #acc: &Self) -> Self::Output { #value });
        let common_items = self.common_items(add.input_type(errors), quote!(#output));
        let (adder, result) = (
            Self::mutating_method(quote!(add), "input", add.call_on("input")),
            reader(quote!(result)),
        );
        let definition = self.definition();
        let aggregate = self.implement(
            quote!(aggregate::Aggregate),
            quote! {
                const ALGEBRA: ::streamdsl::aggregate::Algebra<Self> = ::streamdsl::aggregate::Algebra::#algebra;
                #common_items #adder #result #definition
            },
        );
        let retract = self
            .retraction_items(add.call_on("input"), errors)
            .map(|retraction_items| {
                let current = reader(quote!(current));
                self.implement(quote!(aggregate::Retract), quote!(#retraction_items #current))
            });
        Some(quote!(#aggregate #merge #subtract #retract))
    }

    fn table_aggregate(&self, errors: &mut Errors) -> Option<TokenStream> {
        let (accumulate, emit) =
            (self.methods.required(&ACCUMULATE, errors), self.methods.required(&EMIT, errors));
        let merge = self.combining_trait(quote!(table::TableMerge), &MERGE, errors);
        let update = self.methods.optional(&EMIT_UPDATE, errors);
        let (accumulate, emit) = (accumulate?, emit?);
        let Some(output) = emit.collected_type() else {
            errors.add(
                emit.parameters[0],
                "this must be `&mut impl Collector<Row>`, where `Row` is what it emits",
            );
            return None;
        };

        let [settings, acc, out] =
            ["settings", "acc", "out"].map(|name| local(name, Span::call_site()));
        let emitters = |all: TokenStream, changed: TokenStream| {
            let emit = emit.call([quote!(#acc), quote!(#out)]);
            let update = update.iter().map(|update| update.call([quote!(#acc), quote!(#out)]));
            quote! {
                #[inline(always)]
                fn #all(#settings: &Self::Settings, #acc: &Self, #out: &mut impl ::streamdsl::Collector<Self::Output>) { #emit; }
                #(
                    #[inline]
                    fn #changed(
                        #settings: &Self::Settings,
                        #acc: &mut Self,
                        #out: &mut impl ::streamdsl::table::RetractCollector<Self::Output>,
                    ) { #update; }
                )*
            }
        };
        let (common_items, emits_updates) =
            (self.common_items(accumulate.input_type(errors), quote!(#output)), update.is_some());
        let adder = Self::mutating_method(quote!(accumulate), "input", accumulate.call_on("input"));
        let own = emitters(quote!(emit), quote!(emit_update));
        let definition = self.definition();
        let aggregate = self.implement(
            quote!(table::TableAggregate),
            quote!(const EMITS_UPDATES: ::core::primitive::bool = #emits_updates; #common_items #adder #own #definition),
        );
        let retract =
            self.retraction_items(accumulate.call_on("input"), errors)
                .map(|retraction_items| {
                    let emitters = emitters(quote!(emit_current), quote!(emit_current_update));
                    self.implement(quote!(table::TableRetract), quote!(#retraction_items #emitters))
                });
        Some(quote!(#aggregate #merge #retract))
    }
}
