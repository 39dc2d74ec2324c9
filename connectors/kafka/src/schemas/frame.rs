//! Confluent's wire format, by which a key or a value names its schema.
//!
//! The *frame* is the byte 0 and a big-endian id of four bytes, or the byte 1 and a GUID of sixteen.
//! For Protobuf, the indexes of the message type follow. The frame stands before the data, or in a header.

use std::fmt;

use uuid::Uuid;

use crate::batch::{MessageBatch, MessageEntry};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "schema id {number}"),
            Self::Guid(guid) => write!(f, "schema id {guid}"),
        }
    }
}

/// A part of a message that can have a schema.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Key,
    Value,
}

impl Part {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    /// This part of a message, unless it is null.
    #[inline]
    pub(crate) fn of<'m>(self, batch: &'m MessageBatch, entry: &MessageEntry) -> Option<&'m [u8]> {
        batch.get(if self == Self::Key { &entry.0 } else { &entry.1 })
    }
}

pub(crate) struct Frame<'m> {
    pub(crate) id: SchemaId,
    /// All that follows the id, in the header or in the part.
    pub(crate) rest: &'m [u8],
    /// The whole part, if the frame is in a header.
    pub(crate) apart: Option<&'m [u8]>,
}

impl<'m> Frame<'m> {
    /// The frame of a part that has one.
    #[inline]
    pub(crate) fn of(part: Part, batch: &'m MessageBatch, entry: &MessageEntry) -> Option<Self> {
        let bytes = part.of(batch, entry)?;
        let name: &[u8] = if part == Part::Key { b"__key_schema_id" } else { b"__value_schema_id" };
        let header = batch
            .headers(entry.2.clone())
            .filter(|header| header.0 == name)
            .last();
        let header = header.and_then(|header| header.1);
        let (id, rest) = match header.unwrap_or(bytes).split_first()? {
            (0, rest) => {
                let (id, rest) = rest.split_first_chunk()?;
                (SchemaId::Number(u32::from_be_bytes(*id)), rest)
            }
            (1, rest) if header.is_some() => {
                let (guid, rest) = rest.split_first_chunk()?;
                (SchemaId::Guid(Uuid::from_bytes(*guid)), rest)
            }
            _ => return None,
        };
        Some(Self { id, rest, apart: header.map(|_| bytes) })
    }

    /// The encoded key or value, once any indexes have been taken from `rest`.
    #[inline]
    pub(crate) fn data(&self) -> &'m [u8] {
        self.apart.unwrap_or(self.rest)
    }
}

/// What a sink puts before each key or value of this schema, and before any indexes.
pub(crate) fn prefix(id: u32) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes()].concat()
}
