//! The settings that formats share, and the methods that set them.

use std::time::Duration;

use super::Location;
use super::holding::Holding;
use super::order::FileOrder;
use super::text::Encoding;
use super::write_options::WriteOptions;
use crate::base::{Error, Result};
use crate::checkpoint::Facts;
use crate::connector::Boundedness;
use crate::formats::RecordStart;
use crate::time::{Parameter, TimeFormat};

/// The upper limit of `max_record_size`, since offsets within a block are 32 bits wide.
const LARGEST_RECORD: usize = 1 << 30;

/// The options of a file. A builder can become a source or a sink, so this has the options of both.
pub(crate) struct FileOptions {
    pub(super) location: Location,
    pub(crate) times: TimeFormat,
    pub(crate) reading: ReadOptions,
    pub(crate) holding: Holding,
    /// What else of the format decides what a source's position means. A restore compares it.
    pub(crate) facts: Facts,
    pub(crate) skips_bad_records: bool,
    pub(crate) writing: WriteOptions,
    /// The last source-only method that was called. A sink is refused with its name.
    pub(crate) for_source: Option<&'static str>,
    /// The last sink-only method that was called. A source is refused with its name.
    pub(crate) for_sink: Option<&'static str>,
    /// What is wrong with the first bad argument to a builder method.
    bad_argument: Option<String>,
}

/// Which files are read when, and how their bytes become lines.
#[derive(Clone, Copy)]
pub(crate) struct ReadOptions {
    pub(crate) follows: bool,
    /// Whether the source stops at the present end of its files, for a later run to go on from there.
    pub(crate) expects_more: bool,
    pub(crate) order: FileOrder,
    /// For how long a file of a glob or a folder must be unchanged before it is read.
    pub(crate) quiet_for: Option<Duration>,
    pub(crate) has_watermark_per_file: bool,
    /// For how long such a watermark waits for a log that is silent.
    pub(crate) idle_after: Option<Duration>,
    pub(crate) skip_lines: u64,
    pub(super) encoding: Encoding,
    pub(super) max_record: usize,
}

impl ReadOptions {
    /// Whether the source waits at the end of its files.
    pub(super) fn waits(self) -> bool {
        self.follows && !self.expects_more
    }

    /// Whether the files may get more than they have now, in this run or before the next.
    pub(super) fn is_open_ended(self) -> bool {
        self.follows || self.expects_more
    }
}

impl FileOptions {
    pub(crate) fn new(location: Location) -> Self {
        let encoding = Encoding::default();
        Self {
            location,
            times: TimeFormat::default(),
            reading: ReadOptions {
                follows: false,
                expects_more: false,
                order: FileOrder::ByName,
                quiet_for: None,
                has_watermark_per_file: false,
                idle_after: None,
                skip_lines: 0,
                encoding,
                max_record: 16 << 20,
            },
            holding: Holding::default(),
            facts: Facts::new(),
            skips_bad_records: false,
            writing: WriteOptions::default(),
            for_source: None,
            for_sink: None,
            bad_argument: None,
        }
    }

    /// Gives a good argument back. A bad one's error is kept until the job is run, as builders cannot
    /// fail.
    pub(crate) fn accept<V>(&mut self, argument: Result<V, String>) -> Option<V> {
        argument.map_err(|why| self.bad_argument.get_or_insert(why)).ok()
    }

    /// For a JSON document. The transport sees a line for each record, so the format must skip the file's own
    /// lines.
    #[cfg(feature = "json")]
    pub(crate) fn take_title_lines(&mut self) -> u64 {
        if self.holding.footer_lines > 0 {
            self.accept::<()>(Err("a JSON document has no footer; remove `skip_footer`".into()));
        }
        std::mem::take(&mut self.reading.skip_lines)
    }

    pub(crate) fn set_encoding(&mut self, label: &str) {
        self.reading.encoding = self.accept(Encoding::named(label)).unwrap_or_default();
    }

    pub(crate) fn set_oldest_first(&mut self) {
        (self.for_source, self.reading.order) = (Some("oldest_first"), FileOrder::OldestFirst);
    }

    pub(crate) fn set_quiet_for(&mut self, time: Parameter) {
        let time = time.positive("time of `quiet_for`").map_err(|why| why.to_string());
        self.reading.quiet_for = self.accept(time).map(|time| time.as_duration());
    }

    pub(crate) fn set_multiline(&mut self, first_line: &str) {
        self.holding.record_start = self.accept(RecordStart::new(first_line));
    }

    /// `method` is the name under which users set the limit.
    pub(crate) fn set_max_record(&mut self, method: &str, bytes: usize) {
        self.reading.max_record = bytes;
        if !(1..=LARGEST_RECORD).contains(&bytes) {
            let why = format!("`{method}` must be from 1 byte to 1 GiB, but is {bytes}");
            self.bad_argument.get_or_insert(why);
        }
    }

    #[cfg(any(feature = "avro", feature = "parquet"))]
    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    /// Whether a source with these options ends.
    pub(super) fn boundedness(&self) -> Boundedness {
        match &self.location.0 {
            location if location.is_stream() => Boundedness::Unknown,
            _ if self.reading.follows => Boundedness::Endless,
            _ => Boundedness::Bounded,
        }
    }

