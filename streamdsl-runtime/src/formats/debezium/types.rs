//! Debezium's logical types, and what each says of a value.

use serde::{Deserialize, Serialize};

use crate::formats::counted_time::Time;

/// How Debezium spells a column. Each but `Bytes` has the name that it has in a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DebeziumType {
    /// Binary data, which is base64 in JSON.
    Bytes,
    /// A decimal with so many places, as the bytes of an integer.
    Decimal(i32),
    /// A decimal as a struct of its `scale` and its `value`.
    VariableScaleDecimal,
    /// Days since 1970-01-01.
    Date,
    /// Milliseconds since 1970 began, on the clocks of the `time_zone`.
    Timestamp,
    /// Like `Timestamp`, in microseconds.
    MicroTimestamp,
    /// Like `Timestamp`, in nanoseconds.
    NanoTimestamp,
    /// ISO text with an offset.
    ZonedTimestamp,
    /// Milliseconds since midnight.
    Time,
    /// Microseconds since midnight.
    MicroTime,
    /// Nanoseconds since midnight.
    NanoTime,
    /// A length of time in microseconds.
    MicroDuration,
}

pub(super) const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";

/// The types' names in schemas. A type is written with the first that it has.
const NAMES: [(&str, DebeziumType); 13] = [
    ("io.debezium.data.VariableScaleDecimal", DebeziumType::VariableScaleDecimal),
    ("io.debezium.time.Date", DebeziumType::Date),
    ("io.debezium.time.Timestamp", DebeziumType::Timestamp),
    ("io.debezium.time.MicroTimestamp", DebeziumType::MicroTimestamp),
    ("io.debezium.time.NanoTimestamp", DebeziumType::NanoTimestamp),
    ("io.debezium.time.ZonedTimestamp", DebeziumType::ZonedTimestamp),
    ("io.debezium.time.Time", DebeziumType::Time),
    ("io.debezium.time.MicroTime", DebeziumType::MicroTime),
    ("io.debezium.time.NanoTime", DebeziumType::NanoTime),
    ("io.debezium.time.MicroDuration", DebeziumType::MicroDuration),
    ("org.apache.kafka.connect.data.Date", DebeziumType::Date),
    ("org.apache.kafka.connect.data.Timestamp", DebeziumType::Timestamp),
    ("org.apache.kafka.connect.data.Time", DebeziumType::Time),
];

impl DebeziumType {
    /// The type with this name in a schema. `scale` is the schema's parameter of that name.
    pub(in crate::formats) fn named(name: &str, scale: Option<&str>) -> Option<Self> {
        if name == DECIMAL {
            return scale?.parse().ok().map(Self::Decimal);
        }
        NAMES.iter().find(|known| known.0 == name).map(|known| known.1)
    }

    pub(super) fn name(self) -> Option<&'static str> {
        match self {
            Self::Decimal(_) => Some(DECIMAL),
            _ => NAMES.iter().find(|known| known.1 == self).map(|known| known.0),
        }
    }

    #[inline]
    pub(in crate::formats) fn meaning(self) -> Meaning {
        match self {
            Self::Bytes => Meaning::Bytes,
            Self::Decimal(scale) => Meaning::Decimal(scale),
            Self::VariableScaleDecimal => Meaning::VariableDecimal,
            Self::ZonedTimestamp => Meaning::IsoText,
            Self::Date => Meaning::Count(Time::DATE),
            Self::Timestamp => Meaning::Count(Time::local(3)),
            Self::MicroTimestamp => Meaning::Count(Time::local(6)),
            Self::NanoTimestamp => Meaning::Count(Time::local(9)),
            Self::Time => Meaning::Count(Time::of_day(3)),
            Self::MicroTime | Self::MicroDuration => Meaning::Count(Time::of_day(6)),
            Self::NanoTime => Meaning::Count(Time::of_day(9)),
        }
    }
}

/// What a value stands for.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::formats) enum Meaning {
    /// No schema says.
    Unknown,
    /// Itself.
    Plain,
    Bytes,
    /// A decimal with this scale.
    Decimal(i32),
    VariableDecimal,
    /// A time in ISO 8601, whatever the `time_format` is.
    IsoText,
    Count(Time),
}

impl Meaning {
    /// That of the milliseconds in a `Timestamp`, and in a `Span`.
    pub(super) const TIMESTAMP: Self = Self::Count(Time::INSTANT);
    pub(super) const SPAN: Self = Self::Count(Time::of_day(3));
}
