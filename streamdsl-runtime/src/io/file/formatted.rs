//! Pairs the file transport with any format from `formats`, as a source or a sink.

use super::{
    FileDecoder, FileOptions, FileSplitReader, FileWriter, Location, sink_options, source_options,
};
use crate::base::{Site, opaque_debug};
use crate::connector::{IntoSink, IntoSource};
use crate::formats::{Format, LineAssembler, LineEncoder, ReadFormat, WriteFormat};

/// A file in the format `F`. It is a source if `F` can be read, and a sink if `F` can be written.
#[doc(hidden)]
#[must_use]
pub struct FormattedFile<F> {
    pub(crate) options: FileOptions,
    pub(crate) format: F,
}

opaque_debug!(FormattedFile<F>);

impl<F: Format> FormattedFile<F> {
    /// The file or files at `location`, with the default options.
    pub fn new(location: impl Into<Location>, format: F) -> Self {
        Self { options: FileOptions::new(location.into()), format }
    }

    source_options!();
    sink_options!();

    /// The parts of a sink that writes a line for each row.
    pub(crate) fn into_line_sink(self) -> (LineEncoder<F>, FileWriter<LineAssembler>) {
        let writer = FileWriter::new(self.options, LineAssembler(self.format.name()));
        (LineEncoder(self.format), writer)
    }
}

#[diagnostic::do_not_recommend]
impl<F: ReadFormat<Item: 'static>> IntoSource for FormattedFile<F> {
    type Item = F::Item;
    type Reader = FileSplitReader;
    type Decoder = FileDecoder<F>;

    fn into_source_parts(self) -> (FileSplitReader, FileDecoder<F>) {
        let reader = FileSplitReader::new(self.format.name(), self.options, self.format.framing());
        (reader, FileDecoder(self.format))
    }
}

#[diagnostic::do_not_recommend]
impl<T, F: WriteFormat<T>> IntoSink<T> for FormattedFile<F> {
    type Encoder = LineEncoder<F>;
    type Writer = FileWriter<LineAssembler>;

    fn into_sink_parts(self, _site: Site) -> (Self::Encoder, Self::Writer) {
        self.into_line_sink()
    }
}
