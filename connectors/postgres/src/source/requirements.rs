//! What the source needs of the server and of its tables. Each refusal has the SQL that mends it.

use super::Followed;
use super::place::{Place, TablePlace, Unread};
use super::rows::Layout;
use crate::catalog::{Column, ColumnVersion, Table};
use crate::client::{Connection, Failure, Outcome, escape_identifier, escape_literal};
use crate::values::Field;

/// The remedy when the job cannot go on from where it was.
pub(super) const READ_ANEW: &str = "To read all tables anew, start the job with `--move-source NAME=beginning#TAG`. \
    NAME is the source's id, or else source-1, and TAG any text that you have not given before";

/// A followed table, as it is now.
pub(super) struct Found {
    pub(super) oid: u32,
    file: u32,
    /// Quoted for SQL.
    pub(super) name: String,
    key: Vec<Column>,
    /// Each field's name, with its column.
    fields: Vec<(&'static str, Column)>,
}

fn refuse<T>(why: String) -> Outcome<T> {
    Err(Failure::Unfit(why))
}

/// Gives the server's system identifier.
pub(super) fn check_server(sql: &mut Connection) -> Outcome<String> {
    let row = sql.run(
        "SELECT current_setting('wal_level'), pg_is_in_recovery(), system_identifier FROM pg_control_system()",
    );
    let row = row?.one()?;
    if row.is_true(1) {
        return refuse("the server is a standby; give the address of the primary".into());
    }
    if row.text(0) != "logical" {
        return refuse(format!(
            "the server's wal_level is {}, and following changes needs logical. Run `ALTER SYSTEM SET \
             wal_level = logical;` and restart the server",
            row.text(0)
        ));
    }
    Ok(row.text(2).into())
}

/// Finds the tables, and checks that the job can follow them.
pub(super) fn find_tables(
    sql: &mut Connection,
    role: &str,
    tables: &[Followed],
) -> Outcome<Vec<Found>> {
    let mut all = Vec::<Found>::new();
    for followed in tables {
        let table = Table::find(sql, &followed.name)?;
        let name = &table.name;
        if all.iter().any(|found| found.oid == table.oid) {
            return refuse(format!(
                "the job follows {name} twice; name its table with `let`, and use that"
            ));
        }
        check_kind(&table, role)?;
        let fields = followed
            .fields
            .as_ref()
            .or_else(|why| refuse(format!("{name}: {why}")))?;
        let fields = fields
            .iter()
            .map(|field| column_for(field, &table))
            .collect::<Outcome<_>>()?;
        let found = Found {
            oid: table.oid,
            file: table.file,
            name: name.clone(),
            key: key_of(&table)?,
            fields,
        };
        found.check_right(sql, role)?;
        all.push(found);
    }
    Ok(all)
}

fn check_kind(table: &Table, role: &str) -> Outcome<()> {
    let name = &table.name;
    if table.kind == 'p' || table.has_children {
        return refuse(format!(
            "{name} has partitions or child tables, and Postgres does not log the rows that come and go with \
             those. Follow each of them by its own name"
        ));
    }
    if table.kind != 'r' {
        return refuse(format!(
            "{name} is not a table, and only a table's changes can be followed"
        ));
    }
    if !table.is_logged {
        return refuse(format!(
            "the changes of {name} are not logged. Run `ALTER TABLE {name} SET LOGGED;`"
        ));
    }
    if table.hides_rows {
        return refuse(format!(
            "row security hides rows of {name} from the snapshot. Run `ALTER ROLE {role} BYPASSRLS;`"
        ));
    }
    Ok(())
}

/// Once a table without a replica identity is in a publication, Postgres refuses everybody's updates to it.
fn key_of(table: &Table) -> Outcome<Vec<Column>> {
    let name = &table.name;
    let is_in_key = |column: &&Column| match table.replica_identity {
        'i' => column.is_in_identity_index,
        _ => column.is_in_primary_key,
    };
    let key = Vec::from_iter(table.columns.iter().filter(is_in_key).cloned());
    if key.is_empty() {
        let first = table.columns.first().map(|column| escape_identifier(&column.name));
        return refuse(format!(
            "{name} needs a primary key that is not deferrable, to tell its rows apart. Drop any that is, and add one, as with \
             `ALTER TABLE {name} ADD PRIMARY KEY ({});`",
            first.unwrap_or_default()
        ));
    }
    if table.replica_identity == 'n' {
        return refuse(format!(
            "{name} does not log which row a change is to. Run `ALTER TABLE {name} REPLICA IDENTITY DEFAULT;`"
        ));
    }
    key.iter().try_for_each(|column| refuse_generated(column, name))?;
    Ok(key)
}

fn refuse_generated(column: &Column, table: &str) -> Outcome<()> {
    if !column.is_generated {
        return Ok(());
    }
    refuse(format!(
        "the column {} of {table} is generated, and Postgres does not send those; compute it in the job",
        column.name
    ))
}

fn column_for(field: &Field, table: &Table) -> Outcome<(&'static str, Column)> {
    let (name, wanted) = (&table.name, field.shape.in_sql());
    let found = field.names.iter().find_map(|&own| Some((own, table.column(own)?)));
    let Some((own, column)) = found else {
        let own = field.names[0];
        return refuse(format!(
            "{name} has no column for the field `{own}`, only {}. Rename the field, or run `ALTER TABLE {name} \
             ADD COLUMN {} {wanted};`",
            table.column_names(),
            escape_identifier(own)
        ));
    };
    refuse_generated(column, name)?;
    if !column.of_type.fills(&field.shape) {
        let quoted = escape_identifier(own);
        return refuse(format!(
            "the column {own} of {name} is {}, which its field cannot hold. Make the field `{}`, or run `ALTER \
             TABLE {name} ALTER COLUMN {quoted} TYPE {wanted} USING {quoted}::{wanted};`",
            column.declared,
            column.of_type.in_rust()
        ));
    }
    Ok((own, column.clone()))
}

impl Found {
    /// The key's columns, and then the other fields'.
    fn columns(&self) -> impl Iterator<Item = &Column> {
        let others = self.fields.iter().map(|(_, column)| column);
        self.key
            .iter()
            .chain(others.filter(|column| !self.key.contains(column)))
    }

