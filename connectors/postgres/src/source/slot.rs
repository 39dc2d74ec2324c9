//! The replication slot, which keeps the log for the job, and the publication, which names its tables.

use super::place::{Lsn, Place, parse_lsn};
use super::requirements::{Found, READ_ANEW};
use crate::client::{
    Connection, Failure, GiveUp, NOT_PERMITTED, Outcome, Purpose, Server, escape_identifier,
    escape_literal,
};

/// What the names that a job makes up start with.
pub(super) const PREFIX: &str = "streamdsl_";

/// The SQLSTATE of a name that is taken.
const TAKEN: &str = "42710";

pub(super) fn connect_for_replication(server: &Server, give_up: &GiveUp) -> Outcome<Connection> {
    server.connect(Purpose::Replication, give_up).map_err(|failure| {
        failure
            .if_code(NOT_PERMITTED, || format!("Run `ALTER ROLE {} REPLICATION;`", server.role()))
    })
}

/// The SQL that drops a slot.
pub(super) fn how_to_drop(slot: &str) -> String {
    format!("SELECT pg_drop_replication_slot({});", escape_literal(slot))
}

pub(super) fn read_lsn(text: &str) -> Outcome<Lsn> {
    parse_lsn(text)
        .ok_or_else(|| Failure::unexpected(format_args!("{text:?} for a position in the log")))
}

/// Fails unless the job can make a slot of this name.
pub(super) fn check_free(sql: &mut Connection, slot: &str) -> Outcome<()> {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    if !(1..64).contains(&slot.len()) || !slot.bytes().all(is_allowed) {
        let why =
            format!("{slot:?} cannot name a slot; use up to 63 small letters, digits and `_`");
        return Err(Failure::Unfit(why));
    }
    let row = sql.query(
        "SELECT count(*) FILTER (WHERE slot_name = $1) > 0, count(*), current_setting('max_replication_slots') \
         FROM pg_replication_slots",
        &[slot],
    );
    let row = row?.one()?;
    if row.is_true(0) {
        return Err(Failure::Unfit(format!(
            "the slot {slot} exists, and no checkpoint of this job has it. If no other job needs it, run `{}`",
            how_to_drop(slot)
        )));
    }
    let (used, most): (u32, u32) = (row.parse(1)?, row.parse(2)?);
    if used >= most {
        return Err(Failure::Unfit(format!(
            "all of the server's {most} replication slots are in use. Drop one that `pg_replication_slots` lists, \
             or run `ALTER SYSTEM SET max_replication_slots = {};` and restart the server",
            most + 10
        )));
    }
    Ok(())
}

/// Fails unless the slot still has all that follows `lsn`.
pub(super) fn check_kept(sql: &mut Connection, slot: &str, lsn: Lsn) -> Outcome<()> {
    let rows = sql.query(
        "SELECT wal_status = 'lost', confirmed_flush_lsn FROM pg_replication_slots \
         WHERE slot_name = $1 AND database = current_database()",
        &[slot],
    )?;
    let fault = match rows.first() {
        None => "has been dropped",
        Some(row) if row.is_true(0) => {
            "has lost its part of the log, as to `max_slot_wal_keep_size`"
        }
        Some(row) if read_lsn(row.text(1))? > lsn => {
            "has moved on since this checkpoint, which is not the job's newest"
        }
        Some(_) => return Ok(()),
    };
    Err(Failure::Unfit(format!("the slot {slot} {fault}, so changes would be missed. {READ_ANEW}")))
}

pub(super) fn drop_if_there(sql: &mut Connection, slot: &str) -> Outcome<()> {
    let query =
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1";
    sql.query(query, &[slot]).map(drop)
}

