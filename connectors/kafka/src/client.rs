//! What sources and sinks share: their properties, and how a client is made and connected.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::client::Client;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Statistics};
use streamdsl_runtime::connector::{Parameter, Result, TimeFormat};
use streamdsl_runtime::time::{IntoSpan, Span};
use streamdsl_runtime::{Error, ErrorKind};

/// The settings that sources and sinks share. It has no `Debug`, since properties can hold passwords.
#[derive(Clone)]
pub(crate) struct ClientSettings {
    pub(crate) brokers: String,
    /// The user's properties and files of properties, in the order in which they were given.
    properties: Vec<Property>,
    /// How long to wait for the brokers when the job starts.
    pub(crate) timeout: Parameter,
    pub(crate) times: TimeFormat,
    /// What is wrong with the first bad argument to a builder method. `client` reports it.
    bad_argument: Option<String>,
}

#[derive(Clone)]
enum Property {
    One(String, String),
    File(PathBuf),
}

/// Defines the builder methods that sources and sinks share, on a type with a field `settings`.
macro_rules! settings {
    () => {
        /// Sets a librdkafka
        /// [property](https://github.com/confluentinc/librdkafka/blob/master/CONFIGURATION.md).
        /// Its value appears in no message, plan or checkpoint.
        pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
            self.settings.set(name.into(), value.into());
            self
        }

        /// Sets the properties in a file of `name=value` lines, which is read when the job starts. A
        /// line that starts with `#` is a comment.
        pub fn properties_file(mut self, path: impl Into<std::path::PathBuf>) -> Self {
            self.settings.include(path.into());
            self
        }

        /// How long to wait for the brokers when the job starts. The default is 10 s.
        pub fn connect_timeout(mut self, timeout: impl streamdsl_runtime::time::IntoSpan) -> Self {
            self.settings.timeout = timeout.into_parameter();
            self
        }

        /// [`Timestamp`](streamdsl_runtime::time::Timestamp)s in CSV and JSON are numbers in this unit,
        /// and not ISO text.
        pub fn epoch(mut self, unit: streamdsl_runtime::time::Epoch) -> Self {
            self.settings.times.set_epoch(unit);
            self
        }

        /// [`Timestamp`](streamdsl_runtime::time::Timestamp)s in CSV and JSON are text in this
        /// `strftime` format.
        pub fn time_format(mut self, format: &str) -> Self {
            let checked = self.settings.times.set_pattern(format);
            self.settings.accept(checked);
            self
        }

        /// The zone of times that state none, and the one that a sink writes them in.
        pub fn time_zone(mut self, zone: impl AsRef<str>) -> Self {
            let found = self.settings.times.set_zone(zone.as_ref());
            self.settings.accept(found);
            self
        }
    };
}

pub(crate) use settings;

/// The properties that one kind of client adds to the user's.
pub(crate) struct ClientRole<'r> {
    /// The user's properties override these.
    pub(crate) defaults: &'r [(&'r str, &'r str)],
    /// The connector relies on these, so they override the user's.
    pub(crate) fixed: &'r [(&'r str, &'r str)],
}

impl ClientSettings {
    pub(crate) fn new(brokers: String) -> Self {
        let timeout = Span::from_secs(10).into_parameter();
        Self {
            brokers,
            properties: Vec::new(),
            timeout,
            times: TimeFormat::default(),
            bad_argument: None,
        }
    }

    pub(crate) fn set(&mut self, name: String, value: String) {
        self.properties.push(Property::One(name, value));
    }

    pub(crate) fn include(&mut self, path: PathBuf) {
        self.properties.push(Property::File(path));
    }

    /// Gives a good argument back. A bad one's error is kept until the job is run, as builders cannot
    /// fail.
    pub(crate) fn accept<V>(&mut self, argument: Result<V, String>) -> Option<V> {
        argument.map_err(|why| self.bad_argument.get_or_insert(why)).ok()
    }

    pub(crate) fn timeout(&self) -> Result<Duration> {
        duration(self.timeout, "connect timeout")
    }

    /// The user's properties, with their files read. A later value replaces an earlier one.
    pub(crate) fn properties(&self) -> Result<BTreeMap<String, String>> {
        let mut all = BTreeMap::new();
        for property in &self.properties {
            match property {
                Property::One(name, value) => all.extend([(name.clone(), value.clone())]),
                Property::File(path) => all.extend(read_properties(path)?),
            }
        }
        Ok(all)
    }

