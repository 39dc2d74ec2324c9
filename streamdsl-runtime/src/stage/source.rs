//! The stage that polls a source for a chunk, decodes it, and runs the first operators on its records.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Fetched, Persistence, Role, Silence, Stage, StageFactory, fail};
use crate::base::{Error, ErrorKind, Result, Site, catch};
use crate::checkpoint::{Class, Label, RestoreContext, Saved, Section, StoredState};
use crate::connector::{
    Boundedness, DecodeLog, Decoder, Obstacle, OpenContext, Poll, SourcePosition, SplitReader,
};
#[cfg(feature = "cluster")]
use crate::connector::{Division, PeerMessage};
use crate::dataflow::{
    Consumer, Meta, Outline, PartitionTurn, Partitions, Setup, StageMetrics, StepContext,
    Transactions,
};
use crate::report::{Report, ReportedLosses, SourceYield};
use crate::time::{Clock, Timestamp, take_guesses};

/// A source with the chain of operators that follows it.
pub(crate) struct SourceFactory<R, D, C> {
    pub(crate) site: Site,
    pub(crate) reader: Mutex<R>,
    pub(crate) decoder: D,
    pub(crate) chain: C,
    /// Whether the input has ended. It is used under the reader's lock, or before the
    /// workers start.
    pub(crate) has_ended: AtomicBool,
    /// Whether the end of the input is only the end of this run.
    pub(crate) pauses: AtomicBool,
    /// Present if the source can be idle, and its reader leaves that to the engine.
    pub(crate) silence: Option<Mutex<Silence>>,
}

