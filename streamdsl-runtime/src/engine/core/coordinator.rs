//! What the workers decide together: which step starts next, and when the job is over.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossbeam_channel::Sender;
use crossbeam_utils::Backoff;

use super::admission::{Admission, Halt, SnapshotDue, StepInput};
use super::processing_time::StepClock;
use super::signals::{Ticket, WorkerSignals};
use super::throttle::{StepOutcome, Throttle};
use crate::base::{Error, Result};
use crate::checkpoint::{SavepointWish, Snapshot};
use crate::connector::Deliveries;
use crate::dataflow::{IdleInputs, StageId, Step, Transactions};
use crate::engine::core::pacing::Sources;
use crate::monitor::JobMetrics;
use crate::stage::Fetched;
use crate::time::{Clock, Timestamp};

/// The longest sleep while a processing-time timer is set. A replaced clock can jump at any time.
const CLOCK_POLL_MS: i64 = 10;

/// Orders failures, so that the job reports the first in its input: by step, then by record, then with
/// later stages first. For one record, a later stage can only fail on what the stage before it had emitted
/// before failing itself.
pub(in crate::engine) type FailureRank = (u64, Option<u32>, Reverse<StageId>);

/// The rank of a failure that belongs to no step. It comes before all others.
const ABORTED: FailureRank = (0, None, Reverse(StageId::MAX));

/// Starts steps, notices when they are done, and keeps the job's first failure. It has no thread of its
/// own: the workers of a process share it, and call it when they have nothing else to do.
pub(in crate::engine) struct Coordinator {
    pub(in crate::engine) signals: Arc<WorkerSignals>,
    pub(super) sources: Vec<StageId>,
    pub(super) deliveries: Arc<Deliveries>,
    admission: Mutex<Admission>,
    /// The earliest failure so far.
    failure: Mutex<Option<(FailureRank, Error)>>,
    /// Steps from this number on are cancelled. It is `u64::MAX` until something fails.
    wanted: AtomicU64,
    /// The earliest processing-time timer in milliseconds, or `i64::MAX` if there is none.
    alarm: AtomicI64,
    over: AtomicBool,
    /// How many workers have yet to restore their state. No step starts until all have.
    starting: AtomicUsize,
    pub(super) notices: Sender<Notice>,
    metrics: Arc<JobMetrics>,
    /// For each sink stage, the nanoseconds that it spends on a step however few rows the step has.
    overheads: Vec<AtomicU64>,
}

/// A message to the thread that writes checkpoints.
pub(crate) enum Notice {
    /// This snapshot is ready to be written: its step, of this number, and all earlier ones have succeeded.
    Whole(Arc<Snapshot>, u64),
    /// From the job's handle.
    Savepoint(SavepointWish),
    /// The job has ended.
    Over,
}

impl Coordinator {
    pub(super) fn new(
        signals: WorkerSignals,
        sources: Vec<StageId>,
        has_checkpoints: bool,
        notices: Sender<Notice>,
        metrics: Arc<JobMetrics>,
        throttle: Throttle,
    ) -> Self {
        let overheads = (0..throttle.stages()).map(|_| 0.into()).collect();
        let admission = Admission::new(&sources, throttle, has_checkpoints);
        Self {
            starting: signals.threads().into(),
            signals: Arc::new(signals),
            sources,
            deliveries: Arc::default(),
            admission: Mutex::new(admission),
            failure: Mutex::new(None),
            wanted: AtomicU64::new(u64::MAX),
            alarm: AtomicI64::new(i64::MAX),
            over: AtomicBool::new(false),
            notices,
            metrics,
            overheads,
        }
    }

