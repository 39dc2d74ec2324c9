//! The registry's client: outages, credentials and TLS.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::sync_channel;

use streamdsl::Error;
use streamdsl::io::kafka::Registry;
use streamdsl::prelude::*;
use streamdsl_test_registry::{Fault, TestRegistry};

use super::{CLICK, Click, click, framed, read, says, send, values, write};
use crate::cluster::{Cluster, PATIENCE, Topic, eventually, obstacle};

/// A topic with one click, whose schema the registry has.
fn one_click<'c>(cluster: &'c Cluster, registry: &TestRegistry) -> Topic<'c> {
    let topic = cluster.topic(1);
    send(&topic, &[framed(registry.add("s", CLICK), &[2])]);
    topic
}

fn clicks(topic: &Topic<'_>, registry: impl Into<Registry>) -> Result<Vec<Click>, Error> {
    read(
        topic
            .source()
            .until_end()
            .registry(registry)
            .skip_bad_records()
            .avro(),
    )
}

#[test]
fn through_an_outage_a_source_waits_says_so_and_loses_nothing() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let (topic, (sender, rows)) = (one_click(&cluster, &registry), sync_channel(9));
    registry.set_fault(Some(Fault::Status(503)));
    let input = topic
        .source()
        .registry(&registry.url)
        .skip_bad_records()
        .avro::<Click>();
    let job = stream!({
        source(input).sink(sender);
    })
    .pin(false)
    .spawn()
    .unwrap();
    for (fault, why) in [
        (Fault::Status(503), "503"),
        (Fault::Closes, "does not answer"),
        (Fault::Status(429), "429"),
        (Fault::Status(404), "404"),
        (Fault::Status(200), "something else"),
    ] {
        registry.set_fault(Some(fault));
        let is_told = |said: String| said.contains(why) && said.contains(&registry.url);
        eventually("the status has the cause", || obstacle(&job).is_some_and(is_told));
    }
    send(&topic, &[framed(1, &[2])]);
    eventually("the lag grows", || job.status().operators[0].partitions[0].lag == Some(2));
    registry.set_fault(None);
    assert_eq!([(); 2].map(|()| rows.recv_timeout(PATIENCE)), [Ok(click(1)), Ok(click(1))]);
    eventually("the status is clear", || obstacle(&job).is_none());

    // A schema that is known needs no registry.
    registry.set_fault(Some(Fault::Closes));
    send(&topic, &[framed(1, &[4])]);
    assert_eq!(rows.recv_timeout(PATIENCE), Ok(click(2)));
    job.stop();
    assert_eq!(job.wait().unwrap().bad_records, 0);
}

#[test]
fn a_job_that_is_stopped_in_an_outage_goes_on_where_it_was() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let (topic, directory) = (one_click(&cluster, &registry), tempfile::tempdir().unwrap());
    let output = directory.path().join("out.csv");
    let job = || {
        let input = topic.source().until_end().registry(&registry.url).avro::<Click>();
        let job = stream!({
            source(input).sink(csv(output.clone()));
        });
        job.checkpoint_dir(directory.path().join("state")).pin(false)
    };
    registry.set_fault(Some(Fault::Hangs));
    let waiting = job().spawn().unwrap();
    let has_asked = || registry.requests().iter().any(|line| line.ends_with("/1"));
    eventually("it has asked", || has_asked() || waiting.is_finished());
    waiting.stop();
    assert!(waiting.wait().unwrap().stopped);
    registry.set_fault(None);
    assert!(job().run().unwrap().resumed);
    assert_eq!(std::fs::read_to_string(&output).unwrap(), "1,\n");
}

#[test]
fn a_sink_waits_for_the_registry_and_can_be_stopped_meanwhile() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.topic(1);
    let start = |fault, posts: usize| {
        registry.set_fault(Some(fault));
        let output = topic.sink().registry(&registry.url).avro();
        let job = stream!({
            source([click(1)]).sink(output);
        })
        .pin(false)
        .spawn()
        .unwrap();
        let made = || {
            registry
                .requests()
                .iter()
                .filter(|line| line.starts_with("POST"))
                .count()
        };
        eventually("it has asked", || made() >= posts);
        job
    };
    let job = start(Fault::Hangs, 1);
    job.stop();
    assert!(job.wait().unwrap().stopped && values(&topic).is_empty());

    let job = start(Fault::Status(500), 4);
    registry.set_fault(None);
    job.wait().unwrap();
    assert_eq!(values(&topic), [framed(1, &[2, 0])]);
}

#[test]
fn the_next_url_is_tried_while_one_is_down() {
    let (cluster, down, up) = (Cluster::any(), TestRegistry::start(), TestRegistry::start());
    down.set_fault(Some(Fault::Closes));
    let topic = one_click(&cluster, &up);
    assert_eq!(clicks(&topic, format!("{}, {}/", down.url, up.url)).unwrap(), [click(1)]);
}

