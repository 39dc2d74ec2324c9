use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::local::Launch;
use super::pacing::Pacing;
use super::restore::{RestoreCheck, Restorer};
use crate::error::Error;
use crate::flow::END_OF_INPUT;
use crate::monitor::{Explanation, Layout};
use crate::report::Report;
use crate::stage::{Built, Extent, Share};
use crate::time::{Clock, IntoSpan, Parameter, Span, SystemClock};

const MAX_THREADS: usize = 256;
const MAX_BATCH_SIZE: usize = 1 << 20;

/// A whole pipeline, ready to run. It borrows whatever the pipeline's closures and sinks borrow.
///
/// With one source and pure functions, none of the settings here changes what a sink is given.
#[must_use = "a job does nothing until it is run"]
pub struct Job<'a> {
    built: Result<Built<'a>, Error>,
    settings: Settings<'a>,
}

pub(super) struct Settings<'a> {
    pub(super) threads: usize,
    batch_size: Option<usize>,
    pub(super) pin: Option<bool>,
    pub(super) stop_timeout: Parameter,
    pub(super) clock: Box<dyn Clock + 'a>,
    pub(super) checkpoint_dir: Option<PathBuf>,
    pub(super) checkpoint_every: Parameter,
    pub(super) droppable: Vec<String>,
    pub(super) accepted: Vec<String>,
    pub(super) drops_late: bool,
    pub(super) overwrites: bool,
    /// Whether checkpoints are taken only to see what they cost.
    pub(super) is_timing: bool,
    #[cfg(feature = "cluster")]
    pub(super) cluster: Option<super::Cluster>,
}

impl Settings<'_> {
    pub(super) fn share(&self) -> Share {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = &self.cluster {
            return cluster.share();
        }
        Share::WHOLE
    }

    /// Each step costs a cluster some messages, so it takes larger ones.
    pub(super) fn batch_size(&self) -> usize {
        self.batch_size
            .unwrap_or(if self.share().processes > 1 { 32_768 } else { 16_384 })
    }

    fn check(&self) -> Result<(), Error> {
        within("number of threads", self.threads, MAX_THREADS)?;
        if cfg!(not(unix)) && self.checkpoint_dir.is_some() {
            return Err(Error::invalid(
                "checkpoints need Linux or macOS, where a directory can be synced and a file keeps \
                 its identity; on Windows, run the job under WSL",
            ));
        }
        #[cfg(feature = "cluster")]
        self.cluster.iter().try_for_each(super::Cluster::check)?;
        within("number of threads of all processes", self.workers(), MAX_THREADS)
    }

    fn workers(&self) -> usize {
        self.threads * self.share().processes
    }
}

impl<'a> Job<'a> {
    pub(crate) fn new(built: Result<Built<'a>, Error>) -> Self {
        built.iter().for_each(crate::join::mark_table_sources);
        let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let (threads, clock) = (threads.min(MAX_THREADS), Box::new(SystemClock));
        let settings = Settings {
            threads,
            batch_size: None,
            pin: None,
            stop_timeout: Span::from_secs(5).into_parameter(),
            clock,
            checkpoint_dir: None,
            checkpoint_every: Span::from_secs(10).into_parameter(),
            droppable: Vec::new(),
            accepted: Vec::new(),
            drops_late: false,
            overwrites: false,
            is_timing: false,
            #[cfg(feature = "cluster")]
            cluster: None,
        };
        Self { built, settings }
    }

    /// Sets the number of workers, from 1 to 256. The default is one for each core that the
    /// process may use, going by its affinity mask and its cgroup's quota.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    /// Sets the most records that travel together, from 1 to 2<sup>20</sup>. The default is 16,384,
    /// and 32,768 in a cluster. A batch leaves as soon as the source has nothing ready, and a slow
    /// job takes smaller ones by itself.
    pub fn batch_size(mut self, records: usize) -> Self {
        self.settings.batch_size = Some(records);
        self
    }

    /// Sets whether each worker is pinned to a core, on Linux. By default they are if the job has a
    /// worker for each core of its affinity mask. Workers that outnumber the cores are never pinned.
    /// See also [`on_all_cores`](crate::on_all_cores).
    pub fn pin(mut self, pin: bool) -> Self {
        self.settings.pin = Some(pin);
        self
    }

    /// Sets how long a job that was told to stop may take over the work in hand and its last checkpoint.
    /// After that it fails, and the checkpoint before stands. The default is 5 s.
    pub fn stop_timeout(mut self, timeout: impl IntoSpan) -> Self {
        self.settings.stop_timeout = timeout.into_parameter();
        self
    }

    /// Replaces the source of processing time.
    pub fn clock(mut self, clock: impl Clock + 'a) -> Self {
        self.settings.clock = Box::new(clock);
        self
    }

