//! Lists the uploads to a key that are neither completed nor aborted. `object_store` has no call for that.

use std::io::{self, ErrorKind};
use std::time::Duration;

use object_store::aws::AmazonS3;
use object_store::client::{HttpClient, HttpErrorKind, HttpRequest, HttpRequestBody};
use object_store::path::Path;
use object_store::signer::{Method, SignedUrlOptions, Signer};

use crate::attempt::element;
use crate::{Bucket, Upload};

const PAUSE: Duration = Duration::from_millis(250);

impl Bucket {
    /// The uploads to `key`. Without the right to list them, this warns and gives none.
    ///
    /// S3 also lists those to longer keys. They are given under `key`, where aborting them does nothing.
    pub fn unfinished_uploads(&self, key: &str) -> io::Result<Vec<Upload>> {
        let (http, prefix) = (self.http(), key.to_owned());
        match self.start("", |store, _| list(store, http, prefix)).wait() {
            Ok(ids) => Ok(ids.into_iter().map(|id| Upload { key: key.into(), id }).collect()),
            Err(why) if why.kind() == ErrorKind::PermissionDenied => {
                tracing::warn!(
                    "an upload to {key:?} may be left, since s3:ListBucketMultipartUploads is not allowed"
                );
                Ok(Vec::new())
            }
            Err(why) => Err(why),
        }
    }
}

/// The ids in the answer's first page, which has a thousand.
async fn list(
    store: AmazonS3,
    http: HttpClient,
    prefix: String,
) -> object_store::Result<Vec<String>> {
    let options = SignedUrlOptions::new().with_query([("prefix", &*prefix), ("uploads", "")]);
    let failed = |source| object_store::Error::Generic { store: "S3", source };
    loop {
        let url = store
            .signed_url_opts(Method::GET, &Path::default(), Duration::from_secs(900), &options)
            .await?;
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.uri_mut() = url.as_str().parse().map_err(|why| failed(Box::new(why)))?;
        match http.execute(request).await {
            Ok(answer) if answer.status().is_success() => {
                let xml = answer.into_body().bytes().await.map_err(|why| failed(why.into()))?;
                let xml = String::from_utf8_lossy(&xml);
                let uploads = xml.split("<Upload>").skip(1);
                return Ok(uploads
                    .filter_map(|upload| element(upload, "UploadId").map(String::from))
                    .collect());
            }
            Ok(answer) if !matches!(answer.status().as_u16(), 408 | 429 | 500 | 502..) => {
                return Err(failed(answer.status().to_string().into()));
            }
            Err(why) if why.kind() != HttpErrorKind::Request => return Err(failed(why.into())),
            _ => tokio::time::sleep(PAUSE).await,
        }
    }
}