impl<R, D, C> SourceFactory<R, D, C> {
    fn reader(&self) -> MutexGuard<'_, R> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn silence(&self) -> Option<MutexGuard<'_, Silence>> {
        Some(self.silence.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<R: SplitReader, D: Decoder<R::Chunk>, C: Consumer<D::Item>> StageFactory
    for SourceFactory<R, D, C>
{
    fn role(&self) -> Role {
        let input = self.reader().describe();
        Role::Source(Outline::operator(self.site, input, self.chain.outline()))
    }

    fn is_source(&self) -> bool {
        true
    }

    fn open(&self, context: &mut OpenContext) -> Result<()> {
        catch(|| self.reader().open(context))
    }

    fn close(&self) -> Result<()> {
        self.reader().close()
    }

    fn commit(&self) -> Result<()> {
        self.reader().checkpointed();
        Ok(())
    }

    fn partitions(&self) -> Option<Arc<Partitions>> {
        let own = self.silence().map(|silence| silence.table.clone());
        own.or_else(|| self.reader().partitions())
    }

    fn show_clock(&self, clock: &dyn Clock) {
        if let Some(mut silence) = self.silence() {
            silence.now = clock.now();
        }
    }

    fn pause_at_end(&self) {
        self.pauses.store(true, Relaxed);
        self.reader().expect_more();
    }

    fn move_to(&self, position: SourcePosition) -> Result<(), &'static str> {
        self.reader().move_to(position)
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        self.reader().obstacle()
    }

    fn transactions(&self) -> Transactions {
        self.reader().transactions()
    }

    #[cfg(feature = "cluster")]
    fn division(&self) -> Division {
        self.reader().division()
    }

    #[cfg(feature = "cluster")]
    fn options(&self) -> Vec<(&'static str, String)> {
        let mut options = self.decoder.options();
        options.extend(self.reader().options());
        options.push(("type", std::any::type_name::<(R, D)>().into()));
        options
    }

    #[cfg(feature = "cluster")]
    fn take_messages(&self) -> Vec<(usize, PeerMessage)> {
        self.reader().take_messages()
    }

    #[cfg(feature = "cluster")]
    fn receive(&self, message: PeerMessage) -> Result<()> {
        self.reader().receive(message)
    }

    fn has_caught_up(&self) -> bool {
        self.reader().has_caught_up()
    }

    fn persistence(&self) -> Result<Persistence> {
        let reader = self.reader();
        let layout = reader.layout().map_err(|why| {
            let input = reader.describe();
            Error::invalid(format!(
                "checkpoints need an input that can be read again, and {input} is not one: {why}"
            ))
            .in_operator(self.site)
        })?;
        let label =
            Label::new(Class::Source, self.site, String::new(), layout).with_facts(reader.facts());
        Ok(Persistence { label: Some(label), claims: reader.claims(), ..Persistence::default() })
    }

    fn boundedness(&self) -> Boundedness {
        if self.pauses.load(Relaxed) { Boundedness::Endless } else { self.reader().boundedness() }
    }

    fn restore(&self, stored: &StoredState, restore_context: &RestoreContext<'_>) -> Result<()> {
        let positions = stored.sections.iter().map(Section::only).collect::<Result<_>>()?;
        self.reader().restore(positions, restore_context)?;
        self.has_ended.store(stored.watermark == Timestamp::MAX, Relaxed);
        if let Some(table) = self.partitions().filter(|_| stored.watermark < Timestamp::MAX) {
            table.lock().resume_at(stored.watermark);
        }
        Ok(())
    }

    fn save(&self) -> Result<Option<Saved>> {
        let mut saved = Saved::new(|out| out.value(&self.reader().position()?))?;
        if self.has_ended.load(Relaxed) {
            saved.watermark = Timestamp::MAX;
        } else if let Some(table) = self.partitions() {
            saved.watermark = table.lock().time_for_checkpoint();
        }
        Ok(Some(saved))
    }

    fn instantiate(&self, setup: &Setup<'_>) -> Box<dyn Stage + '_> {
        let turn = self
            .partitions()
            .map(|partitions| Rc::new(PartitionTurn::new(partitions)));
        let (chunk, state) =
            (R::Chunk::default(), self.chain.state(&Setup { turn: turn.clone(), ..*setup }));
        Box::new(SourceStage {
            shared: self,
            chunk,
            scratch: D::Scratch::default(),
            log: DecodeLog::default(),
            polled: Ok(Poll::Pending),
            state,
            records: 0,
            progress: None,
            has_ended: false,
            turn,
            reported: ReportedLosses::default(),
            reported_yield: SourceYield::default(),
        })
    }
}

/// One worker's copy of a source stage.
struct SourceStage<'s, R: SplitReader, D: Decoder<R::Chunk>, C: Consumer<D::Item>> {
    shared: &'s SourceFactory<R, D, C>,
    chunk: R::Chunk,
    scratch: D::Scratch,
    log: DecodeLog,
    /// What `fetch` has found, until `run_step` acts on it.
    polled: Result<Poll>,
    state: C::State,
    /// The records that this worker has emitted, bad ones included.
    records: u64,
    progress: Option<(u64, u64)>,
    has_ended: bool,
    turn: Option<Rc<PartitionTurn>>,
    /// What the job's ledger has been told so far.
    reported: ReportedLosses,
    reported_yield: SourceYield,
}

impl<R: SplitReader, D: Decoder<R::Chunk>, C: Consumer<D::Item>> SourceStage<'_, R, D, C> {
    fn count_losses(&mut self, cx: &mut StepContext<'_>) {
        self.log.report.guessed_times += take_guesses();
        let mut totals = self.log.report.clone();
        let own = SourceYield { has_given: self.records > 0, has_skipped: totals.bad_records > 0 };
        if std::mem::replace(&mut self.reported_yield, own) != own {
            totals.yields.insert(0, own);
        }
        if let Some(losses) = self.reported.take_increase(totals) {
            cx.host.count_losses(cx.step, losses);
        }
    }

    fn records_in(&self) -> u64 {
        // A chunk that has failed is not in `records`.
        self.records.saturating_sub(self.log.routed)
    }
}

impl<R: SplitReader, D: Decoder<R::Chunk>, C: Consumer<D::Item>> Stage
    for SourceStage<'_, R, D, C>
{
    fn read_ahead(&mut self) {
        R::read_ahead(&mut self.chunk);
    }

    fn fetch(&mut self, most: usize) -> Fetched {
        let (mut reader, has_ended) = (self.shared.reader(), &self.shared.has_ended);
        let poll = || {
            if has_ended.load(Relaxed) {
                Ok(Poll::Done)
            } else {
                reader.poll(&mut self.chunk, most)
            }
        };
        self.polled = catch(poll).map_err(|error| match error.kind() {
            ErrorKind::Panic => error.in_operator(self.shared.site),
            _ => error,
        });
        self.progress = reader.progress();
        self.has_ended |= matches!(self.polled, Ok(Poll::Done));
        let is_pending = matches!(self.polled, Ok(Poll::Pending));
        if let Some(mut silence) = self.shared.silence() {
            silence.note_poll(is_pending && reader.is_drained());
        }
        let has_gone_idle = self.turn.as_ref().is_some_and(|turn| turn.has_gone_idle());
        match &self.polled {
            Ok(Poll::Pending) => {
                let has_moved = self.turn.as_ref().is_some_and(|turn| turn.begin_time());
                if has_moved || has_gone_idle { Fetched::Time } else { Fetched::Nothing }
            }
            Ok(Poll::Done) if self.shared.pauses.load(Relaxed) && !has_ended.load(Relaxed) => {
                self.polled = Ok(Poll::Pending);
                Fetched::Paused
            }
            Ok(Poll::Ready(origin, load)) => {
                self.turn
                    .iter()
                    .for_each(|turn| turn.begin_chunk(R::partition(&self.chunk)));
                Fetched::Chunk(origin.clone(), *load)
            }
            &Ok(Poll::Elsewhere(process, load)) => {
                self.polled = Ok(Poll::Pending);
                Fetched::Elsewhere(process, load)
            }
            Ok(Poll::Done) => {
                has_ended.store(true, Relaxed);
                Fetched::Last
            }
            // A follower may be polled again for a later step, which must not take this for the end of
            // the input and fire all windows.
            Err(_) => Fetched::Last,
        }
    }

    fn run_step(&mut self, cx: &mut StepContext<'_>) {
        let Self { shared, chunk, scratch, log, polled, state, records, .. } = self;
        let SourceFactory { decoder, chain, .. } = shared;
        log.bad_records.clear();
        let outcome = catch(|| {
            match std::mem::replace(polled, Ok(Poll::Pending))? {
                Poll::Pending | Poll::Elsewhere(..) => {}
                Poll::Ready(..) => {
                    *records += decode(decoder, chunk, scratch, log, chain, state, cx)?
                }
                Poll::Done => chain.watermark(state, Meta { time: Timestamp::MAX, row: 0 }, cx)?,
            }
            chain.end_step(state, cx)
        });
        if let Err(error) = outcome {
            fail(chain, state, error, cx);
        }
        self.count_losses(cx);
        let next_look = self
            .shared
            .silence()
            .and_then(|silence| silence.next_look(cx.step.now));
        if let Some(time) = next_look.filter(|_| !self.shared.has_ended.load(Relaxed)) {
            cx.host.wake_after(time);
        }
        self.turn.iter().for_each(|turn| turn.end());
    }

    fn add_metrics(&self, metrics: &mut StageMetrics) {
        metrics.report.records_in = self.records_in();
        metrics.progress = self.progress;
        metrics.has_ended = self.has_ended;
        self.shared.chain.add_metrics(&self.state, metrics);
        metrics.took(self.records);
    }

    fn finish(self: Box<Self>, report: &mut Report) {
        report.records_in += self.records_in();
        self.shared.chain.finish(self.state, report);
    }
}

/// The fused loop. As a function of its own, it tells the compiler that its arguments are distinct.
#[inline(never)]
fn decode<Chunk, D: Decoder<Chunk>, C: Consumer<D::Item>>(
    decoder: &D,
    chunk: &mut Chunk,
    scratch: &mut D::Scratch,
    log: &mut DecodeLog,
    chain: &C,
    state: &mut C::State,
    cx: &mut StepContext<'_>,
) -> Result<u64> {
    let mut records = 0;
    decoder.decode(
        chunk,
        scratch,
        log,
        #[inline(always)]
        |row, value| {
            records += 1;
            chain.record(state, Meta { time: Timestamp::MIN, row }, value, cx)
        },
    )?;
    Ok(records)
}
