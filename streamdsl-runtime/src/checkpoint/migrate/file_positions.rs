//! Migrates a file source's position. The old layout knew the finished files by name alone, and did not
//! list the unread ones.

use super::Migration;
use crate::base::{Error, Result};
use crate::checkpoint::value::Value;
use crate::checkpoint::{Label, refusal};

pub(super) const MIGRATION: Migration = Migration {
    from: ("a place in some files", 1),
    to: ("places in files", 1),
    relabel: |_| {},
    convert,
};

fn convert(_label: &Label, position: Value) -> Result<Vec<Value>> {
    let malformed = || refusal("it is not a place in some files");
    let Value::Struct(mut present) = position else { return Err(malformed()) };
    let mut take = |name: &str| {
        let at = present
            .iter()
            .position(|(own, _)| own == name)
            .ok_or_else(malformed)?;
        Ok::<_, Error>(present.remove(at).1)
    };
    let Value::List(done) = take("done")? else { return Err(malformed()) };
    let done = done.into_iter().map(|path| known_file(path, None)).collect();
    let file = known_file(take("path")?, Some(take("read")?));
    present.extend([("file".into(), file), ("is_at_end".into(), Value::Bool(false))]);
    Ok(vec![Value::Struct(vec![
        ("done".into(), Value::List(done)),
        ("present".into(), Value::Option(Some(Value::Struct(present).into()))),
        ("unread".into(), Value::List(Vec::new())),
    ])])
}

/// A file as the new layout stores it. The fingerprint's stored name is `witness`.
fn known_file(path: Value, fingerprint: Option<Value>) -> Value {
    Value::Struct(vec![
        ("path".into(), path),
        ("witness".into(), Value::Option(fingerprint.map(Box::new))),
    ])
}
