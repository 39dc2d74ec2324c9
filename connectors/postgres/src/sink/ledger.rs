//! The sink's bookkeeping, in two tables beside the one that it writes.
//!
//! Batches are numbered. One that cannot be written yet is *staged* in `streamdsl_batches`, where it survives a crash
//! and takes no memory. *Publishing* writes batches to the table, and notes the last one's number in the sink's row of
//! `streamdsl_sinks`, in one transaction.
//!
//! A batch that is published before a checkpoint holds it is kept until one does. A restore *revokes* those that came
//! after its checkpoint, and the next publishing takes them back first. So the table ends up right even if the job
//! gives other rows the second time.

use serde::{Deserialize, Serialize};
use streamdsl_runtime::connector::CommitPoint;

use super::Input;
use super::apply::{self, Direction};
use super::net::shared_key;
use super::staged::Staged;
use super::target::Target;
use crate::client::{Connection, Failure, NOT_PERMITTED, Outcome};

/// The remedy when the bookkeeping does not fit the checkpoint.
pub(super) const START_ANEW: &str =
    "Start the job with its newest checkpoint, or with an empty checkpoint directory";

/// What a checkpoint stores.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Saved {
    /// That of the sink's row.
    pub(super) id: i64,
    /// Counts the job's starts.
    pub(super) run: u64,
    /// The number of the last batch.
    pub(super) written: u64,
    pub(super) whole: Boundary,
    /// Whether the sink commits at once.
    pub(super) is_at_once: bool,
}

/// The end of a source transaction.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Boundary {
    /// The number of the last batch before it.
    pub(super) batch: u64,
    pub(super) point: Option<CommitPoint>,
}

/// The sink's row, as this run has left it.
#[derive(Clone)]
pub(super) struct Ledger {
    /// The two tables' names, with their schema.
    sinks: String,
    batches: String,
    pub(super) id: i64,
    pub(super) run: u64,
    /// Counts this run's transactions. It tells whether one has committed whose answer was lost.
    serial: u64,
    pub(super) published: Boundary,
    /// The batches up to this number are no longer kept.
    pub(super) trimmed: u64,
    /// Whether the next publishing must first delete the table's rows.
    clears: bool,
    /// Their numbers, the latest first.
    revoked: Vec<u64>,
}

/// How a job that has no checkpoint takes the table.
pub(super) struct Claim {
    pub(super) id: i64,
    pub(super) clears: bool,
    /// Whether the table is this job's alone, so that any other which keeps it is to stop.
    pub(super) is_sole: bool,
}

/// What one transaction is to publish.
pub(super) struct Publication<'p> {
    pub(super) through: Boundary,
    /// The last batch, unless that is staged.
    pub(super) last: Option<&'p str>,
    /// The batches up to this number will never have to be taken back.
    pub(super) settled: u64,
    pub(super) input: Input,
    /// As for [`apply::queue`].
    pub(super) overwrites: bool,
}

impl Ledger {
    /// Makes the two tables if they are not there.
    fn new(sql: &mut Connection, target: &Target, role: &str, id: i64) -> Outcome<Self> {
        let [sinks, batches] =
            ["sinks", "batches"].map(|name| format!("{}.streamdsl_{name}", target.table.schema));
        let is_there = "SELECT to_regclass($1) IS NOT NULL AND to_regclass($2) IS NOT NULL";
        if !sql.query(is_there, &[&sinks, &batches])?.one()?.is_true(0) {
            let made = sql.run(&format!(
                "SELECT pg_advisory_xact_lock(hashtext('streamdsl_sinks'));
                CREATE TABLE IF NOT EXISTS {sinks} (
                    id bigint PRIMARY KEY, target text NOT NULL, is_sole boolean NOT NULL,
                    clears boolean NOT NULL, started timestamptz NOT NULL DEFAULT now(),
                    run bigint NOT NULL DEFAULT 1, resumed_at bigint NOT NULL DEFAULT 0,
                    serial bigint NOT NULL DEFAULT 0, published bigint NOT NULL DEFAULT 0,
                    trimmed bigint NOT NULL DEFAULT 0, series numeric, position numeric);
                CREATE TABLE IF NOT EXISTS {batches} (
                    sink bigint REFERENCES {sinks} ON DELETE CASCADE, number bigint,
                    is_revoked boolean NOT NULL DEFAULT false, lines text NOT NULL,
                    PRIMARY KEY (sink, number))"
            ));
            let schema = &target.table.schema;
            made.map_err(|failure| {
                failure.if_code(NOT_PERMITTED, || {
                    format!("The sink keeps two tables of its own there. Run `GRANT CREATE ON SCHEMA {schema} TO {role};`")
                })
            })?;
        }
        let touched =
            sql.run(&format!("DELETE FROM {sinks} WHERE false; DELETE FROM {batches} WHERE false"));
        touched.map_err(|failure| {
            failure.if_code(NOT_PERMITTED, || {
                format!("Run `GRANT ALL ON {sinks}, {batches} TO {role};`")
            })
        })?;
        let (published, revoked) = Default::default();
        Ok(Self {
            sinks,
            batches,
            id,
            run: 1,
            serial: 0,
            published,
            trimmed: 0,
            clears: false,
            revoked,
        })
    }