    /// Makes a client. A user's property that clashes with a fixed one is overridden and not refused,
    /// since one file of properties often serves several clients.
    pub(crate) fn client<C: FromClientConfigAndContext<ClientEvents>>(
        &self,
        role: ClientRole<'_>,
    ) -> Result<C> {
        self.bad_argument
            .clone()
            .map_or(Ok(()), |why| Err(Error::invalid(why)))?;
        // This keeps OpenSSL from freeing its locks at exit, under a client that is still closing.
        #[cfg(feature = "tls")]
        openssl_sys::init();
        let (mut config, own) = (ClientConfig::new(), self.properties()?);
        crate::security::check(&own)?;
        let common = [
            ("client.id", "streamdsl"),
            ("enable.metrics.push", "false"),
            ("allow.auto.create.topics", "false"),
            ("reconnect.backoff.max.ms", "2000"),
        ];
        let brokers = [("bootstrap.servers", &*self.brokers)];
        let defaults = common.iter().chain(role.defaults).copied();
        let fixed = brokers.iter().chain(role.fixed).copied();
        for (name, value) in defaults
            .chain(own.iter().map(|(name, value)| (&**name, &**value)))
            .chain(fixed)
        {
            config.set(name, value);
        }
        config
            .create_with_context(ClientEvents::default())
            .map_err(|error| match error {
                KafkaError::ClientConfig(_, why, name, value) => {
                    let why = if value.is_empty() {
                        why
                    } else {
                        why.replace(&format!("\"{value}\""), "(hidden)")
                    };
                    let hint = if why.contains("OpenSSL") {
                        "; that needs streamdsl's `kafka-tls` feature"
                    } else {
                        ""
                    };
                    Error::invalid(format!("cannot set the Kafka property {name:?}: {why}{hint}"))
                }
                error => Error::invalid(format!("cannot make a Kafka client: {error}")),
            })
    }

    /// The number of the topic's partitions, or `None` if there is no such topic. It waits for the
    /// brokers, and meanwhile calls `poll`, which must poll the client so that its errors are reported.
    pub(crate) fn find_topic(
        &self,
        client: &Client<ClientEvents>,
        topic: &str,
        poll: impl Fn(),
    ) -> Result<Option<i32>> {
        const SLICE: Duration = Duration::from_millis(250);
        let (started, timeout) = (Instant::now(), self.timeout()?);
        let mut slice = SLICE;
        loop {
            let error = match partitions(client, topic, slice.min(timeout)) {
                Ok(count) => return Ok(Some(count)),
                Err(RDKafkaErrorCode::UnknownTopicOrPartition | RDKafkaErrorCode::UnknownTopic) => {
                    return Ok(None);
                }
                Err(
                    error @ (RDKafkaErrorCode::TopicAuthorizationFailed
                    | RDKafkaErrorCode::InvalidTopic),
                ) => {
                    return Err(failure(format_args!("cannot use the topic {topic:?}"), error));
                }
                Err(error) => error,
            };
            poll();
            let latest = client.context().latest();
            if let Some(why) = &latest.auth_error {
                return Err(failure(
                    format_args!("Kafka at {} has refused the credentials", self.brokers),
                    why,
                ));
            }
            if started.elapsed() >= timeout {
                let why = latest.connection_error.clone().unwrap_or(error.to_string());
                return Err(failure(
                    format_args!(
                        "cannot reach Kafka at {} within {}",
                        self.brokers, self.timeout.span
                    ),
                    why,
                ));
            }
            drop(latest);
            // A distant broker needs longer than a slice to answer.
            slice = (2 * slice).min(timeout.saturating_sub(started.elapsed())).max(SLICE);
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// The number of the topic's partitions. Unlike `find_topic`, it fails if there is no such topic.
    pub(crate) fn require_topic(
        &self,
        client: &Client<ClientEvents>,
        topic: &str,
        poll: impl Fn(),
    ) -> Result<i32> {
        self.find_topic(client, topic, poll)?.ok_or_else(|| {
            Error::new(ErrorKind::Io, format!("Kafka at {} has no topic {topic:?}", self.brokers))
        })
    }
}

/// Asks the brokers once for the number of a topic's partitions.
pub(crate) fn partitions(
    client: &Client<ClientEvents>,
    topic: &str,
    timeout: Duration,
) -> Result<i32, RDKafkaErrorCode> {
    let code = |error: KafkaError| error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown);
    let metadata = client.fetch_metadata(Some(topic), timeout).map_err(code)?;
    let topic = metadata.topics().first().ok_or(RDKafkaErrorCode::UnknownTopic)?;
    topic
        .error()
        .map_or(Ok(topic.partitions().len() as i32), |error| Err(error.into()))
}

/// Whether the error must stop the job, since librdkafka's retries cannot mend it. That includes an
/// unreadable batch, which librdkafka would skip.
pub(crate) fn is_lasting(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::*;
    matches!(error, KafkaError::MessageConsumptionFatal(_))
        || matches!(
            error.rdkafka_error_code(),
            Some(
                AutoOffsetReset
                    | OffsetOutOfRange
                    | LogTruncation
                    | BadMessage
                    | BadCompression
                    | InvalidMessage
                    | NotImplemented
                    | MessageSizeTooLarge
                    | TopicAuthorizationFailed
                    | UnknownTopic
                    | UnknownPartition
                    | UnknownTopicOrPartition
            )
        )
}

/// The offset at which a poll has just given `PartitionEOF`. That is the end of whichever replica was
/// read, and a follower's can be short of the leader's.
///
/// The consumer's position is the second choice, since it does not pass aborted messages, or offsets
/// that compaction has emptied.
pub(crate) fn end_reached(
    consumer: &BaseConsumer<ClientEvents>,
    topic: &str,
    partition: i32,
) -> Option<i64> {
    let stated = consumer.context().latest().end_reached.take();
    stated.or_else(|| {
        consumer
            .position()
            .ok()?
            .find_partition(topic, partition)?
            .offset()
            .to_raw()
    })
}

/// Reads a file of `name=value` lines. Errors quote no line, since any line may hold a password.
fn read_properties(path: &Path) -> Result<Vec<(String, String)>> {
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Error::io(format_args!("cannot read {}", path.display()), cause))?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
    let parse = |(number, line): (u32, &str)| match line.split_once('=') {
        Some((name, value)) if is_name(name.trim_end()) => {
            Ok((name.trim_end().into(), value.trim_start().into()))
        }
        _ => Err(Error::invalid(format!("{}, line {number}: expected name=value", path.display()))),
    };
    lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '!']))
        .map(parse)
        .collect()
}

