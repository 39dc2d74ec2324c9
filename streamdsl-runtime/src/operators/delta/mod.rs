//! Delta functions: how far one record is from another, for delta triggers, delta evictors and
//! `deadband`.
//!
//! A [`DeltaFunction`] is a closure, or a distance between [`Point`]s such as [`euclidean`]. An
//! [`Extractor`] picks the part of a record that a distance measures.

mod distance;
mod extract;
mod threshold;

use std::fmt;

pub use distance::{Cosine, Euclidean, Haversine, Point, cosine, euclidean, haversine};
#[doc(hidden)]
pub use extract::{Chain, Extracting, Indices};
pub use extract::{Coordinates, Extractor, chain, extracting, indices};
pub(crate) use threshold::{Move, check_threshold, is_beyond, leaves_band, movement};

use crate::base::BoxError;

/// The change from an `old` point to a `new` one. Flink's `DeltaFunction`.
///
/// Any `Fn(&T, &T) -> f64` is one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot measure the delta between two `{T}`",
    note = "use a closure `|old, new| ..` that gives an `f64`, or a distance such as `euclidean(fields(x, y))`"
)]
pub trait DeltaFunction<T: ?Sized>: Send + Sync {
    /// Measures the change. An error stops the job.
    fn delta(&self, old: &T, new: &T) -> Result<f64, DeltaError>;

    /// Whether changes can be measured from this point. If not, a `deadband` replaces the point with the
    /// next one from which they can. The default is true unless the point's delta from itself is NaN.
    fn can_measure_from(&self, point: &T) -> Result<bool, DeltaError> {
        Ok(!self.delta(point, point)?.is_nan())
    }
}

impl<T: ?Sized, F: Fn(&T, &T) -> f64 + Send + Sync> DeltaFunction<T> for F {
    #[inline(always)]
    fn delta(&self, old: &T, new: &T) -> Result<f64, DeltaError> {
        Ok(self(old, new))
    }
}

/// Why a delta could not be measured.
#[derive(Debug)]
#[non_exhaustive]
pub enum DeltaError {
    /// The points' numbers of coordinates do not suit the distance.
    #[non_exhaustive]
    Dimensions {
        /// How many coordinates the old point has.
        old: usize,
        /// How many coordinates the new point has.
        new: usize,
    },
    /// An extractor asked for a coordinate that the point does not have.
    #[non_exhaustive]
    NoSuchIndex {
        /// The coordinate, from 0.
        index: usize,
        /// How many coordinates the point has.
        len: usize,
    },
    /// A failure of the user's own delta function or extractor.
    Other(BoxError),
}

impl fmt::Display for DeltaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dimensions { old, new } => {
                write!(f, "no distance from a point with {old} coordinates to one with {new}")
            }
            Self::NoSuchIndex { index, len } => {
                write!(f, "no index {index} in a point with {len} coordinates")
            }
            Self::Other(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for DeltaError {}
