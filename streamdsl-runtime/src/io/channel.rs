//! The standard library's bounded channel as a sink. Its receiver is a source, as any iterator is.

use std::sync::mpsc::SyncSender;

use crate::base::{Error, ErrorKind, Result, Site};
use crate::connector::{IntoSink, Recovery, Rows, WriteContext, Writer};

/// A full channel holds the job back. If the receiver goes, the job ends with
/// [`ErrorKind::OutputClosed`].
#[diagnostic::do_not_recommend]
impl<T: Send + 'static> IntoSink<T> for SyncSender<T> {
    type Encoder = Rows;
    type Writer = Self;

    fn into_sink_parts(self, _site: Site) -> (Rows, Self) {
        (Rows, self)
    }
}

impl<T: Send> Writer<Vec<(u32, T)>> for SyncSender<T> {
    type Pending = ();

    fn describe(&self) -> String {
        "a channel".into()
    }

    fn recovery(&self) -> Recovery {
        Recovery::Forgets("handle each row in `for_each` or in a `Sink` of your own")
    }

    fn write(&mut self, batch: &mut Vec<(u32, T)>, mut context: WriteContext<'_>) -> Result<()> {
        let closed = || Error::new(ErrorKind::OutputClosed, "the channel's receiver has gone");
        context.each_row(batch, |row, value| self.send(value).map_err(|_| closed().at_row(row)))
    }
}
