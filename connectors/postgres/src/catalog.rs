//! What the server knows of a table.

use serde::{Deserialize, Serialize};

use crate::client::{Connection, Failure, Outcome, Row};
use crate::values::ColumnType;

/// A table, or something else that has its name.
#[derive(Clone, PartialEq)]
pub(crate) struct Table {
    pub(crate) oid: u32,
    /// With its schema, and quoted for SQL where that is needed.
    pub(crate) name: String,
    /// Quoted likewise.
    pub(crate) schema: String,
    /// As `pg_class.relkind`: `r` for a plain table, and `p` for a partitioned one.
    pub(crate) kind: char,
    pub(crate) is_logged: bool,
    pub(crate) has_children: bool,
    /// As `pg_class.relreplident`: `d` for the primary key, `i` for an index, `f` for full and `n` for nothing.
    pub(crate) replica_identity: char,
    /// Whether row security hides rows from the role.
    pub(crate) hides_rows: bool,
    /// Its `relfilenode`, which changes when it is rewritten.
    pub(crate) file: u32,
    pub(crate) columns: Vec<Column>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// Its type as `psql` shows it.
    pub(crate) declared: String,
    /// Its type without a domain or a length. A cast to those would cut a value short in silence.
    pub(crate) cast: String,
    pub(crate) of_type: ColumnType,
    pub(crate) version: ColumnVersion,
    pub(crate) is_not_null: bool,
    pub(crate) has_default: bool,
    pub(crate) is_generated: bool,
    /// A deferrable primary key does not count.
    pub(crate) is_in_primary_key: bool,
    pub(crate) is_in_identity_index: bool,
}

/// What shows that a column's values may have changed without an update.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ColumnVersion {
    /// Its number, its type and that type's modifier.
    identity: String,
    /// The transaction that has last altered it, in whatever way.
    altered_by: String,
    /// If it is of an enum, the labels in the order in which they were added.
    labels: Vec<String>,
}

impl ColumnVersion {
    /// `is_rewritten` says whether the table has another file than it had with the `earlier` version.
    pub(crate) fn has_values_of(&self, earlier: &Self, is_rewritten: bool) -> bool {
        self.identity == earlier.identity
            && (self.altered_by == earlier.altered_by || !is_rewritten)
            && self.labels.starts_with(&earlier.labels)
    }
}

const TABLE: &str = "
    SELECT c.oid, format('%I.%I', n.nspname, c.relname), quote_ident(n.nspname), c.relkind,
        c.relpersistence = 'p', EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid), c.relreplident,
        row_security_active(c.oid), c.relfilenode
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = to_regclass($1)";

/// `base` follows each domain down to the type that it is made of.
const COLUMNS: &str = "
    WITH RECURSIVE base (number, type, modifier) AS (
        SELECT attnum, atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, typbasetype, typtypmod FROM base JOIN pg_type ON oid = type WHERE typtype = 'd'
    ), keys AS (
        SELECT indisprimary, indisreplident, unnest(indkey[0:indnkeyatts - 1]) AS number FROM pg_index
        WHERE indrelid = $1 AND indimmediate AND indisvalid
    )
    SELECT a.attname, format_type(a.atttypid, a.atttypmod), format_type(t.oid, -1),
        t.oid, CASE WHEN t.typcategory = 'A' THEN t.typelem ELSE 0 END, base.modifier,
        concat_ws(' ', a.attnum, a.atttypid, a.atttypmod),
        a.attnotnull, a.atthasdef OR a.attidentity <> '', a.attgenerated <> '',
        a.attnum IN (SELECT number FROM keys WHERE indisprimary),
        a.attnum IN (SELECT number FROM keys WHERE indisreplident),
        a.xmin, (SELECT json_agg(enumlabel ORDER BY oid) FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem))
    FROM base
        JOIN pg_type t ON t.oid = base.type AND t.typtype <> 'd'
        JOIN pg_attribute a ON a.attrelid = $1 AND a.attnum = base.number
    ORDER BY a.attnum";

impl Table {
    /// `name` is as the user wrote it.
    pub(crate) fn find(sql: &mut Connection, name: &str) -> Outcome<Self> {
        let Some(row) = sql.query(TABLE, &[name])?.first() else {
            let quoting = if name.contains(char::is_uppercase) && !name.contains('"') {
                ", and a name with capitals in double quotes"
            } else {
                ""
            };
            return Err(Failure::Unfit(format!(
                "there is no table {name}. Create it, or write it with its schema{quoting}"
            )));
        };
        let columns = sql.query(COLUMNS, &[row.text(0)])?;
        Ok(Self {
            oid: row.parse(0)?,
            name: row.text(1).into(),
            schema: row.text(2).into(),
            kind: row.parse(3)?,
            is_logged: row.is_true(4),
            has_children: row.is_true(5),
            replica_identity: row.parse(6)?,
            hides_rows: row.is_true(7),
            file: row.parse(8)?,
            columns: columns.0.iter().map(Column::read).collect::<Outcome<_>>()?,
        })
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The names of its columns, for a message.
    pub(crate) fn column_names(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|column| &*column.name)).join(", ")
    }
}

impl Column {
    fn read(row: &Row) -> Outcome<Self> {
        Ok(Self {
            name: row.text(0).into(),
            declared: row.text(1).into(),
            cast: row.text(2).into(),
            of_type: ColumnType::new(row.parse(3)?, row.parse(4)?, row.parse(5)?),
            version: ColumnVersion {
                identity: row.text(6).into(),
                altered_by: row.text(12).into(),
                labels: serde_json::from_str(row.text(13)).unwrap_or_default(),
            },
            is_not_null: row.is_true(7),
            has_default: row.is_true(8),
            is_generated: row.is_true(9),
            is_in_primary_key: row.is_true(10),
            is_in_identity_index: row.is_true(11),
        })
    }
}
