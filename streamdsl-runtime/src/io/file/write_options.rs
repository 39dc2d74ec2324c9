//! The settings of a file sink in any format, and the methods that set them.

use super::bytes::Compression;
use super::location::LocationKind;
use super::output::{Rolling, packing_of};
use super::{FileOptions, Location};
use crate::base::{Error, Result};
use crate::checkpoint::Facts;
use crate::formats::Packing;
use crate::time::{IntoSpan, Span};

/// How rows become files.
#[derive(Clone, Default)]
pub(crate) struct WriteOptions {
    pub(crate) rolling: Rolling,
    /// The names of the levels of folders, outermost first.
    pub(super) partitions: Vec<String>,
}

impl WriteOptions {
    /// Whether the sink writes a series of parts, and not one file.
    pub(super) fn has_parts(&self) -> bool {
        let Rolling { size, every, idle } = self.rolling;
        size.is_some() || every.is_some() || idle.is_some() || !self.partitions.is_empty()
    }
}

impl FileOptions {
    /// Takes the argument of `method`, which rolls parts by the clock.
    pub(crate) fn time_of_part(
        &mut self,
        method: &'static str,
        span: impl IntoSpan,
    ) -> Option<Span> {
        self.for_sink = Some(method);
        self.accept(
            span.into_parameter()
                .any("time of a part")
                .map_err(|why| why.to_string()),
        )
    }

    /// Checks a sink's options, and gives the packing of its blocks, if it has blocks. `of_format` is the
    /// format's own.
    pub(super) fn sink_packing(&self, of_format: Option<Packing>) -> Result<Option<Packing>> {
        self.check_sink()?;
        let Rolling { size, every, idle } = self.writing.rolling;
        let is_empty = |span: Option<Span>| span.is_some_and(|span| span <= Span::ZERO);
        let packing = match (&self.location.0, compression_of(&self.location)) {
            _ if size == Some(0) || is_empty(every) || is_empty(idle) => {
                Err("the size or interval of its parts must be above zero".into())
            }
            (LocationKind::Glob(_), _) => Err("a glob is only for a source".into()),
            (LocationKind::Standard, _) if self.writing.has_parts() => {
                Err("only a file can be rolled or partitioned".into())
            }
            (kind, _)
                if kind.is_stream()
                    && of_format.as_ref().is_some_and(|it| it.sealing.is_some()) =>
            {
                Err("this format needs a regular file".into())
            }
            (_, None) => Ok(of_format),
            (_, Some(_)) if of_format.is_some() => {
                Err("the name is that of a compressed file, but the format has a `codec` for that"
                    .into())
            }
            (_, Some(compression)) => packing_of(compression).map(Some),
        };
        packing.map_err(|why| Error::invalid(format!("cannot write to {}: {why}", self.location)))
    }

    /// What must stay the same for a sink's files to be of one kind.
    pub(super) fn sink_facts(&self) -> Facts {
        let mut facts = Facts::from_iter(self.times.facts());
        if let Some(compression) = compression_of(&self.location) {
            facts.insert("compression".into(), compression.name().into());
        }
        if !self.writing.partitions.is_empty() {
            facts.insert("partitioning".into(), self.writing.partitions.join("/"));
        }
        facts
    }
}

fn compression_of(location: &Location) -> Option<Compression> {
    let LocationKind::File(path) = &location.0 else { return None };
    Compression::of(path)
}

/// Defines the methods that roll a sink's parts, on a type with a method `file_options`.
macro_rules! roll_options {
    () => {
        /// For a sink: writes parts of at most so many bytes before compression, unless one row is longer.
        /// Those of `out.csv` are `out-000001.csv` and so on, each with the header if there is one.
        ///
        /// A part appears only once it is finished, and with checkpoints only once a checkpoint holds it.
        /// The job does not start if parts of that name exist.
        pub fn roll_by_size(mut self, bytes: u64) -> Self {
            let options = self.file_options();
            options.for_sink = Some("roll_by_size");
            options.writing.rolling.size = Some(bytes);
            self
        }

        /// For a sink: finishes each part this long after its first row, by the job's clock. Parts are
        /// as for `roll_by_size`.
        pub fn roll_every(mut self, interval: impl crate::time::IntoSpan) -> Self {
            let options = self.file_options();
            options.writing.rolling.every = options.time_of_part("roll_every", interval);
            self
        }

        /// For a sink: finishes a part that has had no row for this long, by the job's clock. Parts are as
        /// for `roll_by_size`.
        ///
        /// If the job's input may not end and there is no `roll_every`, the default is a minute.
        pub fn roll_when_idle(mut self, pause: impl crate::time::IntoSpan) -> Self {
            let options = self.file_options();
            options.writing.rolling.idle = options.time_of_part("roll_when_idle", pause);
            self
        }
    };
}

/// Defines a sink's builder methods, on a type with a field `options: FileOptions`. Those for partitions
/// are in `partition::builder`.
macro_rules! sink_options {
    () => {
        crate::io::file::roll_options!();

        pub(crate) fn file_options(&mut self) -> &mut crate::io::file::FileOptions {
            &mut self.options
        }
    };
}

pub(crate) use {roll_options, sink_options};
