//! What librdkafka tells of a client: errors, log messages, statistics and deliveries.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Statistics};

/// A warning of one kind is given no more often than this.
pub(crate) const WARN_EVERY: Duration = Duration::from_secs(30);

/// The context of every client. librdkafka's callbacks leave their news here, for the client's owner to
/// read. Only the latest of each kind is kept, so an owner that is held up costs no memory.
#[derive(Default)]
pub(crate) struct ClientEvents(Mutex<LatestEvents>);

type FailureHandler = Box<dyn FnOnce(&KafkaError, Option<&str>) + Send>;

#[derive(Default)]
pub(crate) struct LatestEvents {
    /// The last reason why a broker could not be reached.
    pub(crate) connection_error: Option<String>,
    /// Why a broker has refused the credentials, if one has.
    pub(crate) auth_error: Option<String>,
    /// Why this client or a broker has refused the other's certificate, with the remedy.
    pub(crate) certificate_error: Option<String>,
    /// Why the client can do nothing more.
    pub(crate) fatal_error: Option<String>,
    /// Set when the last connection is lost, and cleared by whoever reads it.
    pub(crate) has_lost_all_brokers: bool,
    pub(crate) statistics: Option<Statistics>,
    /// The error of the first message that could not be delivered.
    pub(crate) undelivered: Option<KafkaError>,
    /// Is called with that error, and with `last_error`.
    pub(crate) on_undelivered: Option<FailureHandler>,
    /// The client's token and the one before it, which a broker's error could quote.
    pub(crate) tokens: [String; 2],
    /// When each kind of warning was last given.
    warned: HashMap<String, Instant>,
}

impl LatestEvents {
    /// The likeliest reason why a broker is out of reach.
    pub(crate) fn last_error(&self) -> Option<String> {
        self.auth_error.clone().or(self.connection_error.clone())
    }
}

impl ClientEvents {
    pub(crate) fn latest(&self) -> MutexGuard<'_, LatestEvents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a warning of this kind is due. If so, it counts as given.
    pub(crate) fn may_warn(&self, kind: &str) -> bool {
        let warned = &mut self.latest().warned;
        let is_due = warned.get(kind).is_none_or(|last| last.elapsed() >= WARN_EVERY);
        if is_due {
            warned.insert(kind.into(), Instant::now());
        }
        is_due
    }

    fn without_tokens(&self, text: &str) -> String {
        let latest = self.latest();
        let tokens = latest.tokens.iter().filter(|token| !token.is_empty());
        tokens.fold(text.into(), |text, token| hide(&text, token))
    }
}

/// Takes a token out of a text. librdkafka cuts long texts short, so it may be there only in part.
fn hide(text: &str, token: &str) -> String {
    let start = token.get(..12).unwrap_or(token);
    let Some(at) = text.find(start) else { return text.into() };
    let length = text[at..]
        .bytes()
        .zip(token.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    format!("{}(hidden){}", &text[..at], hide(text.get(at + length..).unwrap_or(""), token))
}

impl ClientContext for ClientEvents {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        let message = self.without_tokens(message);
        // Failed connections are reported once they hold the job up. And one file of properties often
        // serves several clients, so a property that this one ignores is no mistake.
        let is_warning = level as i32 <= RDKafkaLogLevel::Warning as i32
            && !matches!(facility, "FAIL" | "CONFWARN" | "ERROR");
        if !is_warning || !self.may_warn(facility) {
            tracing::debug!(target: "librdkafka", "{facility}: {message}");
        } else if facility == "COMMITFAIL" {
            tracing::warn!("cannot commit the offsets to the consumer group: {message}");
        } else {
            tracing::warn!(target: "librdkafka", "Kafka's client reports: {message}");
        }
    }

    fn stats(&self, statistics: Statistics) {
        let _earlier = self.latest().statistics.replace(statistics);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::*;
        let (reason, mut latest) = (self.without_tokens(reason), self.latest());
        // A handshake that is cut off or times out has the code of a refusal too.
        let is_cut_off = reason.contains("handshake failed: Local: ");
        match error.rdkafka_error_code() {
            Some(AllBrokersDown) => latest.has_lost_all_brokers = true,
            Some(Fatal) => latest.fatal_error = Some(reason),
            Some(Authentication | SaslAuthenticationFailed) if !is_cut_off => {
                latest.auth_error = Some(reason)
            }
            // Only commits need the group, and they report their own failures.
            Some(GroupAuthorizationFailed) => {}
            _ => {
                if let Some(remedy) = crate::security::certificate_remedy(&reason) {
                    latest.certificate_error = Some(format!("{reason}. {remedy}"));
                }
                latest.connection_error = Some(reason);
            }
        }
    }
}

impl ConsumerContext for ClientEvents {}

impl ProducerContext for ClientEvents {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let Err((error, _)) = result else { return };
        let mut latest = self.latest();
        latest.undelivered.get_or_insert_with(|| error.clone());
        if let Some(handle) = latest.on_undelivered.take() {
            let last_error = latest.last_error();
            drop(latest);
            handle(error, last_error.as_deref());
        }
    }
}
