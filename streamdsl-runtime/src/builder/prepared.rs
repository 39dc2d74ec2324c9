//! Keyed process functions that are closures, or that have a broadcast state, a resource or a time to live.

use super::broadcast::{NoBroadcast, SharedState};
use super::{KeyedStream, Note, Plan, PlanWithSide, Stream};
use crate::base::{BoxError, Data, Key, Site, opaque_debug};
use crate::checkpoint::StateType;
use crate::dataflow::operator::NoSide;
use crate::operators::process::{
    Closes, Closures, Context, Lifecycle, NoResource, Opens, ProcessFunction, ProcessOperator,
    TimeToLive,
};
use crate::time::{TimeDomain, TimeMarker, Timestamp};

/// A keyed stream that is ready for a process function, with what that will be given: the state of a
/// [`broadcast`](KeyedStream::broadcast), the resource of an [`open`](KeyedStream::open), or a
/// [`time_to_live`](KeyedStream::time_to_live).
#[must_use = "a stream does nothing until it reaches a sink"]
pub struct KeyedPreparedStream<'a, K, T, M, P, B = NoBroadcast, L = NoResource> {
    pub(super) input: KeyedStream<'a, K, T, M, P>,
    pub(super) shared: B,
    pub(super) lifecycle: L,
    pub(super) time_to_live: Option<TimeToLive>,
}

opaque_debug!(KeyedPreparedStream<'_, K, T, M, P, B, L>);

/// Defines the methods that take a function as closures. `$prepared` turns `$this` into a
/// [`KeyedPreparedStream`], and the types are those of its broadcast state, its resource and its late records.
macro_rules! closure_methods {
    ($this:ident => $prepared:expr, $broadcast:ty, $resource:ty, $late:ty) => {
        /// Runs `on_record` and `on_timer` with state and timers for each key. A key's state starts as a copy
        /// of `initial`, and is kept until [`Context::clear_state`] or a time to live ends it. An error stops
        /// the job.
        ///
        /// In `stream!` this is `process(initial, on_record, on_timer)`, where `on_timer` may be left out.
        ///
        /// ```
        /// # use streamdsl::prelude::*;
        /// # let mut rows = Vec::new();
        /// stream!({
        ///     source([5, 8, 6])
        ///         .key_by(|_| ())
        ///         .process(0, |level, last, ctx| {
        ///             ctx.collect(level - std::mem::replace(last, level));
        ///             Ok(())
        ///         })
        ///         .collect(&mut rows);
        /// })
        /// .run()?;
        /// assert_eq!(rows, [5, 3, -2]);
        /// # Ok::<(), BoxError>(())
        /// ```
        #[track_caller]
        pub fn process_closures<S: Data + Sync, O: Data, OnRecord, OnTimer>(
            $this,
            initial: S,
            on_record: OnRecord,
            on_timer: OnTimer,
        ) -> Stream<'a, O, M, impl PlanWithSide<'a, O, $late>>
        where
            OnRecord: Fn(T, &mut S, &mut Context<'_, K, O, NoSide, $broadcast, $resource>) -> Result<(), BoxError>,
            OnRecord: Send + Sync + 'a,
            OnTimer: Fn(TimeDomain, Timestamp, &mut S, &mut Context<'_, K, O, NoSide, $broadcast, $resource>) -> Result<(), BoxError>,
            OnTimer: Send + Sync + 'a,
        {
            $prepared.process(Closures::new(initial, on_record, on_timer))
        }

        /// Like [`process_closures`](Self::process_closures), for closures that have a side output. Gives both
        /// streams. In `stream!` this is `process_with_side(initial, on_record, on_timer)`.
        #[track_caller]
        pub fn process_closures_with_side<S: Data + Sync, O: Data, Side: Data, OnRecord, OnTimer>(
            $this,
            initial: S,
            on_record: OnRecord,
            on_timer: OnTimer,
        ) -> (Stream<'a, O, M>, Stream<'a, Side, M>)
        where
            OnRecord: Fn(T, &mut S, &mut Context<'_, K, O, Side, $broadcast, $resource>) -> Result<(), BoxError>,
            OnRecord: Send + Sync + 'a,
            OnTimer: Fn(TimeDomain, Timestamp, &mut S, &mut Context<'_, K, O, Side, $broadcast, $resource>) -> Result<(), BoxError>,
            OnTimer: Send + Sync + 'a,
        {
            $prepared.process_with_side(Closures::new(initial, on_record, on_timer))
        }
    };
}

impl<'a, K: Key, T: Data, M: TimeMarker, P: Plan<'a, (K, T)>> KeyedStream<'a, K, T, M, P> {
    pub(super) fn prepared(self) -> KeyedPreparedStream<'a, K, T, M, P> {
        KeyedPreparedStream::new(self, NoBroadcast)
    }

    closure_methods!(self => self.prepared(), (), (), NoSide);

    /// Has each worker call `open` before the job's first record, and lends the result to the process
    /// function that follows, as `ctx.resource()`. An error stops the job. See [`Stream::open`].
    pub fn open<R: 'static, Open>(
        self,
        open: Open,
    ) -> KeyedPreparedStream<'a, K, T, M, P, NoBroadcast, Opens<Open>>
    where
        Open: Fn() -> Result<R, BoxError> + Send + Sync + 'a,
    {
        self.prepared().open(open)
    }

    /// Gives the state of the process function that follows a time to live, in place of any that
    /// [the function has](ProcessFunction::time_to_live).
    pub fn time_to_live(self, life: TimeToLive) -> KeyedPreparedStream<'a, K, T, M, P> {
        self.prepared().time_to_live(life)
    }
}

impl<'a, K, T, M, P, B> KeyedPreparedStream<'a, K, T, M, P, B> {
    pub(super) fn new(input: KeyedStream<'a, K, T, M, P>, shared: B) -> Self {
        Self { input, shared, lifecycle: NoResource, time_to_live: None }
    }

    /// See [`KeyedStream::open`].
    pub fn open<R: 'static, Open>(
        self,
        open: Open,
    ) -> KeyedPreparedStream<'a, K, T, M, P, B, Opens<Open>>
    where
        Open: Fn() -> Result<R, BoxError> + Send + Sync + 'a,
    {
        let Self { input, shared, time_to_live, .. } = self;
        KeyedPreparedStream { input, shared, lifecycle: Opens(open), time_to_live }
    }
}

