//! Debezium's events in files and in the user's own messages. `formats::debezium` reads and writes them, and
//! `builder` makes tables of them.

#[cfg(feature = "avro")]
mod avro;
mod json;
mod messages;

#[cfg(feature = "avro")]
pub use self::avro::{DebeziumAvro, debezium_avro};
pub use self::json::{DebeziumJson, debezium_json};
pub use self::messages::DebeziumMessages;
use crate::base::Result;
use crate::connector::{DecodeLog, Decoder};
use crate::formats::debezium::Decoded;

/// Wraps a decoder of events. It emits those that change rows, and counts the tombstones.
pub struct RowEvents<D>(D);

impl<C, T, D: Decoder<C, Item = Decoded<T>>> Decoder<C> for RowEvents<D> {
    type Item = T;
    type Scratch = D::Scratch;

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut C,
        scratch: &mut D::Scratch,
        log: &mut DecodeLog,
        mut emit: impl FnMut(u32, T) -> Result<()>,
    ) -> Result<()> {
        let mut tombstones = 0;
        let decoded = self.0.decode(chunk, scratch, log, |row, decoded| {
            tombstones += u64::from(matches!(decoded, Decoded::Tombstone));
            if let Decoded::Item(item) = decoded { emit(row, item) } else { Ok(()) }
        });
        log.report.null_values += tombstones;
        decoded
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.0.options()
    }
}

/// Makes a builder with a method `parts` a source of events, and an `EventSource`.
macro_rules! event_source {
    ($file:ident, $reader:ty, $decoder:ty) => {
        #[diagnostic::do_not_recommend]
        impl<R: serde::de::DeserializeOwned + 'static> crate::connector::IntoSource for $file<R> {
            type Item = crate::formats::debezium::DebeziumEvent<R>;
            type Reader = $reader;
            type Decoder = super::RowEvents<$decoder>;

            fn into_source_parts(self) -> (Self::Reader, Self::Decoder) {
                self.parts()
            }
        }

        impl<R> crate::formats::debezium::EventSource for $file<R> {
            fn reader(&self) -> crate::formats::debezium::EventReader<'_> {
                crate::formats::debezium::EventReader {
                    options: &self.debezium,
                    times: &self.options.times,
                }
            }

            fn skips_bad_records(&self) -> bool {
                self.options.skips_bad_records
            }

            fn read_as<M: Mode>(self) -> impl crate::connector::IntoSource<Item = M::Item> {
                crate::formats::debezium::SourceParts(self.parts::<M>())
            }
        }
    };
}

use event_source;
