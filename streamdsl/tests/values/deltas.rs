//! A missing reading is no change, and does not hide the changes after it.

use streamdsl::delta::{Cosine, Euclidean, Haversine};
use streamdsl::prelude::*;

use crate::support::{NAN, assert_shows};

type Point = (f64, f64);

fn deadband(threshold: f64, f: impl DeltaFunction<Point>, points: &[Point]) -> Vec<Point> {
    let (points, mut passed) = (points.to_vec(), Vec::new());
    let job = stream!({
        source(points)
            .key_by(|_| ())
            .deadband(threshold, f)
            .collect(&mut passed);
    });
    job.threads(1).run().unwrap();
    passed
}

#[test]
fn a_deadband_starts_at_the_first_real_reading() {
    let (gap, near, far) = ((NAN, 1.0), (1.0, 1.0), (-9.0, 5.0));
    let points = [gap, gap, near, near, gap, far];
    assert_shows(deadband(0.5, Euclidean, &points), [gap, near, far]);
    assert_shows(deadband(0.5, Haversine, &points), [gap, near, far]);
    assert_shows(deadband(0.5, Cosine, &points), [gap, near, far]);
    let fall = |old: &Point, new: &Point| old.0 - new.0;
    assert_shows(deadband(0.5, fall, &points), [gap, near, far]);
    let lowest = (f64::NEG_INFINITY, 0.0);
    assert_shows(deadband(0.5, fall, &[lowest, near, far]), [lowest, near, far]);
}

#[test]
fn a_point_with_no_direction_does_not_silence_a_deadband() {
    let (zero, east, north) = ((0.0, -0.0), (1.0, 0.0), (0.0, 1.0));
    let points = [zero, zero, east, zero, east, north];
    assert_eq!(deadband(0.5, Cosine, &points), [zero, east, north]);
    let picked = cosine(|point: &Point| [point.0, point.1]);
    assert_eq!(deadband(0.5, picked, &points), [zero, east, north]);
}

#[test]
fn a_delta_trigger_takes_the_first_real_reading_as_its_baseline() {
    let mut fired = Vec::new();
    let job = stream!({
        source([NAN, 1.0, 1.2, NAN, 2.0, 3.0])
            .window_all(global())
            .trigger(delta(0.5, Euclidean))
            .apply(|_, _, all| all.len())
            .collect(&mut fired);
    });
    job.run().unwrap();
    assert_eq!(fired, [5, 6]);
}

#[test]
fn a_delta_evictor_drops_a_nan_once_a_real_reading_follows() {
    let mut kept = Vec::new();
    let job = stream!({
        source([1.0, NAN, 1.5])
            .window_all(global())
            .trigger(count(1))
            .evictor(keep_within(1.0, Euclidean))
            .apply(|_, _, all| all.to_vec())
            .collect(&mut kept);
    });
    job.run().unwrap();
    assert_shows(kept, [vec![1.0], vec![1.0, NAN], vec![1.0, 1.5]]);
}
