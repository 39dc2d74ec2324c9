//! Writes batches from `streamdsl_batches` to the table.
//!
//! A source transaction can add a key's new row in one batch, and retract the old one in the next. Only the batches'
//! sum has one row for each key. The server works that out, since they need not fit in memory.

use std::ops::RangeInclusive;

use super::Input;
use super::apply::{self, Direction};
use super::ledger::START_ANEW;
use super::target::Target;
use crate::client::{Connection, Failure, Outcome};
use crate::values::line;

/// About how much of the sum is in memory at a time.
const PART_BYTES: usize = 4 << 20;

/// The batches that one transaction writes.
pub(super) struct Staged<'s> {
    /// The table that has them, with its schema.
    pub(super) batches: &'s str,
    pub(super) sink: i64,
    /// The numbers of those to take back, the latest first.
    pub(super) revoked: &'s [u64],
    pub(super) numbers: RangeInclusive<u64>,
    pub(super) target: &'s Target,
    pub(super) input: Input,
    /// As for [`apply::queue`].
    pub(super) overwrites: bool,
}

impl Staged<'_> {
    pub(super) fn queue(&self, sql: &mut Connection) -> Outcome<()> {
        let back = self.revoked.iter().map(|&number| (number, Direction::Back));
        let steps =
            Vec::from_iter(back.chain(self.numbers.clone().map(|it| (it, Direction::Forward))));
        // Where rows expire, a row can replace another that was never retracted, so there is no sum.
        if steps.len() > 1
            && self.input == Input::Table
            && let Some(header) = self.header_of_sum(sql, steps.len())?
        {
            return self.queue_sum(sql, &header);
        }
        steps
            .into_iter()
            .try_for_each(|(number, direction)| self.queue_one(sql, number, direction))
    }

    fn queue_one(&self, sql: &mut Connection, number: u64, direction: Direction) -> Outcome<()> {
        let Self { batches, sink, .. } = self;
        let batch = sql.query(
            &format!("SELECT lines FROM {batches} WHERE sink = {sink} AND number = {number}"),
            &[],
        )?;
        let gone =
            || Failure::Unfit(format!("rows have been deleted from {batches}. {START_ANEW}"));
        apply::queue(
            sql,
            self.target,
            batch.first().ok_or_else(gone)?.text(0),
            direction,
            self.overwrites,
        )
    }

    fn condition(&self) -> String {
        let (first, last) = (self.numbers.start(), self.numbers.end());
        format!("sink = {} AND (is_revoked OR number BETWEEN {first} AND {last})", self.sink)
    }

    /// The line of column names, if all `count` batches have the same one and any of them retracts a row.
    fn header_of_sum(&self, sql: &mut Connection, count: usize) -> Outcome<Option<String>> {
        let query = format!(
            r"SELECT split_part(lines, E'\n', 1) FROM {} WHERE {} GROUP BY 1
            HAVING count(*) = {count} AND bool_or(is_revoked OR strpos(lines, E'\n-') > 0)",
            self.batches,
            self.condition()
        );
        Ok(sql
            .query(&query, &[])?
            .first()
            .map(|row| format!("{}\n", row.text(0))))
    }

    /// A row that is retracted and then added again stays in the sum, since the table may have lost it.
    fn queue_sum(&self, sql: &mut Connection, header: &str) -> Outcome<()> {
        let cursor = format!(
            r#"DECLARE total NO SCROLL CURSOR FOR
            SELECT cells, sum(weight) FROM (
                SELECT substr(line, 2) COLLATE "C" AS cells,
                    CASE WHEN starts_with(line, '+') <> is_revoked THEN 1 ELSE -1 END AS weight,
                    CASE WHEN is_revoked THEN -number ELSE number END AS step
                FROM {}, string_to_table(lines, E'\n') WITH ORDINALITY AS split (line, place)
                WHERE {} AND place > 1 AND line <> '') AS changes
            GROUP BY cells
            HAVING sum(weight) <> 0 OR min(step) FILTER (WHERE weight < 0) <= min(step) FILTER (WHERE weight > 0)
            ORDER BY cells"#,
            self.batches,
            self.condition()
        );
        sql.queue(&cursor, &[])?;
        let queue = |sql: &mut Connection, part: &str| {
            apply::queue(sql, self.target, part, Direction::Forward, self.overwrites)
        };
        let (mut part, mut last_key, mut count) = (String::from(header), String::new(), 16);
        loop {
            let rows = sql.query(&format!("FETCH {count} FROM total"), &[])?;
            let Some(longest) = rows.0.iter().map(|row| row.text(0).len()).max() else {
                return queue(sql, &part);
            };
            count = (PART_BYTES / (longest + 1)).clamp(1, 10_000);
            for row in &rows.0 {
                let key = line::first_cells(row.text(0), self.target.key_len);
                if key != last_key && part.len() >= PART_BYTES {
                    queue(sql, &std::mem::replace(&mut part, header.into()))?;
                }
                key.clone_into(&mut last_key);
                let signs: &[&str] = match row.parse::<i64>(1)? {
                    ..0 => &["-"],
                    0 => &["-", "+"],
                    1 => &["+"],
                    _ => &["+", "+"],
                };
                part.extend(signs.iter().flat_map(|sign| [sign, row.text(0), "\n"]));
            }
        }
    }
}
