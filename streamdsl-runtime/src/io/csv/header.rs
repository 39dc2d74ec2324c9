//! Feeds a record's fields to serde under the names of their columns.

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Visitor};

use super::probe::{self, Verdict};
use super::row::{Fields, Reason, Refusal};
use super::{Dialect, hints};
use crate::error::{Error, ErrorKind, Position, excerpt};
use crate::flow::Flow;
use crate::io::names::{are_close, field_for};
use crate::time::Timestamp;

/// A worker's copy of the column names, matched with the row type's fields.
pub(super) struct Names {
    /// Respelled as the fields that they match.
    pub(super) columns: Vec<String>,
    written: Vec<String>,
    position: Position,
    /// For a struct, each field's names, and each field's column.
    fields: Vec<&'static [&'static str]>,
    places: Vec<Option<usize>>,
    /// Whether it will take a real record to tell if a field with no column has a default.
    is_in_doubt: bool,
    /// How the row type takes the columns. That of a map is known once one has been filled.
    pub(super) order: Order,
}

pub(super) enum Order {
    ByPosition,
    /// It is a struct, and these are the columns of its fields.
    Fields(Vec<usize>),
    /// It needs the names: it is a map, or has a field with no column.
    ByName,
}

impl Names {
    pub(super) fn new<T: DeserializeOwned>(
        columns: Vec<String>,
        position: &Position,
        dialect: &Dialect,
    ) -> Result<Self, Error> {
        let mut names = Self {
            written: columns.clone(),
            columns,
            position: position.clone(),
            fields: Vec::new(),
            places: Vec::new(),
            is_in_doubt: false,
            order: Order::ByPosition,
        };
        if let Some(fields) = probe::fields::<T>() {
            names.find(fields)?;
            names.is_in_doubt = names.places.contains(&None);
            names.settle::<T>(None, dialect)?;
        }
        Ok(names)
    }

    fn find(&mut self, fields: Vec<&'static [&'static str]>) -> Flow {
        let all = fields.concat();
        for (column, written) in self.columns.iter_mut().zip(&self.written) {
            let is_written = |name: &str| self.written.iter().any(|other| other == name);
            if let Some(name) = field_for(written, &all, is_written) {
                *column = name.into();
            }
        }
        for names in &fields {
            let places = Vec::from_iter(
                (0..self.columns.len()).filter(|&at| names.contains(&self.columns[at].as_str())),
            );
            let name = |at: usize| &self.columns[at];
            if let Some(&at) = places
                .iter()
                .find(|&&a| places.iter().any(|&b| a < b && name(a) == name(b)))
            {
                return Err(self.twice(name(at)));
            }
            self.places.push(places.first().copied());
        }
        // A default would hide that the field has missed its column.
        for (names, _) in fields.iter().zip(&self.places).filter(|(_, place)| place.is_none()) {
            let mut unused = self.columns.iter().filter(|column| !all.contains(&column.as_str()));
            if let Some(column) = unused.find(|column| names.iter().any(|n| are_close(n, column))) {
                return Err(self.misses(names[0], column));
            }
        }
        // Two columns for one field are left for serde to refuse.
        let found = self
            .columns
            .iter()
            .filter(|column| all.contains(&column.as_str()))
            .count();
        let places = self.places.iter().copied().collect::<Option<Vec<_>>>();
        self.order = places
            .filter(|places| places.len() == found)
            .map_or(Order::ByName, Order::Fields);
        self.fields = fields;
        Ok(())
    }

    /// Fails if a field has neither a column nor a default. Serde would make such an `Option` `None`.
    pub(super) fn settle<T: DeserializeOwned>(
        &mut self,
        record: Option<&mut Fields<'_>>,
        dialect: &Dialect,
    ) -> Flow {
        if self.is_in_doubt {
            let is_last_try = record.is_some();
            match probe::gaps::<T>(&self.places, record) {
                Verdict::Lacks(field) => return Err(self.lacks(self.fields[field], dialect)),
                Verdict::AllOptional => self.is_in_doubt = false,
                Verdict::Unknown => self.is_in_doubt = !is_last_try,
            }
            // Were all fields to have defaults, any line at all would pass for a header.
            if self.places.iter().all(Option::is_none) {
                return Err(self.lacks(self.fields[0], dialect));
            }
        }
        Ok(())
    }

    /// The error for a field with these names and no column.
    pub(super) fn lacks(&self, names: &[&str], dialect: &Dialect) -> Error {
        let hint = if self.places.iter().any(Option::is_some) {
            "; if it may be absent, give its field `#[serde(default)]`".into()
        } else {
            hints::for_shape(&self.written, dialect).unwrap_or(hints::FOR_HEADER.into())
        };
        let names = Vec::from_iter(names.iter().map(|name| excerpt(name))).join(" or ");
        let header = excerpt(&dialect.join(&self.written));
        self.fault(format!("the header has no column {names}: {header}{hint}"))
    }

    /// The error for a field whose name is close to that of a column, but does not match it.
    pub(super) fn misses(&self, field: &str, column: &str) -> Error {
        let (field, column) = (excerpt(field), excerpt(column));
        self.fault(format!(
            "the header has no column {field}, but it has {column}; if that is the one, give the \
             field `#[serde(rename = {column})]`, and if not, read it into a field of its own"
        ))
    }

    pub(super) fn twice(&self, name: &str) -> Error {
        self.fault(format!("the header has the column {} twice", excerpt(name)))
    }

    fn fault(&self, why: String) -> Error {
        Error::new(ErrorKind::Record, why).at(Some(self.position.clone()))
    }
}

/// A struct or a map is filled by name. Any other row type is filled by position.
pub(super) struct Named<'n, 'de> {
    pub(super) fields: &'n mut Fields<'de>,
    pub(super) names: &'n mut Names,
}

macro_rules! by_position {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Refusal> {
            self.fields.$method($($argument,)* visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Named<'_, 'de> {
    type Error = Refusal;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        visitor.visit_map(Columns { fields: self.fields, names: self.names.columns.iter() })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        self.names.order = Order::ByName;
        visitor.visit_map(Columns { fields: self.fields, names: self.names.columns.iter() })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        if name == Timestamp::NEWTYPE {
            return self.fields.deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    by_position! {
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_identifier()
        deserialize_ignored_any() deserialize_unit_struct(name: &'static str)
        deserialize_tuple(len: usize) deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

struct Columns<'n, 'de> {
    fields: &'n mut Fields<'de>,
    names: std::slice::Iter<'n, String>,
}

impl<'de> de::MapAccess<'de> for Columns<'_, 'de> {
    type Error = Refusal;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Refusal> {
        match self.names.next() {
            Some(name) => seed.deserialize(StrDeserializer::new(name)).map(Some),
            None if self.fields.is_done => Ok(None),
            None => Err(Reason::TooManyFields.into()),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Refusal> {
        seed.deserialize(&mut *self.fields)
    }
}
