//! TLS and SASL, over real sockets.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use streamdsl::io::kafka::{KafkaTopic, KafkaTopics, OAuthToken};
use streamdsl::prelude::*;
use streamdsl_test_broker::Sasl;
use streamdsl_test_broker::certificates::Authority;

use crate::cluster::{Cluster, Topic, assert_says, eventually, obstacle};
use crate::outages::{finish, follow};
use crate::source::read;

/// A source and a sink of one topic, with the same settings.
struct Clients(KafkaTopics, KafkaTopic);

impl Clients {
    fn new(topic: &Topic<'_>, properties: &[(&str, &str)]) -> Self {
        let new = Self(topic.source().until_end(), topic.sink());
        properties.iter().fold(new, |Self(topics, sink), &(name, value)| {
            Self(topics.property(name, value), sink.property(name, value))
        })
    }

    fn with_tokens(
        self,
        token: impl Fn() -> Result<OAuthToken, BoxError> + Clone + Send + Sync + 'static,
    ) -> Self {
        let timeout = Duration::from_secs(3);
        let (topics, sink) = (self.0.connect_timeout(timeout), self.1.connect_timeout(timeout));
        Self(topics.oauth_token(token.clone()), sink.oauth_token(token))
    }

    /// Writes exactly once, which takes a producer and an admin client. Then reads the rows back.
    #[track_caller]
    fn assert_work(self) {
        let state = tempfile::tempdir().unwrap();
        let job = stream!({
            source(replayable(1..=3)).sink(self.1.exactly_once("id").text());
        });
        job.checkpoint_dir(state.path()).run().unwrap();
        let (rows, outcome) = read(self.0.text());
        outcome.unwrap();
        assert_eq!(rows, ["1", "2", "3"]);
    }

    /// Both are refused in these words. No secret in these tests lacks the word "sesame".
    #[track_caller]
    fn assert_refused(self, parts: &[&str]) {
        let job = stream!({
            source([1]).sink(self.1.text());
        });
        let writing = job.spawn();
        for outcome in [read(self.0.text()).1, writing.and_then(|job| job.wait())] {
            let error = assert_says(outcome, parts);
            assert!(!error.contains("sesame") && !error.contains("PRIVATE"), "{error}");
        }
    }
}

/// Has the broker use TLS with a certificate for `host`, and gives its authority's.
fn require_tls(cluster: &Cluster, host: &str, clients: Option<&Authority>) -> String {
    let authority = Authority::new("the brokers' authority");
    cluster.broker().require_tls(authority.issue(host).acceptor(clients));
    authority.pem()
}

const TLS: (&str, &str) = ("security.protocol", "ssl");
const BAD_CERTIFICATE: [&str; 3] = ["by TLS", "certificate verify failed", "`ssl.ca.location`"];

#[test]
fn a_private_authority_is_trusted_only_when_it_is_named() {
    let (cluster, file) = (Cluster::own(), tempfile::NamedTempFile::new().unwrap());
    let topic = cluster.topic(1);
    std::fs::write(&file, require_tls(&cluster, "127.0.0.1", None)).unwrap();
    Clients::new(&topic, &[TLS]).assert_refused(&BAD_CERTIFICATE);
    Clients::new(&topic, &[TLS, ("ssl.ca.location", file.path().to_str().unwrap())]).assert_work();
}

#[test]
fn a_certificate_for_another_host_is_refused() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    let trusted = ("ssl.ca.pem", &*require_tls(&cluster, "kafka.invalid", None));
    Clients::new(&topic, &[TLS, trusted]).assert_refused(&BAD_CERTIFICATE);
    // The name was all that was wrong with it.
    let any_name = ("ssl.endpoint.identification.algorithm", "none");
    Clients::new(&topic, &[TLS, trusted, any_name]).assert_work();
}

#[test]
fn a_broker_can_ask_for_a_client_certificate() {
    let (cluster, clients) = (Cluster::own(), Authority::new("the clients' authority"));
    let topic = cluster.topic(1);
    let trusted = ("ssl.ca.pem", &*require_tls(&cluster, "127.0.0.1", Some(&clients)));
    let showing = |authority: &Authority| {
        let own = authority.issue("job");
        let (certificate, key) = (own.certificate_pem(), own.key_pem());
        Clients::new(
            &topic,
            &[TLS, trusted, ("ssl.certificate.pem", &certificate), ("ssl.key.pem", &key)],
        )
    };
    let remedy = ["by TLS", "`ssl.certificate.location`"];
    Clients::new(&topic, &[TLS, trusted]).assert_refused(&remedy);
    showing(&Authority::new("a stranger")).assert_refused(&remedy);
    showing(&clients).assert_work();
}

