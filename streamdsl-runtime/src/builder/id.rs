//! The names by which the states of sources, operators and sinks are known.

use std::collections::BTreeMap;

use super::{KeyedStream, Plan, Stream, Table};
use crate::base::{Error, Result, Site};
use crate::dataflow::StageId;
use crate::operators::table::Change;

/// The id of each stage that has one, and where it was given.
#[derive(Default)]
pub(super) struct Ids(BTreeMap<StageId, (String, Site)>);

impl Ids {
    pub(super) fn get(&self, stage: StageId) -> Option<&str> {
        self.0.get(&stage).map(|(id, _)| id.as_str())
    }

    pub(super) fn contains(&self, id: &str) -> bool {
        self.0.values().any(|(taken, _)| taken == id)
    }

    /// The first of `stem-1`, `stem-2` and so on that is not an id yet.
    pub(super) fn first_free(&self, stem: &str) -> String {
        let mut ids = (1..).map(|number| format!("{stem}-{number}"));
        ids.find(|id| !self.contains(id)).expect("there are only so many ids")
    }

    pub(super) fn assign(&mut self, stage: Option<StageId>, id: String, site: Site) -> Result<()> {
        let refuse = |why: String| Err(Error::invalid(why));
        let Some(stage) = stage else {
            return refuse(format!(
                "the operator before it has no state to name {id:?}; put `id` right after a \
                 source, a sink, a window's function, an aggregate, a reducer or `process`"
            ));
        };
        if id.is_empty() {
            return refuse("an id must not be empty".into());
        }
        if let Some((_, first)) = self.0.values().find(|(taken, _)| *taken == id) {
            return refuse(format!("the id {id:?} is already taken by {first}; rename one"));
        }
        if let Some(first) = self.get(stage) {
            return refuse(format!("this operator already has the id {first:?}; remove one"));
        }
        self.0.insert(stage, (id, site));
        Ok(())
    }
}

impl<'a, T, M, P: Plan<'a, T>> Stream<'a, T, M, P> {
    /// Names the state of the source or the keyed operator just before it. Flink's `uid`. A later version
    /// of the job finds the state by this name, wherever in the pipeline its owner then stands.
    ///
    /// In `stream!`, `id` can also follow a sink. With the builder, use [`sink_id`](Self::sink_id).
    ///
    /// Either stream of [`with_late`](Self::with_late) or
    /// [`process_with_side`](super::KeyedStream::process_with_side) can name their one operator.
    ///
    /// The job refuses to run if the id is empty or is another operator's, or if the operator has
    /// no state or has an id already.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([('a', 2), ('a', 3)]).key_by(0).sum(1).id("totals").collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [('a', 2), ('a', 5)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn id(self, id: impl Into<String>) -> Self {
        let (site, id) = (Site::here("id"), id.into());
        self.graph.note_id(self.plan.stateful_stage(), &id);
        let outcome = self
            .graph
            .borrow_mut()
            .ids
            .assign(self.plan.stateful_stage(), id, site);
        self.graph.borrow_mut().check(site, outcome);
        self
    }

    /// Names the state of the sink that this stream goes on to. In `stream!`, write `.id(..)` after the
    /// sink instead.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let file = tempfile::NamedTempFile::new()?;
    /// let pipeline = streamdsl::builder::Pipeline::new();
    /// pipeline.source([1, 2]).sink_id("numbers").sink(lines(&file));
    /// pipeline.build().run()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn sink_id(self, id: impl Into<String>) -> Self {
        let site = Site::here("id");
        if let Some((first, _)) = self.graph.replace_sink_id(Some((id.into(), site))) {
            let twice =
                Error::invalid(format!("this sink already has the id {first:?}; remove one"));
            self.graph.borrow_mut().check(site, Err(twice));
        }
        self
    }
}

impl<'a, K, T, M, P: Plan<'a, (K, T)>> KeyedStream<'a, K, T, M, P> {
    /// Names the state of the `in_time_order` just before it. See [`Stream::id`].
    #[track_caller]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self(self.0.id(id))
    }
}

impl<'a, R, M, P: Plan<'a, Change<R>>> Table<'a, R, M, P> {
    /// Names the state of the aggregate just before it. See [`Stream::id`].
    #[track_caller]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self(self.0.id(id))
    }

    /// Names the state of the view or the sink that this table goes on to. See [`Stream::sink_id`].
    #[track_caller]
    pub fn sink_id(self, id: impl Into<String>) -> Self {
        Self(self.0.sink_id(id))
    }
}
