//! Duration literals, such as `5min`. Rust has no other use for such suffixes, so the literals are
//! replaced wherever they appear.

use proc_macro2::{Group, Literal, TokenStream, TokenTree};
use quote::quote_spanned;
use syn::{Expr, Lit, UnOp};

use crate::errors::Errors;

const UNITS: [(&str, u128); 5] =
    [("ms", 1), ("s", 1000), ("min", 60_000), ("h", 3_600_000), ("d", 86_400_000)];

const NUMBER_TYPES: [&str; 15] = [
    "", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize",
    "f32", "f64",
];

/// The milliseconds of a duration literal, or its error. `None` for any other literal.
fn parse(literal: &Lit) -> Option<Result<i64, String>> {
    let (digits, unit) = match literal {
        Lit::Int(int) => (int.base10_digits(), int.suffix()),
        Lit::Float(float) => (float.base10_digits(), float.suffix()),
        _ => return None,
    };
    (!NUMBER_TYPES.contains(&unit)).then(|| millis(digits, unit))
}

fn millis(digits: &str, unit: &str) -> Result<i64, String> {
    const TOO_FINE: &str = "a duration must be a whole number of milliseconds";
    let Some((_, per_unit)) = UNITS.into_iter().find(|&(name, _)| name == unit) else {
        let meant = match unit {
            "m" => return Err(format!("`m` could be minutes or months; write `{digits}min`")),
            "us" | "µs" | "ns" => return Err(TOO_FINE.into()),
            _ if unit.starts_with("mil") || unit.starts_with("ms") => "ms",
            _ => match UNITS
                .into_iter()
                .find(|(name, _)| unit.to_lowercase().starts_with(name))
            {
                Some((name, _)) => name,
                None => {
                    return Err(format!("unknown unit `{unit}`; use `ms`, `s`, `min`, `h` or `d`"));
                }
            },
        };
        return Err(format!("unknown unit `{unit}`; write `{digits}{meant}`"));
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let scaled = format!("{whole}{fraction}")
        .parse()
        .ok()
        .and_then(|n: u128| n.checked_mul(per_unit));
    match scaled.zip(10u128.checked_pow(fraction.len() as u32)) {
        Some((scaled, scale)) if scaled % scale != 0 => Err(TOO_FINE.into()),
        Some((scaled, scale)) => {
            i64::try_from(scaled / scale).map_err(|_| "this duration is too long".into())
        }
        None => Err("write a duration in plain digits, such as `90s` or `1.5h`".into()),
    }
}

/// The milliseconds of an expression that is a valid duration literal, negated or not.
pub fn value(expr: &Expr) -> Option<i64> {
    match expr {
        Expr::Lit(literal) => parse(&literal.lit)?.ok(),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            value(&unary.expr).map(|millis| -millis)
        }
        Expr::Group(group) => value(&group.expr),
        _ => None,
    }
}

/// Turns every duration literal into the runtime's `time::Span`. An invalid literal is reported and
/// becomes one millisecond, so that the code around it is still type-checked.
pub fn replace(tokens: TokenStream, errors: &mut Errors) -> TokenStream {
    let replace_one = |token| match token {
        TokenTree::Group(group) => {
            let mut replaced = Group::new(group.delimiter(), replace(group.stream(), errors));
            replaced.set_span(group.span());
            TokenTree::from(replaced).into()
        }
        TokenTree::Literal(literal) if let Some(millis) = parse(&Lit::new(literal.clone())) => {
            let millis = Literal::i64_unsuffixed(millis.unwrap_or_else(|why| {
                errors.add(&literal, why);
                1
            }));
            quote_spanned!(literal.span()=> ::streamdsl::time::Span::from_millis(#millis))
        }
        token => TokenStream::from(token),
    };
    tokens.into_iter().map(replace_one).collect()
}