#[test]
fn passwords_work_over_tls() {
    for (mechanism, other) in [("PLAIN", "SCRAM-SHA-512"), ("SCRAM-SHA-512", "PLAIN")] {
        let cluster = Cluster::own();
        let topic = cluster.topic(1);
        let trusted = require_tls(&cluster, "127.0.0.1", None);
        match mechanism {
            "PLAIN" => cluster.broker().fake.require_sasl_plain("ada", "open sesame"),
            _ => cluster.broker().require_sasl(Sasl::Scram("ada", "open sesame")),
        }
        let login = |mechanism, password| {
            let properties = [
                ("security.protocol", "sasl_ssl"),
                ("ssl.ca.pem", &*trusted),
                ("sasl.mechanism", mechanism),
                ("sasl.username", "ada"),
                ("sasl.password", password),
            ];
            Clients::new(&topic, &properties)
        };
        login(mechanism, "close sesame").assert_refused(&["has refused the credentials"]);
        login(other, "open sesame").assert_refused(&["supported mechanisms", mechanism]);
        login(mechanism, "open sesame").assert_work();
    }
}

fn token(value: &str, life: Duration) -> OAuthToken {
    OAuthToken::new(value, SystemTime::now() + life)
}

const HOUR: Duration = Duration::from_secs(3600);
const SASL: (&str, &str) = ("security.protocol", "sasl_plaintext");

#[test]
fn a_token_and_its_extensions_reach_the_broker_from_one_call() {
    let (cluster, calls) = (Cluster::own(), Arc::new(AtomicU32::new(0)));
    let topic = cluster.topic(1);
    let trusted = require_tls(&cluster, "127.0.0.1", None);
    let is_good = |token: &str, extensions: &[&str]| token == "sesame" && extensions == ["pool=7"];
    cluster.broker().require_sasl(Sasl::OAuth(Box::new(is_good)));
    let counted = calls.clone();
    Clients::new(&topic, &[("security.protocol", "sasl_ssl"), ("ssl.ca.pem", &trusted)])
        .with_tokens(move || {
            counted.fetch_add(1, SeqCst);
            Ok(token("sesame", HOUR).extension("pool", "7"))
        })
        .assert_work();
    assert_eq!(calls.load(SeqCst), 2, "one for the source and one for the sink");
}

#[test]
fn a_bad_token_is_refused_and_shows_nowhere() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    cluster.broker().require_sasl(Sasl::OAuth(Box::new(|_, _| false)));
    let giving = |properties, token: OAuthToken| {
        assert!(!format!("{token:?}").contains("sesame"));
        Clients::new(&topic, properties).with_tokens(move || Ok(token.clone()))
    };
    // The broker quotes the token, and librdkafka cuts a long one short.
    for value in ["sesame".into(), "sesame".repeat(300)] {
        giving(&[SASL], token(&value, HOUR))
            .assert_refused(&["refused the credentials", "(hidden)"]);
    }
    giving(&[SASL], token("sesame\u{7}", HOUR)).assert_refused(&["printable ASCII"]);
    giving(&[], token("sesame", HOUR)).assert_refused(&["security.protocol=sasl_ssl"]);
    giving(&[SASL, ("sasl.mechanism", "PLAIN")], token("sesame", HOUR))
        .assert_refused(&["remove the Kafka property `sasl.mechanism`"]);
}

#[test]
fn a_function_that_gives_no_token_fails_the_start() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    let clients = || Clients::new(&topic, &[SASL]);
    clients()
        .with_tokens(|| Err("the vault is shut".into()))
        .assert_refused(&["cannot get a token", "the vault is shut"]);
    clients()
        .with_tokens(|| Ok(OAuthToken::new("sesame", SystemTime::UNIX_EPOCH)))
        .assert_refused(&["cannot get a token", "expired"]);
}

#[test]
fn tokens_are_renewed_and_a_failure_to_renew_is_outlasted() {
    let cluster = Cluster::own();
    let (topic, broker) = (cluster.topic(1), cluster.broker());
    topic.write(0, ["a"]);
    let (valid, is_failing) = (Arc::new(Mutex::new("first")), Arc::new(AtomicBool::new(false)));
    let accepted = valid.clone();
    broker.require_sasl(Sasl::OAuth(Box::new(move |token, _| token == *accepted.lock().unwrap())));
    let (issued, fails) = (valid.clone(), is_failing.clone());
    let job =
        follow(topic.source().property(SASL.0, SASL.1).oauth_token(
            move || match fails.load(SeqCst) {
                true => Err("the vault is shut".into()),
                false => Ok(token(&issued.lock().unwrap(), Duration::from_secs(1))),
            },
        ));

    is_failing.store(true, SeqCst);
    *valid.lock().unwrap() = "second";
    broker.set_down(true);
    broker.set_down(false);
    eventually("it is locked out", || job.is_finished() || obstacle(&job).is_some());
    is_failing.store(false, SeqCst);
    eventually("it is back", || job.is_finished() || obstacle(&job).is_none());
    finish(job, 1);
}
