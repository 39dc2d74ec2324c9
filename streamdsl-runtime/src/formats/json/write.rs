//! Writes a row as JSON, unless a value of it would be lost.

use std::io;

use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter};

use crate::base::excerpt;
use crate::cells::{Cell, Cells, walk};
use crate::time::TimeFormat;

/// Appends `row` to `out`. If that fails, `out` is left as it was.
#[inline]
pub(crate) fn write<T: Serialize>(
    row: &T,
    times: &TimeFormat,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    let (start, mut has_null) = (out.len(), false);
    let mut writer = serde_json::Serializer::with_formatter(&mut *out, NotesNull(&mut has_null));
    let written = times
        .lend(|| row.serialize(&mut writer))
        .map_err(|why| why.to_string());
    // `serde_json` writes a float that is not finite as `null`, so only rows with a `null` are searched.
    written
        .and_then(|()| if has_null { check_finite(row) } else { Ok(()) })
        .inspect_err(|_| out.truncate(start))
}

/// A compact formatter that sets its flag when it writes a `null`.
struct NotesNull<'f>(&'f mut bool);

impl Formatter for NotesNull<'_> {
    #[inline]
    fn write_null<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        *self.0 = true;
        CompactFormatter.write_null(writer)
    }
}

fn check_finite(row: &impl Serialize) -> Result<(), String> {
    let mut search = FloatSearch::default();
    walk(row, &mut search).map_err(|why| why.to_string())?;
    let Some(number) = search.found else { return Ok(()) };
    // Names are copied only now, when the job is about to fail.
    let mut search = FloatSearch { name: Some(String::new()), ..FloatSearch::default() };
    walk(row, &mut search).map_err(|why| why.to_string())?;
    let name = search.name.filter(|name| !name.is_empty());
    let place = name
        .map(|name| format!(", as {} is", excerpt(&name)))
        .unwrap_or_default();
    Err(format!(
        "a JSON number cannot be {number}{place}; to write `null` for it, make it an `Option` with \
         `x.is_finite().then_some(x)`"
    ))
}

/// A walk over a row that looks for a NaN or an infinity.
#[derive(Default)]
struct FloatSearch {
    /// The first float that is not finite.
    found: Option<f64>,
    /// The last field name before that float, or `None` if names are not wanted.
    name: Option<String>,
}

impl Cells for FloatSearch {
    fn cell(&mut self, cell: Cell<'_>) {
        let number = match cell {
            Cell::F32(number) => number.into(),
            Cell::F64(number) => number,
            _ => return,
        };
        self.found = self.found.or(Some(number).filter(|number| !number.is_finite()));
    }

    fn name(&mut self, name: &str) {
        if let (None, Some(last)) = (self.found, &mut self.name) {
            name.clone_into(last);
        }
    }

    fn key(&mut self, key: Cell<'_>) {
        if let Cell::Text(name) = key {
            self.name(name);
        }
    }
}
