//! Operators that follow one another: each pair gives the right rows, or is refused.

mod firings;
mod support;
