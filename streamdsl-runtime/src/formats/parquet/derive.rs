//! Makes the columns for a row type. A restored sink compares them, so one type must give the same in every release.

use std::borrow::Cow;

use serde::Deserialize;

use super::schema::{Column, Kind, TimeKind};
use crate::formats::misfit::{Misfit, Result};
use crate::formats::probe::{Scalar, Shape, Step, shape};

/// The longest path into a type. Only one that contains itself reaches it.
const DEEPEST: usize = 48;
const MOST_DIGITS: u8 = 38;
/// As in Spark.
const USUAL_DECIMAL: Kind = Kind::Decimal { precision: MOST_DIGITS, scale: 18 };

/// A type that the user has chosen for a column.
#[derive(Clone, Copy)]
pub(crate) enum ColumnType {
    Decimal { precision: u8, scale: u8 },
    Date,
}

/// The columns for rows of type `T`. Each of the `chosen` types is for the column at its path, such as `lines.price`.
pub(crate) fn derive_schema<T: Deserialize<'static>>(
    chosen: &[(String, ColumnType)],
) -> Result<Column, String> {
    let mut deriver = Deriver { shape_at: shape::<T>, path: Vec::new() };
    let mut row = deriver.column("value".into()).map_err(|why| {
        format!("cannot derive Parquet's columns for `{}`: {why}", std::any::type_name::<T>())
    })?;
    for (path, chosen) in chosen {
        let column =
            find(&mut row, path).ok_or_else(|| format!("the rows have no field `{path}`"))?;
        column.kind = match (*chosen, &column.kind) {
            (ColumnType::Decimal { precision, scale }, _)
                if !(1..=MOST_DIGITS).contains(&precision) || scale > precision =>
            {
                return Err(format!(
                    "the decimal `{path}` must have from 1 to {MOST_DIGITS} digits, and no more places than digits"
                ));
            }
            (
                ColumnType::Decimal { precision, scale },
                Kind::Decimal { .. }
                | Kind::Text
                | Kind::Signed(_)
                | Kind::Unsigned(_)
                | Kind::Float
                | Kind::Double,
            ) => Kind::Decimal { precision, scale },
            (
                ColumnType::Date,
                Kind::Time(TimeKind::InstantMillis | TimeKind::Date) | Kind::Text,
            ) => Kind::Time(TimeKind::Date),
            (ColumnType::Decimal { .. }, _) => {
                return Err(format!(
                    "`{path}` is neither a number nor text, so it cannot be a decimal"
                ));
            }
            (ColumnType::Date, _) => {
                return Err(format!(
                    "`{path}` is neither a `Timestamp` nor text, so it cannot be a date"
                ));
            }
        };
    }
    Ok(row)
}

/// A path leads through lists and maps to their items and values.
fn find<'c>(column: &'c mut Column, path: &str) -> Option<&'c mut Column> {
    if path.is_empty() && column.kind.physical().is_some() {
        return Some(column);
    }
    match &mut column.kind {
        Kind::List(item) => find(item, path),
        Kind::Map(entry) => find(entry.last_mut()?, path),
        Kind::Struct(fields) => fields.iter_mut().find_map(|field| {
            let rest = path.strip_prefix(&*field.name)?;
            find(field, if rest.is_empty() { rest } else { rest.strip_prefix('.')? })
        }),
        _ => None,
    }
}

struct Deriver {
    shape_at: fn(&[Step]) -> Shape,
    /// The way to the type whose column is being made.
    path: Vec<Step>,
}

impl Deriver {
    /// Runs `work` one step further into the type.
    fn at<R>(&mut self, step: Step, work: impl FnOnce(&mut Self) -> R) -> R {
        self.path.push(step);
        let outcome = work(self);
        self.path.pop();
        outcome
    }

    fn shape(&mut self) -> Shape {
        (self.shape_at)(&self.path)
    }

    fn column_at(&mut self, step: Step, name: Cow<'static, str>) -> Result<Column> {
        self.at(step, |deriver| deriver.column(name))
    }

