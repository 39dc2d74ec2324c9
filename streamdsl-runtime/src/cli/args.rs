//! The flags that `run_cli` takes.

use std::path::PathBuf;
use std::time::Duration;

use super::savepoint_args::SavepointArgs;
use crate::base::{Error, Result};
use crate::job::Job;
use crate::time::Span;

/// The flags that every job has.
///
/// To combine them with your own, put `#[command(flatten)] run: RunArgs` in a `clap` 4 parser, and
/// pass that to [`Job::run_cli_with`]. A flag that is given overrides the job's own setting.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
#[group(id = "streamdsl::RunArgs")]
pub struct RunArgs {
    /// The number of workers [default: one for each core]
    #[arg(long, value_name = "N", help_heading = HEADING)]
    threads: Option<usize>,
    /// Let the workers move between cores
    #[arg(long, help_heading = HEADING)]
    no_pin: bool,
    /// How long a stop may take, with its last checkpoint [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = interval, help_heading = HEADING)]
    stop_timeout: Option<Duration>,
    /// Succeed even if late records were dropped
    #[arg(long, help_heading = HEADING)]
    drop_late: bool,
    /// Print the job's plan, and do not run it
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, default_missing_value = "text", help_heading = HEADING)]
    pub(super) explain: Option<OutputFormat>,
    /// Show each operator's figures on standard error, so often [default: 2s] and at the end
    #[arg(long, value_name = "EVERY", num_args = 0..=1, default_missing_value = "2s", value_parser = interval, help_heading = HEADING)]
    pub(super) status: Option<Duration>,
    /// Serve /metrics and /health on this port of the loopback interface, on :PORT of all, or on IP:PORT
    #[cfg(feature = "metrics")]
    #[arg(long, value_name = "ADDR", value_parser = super::metrics::address, help_heading = HEADING)]
    pub(super) metrics: Option<std::net::SocketAddr>,
    /// Keep keyed state within this much memory, such as 256MiB, and the rest on disk
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    state_memory: Option<usize>,
    /// Where the state beyond --state-memory goes [default: $TMPDIR, or /var/tmp]
    #[arg(long, value_name = "DIR", help_heading = HEADING)]
    state_dir: Option<PathBuf>,
    /// Keep checkpoints here, and go on from the newest
    #[arg(long, value_name = "DIR", help_heading = CHECKPOINTS)]
    checkpoint_dir: Option<PathBuf>,
    /// The time between checkpoints [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = interval, help_heading = CHECKPOINTS)]
    checkpoint_every: Option<Duration>,
    /// Stop at the present end of the input, and keep the open windows for the next run
    #[arg(long, help_heading = CHECKPOINTS)]
    stop_at_end: bool,
    /// Say what a restart would do, list the checkpoint's state, and do not run
    #[arg(long, help_heading = CHECKPOINTS)]
    pub(super) check_restore: bool,
    #[cfg(feature = "json")]
    #[command(flatten)]
    pub(super) state: super::state_args::StateArgs,
    /// Go on without this stored state, if it no longer fits the job
    #[arg(long, value_name = "NAME", help_heading = CHECKPOINTS)]
    drop_state: Vec<String>,
    /// Replace an output that has rows, though no checkpoint accounts for them
    #[arg(long, help_heading = CHECKPOINTS)]
    overwrite: bool,
    /// Keep this stored state, though its operator, input or output has changed
    #[arg(long, value_name = "NAME", help_heading = CHECKPOINTS)]
    accept_change: Vec<String>,
    #[command(flatten)]
    pub(super) savepoints: SavepointArgs,
    /// Run as one of these processes, which all know STREAMDSL_CLUSTER_SECRET
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "HOST:PORT,..", value_delimiter = ',', requires = "process", help_heading = CLUSTER)]
    hosts: Vec<String>,
    /// This process's place among the hosts, from 0
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "N", requires = "hosts", help_heading = CLUSTER)]
    process: Option<usize>,
    /// Where this process listens, if that is not its entry in --hosts
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "IP:PORT", requires = "hosts", help_heading = CLUSTER)]
    listen_on: Option<std::net::SocketAddr>,
    /// How long another process may be missing or silent [default: 20s]
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "TIME", value_parser = interval, requires = "hosts", help_heading = CLUSTER)]
    peer_timeout: Option<Duration>,
    /// Let the processes differ in this flag of the program's own
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "FLAG", requires = "hosts", allow_hyphen_values = true, help_heading = CLUSTER)]
    may_differ: Vec<String>,
    /// Show no progress and no summary; warnings and errors still appear
    #[arg(long, help_heading = HEADING)]
    pub(super) quiet: bool,
}

