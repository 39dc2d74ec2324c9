//! Why a job stopped, and where.

use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::base::escaped;

/// Any error from a user's function.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The outcome of anything that can stop a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The failure that stopped a job, with the operator and the input position where they are known.
///
/// Its `Display` form is a whole message for the user, cause included. Control characters in it,
/// as from a file's name or a user's error, are escaped.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    /// Its only control characters are the line ends of `with_line`.
    message: String,
    cause: Option<BoxError>,
    site: Option<Site>,
    /// The record's place in its step, until the engine turns that into a `position`.
    row: Option<u32>,
    position: Option<Position>,
    report: Option<Box<dyn Any + Send + Sync>>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter or the shape of the pipeline is invalid.
    Invalid,
    /// Reading or writing failed.
    Io,
    /// The reader of the output went away, as in `job | head`.
    OutputClosed,
    /// A record could not be decoded or encoded.
    Record,
    /// A user's function returned an error.
    Function,
    /// A user's function panicked, or a sum overflowed.
    Panic,
    /// The job was told to stop, and gave up on work that would have taken too long.
    Stopped,
    /// State cannot be saved, or a checkpoint cannot be restored into this job.
    Checkpoint,
    /// Another process of the job is missing, differs from this one, has failed or was stopped.
    Peer,
    /// The input has ended, and the results lack records that came too late.
    Late,
}

impl Error {
    /// For connectors. Control characters in the message are escaped.
    #[doc(hidden)]
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = escaped(&message.into()).into_owned();
        Self(Box::new(Details {
            kind,
            message,
            cause: None,
            site: None,
            row: None,
            position: None,
            report: None,
        }))
    }

    /// For connectors: a parameter is invalid.
    #[doc(hidden)]
    #[cold]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// Stops a stage. It is never reported, since the failure behind it ranks earlier.
    #[cold]
    pub(crate) fn cancelled() -> Self {
        Self::invalid("cancelled by an earlier failure")
    }

    /// For connectors: `action`, such as "cannot read x", has failed.
    #[doc(hidden)]
    #[cold]
    pub fn io(action: impl fmt::Display, cause: std::io::Error) -> Self {
        let closed = cause.kind() == std::io::ErrorKind::BrokenPipe;
        let kind = if closed { ErrorKind::OutputClosed } else { ErrorKind::Io };
        Self::new(kind, format!("{action}: {cause}")).caused_by(cause.into())
    }

    #[cold]
    pub(crate) fn function(cause: impl Into<BoxError>) -> Self {
        let cause = cause.into();
        Self::new(ErrorKind::Function, cause.to_string()).caused_by(cause)
    }

    /// Says what was being done.
    #[cold]
    pub(crate) fn during(mut self, action: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {}", escaped(&action.to_string()), self.0.message);
        self
    }

    /// Adds a sentence, such as a remedy.
    #[cold]
    pub(crate) fn and(mut self, sentence: impl fmt::Display) -> Self {
        self.0.message = format!("{}. {}", self.0.message, escaped(&sentence.to_string()));
        self
    }

    /// Goes on with the message in a new line. A line end within a message would be escaped.
    #[cold]
    pub(crate) fn with_line(mut self, line: impl fmt::Display) -> Self {
        self.0.message = format!("{}\n{}", self.0.message, escaped(&line.to_string()));
        self
    }

    /// The message with its column alone, for a record that is not in a file.
    pub(crate) fn within_record(self) -> String {
        match self.position().and_then(Position::column) {
            Some(column) => format!("column {column}: {}", self.0.message),
            None => self.0.message,
        }
    }

    fn caused_by(mut self, cause: BoxError) -> Self {
        self.0.cause = Some(cause);
        self
    }

    /// Names the operator, unless one further downstream is named already.
    #[cold]
    pub(crate) fn in_operator(mut self, site: Site) -> Self {
        self.0.site.get_or_insert(site);
        self
    }

    /// For connectors: blames this record of the step, unless the error blames one already. The engine
    /// turns the row into a position.
    #[doc(hidden)]
    #[cold]
    pub fn at_row(mut self, row: u32) -> Self {
        self.0.row.get_or_insert(row);
        self
    }

    /// Replaces its row, if it has one.
    #[cold]
    pub(crate) fn moved_to_row(mut self, row: u32) -> Self {
        self.0.row = self.0.row.and(Some(row));
        self
    }

    /// For connectors: gives the error a position, unless it has one.
    #[doc(hidden)]
    #[cold]
    pub fn at(mut self, position: Option<Position>) -> Self {
        self.0.position = self.0.position.or(position);
        self
    }

    pub(crate) fn row(&self) -> Option<u32> {
        self.0.row
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The input record that was being processed.
    pub fn position(&self) -> Option<&Position> {
        self.0.position.as_ref()
    }

    /// Attaches the job's report, whose type this folder cannot name. `Error::report` gives it back.
    pub(crate) fn with_report(mut self, report: impl Any + Send + Sync) -> Self {
        self.0.report = Some(Box::new(report));
        self
    }

    pub(crate) fn attached_report(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.0.report.as_deref()
    }

    /// The I/O error or the user's error behind this one, to downcast.
    pub fn cause(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.cause.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = &self.0.position {
            write!(f, "{position}: ")?;
        }
        if let Some(site) = &self.0.site {
            write!(f, "{site}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

/// The same as `Display`, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// A place in a job's input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub(crate) input: Arc<str>,
    pub(crate) unit: Unit,
    pub(crate) number: u64,
    pub(crate) column: Option<usize>,
}

/// What the number of a [`Position`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Unit {
    /// The lines of a file, from 1.
    Line,
    /// The records of any other source, from 1.
    Record,
    /// The offsets of a partition.
    Offset,
}

impl Position {
    /// For connectors: the record with this number, in the input of this name.
    #[doc(hidden)]
    pub fn new(input: &Arc<str>, unit: Unit, number: u64) -> Self {
        Self { input: input.clone(), unit, number, column: None }
    }

    /// For connectors: the position so many lines, records or offsets further on.
    #[doc(hidden)]
    pub fn after(&self, rows: u32) -> Self {
        Self { number: self.number + u64::from(rows), ..self.clone() }
    }

    /// The file's path, or a description of the source.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// The line on which the record starts, or the record's number in an iterator, both from 1, or
    /// its offset in a Kafka partition.
    pub fn line(&self) -> u64 {
        self.number
    }

    /// The field at fault, or in JSON the byte. From 1.
    pub fn column(&self) -> Option<usize> {
        self.column
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = match self.unit {
            Unit::Line => "line",
            Unit::Record => "record",
            Unit::Offset => "offset",
        };
        write!(f, "{}, {unit} {}", escaped(&self.input), self.number)?;
        self.column.map_or(Ok(()), |column| write!(f, ", column {column}"))
    }
}

/// An operator, and where the user wrote it.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub(crate) name: &'static str,
    pub(crate) location: &'static Location<'static>,
}

impl Site {
    #[track_caller]
    pub(crate) fn here(name: &'static str) -> Self {
        Self { name, location: Location::caller() }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}:{}", self.name, self.location.file(), self.location.line())
    }
}

/// The start of a user's text, quoted and escaped for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}
