//! CSV in and out.
//!
//! On any worker, `decoder` has `index` find the fields of a plain chunk. One that is not plain is
//! rewritten by `compact`, or failing that by `unquote`. Then `records` has `columns` parse the
//! fields a column at a time, and `parsed` hand them to serde. Any record that this cannot do goes
//! through `record` and `row`, which define the format. For a row type that hides its fields' types,
//! `buffered` finds them out.
//!
//! On the way out, `encoder` has `line` encode a row on any worker. For the `assembler`, which sees the
//! rows in order, `shape` finds the field behind each of a row's cells, and `placement` gives each field
//! its column. `format` puts all this behind the traits that transports use.

mod assembler;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod buffered;
mod columns;
mod compact;
mod decoder;
mod encoder;
mod format;
mod header;
mod hints;
mod index;
mod line;
mod notes;
pub(crate) mod number;
mod offer;
mod own_names;
mod parsed;
mod placement;
mod probe;
mod record;
mod records;
mod row;
mod shape;
mod unquote;

use std::str::FromStr;

pub(crate) use self::assembler::CsvAssembler;
pub(crate) use self::encoder::CsvEncoder;
pub use self::format::{CsvFormat, CsvRecordReader};
pub(crate) use self::line::Style;
use super::PAD;
use crate::time::TimeFormat;

/// How a file spells its fields.
#[derive(Clone)]
pub(crate) struct Dialect {
    pub(crate) separator: u8,
    pub(crate) quoting: Quoting,
    pub(crate) decimal_comma: bool,
    pub(crate) times: TimeFormat,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quoting {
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

impl Dialect {
    /// Commas and quotes, as in RFC 4180.
    fn standard(times: TimeFormat) -> Self {
        Self { separator: b',', quoting: Quoting::On, decimal_comma: false, times }
    }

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