impl<'a, K, T, M, P, B, R: 'static, Open> KeyedPreparedStream<'a, K, T, M, P, B, Opens<Open>>
where
    Open: Fn() -> Result<R, BoxError> + Send + Sync + 'a,
{
    /// Gives each worker's resource to `close` when the job ends, is stopped or fails. An error fails a job
    /// that has not failed already. Without `close`, the resource is dropped.
    pub fn close<Close>(
        self,
        close: Close,
    ) -> KeyedPreparedStream<'a, K, T, M, P, B, Closes<Opens<Open>, Close>>
    where
        Close: Fn(R) -> Result<(), BoxError> + Send + Sync + 'a,
    {
        let Self { input, shared, lifecycle, time_to_live } = self;
        KeyedPreparedStream { input, shared, lifecycle: Closes(lifecycle, close), time_to_live }
    }
}

impl<'a, K: Key, T: Data, M: TimeMarker, P, B, L> KeyedPreparedStream<'a, K, T, M, P, B, L>
where
    P: Plan<'a, (K, T)>,
    B: SharedState<'a, K, T, M>,
    L: Lifecycle + 'a,
{
    /// See [`KeyedStream::time_to_live`].
    pub fn time_to_live(self, life: TimeToLive) -> Self {
        Self { time_to_live: Some(life), ..self }
    }

    /// Runs a function with state and timers for each key. After a broadcast in event-time order,
    /// [`with_late`](Stream::with_late) gives the records that came too late for it.
    #[track_caller]
    pub fn process<F>(
        self,
        function: F,
    ) -> Stream<'a, F::Output, M, impl PlanWithSide<'a, F::Output, B::Late>>
    where
        F: ProcessFunction<K, T, NoSide, B::State, L::Resource> + 'a,
    {
        let site = Site::here("process");
        let (input, shared, operator) = self.with_function(site, function);
        shared.run(site, input, operator)
    }

    /// Runs a process function that has a side output, and gives both of its streams.
    #[track_caller]
    pub fn process_with_side<Side: Data, F>(
        self,
        function: F,
    ) -> (Stream<'a, F::Output, M>, Stream<'a, Side, M>)
    where
        F: ProcessFunction<K, T, Side, B::State, L::Resource> + 'a,
    {
        let site = Site::here("process_with_side");
        let (input, shared, operator) = self.with_function(site, function);
        shared.run_with_side(site, input, operator)
    }

    closure_methods!(self => self, B::State, L::Resource, B::Late);

    /// The stream, its broadcast state, and the operator that runs `function`.
    pub(super) fn with_function<Side: Data, F>(
        self,
        site: Site,
        function: F,
    ) -> (KeyedStream<'a, K, T, M, P>, B, ProcessOperator<F, Side, L>)
    where
        F: ProcessFunction<K, T, Side, B::State, L::Resource>,
    {
        let time_to_live = self.time_to_live.or(function.time_to_live());
        let operator = ProcessOperator::with_resource(function, time_to_live, self.lifecycle);
        self.input.check(site, operator.validate(M::TIMED));
        (self.input, self.shared, operator)
    }

    #[doc(hidden)]
    pub fn __state_type<F: ProcessFunction<K, T, NoSide, B::State, L::Resource>>(
        &self,
        _function: &F,
    ) -> StateType<F::State> {
        StateType::default()
    }

    #[doc(hidden)]
    pub fn __note(&self, note: &Note) {
        self.input.__note(note);
    }
}
