//! Fetches the schemas that a source's messages were written with.
//!
//! That happens on the source's own thread, before a batch goes to a worker. So an outage holds the
//! source back as a silent broker does, while checkpoints and a stop go on, and no decoder ever sees it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use streamdsl_runtime::connector::Result;
use streamdsl_runtime::{Error, ErrorKind};

use super::frame::{Frame, Part, SchemaId};
use crate::batch::MessageBatch;
use crate::registry::{Client, Connection, Document, Failure, Patience, SchemaType};

/// How long an id that the registry lacks is not asked for again. Bad messages can hold any number of
/// such ids, so they are not kept for good.
const REMEMBER_ABSENT: Duration = Duration::from_secs(10);

/// What a schema id stands for.
pub(crate) enum WriterSchema {
    #[cfg(feature = "avro")]
    Avro(streamdsl_runtime::formats::avro::Schema),
    #[cfg(feature = "protobuf")]
    Protobuf(super::protobuf::MessageTypes),
    /// One whose text is not needed, or whose format this build lacks.
    Unparsed(SchemaType),
    /// Why every message with this id is bad.
    Bad(String),
}

/// The schemas of all the frames in a batch.
#[derive(Clone, Default)]
pub(crate) struct BatchSchemas(BTreeMap<SchemaId, Arc<WriterSchema>>);

impl BatchSchemas {
    #[inline]
    pub(crate) fn get(&self, id: SchemaId) -> &WriterSchema {
        self.0.get(&id).expect("a batch has the schema of each of its frames")
    }
}

pub(crate) struct SchemaFetcher {
    connection: Connection,
    /// The parts of each message that are framed.
    parts: Vec<Part>,
    /// An id's schema never changes.
    known: HashMap<SchemaId, Arc<WriterSchema>>,
    absent: HashMap<SchemaId, Arc<WriterSchema>>,
    /// When `absent` was last emptied.
    absent_since: Instant,
}

impl SchemaFetcher {
    pub(super) fn new(connection: Connection, parts: Vec<Part>) -> Self {
        let (known, absent) = Default::default();
        Self { connection, parts, known, absent, absent_since: Instant::now() }
    }

    /// Waits until the registry has given each schema that `batch` needs, or has said that it has none.
    pub(crate) fn of_batch(
        &mut self,
        batch: &MessageBatch,
        patience: &mut dyn Patience,
    ) -> Result<BatchSchemas> {
        if self.absent_since.elapsed() >= REMEMBER_ABSENT {
            (self.absent, self.absent_since) = (HashMap::new(), Instant::now());
        }
        let mut schemas = BatchSchemas::default();
        for part in self.parts.clone() {
            let mut last = None;
            for entry in &batch.entries {
                if let Some(Frame { id, .. }) = Frame::of(part, batch, entry)
                    && last.replace(id) != Some(id)
                    && !schemas.0.contains_key(&id)
                {
                    schemas.0.insert(id, self.schema(id, patience)?);
                }
            }
        }
        Ok(schemas)
    }

    fn schema(&mut self, id: SchemaId, patience: &mut dyn Patience) -> Result<Arc<WriterSchema>> {
        if let Some(schema) = self.known.get(&id).or_else(|| self.absent.get(&id)) {
            return Ok(schema.clone());
        }
        let (cache, schema) = match WriterSchema::fetch(
            id,
            &mut Client { connection: &mut self.connection, patience },
        ) {
            Ok(schema) => (&mut self.known, schema),
            Err(Failure::Absent(why)) => (&mut self.absent, WriterSchema::Bad(why)),
            Err(why) => return Err(Error::new(ErrorKind::Io, format!("cannot fetch {id}: {why}"))),
        };
        Ok(cache.entry(id).or_insert(schema.into()).clone())
    }
}

impl WriterSchema {
    fn fetch(id: SchemaId, client: &mut Client<'_>) -> Result<WriterSchema, Failure> {
        // The registry's ids are signed, and it takes a greater number for a path that it does not have.
        if matches!(id, SchemaId::Number(number) if i32::try_from(number).is_err()) {
            return Err(Failure::Absent("no registry has so high an id".into()));
        }
        Self::parse(&client.schema(id)?, client)
    }

    /// `client` fetches the schemas that `document` refers to.
    pub(super) fn parse(document: &Document, client: &mut Client<'_>) -> Result<Self, Failure> {
        let parsed = match document.schema_type {
            #[cfg(feature = "avro")]
            SchemaType::Avro => {
                let references = client.references(document)?;
                let references = Vec::from_iter(references.iter().map(String::as_str));
                streamdsl_runtime::formats::avro::Schema::parse(&document.schema, &references)
                    .map(Self::Avro)
            }
            #[cfg(feature = "protobuf")]
            SchemaType::Protobuf => {
                super::protobuf::MessageTypes::parse(&document.schema).map(Self::Protobuf)
            }
            other => Ok(Self::Unparsed(other)),
        };
        Ok(parsed.unwrap_or_else(Self::Bad))
    }

    /// Why this is no schema of the `wanted` format.
    #[cold]
    pub(super) fn is_no(&self, wanted: SchemaType) -> String {
        let own = match self {
            #[cfg(feature = "avro")]
            Self::Avro(_) => SchemaType::Avro,
            #[cfg(feature = "protobuf")]
            Self::Protobuf(_) => SchemaType::Protobuf,
            Self::Unparsed(own) => *own,
            Self::Bad(why) => return why.clone(),
        };
        format!("it is a schema for {own}, and not for {wanted}")
    }
}
