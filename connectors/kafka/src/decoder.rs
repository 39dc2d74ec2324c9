//! Makes records of a chunk's messages, on any worker.

use streamdsl_runtime::connector::{DecodeLog, Decoder, Result, TOMBSTONE_REMEDY, TableUse};
use streamdsl_runtime::formats::ReadFormat;
use streamdsl_runtime::{BadRecord, BoxError, Error, ErrorKind, Position};

use crate::batch::{Message, ValueReaders};
use crate::plan::PartitionOffset;
use crate::reader::{KafkaChunk, row_of};
use crate::source::Nulls;

/// Gives each whole message to a function of the user's.
pub struct MessageDecoder<F>(pub(crate) F);

impl<T, F: Fn(Message<'_>) -> Result<T, BoxError> + Send + Sync> Decoder<KafkaChunk>
    for MessageDecoder<F>
{
    type Item = T;
    type Scratch = Option<ValueReaders>;

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut KafkaChunk,
        readers: &mut Self::Scratch,
        log: &mut DecodeLog,
        emit: impl FnMut(u32, T) -> Result<()>,
    ) -> Result<()> {
        decode_each(chunk, readers, log, &self.0, emit)
    }
}

/// Gives each message's value to a format.
pub struct ValueDecoder<F>(pub(crate) F);

impl<F: ReadFormat> Decoder<KafkaChunk> for ValueDecoder<F> {
    type Item = F::Item;
    type Scratch = (Option<ValueReaders>, F::Scratch);

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut KafkaChunk,
        (readers, scratch): &mut Self::Scratch,
        log: &mut DecodeLog,
        emit: impl FnMut(u32, F::Item) -> Result<()>,
    ) -> Result<()> {
        let decode =
            |message: Message<'_>| Ok(self.0.decode_record(message.required_value()?, scratch)?);
        decode_each(chunk, readers, log, decode, emit)
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![("dialect", self.0.dialect())]
    }
}

/// Emits what `decode` makes of each message, and deals with the null and the bad ones as the source's
/// settings say.
#[inline(always)]
pub(crate) fn decode_each<T>(
    chunk: &KafkaChunk,
    readers: &mut Option<ValueReaders>,
    log: &mut DecodeLog,
    mut decode: impl FnMut(Message<'_>) -> Result<T, BoxError>,
    mut emit: impl FnMut(u32, T) -> Result<()>,
) -> Result<()> {
    let KafkaChunk { source, origin, batch, offsets, schemas, .. } = chunk;
    let (source, (PartitionOffset { topic, partition, .. }, origin)) = source
        .as_ref()
        .zip(origin.as_ref())
        .expect("a chunk is polled before it is decoded");
    let readers = &*readers.get_or_insert_with(|| ValueReaders::new(&source.settings.times));
    for (entry, &offset) in batch.entries.iter().zip(offsets) {
        let message = Message {
            batch,
            entry,
            topic,
            partition: *partition,
            offset,
            readers,
            options: &source.schemas,
            schemas,
        };
        let row = row_of(offset, offsets);
        if message.value().is_none() && source.nulls != Nulls::Decode {
            let is_tombstone = source.nulls == Nulls::Delete && message.key().is_some();
            match source.table_use {
                TableUse::Exclusive if is_tombstone => {}
                TableUse::Indirect if is_tombstone => return Err(stranded_tombstone(row)),
                _ => log.add_null(),
            }
            continue;
        }
        match decode(message) {
            Ok(record) => emit(row, record)?,
            Err(why) if source.skips_bad_records => {
                log.add_bad(row, reject(message, origin.after(row), &why), 0)
            }
            Err(why) => {
                let position = origin.after(row);
                return Err(Error::new(ErrorKind::Record, why.to_string())
                    .at_row(row)
                    .at(Some(position)));
            }
        }
    }
    Ok(())
}

#[cold]
fn stranded_tombstone(row: u32) -> Error {
    let why = "this tombstone cannot delete its row from a lookup's table, since a keyed operator or \
        another stream comes between, or the topic feeds a `broadcast`";
    let for_broadcast =
        "For a `broadcast`, decode each tombstone as a change that removes its rule";
    Error::new(ErrorKind::Record, format!("{why}. {TOMBSTONE_REMEDY}. {for_broadcast}")).at_row(row)
}

#[cold]
fn reject(message: Message<'_>, position: Position, why: &BoxError) -> BadRecord {
    BadRecord::new(position, why.to_string(), message.value().unwrap_or_default().into())
}
