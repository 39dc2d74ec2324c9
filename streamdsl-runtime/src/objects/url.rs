//! Tells URLs from paths.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result};

/// The scheme, the bucket and the key, if `path` is a URL.
pub(super) fn split(path: &Path) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = path.to_str()?.split_once("://")?;
    let (bucket, key) = rest.split_once(std::path::is_separator).unwrap_or((rest, ""));
    // One letter is a drive.
    let is_scheme = scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_scheme.then_some((scheme, bucket, key))
}

/// The key of the object at a URL, with no `/` at its end.
#[cfg(feature = "s3")]
pub(crate) fn key_in(url: &Path) -> String {
    let (_, _, key) = split(url).expect("it is a URL");
    key.replace(std::path::MAIN_SEPARATOR, "/")
        .trim_end_matches('/')
        .into()
}

pub(crate) fn is_url(path: &Path) -> bool {
    split(path).is_some()
}

/// Whether it is the URL of a whole bucket.
pub(crate) fn is_bucket(path: &Path) -> bool {
    split(path).is_some_and(|(_, _, key)| key.is_empty())
}

/// Whether it is a URL with a user or a password, which no message may show.
pub(crate) fn may_have_secret(path: &Path) -> bool {
    split(path).is_some_and(|(_, bucket, _)| bucket.contains([':', '@']))
}

/// Fails if `path` is a URL that this build cannot use. It would otherwise be taken for a folder named `s3:`.
pub(crate) fn check_url(path: &Path) -> Result<()> {
    let Some((scheme, bucket, key)) = split(path) else {
        let is_mistyped = ["s3:/", "s3a:/"]
            .iter()
            .any(|start| path.to_string_lossy().starts_with(start));
        let why = || {
            Error::invalid("a URL must have two slashes before its bucket, as in s3://bucket/key")
        };
        return if is_mistyped { Err(why()) } else { Ok(()) };
    };
    if may_have_secret(path) {
        return Err(Error::invalid(
            "a URL must start with its bucket, as in s3://bucket/key. Give credentials in \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL",
        ));
    }
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    let why = match scheme {
        // The second is how Hadoop and Flink spell it.
        "s3" | "s3a" if cfg!(not(feature = "s3")) => "a URL needs streamdsl's `s3` feature",
        "s3" | "s3a" if bucket.is_empty() || !bucket.bytes().all(is_name) => {
            "it does not start with a bucket's name, as s3://bucket/key does"
        }
        "s3" | "s3a" if key.starts_with('/') || key.contains("//") => {
            "its key must not have `//` in it"
        }
        "s3" | "s3a" => return Ok(()),
        _ => "only URLs that start with s3:// can be used",
    };
    Err(Error::invalid(format!("{}: {why}", path.display())))
}

/// As `std::path::absolute`, but a URL stays as it is.
pub(crate) fn absolute(path: &Path) -> io::Result<PathBuf> {
    if is_url(path) { Ok(path.into()) } else { std::path::absolute(path) }
}

/// As `Path::canonicalize`. A URL need not name anything that exists.
pub(crate) fn canonical(path: &Path) -> io::Result<PathBuf> {
    match split(path) {
        Some((_, bucket, key)) => Ok(format!("s3://{bucket}/{key}").trim_end_matches('/').into()),
        None => path.canonicalize(),
    }
}
