//! What a source or a sink is told when it is opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::{Boundedness, Deliveries, Share, Transactions, UsedFile};
use crate::base::{Error, Result};
use crate::objects::Access;

/// The job that a source or a sink is about to take part in. One context goes to all of them in turn,
/// sources first.
pub struct OpenContext {
    /// The most records that travel together.
    pub batch_size: usize,
    /// Which of the job's processes this is.
    pub share: Share,
    /// Wakes the workers. A source that has said `Pending` calls it, from any thread, once it has more.
    pub wake: Arc<dyn Fn() + Send + Sync>,
    /// Whether the job has been told to stop. An `open` that waits asks this, and then gives up with
    /// [`ErrorKind::Stopped`](crate::ErrorKind::Stopped).
    pub is_stopping: Arc<dyn Fn() -> bool + Send + Sync>,
    /// How long a stop may take.
    pub stop_timeout: Duration,
    /// Whether the job takes checkpoints.
    pub has_checkpoints: bool,
    /// Whether the job has a keyed operator or a junction.
    pub has_state: bool,
    /// For a sink: the sources' transactions at the place where the job starts.
    pub(crate) transactions: Transactions,
    /// How a source can learn, without checkpoints, that its records have left the job.
    pub deliveries: Arc<Deliveries>,
    /// The files that are open so far, which no sink may overwrite.
    pub(crate) files: Vec<UsedFile>,
    pub(crate) checkpoint_dir: Option<PathBuf>,
    pub(crate) access: Access,
    /// Whether an output that no checkpoint accounts for may be replaced.
    pub overwrites: bool,
    /// Whether all of the job's inputs end.
    pub(crate) boundedness: Boundedness,
    /// Whether some input will not be read again, so that the rows which a sink takes back would not
    /// come again either.
    pub(crate) forgoes_input: bool,
    /// A sink sets this if a checkpoint must know of it before it has any row.
    pub(crate) needs_checkpoint: bool,
    /// Sentences for the job's report, which a source or a sink can add to.
    pub notes: Vec<String>,
    /// Under a test harness, whether the test has ended its sources.
    pub(crate) test_end: Option<Arc<AtomicBool>>,
    /// Whether the job ended in an earlier run. No row will come, and no output may change.
    pub is_finished: bool,
}

impl OpenContext {
    /// Fails if a source of the job would read the file that the job is to write at `path`.
    pub(crate) fn check_unwatched(&self, path: &Path) -> Result<()> {
        if self.files.iter().any(|file| file.awaits(path)) {
            return Err(Error::invalid(format!(
                "cannot write {}: a source of this job takes such files, and would read it",
                path.display()
            )));
        }
        Ok(())
    }
}
