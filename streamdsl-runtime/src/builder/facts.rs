//! Gathers the facts that give each state its meaning, such as its key and the field that it sums.
//!
//! Closures hide these from the builder, so `stream!` leaves a [`Note`] before each call. A stream
//! carries its notes along, to the next stage that has state. A checkpoint keeps them, and
//! `engine::core::restore::fit` compares them.

use std::any::type_name;
use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use super::graph::Graph;
use super::{GroupedTable, KeyedStream, KeyedTable, Pipeline, Stream, Table, WindowedStream};
use crate::base::{Data, Site};
use crate::checkpoint::{Facts, Origin, StageNotes, StateType, subject};
use crate::dataflow::StageId;
use crate::dataflow::operator::{Description, NoSide};
use crate::operators::aggregate::Definition;
use crate::operators::join::JOIN_LAYOUT;
use crate::operators::process::ProcessFunction;
use crate::operators::table::Mode;

/// The layouts whose state means the same whatever the records' times are.
const TIMELESS: [&str; 5] =
    ["accumulators", "groups", "a lookup table", "the rows of upserts", JOIN_LAYOUT];

/// One call, as it was written.
pub struct Note {
    /// Of its tokens.
    pub checksum: u32,
    /// By subject.
    pub facts: &'static [(&'static str, &'static str)],
}

/// A stream's handle on the job that is being built, with what has been noted of that stream.
#[derive(Clone, Default)]
pub(super) struct SharedGraph<'a> {
    graph: Rc<RefCell<Graph<'a>>>,
    trail: RefCell<Trail>,
}

/// What has been noted of one stream, from its source to the present call.
#[derive(Clone, Default)]
struct Trail {
    /// The facts since the last stage with state, which the next such stage takes.
    facts: Facts,
    origin: Origin,
    /// While the stream is an updating table.
    table: Option<TableTrail>,
    /// From a junction until its operator, if the second input is an updating table.
    second_table: Option<TableTrail>,
    /// The checksum of the latest call.
    last_call: Option<u32>,
    /// Whether a source behind the stream has partitions, as a topic does.
    has_partitions: bool,
    /// The source that the stream starts at, until that has an id.
    source: Option<UnnamedSource>,
    /// The id for the sink that the stream ends in.
    sink_id: Option<(String, Site)>,
}

/// A source that is known by its number, as `source-2` is.
#[derive(Clone, Copy)]
struct UnnamedSource {
    stage: StageId,
    number: u32,
    /// Its origin, without that number.
    origin: Origin,
}

/// The way from a table's state to here. A later state holds the rows as they came this way, and
/// they must be retracted as they were added.
#[derive(Clone, Default)]
struct TableTrail {
    /// `None` for a changelog that no state keeps, as after `to_table`.
    stage: Option<StageId>,
    operators: Vec<&'static str>,
    /// The checksums of those operators that were written in `stream!`.
    code: Vec<String>,
    /// The checksum of the call that is about to be made.
    next_call: Option<u32>,
    /// Whether the table's groups, or the rows that it is a join of, have a time to live.
    groups_expire: bool,
}

impl TableTrail {
    /// Hands the trail to the stage that is reserved next, which has these facts. `input` ends their subjects.
    fn end(self, input: &str, facts: &mut Facts, graph: &mut Graph<'_>) {
        if let Some(stage) = self.stage {
            graph.next_follows(stage);
        }
        let operators =
            if self.operators.is_empty() { "direct".into() } else { self.operators.join(", ") };
        facts.insert(format!("way from the table{input}"), operators);
        if !self.code.is_empty() {
            let code = format!("checksum {}", self.code.join(", "));
            facts.insert(format!("code since the table{input}"), code);
        }
    }
}

impl<'a> Deref for SharedGraph<'a> {
    type Target = Rc<RefCell<Graph<'a>>>;

    fn deref(&self) -> &Self::Target {
        &self.graph
    }
}

