//! The schemas of a sink's keys and values, and how they get their ids when the sink is opened.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use streamdsl_runtime::connector::{OpenContext, Result};
use streamdsl_runtime::{Error, ErrorKind};

use super::frame::{self, Part};
use super::writers::WriterSchema;
use crate::registry::{
    Client, Connection, Document, Failure, Patience, Reference, Registry, SchemaType,
};

/// The schema that a sink writes its keys or its values with. A schema's text converts into this.
#[derive(Clone, Debug)]
#[must_use]
pub struct Schema {
    /// With `None`, it is the subject's latest version.
    text: Option<String>,
    references: Vec<Reference>,
    subject: Option<String>,
    message_type: Option<String>,
}

impl Schema {
    /// An Avro schema, a `.proto` file or a JSON Schema.
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into().trim_start_matches('\u{feff}').into();
        Self { text: Some(text), ..Self::latest() }
    }

    /// The newest version that the subject has when the job starts. Confluent's `use.latest.version`.
    pub fn latest() -> Self {
        Self { text: None, references: Vec::new(), subject: None, message_type: None }
    }

    /// The text uses a schema that is registered as this version of this subject. `name` is the full name
    /// of an Avro type, the path of a Protobuf import, or a `$ref`.
    pub fn reference(
        mut self,
        name: impl Into<String>,
        subject: impl Into<String>,
        version: i32,
    ) -> Self {
        self.references
            .push(Reference { name: name.into(), subject: subject.into(), version });
        self
    }

    /// Names its subject, whatever the sink's [`Subjects`] are.
    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// Picks a `.proto` file's message type by its full name, such as `shop.Click`. The default is the one
    /// that has the name of the Rust type.
    pub fn message(self, full_name: impl Into<String>) -> Self {
        Self { message_type: Some(full_name.into()), ..self }
    }
}

impl From<&str> for Schema {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<&String> for Schema {
    fn from(text: &String) -> Self {
        Self::new(text)
    }
}

impl From<String> for Schema {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

/// How a sink names its subjects. These are Confluent's strategies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subjects {
    /// `TOPIC-key` and `TOPIC-value`.
    #[default]
    TopicName,
    /// The full name of the Avro record or the Protobuf message type.
    RecordName,
    /// The topic's name, a dash, and that full name.
    TopicRecordName,
}

/// A sink's options for schemas, and the schemas of its keys and values.
#[derive(Clone, Default)]
pub(crate) struct SinkSchemas {
    pub(super) registry: Option<Registry>,
    pub(super) only_looks_up: bool,
    pub(super) subjects: Subjects,
    /// By [`Part`].
    parts: [Option<Arc<PartSchema>>; 2],
}

/// The schema of a sink's keys or values, which its encoder shares with its writer.
pub(super) struct PartSchema {
    schema: Schema,
    schema_type: SchemaType,
    /// The name of the Rust type, by which a Protobuf message type is picked.
    rust_name: &'static str,
    ready: OnceLock<Ready>,
}

/// What the encoder needs of a schema.
pub(super) struct Ready {
    /// The frame, which is empty without a registry.
    pub(super) frame: Vec<u8>,
    pub(super) schema: WriterSchema,
}

impl PartSchema {
    #[inline]
    pub(super) fn ready(&self) -> &Ready {
        self.ready.get().expect("a sink is opened before it has rows")
    }
}

/// It lasts as long as the sink waits for the registry.
struct Waiter(Weak<()>);

impl Patience for Waiter {
    fn has_ended(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl SinkSchemas {
    pub(super) fn set(
        &mut self,
        part: Part,
        schema_type: SchemaType,
        schema: Schema,
        rust_name: &'static str,
    ) -> Arc<PartSchema> {
        let own = Arc::new(PartSchema { schema, schema_type, rust_name, ready: OnceLock::new() });
        self.parts[part as usize].insert(own).clone()
    }

    pub(crate) fn has_registry(&self) -> bool {
        self.registry.is_some()
    }

    pub(crate) fn forget_key(&mut self) {
        self.parts[Part::Key as usize] = None;
    }

    /// Makes the schemas ready. It waits while the registry is down, unless the job is stopped.
    pub(crate) fn open(&self, topic: &str, context: &OpenContext) -> Result<()> {
        if context.is_finished {
            return Ok(());
        }
        let Some(registry) = self.registry.clone() else { return self.prepare(topic, None) };
        // A request cannot be interrupted, so it gets a thread that a stop can leave behind.
        let (schemas, topic, waiting) = (self.clone(), topic.to_owned(), Arc::new(()));
        let (mut waiter, (sender, outcome)) = (Waiter(Arc::downgrade(&waiting)), mpsc::channel());
        let work = move || {
            let outcome = Connection::open(&registry).and_then(|mut connection| {
                let client = Client { connection: &mut connection, patience: &mut waiter };
                schemas.prepare(&topic, Some(client))
            });
            drop(sender.send(outcome));
        };
        let thread = std::thread::Builder::new().name("registry".into()).spawn(work);
        thread.map_err(|cause| Error::io("cannot start a thread", cause))?;
        while !(context.is_stopping)() {
            match outcome.recv_timeout(Duration::from_millis(20)) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new(ErrorKind::Panic, "the registry's client has panicked"));
                }
            }
        }
        Err(Error::new(ErrorKind::Stopped, "stopped while it waited for the schema registry"))
    }