    pub(super) fn reads(&self, column: &str) -> bool {
        self.columns().any(|own| own.name == column)
    }

    fn versions(&self) -> Vec<(String, ColumnVersion)> {
        self.columns()
            .map(|column| (column.name.clone(), column.version.clone()))
            .collect()
    }

    /// The snapshot locks the whole table and reads by `ctid`, so a right to some columns is not enough.
    fn check_right(&self, sql: &mut Connection, role: &str) -> Outcome<()> {
        let name = &self.name;
        let query = format!("SELECT has_table_privilege({}, 'SELECT')", escape_literal(name));
        if sql.run(&query)?.one()?.is_true(0) {
            return Ok(());
        }
        refuse(format!("the role may not read {name}. Run `GRANT SELECT ON {name} TO {role};`"))
    }

    /// The place of a table that the job has not followed before.
    pub(super) fn new_place(&self, name: &str) -> TablePlace {
        TablePlace {
            name: name.into(),
            oid: self.oid,
            columns: self.columns().map(|column| column.name.clone()).collect(),
            key_len: self.key.len(),
            versions: self.versions(),
            file: self.file,
            membership: String::new(),
            unread: Some(Unread::default()),
            taken: 0,
        }
    }

    /// Gives the stored lines a cell for each column that they lack.
    pub(super) fn add_columns(&self, place: &mut TablePlace) -> Outcome<()> {
        let key = &place.columns[..place.key_len];
        if key.len() != self.key.len() || !self.key.iter().all(|column| key.contains(&column.name))
        {
            return refuse(format!(
                "the key of {} is no longer ({}). Put that key back, or start with an empty checkpoint directory",
                self.name,
                key.join(", ")
            ));
        }
        for column in self.columns() {
            if !place.columns.contains(&column.name) {
                place.columns.push(column.name.clone());
            }
        }
        Ok(())
    }

    pub(super) fn layout(&self, sql: &mut Connection, place: &TablePlace) -> Outcome<Layout> {
        let cell = |name: &String| {
            let field = self.fields.iter().find(|(_, column)| column.name == *name);
            field.map(|(name, column)| (*name, column.of_type.clone()))
        };
        let cells = place.columns.iter().map(cell).collect();
        let plan = sql
            .run(&format!("EXPLAIN (FORMAT JSON) SELECT FROM ONLY {}", self.name))?
            .one()?;
        let plan: serde_json::Value = serde_json::from_str(plan.text(0)).unwrap_or_default();
        let rows = plan[0]["Plan"]["Plan Rows"].as_f64().unwrap_or(0.0) as usize;
        Ok(Layout { table: self.name.clone(), rows, key_len: place.key_len, cells })
    }
}

/// Brings the place up to date with the tables, and gives the name of one that must be read again, if any must.
///
/// That is so if a column is new to the job, or its values may have changed in a way that the log does not show. If it
/// is in the key, the job starts over, since it would otherwise keep the rows under their old keys too.
pub(super) fn reconcile<'f>(place: &mut Place, tables: &'f [Found]) -> Outcome<Option<&'f str>> {
    let (mut altered, mut has_new_keys) = (None, false);
    for (table, found) in place.tables.iter_mut().zip(tables) {
        if place.lsn.is_some() && table.oid != found.oid {
            return refuse(format!(
                "{} has been replaced by another table. {READ_ANEW}",
                found.name
            ));
        }
        found.add_columns(table)?;
        let is_unchanged = |column: &Column| {
            let earlier = table.versions.iter().find(|(name, _)| *name == column.name);
            earlier.is_some_and(|(_, earlier)| {
                column.version.has_values_of(earlier, table.file != found.file)
            })
        };
        has_new_keys |= !found.key.iter().all(is_unchanged);
        if !found.columns().all(is_unchanged) {
            (table.unread, altered) = (Some(Unread::default()), Some(&*found.name));
        }
        (table.oid, table.file, table.versions) = (found.oid, found.file, found.versions());
    }
    if has_new_keys {
        place.start_over();
    }
    Ok(altered)
}
