//! What one job needs to use object stores.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::base::Result;
use crate::disk::StateFolder;

/// A job's way to object stores. Its clones are for the same job.
#[derive(Clone)]
pub(crate) struct Access {
    /// Whether the job no longer waits for a server that is slow, since it has failed or is to stop.
    pub(crate) gives_up: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Has the cause while a request is failing.
    pub(crate) obstacle: Arc<Mutex<Option<String>>>,
    /// Where state may go on the local disk, if the user has said so.
    pub(crate) state_dir: Option<PathBuf>,
    /// The run as which the job owns a checkpoint directory in a bucket, once it does.
    #[cfg_attr(not(any(feature = "s3", feature = "cluster")), expect(dead_code))]
    pub(crate) run: Arc<OnceLock<u64>>,
    scratch: Arc<Mutex<Option<Arc<StateFolder>>>>,
}

impl Default for Access {
    fn default() -> Self {
        let (obstacle, state_dir, run, scratch) = Default::default();
        Self { gives_up: Arc::new(|| false), obstacle, state_dir, run, scratch }
    }
}

impl Access {
    /// The same, but for a source or a sink with its own place for obstacles.
    pub(crate) fn noting_in(&self, obstacle: &Arc<Mutex<Option<String>>>) -> Self {
        Self { obstacle: obstacle.clone(), ..self.clone() }
    }

    /// A local folder for copies of objects. It is made when it is first needed.
    pub(crate) fn scratch(&self) -> Result<Arc<StateFolder>> {
        let mut scratch = self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let create = || StateFolder::create(self.state_dir.as_deref(), |work| work()).map(Arc::new);
        let folder = scratch.take().map_or_else(create, Ok)?;
        Ok(scratch.insert(folder).clone())
    }
}
