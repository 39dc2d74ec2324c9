//! How the rows of a table with a key are stored, and how an update gets the values that it has left out.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::placeholder;
use super::tape::Tape;
use crate::base::{Data, Error, ErrorKind, Result};
use crate::operators::table::StoredForm;
use crate::time::TimeFormat;

/// A key's new value. Checkpoints store this type, and only ever its first variant.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stored<R> {
    Row(R),
    /// An event, and the index in it of a row that lacks some values.
    Partial(Box<Tape>, usize),
}

/// The [`StoredForm`] of rows `R`.
pub(crate) struct Completing<R> {
    times: TimeFormat,
    skips_bad_records: bool,
    rows: PhantomData<fn() -> R>,
}

impl<R: Data> Completing<R> {
    pub(crate) fn new(times: TimeFormat, skips_bad_records: bool) -> Self {
        Self { times, skips_bad_records, rows: PhantomData }
    }

    #[inline(never)]
    fn fill_in(&self, mut tape: Tape, row: usize, old: Option<&Stored<R>>) -> Result<R, String> {
        if let Some(Stored::Row(old)) = old {
            let old = tape.record(old)?;
            placeholder::complete(&mut tape, row, old);
        }
        tape.cell(row).to_row(&self.times).map_err(|fault| {
            let cause = match (fault.is_incomplete, old) {
                (false, _) => return format!("in `after`: {}", fault.why),
                (true, None) => "no earlier event has given this key a row",
                (true, Some(_)) => "the key's row has no value under that name",
            };
            format!(
                "in `after`: {}, and {cause}. In Postgres, run `ALTER TABLE .. REPLICA IDENTITY FULL`",
                fault.why
            )
        })
    }
}

impl<R: Data> StoredForm<Stored<R>> for Completing<R> {
    type Row = R;

    const LAYOUT: &'static str = "the rows of Debezium's events";

    #[inline(always)]
    fn complete(&self, new: Stored<R>, old: Option<&Stored<R>>) -> Result<Option<Stored<R>>> {
        let Stored::Partial(tape, row) = new else { return Ok(Some(new)) };
        match self.fill_in(*tape, row, old) {
            Ok(row) => Ok(Some(Stored::Row(row))),
            Err(_) if self.skips_bad_records => Ok(None),
            Err(why) => Err(Error::new(ErrorKind::Record, why)),
        }
    }

    #[inline(always)]
    fn row(&self, stored: &Stored<R>) -> Result<R> {
        match stored {
            Stored::Row(row) => Ok(row.clone()),
            Stored::Partial(..) => Err(Error::invalid("a stored row lacks some of its values")),
        }
    }
}
