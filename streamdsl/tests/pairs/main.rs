//! Operators that follow one another: each pair gives the right rows, or is refused.

mod duplicates;
mod firings;
mod shared_keys;
mod shared_sources;
mod side_inputs;
mod support;
mod time_to_live;
