//! What a release has stored in a bucket still opens.
//!
//! The fixture is never written again. It has the objects of `BUCKET_JOB`, which was stopped within its input of 3,000 numbers.
#![cfg(feature = "avro")]

use std::fs;
use std::path::Path;

use crate::rig::Rig;
use crate::server::Server;
use crate::support::*;

const FIXTURE: &str = "tests/s3/fixtures/v2";

fn upload(server: &Server, path: &Path) {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .for_each(|entry| upload(server, &entry.unwrap().path()));
    }
    let key = path.strip_prefix(FIXTURE).unwrap().to_str().unwrap();
    server.put(key, fs::read(path).unwrap());
}

#[test]
fn the_checkpoint_and_the_drafts_of_version_2_go_on() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    upload(&server, FIXTURE.as_ref());
    put_numbers(&server, 3000);
    says(&run(&rig, &server.address, COPY, 0), &["1152 records in"]);
    check_copies(&server, &rig.path(""), 3000);
}
