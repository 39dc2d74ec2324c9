//! Ordered sinks: any worker encodes a step's rows, and one worker writes the steps in order.

mod tail;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use tail::SinkTail;

use super::in_order::InOrder;
use super::{Persistence, Progress, Role, Stage, StageFactory};
use crate::base::{ErrorKind, Result, Site, catch};
use crate::checkpoint::{Class, Label, RestoreContext, Saved, StoredState};
use crate::connector::{Ending, LONGEST_STRIDE, OpenContext, Recovery, WriteContext, Writer};
use crate::dataflow::{Batch, Host, Setup, StageId, StepContext, Stride};
use crate::report::Report;

/// Each process has its own part of a sink. They are spread over its workers.
pub(super) fn writing_worker(stage: StageId, setup: &Setup<'_>) -> usize {
    setup.colleagues().start + stage % setup.threads
}

pub(crate) struct SinkFactory<B, W> {
    site: Site,
    writer: Mutex<W>,
    /// Whoever waits for the writer holds this. A worker with a backlog would otherwise take the
    /// writer again at once, and keep a checkpoint from being committed.
    next_in_line: Mutex<()>,
    batch: PhantomData<fn(B)>,
}

impl<B, W> SinkFactory<B, W> {
    pub(crate) fn new(site: Site, writer: W) -> Self {
        Self { site, writer: Mutex::new(writer), next_in_line: Mutex::new(()), batch: PhantomData }
    }

    fn writer(&self) -> MutexGuard<'_, W> {
        let _waiting = self.next_in_line.lock();
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<B: Batch, W: Writer<B>> StageFactory for SinkFactory<B, W> {
    fn open(&self, context: &mut OpenContext) -> Result<()> {
        catch(|| self.writer().open(context))
    }

    fn persistence(&self) -> Result<Persistence> {
        let writer = self.writer();
        let recovery = writer.recovery();
        let (layout, repeats) = match recovery {
            Recovery::Repeats => (None, true),
            Recovery::Forgets(_) | Recovery::UpToTheTest => (None, false),
            Recovery::Rewinds(layout) | Recovery::Holds(layout) => (Some(layout), false),
            Recovery::Commits(layout) => (Some(layout), true),
        };
        let label = layout.map(|layout| {
            Label::new(Class::Sink, self.site, String::new(), layout).with_facts(writer.facts())
        });
        let is_by_key = matches!(recovery, Recovery::Holds(_));
        let forgets =
            if let Recovery::Forgets(advice) = recovery { Some((self.site, advice)) } else { None };
        Ok(Persistence {
            label,
            repeats_in: repeats.then(|| writer.describe()),
            is_by_key,
            forgets,
        })
    }

    fn restore(&self, stored: &StoredState, restore_context: &RestoreContext<'_>) -> Result<()> {
        self.writer().restore(&stored.sections[0], restore_context)
    }

    fn check_start(&self, directory: &Path, overwrites: bool) -> Result<()> {
        self.writer().check_start(directory, overwrites)
    }

    fn conclude(&self, ending: Ending) -> Result<Option<String>> {
        self.writer().conclude(ending)
    }

    fn save(&self) -> Result<Option<Saved>> {
        self.writer().save().map_err(|error| error.in_operator(self.site))
    }

    fn commit(&self) -> Result<()> {
        catch(|| self.writer().commit())
    }

    fn close(&self) -> Result<()> {
        catch(|| self.writer().close())
    }

    fn encodes_before_merge(&self) -> bool {
        B::SPLICE.is_some()
    }

    fn role(&self) -> Role {
        Role::Sink(self.writer().describe())
    }

    fn instantiate(&self, _setup: &Setup<'_>) -> Box<dyn Stage + '_> {
        Box::new(SinkStage {
            shared: self,
            input: InOrder::default(),
            stride: Stride::new(LONGEST_STRIDE),
            taken: 0,
            is_full: false,
            is_closed: false,
        })
    }
}

struct SinkStage<'s, B, W> {
    shared: &'s SinkFactory<B, W>,
    input: InOrder,
    stride: Stride,
    taken: u64,
    is_full: bool,
    /// Whether its reader has gone, and its rows are dropped for the sake of the other sinks.
    is_closed: bool,
}

impl<B: Batch, W: Writer<B>> Stage for SinkStage<'_, B, W> {
    fn work(&mut self, host: &mut dyn Host) -> Progress {
        let Some(mut envelope) = self.input.next(host) else { return Progress::Idle };
        if self.is_closed {
            envelope.permit.batch::<B>().clear();
            return Progress::Worked;
        }
        let mut writer = self.shared.writer();
        let (batch, taken) = (envelope.permit.batch::<B>(), &*host.taken_rows());
        let with_batch = self.taken + batch.rows() as u64;
        let written = catch(|| {
            let (cx, stride) = (StepContext { step: &envelope.step, host }, &mut self.stride);
            let piece =
                WriteContext { ends_step: envelope.last, now: cx.step.now, cx, taken, stride };
            writer.write(batch, piece)?;
            taken.store(with_batch, Relaxed);
            if envelope.last
                && envelope.step.snapshot.is_some()
                && let Some(saved) =
                    writer.save().map_err(|error| error.in_operator(self.shared.site))?
            {
                host.save(&envelope.step, saved);
            }
            let was_full = std::mem::replace(&mut self.is_full, writer.is_full());
            if self.is_full && !was_full {
                host.ask_for_snapshot();
            }
            Ok(())
        });
        self.taken = taken.load(Relaxed);
        let written = written.or_else(|error| {
            if error.kind() != ErrorKind::OutputClosed {
                return Err(error);
            }
            let mut losses = Report::default();
            losses.notes.push(format!(
                "the reader of {} has gone, and got no more rows",
                writer.describe()
            ));
            host.close_sink(error)?;
            host.count_losses(&envelope.step, losses);
            self.is_closed = true;
            Ok(())
        });
        match written {
            Ok(()) => Progress::Worked,
            Err(error) => {
                host.fail(&envelope.step, error);
                Progress::Failed
            }
        }
    }

    fn finish(self: Box<Self>, report: &mut Report) {
        report.records_out += self.taken;
    }
}