/// Each `before_` method is called just before the stage that it speaks of is reserved.
impl SharedGraph<'_> {
    fn note(&self, note: &Note) {
        let trail = &mut *self.trail.borrow_mut();
        trail.origin = trail.origin.after_text(note.checksum);
        trail.last_call = Some(note.checksum);
        if let Some(table) = &mut trail.table {
            table.next_call = Some(note.checksum);
        }
        let facts = note
            .facts
            .iter()
            .map(|&(subject, fact)| (subject.into(), fact.into()));
        trail.facts.extend(facts);
    }

    pub(super) fn note_fact(&self, subject: &str, fact: &str) {
        self.trail.borrow_mut().facts.insert(subject.into(), fact.into());
    }

    pub(super) fn note_aggregate(&self, definition: Definition) {
        definition.add_to(&mut self.trail.borrow_mut().facts);
    }

    /// From here on the stream is the table that this stage keeps, or with `None`, plain records.
    pub(super) fn note_table(&self, stage: Option<StageId>) {
        self.trail.borrow_mut().table =
            stage.map(|stage| TableTrail { stage: Some(stage), ..TableTrail::default() });
    }

    /// From here on the stream is a table that no stage keeps.
    pub(super) fn note_changelog(&self) {
        self.trail.borrow_mut().table = Some(TableTrail::default());
    }

    /// The checksum of the call that is being made, if it is written in `stream!`.
    pub(super) fn last_call(&self) -> Option<u32> {
        self.trail.borrow().last_call
    }

    /// The table that was just noted is a join's. That keeps only its inputs, and makes each row anew to retract
    /// it. So its `call` is a part of the way to later states.
    pub(super) fn note_join(&self, name: &'static str, call: Option<u32>) {
        if let Some(table) = &mut self.trail.borrow_mut().table {
            table.next_call = call;
        }
        self.note_table_operator(name);
    }

    /// Notes whether the groups of the table that was just noted have a time to live.
    pub(super) fn note_expiry(&self, groups_expire: bool) {
        if let Some(table) = &mut self.trail.borrow_mut().table {
            table.groups_expire = groups_expire;
        }
    }

    pub(super) fn groups_expire(&self) -> bool {
        self.trail
            .borrow()
            .table
            .as_ref()
            .is_some_and(|table| table.groups_expire)
    }

    /// A stateless operator that changes which rows the table has.
    pub(super) fn note_table_operator(&self, name: &'static str) {
        if let Some(table) = &mut self.trail.borrow_mut().table {
            table.operators.push(name);
            table
                .code
                .extend(table.next_call.take().map(|checksum| format!("{checksum:08x}")));
        }
    }

    /// Gives the handle for the stream of a source `S`.
    pub(super) fn before_source<S>(&self, has_partitions: bool) -> Self {
        let graph = &mut *self.graph.borrow_mut();
        let own = self.trail.take().origin.after_type(type_name::<S>());
        graph.note_next(StageNotes { origins: vec![own], ..StageNotes::default() });
        let number = graph.number_source();
        let source = Some(UnnamedSource { stage: graph.next_stage(), number, origin: own });
        let origin = own.and(Origin::of_source(&format!("source-{number}")));
        let trail = Trail { origin, has_partitions, source, ..Trail::default() };
        Self { graph: self.graph.clone(), trail: trail.into() }
    }

    /// If `stage` is this stream's source, later states know the source by `id` from here on. So they
    /// do not take a change in the order of the sources for a change in what feeds them.
    pub(super) fn note_id(&self, stage: Option<StageId>, id: &str) {
        let trail = &mut *self.trail.borrow_mut();
        if let Some(source) = trail.source.take_if(|source| Some(source.stage) == stage) {
            trail.origin = source.origin.and(Origin::of_source(id));
            self.graph.borrow_mut().source_numbers.remove(&source.number);
        }
    }

    /// The stage of the source that this stream starts at, unless that has an id.
    pub(super) fn unnamed_source(&self) -> Option<StageId> {
        self.trail.borrow().source.map(|source| source.stage)
    }

    pub(super) fn forget_notes(&self) {
        self.trail.take();
    }

    pub(super) fn replace_sink_id(&self, id: Option<(String, Site)>) -> Option<(String, Site)> {
        std::mem::replace(&mut self.trail.borrow_mut().sink_id, id)
    }

    pub(super) fn has_partitions(&self) -> bool {
        self.trail.borrow().has_partitions
    }

    /// `types` names the operator's type, and those of its input.
    pub(super) fn before_operator(&self, site: Site, types: &str, description: Description) {
        let trail = &mut *self.trail.borrow_mut();
        trail.origin = trail.origin.after_type(types);
        let mut facts = std::mem::take(&mut trail.facts);
        if TIMELESS.contains(&description.layout) {
            let is_time = |about: &String, _: &mut _| about.starts_with(subject::EVENT_TIME);
            trail.facts.extend(facts.extract_if(.., is_time));
        }
        match site.name {
            // Its records go on under the same keys.
            "in_time_order" => trail.facts = facts.clone(),
            "distinct_by" => drop(facts.insert("limit".into(), description.function)),
            _ => {}
        }
        let graph = &mut *self.graph.borrow_mut();
        if let Some(table) = trail.table.take() {
            table.end("", &mut facts, graph);
        }
        if let Some(table) = trail.second_table.take() {
            table.end(" of input 2", &mut facts, graph);
        }
        graph.note_next(StageNotes { facts, origins: vec![trail.origin] });
    }

    /// This stream goes on as the two together, with the facts of both.
    pub(super) fn before_junction(&self, right: &Self) {
        let (left, right) = (&mut *self.trail.borrow_mut(), right.trail.take());
        let origins = vec![left.origin, right.origin];
        self.graph
            .borrow_mut()
            .note_next(StageNotes { origins, ..StageNotes::default() });
        left.origin = left.origin.and(right.origin);
        left.has_partitions |= right.has_partitions;
        left.second_table = right.table;
        for (subject, fact) in right.facts {
            let mut numbered = (2..).map(|input| format!("{subject} of input {input}"));
            let free = numbered.find(|subject| !left.facts.contains_key(subject));
            left.facts.extend(free.map(|subject| (subject, fact)));
        }
    }

    /// `types` names the sink's writer. A view has noted its facts already, and they stay.
    pub(super) fn before_sink(&self, types: &str) {
        let origin = self.trail.borrow().origin.after_type(types);
        self.graph.borrow_mut().next_notes().origins = vec![origin];
    }

    pub(super) fn before_view(&self) {
        let trail = &mut *self.trail.borrow_mut();
        let (mut facts, table) = (std::mem::take(&mut trail.facts), trail.table.take());
        facts.retain(|about, _| !about.starts_with(subject::EVENT_TIME));
        let graph = &mut *self.graph.borrow_mut();
        if let Some(table) = table {
            table.end("", &mut facts, graph);
        }
        graph.note_next(StageNotes { facts, ..StageNotes::default() });
    }
}

