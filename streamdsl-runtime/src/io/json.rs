//! A JSON document, as users name it and set its options. `formats::json` does the reading.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::Location;
use super::file::{
    FileDecoder, FileOptions, FileSplitReader, FormattedFile, source_options, time_options,
};
use crate::base::opaque_debug;
use crate::connector::IntoSource;
use crate::formats::JsonFormat;
use crate::formats::json::Layout;

/// A JSON document of records `T`, as a source. See [`json`].
#[must_use]
pub struct Json<T> {
    pub(crate) options: FileOptions,
    layout: Layout,
    skips_nulls: bool,
    records: PhantomData<fn() -> T>,
}

opaque_debug!(Json<T>);

/// A file of JSON in any layout, or with `"-"` standard input. It is only a source.
///
/// Each value at the top of the file is a record, however it is indented. For records that are the
/// items of an array, add [`array`](Json::array) or [`array_at`](Json::array_at). Only one record at
/// a time need fit in memory.
///
/// A record is read as a line of [`jsonl`](super::jsonl()) is, and its position is its number. A fault
/// between the records, such as a missing comma or an early end, always stops the job.
pub fn json<T>(location: impl Into<Location>) -> Json<T> {
    let options = FileOptions::new(location.into());
    Json { options, layout: Layout::Values, skips_nulls: false, records: PhantomData }
}

impl<T> Json<T> {
    /// The file is an array, or several, and the records are its items.
    pub fn array(self) -> Self {
        Self { layout: Layout::Array(Vec::new()), ..self }
    }

    /// The records are the items of the array at this path, in each value at the top of the file. All
    /// else is passed over. A value that lacks the array stops the job.
    ///
    /// The path has keys, or indices from 0, with dots between them: `"data.items"`. If it starts with
    /// a slash, it is a JSON Pointer, whose keys can hold dots: `"/data/v1.2"`.
    pub fn array_at(self, path: impl AsRef<str>) -> Self {
        Self { layout: Layout::array_at(path.as_ref()), ..self }
    }

    /// Passes over each record that is `null`.
    pub fn skip_nulls(self) -> Self {
        Self { skips_nulls: true, ..self }
    }

    source_options!();
    time_options!();
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + 'static> IntoSource for Json<T> {
    type Item = T;
    type Reader = FileSplitReader;
    type Decoder = FileDecoder<JsonFormat<T>>;

    fn into_source_parts(self) -> (Self::Reader, Self::Decoder) {
        let Self { mut options, layout, skips_nulls, .. } = self;
        let title_lines = options.take_title_lines();
        let place = match &layout {
            Layout::Values => "the values at the top".into(),
            Layout::Array(path) => format!("the items of the array at {path:?}"),
        };
        options.facts.insert("place of records".into(), place);
        let format = JsonFormat::new(options.times.clone())
            .skipping_nulls(skips_nulls)
            .in_document(layout, title_lines);
        FormattedFile { options, format }.into_source_parts()
    }
}
