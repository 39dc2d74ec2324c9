mod deliveries;
pub(crate) mod feed;
mod open_context;
mod share;
mod sink;
mod source;
mod used_file;
mod weight;
mod write_context;

pub(crate) use deliveries::Deliveries;
pub(crate) use open_context::OpenContext;
pub(crate) use share::{Division, InputFingerprint, Share};
pub(crate) use sink::{Encode, Ending, Recovery, Writer};
pub(crate) use source::{Boundedness, Obstacle, Poll, Reader};
pub(crate) use used_file::UsedFile;
pub(crate) use write_context::{LONGEST_STRIDE, WriteContext};