    /// Starts the next step if there is room for one, and a source, a timer or a snapshot calls for one.
    /// Also notices when the job is over.
    pub(super) fn admit(
        &self,
        clock: &dyn Clock,
        held: impl Fn(&VecDeque<StageId>) -> Sources,
        fetch: impl FnMut(StageId, usize) -> Fetched,
        idle_inputs: impl FnOnce(&Admission) -> IdleInputs,
        transactions: impl FnOnce() -> Transactions,
        save_sources: impl FnOnce(&Snapshot) -> Result<()>,
    ) -> Option<Arc<Step>> {
        let admission = &mut *self.lock_admission();
        let is_stopping = self.signals.is_stopping() || admission.winds_down;
        let is_halted = admission.halt == Halt::Reached;
        admission.owes_snapshot &= !(is_halted && is_stopping);
        let is_closed = (admission.open.is_empty() || is_stopping) && !admission.owes_snapshot;
        if !self.has_room(admission, is_closed) || is_halted {
            return None;
        }

        let fetched =
            if is_stopping || admission.is_held { None } else { admission.fetch(held, fetch) };
        let now = admission
            .time
            .advance(clock.now(), |warning| self.metrics.ledger.note(warning));
        // A timer that is due is cleared here. Every stage reports its next timer again in this step.
        let clear_if_due = |alarm| (alarm < now.as_millis()).then_some(i64::MAX);
        let is_timer_due = self.alarm.fetch_update(SeqCst, SeqCst, clear_if_due).is_ok();
        let watermark = admission.watermark.take();
        let has_work = fetched.is_some() || is_timer_due || watermark.is_some();
        let is_last = admission.open.is_empty() || is_stopping;
        let saves = (is_last && std::mem::take(&mut admission.owes_snapshot))
            || admission.due == SnapshotDue::Now
            || (admission.due == SnapshotDue::Soon && (has_work || admission.has_changed));
        let StepInput { source, origin, load } =
            fetched.or_else(|| (has_work || saves).then(StepInput::default))?;

        let snapshot = saves.then(|| Arc::new(Snapshot::new(now)));
        if let Some(snapshot) = &snapshot {
            save_sources(snapshot).map_err(|error| self.abort(error)).ok()?;
            admission.due = SnapshotDue::Later;
            if admission.halt == Halt::AfterSnapshot {
                admission.halt = Halt::Reached;
            }
        }
        admission.has_changed = !saves;
        admission.throttle.start(source, load);
        let _ticket = self.begin(admission, &snapshot);
        Some(Arc::new(Step {
            number: admission.next - 1,
            origin,
            now,
            watermark,
            idle_inputs: idle_inputs(admission),
            transactions: transactions(),
            snapshot,
            _ticket,
        }))
    }

    /// Replaces `admit` in a process that follows the leader's orders. If there is room for a step, `order`
    /// is called with the step's number. It returns `None` if the leader has not ordered that step, and
    /// otherwise the step's snapshot, if any. The result is the ticket that marks the step as done when
    /// dropped.
    #[cfg(feature = "cluster")]
    pub(in crate::engine) fn follow(
        &self,
        is_closed: bool,
        order: impl FnOnce(u64) -> Option<Option<Arc<Snapshot>>>,
    ) -> Option<Box<dyn Send + Sync>> {
        let admission = &mut *self.lock_admission();
        let snapshot = self.has_room(admission, is_closed).then(|| order(admission.next))??;
        Some(self.begin(admission, &snapshot))
    }

    /// Retires the steps that are done, and returns whether another may start. It also hands finished
    /// snapshots to the checkpoint thread, and ends the job after its last step. `is_closed` says that no
    /// further step is to come.
    fn has_room(&self, admission: &mut Admission, is_closed: bool) -> bool {
        if !self.has_started() {
            return false;
        }
        let was_oldest = admission.oldest;
        while self.signals.done(admission.oldest).swap(false, SeqCst) {
            let overhead = self.overheads.iter().map(|nanos| nanos.load(SeqCst)).sum();
            admission.throttle.finish(StepOutcome {
                held: self.signals.held(admission.oldest).swap(0, SeqCst),
                overhead: Duration::from_nanos(overhead),
                has_untried_sink: self.metrics.has_untried_sink(),
            });
            admission.oldest += 1;
        }
        let delivered = admission.throttle.calls.delivered_steps(admission.oldest);
        self.deliveries.count_steps(admission.next, delivered);
        if let Some(error) = self.deliveries.take_failure() {
            self.abort(error);
        }
        let wanted = self.wanted.load(SeqCst);
        while let Some((step, snapshot)) =
            admission.snapshots.pop_front_if(|(step, _)| *step < admission.oldest)
        {
            // A failed step is the last that is wanted, so this leaves out its snapshot and all later ones.
            if step + 1 < wanted {
                let losses = self.metrics.ledger.settle_before(step + 1, |losses| losses.into());
                snapshot.losses.get_or_init(|| losses);
                let _ = self.notices.send(Notice::Whole(snapshot, step));
            }
        }
        if admission.oldest > was_oldest {
            self.metrics.ledger.settle_before(admission.oldest, |_| ());
        }
        let wanted = if is_closed { wanted.min(admission.next) } else { wanted };
        if admission.oldest >= wanted {
            self.end();
        }
        let in_flight = (admission.next - admission.oldest) as usize;
        admission.next < wanted && in_flight < self.signals.most_steps()
    }

