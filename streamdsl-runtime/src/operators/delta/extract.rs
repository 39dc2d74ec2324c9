//! Extractors, which pick the part of a record that a delta function measures.

use smallvec::SmallVec;

use super::{DeltaError, DeltaFunction, Point};

/// Picks the part of a record that a delta function sees. Flink's `Extractor`.
///
/// Any `Fn(&T) -> Output` is one. In `stream!`, `fields(x, y)` writes such a closure.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot extract anything from a `{T}`",
    note = "use `fields(..)`, `indices(..)` or a closure `|record| ..`"
)]
pub trait Extractor<T: ?Sized>: Send + Sync {
    /// The part that is picked.
    type Output;

    /// Picks the part from a record. An error stops the job.
    fn extract(&self, from: &T) -> Result<Self::Output, DeltaError>;
}

impl<T: ?Sized, O, F: Fn(&T) -> O + Send + Sync> Extractor<T> for F {
    type Output = O;

    #[inline(always)]
    fn extract(&self, from: &T) -> Result<O, DeltaError> {
        Ok(self(from))
    }
}

/// A delta function that measures what an extractor picks. [`extracting`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Extracting<E, D>(E, D);

/// A delta function that runs `extractor` on both records, and measures its two results with `nested`.
/// Flink's `ExtractionAwareDeltaFunction`; for no extractor, use `nested` as it is.
pub fn extracting<E, D>(extractor: E, nested: D) -> Extracting<E, D> {
    Extracting(extractor, nested)
}

impl<T: ?Sized, E: Extractor<T>, D: DeltaFunction<E::Output>> DeltaFunction<T>
    for Extracting<E, D>
{
    #[inline(always)]
    fn delta(&self, old: &T, new: &T) -> Result<f64, DeltaError> {
        self.1.delta(&self.0.extract(old)?, &self.0.extract(new)?)
    }

    #[inline]
    fn can_measure_from(&self, point: &T) -> Result<bool, DeltaError> {
        self.1.can_measure_from(&self.0.extract(point)?)
    }
}

/// Two extractors, one after the other. [`chain`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Chain<A, B>(A, B);

/// An extractor that runs `second` on the result of `first`. Flink's `ConcatenatedExtract`.
pub fn chain<A, B>(first: A, second: B) -> Chain<A, B> {
    Chain(first, second)
}

impl<T: ?Sized, A: Extractor<T>, B: Extractor<A::Output>> Extractor<T> for Chain<A, B> {
    type Output = B::Output;

    #[inline(always)]
    fn extract(&self, from: &T) -> Result<B::Output, DeltaError> {
        self.1.extract(&self.0.extract(from)?)
    }
}

/// An extractor of coordinates by their positions. [`indices`] makes one.
#[derive(Clone, Debug)]
pub struct Indices(Vec<usize>);

/// Picks coordinates of a tuple, an array or a vector by positions that are known only at run time.
/// Flink's `FieldsFromTuple` and `FieldsFromArray`.
pub fn indices(positions: impl IntoIterator<Item = usize>) -> Indices {
    Indices(positions.into_iter().collect())
}

/// What [`indices`] picks. Up to eight coordinates need no allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct Coordinates(SmallVec<[f64; 8]>);

impl std::ops::Deref for Coordinates {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl Point for Coordinates {
    fn dimensions(&self) -> usize {
        self.len()
    }

    fn coordinate(&self, index: usize) -> f64 {
        self[index]
    }
}

impl<P: Point + ?Sized> Extractor<P> for Indices {
    type Output = Coordinates;

    fn extract(&self, from: &P) -> Result<Coordinates, DeltaError> {
        let len = from.dimensions();
        let pick = |&index| {
            if index < len {
                Ok(from.coordinate(index))
            } else {
                Err(DeltaError::NoSuchIndex { index, len })
            }
        };
        self.0.iter().map(pick).collect::<Result<_, _>>().map(Coordinates)
    }
}
