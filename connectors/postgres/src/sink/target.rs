//! Checks the table that is written to, and finds each field's column. Each refusal has the SQL that mends it.

use super::Input;
use crate::catalog::{Column, Table};
use crate::client::{Connection, Failure, Outcome, escape_identifier};
use crate::values::{ColumnType, Field, Shape};

pub(super) struct Target {
    pub(super) table: Table,
    /// The columns that the cells of a line go to, each with the shape of its field.
    pub(super) cells: Vec<(Column, Shape)>,
    /// How many of the first cells are the primary key. It is 0 for a stream.
    pub(super) key_len: usize,
    pub(super) routes: Vec<Route>,
}

/// Where one field goes.
pub(super) struct Route {
    pub(super) names: Vec<&'static str>,
    pub(super) to: Destination,
}

pub(super) enum Destination {
    /// The index of a cell.
    Cell(usize),
    /// A struct with no column of JSON for it, whose fields are columns too.
    Fields(Vec<Route>),
}

fn refuse<T>(why: String) -> Outcome<T> {
    Err(Failure::Unfit(why))
}

impl Target {
    pub(super) fn find(
        sql: &mut Connection,
        name: &str,
        fields: &[Field],
        input: Input,
    ) -> Outcome<Self> {
        let table = Table::find(sql, name)?;
        if !['r', 'p'].contains(&table.kind) {
            return refuse(format!("{} is not a table", table.name));
        }
        let is_key = |column: &&Column| input != Input::Stream && column.is_in_primary_key;
        let key = Vec::from_iter(table.columns.iter().filter(is_key));
        let mut cells = Vec::from_iter(key.iter().map(|&column| (column.clone(), None)));
        let routes = route(fields, &table, &mut cells)?;

        let name = &table.name;
        if input != Input::Stream && key.is_empty() {
            return refuse(format!(
                "{name} needs a primary key that is not deferrable, by which to update its rows. Add one, as with \
                 `ALTER TABLE {name} ADD PRIMARY KEY ({});`",
                escape_identifier(&cells[0].0.name)
            ));
        }
        let key_len = key.len();
        let filled = |(column, shape): (Column, Option<Shape>)| match shape {
            Some(shape) => Ok((column, shape)),
            None => refuse(format!(
                "the rows have no field for {}, which is in the primary key of {name}; add one",
                column.name
            )),
        };
        let cells = cells.into_iter().map(filled).collect::<Outcome<Vec<_>>>()?;
        let is_needed = |column: &&Column| column.is_not_null && !column.has_default;
        let mut needed = table.columns.iter().filter(is_needed);
        if let Some(column) = needed.find(|column| cells.iter().all(|(own, _)| own != *column)) {
            return refuse(format!(
                "the rows have no field for the column {} of {name}, which must not be null. Add one, or run \
                 `ALTER TABLE {name} ALTER COLUMN {} DROP NOT NULL;`",
                column.name,
                escape_identifier(&column.name)
            ));
        }
        Ok(Self { table, cells, key_len, routes })
    }

    /// `rights` are such as `INSERT`.
    pub(super) fn check_rights(
        &self,
        sql: &mut Connection,
        role: &str,
        rights: &[&str],
    ) -> Outcome<()> {
        let name = &self.table.name;
        for right in rights {
            if !sql
                .query("SELECT has_table_privilege($1::text, $2)", &[name, right])?
                .one()?
                .is_true(0)
            {
                let rights = rights.join(", ");
                return refuse(format!(
                    "the role lacks a right. Run `GRANT {rights} ON {name} TO {role};`"
                ));
            }
        }
        Ok(())
    }
}

/// Gives each field a cell, which is added to `cells` unless it is the key's.
fn route(
    fields: &[Field],
    table: &Table,
    cells: &mut Vec<(Column, Option<Shape>)>,
) -> Outcome<Vec<Route>> {
    let mut routes = Vec::new();
    for Field { names, shape } in fields {
        let column = names.iter().find_map(|name| table.column(name));
        let to = match (shape, column) {
            (Shape::Record(inner), _)
                if column.is_none_or(|column| column.of_type != ColumnType::Json) =>
            {
                Destination::Fields(route(inner, table, cells)?)
            }
            (_, Some(column)) => Destination::Cell(add_cell(column, shape, &table.name, cells)?),
            (_, None) => {
                let (name, own) = (&table.name, names[0]);
                return refuse(format!(
                    "{name} has no column for the field `{own}`, only {}. Rename the field, or run `ALTER TABLE \
                     {name} ADD COLUMN {} {};`",
                    table.column_names(),
                    escape_identifier(own),
                    shape.in_sql()
                ));
            }
        };
        routes.push(Route { names: names.clone(), to });
    }
    Ok(routes)
}

fn add_cell(
    column: &Column,
    shape: &Shape,
    table: &str,
    cells: &mut Vec<(Column, Option<Shape>)>,
) -> Outcome<usize> {
    let own = &column.name;
    if column.is_generated {
        return refuse(format!("the column {own} of {table} is generated; leave its field out"));
    }
    if !column.of_type.takes(shape) {
        let (quoted, wanted) = (escape_identifier(own), shape.in_sql());
        return refuse(format!(
            "the column {own} of {table} is {}, which cannot hold its field. Make the field `{}`, or run `ALTER \
             TABLE {table} ALTER COLUMN {quoted} TYPE {wanted} USING {quoted}::{wanted};`",
            column.declared,
            column.of_type.in_rust()
        ));
    }
    let at = cells
        .iter()
        .position(|(taken, _)| taken == column)
        .unwrap_or_else(|| {
            cells.push((column.clone(), None));
            cells.len() - 1
        });
    match cells[at].1.replace(shape.clone()) {
        None => Ok(at),
        Some(_) => refuse(format!("two fields go to the column {own} of {table}; rename one")),
    }
}
