//! Mistakes in the settings and the URLs, which are named at the start and show no secret.

use std::sync::atomic::Ordering::SeqCst;

use crate::crew::exits;
use crate::proxy::Proxy;
use crate::rig::{HOT_ITEMS, Rig, clicks};
use crate::server::Server;
use crate::support::*;

const USES: [&str; 3] = [
    "--input s3://test/in.csv --output out",
    "--input in.csv --output s3://test/out.csv",
    "--input in.csv --output out --checkpoint-dir s3://test/state",
];

#[test]
fn wrong_settings_are_named_wherever_the_url_stands() {
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, &clicks(10)));
    server.put("in.csv", clicks(10));
    for flags in USES {
        for (variable, value, words) in [
            ("AWS_ACCESS_KEY_ID", "nobody", "check AWS_ACCESS_KEY_ID"),
            ("AWS_SECRET_ACCESS_KEY", "hush-hush", "check AWS_SECRET_ACCESS_KEY"),
            ("AWS_SESSION_TOKEN", "hush-hush", "check AWS_SESSION_TOKEN"),
            ("AWS_SECRET_ACCESS_KEY", "", "AWS_SECRET_ACCESS_KEY is not"),
            ("AWS_ALLOW_HTTP", "", "is not encrypted"),
            ("AWS_ENDPOINT_URL", "http://me:hush-hush@127.0.0.1:1", "must not have a user"),
        ] {
            let mut command = rig.command(flags);
            let said = exits(
                aim(&mut command, &server.address)
                    .env(variable, value)
                    .spawn()
                    .unwrap(),
                1,
            );
            says(&said, &[words]);
            assert!(!said.contains("hush") && !said.contains("testsecret"), "{said}");
        }
        let said = run(&rig, &server.address, &flags.replace("//test", "//other"), 1);
        says(&said, &["s3://other/", "the bucket does not exist"]);
        assert!(!rig.path("out").exists());
    }
}

#[test]
fn a_role_is_not_asked_for_unless_the_user_has_said_so() {
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, ""));
    let metadata = Proxy::before(&server);
    let mut command = rig.command(USES[0]);
    aim(&mut command, &server.address)
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY")
        .env_remove("AWS_EC2_METADATA_DISABLED")
        .env("AWS_METADATA_ENDPOINT", format!("http://{}", metadata.address));
    says(&exits(command.spawn().unwrap(), 1), &["no credentials", "STREAMDSL_USE_CLOUD_ROLE=true"]);

    server.put("in.csv", "1,7,1,pv,0\n");
    exits(command.env("AWS_SKIP_SIGNATURE", "true").spawn().unwrap(), 0);
    assert_eq!(metadata.requests.load(SeqCst), 0);
}

#[test]
fn a_url_that_cannot_be_used_makes_no_local_folder() {
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, &clicks(10)));
    for flags in USES {
        for (start, words) in [
            ("gs://test", "gs://"),
            ("s3://me:hush@test", "AWS_"),
            ("s3:/test", "two slashes"),
            ("s3://test/a/", "`//`"),
        ] {
            let code = if flags.contains("--checkpoint-dir") { 2 } else { 1 };
            let said = run(&rig, &server.address, &flags.replace("s3://test", start), code);
            says(&said, &[words]);
            assert!(!said.contains("hush"), "{said}");
        }
    }
    says(&run(&rig, &server.address, USES[0], 1), &["s3://test/in.csv"]);
    assert_eq!(std::fs::read_dir(rig.path("")).unwrap().count(), 1);
}

#[test]
fn an_object_stays_as_it_was_if_the_job_fails() {
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, "1,7,1,pv,0\n2,7,1,pv,9000\nbad\n"));
    server.put("out.csv", "yesterday's rows\n");
    says(&run(&rig, &server.address, USES[1], 1), &["line 3"]);
    assert_eq!(
        (server.keys(""), server.text("out.csv")),
        (vec!["out.csv".into()], "yesterday's rows\n".into())
    );
    says(
        &run(&rig, &server.address, "--input s3://test/out.csv --output s3://test/out.csv", 1),
        &["out.csv", "would read it"],
    );
}

#[test]
fn a_job_does_not_add_to_the_parts_of_another() {
    let (server, rig) = (Server::start(), Rig::new(TO_LAKE, &clicks(10)));
    let flags = "--input in.csv --output s3://test/lake/";
    run(&rig, &server.address, flags, 0);
    let keys = server.keys("");
    says(&run(&rig, &server.address, flags, 1), &[&keys[0]]);
    let other = Rig::new(HOT_ITEMS, "");
    says(&run(&other, &server.address, "--output s3://test/lake", 1), &["it is a folder"]);
    assert_eq!(server.keys(""), keys);
}