pub(super) const CHECKPOINTS: &str = "Checkpoints";
#[cfg(feature = "cluster")]
const CLUSTER: &str = "Several machines";
const HEADING: &str = "Running the job";

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OutputFormat {
    Text,
    Mermaid,
}

fn interval(text: &str) -> Result<Duration, String> {
    match text.parse::<Span>().map_err(|error| error.to_string())?.as_millis() {
        millis @ 1.. => Ok(Duration::from_millis(millis.unsigned_abs())),
        _ => Err("it must be positive".into()),
    }
}

fn size(text: &str) -> Result<usize, String> {
    if text.trim().ends_with(|last: char| last.is_ascii_digit()) {
        return Err("it needs a unit, as in 256MiB or 4GiB".into());
    }
    let bytes = text
        .parse::<bytesize::ByteSize>()
        .ok()
        .and_then(|size| size.0.try_into().ok());
    bytes.ok_or_else(|| "it is not a size, such as 256MiB or 4GiB".into())
}

impl RunArgs {
    /// The value of `--checkpoint-dir`, for a program whose sinks depend on having checkpoints.
    pub fn checkpoint_dir(&self) -> Option<&std::path::Path> {
        self.checkpoint_dir.as_deref()
    }

    /// The value of `--process`, or 0 outside a cluster, for a program that names each process's output itself.
    pub fn process(&self) -> usize {
        #[cfg(feature = "cluster")]
        return self.process.unwrap_or(0);
        #[cfg(not(feature = "cluster"))]
        return 0;
    }

    /// Applies the flags to `job`, and fails if one is wrong. A setting that was wrong before the flags
    /// is not a usage error, so it is reported later, when the job starts.
    pub(super) fn apply<'a>(&self, job: Job<'a>) -> Result<Job<'a>> {
        let (was_valid, job) = (job.check_settings().is_ok(), self.set(job));
        if was_valid {
            job.check_settings()?;
        }
        if self.state_dir.is_some() && !job.has_state_memory() {
            return Err(Error::invalid("--state-dir needs --state-memory"));
        }
        let needs_directory = match self {
            Self { checkpoint_every: Some(_), .. } => Some("--checkpoint-every"),
            Self { check_restore: true, .. } => Some("--check-restore"),
            Self { stop_at_end: true, .. } => Some("--stop-at-end"),
            #[cfg(feature = "json")]
            _ if self.state.print_state.is_some() => Some("--print-state"),
            _ => self.savepoints.needs_directory(),
        };
        match needs_directory.filter(|_| !job.has_checkpoints()) {
            Some(flag) => Err(Error::invalid(format!("{flag} needs --checkpoint-dir"))),
            None => Ok(job),
        }
    }

    fn set<'a>(&self, mut job: Job<'a>) -> Job<'a> {
        if let Some(threads) = self.threads {
            job = job.threads(threads);
        }
        if self.no_pin {
            job = job.pin(false);
        }
        job = self.stop_timeout.into_iter().fold(job, Job::stop_timeout);
        job = self.state_memory.into_iter().fold(job, Job::state_memory);
        job = self.state_dir.iter().fold(job, Job::state_dir);
        if self.overwrite {
            job = job.overwrite();
        }
        if self.stop_at_end {
            job = job.stop_at_end();
        }
        if self.drop_late {
            job = job.drop_late();
        }
        if let Some(directory) = &self.checkpoint_dir {
            job = job.checkpoint_dir(directory);
        }
        if let Some(interval) = self.checkpoint_every {
            job = job.checkpoint_every(interval);
        }
        #[cfg(feature = "cluster")]
        if let Some(process) = self.process {
            let standard = <Self as clap::Args>::augment_args(clap::Command::default());
            let cluster = crate::engine::cluster::Cluster::new(&self.hosts, process)
                .comparing_flags(&standard, &self.may_differ);
            let cluster = self
                .listen_on
                .into_iter()
                .fold(cluster, crate::engine::cluster::Cluster::listen_on);
            job = job.cluster(
                self.peer_timeout
                    .into_iter()
                    .fold(cluster, crate::engine::cluster::Cluster::peer_timeout),
            );
        }
        job = self.savepoints.set(job);
        #[cfg(feature = "json")]
        {
            job = self.state.set(job);
        }
        job = self.accept_change.iter().fold(job, Job::accept_change);
        self.drop_state.iter().fold(job, Job::drop_state)
    }
}