    pub(super) fn begin(
        sql: &mut Connection,
        target: &Target,
        role: &str,
        claim: &Claim,
    ) -> Outcome<Self> {
        let &Claim { id, clears, is_sole } = claim;
        let ledger = Self { clears, ..Self::new(sql, target, role, id)? };
        let (sinks, name) = (&ledger.sinks, &*target.table.name);
        sql.queue(
            &format!(
                "DELETE FROM {sinks} WHERE id = {id} OR {is_sole} AND is_sole AND target = $1"
            ),
            &[name],
        )?;
        sql.query(
            &format!("INSERT INTO {sinks} (id, target, is_sole, clears) VALUES ({id}, $1, {is_sole}, {clears})"),
            &[name],
        )?;
        Ok(ledger)
    }

    /// Goes back to a checkpoint, and fences the run before. `repeats` says that rows which were published after the
    /// checkpoint, and cannot be taken back, may come again.
    pub(super) fn resume(
        sql: &mut Connection,
        target: &Target,
        role: &str,
        saved: &Saved,
        repeats: bool,
    ) -> Outcome<Self> {
        let Saved { id, written, .. } = *saved;
        let mut ledger = Self::new(sql, target, role, id)?;
        let Self { sinks, batches, .. } = &ledger;
        let refuse = |why: &str| Failure::Unfit(format!("{why}. {START_ANEW}"));
        sql.run("BEGIN")?;
        let row = sql.run(&format!(
            "SELECT run, resumed_at, published, trimmed, series, position, clears, target, \
                (SELECT count(*) FROM {batches} WHERE sink = id AND number > published AND number <= {written}) \
             FROM {sinks} WHERE id = {id} FOR UPDATE"
        ))?;
        let row = row.first().ok_or_else(|| {
            refuse(&format!(
                "{sinks} has no record of this job, as when another has taken the table over"
            ))
        })?;
        let [run, resumed_at, published, trimmed, staged] =
            [0, 1, 2, 3, 8].map(|column| row.parse::<u64>(column));
        let (run, published, trimmed) = (run?, published?, trimmed?);
        if row.text(7) != target.table.name {
            return Err(refuse(&format!("the job has written to {} so far", row.text(7))));
        }
        if staged? != written.saturating_sub(published)
            || (saved.run != run && written > resumed_at?)
        {
            return Err(refuse("the database lacks rows that this checkpoint has written"));
        }
        if trimmed > written && !repeats {
            let consent = if target.key_len == 0 {
                ". To append them again, pass `--repeat-rows`"
            } else {
                ""
            };
            return Err(refuse(&format!("the table has rows from after this checkpoint{consent}")));
        }
        let revoked = sql.run(&format!(
            "UPDATE {sinks} SET run = run + 1, resumed_at = {written}, serial = 0 WHERE id = {id};
            DELETE FROM {batches} WHERE sink = {id} AND number > {written} AND number > {published};
            UPDATE {batches} SET is_revoked = true WHERE sink = {id} AND number > {written};
            SELECT number FROM {batches} WHERE sink = {id} AND is_revoked ORDER BY number DESC;
            COMMIT"
        ))?;
        ledger.revoked = revoked.0.iter().map(|row| row.parse(0)).collect::<Outcome<_>>()?;
        let point = row
            .parse(4)
            .and_then(|series| Ok(CommitPoint { series, position: row.parse(5)? }));
        ledger.published = Boundary { batch: published, point: point.ok() };
        Ok(Self { run: run + 1, trimmed, clears: row.is_true(6), ..ledger })
    }

    /// Whether the table has rows that the next publishing must remove, even if that has none of its own.
    pub(super) fn has_stale_rows(&self) -> bool {
        self.clears || !self.revoked.is_empty()
    }

