//! Makes changes of the messages of `pgoutput`, in version 1 of its protocol.
//!
//! In that version the server sends a transaction only once it has committed, and keeps a large one on its own disk
//! until then.

use foldhash::HashMap;
use streamdsl_runtime::Text;

use super::place::{Change, Lsn, Place};
use super::requirements::Found;
use super::rows::{ABSENT, UNCHANGED};
use crate::client::{Failure, Fields, Outcome, text};
use crate::values::line;

/// What one message says.
pub(super) enum Message {
    /// A transaction follows, whose commit is at this position.
    Begin(Lsn),
    /// The transaction's commit ends at this position.
    Commit(Lsn),
    /// `is_whole` says that no value has been left out.
    Change {
        table: u32,
        change: Change,
        is_whole: bool,
    },
    Truncate(Vec<u32>),
    /// A table has been described, as it is before its first change and after it has been altered.
    Described,
    /// Nothing that concerns the job.
    Other,
}

/// One value of a tuple.
#[derive(Clone, Copy)]
enum Cell {
    Null,
    Unchanged,
    /// Where its text is in the message.
    At(usize, usize),
}

/// Where a cell of a stored line comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// The index of a value in the table's tuples.
    Tuple(usize),
    Constant(&'static str),
}

/// A followed table, as the log has last described it.
struct Relation {
    table: u32,
    key_len: usize,
    cells: Vec<Origin>,
}

#[derive(Default)]
pub(super) struct Decoder {
    /// By OID.
    relations: HashMap<u32, Relation>,
    /// Buffers.
    old: Vec<Cell>,
    new: Vec<Cell>,
    line: String,
}

impl Decoder {
    #[inline]
    pub(super) fn decode(
        &mut self,
        message: &[u8],
        place: &Place,
        tables: &[Found],
    ) -> Outcome<Message> {
        let mut fields = Fields(message);
        Ok(match fields.u8()? {
            b'B' => Message::Begin(fields.u64()?),
            b'C' => {
                let _flags_and_start = fields.bytes(9)?;
                Message::Commit(fields.u64()?)
            }
            b'I' | b'U' | b'D' => self.change(message, fields)?,
            b'T' => {
                let (count, _options) = (fields.u32()?, fields.u8()?);
                let oids = (0..count).map(|_| fields.u32()).collect::<Outcome<Vec<_>>>()?;
                let followed = oids.iter().filter_map(|oid| self.relations.get(oid));
                Message::Truncate(followed.map(|relation| relation.table).collect())
            }
            b'R' => {
                self.describe(fields, place, tables)?;
                Message::Described
            }
            _ => Message::Other,
        })
    }

    /// Takes a `Relation` message, which comes before a table's first change, and again when its columns change.
    fn describe(&mut self, mut fields: Fields<'_>, place: &Place, tables: &[Found]) -> Outcome<()> {
        let oid = fields.u32()?;
        let Some(table) = tables.iter().position(|table| table.oid == oid) else { return Ok(()) };
        let _schema_name_and_identity = (fields.name()?, fields.name()?, fields.u8()?);
        let mut sent = Vec::new();
        for _ in 0..fields.u16()? {
            let (flags, name, _type) = (fields.u8()?, fields.name()?, fields.bytes(8)?);
            sent.push((name, flags & 1 == 1));
        }
        let (found, place) = (&tables[table], &place.tables[table]);
        let origin = |(cell, column): (usize, &String)| {
            let is_key = cell < place.key_len;
            match sent.iter().position(|(name, _)| name == column) {
                _ if !found.reads(column) => Ok(Origin::Constant(line::NULL)),
                Some(at) if sent[at].1 || !is_key => Ok(Origin::Tuple(at)),
                // The column has been added since, and the snapshot will read it.
                None if !is_key && place.unread.is_some() => Ok(Origin::Constant(ABSENT)),
                Some(_) => Err(Failure::Unfit(format!(
                    "{} has had a replica identity without the column {column}. {}",
                    found.name,
                    super::requirements::READ_ANEW
                ))),
                None => Err(Failure::Unfit(format!(
                    "the column {column} of {} has been dropped or renamed. Change the row type to match, and \
                     start the job again",
                    found.name
                ))),
            }
        };
        let cells = place.columns.iter().enumerate().map(origin).collect::<Outcome<_>>()?;
        self.relations
            .insert(oid, Relation { table: table as u32, key_len: place.key_len, cells });
        Ok(())
    }

    /// An insertion has a new tuple, and a deletion an old one. An update has a new one, after an old one if the key
    /// has changed, is long, or the replica identity is full.
    #[inline]
    fn change(&mut self, message: &[u8], mut fields: Fields<'_>) -> Outcome<Message> {
        let Self { relations, old, new, line } = self;
        let Some(Relation { table, key_len, cells }) = relations.get(&fields.u32()?) else {
            return Ok(Message::Other);
        };
        old.clear();
        new.clear();
        while !fields.0.is_empty() {
            let tuple = if fields.u8()? == b'N' { &mut *new } else { &mut *old };
            read_tuple(&mut fields, message.len(), tuple)?;
        }
        let mut old_key = None;
        if !old.is_empty() {
            write_line(line, message, &cells[..*key_len], old)?;
            old_key = Some(Text::new(line));
            for (new, old) in new.iter_mut().zip(old) {
                if let (Cell::Unchanged, Cell::At(..)) = (*new, *old) {
                    *new = *old;
                }
            }
        }
        if new.is_empty() {
            let key = old_key.ok_or_else(|| Failure::unexpected("a change with no row"))?;
            return Ok(Message::Change {
                table: *table,
                change: Change::Delete { key },
                is_whole: true,
            });
        }
        let is_whole = write_line(line, message, cells, new)?;
        let (key, row) = (line::first_cells(line, *key_len), Text::new(line));
        let change = match old_key {
            Some(from) if from != key => Change::Move { from, row, is_whole },
            _ => Change::Put { key: Text::new(key), row },
        };
        Ok(Message::Change { table: *table, change, is_whole })
    }
}

#[inline]
fn read_tuple(fields: &mut Fields<'_>, message_len: usize, tuple: &mut Vec<Cell>) -> Outcome<()> {
    for _ in 0..fields.u16()? {
        tuple.push(match fields.u8()? {
            b'n' => Cell::Null,
            b'u' => Cell::Unchanged,
            _ => {
                let len = fields.u32()? as usize;
                let start = message_len - fields.0.len();
                Cell::At(start, start + fields.bytes(len)?.len())
            }
        });
    }
    Ok(())
}

/// Makes `line` of a tuple, and says whether it has all of its values.
#[inline]
fn write_line(
    line: &mut String,
    message: &[u8],
    cells: &[Origin],
    tuple: &[Cell],
) -> Outcome<bool> {
    let mut is_whole = true;
    line.clear();
    for &origin in cells {
        match origin {
            Origin::Constant(cell) => line.push_str(cell),
            Origin::Tuple(at) => {
                match tuple.get(at).ok_or_else(|| Failure::unexpected("a short row"))? {
                    Cell::At(start, end) => line::push_cell(line, text(&message[*start..*end])?),
                    Cell::Null => line.push_str(line::NULL),
                    Cell::Unchanged => {
                        is_whole = false;
                        line.push_str(UNCHANGED);
                    }
                }
            }
        }
        line.push('\t');
    }
    line.pop();
    Ok(is_whole)
}
