//! Applies a row's `kinds` to a stream, and explains an operator that is in the wrong place.

use super::OperatorSpec;
use crate::stream::shape::Kind::{
    self, Grouped, Keyed, KeyedPrepared, Pair, Prepared, Stream, Sunk, Table, Unknown, Windowed,
};
use crate::stream::shape::Shape;

impl Shape {
    /// Whether this is an updating table after `key_by`.
    pub(super) fn is_keyed_table(&self) -> bool {
        self.kind == Keyed && self.is_updating
    }
}

impl OperatorSpec {
    /// The kind of stream that the operator gives for its first input, or the error if it does not take that.
    pub fn output_for(&self, input: &Shape) -> Result<Kind, String> {
        let name = self.name;
        if !input.is_keyed_table()
            || self.is_table_join()
            || ["time_to_live", "boxed"].contains(&name)
        {
            return self.output_kind(input.kind);
        }
        Err(if self.takes(Grouped) && name != "window" {
            format!("`key_by` on a table is for a join; use `group_by` before `{name}`")
        } else if self.takes(Table) {
            format!("`key_by` on a table needs a join after it; move `{name}` before `key_by`")
        } else {
            format!(
                "`{name}` takes an append-only stream, and this is an updating table; use `join`, or add \
                 `.to_changelog_stream()` before `key_by`"
            )
        })
    }

    /// Fails if the operator does not take `input` as its second.
    pub fn check_second_input(&self, input: &Shape) -> Result<(), String> {
        let name = self.name;
        let takes_tables = self.is_table_join() || name.ends_with("temporal_join");
        Err(match (input.kind, self.second_input) {
            (Unknown, _) => return Ok(()),
            (KeyedPrepared, _) if self.is_table_join() => return Ok(()),
            (Table, _) if takes_tables => {
                format!("`{name}` needs a key for this table too; add `.key_by(..)`")
            }
            _ if input.is_keyed_table() && !takes_tables => format!(
                "`{name}` takes an append-only stream, and this is an updating table; use `join`, or add \
                 `.to_changelog_stream()` before its `key_by`"
            ),
            (kind, wanted) if Some(kind) == wanted => return Ok(()),
            (Stream, Some(Keyed)) => {
                format!("`{name}` needs a key for this stream too; add `.key_by(|e| ..)`")
            }
            (Keyed, Some(Stream)) => {
                format!("`{name}` takes streams with no key; put `key_by` after it")
            }
            (kind, _) => self.output_kind(kind).err().unwrap_or_else(|| {
                format!("`{name}` does not take this kind of stream as its second input")
            }),
        })
    }

    fn takes(&self, kind: Kind) -> bool {
        self.kinds.iter().any(|&(takes, _)| takes == kind)
    }

    /// The kind of stream that the operator gives for `input`, or the error if it does not take
    /// that.
    fn output_kind(&self, input: Kind) -> Result<Kind, String> {
        if let Some(&(_, output)) = self.kinds.iter().find(|&&(takes, _)| takes == input) {
            return Ok(output);
        }
        if let Some(&(_, why)) = self.misplaced.iter().find(|&&(kind, _)| kind == input) {
            return Err(why.into());
        }
        let name = self.name;
        let takes = |kind| self.takes(kind);
        Err(match input {
            Unknown => return Ok(self.only_output_kind().unwrap_or(Unknown)),
            Sunk => format!(
                "nothing can follow a sink; name the stream with `let`, and use `{name}` on another branch"
            ),
            Pair => "these are two streams; name them first, as in `let (main, side) = ..;`".into(),
            Windowed => format!(
                "this window has no function; add `aggregate`, `reduce`, `apply` or `process` before `{name}`"
            ),
            Prepared => format!(
                "`broadcast` and `open` need a function; add `process` or `apply` before `{name}`"
            ),
            KeyedPrepared => format!(
                "after `key_by`, `broadcast`, `open` and `time_to_live` are for a process function; add \
                 `process` before `{name}`"
            ),
            Grouped => format!("`group_by` needs `aggregate` or `flat_aggregate` before `{name}`"),
            Table if self.kinds.contains(&(Grouped, Table)) => {
                format!("`{name}` needs groups; add `.group_by(..)` before it")
            }
            Table => format!(
                "`{name}` takes an append-only stream, and this is an updating table; add \
                 `.to_changelog_stream()`, `.to_retract_stream()` or `.to_upsert_stream(key)` before it"
            ),
            Stream | Keyed if takes(Grouped) && !takes(Keyed) && !takes(Stream) => {
                format!("`{name}` needs groups; use `.group_by(..)` before it")
            }
            Stream if takes(Keyed) => {
                format!("`{name}` needs a key; add `.key_by(|e| ..)` before it")
            }
            Stream if takes(Windowed) => {
                format!("`{name}` needs a window; add `.key_by(|e| ..).window(..)` before it")
            }
            Stream => format!(
                "`{name}` takes an updating table, and this stream only appends; make one with `latest_by`, `to_table`, or `group_by` and an aggregate"
            ),
            Keyed if takes(Windowed) => {
                format!("`{name}` needs a window; add `.window(..)` before it")
            }
            Keyed => format!(
                "`key_by` needs a window, an aggregate or `process` after it; move `{name}` before `key_by`"
            ),
        })
    }

    /// The kind that the operator gives, if that is the same for every input.
    fn only_output_kind(&self) -> Option<Kind> {
        let &(_, first) = self.kinds.first()?;
        self.kinds.iter().all(|&(_, output)| output == first).then_some(first)
    }
}
