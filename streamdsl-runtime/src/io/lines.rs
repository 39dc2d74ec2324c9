//! A file as its lines.

use serde::Serialize;

use super::file::{
    FileBlock, FileOptions, FileReader, Format, Framing, LineWriter, Rejects, sink_options,
    source_options,
};
use super::{IntoSink, IntoSource, Location};
use crate::base::{Result, Site, opaque_debug};
use crate::formats::print::ExactLine;

/// A text file, as a source of its lines or as a sink. See [`lines`].
#[must_use]
pub struct Lines {
    options: FileOptions,
}

opaque_debug!(Lines);

/// The lines of a file, or with `"-"` of standard input, as `String`s without their line ends.
///
/// A blank line is a record too. A line is bad if it is not UTF-8, or if it starts with a NUL or,
/// inside the file, with a byte order mark.
///
/// As a sink, it replaces the file, and writes each row as [`print`](crate::builder::Stream::print)
/// would, but with no escapes. A row that holds a newline or a carriage return stops the job.
pub fn lines(location: impl Into<Location>) -> Lines {
    Lines { options: FileOptions::new(location.into()) }
}

impl Lines {
    source_options!();
    sink_options!();
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoSink<T> for Lines {
    type Encoder = ExactLine;
    type Writer = LineWriter;

    fn split(self, _site: Site) -> (ExactLine, LineWriter) {
        (ExactLine, LineWriter::new("lines", self.options))
    }
}

#[diagnostic::do_not_recommend]
impl IntoSource for Lines {
    type Item = String;
    type Reader = FileReader<LineFormat>;

    fn into_reader(self) -> Self::Reader {
        FileReader::new("lines", self.options, Framing::LINES, LineFormat)
    }
}

pub struct LineFormat;

impl Format for LineFormat {
    type Item = String;
    type Scratch = ();

    #[inline(always)]
    fn decode(
        &self,
        part: &FileBlock,
        _scratch: &mut (),
        rejects: &mut Rejects,
        mut emit: impl FnMut(u32, String) -> Result<()>,
    ) -> Result<()> {
        for (row, line) in (0..).zip(part.block.texts()) {
            match line {
                Ok(line) => emit(row, line.into())?,
                Err(why) => rejects.add(&part.origin, row, None, why)?,
            }
        }
        Ok(())
    }
}
