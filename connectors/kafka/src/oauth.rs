//! Tokens for SASL's OAUTHBEARER, from a function of the user's.
//!
//! The `rdkafka` crate's own hook is not used. It runs only while a client is polled, never for an admin
//! client, takes no extensions, and puts a malformed token into an error message.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rdkafka::client::Client;
use streamdsl_runtime::BoxError;
use streamdsl_runtime::connector::opaque_debug;

use crate::events::ClientEvents;

/// How long after a failure the user's function is called again.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A bearer token, for [`KafkaTopics::oauth_token`](crate::KafkaTopics::oauth_token) and
/// [`KafkaTopic::oauth_token`](crate::KafkaTopic::oauth_token). It appears in no message.
#[derive(Clone)]
pub struct OAuthToken {
    value: String,
    expires: SystemTime,
    /// Names and values in turn.
    extensions: Vec<String>,
}

opaque_debug!(OAuthToken);

impl OAuthToken {
    /// A token that is valid until `expires`.
    pub fn new(value: impl Into<String>, expires: SystemTime) -> Self {
        Self { value: value.into(), expires, extensions: Vec::new() }
    }

    /// Adds a SASL extension, such as Confluent Cloud's `logicalCluster`.
    #[must_use]
    pub fn extension(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.extensions.extend([name.into(), value.into()]);
        self
    }
}

type TokenFunction = Box<dyn Fn() -> Result<OAuthToken, BoxError> + Send + Sync>;

/// A token, or why there is none.
type Outcome = Result<Arc<OAuthToken>, String>;

/// The user's function, shared by all the clients of a source or a sink.
pub(crate) struct TokenSource {
    function: TokenFunction,
    /// The last outcome, and when to call the function again.
    last: Mutex<Option<(Outcome, SystemTime)>>,
}

impl TokenSource {
    pub(crate) fn new(function: TokenFunction) -> Self {
        Self { function, last: Mutex::new(None) }
    }

    fn current(&self) -> Outcome {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(_, due)| *due <= SystemTime::now());
        last.get_or_insert_with(|| self.call()).0.clone()
    }

    /// A token is renewed after four fifths of its life, which leaves time for failures.
    fn call(&self) -> (Outcome, SystemTime) {
        let given = catch_unwind(AssertUnwindSafe(&self.function));
        let now = SystemTime::now();
        let why = match given {
            Ok(Ok(token)) => match token.expires.duration_since(now) {
                Ok(life) => return (Ok(token.into()), now + life / 5 * 4),
                Err(_) => "the token has already expired".into(),
            },
            Ok(Err(why)) => why.to_string(),
            Err(_) => "the `oauth_token` function has panicked".into(),
        };
        (Err(why), now + RETRY_AFTER)
    }
}

/// Keeps one client's token fresh.
pub(crate) struct TokenRenewal {
    source: Arc<TokenSource>,
    /// The token that the client has.
    given: Option<Arc<OAuthToken>>,
}

impl TokenRenewal {
    pub(crate) fn new(source: Arc<TokenSource>) -> Self {
        Self { source, given: None }
    }

    /// Gives the client a new token if one is due. After a failure, the client keeps the one that it has.
    pub(crate) fn renew(&mut self, client: &Client<ClientEvents>) -> Result<(), String> {
        let token = self.source.current()?;
        if self.given.as_ref().is_some_and(|given| Arc::ptr_eq(given, &token)) {
            return Ok(());
        }
        let mut latest = client.context().latest();
        if latest.tokens[0] != token.value {
            latest.tokens = [token.value.clone(), std::mem::take(&mut latest.tokens[0])];
        }
        drop(latest);
        set_token(client, &token).ok_or(
            "the token and its extensions must be printable ASCII, and an extension's name must be \
             letters",
        )?;
        self.given = Some(token);
        Ok(())
    }
}

/// Gives `None` if the token is malformed. librdkafka's reason is left out, since it quotes the token.
#[allow(unsafe_code)]
fn set_token(client: &Client<ClientEvents>, token: &OAuthToken) -> Option<()> {
    let text = |text: &String| CString::new(&**text).ok();
    let extensions: Vec<_> = token.extensions.iter().map(text).collect::<Option<_>>()?;
    let mut pointers = Vec::from_iter(extensions.iter().map(|text| text.as_ptr()));
    // librdkafka counts in microseconds, which must not overflow.
    let millis = token
        .expires
        .duration_since(UNIX_EPOCH)
        .ok()?
        .as_millis()
        .min(1 << 52) as i64;
    let (value, mut complaint) = (text(&token.value)?, [0; 8]);
    // SAFETY: `client` is borrowed, so its handle is valid. The strings end in a zero and outlive the
    // call, which copies them. `pointers` and `complaint` are as long as we say.
    let code = unsafe {
        rdkafka::bindings::rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            value.as_ptr(),
            millis,
            c"streamdsl".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            complaint.as_mut_ptr(),
            complaint.len(),
        )
    };
    (code as i32 == 0).then_some(())
}
