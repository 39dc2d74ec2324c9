//! The registry's schemas and subjects, and the calls on them.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

/// Confluent's `error_code`s.
const NO_PATH: u16 = 404;
const NO_SUBJECT: u16 = 40401;
const NO_VERSION: u16 = 40402;
const NO_SCHEMA: u16 = 40403;
const INCOMPATIBLE: u16 = 409;

#[derive(Default)]
pub(crate) struct Store {
    /// Each schema as it was posted. Ids count from 1, and a GUID is its id as a number of 128 bits.
    documents: Vec<Value>,
    /// The id of each version.
    subjects: BTreeMap<String, Vec<usize>>,
}

impl Store {
    pub(crate) fn add(&mut self, subject: &str, document: Value) -> usize {
        let known = self.documents.iter().position(|known| is_same(known, &document));
        let id = 1 + known.unwrap_or(self.documents.len());
        self.documents.extend(known.is_none().then_some(document));
        let versions = self.subjects.entry(subject.into()).or_default();
        versions.extend((!versions.contains(&id)).then_some(id));
        id
    }

    pub(crate) fn versions(&self, subject: &str) -> Vec<Value> {
        let ids = self.subjects.get(subject).into_iter().flatten();
        ids.map(|id| self.documents[id - 1].clone()).collect()
    }

    /// `line` is a method and a path. Gives the answer's body, or its `error_code`.
    pub(crate) fn call(&mut self, line: &str, body: Value) -> Result<Value, u16> {
        let parts = line.split('?').next().unwrap_or_default().split('/');
        let parts = Vec::from_iter(parts.map(|part| percent_decode_str(part).decode_utf8_lossy()));
        match Vec::from_iter(parts.iter().map(|part| part.trim()))[..] {
            ["GET", "schemas", "ids", id] => {
                self.by_id(id.parse::<i32>().map_err(|_| NO_PATH)?.try_into().ok())
            }
            ["GET", "schemas", "guids", guid] => {
                self.by_id(usize::from_str_radix(&guid.replace('-', ""), 16).ok())
            }
            ["GET", "subjects", subject, "versions", "latest"] => {
                self.version(subject, self.versions(subject).len())
            }
            ["GET", "subjects", subject, "versions", version] => {
                self.version(subject, version.parse().map_err(|_| NO_VERSION)?)
            }
            ["POST", "subjects", subject] => self.look_up(subject, &body),
            ["POST", "subjects", subject, "versions"] => self.register(subject, body),
            _ => Err(NO_PATH),
        }
    }

    fn by_id(&self, id: Option<usize>) -> Result<Value, u16> {
        let document = id.and_then(|id| self.documents.get(id.checked_sub(1)?));
        document.cloned().ok_or(NO_SCHEMA)
    }

    fn version(&self, subject: &str, version: usize) -> Result<Value, u16> {
        let ids = self.subjects.get(subject).ok_or(NO_SUBJECT)?;
        let id = *ids.get(version.wrapping_sub(1)).ok_or(NO_VERSION)?;
        let mut answer = self.by_id(Some(id))?;
        (answer["subject"], answer["version"]) = (json!(subject), json!(version));
        (answer["id"], answer["guid"]) =
            (json!(id), json!(format!("00000000-0000-0000-0000-{id:012x}")));
        Ok(answer)
    }

    fn look_up(&self, subject: &str, document: &Value) -> Result<Value, u16> {
        self.subjects.get(subject).ok_or(NO_SUBJECT)?;
        let found = self
            .versions(subject)
            .iter()
            .position(|known| is_same(known, document));
        self.version(subject, 1 + found.ok_or(NO_SCHEMA)?)
    }

    fn register(&mut self, subject: &str, document: Value) -> Result<Value, u16> {
        if let Some(latest) = self.versions(subject).last() {
            // Confluent's clients post a `.proto` file compiled and in base64. A real registry would find
            // that it equals the text that the test has registered.
            let is_compiled = !document["schema"].as_str().unwrap_or_default().contains(' ');
            if document["schemaType"] == "PROTOBUF" && is_compiled {
                return self.version(subject, self.versions(subject).len());
            }
            if !can_read(&text_of(&document), &text_of(latest)) {
                return Err(INCOMPATIBLE);
            }
        }
        self.add(subject, document.clone());
        self.look_up(subject, &document)
    }
}

/// A schema as JSON if it is that, so that its spacing does not count.
fn text_of(document: &Value) -> Value {
    let text = &document["schema"];
    serde_json::from_str(text.as_str().unwrap_or_default()).unwrap_or_else(|_| text.clone())
}

fn is_same(a: &Value, b: &Value) -> bool {
    text_of(a) == text_of(b)
}

/// The commonest rule of backward compatibility: a field that an Avro record gains must have a default.
fn can_read(new: &Value, old: &Value) -> bool {
    let fields = |schema: &Value| schema["fields"].as_array().cloned().unwrap_or_default();
    let was_there = |field: &Value| fields(old).iter().any(|old| old["name"] == field["name"]);
    fields(new)
        .iter()
        .all(|field| was_there(field) || field.get("default").is_some())
}
