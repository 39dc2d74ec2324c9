//! The built-in distances (Euclidean, cosine and haversine), and the points that they measure between.

use super::{DeltaError, DeltaFunction, Extracting, extracting};
use crate::operators::aggregate::fields::Number;

/// Coordinates that a distance can be taken over: a number, or an array, slice, vector or tuple of
/// numbers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a point",
    note = "pick its coordinates with `fields(x, y)`"
)]
pub trait Point {
    /// How many coordinates there are.
    fn dimensions(&self) -> usize;

    /// The coordinate at `index`, which must be less than [`dimensions`](Self::dimensions).
    fn coordinate(&self, index: usize) -> f64;
}

impl<N: Number> Point for N {
    #[inline(always)]
    fn dimensions(&self) -> usize {
        1
    }

    #[inline(always)]
    fn coordinate(&self, _index: usize) -> f64 {
        self.to_f64()
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $sequence:ty),*) => {$(
        impl<N: Number, $($generics)*> Point for $sequence {
            #[inline(always)]
            fn dimensions(&self) -> usize {
                self.len()
            }

            #[inline(always)]
            fn coordinate(&self, index: usize) -> f64 {
                self[index].to_f64()
            }
        }
    )*};
}
sequences!([] [N], [] Vec<N>, [const LEN: usize] [N; LEN]);

macro_rules! tuples {
    ($(($($number:ident $index:tt),*))*) => {$(
        impl<$($number: Number),*> Point for ($($number,)*) {
            #[inline(always)]
            fn dimensions(&self) -> usize {
                [$($index),*].len()
            }

            #[inline(always)]
            fn coordinate(&self, index: usize) -> f64 {
                [$(self.$index.to_f64()),*][index]
            }
        }
    )*};
}
tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

#[inline(always)]
fn sum_over<P: Point + ?Sized>(point: &P, term: impl Fn(usize) -> f64) -> f64 {
    (0..point.dimensions()).fold(0.0, |sum, index| sum + term(index))
}

/// Fails unless `suits` accepts the numbers of coordinates of the old and the new point.
#[inline(always)]
fn require<P: Point + ?Sized>(
    old: &P,
    new: &P,
    suits: impl Fn(usize, usize) -> bool,
) -> Result<(), DeltaError> {
    let (old, new) = (old.dimensions(), new.dimensions());
    if suits(old, new) { Ok(()) } else { Err(DeltaError::Dimensions { old, new }) }
}

/// The straight-line distance between two [`Point`]s. Flink's `EuclideanDistance`.
///
/// As in Flink, extra coordinates of the new point are ignored, and missing ones are an error.
#[derive(Clone, Copy, Debug)]
pub struct Euclidean;

/// The [`Euclidean`] distance between what `extractor` picks.
pub fn euclidean<E>(extractor: E) -> Extracting<E, Euclidean> {
    extracting(extractor, Euclidean)
}

impl<P: Point + ?Sized> DeltaFunction<P> for Euclidean {
    #[inline(always)]
    fn delta(&self, old: &P, new: &P) -> Result<f64, DeltaError> {
        require(old, new, |old, new| old <= new)?;
        Ok(sum_over(old, |i| (old.coordinate(i) - new.coordinate(i)).powi(2)).sqrt())
    }
}

/// One minus the cosine of the angle between two [`Point`]s. Flink's `CosineDistance`.
///
/// As in Flink, the distance is 0 if either point is empty or all zeros. Otherwise, points with different
/// numbers of coordinates are an error.
#[derive(Clone, Copy, Debug)]
pub struct Cosine;

/// The [`Cosine`] distance between what `extractor` picks.
pub fn cosine<E>(extractor: E) -> Extracting<E, Cosine> {
    extracting(extractor, Cosine)
}

impl<P: Point + ?Sized> DeltaFunction<P> for Cosine {
    #[inline(always)]
    fn delta(&self, old: &P, new: &P) -> Result<f64, DeltaError> {
        if is_zero(old) || is_zero(new) {
            return Ok(0.0);
        }
        require(old, new, |old, new| old == new)?;
        let dot = |a: &P, b: &P| sum_over(a, |i| a.coordinate(i) * b.coordinate(i));
        Ok(1.0 - dot(old, new) / (dot(old, old).sqrt() * dot(new, new).sqrt()))
    }

    #[inline]
    fn can_measure_from(&self, point: &P) -> Result<bool, DeltaError> {
        Ok(!is_zero(point) && !self.delta(point, point)?.is_nan())
    }
}

/// Whether all coordinates are zero, so that the point has no direction.
#[inline(always)]
fn is_zero<P: Point + ?Sized>(point: &P) -> bool {
    (0..point.dimensions()).all(|i| point.coordinate(i) == 0.0)
}

/// The great-circle distance in metres between two [`Point`]s of latitude and longitude, in that
/// order and in degrees. The Earth is taken as a sphere with its mean radius of 6,371,008.8 m.
#[derive(Clone, Copy, Debug)]
pub struct Haversine;

/// The [`Haversine`] distance between what `extractor` picks.
pub fn haversine<E>(extractor: E) -> Extracting<E, Haversine> {
    extracting(extractor, Haversine)
}

impl<P: Point + ?Sized> DeltaFunction<P> for Haversine {
    #[inline]
    fn delta(&self, old: &P, new: &P) -> Result<f64, DeltaError> {
        const EARTH_RADIUS_M: f64 = 6_371_008.8;
        require(old, new, |old, new| old == 2 && new == 2)?;
        let radians = |point: &P| [0, 1].map(|i| point.coordinate(i).to_radians());
        let ([lat_a, lon_a], [lat_b, lon_b]) = (radians(old), radians(new));
        let hav = |angle: f64| (angle / 2.0).sin().powi(2);
        let h = hav(lat_b - lat_a) + lat_a.cos() * lat_b.cos() * hav(lon_b - lon_a);
        // Rounding can push antipodes just past 1.
        Ok(2.0 * EARTH_RADIUS_M * h.clamp(0.0, 1.0).sqrt().asin())
    }
}
