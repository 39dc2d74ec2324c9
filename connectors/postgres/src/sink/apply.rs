//! The statements that write a batch to the table, or take it back. Each column's values are bound as one array.

use super::net::two_rows_with;
use super::target::Target;
use crate::catalog::Column;
use crate::client::{Connection, Failure, Outcome, escape_identifier};
use crate::values::array::Array;
use crate::values::line;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Back,
}

/// Queues the statements. Unless it `overwrites`, an insertion fails if its key has a row.
pub(super) fn queue(
    sql: &mut Connection,
    target: &Target,
    batch: &str,
    direction: Direction,
    overwrites: bool,
) -> Outcome<()> {
    let (header, lines) = batch.split_once('\n').ok_or_else(damaged)?;
    let columns = columns_of(header, target)?;
    let (key, others) = columns.split_at(target.key_len);
    let rows = Rows::sort_out(lines, target.key_len, direction, overwrites)?;

    let table = &target.table.name;
    let insert = format!(
        "INSERT INTO {table} ({}) OVERRIDING SYSTEM VALUE {}",
        list(&columns, |name| name.into()),
        select(&columns)
    );
    let key_names = list(key, |name| name.into());
    let action = match others {
        [] => "NOTHING".into(),
        _ => format!("UPDATE SET {}", list(others, |name| format!("{name} = excluded.{name}"))),
    };
    queue_with(
        sql,
        &format!("DELETE FROM {table} WHERE ({key_names}) IN ({})", select(key)),
        &rows.deleted,
        key.len(),
    )?;
    queue_with(
        sql,
        &format!("{insert} ON CONFLICT ({key_names}) DO {action}"),
        &rows.upserted,
        columns.len(),
    )?;
    queue_with(sql, &insert, &rows.inserted, columns.len())
}

/// A batch's rows, by the statement that each needs.
#[derive(Default)]
struct Rows<'b> {
    deleted: Vec<&'b str>,
    upserted: Vec<&'b str>,
    inserted: Vec<&'b str>,
}

impl<'b> Rows<'b> {
    fn sort_out(
        lines: &'b str,
        key_len: usize,
        direction: Direction,
        overwrites: bool,
    ) -> Outcome<Self> {
        let added_sign = if direction == Direction::Forward { '+' } else { '-' };
        let changes = lines.split_terminator('\n').map(|line| {
            let row = line.strip_prefix(['+', '-']).ok_or_else(damaged)?;
            Ok((line.starts_with(added_sign), row))
        });
        let changes: Vec<(bool, &str)> = changes.collect::<Outcome<_>>()?;
        let key = |row| line::first_cells(row, key_len);
        let mut rows = Self::default();
        for of_key in changes.chunk_by(|a, b| key_len > 0 && key(a.1) == key(b.1)) {
            let mut added = of_key.iter().filter_map(|&(is_added, row)| is_added.then_some(row));
            let is_new = of_key.len() == 1 && direction == Direction::Forward && !overwrites;
            match (added.next(), added.next()) {
                (None, _) => rows.deleted.push(of_key[0].1),
                (Some(row), None) if is_new => rows.inserted.push(row),
                (Some(row), None) => rows.upserted.push(row),
                (Some(row), Some(_)) => return Err(two_rows_with(key(row))),
            }
        }
        Ok(rows)
    }
}

fn damaged() -> Failure {
    Failure::unexpected("a damaged batch")
}

/// A batch that an earlier version of the job has made can have other columns than this one's rows.
fn columns_of<'t>(header: &str, target: &'t Target) -> Outcome<Vec<&'t Column>> {
    let lacks = |what: String| {
        Failure::Unfit(format!(
            "{} no longer has {what}, for which rows are waiting; put it back",
            target.table.name
        ))
    };
    let column = |cell| {
        let name = line::value(cell).unwrap_or_default();
        target
            .table
            .column(&name)
            .ok_or_else(|| lacks(format!("the column {name}")))
    };
    let columns = line::cells(header).map(column).collect::<Outcome<Vec<_>>>()?;
    let key = target.cells[..target.key_len].iter().map(|(column, _)| column);
    if !key.eq(columns.iter().copied().take(target.key_len)) {
        return Err(lacks("the same primary key".into()));
    }
    Ok(columns)
}

fn list(columns: &[&Column], item: impl Fn(&str) -> String) -> String {
    Vec::from_iter(columns.iter().map(|column| item(&escape_identifier(&column.name)))).join(", ")
}

/// A query for the rows in the parameters.
fn select(columns: &[&Column]) -> String {
    let each = |item: &dyn Fn(usize, &Column) -> String| {
        Vec::from_iter((1..).zip(columns).map(|(number, column)| item(number, column))).join(", ")
    };
    format!(
        "SELECT {} FROM unnest({}) AS batch ({})",
        each(&|number, column| format!("c{number}::{}", column.cast)),
        each(&|number, _| format!("${number}::text[]")),
        each(&|number, _| format!("c{number}")),
    )
}

/// Queues a statement on the first `width` cells of the rows, if there are any.
fn queue_with(sql: &mut Connection, statement: &str, rows: &[&str], width: usize) -> Outcome<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut arrays = Vec::from_iter((0..width).map(|_| Array::new()));
    for row in rows {
        for (array, cell) in arrays.iter_mut().zip(line::cells(row)) {
            array.push(line::value(cell).as_deref());
        }
    }
    let arrays = Vec::from_iter(arrays.into_iter().map(Array::finish));
    sql.queue(statement, &Vec::from_iter(arrays.iter().map(String::as_str)))
}
