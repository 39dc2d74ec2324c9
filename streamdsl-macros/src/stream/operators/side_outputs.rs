//! Operators that open the side output of the operator before them, and so give two streams.

use super::OperatorSpec;
use crate::errors::Errors;
use crate::stream::ast::Call;
use crate::stream::shape::Kind::{Keyed, Pair, Stream};
use crate::stream::shape::{Origin, Shape};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        validate_shape: with_late_shape,
        forms: &[Form::NO_ARGUMENTS],
        needs_single_firings_on: &[],
        ..OperatorSpec::new("with_late", &[(Stream, Pair), (Keyed, Pair)])
    },
    OperatorSpec::new("with_bad_records", &[(Stream, Pair)]),
    OperatorSpec {
        validate_shape: with_misses_shape,
        forms: &[Form::NO_ARGUMENTS],
        ..OperatorSpec::new("with_misses", &[(Stream, Pair)])
    },
];

fn with_late_shape(call: &Call, output: &mut Shape, errors: &mut Errors) {
    output.keep_origin_without_side_output(&call.receiver);
    output.has_session_timestamps = false;
    output.is_main_keyed = call.receiver.kind == Keyed;
    if output.kind == Pair
        && !matches!(
            call.receiver.origin,
            Origin::WithLateRecords | Origin::WithLateRecordsAndMisses | Origin::Unknown
        )
    {
        errors.add(
            &call.name,
            "nothing here has late records; put `with_late()` right after a window's function, a \
             join, `matches`, `over`, `top_n`, `distinct_by` or `in_time_order`",
        );
    }
}

fn with_misses_shape(call: &Call, output: &mut Shape, errors: &mut Errors) {
    output.keep_origin_without_side_output(&call.receiver);
    if output.kind == Pair
        && !matches!(
            call.receiver.origin,
            Origin::Lookup | Origin::WithLateRecordsAndMisses | Origin::Unknown
        )
    {
        errors.add(
            &call.name,
            "nothing here has misses; put `with_misses()` right after `lookup` or `temporal_join`",
        );
    }
}
