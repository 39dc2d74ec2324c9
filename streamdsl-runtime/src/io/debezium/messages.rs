//! Decodes Debezium's events that a source of the user's own has brought.

use std::cell::RefCell;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::base::{Error, ErrorKind, Result, opaque_debug};
use crate::formats::debezium::{
    AsEvents, DebeziumEvent, Decoded, Encoded, EventReader, Options, Scratch,
};
use crate::time::TimeFormat;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// Decodes messages that each hold an event in JSON, as Debezium Server sends them to queues other than Kafka.
///
/// ```
/// use streamdsl::io::{DebeziumMessages, DebeziumOp};
///
/// #[derive(serde::Deserialize)]
/// struct Shop { id: u32 }
///
/// let shops = DebeziumMessages::<Shop>::new();
/// let event = shops.decode(r#"{"before":null,"after":{"id":7},"op":"c"}"#)?.unwrap();
/// assert_eq!((event.op, event.after.unwrap().id), (DebeziumOp::Create, 7));
/// # Ok::<(), streamdsl::Error>(())
/// ```
#[must_use]
pub struct DebeziumMessages<R> {
    debezium: Options,
    times: TimeFormat,
    rows: PhantomData<fn() -> R>,
}

opaque_debug!(DebeziumMessages<R>);

impl<R> Default for DebeziumMessages<R> {
    fn default() -> Self {
        Self { debezium: Options::default(), times: TimeFormat::default(), rows: PhantomData }
    }
}

impl<R: DeserializeOwned + 'static> DebeziumMessages<R> {
    /// A decoder of events with no envelope.
    pub fn new() -> Self {
        Self::default()
    }

    crate::debezium_options!(envelope, key, column, reading);

    /// The event in a message. It is `None` for one that changes no row, such as a heartbeat or an empty one.
    ///
    /// # Errors
    ///
    /// If the message would be a bad record for `source(debezium_json(..))`, or is just `null`.
    pub fn decode(&self, message: impl AsRef<[u8]>) -> Result<Option<DebeziumEvent<R>>> {
        self.debezium.check().map_err(Error::invalid)?;
        let (reader, value) = (
            EventReader { options: &self.debezium, times: &self.times },
            Encoded::Json(message.as_ref()),
        );
        match SCRATCH
            .with_borrow_mut(|scratch| reader.read::<AsEvents<R, true>>(value, None, scratch))
        {
            Ok(Decoded::Item(event)) => Ok(Some(event)),
            Ok(Decoded::Tombstone | Decoded::Other) => Ok(None),
            Err(why) => Err(Error::new(ErrorKind::Record, why)),
        }
    }
}
