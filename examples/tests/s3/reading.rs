//! Objects as sources.

use std::sync::atomic::Ordering::SeqCst;

use streamdsl::prelude::*;
use streamdsl_examples::LakeRow;

use crate::crew::{exits, signal};
use crate::proxy::Proxy;
use crate::rig::{HOT_ITEMS, Rig};
use crate::server::Server;
use crate::support::*;

fn copied(server: &Server, rig: &Rig) -> Vec<u32> {
    server.ship("out/", &rig.path(""));
    rows(csv(glob(rig.path("out/rolled/*").to_str().unwrap())))
}

#[test]
fn a_glob_has_more_than_a_thousand_objects_in_the_order_of_their_numbers() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    (0..1100).for_each(|n| server.put(&format!("in/day={}/{n}.csv", n / 400), format!("{n}\n")));
    for other in ["in/day=0/notes.txt", "in/day=0/.hidden.csv", "in/top.csv", "input/day=0/1.csv"] {
        server.put(other, "no number\n");
    }
    run(&rig, &server.address, "--input s3://test/in/*/*.csv --output s3://test/out", 0);
    assert!(copied(&server, &rig).into_iter().eq(0..1100));
}

#[test]
fn an_object_is_unpacked_and_decoded_as_a_file_is() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let packed = rig.path("packed.csv.gz");
    let job = stream!({
        source(0..3).sink(csv(&packed));
    });
    job.run().unwrap();
    server.put("in/1.csv.gz", rig.read("packed.csv.gz"));
    server.put("in/2.csv", "");
    server.put(
        "in/3%20a%2Bb%25.csv",
        Vec::from_iter("\u{feff}3\r\n4".encode_utf16().flat_map(u16::to_le_bytes)),
    );
    run(&rig, &server.address, "--input s3://test/in/* --output s3://test/out", 0);
    assert_eq!(copied(&server, &rig), [0, 1, 2, 3, 4]);

    server.put("in/4.csv", "5\nsix\n");
    says(
        &run(&rig, &server.address, "--input s3://test/in/* --output s3://test/other", 1),
        &["s3://test/in/4.csv, line 2"],
    );
}

#[test]
fn a_watch_reads_each_object_once_through_restarts_whatever_its_name() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let copied =
        || String::from_iter(server.keys("out/rolled/n").iter().map(|key| server.text(key)));
    for (names, last) in [(["m", "n"], 2), (["a", "z"], 4)] {
        server.put(&format!("in/{}", names[0]), lines_of(last - 2..last - 1));
        let mut job =
            spawn(&rig, &server.address, &format!("{COPY} --follow --checkpoint-every 50ms"));
        wait(&mut job, || copied() == lines_of(0..last - 1));
        server.put(&format!("in/{}", names[1]), lines_of(last - 1..last));
        server.delete(&format!("in/{}", names[0]));
        wait(&mut job, || copied() == lines_of(0..last));
        signal(&job, "TERM");
        exits(job, 143);
    }
}

#[test]
fn a_restore_refuses_an_object_that_has_been_replaced() {
    let (server, rig) = (Server::start(), Rig::new(BUCKET_JOB, ""));
    let flags = format!("{COPY} --follow --checkpoint-every 50ms");
    server.put("in/1.csv", "1\n");
    let mut job = spawn(&rig, &server.address, &flags);
    wait(&mut job, || server.get("out/rolled/n-000001.csv").is_some());
    signal(&job, "TERM");
    exits(job, 143);
    server.put("in/1.csv", "1\n2\n");
    says(&run(&rig, &server.address, &flags, 1), &["s3://test/in/1.csv"]);
}

#[test]
fn only_the_columns_of_the_row_type_are_fetched() {
    #[derive(Serialize, Deserialize)]
    struct Wide {
        user: u64,
        item: u64,
        category: u32,
        behavior: Text,
        time: Timestamp,
        page: String,
    }
    let (server, rig) = (Server::start(), Rig::new(HOT_ITEMS, ""));
    let wide = |user| {
        let page = std::iter::repeat_with(fastrand::alphanumeric).take(4000).collect();
        Wide {
            user,
            item: 7,
            category: 1,
            behavior: "pv".into(),
            time: Timestamp::from_secs(0),
            page,
        }
    };
    let path = rig.path("wide.parquet");
    let job = stream!({
        source((0..4000).map(wide)).sink(parquet(&path));
    });
    job.run().unwrap();
    assert_eq!(rows(parquet::<LakeRow>(&path)).len(), 4000);
    server.put("wide.parquet", rig.read("wide.parquet"));

    let proxy = Proxy::before(&server);
    run(&rig, &proxy.address, "--input s3://test/wide.parquet --output out", 0);
    assert!(rig.read("out").ends_with(b"3600000,7,4000\n"));
    assert!(proxy.bytes.load(SeqCst) < path.metadata().unwrap().len() / 10);
}
