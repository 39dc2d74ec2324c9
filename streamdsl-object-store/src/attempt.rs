//! Sees each attempt at a request, and notes what went wrong in it.
//!
//! `object_store` repeats a request without telling its caller why, and its errors quote the server's whole
//! answer, which can hold a session's token. So messages are made from these notes instead.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

/// What has been wrong with the attempts at one request.
#[derive(Clone, Default)]
pub(crate) struct Trouble(Arc<Mutex<Notes>>);

#[derive(Default)]
struct Notes {
    /// What was wrong with the latest attempt, if anything.
    latest: Option<(ErrorKind, String)>,
    has_had_any: bool,
}

tokio::task_local! {
    /// That of the request which the task is for.
    pub(crate) static TROUBLE: Trouble;
}

impl Trouble {
    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn latest(&self) -> Option<io::Error> {
        self.notes()
            .latest
            .clone()
            .map(|(kind, why)| io::Error::new(kind, why))
    }

    pub(crate) fn has_had_any(&self) -> bool {
        self.notes().has_had_any
    }
}

fn note(latest: Option<(ErrorKind, String)>) {
    let _ = TROUBLE.try_with(|trouble| {
        let notes = &mut *trouble.notes();
        *notes = Notes { has_had_any: notes.has_had_any || latest.is_some(), latest };
    });
}

/// Makes the HTTP clients, and keeps the last, which is the one for S3 itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct WatchingConnector(Arc<Mutex<Option<HttpClient>>>);

impl WatchingConnector {
    pub(crate) fn last_client(&self) -> HttpClient {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
            .expect("a store has been built")
    }
}

impl HttpConnector for WatchingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = HttpClient::new(Watching(ReqwestConnector::default().connect(options)?));
        Ok(self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(client)
            .clone())
    }
}

#[derive(Debug)]
struct Watching(HttpClient);

#[async_trait]
impl HttpService for Watching {
    /// The whole answer is read here, so that one which is cut off counts as a failed attempt.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let exchange = async {
            let (head, body) = self.0.execute(request).await?.into_parts();
            Ok::<_, HttpError>((head, body.bytes().await?))
        };
        let (head, body) = exchange.await.map_err(|error| {
            note(Some((ErrorKind::Other, format!("cannot reach {host}: {}", root_cause(&error)))));
            if error.kind() == HttpErrorKind::InvalidRequest { error } else { repeatable(error) }
        })?;
        if head.status.is_success() {
            note(None);
            return Ok(HttpResponse::from_parts(head, body.into()));
        }
        let text = String::from_utf8_lossy(&body);
        let region = head
            .headers
            .get("x-amz-bucket-region")
            .and_then(|it| it.to_str().ok());
        let refusal = Refusal {
            status: head.status.as_u16(),
            code: element(&text, "Code").unwrap_or_default(),
            message: element(&text, "Message")
                .map(|long| &long[..long.floor_char_boundary(200)])
                .or(head.status.canonical_reason()),
            region: region.or(element(&text, "Region")),
        };
        note(Some((refusal.kind(), refusal.describe(&host))));
        // S3 gives this the status of a mistake, though it only means that an upload stalled.
        if refusal.code == "RequestTimeout" {
            return Err(repeatable(io::Error::from(ErrorKind::TimedOut)));
        }
        Ok(HttpResponse::from_parts(head, body.into()))
    }
}

/// `object_store` repeats any request after an error of this kind.
fn repeatable(error: impl Error + Send + Sync + 'static) -> HttpError {
    HttpError::new(HttpErrorKind::Request, error)
}

fn root_cause<'e>(error: &'e (dyn Error + 'static)) -> &'e (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

pub(crate) fn element<'x>(xml: &'x str, name: &str) -> Option<&'x str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    rest.split_once('<').map(|(text, _)| text)
}

/// An answer that is no success. One to a `HEAD` has no code.
struct Refusal<'a> {
    status: u16,
    code: &'a str,
    message: Option<&'a str>,
    region: Option<&'a str>,
}

impl Refusal<'_> {
    fn kind(&self) -> ErrorKind {
        match self.status {
            404 if self.code != "NoSuchBucket" => ErrorKind::NotFound,
            304 | 412 => ErrorKind::AlreadyExists,
            401 | 403 => ErrorKind::PermissionDenied,
            _ => ErrorKind::Other,
        }
    }

    fn describe(&self, host: &str) -> String {
        let Self { status, code, message, region } = *self;
        let said = if code.is_empty() { message.unwrap_or("") } else { code };
        let advice = match (status, code, region) {
            (_, "NoSuchBucket", _) => {
                "the bucket does not exist; create it, or check its name".into()
            }
            (_, "InvalidAccessKeyId", _) => {
                "the credentials are wrong; check AWS_ACCESS_KEY_ID".into()
            }
            (_, "SignatureDoesNotMatch", _) => {
                "the credentials are wrong; check AWS_SECRET_ACCESS_KEY".into()
            }
            (_, "ExpiredToken" | "InvalidToken" | "InvalidTokenId", _) => {
                "the credentials have expired or are wrong; check AWS_SESSION_TOKEN".into()
            }
            (401 | 403, "" | "AccessDenied", _) => {
                "access is denied; check the credentials, and their rights in the bucket".into()
            }
            (301 | 307, _, Some(region))
            | (400, "" | "AuthorizationHeaderMalformed", Some(region)) => {
                format!("the bucket is in the region {region}; set AWS_REGION to that")
            }
            (_, "", _) => return format!("{host} answers {status} {said}"),
            _ => message
                .unwrap_or("the request is refused")
                .trim_end_matches('.')
                .into(),
        };
        format!("{advice} ({host} answers {status} {said})")
    }
}
