//! Distances between pairs of points, directly and through extractors.

use serde_json::{Value, json};
use streamdsl::delta::{Chain, Coordinates, Cosine, DeltaError, Euclidean, Extractor, Indices};
use streamdsl::prelude::*;

use crate::Result;
use crate::case::Case;
use crate::outcome::Outcome;
use crate::real::Real;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Euclidean,
    Cosine,
}

#[derive(Deserialize)]
struct Pair {
    old: Vec<Real>,
    new: Vec<Real>,
}

/// Flink's extractors differ by the type that they return. Here only the point's type matters.
enum Extraction {
    None,
    FromArray(Indices),
    FromTuple(Indices),
    Concatenated(Chain<Indices, Indices>),
}

type Measured = std::result::Result<Value, DeltaError>;

pub fn distance<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    let metric = case.param("metric")?;
    let positions = |name| case.param::<Vec<usize>>(name).map(indices);
    let extraction = match case.param::<String>("extractor")?.as_str() {
        "none" => Extraction::None,
        "field_from_array" | "fields_from_array" => Extraction::FromArray(positions("fields")?),
        "field_from_tuple" | "fields_from_tuple" | "array_from_tuple" => {
            Extraction::FromTuple(positions("fields")?)
        }
        "concatenated" => {
            Extraction::Concatenated(chain(positions("order")?, positions("fields")?))
        }
        other => return Err(format!("unknown extractor `{other}`").into()),
    };
    Ok(stream!({
        source(case.input::<Pair>()?)
            .try_map(move |pair| row(metric, &extraction, &pair))
            .for_each(|row| outcome.expected.push(row));
    }))
}

/// A delta function's failure is a row. Only a malformed case is an error.
fn row(metric: Metric, extraction: &Extraction, pair: &Pair) -> Result<Value> {
    let [old, new] = [&pair.old, &pair.new].map(|point| Vec::from_iter(point.iter().map(|x| x.0)));
    let measured = match extraction {
        Extraction::None => directly(metric, &old, &new),
        Extraction::FromArray(picks) => through(picks, metric, &old, &new),
        Extraction::FromTuple(picks) => through(picks, metric, &tuple(&old)?, &tuple(&new)?),
        Extraction::Concatenated(picks) => through(picks, metric, &tuple(&old)?, &tuple(&new)?),
    };
    Ok(measured.unwrap_or_else(|error| json!({ "error": error.to_string() })))
}

fn tuple(point: &[f64]) -> Result<(f64, f64, f64, f64)> {
    let fields = <[f64; 4]>::try_from(point).map_err(|_| "a tuple must have four fields")?;
    Ok(fields.into())
}

fn directly(metric: Metric, old: &[f64], new: &[f64]) -> Measured {
    let value = match metric {
        Metric::Euclidean => Euclidean.delta(old, new),
        Metric::Cosine => Cosine.delta(old, new),
    }?;
    Ok(json!({ "value": Real(value) }))
}

fn through<T, E>(extractor: &E, metric: Metric, old: &T, new: &T) -> Measured
where
    E: Extractor<T, Output = Coordinates> + Clone,
{
    let value = match metric {
        Metric::Euclidean => euclidean(extractor.clone()).delta(old, new),
        Metric::Cosine => cosine(extractor.clone()).delta(old, new),
    }?;
    let extracted = Vec::from_iter(extractor.extract(new)?.iter().copied().map(Real));
    Ok(json!({ "value": Real(value), "extracted": extracted }))
}
