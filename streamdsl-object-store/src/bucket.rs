//! The requests to one bucket.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::client::HttpClient;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::attempt::WatchingConnector;
use crate::pending::{Caller, Contact, Pending};
use crate::settings;

/// One caller's handle on a bucket. Its methods fail as [`Pending::wait`] does.
#[derive(Clone)]
pub struct Bucket {
    client: Client,
    caller: Caller,
}

/// What all of a process's handles on a bucket share.
#[derive(Clone)]
struct Client {
    store: AmazonS3,
    /// For the one request that `store` cannot make.
    http: HttpClient,
    runtime: Handle,
    contact: Arc<Contact>,
}

/// One version of an object.
#[derive(Clone, Debug)]
pub struct Object {
    /// Its name in the bucket.
    pub key: String,
    /// In bytes.
    pub size: u64,
    /// The ETag, which changes with the content.
    pub version: String,
    /// When it was written.
    pub modified: SystemTime,
}

/// How far a listing goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// It leaves out the keys that have a `/` after the prefix.
    OneFolder,
    /// It has every key with the prefix.
    All,
}

impl From<ObjectMeta> for Object {
    fn from(meta: ObjectMeta) -> Self {
        let (key, modified) = (meta.location.into(), meta.last_modified.into());
        Self { key, size: meta.size, version: meta.e_tag.unwrap_or_default(), modified }
    }
}

impl Client {
    fn shared(bucket: &str) -> io::Result<Self> {
        const MOST_THREADS: usize = 4;
        static ALL: Mutex<(Option<Runtime>, BTreeMap<String, Client>)> =
            Mutex::new((None, BTreeMap::new()));
        let (runtime, clients) = &mut *ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(bucket) {
            return Ok(client.clone());
        }
        let connector = WatchingConnector::default();
        let (store, http) = (settings::client(bucket, connector.clone())?, connector.last_client());
        let runtime = match runtime {
            Some(runtime) => runtime,
            none => {
                let threads = std::thread::available_parallelism()?.get().min(MOST_THREADS);
                let mut builder = Builder::new_multi_thread();
                none.insert(
                    builder
                        .worker_threads(threads)
                        .thread_name("s3")
                        .enable_all()
                        .build()?,
                )
            }
        };
        let client =
            Self { store, http, runtime: runtime.handle().clone(), contact: Arc::default() };
        Ok(clients.entry(bucket.into()).or_insert(client).clone())
    }
}

impl Bucket {
    /// Makes no request yet. The first call in a process starts threads, so it must not be on a pinned one.
    ///
    /// # Errors
    ///
    /// If the environment has no credentials, or a setting that cannot be used.
    pub fn open(name: &str, caller: Caller) -> io::Result<Self> {
        Ok(Self { client: Client::shared(name)?, caller })
    }

    pub(crate) fn http(&self) -> HttpClient {
        self.client.http.clone()
    }