    /// Runs `work` in a transaction, unless an earlier try at that has committed after all. `changes` are further
    /// assignments to the sink's row.
    fn transaction(
        &self,
        sql: &mut Connection,
        changes: &str,
        work: impl FnOnce(&mut Connection) -> Outcome<()>,
    ) -> Outcome<Self> {
        let Self { sinks, id, run, serial, .. } = self;
        let counted = sql.run(&format!(
            "BEGIN; UPDATE {sinks} SET serial = serial + 1 {changes} WHERE id = {id} AND run = {run} RETURNING serial"
        ))?;
        let Some(row) = counted.first() else {
            return Err(Failure::Unfit(
                "another job, or a later start of this one, has taken the table over".into(),
            ));
        };
        match row.parse::<u64>(0)?.checked_sub(*serial) {
            Some(1) => work(sql).and_then(|()| sql.query("COMMIT", &[]))?,
            Some(2) => sql.run("ROLLBACK")?,
            _ => {
                let why = "the server has lost transactions that it had committed, as in a failover; start the job again";
                return Err(Failure::Unfit(why.into()));
            }
        };
        Ok(Self { serial: serial + 1, ..self.clone() })
    }

    fn queue_batch(&self, sql: &mut Connection, number: u64, batch: &str) -> Outcome<()> {
        let Self { batches, id, .. } = self;
        sql.queue(
            &format!("INSERT INTO {batches} (sink, number, lines) VALUES ({id}, {number}, $1)"),
            &[batch],
        )
    }

    /// Like all that follow, this gives the ledger as it then is, and can be tried again after any failure.
    pub(super) fn stage(&self, sql: &mut Connection, number: u64, batch: &str) -> Outcome<Self> {
        self.transaction(sql, "", |sql| self.queue_batch(sql, number, batch))
    }

    pub(super) fn publish(
        &self,
        sql: &mut Connection,
        target: &Target,
        what: &Publication<'_>,
    ) -> Outcome<Self> {
        let &Publication { through, last, settled, input, overwrites } = what;
        let Self { batches, id, .. } = self;
        let trimmed = settled.min(through.batch).max(self.trimmed);
        let point = through
            .point
            .map_or("NULL, NULL".into(), |it| format!("{}, {}", it.series, it.position));
        let changes = format!(
            ", (published, trimmed, series, position, clears) = ({}, {trimmed}, {point}, false)",
            through.batch
        );
        let numbers = self.published.batch + 1..=through.batch;
        let is_one_batch = self.revoked.is_empty() && numbers.start() == numbers.end();
        let staged = Staged {
            batches,
            sink: *id,
            revoked: &self.revoked,
            numbers,
            target,
            input,
            overwrites,
        };
        let work = |sql: &mut Connection| {
            if self.clears {
                sql.queue(&format!("DELETE FROM {}", target.table.name), &[])?;
            }
            if let Some(batch) = last.filter(|_| !is_one_batch || through.batch > trimmed) {
                self.queue_batch(sql, through.batch, batch)?;
            }
            match last {
                Some(batch) if is_one_batch => {
                    apply::queue(sql, target, batch, Direction::Forward, overwrites)?
                }
                _ => staged.queue(sql)?,
            }
            if !self.revoked.is_empty() {
                sql.queue(&format!("DELETE FROM {batches} WHERE sink = {id} AND is_revoked"), &[])?;
            }
            self.queue_trim(sql, trimmed)
        };
        let ledger = self
            .transaction(sql, &changes, work)
            .map_err(|failure| match failure {
                Failure::Refused(refusal)
                    if target.key_len > 0 && refusal.is_about_primary_key() =>
                {
                    shared_key(&refusal.message)
                }
                other => other,
            })?;
        Ok(Self { published: through, trimmed, clears: false, revoked: Vec::new(), ..ledger })
    }

    /// Stops keeping the published batches up to this number.
    pub(super) fn trim(&self, sql: &mut Connection, through: u64) -> Outcome<Self> {
        let changes = format!(", trimmed = {through}");
        Ok(Self {
            trimmed: through,
            ..self.transaction(sql, &changes, |sql| self.queue_trim(sql, through))?
        })
    }

    fn queue_trim(&self, sql: &mut Connection, through: u64) -> Outcome<()> {
        let Self { batches, id, trimmed, .. } = self;
        if through == *trimmed {
            return Ok(());
        }
        let numbers = format!("number > {trimmed} AND number <= {through}");
        sql.queue(
            &format!("DELETE FROM {batches} WHERE sink = {id} AND {numbers} AND NOT is_revoked"),
            &[],
        )
    }

    /// For a job that has no checkpoint to come back to.
    pub(super) fn remove(&self, sql: &mut Connection) -> Outcome<Self> {
        sql.run(&format!("DELETE FROM {} WHERE id = {}", self.sinks, self.id))
            .map(|_| self.clone())
    }
}
