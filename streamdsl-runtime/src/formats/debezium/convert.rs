//! Makes a row's value one of a logical type, for a sink.

use std::borrow::Cow;

use super::tape::{Cell, Value};
use super::types::Meaning;
use super::{DebeziumType, decimal};
use crate::formats::misfit::{Misfit, Result};
use crate::time::{Spelled, TimeFormat, Timestamp};

pub(super) enum Converted<'t> {
    Count(i64),
    Text(Cow<'t, str>),
    Bytes(Cow<'t, [u8]>),
    /// A `VariableScaleDecimal`.
    Scaled(i32, Vec<u8>),
}

impl<'t> Cell<'t> {
    /// The value must not be null. A local time or a date is in the zone of `times`.
    pub(super) fn convert(self, to: DebeziumType, times: &TimeFormat) -> Result<Converted<'t>> {
        let refusal = || self.is_not(&format!("a value for `DebeziumType::{to:?}`"));
        let timestamp = Timestamp::from_millis;
        Ok(match (to.meaning(), self.node.value, self.node.meaning) {
            (Meaning::Count(time), value, from) => {
                let count = match (value, from) {
                    (Value::Integer(millis), Meaning::TIMESTAMP) => {
                        time.count_timestamp(timestamp(millis), times)?
                    }
                    (Value::Integer(millis), Meaning::SPAN) => time.count_span(millis)?,
                    (Value::Integer(count), _) => count,
                    _ => time.count_text(self.as_str().ok_or_else(refusal)?)?,
                };
                if time.is_int() && i32::try_from(count).is_err() {
                    return Err(refusal());
                }
                Converted::Count(count)
            }
            (Meaning::IsoText, Value::Integer(millis), Meaning::TIMESTAMP) => {
                match TimeFormat::default().write(timestamp(millis)).map_err(Misfit::new)? {
                    Spelled::Text(text) => Converted::Text(String::from(&*text).into()),
                    _ => return Err(refusal()),
                }
            }
            (Meaning::IsoText, Value::Text(text), _) => Converted::Text(self.tape.str(text).into()),
            (Meaning::Bytes, Value::Bytes(_), _) => Converted::Bytes(self.bytes()?),
            (Meaning::Bytes, Value::Text(text), _) => {
                Converted::Bytes(self.tape.str(text).as_bytes().into())
            }
            (Meaning::Decimal(scale), ..) => {
                let digits = self.digits(Some(scale)).ok_or_else(refusal)?;
                Converted::Bytes(decimal::from_text(&digits, Some(scale))?.1.into())
            }
            (Meaning::VariableDecimal, ..) => {
                let (scale, bytes) =
                    decimal::from_text(&self.digits(None).ok_or_else(refusal)?, None)?;
                Converted::Scaled(scale, bytes)
            }
            _ => return Err(refusal()),
        })
    }

    /// A float is rounded to the scale, since its further places are no part of what was meant.
    fn digits(self, scale: Option<i32>) -> Option<Cow<'t, str>> {
        let places = scale.map(|scale| scale.clamp(0, 1000) as usize);
        Some(match (self.node.value, places) {
            (Value::Text(text) | Value::Digits(text), _) => self.tape.str(text).into(),
            (Value::Integer(number), _) if self.node.meaning == Meaning::Plain => {
                number.to_string().into()
            }
            (Value::Float(number), Some(places)) => format!("{number:.places$}").into(),
            (Value::Double(number), Some(places)) => format!("{number:.places$}").into(),
            (Value::Float(number), None) => number.to_string().into(),
            (Value::Double(number), None) => number.to_string().into(),
            _ => return None,
        })
    }
}