/// A warning for each slot of another job that nothing reads.
pub(super) fn abandoned(sql: &mut Connection, own: &str) -> Outcome<Vec<String>> {
    let rows = sql.query(
        "SELECT slot_name, pg_size_pretty(pg_current_wal_lsn() - restart_lsn) FROM pg_replication_slots \
         WHERE starts_with(slot_name, $1) AND slot_name <> $2 AND NOT active AND restart_lsn IS NOT NULL",
        &[PREFIX, own],
    )?;
    let warning = |row: crate::client::Row| {
        let (slot, size) = (row.text(0), row.text(1));
        format!(
            "no job reads the replication slot {slot}, for which the server keeps {size} of its log, and ever \
             more. If its job is gone for good, run `{}`",
            how_to_drop(slot)
        )
    };
    Ok(rows.0.into_iter().map(warning).collect())
}

/// For each table of a publication: its OID, whether all of its rows are sent, its columns that are, and its membership. Before
/// Postgres 15, the view has neither row filters nor columns.
const PUBLISHED: &str = "
    SELECT format('%I.%I', schemaname, tablename)::regclass::oid, to_jsonb(t) ->> 'rowfilter' IS NULL,
        to_jsonb(t) -> 'attnames', concat_ws(' ', p.oid, p.xmin, r.oid)
    FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
        LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = format('%I.%I', schemaname, tablename)::regclass
    WHERE pubname = $1";

/// Makes sure that the publication sends every change of the tables. `is_own` says that the job may change it.
pub(super) fn publish(
    sql: &mut Connection,
    place: &mut Place,
    tables: &[Found],
    is_own: bool,
) -> Outcome<()> {
    let name = escape_identifier(&place.publication);
    let query = "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot \
                 FROM pg_publication WHERE pubname = $1";
    let publication = sql.query(query, &[&place.publication])?.first();
    if publication.as_ref().is_some_and(|row| !row.is_true(0)) {
        return Err(Failure::Unfit(format!(
            "the publication {name} leaves out some changes. Run `ALTER PUBLICATION {name} SET (publish = \
             'insert, update, delete, truncate', publish_via_partition_root = false);`"
        )));
    }
    let published = sql.query(PUBLISHED, &[&place.publication])?.0;
    let mut missing = Vec::new();
    for (found, table) in tables.iter().zip(&mut place.tables) {
        let row = published.iter().find(|row| row.text(0) == found.oid.to_string());
        let is_new = publication.is_some() && table.membership.is_empty();
        if place.lsn.is_some() && !is_new && row.is_none_or(|row| row.text(3) != table.membership) {
            return Err(Failure::Unfit(format!(
                "the publication {name} has been altered or has lost {}, so changes may have been missed. {READ_ANEW}",
                found.name
            )));
        }
        let Some(row) = row else {
            missing.push(&*found.name);
            continue;
        };
        table.membership = row.text(3).into();
        let sent = serde_json::from_str::<Vec<String>>(row.text(2));
        let mut needed = table.columns.iter().filter(|column| found.reads(column));
        if !row.is_true(1) || sent.is_ok_and(|sent| !needed.all(|column| sent.contains(column))) {
            let table = &found.name;
            return Err(Failure::Unfit(format!(
                "the publication {name} leaves out rows or columns of {table}. Run `ALTER PUBLICATION {name} \
                 DROP TABLE {table}; ALTER PUBLICATION {name} ADD TABLE {table};`"
            )));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let statement = match publication {
        Some(_) => format!("ALTER PUBLICATION {name} ADD TABLE {};", missing.join(", ")),
        None => format!("CREATE PUBLICATION {name} FOR TABLE {};", missing.join(", ")),
    };
    if !is_own {
        let why = format!("the publication {name} lacks {}. Run `{statement}`", missing.join(", "));
        return Err(Failure::Unfit(why));
    }
    match sql.run(&statement) {
        Ok(_) => publish(sql, place, tables, false),
        // A job with the same tables has just made it.
        Err(Failure::Refused(refusal)) if [TAKEN, "23505"].contains(&&*refusal.code) => {
            Err(Failure::Passing(refusal.message))
        }
        Err(failure) => {
            Err(failure
                .if_code(NOT_PERMITTED, || format!("Have the tables' owner run `{statement}`")))
        }
    }
}
