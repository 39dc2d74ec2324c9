//! Operators that act on the chain as it is built, and not on its records.

use super::{Note, OperatorSpec};
use crate::errors::Errors;
use crate::stream::ast::Call;
use crate::stream::shape::Kind::{Grouped, Keyed, Pair, Stream, Sunk, Table, Unknown, Windowed};
use crate::stream::shape::{Origin, Shape};
use crate::stream::usage::Form;

pub const OPERATORS: &[OperatorSpec] = &[
    OperatorSpec {
        validate_shape: boxed_shape,
        forms: &[Form::NO_ARGUMENTS],
        needs_single_firings_on: &[],
        note: Note::Omitted,
        ..OperatorSpec::new(
            "boxed",
            &[(Stream, Stream), (Keyed, Keyed), (Grouped, Grouped), (Table, Table)],
        )
    },
    OperatorSpec {
        takes_id: true,
        misplaced: &[(Windowed, MISPLACED_ID), (Grouped, MISPLACED_ID)],
        validate_shape: id_shape,
        forms: &[Form::new(&["\"name\""])],
        needs_single_firings_on: &[],
        note: Note::Omitted,
        rewrite: |call, builder| {
            if call.receiver.kind == Sunk {
                builder.call_unchecked("sink_id");
            }
        },
        ..OperatorSpec::new(
            "id",
            &[(Stream, Stream), (Keyed, Keyed), (Table, Table), (Pair, Pair), (Sunk, Sunk)],
        )
    },
    OperatorSpec {
        takes_id: true,
        misplaced: &[(Sunk, "after a sink, write `.id(..)`; `sink_id` comes before its sink")],
        forms: &[Form::new(&["\"name\""])],
        note: Note::Omitted,
        ..OperatorSpec::new("sink_id", &[(Stream, Stream), (Table, Table)])
    },
    OperatorSpec {
        arguments_may_be_streams: true,
        origin: Some(Origin::Unknown),
        validate_shape: |_, output, _| output.forget_timestamps(),
        // The closure runs once, while the job is built, so it may change what it captures.
        validate_closures: |_, _| {},
        ..OperatorSpec::new("pipe", &[(Stream, Unknown), (Table, Unknown)])
    },
];

const MISPLACED_ID: &str = "`id` names the state of the operator before it, and that one has none; put it right \
     after a source, a sink, a window's function, an aggregate, a reducer or `process`";

/// Boxing erases the type through which a side output is opened.
fn boxed_shape(call: &Call, output: &mut Shape, _: &mut Errors) {
    if matches!(
        call.receiver.origin,
        Origin::WithLateRecords | Origin::Lookup | Origin::WithLateRecordsAndMisses
    ) {
        output.keep_origin_without_side_output(&call.receiver);
    } else {
        output.keep_origin_of(&call.receiver);
    }
}

fn id_shape(call: &Call, output: &mut Shape, errors: &mut Errors) {
    (output.origin, output.has_id) = (call.receiver.origin, true);
    if output.kind == Unknown {
        return;
    }
    if matches!(call.receiver.origin, Origin::Stateless | Origin::Calls { .. })
        && call.receiver.kind != Sunk
    {
        errors.add(&call.name, MISPLACED_ID);
    } else if call.receiver.has_id {
        errors.add(&call.name, "this operator has an id already; remove one");
    }
}
