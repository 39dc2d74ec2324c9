//! Reads the tables as they were at one position in the log.
//!
//! A table is read by ranges of its blocks, and the place notes each. A snapshot ends with its connection, so after a
//! restart the rest is read from a newer one. The session first reads the log up to there, which brings the rows that
//! it has up to date. A row that has not changed is still in its block, so none is missed, and one that is read twice
//! replaces itself.

use streamdsl_runtime::Text;

use super::outbox::Outbox;
use super::place::{Event, Lsn, Unread};
use super::requirements::Found;
use super::slot::read_lsn;
use crate::client::{Connection, Failure, Outcome, escape_identifier, text};
use crate::values::line;

/// How many blocks one `COPY` reads. At most so many are read again after a restart.
const RANGE: u32 = 512;

/// A replication connection, in a transaction that sees the tables as they were at `lsn`.
pub(super) struct Snapshot {
    connection: Connection,
    pub(super) lsn: Lsn,
    /// For each table, its `relfilenode` and how many blocks it has.
    files: Vec<(u32, u32)>,
}

impl Snapshot {
    /// Makes a slot, which waits for all transactions that are under way.
    pub(super) fn begin(
        mut connection: Connection,
        slot: &str,
        is_temporary: bool,
        tables: &[Found],
    ) -> Outcome<Self> {
        connection.run("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ")?;
        let (slot, life) = (escape_identifier(slot), if is_temporary { "TEMPORARY" } else { "" });
        let made = connection
            .run(&format!("CREATE_REPLICATION_SLOT {slot} {life} LOGICAL pgoutput USE_SNAPSHOT"));
        let lsn = read_lsn(made?.one()?.text(1))?;
        connection.run("SET LOCAL enable_seqscan = off; SET LOCAL row_security = off")?;

        // A table that is rewritten or truncated looks empty to an older snapshot. The lock prevents that from now
        // on, and the query, which compares the snapshot's catalog with the present one, sees if it has happened.
        let mut files = Vec::new();
        for Found { name, oid, .. } in tables {
            let row = connection.run(&format!(
                "LOCK TABLE ONLY {name} IN ACCESS SHARE MODE; \
                 SELECT relfilenode, pg_relation_size(oid) / current_setting('block_size')::int \
                 FROM pg_class WHERE oid = {oid} AND relfilenode = pg_relation_filenode(oid)"
            ))?;
            let rewritten =
                || Failure::Passing(format!("{name} was rewritten as its snapshot began"));
            let row = row.first().ok_or_else(rewritten)?;
            files.push((row.parse(0)?, row.parse(1)?));
        }
        Ok(Self { connection, lsn, files })
    }

    /// Reads all that is unread, and gives the connection back.
    pub(super) fn read(mut self, tables: &[Found], outbox: &mut Outbox) -> Outcome<Connection> {
        for (index, table) in tables.iter().enumerate() {
            let (file, blocks) = self.files[index];
            while let Some(unread) = outbox.place().tables[index].unread {
                let first = if unread.file == file { unread.first_block } else { 0 };
                let end = first.saturating_add(RANGE);
                self.read_range((index, table), first..end, outbox)?;
                let rest = (end < blocks).then_some(Unread { file, first_block: end });
                outbox.amend(|place| place.tables[index].unread = rest);
            }
        }
        outbox.send(|| self.connection.wire.go_on())?;
        self.connection.run("COMMIT")?;
        Ok(self.connection)
    }

    fn read_range(
        &mut self,
        (index, table): (usize, &Found),
        blocks: std::ops::Range<u32>,
        outbox: &mut Outbox,
    ) -> Outcome<()> {
        let place = &outbox.place().tables[index];
        let cell =
            |name: &String| if table.reads(name) { escape_identifier(name) } else { "NULL".into() };
        let (cells, key_len) =
            (Vec::from_iter(place.columns.iter().map(cell)).join(", "), place.key_len);
        self.connection.start(&format!(
            "COPY (SELECT {cells} FROM ONLY {} WHERE ctid >= '({},0)' AND ctid < '({},0)') TO STDOUT",
            table.name, blocks.start, blocks.end
        ))?;
        let wire = &mut self.connection.wire;
        loop {
            match wire.receive()? {
                (b'd', [row @ .., b'\n']) => {
                    let row = text(row)?;
                    let key = Text::new(line::first_cells(row, key_len));
                    outbox.push(Event::Row(index as u32, key, Text::new(row)));
                }
                (b'd', _) => return Err(Failure::unexpected("a part of a row")),
                (b'Z', _) => return Ok(()),
                _ => {}
            }
            if outbox.is_full() {
                outbox.send(|| wire.go_on())?;
            }
        }
    }
}