#[test]
fn basic_credentials_are_sent_and_never_shown() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = one_click(&cluster, &registry);
    // This is `key:s3/cr@t` in base64.
    registry.require("Basic a2V5OnMzL2NyQHQ=");
    let with_login = |login| registry.url.replace("://", &format!("://{login}@"));
    let given = Registry::new(&registry.url).basic_auth("key", "s3/cr@t");
    for right in [given, with_login("key:s3/cr@t").into(), with_login("key:s3%2Fcr%40t").into()] {
        assert_eq!(clicks(&topic, right).unwrap(), [click(1)]);
    }
    let wrong = || Registry::new(with_login("key:hunter2"));
    let errors = [
        says(clicks(&topic, wrong()), &["401", "`basic_auth`", &registry.url]),
        says(write(&[click(1)], topic.sink().registry(wrong()).avro()), &["401"]),
        says(clicks(&topic, "key:hunter2@127.0.0.1"), &["must start with `http://`"]),
        says(clicks(&topic, "http://key:hunter2"), &["URL is not valid"]),
        format!("{:?}", wrong()),
    ];
    assert!(!errors.concat().contains("hunter2"), "{errors:?}");
}

#[test]
fn a_token_is_asked_for_anew_and_its_failure_is_an_outage() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = one_click(&cluster, &registry);
    registry.require("Bearer fresh");
    let token = || match CALLS.fetch_add(1, SeqCst) {
        ..3 => Err("the issuer is down".into()),
        _ => Ok("fresh\n".into()),
    };
    assert_eq!(
        clicks(&topic, Registry::new(&registry.url).bearer_auth(token)).unwrap(),
        [click(1)]
    );
    let broken = Registry::new(&registry.url).bearer_auth(|| Ok("a\r\nX-Other: b".into()));
    says(clicks(&topic, broken), &["a token of several lines"]);
}

#[test]
fn a_refusal_stops_the_job_and_is_no_bad_record() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = one_click(&cluster, &registry);
    says(clicks(&topic, format!("{}/api", registry.url)), &["404", "check its URL"]);
    registry.set_fault(Some(Fault::Status(302)));
    says(clicks(&topic, &registry.url), &["302", "check its URL"]);
    registry.set_fault(Some(Fault::Status(403)));
    says(clicks(&topic, &registry.url), &["cannot fetch schema id 1", "403"]);
    says(
        write(&[click(1)], topic.sink().registry(&registry.url).avro()),
        &["403", "`look_up_only()`"],
    );
    says(read(topic.source().framed_keys().text()), &["`framed_keys` needs a `registry`"]);
}

#[cfg(feature = "kafka-tls")]
#[test]
fn tls_checks_the_authority_the_host_and_the_client() {
    use streamdsl_test_broker::certificates::Authority;

    let (cluster, authority, folder) =
        (Cluster::any(), Authority::new("ours"), tempfile::tempdir().unwrap());
    let file = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let start = |host, clients| {
        let acceptor = authority.issue(host).acceptor(clients);
        TestRegistry::start_behind("https", move |socket| {
            let mut same = socket.try_clone().ok()?;
            // Closing with a request unread would reset the connection, and lose the alert that says why.
            acceptor
                .accept(socket)
                .map_err(|_| std::io::copy(&mut same, &mut std::io::sink()))
                .ok()
        })
    };
    let trusting =
        |server: &TestRegistry| Registry::new(&server.url).ca_file(file("ca", authority.pem()));

    let server = start("127.0.0.1", None);
    let topic = one_click(&cluster, &server);
    assert_eq!(clicks(&topic, trusting(&server)).unwrap(), [click(1)]);
    says(clicks(&topic, &server.url), &["certificate verify failed", "`ca_file`"]);
    says(clicks(&topic, trusting(&start("elsewhere.test", None))), &["mismatch"]);
    says(clicks(&topic, trusting(&TestRegistry::start())), &["an `http` URL would not use"]);
    says(
        clicks(&topic, trusting(&server).ca_file(file("empty", String::new()))),
        &["no certificate"],
    );

    let (server, client) = (start("127.0.0.1", Some(&authority)), authority.issue("client"));
    server.add("s", CLICK);
    let (certificate, key) = (file("own", client.certificate_pem()), file("key", client.key_pem()));
    assert_eq!(
        clicks(&topic, trusting(&server).client_certificate(certificate, key)).unwrap(),
        [click(1)]
    );
    says(clicks(&topic, trusting(&server)), &["certificate required", "`client_certificate`"]);
}
