//! Whether a field's type can hold a decimal exactly.

use super::misfit::{Misfit, Result};

/// Fails if `T` would round this number in silence. rust_decimal's type does, beyond 96 bits or 28 places.
pub(super) fn check_exact<T>(text: &str) -> Result<()> {
    if text.len() <= 28 || !std::any::type_name::<T>().starts_with("rust_decimal::") {
        return Ok(());
    }
    let (whole, places) = text.split_once('.').unwrap_or((text, ""));
    let places = places.trim_end_matches('0');
    let digits = [whole.trim_start_matches('-'), places].concat().parse::<u128>();
    if places.len() <= 28 && digits.is_ok_and(|digits| digits >> 96 == 0) {
        return Ok(());
    }
    Err(Misfit::new(format_args!(
        "{text} has more digits than a `Decimal` holds; read it as a `String` or a `BigDecimal`"
    )))
}