/// Takes the notes for a value that a user's own method has given, if that is not a stream.
pub trait NotAStream {
    /// Does nothing. A stream's own method of this name is found first.
    fn __note(&self, _note: &Note) {}
}

impl<T> NotAStream for T {}

impl Pipeline<'_> {
    #[doc(hidden)]
    pub fn __note_source(&self, note: &Note) {
        self.graph.note(note);
    }
}

impl<T, M, P> Stream<'_, T, M, P> {
    #[doc(hidden)]
    pub fn __record_type(&self) -> StateType<T> {
        StateType::default()
    }

    #[doc(hidden)]
    pub fn __note(&self, note: &Note) {
        self.graph.note(note);
    }
}

impl<K, T, M, P> KeyedStream<'_, K, T, M, P> {
    #[doc(hidden)]
    pub fn __state_type<F: ProcessFunction<K, T, NoSide>>(
        &self,
        _function: &F,
    ) -> StateType<F::State> {
        StateType::default()
    }

    #[doc(hidden)]
    pub fn __note(&self, note: &Note) {
        self.0.graph.note(note);
    }
}

impl<K, T, M, P, A, R> WindowedStream<'_, K, T, M, P, A, R> {
    #[doc(hidden)]
    pub fn __note(&self, note: &Note) {
        self.keyed.0.graph.note(note);
    }
}

impl<K, R: Data, M, U: Mode, P, L> GroupedTable<'_, K, R, M, U, P, L> {
    #[doc(hidden)]
    pub fn __note(&self, note: &Note) {
        self.0.0.graph.note(note);
    }
}

impl<R, M, P> Table<'_, R, M, P> {
    #[doc(hidden)]
    pub fn __note(&self, note: &Note) {
        self.0.graph.note(note);
    }
}

impl<K, R, M, P> KeyedTable<'_, K, R, M, P> {
    #[doc(hidden)]
    pub fn __note(&self, note: &Note) {
        self.0.0.graph.note(note);
    }
}
