//! URLs of an object store, which go wherever paths do.
//!
//! A URL is held in a `Path` like any other location. `url` tells the two apart, and an [`Access`] opens a URL's
//! bucket for one job. Only that needs the feature `s3`.

mod access;
#[cfg(feature = "s3")]
mod object_path;
mod url;

pub(crate) use access::Access;
#[cfg(feature = "s3")]
pub(crate) use object_path::ObjectPath;
#[cfg(feature = "s3")]
pub(crate) use url::key_in;
pub(crate) use url::{absolute, canonical, check_url, is_bucket, is_url, may_have_secret};
