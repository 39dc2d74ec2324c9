//! A small object that is changed only by whoever has seen its latest version.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use streamdsl_object_store::Bytes;

use crate::base::Result;
use crate::checkpoint::{Section, random_id};
use crate::objects::ObjectPath;

/// The object's place, and the version that this process last saw there.
pub(crate) struct Record {
    path: ObjectPath,
    version: Option<String>,
}

impl Record {
    /// Gives its value too, unless there is no such object.
    pub(crate) fn read<T: DeserializeOwned>(path: ObjectPath) -> Result<(Self, Option<T>)> {
        let got = path
            .bucket
            .get(&path.key)
            .map_err(|cause| path.cannot("read", cause))?;
        let (bytes, version) = got.unzip();
        let decode = |bytes: Bytes| {
            let value =
                Section::read(bytes.into()).and_then(|section| section.only::<(u64, T)>().ok());
            let damaged = || {
                path.cannot(
                    "read",
                    io::Error::other("it is damaged, or was not written by streamdsl"),
                )
            };
            value.map(|(_, value)| value).ok_or_else(damaged)
        };
        let value = bytes.map(decode).transpose()?;
        Ok((Self { path, version }, value))
    }

    /// Gives `false`, and writes nothing, if the object has been changed or removed since it was last seen.
    pub(crate) fn write(&mut self, value: &impl Serialize) -> Result<bool> {
        self.swap(encoded(value))
    }

    /// As `write`, and makes sure that the server keeps to the condition.
    pub(crate) fn write_first(&mut self, value: &impl Serialize) -> Result<bool> {
        let bytes = encoded(value);
        if !self.swap(bytes.clone())? {
            return Ok(false);
        }
        let checked = self.path.bucket.check_conditions(&self.path.key, bytes);
        checked.map(|()| true).map_err(|cause| self.path.cannot("use", cause))
    }

    fn swap(&mut self, bytes: Bytes) -> Result<bool> {
        let Self { path, version } = self;
        let swapped = path.bucket.swap(&path.key, version.as_deref(), bytes);
        let swapped = swapped.map_err(|cause| path.cannot("write", cause))?;
        Ok(swapped.map(|new| *version = Some(new)).is_some())
    }

    pub(crate) fn remove(&self) -> Result<()> {
        let path = &self.path;
        path.bucket
            .delete(std::slice::from_ref(&path.key))
            .map_err(|cause| path.cannot("remove", cause))
    }
}

/// The random number makes each write's bytes its own, as `Bucket::swap` needs them.
fn encoded(value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::new();
    Section::write_message(&(random_id(), value), &mut bytes);
    bytes.into()
}
