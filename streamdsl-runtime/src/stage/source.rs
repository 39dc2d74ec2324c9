use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Fetched, Persistence, Role, Stage, StageFactory, fail};
use crate::base::{Error, ErrorKind, Result, Site, catch};
use crate::checkpoint::{Class, Label, RestoreContext, Saved, StoredState};
#[cfg(feature = "cluster")]
use crate::connector::Division;
use crate::connector::{Boundedness, Obstacle, OpenContext, Poll, Reader};
use crate::dataflow::{
    Consumer, Meta, Outline, PartitionTurn, Partitions, Setup, StageMetrics, StepContext,
};
use crate::report::{Report, ReportedLosses, SourceYield};
use crate::time::Timestamp;

pub(crate) struct SourceFactory<R, C> {
    pub(crate) site: Site,
    pub(crate) reader: Mutex<R>,
    pub(crate) chain: C,
    /// It is used under the reader's lock, or before the workers start.
    pub(crate) has_ended: AtomicBool,
}

impl<R, C> SourceFactory<R, C> {
    fn reader(&self) -> MutexGuard<'_, R> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<R: Reader, C: Consumer<R::Item>> StageFactory for SourceFactory<R, C> {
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
        self.reader().commit();
        Ok(())
    }

    fn partitions(&self) -> Option<Arc<Partitions>> {
        self.reader().partitions()
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        self.reader().obstacle()
    }

    #[cfg(feature = "cluster")]
    fn division(&self) -> Division {
        self.reader().division()
    }

    #[cfg(feature = "cluster")]
    fn options(&self) -> Vec<(&'static str, String)> {
        let mut options = self.reader().options();
        options.push(("type", std::any::type_name::<R>().into()));
        options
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
        Ok(Persistence { label: Some(label), ..Persistence::default() })
    }

    fn boundedness(&self) -> Boundedness {
        self.reader().boundedness()
    }

    fn restore(&self, stored: &StoredState, restore_context: &RestoreContext<'_>) -> Result<()> {
        self.reader().restore(&stored.sections, restore_context)?;
        self.has_ended.store(stored.watermark == Timestamp::MAX, Relaxed);
        Ok(())
    }

    fn save(&self) -> Result<Option<Saved>> {
        let mut saved = Saved::new(|out| self.reader().save(out))?;
        if self.has_ended.load(Relaxed) {
            saved.watermark = Timestamp::MAX;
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
            polled: Ok(Poll::Pending),
            state,
            records: 0,
            progress: None,
            has_ended: false,
            turn,
            noted: ReportedLosses::default(),
            noted_yield: SourceYield::default(),
        })
    }
}

struct SourceStage<'s, R: Reader, C: Consumer<R::Item>> {
    shared: &'s SourceFactory<R, C>,
    chunk: R::Chunk,
    polled: Result<Poll>,
    state: C::State,
    records: u64,
    progress: Option<(u64, u64)>,
    has_ended: bool,
    turn: Option<Rc<PartitionTurn>>,
    noted: ReportedLosses,
    noted_yield: SourceYield,
}

impl<R: Reader, C: Consumer<R::Item>> SourceStage<'_, R, C> {
    fn count_losses(&mut self, cx: &mut StepContext<'_>) {
        let mut totals = Report::default();
        R::report(&self.chunk, &mut totals);
        let own = SourceYield { has_given: self.records > 0, has_skipped: totals.bad_records > 0 };
        if std::mem::replace(&mut self.noted_yield, own) != own {
            totals.yields.insert(0, own);
        }
        if let Some(losses) = self.noted.news(totals) {
            cx.host.count_losses(cx.step, losses);
        }
    }

    fn records_in(&self) -> u64 {
        // A chunk that has failed is not in `records`.
        self.records.saturating_sub(R::routed_bad_records(&self.chunk))
    }
}

impl<R: Reader, C: Consumer<R::Item>> Stage for SourceStage<'_, R, C> {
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
        match &self.polled {
            Ok(Poll::Pending) if self.turn.as_ref().is_some_and(|turn| turn.begin_time()) => {
                Fetched::Time
            }
            Ok(Poll::Pending) => Fetched::Nothing,
            Ok(Poll::Ready(origin, load)) => {
                self.turn
                    .iter()
                    .for_each(|turn| turn.begin_chunk(R::partition(&self.chunk)));
                Fetched::Chunk(origin.clone(), *load)
            }
            Ok(Poll::Done) | Err(_) => {
                has_ended.store(true, Relaxed);
                Fetched::Last
            }
        }
    }

    #[cfg(feature = "cluster")]
    fn checksum(&self) -> u32 {
        R::checksum(&self.chunk)
    }

    #[cfg(feature = "cluster")]
    fn discard(&mut self) -> Result<()> {
        std::mem::replace(&mut self.polled, Ok(Poll::Pending)).map(drop)
    }

    fn run_step(&mut self, cx: &mut StepContext<'_>) {
        let Self { shared: SourceFactory { chain, .. }, chunk, polled, state, records, .. } = self;
        let outcome = catch(|| {
            match std::mem::replace(polled, Ok(Poll::Pending))? {
                Poll::Pending => {}
                Poll::Ready(..) => *records += decode::<R, C>(chunk, chain, state, cx)?,
                Poll::Done => chain.watermark(state, Meta { time: Timestamp::MAX, row: 0 }, cx)?,
            }
            chain.end_step(state, cx)
        });
        if let Err(error) = outcome {
            fail(chain, state, error, cx);
        }
        self.count_losses(cx);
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
fn decode<R: Reader, C: Consumer<R::Item>>(
    chunk: &mut R::Chunk,
    chain: &C,
    state: &mut C::State,
    cx: &mut StepContext<'_>,
) -> Result<u64> {
    let mut records = 0;
    R::decode(
        chunk,
        #[inline(always)]
        |row, value| {
            records += 1;
            chain.record(state, Meta { time: Timestamp::MIN, row }, value, cx)
        },
    )?;
    Ok(records)
}