    /// Keeps checkpoints in `directory`, and goes on from the newest that is there already. One is
    /// also taken when the job ends or is stopped. The manual's `docs/checkpoints.md` says what each
    /// source and sink then guarantees, and which changes to a job can be restored.
    pub fn checkpoint_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.checkpoint_dir = Some(directory.into());
        self
    }

    /// Sets the time from the start of one checkpoint to that of the next. At least half of it lies
    /// between the two. The default is 10 s.
    pub fn checkpoint_every(mut self, interval: impl IntoSpan) -> Self {
        self.settings.checkpoint_every = interval.into_parameter();
        self
    }

    /// Lets the job go on without the stored state of this name, if that does not fit it. State that
    /// fits is restored all the same.
    pub fn drop_state(mut self, name: impl Into<String>) -> Self {
        self.settings.droppable.push(name.into());
        self
    }

    /// Lets the job keep the stored state of this name, though something that gives the state its
    /// meaning has changed, such as its key or its input. The refusal says what that would do.
    pub fn accept_change(mut self, name: impl Into<String>) -> Self {
        self.settings.accepted.push(name.into());
        self
    }

    /// Lets a job with checkpoints replace an output file that has rows, and that no checkpoint
    /// accounts for. Otherwise it refuses, since the directory's name may have been mistyped.
    pub fn overwrite(mut self) -> Self {
        self.settings.overwrites = true;
        self
    }

    /// For benchmarks that never use what a restored job gives: allows `fold` beside checkpoints.
    #[doc(hidden)]
    pub fn only_timing_checkpoints(mut self) -> Self {
        self.settings.is_timing = true;
        self
    }

    /// Drops late records and succeeds, as Flink does. Otherwise a job fails at the end of its input
    /// if it has dropped any. They are counted either way.
    pub fn drop_late(mut self) -> Self {
        self.settings.drops_late = true;
        self
    }

    /// Runs the job as one of several processes. The manual's `docs/cluster.md` says how they divide
    /// the input and the output.
    #[cfg(feature = "cluster")]
    pub fn cluster(mut self, cluster: super::Cluster) -> Self {
        self.settings.cluster = Some(cluster);
        self
    }

    #[cfg(feature = "cli")]
    pub(crate) fn has_checkpoints(&self) -> bool {
        self.settings.checkpoint_dir.is_some()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn check_settings(&self) -> Result<(), Error> {
        self.settings.check()
    }

    /// With no checkpoint directory, and no other processes.
    pub(crate) fn isolated(mut self) -> Self {
        self.settings.checkpoint_dir = None;
        #[cfg(feature = "cluster")]
        self.settings.cluster.take();
        self
    }

    /// Finds out what [`run`](Self::run) would do with the checkpoint directory. It decodes all the
    /// state, changes nothing, and works while another job holds the directory.
    ///
    /// # Errors
    ///
    /// If the job is invalid or has no checkpoint directory, or that cannot be read. A checkpoint
    /// that does not fit is a [`refusal`](RestoreCheck::refusal).
    pub fn check_restore(self) -> Result<RestoreCheck, Error> {
        let directory = self
            .settings
            .checkpoint_dir
            .as_ref()
            .ok_or_else(|| Error::invalid("the job has no checkpoint directory"))?;
        Restorer::new(&self.built?, &self.settings)?.check(directory)
    }

    /// The job's plan, for its present number of workers. Nothing is opened.
    ///
    /// # Errors
    ///
    /// If a parameter or the shape of the pipeline is invalid.
    pub fn explain(&self) -> Result<Explanation, Error> {
        let built = self
            .built
            .as_ref()
            .map_err(|error| Error::invalid(error.to_string()))?;
        self.settings.check()?;
        Pacing::of(built)?;
        Ok(Explanation { layout: Layout::of(built), workers: self.settings.workers() })
    }

    /// Runs the job to the end of its input. It installs no signal handler, and prints nothing of
    /// its own.
    ///
    /// # Errors
    ///
    /// An invalid parameter, or an input or output that cannot be opened, is reported before any
    /// record is read. After that, the failure that comes first in the input is reported, whether
    /// it is a bad record, a function's error or a panic. What earlier records caused has reached
    /// the sinks by then, and windows that were still open have not fired.
    ///
    /// A job that has read all of its input fails if it has dropped [late](Self::drop_late) records,
    /// or if a source has skipped all of its records as bad.
    pub fn run(self) -> Result<Report, Error> {
        self.launch()?.run()
    }

    pub(crate) fn launch(self) -> Result<Launch<'a>, Error> {
        let built = self.built?;
        self.settings.check()?;
        within("batch size", self.settings.batch_size(), MAX_BATCH_SIZE)?;
        self.settings.checkpoint_every.positive("checkpoint interval")?;
        self.settings.stop_timeout.positive("stop timeout")?;
        let pacing = Pacing::of(&built)?;
        check_ends(&built)?;
        Ok(Launch::new(built, pacing, self.settings))
    }
}

/// A watermark must not wait for an end that never comes.
fn check_ends(built: &Built<'_>) -> Result<(), Error> {
    let mut is_endless =
        Vec::from_iter(built.stages.iter().map(|stage| stage.extent() == Extent::Endless));
    for (id, stage) in built.stages.iter().enumerate() {
        let role = stage.role();
        let Some(outline) = role.outline().filter(|_| is_endless[id]) else { continue };
        if let Some(site) = outline.find(|_, detail| detail == END_OF_INPUT) {
            let why = "its input never ends, so no window would fire; use `max_delay(..)` in place of `end_of_input()`";
            return Err(Error::invalid(why).in_operator(site));
        }
        outline
            .exchanges()
            .into_iter()
            .for_each(|(to, _)| is_endless[to] = true);
    }
    Ok(())
}

fn within(name: &str, value: usize, most: usize) -> Result<(), Error> {
    if (1..=most).contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(format!("the {name} must be from 1 to {most}, but is {value}")))
}
