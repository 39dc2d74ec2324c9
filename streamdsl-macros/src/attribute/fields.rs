//! Parses and checks the fields of an `#[aggregate]` struct.

use proc_macro2::{Ident, TokenStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, GenericArgument, Lit, Meta, PathArguments, Token, Type};

use super::operand::Operand;
use crate::arguments::named;
use crate::errors::{Errors, nearest, unknown};

/// The aggregate function that a field's attribute names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Count,
    Sum,
    Mean,
    /// `max` if true, or else `min`.
    Extreme(bool),
    /// `max_by` if true, or else `min_by`.
    ExtremeBy(bool),
    First,
    Last,
    Collect,
    /// A standard deviation if `is_root`, or else a variance.
    Spread {
        of_sample: bool,
        is_root: bool,
    },
    Distinct,
    ApproxDistinct,
    Quantile,
}

impl Function {
    /// Whether the result is a count, so that the operand may have any type.
    pub fn counts(self) -> bool {
        matches!(self, Self::Count | Self::Distinct | Self::ApproxDistinct)
    }

    /// Whether a part's accumulator can be taken out of the whole's.
    pub fn subtracts(self) -> bool {
        matches!(self, Self::Count | Self::Sum | Self::Mean | Self::Distinct)
    }

    /// If the function cannot retract: its name in the runtime's traits that say so, such as `HasFirst`.
    pub fn unretractable_name(self) -> Option<&'static str> {
        Some(match self {
            Self::First => "First",
            Self::Last => "Last",
            Self::ExtremeBy(false) => "MinBy",
            Self::ExtremeBy(true) => "MaxBy",
            Self::ApproxDistinct => "ApproxCountDistinct",
            _ => return None,
        })
    }

    /// Whether the function has a result for no values, as a sum does and a mean does not.
    pub fn has_result_when_empty(self) -> bool {
        self.counts() || matches!(self, Self::Sum | Self::Collect)
    }
}

const FUNCTIONS: [(&str, Function); 17] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("mean", Function::Mean),
    ("min", Function::Extreme(false)),
    ("max", Function::Extreme(true)),
    ("min_by", Function::ExtremeBy(false)),
    ("max_by", Function::ExtremeBy(true)),
    ("first", Function::First),
    ("last", Function::Last),
    ("collect", Function::Collect),
    ("variance", Function::Spread { of_sample: true, is_root: false }),
    ("std_dev", Function::Spread { of_sample: true, is_root: true }),
    ("variance_pop", Function::Spread { of_sample: false, is_root: false }),
    ("std_dev_pop", Function::Spread { of_sample: false, is_root: true }),
    ("count_distinct", Function::Distinct),
    ("approx_count_distinct", Function::ApproxDistinct),
    ("quantile", Function::Quantile),
];

/// Every name that [`Function::unretractable_name`] gives.
pub fn unretractable_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS
        .iter()
        .filter_map(|(_, function)| function.unretractable_name())
}

#[derive(Clone)]
pub struct Field {
    pub name: Ident,
    pub function: Function,
    pub operand: Operand,
    pub filter: Option<Operand>,
    /// For `min_by` and `max_by`: what is taken from the winning record.
    pub value: Operand,
    /// For `quantile`: the fraction, from 0 to 1.
    pub q: Option<Expr>,
    /// The field's type, without the `Option` if it `is_optional`.
    pub ty: Type,
    pub is_optional: bool,
}

impl Field {
    /// The field's name in checkpoints. The name includes the function, so that a minimum is never
    /// restored as a maximum.
    pub fn stored_name(&self) -> String {
        let known = FUNCTIONS.iter().find(|(_, function)| *function == self.function);
        format!("{}:{}", syn::ext::IdentExt::unraw(&self.name), known.map_or("", |(name, _)| name))
    }
}

