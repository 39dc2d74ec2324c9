//! All the writing of a file sink. It knows nothing of the rows' format.
//!
//! There are two kinds of [`Output`]:
//!
//! - `whole` is one file or stream, which a reader can watch grow, and which a restore cuts back.
//! - `parts` is a series of files, each of which appears only once it is finished. An object, or a file in a format that
//!   cannot be cut back, is a series of one.
//!
//! A writer holds either through `shared`. Both build on these:
//!
//! - `compression` has gzip and zstd, and `packer` runs them beside the workers.
//! - `own_file` is a locked file that notices other programs' changes.
//! - `saved` has what a checkpoint stores, and `journal` what the job has done since.
//! - `aside` keeps rows that are taken out of an output.

mod aside;
mod compression;
mod journal;
mod own_file;
mod packer;
mod parts;
mod saved;
mod shared;
mod whole;

use std::path::Path;
use std::sync::Arc;

pub(super) use self::compression::packing_of;
use self::parts::Publisher;
pub(crate) use self::parts::Rolling;
pub(super) use self::saved::Publication;
pub(super) use self::shared::SharedOutput;
use crate::base::Result;
use crate::checkpoint::{RestoreContext, Section};
use crate::connector::{Ending, Obstacle, OpenContext, Prepared, Recovery};
use crate::formats::{EncodedRows, SavedColumns};
use crate::time::Timestamp;

/// Where a file sink's bytes go. The calls come in the order of a [`Writer`](crate::connector::Writer)'s.
pub(super) trait Output: Send {
    fn recovery(&self) -> Recovery;

    /// Plans the way back to `state`, and changes no file yet. Gives the columns that further rows must
    /// have. `header` is the one that the sink would write now, if it is known before the first row.
    fn restore(
        &mut self,
        state: &Section,
        header: Option<&[u8]>,
        context: &RestoreContext<'_>,
    ) -> Result<SavedColumns>;

    /// Fails if `open` would refuse files that no checkpoint in `directory` accounts for.
    fn check_start(&self, header: &[u8], directory: &Path, overwrites: bool) -> Result<()>;

    /// `header` is empty if there is none, or if only a row can tell it.
    fn open(&mut self, header: &[u8], context: &mut OpenContext) -> Result<()>;

    /// After a restore: the header of the rows that earlier runs have written, if there are any.
    fn earlier_header(&self) -> Option<&[u8]>;

    /// What makes the files visible that `prepare` names, if it names any.
    fn publisher(&self) -> Option<Arc<Publisher>> {
        None
    }

    /// Where it notes why its rows do not get out.
    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        None
    }

    /// Sets a header that was not known until the first row. Call it before that row is written.
    fn set_header(&mut self, header: &[u8]) -> Result<()>;

    /// Takes rows. If the sink has partitions, `folders` has the folder of each.
    fn write(
        &mut self,
        rows: &EncodedRows,
        folders: Option<&EncodedRows>,
        now: Timestamp,
    ) -> Result<()>;

    /// Does what is due by the clock, and gives the time at which more may be due.
    fn end_step(&mut self, now: Timestamp) -> Result<Option<Timestamp>>;

    /// Whether so much waits for a checkpoint that the next should come early.
    fn is_full(&self) -> bool {
        false
    }

    /// For a job without checkpoints: puts all rows where they outlast a kill, or gives `false` if it is too early for that.
    fn deliver(&mut self) -> Result<bool>;

    fn prepare(&mut self, columns: SavedColumns) -> Result<Prepared<Publication>>;

    fn close(&mut self) -> Result<()>;

    /// Takes the place of `close` if something else has failed the job: keeps the rows from before that.
    fn salvage(&mut self) -> Result<()>;

    /// If the job's rows are not where they were meant to go, gives a sentence that says where.
    fn conclude(&mut self, ending: Ending) -> Result<Option<String>>;
}
