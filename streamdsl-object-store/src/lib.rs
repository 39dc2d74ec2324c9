//! A blocking client for S3, for `streamdsl-runtime` alone. It may change in any release.
//!
//! It knows nothing of jobs. The runtime builds its sources, sinks and checkpoints on a [`Bucket`].
//!
//! - `settings` makes the client from the environment.
//! - `attempt` sees each HTTP exchange, and words what went wrong in it.
//! - `pending` waits for a request, for as long as its caller is willing to.
//! - `bucket` has the requests. `reader` and `upload` take an object in pieces, and `unfinished` finds the uploads that
//!   a crash has left.
//!
//! Every request is tried again after throttling, a server's error or a cut connection. So each is made safe to repeat.

mod attempt;
mod bucket;
mod pending;
mod reader;
mod settings;
mod unfinished;
mod upload;

pub use bucket::{Bucket, Depth, Object};
pub use bytes::Bytes;
pub use pending::{Caller, Pending};
pub use reader::ObjectReader;
pub use upload::{PIECE_SIZE, Upload, UploadWriter};
