//! The columns that a sink writes. Drafts store them, so their serde form is part of the checkpoints' format.

use std::borrow::Cow;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};
use serde::{Deserialize, Serialize};

use crate::formats::counted_time::Time;

/// A column, which may have others within it. The whole row is one too.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(super) name: Cow<'static, str>,
    pub(super) is_optional: bool,
    pub(super) kind: Kind,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Kind {
    Bool,
    /// With its number of bits.
    Signed(u8),
    Unsigned(u8),
    Float,
    Double,
    Text,
    Bytes,
    Uuid,
    Time(TimeKind),
    Decimal {
        precision: u8,
        scale: u8,
    },
    Struct(Vec<Column>),
    List(Box<Column>),
    /// Of a key and a value.
    Map(Vec<Column>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum TimeKind {
    InstantMillis,
    InstantMicros,
    LocalMicros,
    Date,
    OfDayMillis,
    OfDayMicros,
}

impl TimeKind {
    pub(super) const fn time(self) -> Time {
        match self {
            Self::InstantMillis => Time::INSTANT,
            Self::InstantMicros => Time::instant(6),
            Self::LocalMicros => Time::local(6),
            Self::Date => Time::DATE,
            Self::OfDayMillis => Time::of_day(3),
            Self::OfDayMicros => Time::of_day(6),
        }
    }

    fn logical(self) -> LogicalType {
        match self {
            Self::InstantMillis => LogicalType::timestamp(true, TimeUnit::MILLIS),
            Self::InstantMicros => LogicalType::timestamp(true, TimeUnit::MICROS),
            Self::LocalMicros => LogicalType::timestamp(false, TimeUnit::MICROS),
            Self::Date => LogicalType::Date,
            Self::OfDayMillis => LogicalType::time(false, TimeUnit::MILLIS),
            Self::OfDayMicros => LogicalType::time(false, TimeUnit::MICROS),
        }
    }
}

/// The bytes of a UUID, and of a decimal of over 18 digits.
pub(super) const FIXED_LEN: usize = 16;

impl Kind {
    /// How a leaf's values are stored.
    pub(super) fn physical(&self) -> Option<Physical> {
        Some(match self {
            Self::Bool => Physical::BOOLEAN,
            Self::Signed(..=32) | Self::Unsigned(..=32) | Self::Decimal { precision: ..=9, .. } => {
                Physical::INT32
            }
            Self::Time(kind) if kind.time().is_int() => Physical::INT32,
            Self::Signed(_)
            | Self::Unsigned(_)
            | Self::Time(_)
            | Self::Decimal { precision: ..=18, .. } => Physical::INT64,
            Self::Float => Physical::FLOAT,
            Self::Double => Physical::DOUBLE,
            Self::Text | Self::Bytes => Physical::BYTE_ARRAY,
            Self::Uuid | Self::Decimal { .. } => Physical::FIXED_LEN_BYTE_ARRAY,
            Self::Struct(_) | Self::List(_) | Self::Map(_) => return None,
        })
    }

    fn logical(&self) -> Option<LogicalType> {
        Some(match *self {
            Self::Signed(bits @ ..32) => LogicalType::integer(bits as i8, true),
            Self::Unsigned(bits) => LogicalType::integer(bits as i8, false),
            Self::Text => LogicalType::String,
            Self::Uuid => LogicalType::Uuid,
            Self::Time(kind) => kind.logical(),
            Self::Decimal { precision, scale } => {
                LogicalType::decimal(scale.into(), precision.into())
            }
            Self::List(_) => LogicalType::List,
            Self::Map(_) => LogicalType::Map,
            _ => return None,
        })
    }

    /// The columns within it.
    pub(super) fn inner(&self) -> &[Column] {
        match self {
            Self::Struct(fields) | Self::Map(fields) => fields,
            Self::List(item) => std::slice::from_ref(item),
            _ => &[],
        }
    }
}

impl Column {
    /// The schema of a file whose rows are this. A row that is no struct is the file's one column.
    pub(super) fn file_schema(&self) -> Result<TypePtr> {
        let columns = match &self.kind {
            Kind::Struct(fields) if !self.is_optional => fields,
            _ => std::slice::from_ref(self),
        };
        Ok(Type::group_type_builder("schema")
            .with_fields(types_of(columns)?)
            .build()?
            .into())
    }

    fn to_type(&self) -> Result<TypePtr> {
        let Self { name, is_optional, kind } = self;
        let repetition = if *is_optional { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        let Some(physical) = kind.physical() else {
            let mut fields = types_of(kind.inner())?;
            if !matches!(kind, Kind::Struct(_)) {
                let repeated = Type::group_type_builder(if matches!(kind, Kind::Map(_)) {
                    "key_value"
                } else {
                    "list"
                });
                fields = vec![
                    repeated
                        .with_repetition(Repetition::REPEATED)
                        .with_fields(fields)
                        .build()?
                        .into(),
                ];
            }
            let group = Type::group_type_builder(name)
                .with_repetition(repetition)
                .with_logical_type(kind.logical());
            return Ok(group.with_fields(fields).build()?.into());
        };
        let mut leaf = Type::primitive_type_builder(name, physical)
            .with_repetition(repetition)
            .with_logical_type(kind.logical());
        if physical == Physical::FIXED_LEN_BYTE_ARRAY {
            leaf = leaf.with_length(FIXED_LEN as i32);
        }
        if let Kind::Decimal { precision, scale } = *kind {
            leaf = leaf.with_precision(precision.into()).with_scale(scale.into());
        }
        Ok(leaf.build()?.into())
    }
}

fn types_of(columns: &[Column]) -> Result<Vec<TypePtr>> {
    columns.iter().map(Column::to_type).collect()
}
