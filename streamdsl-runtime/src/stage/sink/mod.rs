//! Ordered sinks: any worker encodes a step's rows, and one worker writes the steps in order.

mod commits;
mod tail;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use tail::SinkTail;

use self::commits::Commits;
use super::in_order::InOrder;
use super::{Persistence, Progress, Role, Stage, StageFactory};
use crate::base::{ErrorKind, Result, Site, catch};
use crate::checkpoint::{Class, Label, RestoreContext, Saved, StoredState};
use crate::connector::{
    Ending, LONGEST_STRIDE, Obstacle, OpenContext, Recovery, WriteContext, Writer,
};
use crate::dataflow::{Batch, Host, Setup, StageId, StepContext, Stride};
use crate::report::Report;

/// Each process has its own part of a sink. They are spread over its workers.
pub(super) fn writing_worker(stage: StageId, setup: &Setup<'_>) -> usize {
    setup.local_workers().start + stage % setup.threads
}

/// A sink's writer, and its commits.
pub(crate) struct SinkFactory<'a, B, W: Writer<B>> {
    site: Site,
    writer: Mutex<W>,
    commits: Commits<'a, W::Pending>,
    batch: PhantomData<fn(B)>,
}

impl<B, W: Writer<B>> SinkFactory<'_, B, W> {
    pub(crate) fn new(site: Site, writer: W) -> Self {
        Self { site, writer: Mutex::new(writer), commits: Commits::default(), batch: PhantomData }
    }

    fn writer(&self) -> MutexGuard<'_, W> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the writer's state for a checkpoint, and queues what is to be committed after it.
    fn prepare(&self, writer: &mut W) -> Result<Option<Saved>> {
        let prepared = writer.prepare().map_err(|error| error.in_operator(self.site))?;
        self.commits.queue(prepared.pending);
        Ok(prepared.state)
    }
}

impl<'a, B: Batch, W: Writer<B> + 'a> StageFactory for SinkFactory<'a, B, W> {
    fn open(&self, context: &mut OpenContext) -> Result<()> {
        let mut writer = self.writer();
        catch(|| writer.open(context))?;
        self.commits.start(writer.committer());
        Ok(())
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
            claims: writer.claims(),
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
        self.prepare(&mut self.writer())
    }

    fn commit(&self) -> Result<()> {
        catch(|| self.commits.commit_oldest())
    }

    fn close(&self) -> Result<()> {
        catch(|| self.writer().close())
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        self.writer().obstacle()
    }

    fn has_steady_pace(&self) -> bool {
        // Such a batch is bytes for a file or a pipe, and no code of the user's sees its rows.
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

/// One worker's copy of a sink stage. Only the writing worker's gets any batch.
struct SinkStage<'s, 'a, B, W: Writer<B>> {
    shared: &'s SinkFactory<'a, B, W>,
    input: InOrder,
    stride: Stride,
    taken: u64,
    is_full: bool,
    /// Whether its reader has gone, and its rows are dropped for the sake of the other sinks.
    is_closed: bool,
}

impl<B: Batch, W: Writer<B>> Stage for SinkStage<'_, '_, B, W> {
    fn work(&mut self, host: &mut dyn Host) -> Progress {
        let Some(mut envelope) = self.input.next(host) else { return Progress::Idle };
        if self.is_closed {
            envelope.permit.batch::<B>().clear();
            return Progress::Worked;
        }
        // Rows that wait for a slow commit must not pile up without bound.
        if self.is_full || self.shared.commits.has_queued() {
            self.shared.commits.wait_for_committer();
        }
        let mut writer = self.shared.writer();
        let (batch, taken) = (envelope.permit.batch::<B>(), &*host.taken_rows());
        let with_batch = self.taken + batch.rows() as u64;
        let written = catch(|| {
            let (cx, stride) = (StepContext { step: &envelope.step, host }, &mut self.stride);
            let context =
                WriteContext { ends_step: envelope.last, now: cx.step.now, cx, taken, stride };
            writer.write(batch, context)?;
            taken.store(with_batch, Relaxed);
            if envelope.last
                && envelope.step.snapshot.is_some()
                && let Some(saved) = self.shared.prepare(&mut writer)?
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
