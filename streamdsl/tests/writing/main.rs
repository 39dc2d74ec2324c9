//! The sinks' quick ways to write a cell give the same bytes as `fmt`, jiff and plain loops.

mod numbers;
#[expect(dead_code, reason = "it serves another test crate too")]
#[path = "../files/support.rs"]
mod support;
mod text;
#[cfg(feature = "zones")]
mod times;

use std::fmt::Debug;
use std::path::Path;

use streamdsl::io::IntoSink;

use crate::support::{Folder, USUAL};

/// Checks that the sink writes each of `rows` as `line` says, and then a newline.
#[track_caller]
fn writes<T: Clone + Debug + Send + 'static, S: IntoSink<T>>(
    rows: &[T],
    output: impl FnOnce(&Path) -> S,
    line: impl Fn(&T) -> String,
) {
    let folder = Folder::new();
    support::write(rows, output(&folder.path("out")), USUAL).unwrap();
    let written = support::text(folder.path("out"));
    let mut rest = written.as_str();
    for row in rows {
        let expected = line(row) + "\n";
        let found = &rest[..rest.floor_char_boundary(expected.len())];
        assert_eq!(found, expected, "{row:?}");
        rest = &rest[expected.len()..];
    }
    assert_eq!(rest, "");
}