/// The parameter as a `Duration`. Fails unless it is positive.
pub(crate) fn duration(parameter: Parameter, name: &str) -> Result<Duration> {
    Ok(Duration::from_millis(parameter.positive(name)?.as_millis().unsigned_abs()))
}

pub(crate) fn failure(action: impl Display, why: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("{action}: {why}"))
}

/// The context of every client. librdkafka's callbacks leave their news here, for the client's owner to
/// read.
#[derive(Default)]
pub(crate) struct ClientEvents(Mutex<LatestEvents>);

#[derive(Default)]
pub(crate) struct LatestEvents {
    /// The last reason why a broker could not be reached.
    pub(crate) connection_error: Option<String>,
    /// Why a broker has refused the credentials, if one has.
    pub(crate) auth_error: Option<String>,
    /// The offset of the last `PartitionEOF`.
    end_reached: Option<i64>,
    pub(crate) statistics: Option<Statistics>,
    /// The error of the first message that could not be delivered.
    pub(crate) undelivered: Option<KafkaError>,
}

impl ClientEvents {
    pub(crate) fn latest(&self) -> MutexGuard<'_, LatestEvents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for ClientEvents {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(target: "librdkafka", "{facility}: {message}");
    }

    fn stats(&self, statistics: Statistics) {
        self.latest().statistics = Some(statistics);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::AllBrokersDown) => {}
            // The `rdkafka` crate passes the offset on only within this text.
            Some(RDKafkaErrorCode::PartitionEOF) => {
                let rest = reason.split_once("at offset ").map(|(_, rest)| rest);
                self.latest().end_reached =
                    rest.and_then(|rest| rest.split(' ').next()?.parse().ok())
            }
            Some(RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SaslAuthenticationFailed) => {
                self.latest().auth_error = Some(reason.into())
            }
            _ => self.latest().connection_error = Some(reason.into()),
        }
    }
}

impl ConsumerContext for ClientEvents {}

impl ProducerContext for ClientEvents {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.latest().undelivered.get_or_insert_with(|| error.clone());
        }
    }
}
