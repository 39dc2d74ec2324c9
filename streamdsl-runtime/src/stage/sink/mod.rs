//! Ordered sinks: any worker encodes a step's rows, and one worker writes the steps in order.

mod piece;
mod tail;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use piece::LONGEST_STRIDE;
pub(crate) use piece::Piece;
pub(crate) use tail::SinkTail;

use super::in_order::InOrder;
use super::{Blueprint, Opening, Persistence, Progress, Role, Stage};
use crate::blame::catch;
use crate::checkpoint::{Class, Facts, Label, Saved, Section, Stored, Terms};
use crate::error::{Error, ErrorKind, Site};
use crate::flow::{Batch, Cx, Flow, Host, Setup, StageId, Stride};
use crate::report::Report;

/// The half of a sink that runs in parallel.
pub trait Encode<T>: Send + Sync {
    type Batch: Batch;

    fn encode(&self, batch: &mut Self::Batch, row: u32, value: T) -> Flow;
}

/// The half of a sink that sees everything in order.
pub trait Writer<B>: Send {
    /// One line, such as `csv "out.csv"`.
    fn describe(&self) -> String;

    fn open(&mut self, _opening: &mut Opening) -> Flow {
        Ok(())
    }

    fn write(&mut self, batch: &mut B, piece: Piece<'_>) -> Flow;

    fn recovery(&self) -> Recovery {
        Recovery::Repeats
    }

    /// The options that decide what its state means.
    fn facts(&self) -> Facts {
        Facts::new()
    }

    /// As `Blueprint::restore`.
    fn restore(&mut self, _section: &Section, _terms: &Terms<'_>) -> Flow {
        Ok(())
    }

    /// Whether it holds so much back for the next checkpoint that this should come early.
    fn is_full(&self) -> bool {
        false
    }

    /// It gives its state exactly if its `recovery` says that it has one.
    fn save(&mut self) -> Result<Option<Saved>, Error> {
        Ok(None)
    }

    /// As `Blueprint::commit`.
    fn commit(&mut self) -> Flow {
        Ok(())
    }

    /// Called once, unless the job has failed.
    fn close(&mut self) -> Flow {
        Ok(())
    }

    /// Called last, once all sinks have been closed or the job has failed. An output that was to
    /// replace another does so now, or else says in a sentence where its rows are.
    fn conclude(&mut self, _ending: Ending) -> Result<Option<String>, Error> {
        Ok(None)
    }

    /// Whether `open` would refuse an output that no checkpoint in `directory` accounts for. It
    /// changes nothing.
    fn check_start(&self, _directory: &Path, _overwrites: bool) -> Flow {
        Ok(())
    }
}

/// How a job has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Succeeded,
    Stopped,
    /// It has read all of its input, and fails for records that its rows lack.
    Incomplete,
    Failed,
}

/// What becomes of the rows that a sink has had since a checkpoint, when the job goes back to it.
pub enum Recovery {
    /// They stay, and come again.
    Repeats,
    /// They have gone with the process, and so may those from before it. A job with checkpoints is
    /// refused, with this advice.
    Forgets(&'static str),
    /// The test that holds them knows which run each is from.
    UpToTheTest,
    /// It takes them back, by a state of this layout.
    Rewinds(&'static str),
    /// Likewise, and that state is the rows of the keys that this process has.
    Holds(&'static str),
    /// It shows none until a later checkpoint is on disk.
    Commits(&'static str),
}

/// Each process has its own part of a sink. They are spread over its workers.
pub(super) fn writing_worker(stage: StageId, setup: &Setup<'_>) -> usize {
    setup.colleagues().start + stage % setup.threads
}

pub(crate) struct SinkBlueprint<B, W> {
    site: Site,
    writer: Mutex<W>,
    /// Whoever waits for the writer holds this. A worker with a backlog would otherwise take the
    /// writer again at once, and keep a checkpoint from being committed.
    next_in_line: Mutex<()>,
    batch: PhantomData<fn(B)>,
}

impl<B, W> SinkBlueprint<B, W> {
    pub(crate) fn new(site: Site, writer: W) -> Self {
        Self { site, writer: Mutex::new(writer), next_in_line: Mutex::new(()), batch: PhantomData }
    }

    fn writer(&self) -> MutexGuard<'_, W> {
        let _waiting = self.next_in_line.lock();
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<B: Batch, W: Writer<B>> Blueprint for SinkBlueprint<B, W> {
    fn open(&self, opening: &mut Opening) -> Flow {
        catch(|| self.writer().open(opening))
    }

    fn persistence(&self) -> Result<Persistence, Error> {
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

    fn restore(&self, stored: &Stored, terms: &Terms<'_>) -> Flow {
        self.writer().restore(&stored.sections[0], terms)
    }

    fn check_start(&self, directory: &Path, overwrites: bool) -> Flow {
        self.writer().check_start(directory, overwrites)
    }

    fn conclude(&self, ending: Ending) -> Result<Option<String>, Error> {
        self.writer().conclude(ending)
    }

    fn save(&self) -> Result<Option<Saved>, Error> {
        self.writer().save().map_err(|error| error.in_operator(self.site))
    }

    fn commit(&self) -> Flow {
        catch(|| self.writer().commit())
    }

    fn close(&self) -> Flow {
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
    shared: &'s SinkBlueprint<B, W>,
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
            envelope.lease.batch::<B>().clear();
            return Progress::Worked;
        }
        let mut writer = self.shared.writer();
        let (batch, taken) = (envelope.lease.batch::<B>(), &*host.taken_rows());
        let with_batch = self.taken + batch.rows() as u64;
        let written = catch(|| {
            let (cx, stride) = (Cx { step: &envelope.step, host }, &mut self.stride);
            let piece = Piece { ends_step: envelope.last, now: cx.step.now, cx, taken, stride };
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
