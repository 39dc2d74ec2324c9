//! The `Sink` trait for a user's own sink, and the writer that calls it.

use std::time::{Duration, Instant};

use crate::base::{BoxError, Error, Result, Site, blame};
use crate::connector::kind::Custom;
use crate::connector::{IntoSink, OpenContext, Rows, WriteContext, Writer};

/// A sink of your own, for rows of type `T`. Flink's `SinkWriter`.
///
/// It gets the rows in order, from one thread at a time. A slow sink slows the job, and an error
/// stops it. If the job fails, the sink is dropped without being closed.
pub trait Sink<T>: Send {
    /// Called once, after the sources have been opened and before any record is processed.
    fn open(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Takes one row. It may be buffered until `flush`.
    fn write(&mut self, row: T) -> Result<(), BoxError>;

    /// Called after the rows that a batch of input has caused, so that none waits for more input.
    fn flush(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called once, after the last flush of a job that has not failed.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// One line that names the sink in messages. The default is the type's name.
    fn describe(&self) -> String {
        std::any::type_name::<Self>().into()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + 'static, S: Sink<T>> IntoSink<T, Custom> for S {
    type Encoder = Rows;
    type Writer = SinkWriter<S>;

    fn into_sink_parts(self, site: Site) -> (Rows, SinkWriter<S>) {
        let least_flush = (usize::MAX, Duration::MAX);
        (Rows, SinkWriter { site, sink: self, unflushed: 0, last_row: 0, least_flush })
    }
}

/// The writer that calls a user's `Sink`, and flushes it at the end of each step that had rows.
pub struct SinkWriter<S> {
    site: Site,
    sink: S,
    /// How many rows have been written since the last flush.
    unflushed: usize,
    /// The input record that caused the last row. An error of `flush` is reported at that record.
    last_row: u32,
    /// The fewest rows that any flush has had, and the time of the quickest flush since the last one with
    /// so few. That estimates the fixed cost of a flush, which the throttle cannot lower by smaller
    /// steps.
    least_flush: (usize, Duration),
}

impl<T, S: Sink<T>> Writer<Vec<(u32, T)>> for SinkWriter<S> {
    type Pending = ();

    fn describe(&self) -> String {
        self.sink.describe()
    }

    fn open(&mut self, _context: &mut OpenContext) -> Result<()> {
        blame(&self.site, 0, || self.sink.open().map_err(Error::function))
    }

    fn write(&mut self, batch: &mut Vec<(u32, T)>, mut context: WriteContext<'_>) -> Result<()> {
        let Self { site, sink, unflushed, last_row, least_flush } = self;
        *unflushed += batch.len();
        *last_row = batch.last().map_or(*last_row, |&(row, _)| row);
        context.each_row(batch, |row, value| {
            blame(site, row, || sink.write(value).map_err(Error::function))
        })?;
        if !context.ends_step || *unflushed == 0 {
            return Ok(());
        }
        let (rows, start) = (std::mem::take(unflushed), Instant::now());
        blame(site, *last_row, || sink.flush().map_err(Error::function))?;
        let ((fewest, least), took) = (*least_flush, start.elapsed());
        *least_flush = if rows <= fewest { (rows, took) } else { (fewest, least.min(took)) };
        context.cx.host.note_overhead(least_flush.1);
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        blame(&self.site, 0, || self.sink.close().map_err(Error::function))
    }
}
