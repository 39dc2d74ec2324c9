//! Values in Postgres's text form, and the fields of users' rows.
//!
//! - `line` is the form in which whole rows are kept: a line of `COPY`.
//! - `shape` finds out a row type's fields, and `types` says which columns they fit.
//! - `read` and `write` convert one value, with `array` for the syntax of arrays.

pub(crate) mod array;
mod json;
pub(crate) mod line;
mod read;
mod shape;
mod types;
mod write;

pub(crate) use read::Value;
pub(crate) use serde::de::value::Error as ValueError;
pub(crate) use shape::{Field, Shape, fields_of};
pub(crate) use types::ColumnType;
pub(crate) use write::ValueWriter;
