//! The `Source` trait for a user's own source, and iterators as sources.

use super::pull::PullReader;
use crate::base::{BoxError, opaque_debug};
use crate::connector::kind::Custom;
use crate::connector::{IntoSource, Rows};

/// A source of your own. Flink's `SourceFunction`.
///
/// It is read on a thread of its own, a bounded distance ahead of the job, so it may block. An error
/// stops the job, after the records before it.
///
/// A job that ends first does not wait for the source. The source is then dropped, without being
/// closed, as soon as `next` returns.
pub trait Source: Send + 'static {
    /// The type of the records.
    type Item: Send + 'static;

    /// Called once by the thread that runs the job, before any sink is opened.
    fn open(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// The next record, or `None` at the end of the input.
    fn next(&mut self) -> Result<Option<Self::Item>, BoxError>;

    /// Called once, after `next` has given `None`.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Whether the source gives the same records in the same order each time that it is opened. Only then
    /// can its job have checkpoints. The default is `false`.
    fn is_replayable(&self) -> bool {
        false
    }

    /// Whether the source is sure to end. The default is `false`.
    ///
    /// A job reads such a source first if it is the side input of a `connect`, or the updates of a
    /// lookup's table. A job whose sources all end replaces an old output file only once it has
    /// succeeded.
    fn is_bounded(&self) -> bool {
        false
    }

    /// After a restore, passes over the `records` that the checkpoint covers. It is called once,
    /// before `next`. The default reads them and drops them.
    fn skip(&mut self, records: u64) -> Result<(), BoxError> {
        for read in 0..records {
            self.next()?.ok_or_else(|| {
                format!("the input ends after {read} records, and the checkpoint has had {records}")
            })?;
        }
        Ok(())
    }

    /// One line that names the source in messages. The default is the type's name.
    fn describe(&self) -> String {
        std::any::type_name::<Self>().into()
    }
}

#[diagnostic::do_not_recommend]
impl<S: Source> IntoSource<Custom> for S {
    type Item = S::Item;
    type Reader = PullReader<S>;
    type Decoder = Rows;

    fn into_source_parts(self) -> (Self::Reader, Rows) {
        (PullReader::new(self), Rows)
    }
}

#[diagnostic::do_not_recommend]
impl<I: IntoIterator<IntoIter: Send + 'static, Item: Send + 'static>> IntoSource for I {
    type Item = I::Item;
    type Reader = PullReader<Iterated<I::IntoIter>>;
    type Decoder = Rows;

    fn into_source_parts(self) -> (Self::Reader, Rows) {
        (PullReader::new(Iterated { iterator: self.into_iter(), is_replayable: false }), Rows)
    }
}

/// An iterator that a job with checkpoints can read. See [`replayable`].
pub struct Replayable<I>(I);

opaque_debug!(Replayable<I>);

/// Promises that `items` are the same in every run of the program, as a job with checkpoints needs.
/// A restored job skips those that it has had.
pub fn replayable<I: IntoIterator>(items: I) -> Replayable<I::IntoIter> {
    Replayable(items.into_iter())
}

#[diagnostic::do_not_recommend]
impl<I: Iterator<Item: Send + 'static> + Send + 'static> IntoSource for Replayable<I> {
    type Item = I::Item;
    type Reader = PullReader<Iterated<I>>;
    type Decoder = Rows;

    fn into_source_parts(self) -> (Self::Reader, Rows) {
        (PullReader::new(Iterated { iterator: self.0, is_replayable: true }), Rows)
    }
}

/// An iterator as a `Source`.
pub struct Iterated<I> {
    iterator: I,
    is_replayable: bool,
}

impl<I: Iterator<Item: Send + 'static> + Send + 'static> Source for Iterated<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Result<Option<I::Item>, BoxError> {
        Ok(self.iterator.next())
    }

    fn is_replayable(&self) -> bool {
        self.is_replayable
    }

    fn is_bounded(&self) -> bool {
        self.iterator.size_hint().1.is_some()
    }

    fn describe(&self) -> String {
        "the iterator".into()
    }
}
