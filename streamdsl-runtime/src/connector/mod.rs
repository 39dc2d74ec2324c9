mod deliveries;
pub(crate) mod feed;
mod opening;
mod piece;
mod share;
mod sink;
mod source;
mod used_file;
mod weight;

pub(crate) use deliveries::Deliveries;
pub(crate) use opening::Opening;
pub(crate) use piece::{LONGEST_STRIDE, Piece};
pub(crate) use share::{Division, Fingerprint, Share};
pub(crate) use sink::{Encode, Ending, Recovery, Writer};
pub(crate) use source::{Extent, Obstacle, Poll, Reader};
pub(crate) use used_file::UsedFile;
