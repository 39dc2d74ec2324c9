//! CSV in and out.
//!
//! On any worker, `reader` has `index` find the fields of a plain chunk. One that is not plain is
//! rewritten by `compact`, or failing that by `unquote`. Then `records` has `columns` parse the
//! fields a column at a time, and `parsed` hand them to serde. Any record that this cannot do goes
//! through `record` and `row`, which define the format. For a row type that hides its fields' types,
//! `buffered` finds them out.
//!
//! On the way out, `line` encodes a row, `shape` finds the field behind each of its cells, and
//! `placement` gives each field its column.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub(crate) mod bits;
mod buffered;
mod columns;
mod compact;
mod header;
mod hints;
mod index;
mod line;
#[cfg(feature = "kafka")]
mod message;
mod notes;
pub(crate) mod number;
mod offer;
mod own_names;
mod parsed;
mod placement;
mod probe;
mod reader;
mod record;
mod records;
mod row;
mod sample;
mod shape;
mod unquote;
mod writer;

use std::marker::PhantomData;
use std::str::FromStr;

#[cfg(feature = "kafka")]
pub(crate) use self::message::{MessageReader, MessageWriter};
use self::sample::Sampled;
use crate::base::opaque_debug;
use crate::io::Location;
use crate::io::file::{FileOptions, sink_options, source_options, time_options};
use crate::time::TimeFormat;

/// Every buffer of fields starts with this many bytes of padding, so that a number can be loaded
/// as whole words that end where it ends.
pub(crate) const PAD: usize = 16;

/// A CSV file of rows `T`, as a source or as a sink. See [`csv`].
#[must_use]
pub struct Csv<T> {
    options: FileOptions,
    separator: u8,
    quoting: Quoting,
    decimal_comma: bool,
    guards_formulas: bool,
    /// If there is a header, makes up a row that shows what is in it.
    header: Option<fn() -> Option<T>>,
    columns: Option<Vec<String>>,
    rows: PhantomData<fn(T) -> T>,
}

opaque_debug!(Csv<T>);

/// How a file spells its fields.
#[derive(Clone)]
struct Dialect {
    separator: u8,
    quoting: Quoting,
    decimal_comma: bool,
    times: TimeFormat,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    /// As in RFC 4180. Spaces outside the quotes are not part of a field.
    On,
    /// A field is exactly the text between its separators.
    Off,
    /// As `Off`, for a TSV file. Spreadsheets do quote those, so a field that looks quoted is an error.
    Unstated,
}

impl Quoting {
    /// Whether this field might be a quoted one, and the user has not said if the file has such.
    fn is_in_doubt_of(self, field: &[u8]) -> bool {
        let is_doubled = |run: &[u8]| run[0] != b'"' || run.len().is_multiple_of(2);
        self == Self::Unstated
            && matches!(field, [b'"', inside @ .., b'"'] if inside.chunk_by(u8::eq).all(is_doubled))
    }
}

/// A CSV file, or with `"-"` standard input or output. It has no header unless it is given one.
///
/// As a source, it fills the fields of `T` by position, and a row that has too few or too many is
/// bad. An empty field is `None`. Blank lines and the spaces around an unquoted field are ignored,
/// and so is a row of nothing but separators, unless it can be a `T`.
///
/// As a sink, it replaces the file. Nested structs and tuples become further columns. A field keeps
/// the column that it had in the first row, and one that has no column stops the job.
pub fn csv<T>(location: impl Into<Location>) -> Csv<T> {
    Csv {
        options: FileOptions::new(location.into()),
        separator: b',',
        quoting: Quoting::On,
        decimal_comma: false,
        guards_formulas: false,
        header: None,
        columns: None,
        rows: PhantomData,
    }
}

