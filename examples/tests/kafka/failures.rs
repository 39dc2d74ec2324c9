//! Brokers that are missing, refuse, or go away.

use std::time::{Duration, Instant};

use streamdsl::io::kafka::KafkaTopics;
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;

use crate::cluster::{Cluster, PATIENCE, assert_says, eventually, unique};
use crate::source::read;

pub fn refusal(topics: KafkaTopics) -> String {
    let started = Instant::now();
    let error = read(topics.text()).1.unwrap_err();
    assert!(started.elapsed() < PATIENCE);
    error.to_string()
}

#[test]
fn an_unreachable_broker_is_named() {
    let cluster = Cluster::own();
    cluster.broker().set_down(true);
    let (address, timeout) = (&cluster.address, Duration::from_millis(600));
    let expected = format!("cannot reach Kafka at {address} within 600ms: ");
    let error = refusal(kafka_source(address, ["any"]).connect_timeout(timeout));
    assert!(error.starts_with(&expected), "{error}");
    let job = stream!({
        source([1]).sink(kafka_sink(address, "any").connect_timeout(timeout).text());
    });
    let error = job.run().unwrap_err().to_string();
    assert!(error.starts_with(&expected), "{error}");
}

#[test]
fn an_unknown_topic_is_named() {
    let (cluster, name) = (Cluster::any(), unique());
    let expected = format!("Kafka at {} has no topic {name:?}", cluster.address);
    assert_eq!(refusal(cluster.source([&name])), expected);
    let job = stream!({
        source([1]).sink(cluster.sink(&name).text());
    });
    assert_eq!(job.run().unwrap_err().to_string(), expected);
}

#[test]
fn a_password_works_from_a_file_and_shows_nowhere() {
    let cluster = Cluster::own();
    let (topic, directory) = (cluster.topic(1), tempfile::tempdir().unwrap());
    topic.write(0, ["a"]);
    cluster.broker().fake.require_sasl_plain("ada", "open=sesame");
    let file = directory.path().join("client.properties");
    std::fs::write(&file, "# For tests\r\nsecurity.protocol = sasl_plaintext\r\n\r\nsasl.mechanism=PLAIN\nsasl.username=ada\nsasl.password=open=sesame\n").unwrap();
    let topics = || topic.source().until_end().properties_file(&file);

    let (out, checkpoints) = (TestSink::new(), directory.path().join("checkpoints"));
    let job = stream!({
        source(topics().text()).sink(out.clone());
    });
    assert!(!job.explain().unwrap().to_string().contains("sesame"));
    job.checkpoint_dir(&checkpoints).run().unwrap();
    assert_eq!(out.take(), ["a"]);
    for entry in std::fs::read_dir(checkpoints).unwrap() {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(entry.unwrap().path()).unwrap())
                .contains("sesame")
        );
    }

    let error = refusal(topics().property("sasl.password", "barley"));
    assert!(error.contains("has refused the credentials") && !error.contains("barley"), "{error}");
    for name in ["security.protocol", "sasl.pasword"] {
        let error = refusal(topics().property(name, "barley"));
        assert!(
            error.contains(&format!("cannot set the Kafka property {name:?}"))
                && !error.contains("barley"),
            "{error}"
        );
    }
    std::fs::write(&file, "a=b\nsasl.password sesame=\n").unwrap();
    assert_eq!(refusal(topics()), format!("{}, line 2: expected name=value", file.display()));
}

#[test]
fn credentials_and_certificates_that_the_protocol_would_not_use_are_refused() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    let unused = [
        (None, "sasl.password"),
        (None, "sasl.mechanism"),
        (None, "enable.sasl.oauthbearer.unsecure.jwt"),
        (None, "ssl.ca.location"),
        (Some("plaintext"), "sasl.username"),
        (Some("PLAINTEXT"), "ssl.key.password"),
        (Some("ssl"), "sasl.password"),
        (Some("SSL"), "sasl.jaas.config"),
        (Some("sasl_plaintext"), "ssl.ca.location"),
        (Some("SASL_PLAINTEXT"), "enable.ssl.certificate.verification"),
    ];
    for (protocol, name) in unused {
        let (mut topics, mut sink) = (topic.source().until_end(), topic.sink());
        let protocol = protocol.map(|protocol| ("security.protocol", protocol));
        for (name, value) in protocol.into_iter().chain([(name, "sesame")]) {
            (topics, sink) = (topics.property(name, value), sink.property(name, value));
        }
        let job = stream!({
            source([1]).sink(sink.text());
        });
        for error in [refusal(topics), job.run().unwrap_err().to_string()] {
            assert!(error.contains(&format!("{name:?} would not be used")), "{error}");
            assert!(error.contains("security.protocol=") && !error.contains("sesame"), "{error}");
        }
    }
    assert!(topic.values().is_empty());
}

