//! A source and a sink that a test holds the other end of.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::base::{Error, Position, Result, Site, Unit, opaque_debug};
use crate::checkpoint::RestoreContext;
use crate::connector::{
    IntoSink, IntoSource, OpenContext, Poll, Recovery, Rows, SplitReader, WriteContext, Writer,
};
use crate::dataflow::StepLoad;

/// A source that is fed by [`Harness::push`](super::Harness::push). Give a clone to the pipeline.
pub struct TestSource<T>(Arc<Mutex<VecDeque<T>>>);

opaque_debug!(TestSource<T>);

/// A sink that keeps its rows until they are taken. Give a clone to the pipeline.
pub struct TestSink<T>(Arc<Mutex<VecDeque<T>>>);

opaque_debug!(TestSink<T>);

macro_rules! shared_queue {
    ($($end:ident),*) => {$(
        impl<T> $end<T> {
            /// An empty one.
            pub fn new() -> Self {
                Self(Arc::default())
            }

            fn queue(&self) -> MutexGuard<'_, VecDeque<T>> {
                self.0.lock().unwrap_or_else(PoisonError::into_inner)
            }
        }

        impl<T> Default for $end<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }
    )*};
}
shared_queue!(TestSource, TestSink);

impl<T> TestSource<T> {
    pub(super) fn extend(&self, records: impl IntoIterator<Item = T>) {
        self.queue().extend(records);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue().is_empty()
    }
}

impl<T> TestSink<T> {
    /// The rows that have come since the last call, in order.
    pub fn take(&self) -> Vec<T> {
        self.queue().drain(..).collect()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + 'static> IntoSource for TestSource<T> {
    type Item = T;
    type Reader = TestReader<T>;
    type Decoder = Rows;

    fn into_source_parts(self) -> (TestReader<T>, Rows) {
        let name = "the test source".into();
        (TestReader { source: self, name, taken: 0, has_ended: None }, Rows)
    }
}

pub struct TestReader<T> {
    source: TestSource<T>,
    name: Arc<str>,
    taken: u64,
    has_ended: Option<Arc<AtomicBool>>,
}

impl<T: Send> SplitReader for TestReader<T> {
    type Chunk = Vec<T>;
    /// How many records have been taken.
    type Position = u64;

    fn describe(&self) -> String {
        self.name.to_string()
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        Ok("a count of records")
    }

    fn position(&mut self) -> Result<u64> {
        Ok(self.taken)
    }

    fn restore(&mut self, positions: Vec<u64>, _context: &RestoreContext<'_>) -> Result<()> {
        self.taken = positions[0];
        Ok(())
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.has_ended.clone_from(&context.test_end);
        if self.has_ended.is_some() {
            Ok(())
        } else {
            Err(Error::invalid("a `TestSource` needs a `Harness` to run its job"))
        }
    }

    /// What a test pushes at once is one step.
    fn poll(&mut self, chunk: &mut Vec<T>, _most: usize) -> Result<Poll> {
        *chunk = std::mem::take(&mut *self.source.queue()).into();
        let origin = Position::new(&self.name, Unit::Record, self.taken + 1);
        self.taken += chunk.len() as u64;
        let has_ended = self.has_ended.as_ref().is_some_and(|end| end.load(Relaxed));
        Ok(match chunk.is_empty() {
            false => Poll::Ready(origin, StepLoad::default()),
            true if has_ended => Poll::Done,
            true => Poll::Pending,
        })
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + 'static> IntoSink<T> for TestSink<T> {
    type Encoder = Rows;
    type Writer = Self;

    fn into_sink_parts(self, _site: Site) -> (Rows, Self) {
        (Rows, self)
    }
}

impl<T: Send> Writer<Vec<(u32, T)>> for TestSink<T> {
    type Pending = ();

    fn describe(&self) -> String {
        "a test sink".into()
    }

    fn recovery(&self) -> Recovery {
        Recovery::UpToTheTest
    }

    fn write(&mut self, batch: &mut Vec<(u32, T)>, _context: WriteContext<'_>) -> Result<()> {
        self.queue().extend(batch.drain(..).map(|(_, row)| row));
        Ok(())
    }
}
