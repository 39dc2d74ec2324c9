//! A URL whose bucket is open.

use std::io;
use std::path::Path;

use streamdsl_object_store::{Bucket, Caller, Depth, Object};

use super::{Access, check_url, url};
use crate::base::{Error, Result};

/// An object, or the folder that a key stands for.
#[derive(Clone)]
pub(crate) struct ObjectPath {
    pub(crate) bucket: Bucket,
    /// It has no `/` at its end.
    pub(crate) key: String,
    /// The URL up to the key.
    start: String,
}

impl ObjectPath {
    /// `url` must be one. No request is made yet.
    pub(crate) fn open(url: &Path, access: &Access) -> Result<Self> {
        check_url(url)?;
        let (scheme, name, _) = url::split(url).expect("only a URL is opened");
        let caller =
            Caller { gives_up: access.gives_up.clone(), obstacle: access.obstacle.clone() };
        let bucket = Bucket::open(name, caller)
            .map_err(|cause| Error::io(format_args!("cannot use {}", url.display()), cause))?;
        Ok(Self { bucket, key: url::key_in(url), start: format!("{scheme}://{name}/") })
    }

    /// The key of `name` within this folder.
    pub(crate) fn key_of(&self, name: &str) -> String {
        if self.key.is_empty() { name.into() } else { format!("{}/{name}", self.key) }
    }

    pub(crate) fn join(&self, name: &str) -> Self {
        Self { key: self.key_of(name), ..self.clone() }
    }

    /// Another key in this bucket.
    pub(crate) fn at(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    /// The URL of a key in this bucket.
    pub(crate) fn url_of(&self, key: &str) -> String {
        format!("{}{key}", self.start)
    }

    /// The objects within this folder, each with its path from there.
    pub(crate) fn list(&self, depth: Depth) -> io::Result<Vec<(String, Object)>> {
        self.list_starting("", depth)
    }

    /// Those of them whose paths have this `start`.
    pub(crate) fn list_starting(
        &self,
        start: &str,
        depth: Depth,
    ) -> io::Result<Vec<(String, Object)>> {
        let (folder, objects) = (self.key_of(""), self.bucket.list(&self.key_of(start), depth)?);
        let named = |object: Object| Some((object.key.strip_prefix(&folder)?.into(), object));
        Ok(objects.into_iter().filter_map(named).collect())
    }

    /// The error for an `action` on this, such as "list".
    pub(crate) fn cannot(&self, action: &str, cause: io::Error) -> Error {
        Error::io(format_args!("cannot {action} {}", self.url_of(&self.key)), cause)
    }
}
