use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Boundedness, Deliveries, Share, UsedFile};

/// What a source or sink is told when it is opened.
pub struct OpenContext {
    pub(crate) batch_size: usize,
    pub(crate) share: Share,
    /// Wakes the workers, once a source that was `Pending` has something.
    pub(crate) wake: Arc<dyn Fn() + Send + Sync>,
    /// The files that are open so far, which no sink may overwrite.
    pub(crate) files: Vec<UsedFile>,
    pub(crate) has_checkpoints: bool,
    pub(crate) checkpoint_dir: Option<PathBuf>,
    /// Whether an output that no checkpoint accounts for may be replaced.
    pub(crate) overwrites: bool,
    /// That of all the job's inputs together.
    pub(crate) boundedness: Boundedness,
    /// Whether some input will not be read again, so that the rows which a sink takes back would not
    /// come again either.
    pub(crate) forgoes_input: bool,
    /// A sink sets this if a checkpoint must know of it before it has any row.
    pub(crate) needs_checkpoint: bool,
    /// For the job's report.
    pub(crate) notes: Vec<String>,
    /// Whether the job has a keyed operator or a junction.
    #[allow(dead_code, reason = "only Kafka asks")]
    pub(crate) has_state: bool,
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    pub(crate) deliveries: Arc<Deliveries>,
    /// Under a test harness, whether it has ended its sources.
    pub(crate) test_end: Option<Arc<AtomicBool>>,
    /// Whether the job ended in an earlier run. No row will come, and no output may change.
    pub(crate) is_finished: bool,
}