    /// Starts a request about the object at `key`.
    pub(crate) fn start<T: Send + 'static, F>(
        &self,
        key: &str,
        request: impl FnOnce(AmazonS3, Path) -> F + Send + 'static,
    ) -> Pending<T>
    where
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let (Client { store, runtime, contact, .. }, path) =
            (self.client.clone(), Path::parse(key));
        let request = async move { request(store, path?).await };
        Pending::start(&runtime, self.caller.clone(), contact, request)
    }

    /// The objects whose keys start with `prefix`, in the order of their keys' bytes.
    pub fn list(&self, prefix: &str, depth: Depth) -> io::Result<Vec<Object>> {
        let (mut objects, mut page_token) = (Vec::new(), None);
        loop {
            let delimiter = (depth == Depth::OneFolder).then(|| "/".into());
            let options = PaginatedListOptions { delimiter, page_token, ..Default::default() };
            let prefix = Some(prefix.to_owned()).filter(|prefix| !prefix.is_empty());
            let page = self.start("", |store, _| async move {
                store.list_paginated(prefix.as_deref(), options).await
            });
            let page = page.wait()?;
            objects.extend(page.result.objects.into_iter().map(Object::from));
            page_token = page.page_token;
            if page_token.is_none() {
                return Ok(objects);
            }
        }
    }

    /// The object at `key`, if there is one. A bucket that does not exist has none.
    pub fn find(&self, key: &str) -> io::Result<Option<Object>> {
        let found = self.start(key, |store, path| async move { store.head(&path).await });
        match unless(ErrorKind::NotFound, found.wait()) {
            Ok(found) => Ok(found.map(Object::from)),
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(error),
            // The answer to a `HEAD` has no room for the reason.
            Err(error) => Err(self.get_range(key, None, 0..1).wait().err().unwrap_or(error)),
        }
    }

    /// The bytes and the version of a small object, if there is one.
    pub fn get(&self, key: &str) -> io::Result<Option<(Bytes, String)>> {
        let got = self.start(key, |store, path| async move {
            let got = store.get(&path).await?;
            let version = got.meta.e_tag.clone().unwrap_or_default();
            Ok((got.bytes().await?, version))
        });
        unless(ErrorKind::NotFound, got.wait())
    }

    /// Starts to read some bytes of an object. With a `version`, it fails if the object has another.
    pub fn get_range(&self, key: &str, version: Option<&str>, range: Range<u64>) -> Pending<Bytes> {
        let if_match = version.filter(|version| !version.is_empty()).map(String::from);
        let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
        self.start(
            key,
            |store, path| async move { store.get_opts(&path, options).await?.bytes().await },
        )
    }

    /// Starts to write an object, in place of any other.
    pub fn put(&self, key: &str, bytes: Bytes) -> Pending<()> {
        self.start(key, |store, path| async move { store.put(&path, bytes.into()).await.map(drop) })
    }

    /// Writes a small object only if the key has the version `expected`, or with `None` has no object. Gives
    /// the new version, or `None` if the key has another.
    ///
    /// No other write to the key may ever have the same `bytes`. They show whether an attempt that got no answer
    /// has succeeded, and S3 makes the version of them.
    pub fn swap(
        &self,
        key: &str,
        expected: Option<&str>,
        bytes: Bytes,
    ) -> io::Result<Option<String>> {
        // MinIO takes the condition as met if the object has gone. That can still happen while the write is on its way.
        if expected.is_some() && self.find(key)?.as_ref().map(|found| &*found.version) != expected {
            return Ok(None);
        }
        if let Some(version) = self.put_if(key, expected, bytes.clone())? {
            return Ok(Some(version));
        }
        Ok(self
            .get(key)?
            .filter(|(found, _)| *found == bytes)
            .map(|(_, version)| version))
    }

    /// Fails if the server ignores the conditions of `swap`, as some do. `key` must have an object of these `bytes`.
    pub fn check_conditions(&self, key: &str, bytes: Bytes) -> io::Result<()> {
        self.put_if(key, Some("\"0\""), bytes)?.map_or(Ok(()), |_| {
            Err(io::Error::other(
                "the server ignores the condition of a write (If-Match), without which two jobs \
                 could not be kept apart; use S3 or a recent MinIO",
            ))
        })
    }

    fn put_if(
        &self,
        key: &str,
        expected: Option<&str>,
        bytes: Bytes,
    ) -> io::Result<Option<String>> {
        let update = |version: &str| UpdateVersion { e_tag: Some(version.into()), version: None };
        let mode = expected.map(update).map_or(PutMode::Create, PutMode::Update);
        let put = self.start(key, |store, path| async move {
            Ok(store
                .put_opts(&path, bytes.into(), mode.into())
                .await?
                .e_tag
                .unwrap_or_default())
        });
        Ok(unless(ErrorKind::NotFound, unless(ErrorKind::AlreadyExists, put.wait()))?.flatten())
    }

    /// Removes those of the objects that exist.
    pub fn delete(&self, keys: &[String]) -> io::Result<()> {
        /// As many as one request takes.
        const AT_ONCE: usize = 1000;
        keys.chunks(AT_ONCE).try_for_each(|keys| {
            let paths = Vec::from_iter(keys.iter().map(|key| Ok(Path::parse(key)?)));
            let delete = |store: AmazonS3, _| {
                store
                    .delete_stream(stream::iter(paths).boxed())
                    .try_collect::<Vec<_>>()
            };
            self.start("", delete).wait().map(drop)
        })
    }
}

/// Makes `None` of an error of this kind.
pub(crate) fn unless<T>(kind: ErrorKind, outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == kind => Ok(None),
        outcome => outcome.map(Some),
    }
}
