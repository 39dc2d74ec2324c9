//! A schema registry with Confluent's API, as users name it.
//!
//! `http` makes one request, with `tls`. `client` has the API's calls, and repeats each through an outage.

mod client;
mod http;
#[cfg(feature = "tls")]
mod tls;

use std::path::PathBuf;
use std::sync::Arc;

use streamdsl_runtime::BoxError;
use streamdsl_runtime::connector::opaque_debug;

pub(crate) use self::client::{Client, Connection, Document, Patience, Reference, SchemaType};
pub(crate) use self::http::Failure;

/// A schema registry, such as Confluent's, Karapace or Redpanda's. Give it to a source's or a sink's
/// `registry`, which also takes a bare URL.
///
/// Its secrets appear in no message, plan or checkpoint.
#[derive(Clone)]
#[must_use]
pub struct Registry {
    urls: String,
    credentials: Option<Credentials>,
    headers: Vec<(String, String)>,
    ca_file: Option<PathBuf>,
    /// The files of a certificate and of its key.
    identity: Option<(PathBuf, PathBuf)>,
}

opaque_debug!(Registry);

#[derive(Clone)]
enum Credentials {
    Basic { user: String, password: String },
    Bearer(Arc<dyn Fn() -> Result<String, BoxError> + Send + Sync>),
}

impl Registry {
    /// The registry at a URL, or at several with commas between, which are tried in turn.
    ///
    /// A URL may have `user:password@` before its host. `https` needs the Cargo feature `kafka-tls`.
    pub fn new(urls: impl Into<String>) -> Self {
        Self {
            urls: urls.into(),
            credentials: None,
            headers: Vec::new(),
            ca_file: None,
            identity: None,
        }
    }

    /// Logs in with a user and a password. In Confluent Cloud, those are an API key and its secret.
    pub fn basic_auth(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        let credentials = Credentials::Basic { user: user.into(), password: password.into() };
        Self { credentials: Some(credentials), ..self }
    }

    /// Logs in with a bearer token. `token` is called for each request, and those are few, so it can give
    /// a fresh one. If it fails, the job waits and calls it again.
    pub fn bearer_auth(
        self,
        token: impl Fn() -> Result<String, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { credentials: Some(Credentials::Bearer(Arc::new(token))), ..self }
    }

    /// Adds a header to each request, such as the `target-sr-cluster` that Confluent Cloud needs beside a
    /// token.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Trusts the authorities in this PEM file, in place of the system's.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// Shows the registry a client certificate. Both files are PEM, and the key is unencrypted PKCS #8.
    pub fn client_certificate(
        self,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        Self { identity: Some((certificate.into(), key.into())), ..self }
    }
}

impl From<&Self> for Registry {
    fn from(registry: &Self) -> Self {
        registry.clone()
    }
}

impl From<&str> for Registry {
    fn from(urls: &str) -> Self {
        Self::new(urls)
    }
}

impl From<&String> for Registry {
    fn from(urls: &String) -> Self {
        Self::new(urls)
    }
}

impl From<String> for Registry {
    fn from(urls: String) -> Self {
        Self::new(urls)
    }
}
