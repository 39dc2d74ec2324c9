//! Finds out facts about a row type that serde has no API for, by running its `Deserialize` on made-up
//! input: which of a struct's names belong to one field, and which fields can do without a column.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Visitor};

use super::Dialect;
use super::notes::{FieldNote, expectations, with_notes};
use super::offer::TrialValue;
use super::record::{CsvRecord, NamedFields};
use super::row::{FieldCursor, FieldError, Reason};
use crate::formats::sample::SampleMaker;

/// The names of each field of `T`, in order, if it is a struct. A field with aliases has several.
pub(super) fn fields<T: DeserializeOwned>() -> Option<Vec<&'static [&'static str]>> {
    let mut names = None;
    let _ = T::deserialize(NameProbe { names: &mut names, question: Question::Names });
    let field = |name| {
        let mut answer = None;
        let question = Question::Field(KeyProbe { name, answer: &mut answer });
        let _ = T::deserialize(NameProbe { names: &mut None, question });
        answer
    };
    Some(names?.chunk_by(|a, b| field(a) == field(b)).collect())
}

/// How a row type that is read as a map takes its values.
pub(super) enum MapKind {
    /// The row type names the type of each value as it asks for it.
    Plain,
    /// Serde copies the values to a buffer first, as for a struct with a flattened field.
    Buffered,
}

/// How `T` reads the value of this key, if it reads a map that can have the key.
pub(super) fn map_kind<T: DeserializeOwned>(key: &str, dialect: &Dialect) -> Option<MapKind> {
    try_key::<T>(key, TrialValue::Marker, dialect)
        .iter()
        .find_map(|note| match note {
            FieldNote::OfferedMarker { was_taken: true } => Some(MapKind::Buffered),
            FieldNote::OfferedMarker { was_taken: false } => Some(MapKind::Plain),
            _ => None,
        })
}

/// Whether this field of `T` is a struct, or an `Option` of one.
pub(super) fn is_struct<T: DeserializeOwned>(field: &str, dialect: &Dialect) -> bool {
    [TrialValue::Marker, TrialValue::MarkerInSome(1)]
        .into_iter()
        .any(|trial| {
            let notes = try_key::<T>(field, trial, dialect);
            expectations(&notes, TrialValue::COLUMN)
                .iter()
                .any(|what| what.starts_with("struct "))
        })
}

/// The notes that `T` causes when it reads a record with just this entry.
fn try_key<T: DeserializeOwned>(
    key: &str,
    trial: TrialValue<'_>,
    dialect: &Dialect,
) -> Vec<FieldNote> {
    CsvRecord::made_of([""], dialect, |record| {
        let (mut kinds, trials) = (Vec::new(), &[(key, trial)]);
        let mut fields = record.fields(&mut kinds);
        let named = NamedFields { fields: &mut fields, columns: &[], trials };
        with_notes(|| T::deserialize(named).is_ok()).1
    })
}

/// Whether a struct can be read though some of its fields have no column.
pub(super) enum Verdict {
    /// Each field without a column has a default.
    AllOptional,
    /// The field of this number has neither a column nor a default.
    Lacks(usize),
    /// The probe ended too early to tell: a field refused its value before the last field without a column.
    Unknown,
}

/// Finds out whether the fields of `T` that have no column have defaults. It offers the fields as a
/// sequence, from `record` or else made up, with gaps where `columns` has `None`. Only in a sequence does
/// serde demand a default for an `Option` too.
pub(super) fn gaps<T: DeserializeOwned>(
    columns: &[Option<usize>],
    record: Option<&mut FieldCursor<'_>>,
) -> Verdict {
    let mut offered = 0;
    let question = Question::Gaps(Gaps { columns, offered: &mut offered, record });
    let Err(refusal) = T::deserialize(NameProbe { names: &mut None, question }) else {
        return Verdict::AllOptional;
    };
    match *refusal.0 {
        Reason::TooShort(field) if columns.get(field) == Some(&None) && field + 1 == offered => {
            Verdict::Lacks(field)
        }
        _ if columns.iter().skip(offered).all(Option::is_some) => Verdict::AllOptional,
        _ => Verdict::Unknown,
    }
}

/// A deserializer that notes a struct's field names, and then puts one question to the struct.
struct NameProbe<'p, 'de> {
    names: &'p mut Option<&'static [&'static str]>,
    question: Question<'p, 'de>,
}

enum Question<'p, 'de> {
    Names,
    Field(KeyProbe<'p>),
    Gaps(Gaps<'p, 'de>),
}

/// The error with which a probe ends the deserialization early.
fn end_probe() -> FieldError {
    FieldError::custom("the probe has its answer")
}

impl<'de> de::Deserializer<'de> for NameProbe<'_, 'de> {
    type Error = FieldError;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, FieldError> {
        *self.names = Some(names);
        match self.question {
            Question::Names => Err(end_probe()),
            Question::Field(key) => visitor.visit_map(key),
            Question::Gaps(gaps) => visitor.visit_seq(gaps),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, FieldError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, FieldError> {
        Err(end_probe())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Finds out which field a name belongs to. Derived code turns a name into an enum with a variant for each
/// field, so the answer is a hash of that enum's discriminant.
struct KeyProbe<'p> {
    name: &'static str,
    answer: &'p mut Option<u64>,
}

impl<'de> de::MapAccess<'de> for KeyProbe<'_> {
    type Error = FieldError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, FieldError> {
        let key = seed.deserialize(StrDeserializer::<FieldError>::new(self.name))?;
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        *self.answer = Some(hasher.hash_one(std::mem::discriminant(&key)));
        Err(end_probe())
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        _seed: S,
    ) -> Result<S::Value, FieldError> {
        Err(end_probe())
    }
}

/// The sequence that [`gaps`] offers.
struct Gaps<'p, 'de> {
    columns: &'p [Option<usize>],
    offered: &'p mut usize,
    record: Option<&'p mut FieldCursor<'de>>,
}

impl<'de> de::SeqAccess<'de> for Gaps<'_, 'de> {
    type Error = FieldError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, FieldError> {
        let column = *self.columns.get(*self.offered).ok_or_else(end_probe)?;
        *self.offered += 1;
        match (column, &mut self.record) {
            (None, _) => Ok(None),
            (Some(column), Some(record)) => {
                let ends = record.ends;
                (record.ends, record.is_done) = (ends.get(column..).unwrap_or_default(), false);
                let value = seed.deserialize(&mut **record);
                record.ends = ends;
                value.map(Some)
            }
            (Some(_), None) => seed
                .deserialize(SampleMaker::default())
                .map(Some)
                .map_err(|_| end_probe()),
        }
    }
}
