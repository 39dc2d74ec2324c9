//! The registry's calls. Each waits out an outage, for as long as the job goes on.

use std::collections::HashSet;
use std::fmt;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use streamdsl_runtime::connector::Result;
use streamdsl_runtime::{Error, ErrorKind};

use super::http::Http;
use super::{Failure, Registry};
use crate::schemas::SchemaId;

/// How long one request may take, and how long the one at the job's start.
const TIMEOUT: Duration = Duration::from_secs(10);
const CHECK_TIMEOUT: Duration = Duration::from_secs(2);

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// The least time between two warnings.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// The most schemas that one may refer to, directly or through others.
const MOST_REFERENCES: usize = 1000;

/// The characters that a path's segment cannot hold as they are.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum SchemaType {
    /// The registry leaves this one unsaid.
    #[default]
    Avro,
    Protobuf,
    Json,
    #[serde(other)]
    Unknown,
}

impl fmt::Display for SchemaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Avro => "Avro",
            Self::Protobuf => "Protobuf",
            Self::Json => "JSON",
            Self::Unknown => "an unknown format",
        })
    }
}

/// A schema as the registry takes and gives it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document {
    pub(crate) schema: String,
    #[serde(default)]
    pub(crate) schema_type: SchemaType,
    #[serde(default)]
    pub(crate) references: Vec<Reference>,
}

/// Another schema that one uses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reference {
    /// The full name of an Avro type, the path of a Protobuf import, or a `$ref` of JSON Schema.
    pub(crate) name: String,
    pub(crate) subject: String,
    pub(crate) version: i32,
}

/// What a client needs of the job while it waits.
pub(crate) trait Patience {
    /// Whether the job no longer needs the answer.
    fn has_ended(&self) -> bool;

    /// Says why the job waits, or with `None`, that it no longer does.
    fn show(&mut self, _why: Option<String>) {}
}

/// A registry whose settings have been checked.
pub(crate) struct Connection {
    http: Http,
    warned: Option<Instant>,
}

impl Connection {
    /// Fails if the registry's settings are wrong. It does not wait for one that is down.
    pub(crate) fn open(registry: &Registry) -> Result<Self> {
        let http = Http::new(registry)
            .map_err(|why| Error::invalid(format!("cannot use the schema registry: {why}")))?;
        // No schema has this id, and a registry says so in its own way. Access rules may refuse the
        // question, and still allow those that the job will ask.
        match http.request::<IgnoredAny>("/schemas/ids/0", None, CHECK_TIMEOUT) {
            Err(Failure::Unusable(why) | Failure::Stranger(why)) => {
                Err(Error::new(ErrorKind::Io, why))
            }
            _ => Ok(Self { http, warned: None }),
        }
    }
}

pub(crate) struct Client<'c> {
    pub(crate) connection: &'c mut Connection,
    pub(crate) patience: &'c mut dyn Patience,
}

impl Client<'_> {
    pub(crate) fn schema(&mut self, id: SchemaId) -> Result<Document, Failure> {
        let path = match id {
            SchemaId::Number(number) => format!("/schemas/ids/{number}"),
            SchemaId::Guid(guid) => format!("/schemas/guids/{guid}"),
        };
        self.request(&path, None)
    }

    /// The texts of all the schemas that `document` uses. Each comes after those that it uses itself.
    pub(crate) fn references(&mut self, document: &Document) -> Result<Vec<String>, Failure> {
        let (mut texts, mut seen) = (Vec::new(), HashSet::new());
        // The way down from `document`: each schema's text, and its references that are yet to be fetched.
        let mut open = vec![(None, document.references.clone().into_iter())];
        while let Some((_, references)) = open.last_mut() {
            let Some(Reference { subject, version, .. }) = references.next() else {
                texts.extend(open.pop().and_then(|(text, _)| text));
                continue;
            };
            // A schema may go on using a version that has been soft-deleted.
            let path = format!("{}/versions/{version}?deleted=true", path_of(&subject));
            if seen.len() == MOST_REFERENCES {
                return Err(Failure::Absent(format!("it has over {MOST_REFERENCES} references")));
            }
            if seen.insert(path.clone()) {
                let used: Document = self.request(&path, None)?;
                open.push((Some(used.schema), used.references.into_iter()));
            }
        }
        Ok(texts)
    }

    /// The id of a schema under a subject. Unless it `may_register`, the subject must have it already.
    pub(crate) fn id(
        &mut self,
        subject: &str,
        document: &Document,
        may_register: bool,
    ) -> Result<u32, Failure> {
        #[derive(Deserialize)]
        struct Answer {
            id: u32,
        }
        let path = path_of(subject) + if may_register { "/versions" } else { "" };
        let body = serde_json::to_string(document).expect("a document is plain data");
        self.request(&path, Some(&body)).map(|Answer { id }| id)
    }

    /// The id and the schema of a subject's newest version.
    pub(crate) fn latest(&mut self, subject: &str) -> Result<(u32, Document), Failure> {
        #[derive(Deserialize)]
        struct Answer {
            id: u32,
            #[serde(flatten)]
            document: Document,
        }
        let path = path_of(subject) + "/versions/latest";
        self.request(&path, None)
            .map(|Answer { id, document }| (id, document))
    }

    fn request<T: DeserializeOwned>(
        &mut self,
        path: &str,
        body: Option<&str>,
    ) -> Result<T, Failure> {
        let (Connection { http, warned }, mut backoff) = (&mut *self.connection, FIRST_BACKOFF);
        self.patience
            .show(Some("it waits for an answer from the schema registry".into()));
        loop {
            let why = match http.request(path, body, TIMEOUT) {
                Err(Failure::Outage(why) | Failure::Stranger(why))
                    if !self.patience.has_ended() =>
                {
                    why
                }
                outcome => {
                    self.patience.show(None);
                    return outcome;
                }
            };
            let why = format!("{why}, and the job waits for it");
            if warned.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
                tracing::warn!("{}", why.escape_debug());
                *warned = Some(Instant::now());
            }
            self.patience.show(Some(why));
            http.fail_over();
            std::thread::sleep(backoff);
            backoff = LONGEST_BACKOFF.min(2 * backoff);
        }
    }
}

fn path_of(subject: &str) -> String {
    format!("/subjects/{}", utf8_percent_encode(subject, RESERVED))
}
