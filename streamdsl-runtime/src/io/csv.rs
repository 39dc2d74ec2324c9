//! A CSV file, as users name it and set its options. `formats::csv` does the reading and writing.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Location;
use super::file::{
    FileDecoder, FileOptions, FileSplitReader, FileWriter, FormattedFile, sink_options,
    source_options, time_options,
};
use crate::base::{Site, opaque_debug};
use crate::connector::{IntoSink, IntoSource};
use crate::formats::Sampled;
use crate::formats::csv::{CsvAssembler, CsvEncoder, CsvFormat, Dialect, Quoting, Style};

/// A CSV file of rows `T`, as a source or as a sink. See [`csv`].
#[must_use]
pub struct Csv<T> {
    options: FileOptions,
    separator: u8,
    quoting: Quoting,
    decimal_comma: bool,
    guards_formulas: bool,
    /// Set if the file has a header. The function makes up a sample row, from which a sink learns the
    /// field names before any real row.
    header: Option<fn() -> Option<T>>,
    columns: Option<Vec<String>>,
    rows: PhantomData<fn(T) -> T>,
}

opaque_debug!(Csv<T>);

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

    /// Sets whether fields can be in quotes, as in RFC 4180. For [`csv`], the default is that they can.
    ///
    /// Without quoting, a quote is text like any other, and so are the spaces around a field. A sink
    /// then stops at text that holds a separator or a line end.
    pub fn quoting(self, has_quoting: bool) -> Self {
        Self { quoting: if has_quoting { Quoting::On } else { Quoting::Off }, ..self }
    }

    /// Floats have a decimal comma, as in `35,8`. A float with a point is then bad, since the point may
    /// group thousands.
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

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + 'static> IntoSource for Csv<T> {
    type Item = T;
    type Reader = FileSplitReader;
    type Decoder = FileDecoder<CsvFormat<T>>;

    fn into_source_parts(self) -> (Self::Reader, Self::Decoder) {
        let format = CsvFormat::with_dialect(self.dialect(), self.header.is_some(), self.columns);
        FormattedFile { options: self.options, format }.into_source_parts()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoSink<T> for Csv<T> {
    type Encoder = CsvEncoder;
    type Writer = FileWriter<CsvAssembler>;

    fn into_sink_parts(self, site: Site) -> (CsvEncoder, Self::Writer) {
        let style = Style { dialect: self.dialect(), guards_formulas: self.guards_formulas };
        let assembler = CsvAssembler::new(site, style.clone(), self.header, self.columns);
        (CsvEncoder(style), FileWriter::new(self.options, assembler))
    }
}
