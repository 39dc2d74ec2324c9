//! The ends of a stream.

use std::sync::Mutex;

use serde::Serialize;

use super::{Plan, Stream};
use crate::base::{BoxError, Error, Site};
use crate::connector::{Encoder, IntoSink, Rows, Writer};
use crate::dataflow::Fold;
use crate::formats::Print;
use crate::io::{Collect, FileWriter, ForEach};
use crate::stage::{SinkFactory, SinkTail};

impl<'a, T: 'static, M, P: Plan<'a, T>> Stream<'a, T, M, P> {
    /// Writes the rows to a sink such as [`csv`](crate::io::csv()), in order.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// let file = tempfile::NamedTempFile::new()?;
    /// stream!({
    ///     source([('a', 1), ('b', 2)]).sink(csv(&file));
    /// })
    /// .run()?;
    /// assert_eq!(std::fs::read_to_string(&file)?, "a,1\nb,2\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn sink<Kind, S: IntoSink<T, Kind, Encoder: 'a, Writer: 'a>>(self, sink: S) {
        let site = Site::here("sink");
        self.write(site, sink.into_sink_parts(site));
    }

    /// Prints each row on standard output, in order, as Flink prints a tuple: `(sensor_1,35.8)`.
    /// For another form, `map` the rows to strings first. Control characters are escaped; a sink
    /// of [`lines("-")`](crate::io::lines()) keeps them.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// stream!({
    ///     source([('a', 1.5)]).print(); // (a,1.5)
    /// })
    /// .run()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn print(self)
    where
        T: Serialize,
    {
        self.write(Site::here("print"), (Print, FileWriter::standard_output()));
    }

    /// Appends the rows to `rows`, in order.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 2]).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [1, 2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn collect(self, rows: &'a mut Vec<T>)
    where
        T: Send,
    {
        self.write(Site::here("collect"), (Rows, Collect(rows)));
    }

    /// Calls `function` with each row, in order and on one thread. A slow one slows the job.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// let mut word = String::new();
    /// stream!({
    ///     source(['o', 'k']).for_each(|letter| word.push(letter));
    /// })
    /// .run()?;
    /// assert_eq!(word, "ok");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn for_each<F: FnMut(T) + Send + 'a>(self, mut function: F)
    where
        T: Send,
    {
        let site = Site::here("for_each");
        let call = move |row| {
            function(row);
            Ok(())
        };
        self.write(site, (Rows, ForEach(site, call)));
    }

    /// Like `for_each`, but an error stops the job, with the position of the record behind the row.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// use std::io::Write;
    ///
    /// let mut bytes = Vec::new();
    /// stream!({
    ///     source([1, 2]).try_for_each(|n| write!(bytes, "{n};"));
    /// })
    /// .run()?;
    /// assert_eq!(bytes, b"1;2;");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_for_each<E: Into<BoxError>, F>(self, mut function: F)
    where
        T: Send,
        F: FnMut(T) -> Result<(), E> + Send + 'a,
    {
        let site = Site::here("try_for_each");
        self.write(site, (Rows, ForEach(site, move |row| function(row).map_err(Error::function))));
    }

    /// Has each worker `add` its rows to a default value of its own, and once the job has
    /// succeeded, `merge`s those into `total`.
    ///
    /// Neither the rows nor the merges have any order, which makes this the fastest sink. Of several
    /// windows that fail on one watermark before it, any one may be reported.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// let mut total = 0u32;
    /// stream!({
    ///     source(1..=100).fold(&mut total, |part, n| *part += n, |total, part| *total += part);
    /// })
    /// .run()?;
    /// assert_eq!(total, 5050);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn fold<A, F, G>(self, total: &'a mut A, add: F, merge: G)
    where
        A: Default + Send + 'static,
        F: Fn(&mut A, T) + Send + Sync + 'a,
        G: Fn(&mut A, A) + Send + Sync + 'a,
    {
        let fold = Fold { site: Site::here("fold"), total: Mutex::new(total), add, merge };
        self.plan.attach(fold, &mut self.graph.borrow_mut());
    }

    pub(super) fn write<E: Encoder<T> + 'a>(
        self,
        site: Site,
        (encoder, writer): (E, impl Writer<E::Batch> + 'a),
    ) {
        self.graph.before_sink(std::any::type_name_of_val(&writer));
        let id = self.graph.replace_sink_id(None);
        let graph = &mut *self.graph.borrow_mut();
        let to = graph.reserve(site);
        if let Some((id, site)) = id {
            let assigned = graph.ids.assign(Some(to), id, site);
            graph.check(site, assigned);
        }
        graph.fill(to, SinkFactory::new(site, writer));
        self.plan.attach(SinkTail { site, encoder, to }, graph);
    }
}