    fn begin(&self, admission: &mut Admission, snapshot: &Option<Arc<Snapshot>>) -> Box<Ticket> {
        let step = admission.next;
        admission.next += 1;
        if let Some(snapshot) = snapshot {
            admission.snapshots.push_back((step, snapshot.clone()));
            self.metrics.checkpoints.begin();
        }
        Box::new(Ticket { step, signals: self.signals.clone() })
    }

    /// Spins for a while before it blocks. The lock is held for about one read from the page cache, which
    /// takes less time than a sleep.
    fn lock_admission(&self) -> MutexGuard<'_, Admission> {
        let backoff = Backoff::new();
        for _ in 0..64 {
            if let Ok(admission) = self.admission.try_lock() {
                return admission;
            }
            backoff.snooze();
        }
        self.admission.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Called by each worker once its stages are ready. Restored state may hold processing-time timers, so
    /// with `has_restored` this asks for a step, in which the stages report them.
    pub(super) fn start(&self, has_restored: bool) {
        if has_restored {
            self.wake_after(Timestamp::MIN);
        }
        if self.starting.fetch_sub(1, SeqCst) == 1 {
            self.signals.wake_all();
        }
    }

    /// Whether all workers have restored their state.
    pub(crate) fn has_started(&self) -> bool {
        self.starting.load(SeqCst) == 0
    }

    /// Makes processing time go on from a checkpoint's `time`, even if the clock is behind that.
    pub(crate) fn resume_at(&self, time: Timestamp) {
        self.lock_admission().time = StepClock::new(time);
    }

    pub(super) fn note_overhead(&self, sink: StageId, time: Duration) {
        self.overheads[sink].store(time.as_nanos() as u64, SeqCst);
    }

    /// Gives the throttle the true load of a step that another process has fetched, in place of the guess.
    #[cfg(feature = "cluster")]
    pub(in crate::engine) fn correct_load(&self, step: u64, load: crate::dataflow::StepLoad) {
        let admission = &mut *self.lock_admission();
        if let Some(place) = step.checked_sub(admission.oldest) {
            admission.throttle.correct(place as usize, load);
        }
    }

    /// Asks for a snapshot. If no step has run since the last one, the snapshot waits for the next step.
    pub(in crate::engine) fn ask_for_snapshot(&self) {
        let mut admission = self.lock_admission();
        if admission.due == SnapshotDue::Later {
            admission.due = SnapshotDue::Soon;
        }
        if admission.has_changed {
            self.metrics.checkpoints.begin();
        }
        drop(admission);
        self.signals.wake_all();
    }

    /// Stops this process's reading, because another process has been told to stop.
    #[cfg(feature = "cluster")]
    pub(in crate::engine) fn wind_down(&self) {
        self.lock_admission().winds_down = true;
    }

    /// Asks for a snapshot at once, even if nothing has changed.
    pub(crate) fn force_snapshot(&self) {
        self.lock_admission().due = SnapshotDue::Now;
    }

    /// Asks for a snapshot at once, and gives the number of its step. If that `halts` the job, no step
    /// follows it until `end_halt`, and a stop takes no further snapshot.
    pub(super) fn snapshot_next_step(&self, halts: bool) -> u64 {
        let mut admission = self.lock_admission();
        admission.due = SnapshotDue::Now;
        if halts && admission.halt == Halt::No {
            admission.halt = Halt::AfterSnapshot;
        }
        self.signals.wake_all();
        admission.next
    }

