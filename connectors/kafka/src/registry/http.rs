//! Makes one request of the registry, and sorts what can go wrong by what the job should do about it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode, Uri, header};

use super::{Credentials, Registry};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";

/// The registry's `error_code`s for a subject, a version and a schema that it does not have.
const ABSENT: [u32; 3] = [40401, 40402, 40403];

/// The most characters of the registry's own words that a message repeats.
const LONGEST_MESSAGE: usize = 1000;

/// Why a request has failed, as a clause about the registry.
pub(crate) enum Failure {
    /// It may succeed later.
    Outage(String),
    /// Something that is not a registry has answered. During an outage, a proxy may do that too.
    Stranger(String),
    /// The registry has said that it has no such thing.
    Absent(String),
    /// The registry has refused this request, with this status. Others may succeed.
    Refused(StatusCode, String),
    /// No request can succeed.
    Unusable(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Outage(why)
        | Self::Stranger(why)
        | Self::Absent(why)
        | Self::Refused(_, why)
        | Self::Unusable(why)) = self;
        f.write_str(why)
    }
}

pub(super) struct Http {
    agent: ureq::Agent,
    /// The first is the one in use.
    servers: Vec<Server>,
    headers: HeaderMap,
}

struct Server {
    /// It has no credentials, so it can be shown.
    url: String,
    credentials: Option<Credentials>,
}

impl Http {
    pub(super) fn new(registry: &Registry) -> Result<Self, String> {
        let servers = registry.urls.split(',').map(|url| Server::new(url.trim(), registry));
        let servers = servers.collect::<Result<Vec<_>, _>>()?;
        let has_tls_files = registry.ca_file.is_some() || registry.identity.is_some();
        if has_tls_files && servers.iter().any(|server| server.url.starts_with("http:")) {
            return Err("it has certificates, which an `http` URL would not use".into());
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &registry.headers {
            let invalid = || format!("its header {name:?} is not valid");
            let name = HeaderName::try_from(name).map_err(|_| invalid())?;
            headers.append(name, secret(value).ok_or_else(invalid)?);
        }
        // A proxy or a redirect would take the credentials to an address that the user has not given.
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent("streamdsl")
            .accept(MEDIA_TYPE);
        #[cfg(feature = "tls")]
        let config = config.tls_config(super::tls::config(registry)?);
        Ok(Self { agent: config.build().into(), servers, headers })
    }

    /// Makes the next requests go to the next of the URLs.
    pub(super) fn fail_over(&mut self) {
        self.servers.rotate_left(1);
    }

    /// Gets `path`, or posts a `body` of JSON to it.
    pub(super) fn request<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<&str>,
        timeout: Duration,
    ) -> Result<T, Failure> {
        let Server { url, credentials } = &self.servers[0];
        let say = |what: &dyn std::fmt::Display| format!("the schema registry at {url} {what}");
        let mut request = Request::builder().uri(format!("{url}{path}"));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(credentials) = credentials {
            request = request.header(header::AUTHORIZATION, credentials.header(say)?);
        }
        let answer = match body {
            Some(body) => {
                let request = request.method("POST").header(header::CONTENT_TYPE, MEDIA_TYPE);
                self.send(request.body(body), timeout)
            }
            None => self.send(request.body(()), timeout),
        };
        let (status, body) = answer.map_err(|error| match error.to_string() {
            why if matches!(error, ureq::Error::BodyExceedsLimit(_)) => {
                Failure::Unusable(say(&format_args!("gives too long an answer ({why})")))
            }
            // OpenSSL's errors have no kinds to match.
            why if why.contains("certificate") => Failure::Unusable(say(&format_args!(
                "fails at TLS: {why}. Check the URL's host, `ca_file` and `client_certificate`"
            ))),
            why => Failure::Outage(say(&format_args!("does not answer ({why})"))),
        })?;
        if !status.is_success() {
            return Err(refusal(status, &body, say));
        }
        serde_json::from_slice(&body).map_err(|_| {
            Failure::Stranger(say(&"answers with something else than a registry would"))
        })
    }

    fn send(
        &self,
        request: ureq::http::Result<Request<impl ureq::AsSendBody>>,
        timeout: Duration,
    ) -> Result<(StatusCode, Vec<u8>), ureq::Error> {
        let request = self.agent.configure_request(request?).timeout_global(Some(timeout));
        let mut response = self.agent.run(request.build())?;
        // This reads 10 MB at the most.
        Ok((response.status(), response.body_mut().read_to_vec()?))
    }
}

/// `say` makes a clause about the registry.
fn refusal(
    status: StatusCode,
    body: &[u8],
    say: impl Fn(&dyn std::fmt::Display) -> String,
) -> Failure {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Body {
        error_code: u32,
        message: String,
    }
    let Body { error_code, message } = serde_json::from_slice(body).unwrap_or_default();
    let answers = match String::from_iter(message.chars().take(LONGEST_MESSAGE)) {
        message if message.is_empty() => say(&format_args!("answers {status}")),
        message => say(&format_args!("answers {status} ({message})")),
    };
    match status.as_u16() {
        404 if ABSENT.contains(&error_code) => Failure::Absent(answers),
        300..=399 | 404 => Failure::Stranger(format!("{answers}; check its URL")),
        401 => Failure::Unusable(format!("{answers}; check `basic_auth` or `bearer_auth`")),
        408 | 429 | 500.. => Failure::Outage(answers),
        _ => Failure::Refused(status, answers),
    }
}

impl Server {
    /// An error does not repeat the URL, since that can hold a password.
    fn new(url: &str, registry: &Registry) -> Result<Self, String> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        match &*scheme {
            "https" if !cfg!(feature = "tls") => {
                return Err("`https` needs streamdsl's `kafka-tls` feature".into());
            }
            "http" | "https" => {}
            _ => return Err("its URL must start with `http://` or `https://`".into()),
        }
        // People paste passwords without escaping them, so one may hold a `/`.
        let (login, address) = rest.rsplit_once('@').map_or((None, rest), |(l, a)| (Some(l), a));
        let url = format!("{scheme}://{}", address.trim_end_matches('/'));
        let has_valid_port = |uri: &Uri| {
            uri.authority()
                .is_some_and(|host| host.port().is_some() || host.as_str() == host.host())
        };
        if !url
            .parse()
            .is_ok_and(|uri: Uri| has_valid_port(&uri) && uri.query().is_none())
        {
            return Err("its URL is not valid".into());
        }
        let own = login.map(|login| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let [user, password] =
                [user, password].map(|text| percent_decode_str(text).decode_utf8_lossy().into());
            Credentials::Basic { user, password }
        });
        Ok(Self { url, credentials: registry.credentials.clone().or(own) })
    }
}

impl Credentials {
    fn header(
        &self,
        say: impl Fn(&dyn std::fmt::Display) -> String,
    ) -> Result<HeaderValue, Failure> {
        let text = match self {
            Self::Basic { user, password } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            Self::Bearer(token) => {
                let none =
                    |why| Failure::Outage(say(&format_args!("cannot be given a token ({why})")));
                format!("Bearer {}", token().map_err(none)?.trim())
            }
        };
        secret(&text)
            .ok_or_else(|| Failure::Unusable(say(&"cannot be sent a token of several lines")))
    }
}

/// A header's value, which the HTTP library leaves out of its logs.
fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
