//! The types of columns, and the fields that each fits.

use super::Shape;

/// A column's type, as far as its text needs telling apart. A domain has the type that it is made of.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ColumnType {
    Bool,
    /// Of so many bits.
    Integer(u32),
    Float,
    /// `numeric`, which is whole if its scale is 0.
    Numeric {
        is_whole: bool,
    },
    Bytes,
    Date,
    /// `timestamp` or `timestamptz`.
    Time,
    Json,
    Array(Box<Self>),
    /// Any other: `text`, an enum, `uuid`, `interval` and so on.
    Text,
}

impl ColumnType {
    /// `element` is the OID of an array's elements, or 0. `modifier` is as `atttypmod`.
    pub(crate) fn new(oid: u32, element: u32, modifier: i32) -> Self {
        match oid {
            _ if element != 0 => Self::Array(Box::new(Self::new(element, 0, modifier))),
            16 => Self::Bool,
            17 => Self::Bytes,
            20 => Self::Integer(64),
            21 => Self::Integer(16),
            23 => Self::Integer(32),
            114 | 3802 => Self::Json,
            700 | 701 => Self::Float,
            1082 => Self::Date,
            1114 | 1184 => Self::Time,
            // The modifier is 4 more than the precision in its upper half and the scale in its lower.
            1700 => Self::Numeric { is_whole: modifier >= 4 && (modifier - 4) & 0xffff == 0 },
            _ => Self::Text,
        }
    }

    /// Whether a field of this shape can be read from the column.
    pub(crate) fn fills(&self, shape: &Shape) -> bool {
        match (self, shape) {
            (Self::Integer(bits), Shape::Integer(room)) => bits <= room,
            (Self::Numeric { is_whole }, Shape::Integer(_)) => *is_whole,
            (Self::Integer(_), Shape::Float) => true,
            (Self::Array(element), Shape::List(item)) => element.fills(item),
            _ => self.suits(shape),
        }
    }

    /// Whether a field of this shape can be written to the column.
    pub(crate) fn takes(&self, shape: &Shape) -> bool {
        match (self, shape) {
            (Self::Integer(_) | Self::Numeric { .. } | Self::Float, Shape::Integer(_)) => true,
            (Self::Array(element), Shape::List(item)) => element.takes(item),
            _ => self.suits(shape),
        }
    }

    /// The rules that are the same both ways.
    fn suits(&self, shape: &Shape) -> bool {
        match (self, shape) {
            (Self::Bytes, Shape::List(item)) => **item == Shape::Integer(8),
            (Self::Json, _)
            | (_, Shape::Any)
            | (Self::Bool, Shape::Bool)
            | (Self::Float | Self::Numeric { .. }, Shape::Float)
            | (Self::Bytes, Shape::Bytes)
            | (Self::Date | Self::Time, Shape::Time)
            | (Self::Text | Self::Numeric { .. } | Self::Date | Self::Time, Shape::Text) => true,
            _ => false,
        }
    }

    /// A Rust type that fits, for a message.
    pub(crate) fn in_rust(&self) -> String {
        match self {
            Self::Bool => "bool".into(),
            Self::Integer(bits) => format!("i{bits}"),
            Self::Float => "f64".into(),
            Self::Numeric { .. } => "rust_decimal::Decimal".into(),
            Self::Bytes => "Vec<u8>".into(),
            Self::Date | Self::Time => "Timestamp".into(),
            Self::Json | Self::Text => "Text".into(),
            Self::Array(element) => format!("Vec<{}>", element.in_rust()),
        }
    }
}

impl Shape {
    /// A column type that fits, for a message.
    pub(crate) fn in_sql(&self) -> String {
        match self {
            Self::Bool => "boolean".into(),
            Self::Integer(..=16) => "smallint".into(),
            Self::Integer(32) => "integer".into(),
            Self::Integer(_) => "bigint".into(),
            Self::Float => "double precision".into(),
            Self::Text | Self::Any => "text".into(),
            Self::Bytes => "bytea".into(),
            Self::Time => "timestamptz".into(),
            Self::List(item) if !matches!(**item, Self::List(_)) => format!("{}[]", item.in_sql()),
            Self::List(_) | Self::Record(_) | Self::Map => "jsonb".into(),
        }
    }
}