    pub(super) fn end_halt(&self) {
        self.lock_admission().halt = Halt::No;
        self.signals.wake_all();
    }

    /// Takes a snapshot before any record is read, and reads none until `release`.
    pub(super) fn hold_for_snapshot(&self) {
        let admission = &mut *self.lock_admission();
        (admission.due, admission.is_held) = (SnapshotDue::Now, true);
    }

    /// Ends the pause that `hold_for_snapshot` began. It is called once a checkpoint is on disk.
    pub(super) fn release(&self) {
        if std::mem::take(&mut self.lock_admission().is_held) {
            self.signals.wake_all();
        }
    }

    pub(crate) fn force_watermark(&self, time: Timestamp) {
        self.lock_admission().watermark = Some(time);
    }

    pub(in crate::engine) fn has_open_sources(&self) -> bool {
        !self.lock_admission().open.is_empty()
    }

    /// Whether a source has stopped at the present end of its input, for a later run to go on from there.
    pub(in crate::engine) fn has_paused_sources(&self) -> bool {
        !self.lock_admission().paused.is_empty()
    }

    /// Asks for a step once the clock has passed `time`. Worker 0 watches the clock for all.
    pub(in crate::engine) fn wake_after(&self, time: Timestamp) {
        if self.alarm.fetch_min(time.as_millis(), SeqCst) > time.as_millis() {
            self.signals.unparker(0).unpark();
        }
    }

    /// How long worker 0 may sleep, if a processing-time timer is set.
    pub(super) fn until_alarm(&self, clock: &dyn Clock) -> Option<Duration> {
        let alarm = Some(self.alarm.load(SeqCst)).filter(|&alarm| alarm < i64::MAX)?;
        let millis = alarm.saturating_sub(clock.now().as_millis());
        Some(Duration::from_millis(millis.clamp(0, CLOCK_POLL_MS - 1) as u64 + 1))
    }

    /// Records a failure. The job ends once the failed step and all before it are done.
    pub(in crate::engine) fn fail(&self, rank: FailureRank, error: Error) {
        self.keep_earliest(rank, error);
        self.wanted.fetch_min(rank.0 + 1, SeqCst);
        self.signals.wake_all();
    }

    /// Ends the job at once, for a failure that belongs to no step.
    pub(in crate::engine) fn abort(&self, error: Error) {
        self.keep_earliest(ABORTED, error);
        self.wanted.store(0, SeqCst);
        self.end();
    }

    fn keep_earliest(&self, rank: FailureRank, error: Error) {
        self.signals.has_failed.store(true, SeqCst);
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        if failure.as_ref().is_none_or(|(earliest, _)| rank < *earliest) {
            *failure = Some((rank, error));
        }
    }

    fn end(&self) {
        if !self.over.swap(true, SeqCst) {
            let _ = self.notices.send(Notice::Over);
        }
        self.signals.wake_all();
    }

    pub(in crate::engine) fn is_over(&self) -> bool {
        self.over.load(SeqCst)
    }

    pub(in crate::engine) fn has_failed(&self) -> bool {
        self.wanted.load(SeqCst) < u64::MAX
    }

    /// Whether there is a failure that ranks before `rank`.
    pub(super) fn has_failed_by(&self, rank: FailureRank) -> bool {
        let failure = || self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        self.has_failed() && failure().as_ref().is_some_and(|(earliest, _)| *earliest < rank)
    }

    pub(super) fn is_cancelled(&self, step: &Step) -> bool {
        step.number >= self.wanted.load(SeqCst)
    }

    /// Calls `read` with the error that aborted the job, if it was aborted.
    #[cfg(feature = "cluster")]
    pub(in crate::engine) fn with_abort_error<R>(
        &self,
        read: impl FnOnce(&Error) -> R,
    ) -> Option<R> {
        let failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        failure
            .as_ref()
            .filter(|(rank, _)| *rank == ABORTED)
            .map(|(_, error)| read(error))
    }

    pub(crate) fn take_failure(&self) -> Option<Error> {
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        failure.take().map(|(_, error)| error)
    }
}