    fn column(&mut self, name: Cow<'static, str>) -> Result<Column> {
        let kind = match self.shape() {
            _ if self.path.len() > DEEPEST => return Err(Misfit::new("the type contains itself")),
            Shape::Option => {
                return match self.column_at(Step::Inside, name)? {
                    Column { is_optional: true, .. } => {
                        Err(Misfit::new("`None` and `Some(None)` would both be null"))
                    }
                    inner => Ok(Column { is_optional: true, ..inner }),
                };
            }
            Shape::Primitive(avro_name, scalar) => primitive(avro_name, scalar)?,
            Shape::Byte => Kind::Unsigned(8),
            Shape::Span => Kind::Signed(64),
            Shape::Timestamp => Kind::Time(TimeKind::InstantMillis),
            Shape::TimeOfDay => Kind::Time(TimeKind::OfDayMillis),
            Shape::Uuid => Kind::Uuid,
            Shape::Sequence if matches!(self.at(Step::Inside, Self::shape), Shape::Byte) => {
                Kind::Bytes
            }
            Shape::Sequence => Kind::List(self.column_at(Step::Inside, "element".into())?.into()),
            Shape::Map => self.map()?,
            Shape::Struct(_, names) => {
                let mut own = Vec::from_iter(names.iter().map(|name| self.own_name(name)));
                own.dedup();
                self.fields(own.into_iter().map(|name| (name.into(), Step::Field(name))))?
            }
            Shape::Tuple(_, len) => {
                self.fields((0..len).map(|at| (format!("f{at}").into(), Step::Element(at))))?
            }
            Shape::Enum(_, variants) => {
                let has_data = |name: &&&'static str| {
                    !matches!(self.at(Step::Variant(name), Self::shape), Shape::UnitVariant)
                };
                match variants.iter().find(has_data) {
                    None => Kind::Text,
                    Some(name) => {
                        return Err(Misfit::new(format_args!(
                            "the variant `{name}` has data, and Parquet has no unions; map it to a struct of `Option`s"
                        )));
                    }
                }
            }
            _ => {
                return Err(Misfit::new(
                    "its type does not tell which values it has; map it to a struct, or to text",
                ));
            }
        };
        Ok(Column { name, is_optional: false, kind })
    }

    fn fields(&mut self, fields: impl Iterator<Item = (Cow<'static, str>, Step)>) -> Result<Kind> {
        let column = |(name, step): (Cow<'static, str>, Step)| {
            self.column_at(step, name.clone()).map_err(|why| why.in_field(&name))
        };
        match fields.map(column).collect::<Result<Vec<_>>>()? {
            none if none.is_empty() => Err(Misfit::new("a struct must have a field")),
            fields => Ok(Kind::Struct(fields)),
        }
    }

    fn map(&mut self) -> Result<Kind> {
        if matches!(self.at(Step::MapKey, Self::shape), Shape::Unknown) {
            return Err(Misfit::new(
                "serde hides a flattened field's types; make it a field like any other",
            ));
        }
        match self.column_at(Step::MapKey, "key".into())? {
            key if key.is_optional => Err(Misfit::new("the keys of a map cannot be null")),
            key => Ok(Kind::Map(vec![key, self.column_at(Step::Inside, "value".into())?])),
        }
    }

    fn own_name(&mut self, name: &'static str) -> &'static str {
        match self.at(Step::OwnName(name), Self::shape) {
            Shape::OwnName(own) => own,
            _ => name,
        }
    }
}

fn primitive(avro_name: &str, Scalar { method, rust_name }: Scalar) -> Result<Kind> {
    let asked = method.trim_start_matches("deserialize_");
    Ok(match (avro_name, asked.split_at(1)) {
        ("null", _) => return Err(Misfit::new("it has no value to write")),
        ("boolean", _) => Kind::Bool,
        ("float", _) => Kind::Float,
        ("double", _) => Kind::Double,
        ("bytes", _) => Kind::Bytes,
        ("string", _) => written_as_text(rust_name),
        (_, (_, "128")) => Kind::Decimal { precision: MOST_DIGITS, scale: 0 },
        (_, ("u", bits)) => Kind::Unsigned(bits.parse().map_err(Misfit::new)?),
        (_, (_, bits)) => Kind::Signed(bits.parse().map_err(Misfit::new)?),
    })
}

/// The types of the date and decimal crates are text to serde, so only their names tell them apart.
fn written_as_text(rust_name: &str) -> Kind {
    let path = rust_name.split('<').next().unwrap_or_default();
    let (from, name) =
        (path.split("::").next().unwrap_or_default(), path.rsplit("::").next().unwrap_or_default());
    Kind::Time(match (from, name) {
        (_, "Decimal" | "BigDecimal") => return USUAL_DECIMAL,
        ("jiff", "Timestamp") | ("chrono", "DateTime") => TimeKind::InstantMicros,
        ("jiff", "DateTime") | ("chrono", "NaiveDateTime") => TimeKind::LocalMicros,
        ("jiff", "Date") | ("chrono", "NaiveDate") => TimeKind::Date,
        ("jiff", "Time") | ("chrono", "NaiveTime") => TimeKind::OfDayMicros,
        _ => return Kind::Text,
    })
}
