//! What the user has chosen for one run of a job. The methods of `Job` describe each setting.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::restore::StartSettings;
use crate::base::{Error, Result};
use crate::connector::Share;
use crate::objects::{Access, check_url, is_url};
use crate::time::{Clock, IntoSpan, Parameter, Span, SystemClock};

const MAX_THREADS: usize = 256;
const MAX_BATCH_SIZE: usize = 1 << 20;

pub(crate) struct Settings<'a> {
    pub(crate) threads: usize,
    pub(crate) batch_size: Option<usize>,
    pub(crate) pin: Option<bool>,
    pub(crate) stop_timeout: Parameter,
    pub(crate) clock: Box<dyn Clock + 'a>,
    pub(crate) checkpoint_dir: Option<PathBuf>,
    pub(crate) checkpoint_every: Parameter,
    pub(crate) start: StartSettings,
    /// The bytes that keyed state may take in memory.
    pub(crate) state_memory: Option<usize>,
    pub(crate) access: Access,
    /// The names of the states that a restore may drop.
    pub(crate) droppable: Vec<String>,
    /// The names of the states that a restore keeps though their meaning has changed.
    pub(crate) accepted: Vec<String>,
    /// The names of the operators that take their first state from a file, each with that file.
    #[cfg(feature = "json")]
    pub(crate) initial_states: Vec<(String, PathBuf)>,
    /// Where `proc` and `sys` are, which tell of the memory limit.
    pub(crate) system_root: PathBuf,
    pub(crate) drops_late: bool,
    pub(crate) overwrites: bool,
    pub(crate) stops_at_end: bool,
    /// Whether checkpoints are taken only to measure their cost, in a benchmark.
    pub(crate) is_timing: bool,
    /// Which of the job's processes this is, and how many there are.
    pub(crate) share: Share,
}

impl Default for Settings<'_> {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            threads: cores.min(MAX_THREADS),
            batch_size: None,
            pin: None,
            stop_timeout: Span::from_secs(5).into_parameter(),
            clock: Box::new(SystemClock),
            checkpoint_dir: None,
            checkpoint_every: Span::from_secs(10).into_parameter(),
            start: StartSettings::default(),
            state_memory: None,
            access: Access::default(),
            droppable: Vec::new(),
            accepted: Vec::new(),
            #[cfg(feature = "json")]
            initial_states: Vec::new(),
            system_root: "/".into(),
            drops_late: false,
            overwrites: false,
            stops_at_end: false,
            is_timing: false,
            share: Share::WHOLE,
        }
    }
}

impl Settings<'_> {
    /// The user's batch size, or the default. That is larger in a cluster, where each step costs some
    /// messages.
    pub(crate) fn batch_size(&self) -> usize {
        self.batch_size
            .unwrap_or(if self.share.processes > 1 { 32_768 } else { 16_384 })
    }

    /// The number of workers in all processes together.
    pub(crate) fn workers(&self) -> usize {
        self.threads * self.share.processes
    }

    /// Checks the settings that decide the job's plan.
    pub(crate) fn check_plan(&self) -> Result<()> {
        within("number of threads", self.threads, MAX_THREADS)?;
        if cfg!(not(unix)) && self.checkpoint_dir.is_some() {
            return Err(Error::invalid(
                "checkpoints need Linux or macOS, where a directory can be synced and a file keeps \
                 its identity; on Windows, run the job under WSL",
            ));
        }
        self.checkpoint_dir
            .iter()
            .chain(&self.start.from)
            .try_for_each(|path| check_url(path))?;
        if self.access.state_dir.as_deref().is_some_and(is_url) {
            return Err(Error::invalid(
                "the state directory must be on a local disk; a checkpoint directory can be a URL",
            ));
        }
        within("number of threads of all processes", self.workers(), MAX_THREADS)
    }

    /// Checks the settings that matter only once the job runs.
    pub(crate) fn check_run(&self) -> Result<()> {
        within("batch size", self.batch_size(), MAX_BATCH_SIZE)?;
        if self.stops_at_end && self.checkpoint_dir.is_none() {
            return Err(Error::invalid(
                "`stop_at_end` needs a checkpoint directory, which keeps the open windows for the next run",
            ));
        }
        self.start.check(self.checkpoint_dir.is_some())?;
        self.checkpoint_every.positive("checkpoint interval")?;
        self.stop_timeout.positive("stop timeout").map(drop)
    }
}

fn within(name: &str, value: usize, most: usize) -> Result<()> {
    if (1..=most).contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(format!("the {name} must be from 1 to {most}, but is {value}")))
}
