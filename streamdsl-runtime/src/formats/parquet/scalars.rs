//! Gives the values that are not just numbers or text to a visitor: decimals, times and the values of partitions.

use std::any::type_name;
use std::fmt::Write;

use parquet::data_type::Int96;
use serde::de::Visitor;

use crate::formats::counted_time::Time;
use crate::formats::decimal::Decimal;
use crate::formats::decimal_fit::check_exact;
use crate::formats::misfit::{Misfit, Result};

/// A type's name without its path.
pub(super) fn short_name<T>() -> &'static str {
    let name = type_name::<T>().split('<').next().unwrap_or_default();
    name.rsplit("::").next().unwrap_or(name)
}

/// The number as text, with as many places as the scale.
pub(super) fn decimal_text(decimal: Decimal, unscaled: i128) -> String {
    let mut text = String::with_capacity(48);
    let (sign, width) = (if unscaled < 0 { "-" } else { "" }, decimal.scale + 1);
    write!(text, "{sign}{:0>width$}", itoa::Buffer::new().format(unscaled.unsigned_abs()))
        .expect("memory can be written");
    if decimal.scale > 0 {
        text.insert(text.len() - decimal.scale, '.');
    }
    text
}

/// The float that is nearest to the number.
pub(super) fn decimal_float(decimal: Decimal, unscaled: i128) -> Result<f64> {
    // Both are then floats without rounding, so that their quotient is rounded once.
    if unscaled.unsigned_abs() < 1 << 53 && decimal.scale <= 18 {
        return Ok(unscaled as f64 / 10_u64.pow(decimal.scale as u32) as f64);
    }
    decimal_text(decimal, unscaled).parse().map_err(Misfit::new)
}

pub(super) fn visit_decimal<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value> {
    check_exact::<V::Value>(text)?;
    visit_logical(text, "decimal", visitor)
}

/// Gives a decimal as an integer, if it is whole.
pub(super) fn visit_whole<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value> {
    let (whole, places) = text.split_once('.').unwrap_or((text, ""));
    match whole
        .parse::<i128>()
        .ok()
        .filter(|_| places.bytes().all(|digit| digit == b'0'))
    {
        Some(whole) => visit_integer(whole, visitor),
        None => Err(Misfit::new(format_args!(
            "the decimal {text} does not fit `{}`",
            short_name::<V::Value>()
        ))),
    }
}

pub(super) fn visit_integer<'de, V: Visitor<'de>>(number: i128, visitor: V) -> Result<V::Value> {
    match (i64::try_from(number), u64::try_from(number)) {
        (Ok(number), _) => visitor.visit_i64(number),
        (_, Ok(number)) => visitor.visit_u64(number),
        _ => visitor.visit_i128(number),
    }
}

/// Gives a time as ISO text, which is how the date crates take it. One beyond the calendar is given as its count.
pub(super) fn visit_time<'de, V: Visitor<'de>>(
    time: Time,
    count: i64,
    visitor: V,
) -> Result<V::Value> {
    match time.to_text(count) {
        Ok(text) => visit_logical(&text, time.name(), visitor),
        Err(why) => visitor.visit_i64(count).map_err(|_: Misfit| why),
    }
}

/// Other crates' errors say neither what the text was nor where it is from.
fn visit_logical<'de, V: Visitor<'de>>(text: &str, of: &str, visitor: V) -> Result<V::Value> {
    visitor.visit_str(text).map_err(|why: Misfit| {
        Misfit::new(format_args!(
            "the {of} {text} does not fit `{}`: {why}",
            short_name::<V::Value>()
        ))
    })
}

/// The microseconds of a time in the form of Impala, Hive and Spark, and the nanoseconds beyond those. Spark lets the
/// first wrap around when it writes a time that is far away, which wrapping undoes.
pub(super) fn int96_micros(value: &Int96) -> (i64, i64) {
    const JULIAN_1970: i64 = 2_440_588;
    let &[low, high, day] = value.data() else { unreachable!("it has three words") };
    let nanos = (u64::from(high) << 32 | u64::from(low)).cast_signed();
    let days = i64::from(day.cast_signed()) - JULIAN_1970;
    (days.wrapping_mul(86_400_000_000).wrapping_add(nanos.div_euclid(1000)), nanos.rem_euclid(1000))
}

/// Such a time does not say whether it is in UTC, so the type decides whether its text does.
pub(super) fn visit_int96<'de, V: Visitor<'de>>(value: &Int96, visitor: V) -> Result<V::Value> {
    let is_civil = ["::civil::", "::naive::"]
        .iter()
        .any(|module| type_name::<V::Value>().contains(module));
    let time = if is_civil { Time::local } else { Time::instant };
    let (micros, nanos) = int96_micros(value);
    match micros.checked_mul(1000).and_then(|all| all.checked_add(nanos)) {
        Some(nanos) => visit_time(time(9), nanos, visitor),
        None => visit_time(time(6), micros, visitor),
    }
}

/// The value in a folder's name, as a number or a boolean `T`, for a field of the type `Field`.
pub(super) fn parse_partition<T: std::str::FromStr, Field>(text: &str) -> Result<T> {
    text.parse().map_err(|_| {
        Misfit::new(format_args!(
            "the partition's value {} does not fit `{}`",
            crate::base::excerpt(text),
            short_name::<Field>()
        ))
    })
}