#[test]
fn offsets_that_the_brokers_no_longer_have_are_refused() {
    let cluster = Cluster::own();
    let (topic, directory) = (cluster.topic(1), tempfile::tempdir().unwrap());
    let job = || {
        let job = stream!({
            source(topic.source().text()).sink(TestSink::new());
        });
        job.checkpoint_dir(directory.path())
    };
    topic.write(0, 0..3);
    let running = job().spawn().unwrap();
    eventually("it has read", || running.status().report.records_out == 3);
    running.stop();
    running.wait().unwrap();

    topic.write(0, 3..9);
    let fake = &cluster.broker().fake;
    fake.with_state(|state| {
        state.topics.get_mut(&topic.name).unwrap().partitions[0].log_start_offset = 5
    });
    let error = job().run().unwrap_err().to_string();
    assert!(
        error.contains(
            "is to go on at offset 3, and runs from 5 to 9: the messages between have expired"
        ),
        "{error}"
    );

    assert!(fake.delete_topic(&topic.name) && fake.create_topic(&topic.name, 1));
    let error = job().run().unwrap_err().to_string();
    assert!(
        error.contains("the topic has been replaced") && error.contains("--accept-change"),
        "{error}"
    );
}

#[test]
fn a_broker_that_goes_away_and_returns_loses_nothing() {
    let cluster = Cluster::own();
    let (input, plain, exact) = (cluster.topic(1), cluster.topic(1), cluster.topic(1));
    let directory = tempfile::tempdir().unwrap();
    input.write(0, 0..3000);
    let job = stream!({
        let numbers = source(input.source().csv::<u32>())
            .inspect(|_| std::thread::sleep(Duration::from_micros(300)));
        numbers.sink(plain.sink().text());
        numbers.sink(exact.sink().exactly_once("id").text());
    });
    let job = job
        .batch_size(50)
        .checkpoint_dir(directory.path())
        .checkpoint_every(Duration::from_millis(50))
        .spawn()
        .unwrap();
    eventually("it is under way", || job.status().report.records_in >= 500);
    cluster.broker().set_down(true);
    std::thread::sleep(Duration::from_millis(1500));
    cluster.broker().set_down(false);
    input.write(0, 3000..4000);
    eventually("it has read all", || job.is_finished() || job.status().report.records_in == 4000);
    job.stop();
    job.wait().unwrap();
    let expected = Vec::from_iter((0..4000).map(|n: u32| n.to_string()));
    assert!(plain.values() == expected && exact.values() == expected);
}

/// The `rdkafka` crate applies properties in a random order, so one try would prove little.
#[test]
fn a_property_has_the_same_effect_under_each_of_its_names() {
    let (cluster, other) = (Cluster::own(), Cluster::own());
    let topic = cluster.topic(1);
    topic.write(0, ["a"]);
    for _ in 0..10 {
        let topics = topic
            .source()
            .until_end()
            .property("metadata.broker.list", &other.address);
        assert_eq!(read(topics.text()).0, ["a"]);
        for name in ["delivery.timeout.ms", "topic.message.timeout.ms"] {
            let sink = topic.sink().property("queue.buffering.max.ms", "0");
            let job = stream!({
                source([1]).sink(sink.property("linger.ms", "9").property(name, "8").text());
            });
            assert_says(job.run(), &["`message.timeout.ms` must be greater than `linger.ms`"]);
        }
    }
}

#[test]
fn mechanisms_that_cannot_work_are_refused_with_the_remedy() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    let oauth = ("sasl.mechanism", "OAUTHBEARER");
    let cases: [(&[_], _); 6] = [
        (&[], ["Kerberos", "`sasl.mechanism`"]),
        (&[("sasl.mechanisms", "GSSAPI")], ["Kerberos", "`sasl.mechanism`"]),
        (&[("sasl.mechanism", "AWS_MSK_IAM")], ["IAM", "`oauth_token`"]),
        (&[oauth], ["OAUTHBEARER", "`oauth_token`"]),
        (&[oauth, ("sasl.oauthbearer.method", "OIDC")], ["OIDC", "`oauth_token`"]),
        (&[oauth, ("sasl.oauthbearer.client.secret", "sesame")], ["OIDC", "`oauth_token`"]),
    ];
    for (properties, parts) in &cases {
        let (mut topics, mut sink) = (topic.source().until_end(), topic.sink());
        for &(name, value) in [("security.protocol", "sasl_plaintext")].iter().chain(*properties) {
            (topics, sink) = (topics.property(name, value), sink.property(name, value));
        }
        let job = stream!({
            source([1]).sink(sink.text());
        });
        for outcome in [read(topics.text()).1, job.run()] {
            assert!(!assert_says(outcome, parts).contains("sesame"));
        }
    }
}