    /// The options that all processes which divide a source must agree on.
    pub(super) fn shared_by_processes(&self) -> Vec<(&'static str, String)> {
        let Self { times, reading, skips_bad_records, .. } = self;
        vec![
            ("time options", format!("{times:?}")),
            ("skip_lines", reading.skip_lines.to_string()),
            ("max_record_size", reading.max_record.to_string()),
            ("skip_footer", self.holding.footer_lines.to_string()),
            ("order of files", format!("{:?}", reading.order)),
            ("follow", reading.follows.to_string()),
            ("skip_bad_records", skips_bad_records.to_string()),
        ]
    }

    pub(super) fn check_source(&self) -> Result<()> {
        if self.reading.quiet_for.is_some()
            && !(self.reading.is_open_ended() && self.location.is_many())
        {
            let why = "`quiet_for` needs a glob or a folder, with `follow()` or `--stop-at-end`";
            return Err(Error::invalid(format!("{}: {why}", self.location)));
        }
        self.check(self.for_sink, "sink", self.times.check_for_source())
    }

    pub(super) fn check_sink(&self) -> Result<()> {
        self.check(self.for_source, "source", self.times.check_for_sink())
    }

    fn check(&self, misplaced: Option<&str>, role: &str, times: Result<(), String>) -> Result<()> {
        self.location.check()?;
        let misplaced = misplaced.map(|method| format!("`{method}` is only for a {role}"));
        let why = misplaced.or_else(|| self.bad_argument.clone()).or(times.err());
        why.map_or(Ok(()), |why| Err(Error::invalid(format!("{}: {why}", self.location))))
    }
}

/// Defines a source's builder methods, on a type with a field `options: FileOptions`.
macro_rules! source_options {
    () => {
        /// For a source: waits for more, and never ends. A file is followed as it grows and through its
        /// rotations, as by `tail -F`. A glob or a folder is watched for new files, and for new lines in
        /// old ones. The manual's `docs/following.md` has the details.
        pub fn follow(mut self) -> Self {
            self.options.for_source = Some("follow");
            self.options.reading.follows = true;
            self
        }

        /// For a followed glob or folder: a file is read only once it has been unchanged for this long.
        /// Use it if files are written in place, and not renamed once they are whole.
        pub fn quiet_for(mut self, time: impl crate::time::IntoSpan) -> Self {
            self.options.for_source = Some("quiet_for");
            self.options.set_quiet_for(time.into_parameter());
            self
        }

        /// For a glob or a folder: reads the files side by side, and gives each its own watermark, as a
        /// Kafka partition has. Records then need only be in order within their file.
        pub fn watermark_per_file(mut self) -> Self {
            self.options.for_source = Some("watermark_per_file");
            self.options.reading.has_watermark_per_file = true;
            self
        }

        /// For a glob or a folder: reads the files in the order in which they were last written, and not
        /// in that of their names. So `app.log.2` comes before `app.log.1` and `app.log`.
        pub fn oldest_first(mut self) -> Self {
            self.options.set_oldest_first();
            self
        }

        /// For a source: the text is in this encoding, such as `"windows-1252"`, `"shift_jis"` or
        /// `"utf-16le"`. The labels are those of the WHATWG Encoding Standard.
        ///
        /// The default is UTF-8. A byte order mark overrides either.
        pub fn encoding(mut self, label: &str) -> Self {
            self.options.for_source = Some("encoding");
            self.options.set_encoding(label);
            self
        }

        /// For a source: passes over so many lines at the start of each file, such as a title.
        pub fn skip_lines(mut self, lines: u64) -> Self {
            self.options.for_source = Some("skip_lines");
            self.options.reading.skip_lines = lines;
            self
        }

        /// For a source: passes over so many lines at the end of each file, such as a total. Blank lines
        /// do not count.
        pub fn skip_footer(mut self, lines: u64) -> Self {
            self.options.for_source = Some("skip_footer");
            self.options.holding.footer_lines = lines;
            self
        }

        /// For a source: a longer record stops the job, even if bad records are skipped. The default
        /// is 16 MiB, and the most is 1 GiB.
        pub fn max_record_size(mut self, bytes: usize) -> Self {
            self.options.for_source = Some("max_record_size");
            self.options.set_max_record("max_record_size", bytes);
            self
        }

        /// For a source: a record that cannot be decoded is counted in the
        /// [`Report`](crate::Report), and the job goes on. To keep such records, use
        /// [`with_bad_records`](crate::builder::Stream::with_bad_records).
        pub fn skip_bad_records(mut self) -> Self {
            self.options.for_source = Some("skip_bad_records");
            self.options.skips_bad_records = true;
            self
        }
    };
}

/// Defines `multiline`, on the builder of a format that `MAY_SPAN_LINES`.
macro_rules! multiline_option {
    () => {
        /// For a source: a record starts at each line whose beginning matches this regular expression,
        /// such as `r"\d{4}-\d\d-\d\d "`. Any other line belongs to the record before it, as those of
        /// a stack trace do. This needs the Cargo feature `regex`.
        pub fn multiline(mut self, first_line: &str) -> Self {
            self.options.for_source = Some("multiline");
            self.options.set_multiline(first_line);
            self
        }
    };
}

pub(crate) use {multiline_option, source_options};
