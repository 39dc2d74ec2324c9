//! The statements that write a batch to the table, or take it back. Each column's values are bound as one array.

use super::net::mark;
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
    let (header, lines) = batch
        .split_once('\n')
        .ok_or_else(|| Failure::unexpected("a damaged batch"))?;
    let columns = columns_of(header, target)?;
    let (key, others) = columns.split_at(target.key_len);
    let (mut deleted, mut inserted, mut updated) = (Vec::new(), Vec::new(), Vec::new());
    for line in lines.split_terminator('\n') {
        let mut characters = line.chars();
        let rows = match (characters.next(), direction) {
            (Some(mark::DELETED), Direction::Forward) | (Some(mark::INSERTED), Direction::Back) => {
                &mut deleted
            }
            (Some(mark::INSERTED), Direction::Forward) if !overwrites => &mut inserted,
            (Some(mark::BEFORE_UPDATE), Direction::Forward)
            | (Some(mark::AFTER_UPDATE), Direction::Back) => continue,
            _ => &mut updated,
        };
        rows.push(characters.as_str());
    }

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
        &deleted,
        key.len(),
    )?;
    queue_with(
        sql,
        &format!("{insert} ON CONFLICT ({key_names}) DO {action}"),
        &updated,
        columns.len(),
    )?;
    queue_with(sql, &insert, &inserted, columns.len())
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
