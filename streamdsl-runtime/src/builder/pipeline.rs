//! Where a job starts to be built, and where its sources are added.

use std::cell::RefCell;

use super::facts::SharedGraph;
use super::plan::FromSource;
use super::table_ends::SharedSource;
use super::{SourcePlan, Stream};
use crate::base::{Site, opaque_debug};
use crate::connector::{IntoSource, SplitReader};
use crate::job::Job;
use crate::time::Untimed;

/// A job that is being built. `'a` is how long whatever its closures and sinks borrow must live.
#[derive(Default)]
pub struct Pipeline<'a> {
    pub(super) graph: SharedGraph<'a>,
    pub(super) shared_sources: RefCell<Vec<SharedSource<'a>>>,
}

opaque_debug!(Pipeline<'_>);

impl<'a> Pipeline<'a> {
    /// A pipeline with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts a stream.
    #[track_caller]
    pub fn source<Kind, S: IntoSource<Kind>>(
        &self,
        source: S,
    ) -> Stream<'a, S::Item, Untimed, impl SourcePlan<'a, S::Item> + use<'a, Kind, S>> {
        let (site, (reader, decoder)) = (Site::here("source"), source.into_source_parts());
        let graph = self.graph.before_source::<S>(reader.partitions().is_some());
        let stage = graph.borrow_mut().reserve(site);
        Stream::new(
            graph,
            FromSource { site, stage, reader, decoder, idleness: Default::default() },
        )
    }

    /// Ends the building. If anything was invalid, running the job says what.
    pub fn build(self) -> Job<'a> {
        Job::new(self.graph.take().finish())
    }
}