    /// The value's schema goes first, since it is the likelier to be refused.
    fn prepare(&self, topic: &str, mut client: Option<Client<'_>>) -> Result<()> {
        for part in [Part::Value, Part::Key] {
            let Some(own) = &self.parts[part as usize] else { continue };
            let ready = match &mut client {
                Some(client) => self.framed(own, (topic, part), client),
                None => own.bare(),
            };
            let refusal =
                |why| format!("cannot write {}s to the topic {topic:?}: {why}", part.name());
            let ready = ready.map_err(|why| Error::invalid(refusal(why)))?;
            own.ready.get_or_init(|| ready);
        }
        Ok(())
    }

    fn framed(
        &self,
        own: &PartSchema,
        place: (&str, Part),
        client: &mut Client<'_>,
    ) -> Result<Ready, String> {
        let (mut id, schema_type) = (None, own.schema_type);
        let document = match own.schema.text.clone() {
            Some(schema) => {
                Document { schema, schema_type, references: own.schema.references.clone() }
            }
            None => {
                let subject = self.subject(own, place, None)?;
                let (latest_id, latest) = client.latest(&subject).map_err(|why| match why {
                    Failure::Absent(_) => {
                        format!("{why}. Register {subject:?}, or give the sink a schema")
                    }
                    _ => why.to_string(),
                })?;
                id = Some(latest_id);
                latest
            }
        };
        let schema = WriterSchema::parse(&document, client).map_err(|why| why.to_string())?;
        if document.schema_type != schema_type || matches!(schema, WriterSchema::Bad(_)) {
            return Err(schema.is_no(schema_type));
        }
        let (indexes, full_name) = own.pick(&schema)?;
        let id = match id {
            Some(id) => id,
            None => self.id(&self.subject(own, place, full_name)?, &document, client)?,
        };
        Ok(Ready { frame: [frame::prefix(id), indexes].concat(), schema })
    }

    fn id(
        &self,
        subject: &str,
        document: &Document,
        client: &mut Client<'_>,
    ) -> Result<u32, String> {
        client.id(subject, document, !self.only_looks_up).map_err(|why| match why {
            Failure::Refused(status, _) if status == 409 => format!(
                "the schema is incompatible with the subject {subject:?}: {why}. Fit the row type to the \
                 subject's versions, or write to another topic"
            ),
            Failure::Refused(status, _) if status == 403 && !self.only_looks_up => format!(
                "{why}. If the subject {subject:?} has the schema already, add `look_up_only()`"
            ),
            Failure::Absent(_) => format!(
                "the subject {subject:?} lacks this schema: {why}. Register it, or write with \
                 `Schema::latest()`"
            ),
            _ => format!("for the subject {subject:?}, {why}"),
        })
    }

    fn subject(
        &self,
        own: &PartSchema,
        (topic, part): (&str, Part),
        full_name: Option<String>,
    ) -> Result<String, String> {
        let unnamed = "the subject is named after the record, whose name is not known; name the \
            subject with `Schema::subject`";
        Ok(match (&own.schema.subject, self.subjects) {
            (Some(subject), _) => subject.clone(),
            (None, Subjects::TopicName) => format!("{topic}-{}", part.name()),
            (None, Subjects::RecordName) => full_name.ok_or(unnamed)?,
            (None, Subjects::TopicRecordName) => format!("{topic}-{}", full_name.ok_or(unnamed)?),
        })
    }
}

impl PartSchema {
    /// For a sink with no registry. Only Avro has a use for a schema then.
    fn bare(&self) -> Result<Ready, String> {
        let schema = match (&self.schema.text, self.schema_type) {
            #[cfg(feature = "avro")]
            (Some(text), SchemaType::Avro) => {
                WriterSchema::Avro(streamdsl_runtime::formats::avro::Schema::parse(text, &[])?)
            }
            _ => return Err("this schema needs a `registry(..)`".into()),
        };
        Ok(Ready { frame: Vec::new(), schema })
    }

    /// The indexes that follow the id in a frame, and the full name of the type that is written.
    fn pick(&self, schema: &WriterSchema) -> Result<(Vec<u8>, Option<String>), String> {
        match schema {
            #[cfg(feature = "avro")]
            WriterSchema::Avro(schema) => Ok((Vec::new(), schema.full_name().map(String::from))),
            #[cfg(feature = "protobuf")]
            WriterSchema::Protobuf(types) => {
                let named = self.schema.message_type.as_deref();
                let found = types.find(|own| match named {
                    Some(full_name) => own.full_name == full_name,
                    None => own.is_rust_type(self.rust_name),
                });
                let (indexes, full_name) = found.ok_or_else(|| {
                    format!(
                        "the schema has no message type `{}`, or several; give its full name to \
                         `Schema::message`",
                        named.unwrap_or(self.rust_name)
                    )
                })?;
                Ok((indexes, Some(full_name)))
            }
            _ => Ok((Vec::new(), None)),
        }
    }
}