/// A [`csv`] file whose separator is a tab, and whose fields are exactly the text between the tabs.
///
/// TSV has no quoting, but spreadsheets add it. So a field that is wholly in quotes stops the job,
/// until [`quoting`](Csv::quoting) says whether they are part of the text.
pub fn tsv<T>(location: impl Into<Location>) -> Csv<T> {
    Csv { quoting: Quoting::Unstated, separator: b'\t', ..csv(location) }
}

impl<T> Csv<T> {
    /// The first line names the columns.
    ///
    /// A source finds a struct's fields by name, in any order and letter case and however the words
    /// are joined, and ignores other columns. Only a field with `#[serde(default)]` may lack a column.
    ///
    /// A sink writes the field names. It needs `T` to be `Deserialize` too, which is the only way
    /// to learn them without a row. If the type cannot tell them, as a map cannot, they are those of
    /// the first row.
    pub fn header(self) -> Self
    where
        T: Sampled,
    {
        Self { header: Some(T::sample), ..self }
    }

    /// Names the columns.
    ///
    /// A sink writes these names as its header. A field's own name gets that field, in any order,
    /// and so does a nested field's path, such as `from.lat`.
    /// Any other name relabels the field in its place. A name may also be that of a field which only
    /// some rows have, as in a map or an enum. Every field must get a column.
    ///
    /// A source uses these names in place of the file's header, if it has one. It refuses a name that
    /// the header has in another place.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Fields are separated by this, such as `';'` or `'|'`. It must be ASCII, and not a letter, a
    /// digit, a space, a line end or one of `"+-.`.
    pub fn separator(mut self, separator: char) -> Self {
        let is_fit = |byte: &u8| {
            byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b" \r\n\"+-.".contains(byte)
        };
        let byte = u8::try_from(separator).ok().filter(is_fit);
        let byte = byte.ok_or_else(|| format!("{separator:?} cannot be a separator"));
        self.separator = self.options.accept(byte).unwrap_or(b',');
        if self.quoting == Quoting::Unstated && self.separator != b'\t' {
            self.quoting = Quoting::On;
        }
        self
    }

    /// Whether fields can be in quotes, as in RFC 4180. Those of [`csv`] can, unless this says not.
    ///
    /// Without quoting, a quote is text like any other, and so are the spaces around a field. A sink
    /// then stops at text that holds a separator or a line end.
    pub fn quoting(self, has_quoting: bool) -> Self {
        Self { quoting: if has_quoting { Quoting::On } else { Quoting::Off }, ..self }
    }

    /// Floats are written as in `35,8`. One with a point is then bad, since that may group thousands.
    pub fn decimal_comma(self) -> Self {
        Self { decimal_comma: true, ..self }
    }

    /// For a sink: puts an apostrophe before text that a spreadsheet would run as a formula, which
    /// is text that starts with `=`, `+`, `-`, `@`, a tab or a line end. Numbers are left alone.
    pub fn guard_formulas(mut self) -> Self {
        self.options.for_sink = Some("guard_formulas");
        Self { guards_formulas: true, ..self }
    }

    source_options!();
    time_options!();
    sink_options!();

    fn dialect(&self) -> Dialect {
        let Self { separator, quoting, decimal_comma, .. } = *self;
        Dialect { separator, quoting, decimal_comma, times: self.options.times.clone() }
    }
}

impl Dialect {
    fn name(&self) -> &'static str {
        if self.separator == b'\t' { "tsv" } else { "csv" }
    }

    /// For a message.
    fn join(&self, fields: &[String]) -> String {
        fields.join(char::from(self.separator).encode_utf8(&mut [0; 4]))
    }

    #[cfg(target_arch = "x86_64")]
    fn decimal_mark(&self) -> u8 {
        if self.decimal_comma { b',' } else { b'.' }
    }

    fn float<N: FromStr>(&self, field: &str) -> Option<N> {
        match self.decimal_comma {
            false => field.parse().ok(),
            true if field.contains('.') => None,
            true => field.replace(',', ".").parse().ok(),
        }
    }
}
