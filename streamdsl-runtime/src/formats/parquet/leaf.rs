//! What the values of a column that has no others within it stand for.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::Type;

use crate::formats::counted_time::Time;
use crate::formats::decimal::Decimal;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// What its physical type says.
    Plain,
    Unsigned,
    Text,
    Time(Time),
    Decimal(Decimal),
    Uuid,
    HalfFloat,
    /// Months, days and milliseconds, which no type of ours can hold.
    Interval,
}

impl Meaning {
    /// Older writers give only a converted type.
    pub(super) fn of(column: &Type) -> Self {
        use ConvertedType as Converted;
        let places = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 3,
            TimeUnit::MICROS => 6,
            TimeUnit::NANOS => 9,
        };
        let info = column.get_basic_info();
        match (info.logical_type_ref(), info.converted_type()) {
            (Some(LogicalType::Timestamp(of)), _) if of.is_adjusted_to_u_t_c => {
                Self::Time(Time::instant(places(&of.unit)))
            }
            (Some(LogicalType::Timestamp(of)), _) => Self::Time(Time::local(places(&of.unit))),
            (Some(LogicalType::Time(of)), _) => Self::Time(Time::of_day(places(&of.unit))),
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Float16), _) => Self::HalfFloat,
            (_, Converted::TIMESTAMP_MILLIS) => Self::Time(Time::instant(3)),
            (_, Converted::TIMESTAMP_MICROS) => Self::Time(Time::instant(6)),
            (_, Converted::TIME_MILLIS) => Self::Time(Time::of_day(3)),
            (_, Converted::TIME_MICROS) => Self::Time(Time::of_day(6)),
            (_, Converted::INTERVAL) => Self::Interval,
            (_, Converted::DATE) => Self::Time(Time::DATE),
            (_, Converted::UTF8 | Converted::ENUM | Converted::JSON) => Self::Text,
            (
                _,
                Converted::UINT_8 | Converted::UINT_16 | Converted::UINT_32 | Converted::UINT_64,
            ) => Self::Unsigned,
            (_, Converted::DECIMAL) => {
                let [precision, scale] = [column.get_precision(), column.get_scale()]
                    .map(|digits| digits.max(0) as usize);
                Decimal::new(precision, scale, None).map_or(Self::Plain, Self::Decimal)
            }
            _ => Self::Plain,
        }
    }

    /// The type of a column with this meaning, for messages.
    pub(super) fn name(self, physical: Physical) -> String {
        match (self, physical) {
            (Self::Text, _) => "string".into(),
            (Self::Time(time), _) => time.name().into(),
            (Self::Decimal(decimal), _) => decimal.to_string(),
            (Self::Uuid, _) => "uuid".into(),
            (Self::Interval, _) => "interval".into(),
            (Self::HalfFloat, _) => "float16".into(),
            (Self::Unsigned, _) => format!("u{physical}").to_lowercase(),
            (Self::Plain, Physical::INT96) => "timestamp (int96)".into(),
            (Self::Plain, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => "binary".into(),
            (Self::Plain, _) => physical.to_string().to_lowercase(),
        }
    }
}
