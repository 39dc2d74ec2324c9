//! Gathers the encoder's lines, and reduces a table's changes to their net effect on each key.
//!
//! A *batch* is a line of column names, and then lines with `+` before a row that is added, or `-` before one that is
//! retracted. A key's lines are together. With the retracted rows in it, a batch can be taken back.

use foldhash::HashMap;
use streamdsl_runtime::Text;

use super::Input;
use super::target::Target;
use crate::client::{Failure, Outcome};
use crate::values::line;

/// About what a key costs in memory, beyond its text.
const KEY_BYTES: usize = 128;

/// What goes into a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    /// The changes of whole transactions, without a row that has been retracted and added again.
    Changed,
    /// Such rows too.
    AllRows,
    /// The same, from the middle of a transaction, where a key can have several rows.
    Open,
}

/// Changes that are in no batch yet.
#[derive(Default)]
pub(super) struct Net {
    /// A stream's lines.
    appended: String,
    keys: HashMap<Text, KeyChange>,
    /// It only grows, until a batch is taken.
    bytes: usize,
}

/// Only in the middle of a transaction can a key have several rows.
#[derive(Default)]
struct KeyChange {
    /// The rows from before these changes that have been retracted.
    removed: Vec<Text>,
    /// The rows that have been added and not retracted.
    added: Vec<Text>,
}

impl Net {
    pub(super) fn is_empty(&self) -> bool {
        self.appended.is_empty() && self.keys.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.appended.len() + self.bytes
    }

    pub(super) fn add_lines(&mut self, lines: &str, target: &Target, input: Input) {
        if input == Input::Stream {
            return self.appended.push_str(lines);
        }
        for line in lines.split_terminator('\n') {
            let (sign, row) = line.split_at(1);
            let change =
                self.change_of(Text::new(line::first_cells(row, target.key_len)), row.len());
            if sign == "+" { change.add(row.into(), input) } else { change.retract(row) }
        }
    }

    /// Adds the changes that have come after these.
    pub(super) fn absorb(&mut self, later: &mut Self, input: Input) {
        if self.is_empty() {
            return std::mem::swap(self, later);
        }
        let Self { appended, keys, .. } = std::mem::take(later);
        self.appended.push_str(&appended);
        for (key, KeyChange { removed, added }) in keys {
            let row_len = removed.iter().chain(&added).next().map_or(0, |row| row.len());
            let change = self.change_of(key, row_len);
            removed.iter().for_each(|row| change.retract(row));
            added.into_iter().for_each(|row| change.add(row, input));
        }
    }

    fn change_of(&mut self, key: Text, row_len: usize) -> &mut KeyChange {
        self.keys.entry(key).or_insert_with(|| {
            self.bytes += KEY_BYTES + 2 * row_len;
            KeyChange::default()
        })
    }

    /// Empties it into a batch, in the order of the keys, so that two jobs lock rows in one order.
    pub(super) fn take_batch(&mut self, target: &Target, cut: Cut) -> Outcome<String> {
        let mut batch = String::new();
        for (column, _) in &target.cells {
            line::push_cell(&mut batch, &column.name);
            batch.push('\t');
        }
        batch.pop();
        batch.push('\n');

        let Self { appended, keys, .. } = std::mem::take(self);
        batch.push_str(&appended);
        let mut keys = Vec::from_iter(keys);
        keys.sort_unstable_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
        for (key, KeyChange { removed, added }) in keys {
            if cut != Cut::Open && added.len() > removed.len() + 1 {
                return Err(two_rows_with(&key));
            }
            if cut != Cut::Changed || removed != added {
                batch.extend(removed.iter().flat_map(|row| ["-", row, "\n"]));
                batch.extend(added.iter().flat_map(|row| ["+", row, "\n"]));
            }
        }
        Ok(batch)
    }
}

pub(super) fn two_rows_with(key: &str) -> Failure {
    shared_key(&format!("Two have ({})", key.replace('\t', ", ")))
}

pub(super) fn shared_key(detail: &str) -> Failure {
    Failure::Unfit(format!(
        "two rows have the same primary key, so one would replace the other. {detail}. Give the key all the columns \
         that tell the job's rows apart, or if something else writes such rows, add `.keep_other_rows()`"
    ))
}

impl KeyChange {
    fn add(&mut self, row: Text, input: Input) {
        if input == Input::ExpiringTable {
            self.added.clear();
        }
        self.added.reserve_exact(1);
        self.added.push(row);
    }

    fn retract(&mut self, row: &str) {
        match self.added.iter().position(|added| added == row) {
            Some(at) => _ = self.added.remove(at),
            None => {
                self.removed.reserve_exact(1);
                self.removed.push(row.into());
            }
        }
    }
}