/// Takes the aggregate function's attribute off a field, and parses it. Left on, the attribute
/// would be an unknown one to rustc.
pub fn take(field: &mut syn::Field, errors: &mut Errors) -> Option<Field> {
    let name = field.ident.clone()?;
    let attribute_name = |attribute: &Attribute| {
        attribute.path().get_ident().map(Ident::to_string).unwrap_or_default()
    };
    let function = |attribute: &Attribute| {
        FUNCTIONS
            .into_iter()
            .find(|(name, _)| attribute_name(attribute) == *name)
    };
    let function_attributes =
        Vec::from_iter(field.attrs.extract_if(.., |attribute| function(attribute).is_some()));
    let attribute = match &function_attributes[..] {
        [only] => only,
        [_, second, ..] => {
            errors.add(
                second,
                "a field takes one aggregate function; add another field for this one",
            );
            return None;
        }
        [] => {
            let names = FUNCTIONS.map(|(name, _)| name);
            let is_for_others = |a: &Attribute| {
                ["doc", "serde", "allow", "expect", "cfg", "cfg_attr"]
                    .contains(&&*attribute_name(a))
            };
            match field
                .attrs
                .iter()
                .position(|a| !is_for_others(a))
                .map(|at| field.attrs.remove(at))
            {
                Some(misspelt) if ["avg", "average"].contains(&&*attribute_name(&misspelt)) => {
                    errors.add(misspelt.path(), "the average is `mean`")
                }
                Some(misspelt) => errors.add(
                    misspelt.path(),
                    unknown("aggregate function", &attribute_name(&misspelt), &names),
                ),
                None => {
                    let example = nearest(&name.to_string(), names).unwrap_or("sum");
                    errors.add(&name, format!("say how `{name}` is computed, with an attribute such as `#[{example}(..)]`"));
                }
            }
            return None;
        }
    };
    errors.ok_or_add(parse(name, &field.ty, function(attribute)?.1, attribute))
}

fn parse(name: Ident, ty: &Type, function: Function, attribute: &Attribute) -> syn::Result<Field> {
    let whole = || Operand::Field(TokenStream::new(), name.span());
    let inner = option_of(ty).filter(|_| !function.counts() && function != Function::Collect);
    let (operand, value, is_optional) = (whole(), whole(), inner.is_some());
    let mut field = Field {
        name,
        function,
        operand,
        filter: None,
        value,
        q: None,
        ty: inner.unwrap_or(ty).clone(),
        is_optional,
    };

    let arguments = match &attribute.meta {
        Meta::Path(_) => Punctuated::new(),
        _ => attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?,
    };
    let options: &[_] = match function {
        Function::ExtremeBy(_) => &["filter", "value"],
        Function::Quantile => &["filter", "q"],
        _ => &["filter"],
    };
    for (at, argument) in arguments.iter().enumerate() {
        let refuse = |why: String| syn::Error::new_spanned(argument, why);
        match named(argument) {
            None if at == 0 => field.operand = Operand::parse(argument)?,
            None => {
                return Err(refuse(format!(
                    "name this argument, as in `{} = ..`",
                    options[options.len() - 1]
                )));
            }
            Some((option, _)) if !options.iter().any(|known| option == known) => {
                return Err(syn::Error::new_spanned(
                    option,
                    unknown("option", &option.to_string(), options),
                ));
            }
            Some((option, value)) if option == "filter" => {
                field.filter = Some(Operand::parse(value)?)
            }
            Some((option, value)) if option == "q" => field.q = Some(quantile_fraction(value)?),
            Some((_, value)) => field.value = Operand::parse(value)?,
        }
    }

    if function == Function::Quantile && field.q.is_none() {
        return Err(syn::Error::new_spanned(
            attribute,
            "say which quantile, as in `#[quantile(latency, q = 0.99)]`",
        ));
    }
    if field.filter.is_some() && !function.has_result_when_empty() && !field.is_optional {
        return Err(syn::Error::new_spanned(
            ty,
            "the filter may leave this field without a value; make it an `Option`",
        ));
    }
    Ok(field)
}

/// Checks a quantile's `q`, if it is a literal.
fn quantile_fraction(q: &Expr) -> syn::Result<Expr> {
    let is_fraction = match q {
        Expr::Lit(ExprLit { lit: Lit::Float(q), .. }) => q.base10_parse::<f64>()? <= 1.0,
        Expr::Lit(_) | Expr::Unary(_) => false,
        _ => true,
    };
    if is_fraction {
        return Ok(q.clone());
    }
    Err(syn::Error::new_spanned(q, "`q` is from `0.0` to `1.0`; the 99th percentile is `0.99`"))
}

/// The `T` of a type that is written `Option<T>`. A macro cannot see through an alias.
fn option_of(ty: &Type) -> Option<&Type> {
    let last = match ty {
        Type::Path(path) => path.path.segments.last().filter(|last| last.ident == "Option")?,
        Type::Group(group) => return option_of(&group.elem),
        _ => return None,
    };
    match &last.arguments {
        PathArguments::AngleBracketed(generics)
            if let Some(GenericArgument::Type(inner)) = generics.args.first() =>
        {
            Some(inner)
        }
        _ => None,
    }
}
