//! Records that go to another process are read back as state is. Each process here is a thread.

use std::net::TcpListener;

use streamdsl::prelude::*;
use streamdsl::testing::TestSink;
use streamdsl::{Cluster, Error, JobHandle};

use crate::round_trips::cents;
use crate::support::assert_says;

#[derive(Clone, Serialize, Deserialize)]
struct Payment {
    shop: u32,
    #[serde(deserialize_with = "cents")]
    eur: i64,
}

fn run(job: impl Fn() -> Job<'static>) -> Result<(), Error> {
    let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let hosts = free.map(|listener| listener.local_addr().unwrap().to_string());
    let processes = [0, 1].map(|process| {
        let cluster = Cluster::new(&hosts, process).secret("the secret of a test");
        job()
            .cluster(cluster)
            .threads(1)
            .batch_size(16)
            .pin(false)
            .spawn()
            .unwrap()
    });
    processes
        .map(JobHandle::wait)
        .into_iter()
        .try_for_each(|report| report.map(drop))
}

#[test]
fn a_record_or_a_row_that_would_arrive_changed_stops_the_job() {
    let rows = TestSink::new();
    let records = |eur: i64| {
        stream!({
            source(0..100u32)
                .map(move |shop| Payment { shop, eur })
                .key_by(shop)
                .max(eur)
                .map(|p| p.eur)
                .sink(rows.clone());
        })
    };
    let results = |eur: i64| {
        stream!({
            source(0..100u32)
                .key_by(|shop| *shop)
                .count_window(1)
                .apply(move |&shop, _, _| Payment { shop, eur })
                .map(|p| p.eur)
                .key_by(|_| ())
                .max(|eur| eur)
                .sink(rows.clone());
        })
    };
    for job in [&records as &dyn Fn(i64) -> Job<'static>, &results] {
        run(|| job(0)).unwrap();
        assert_eq!(rows.take(), [0; 100]);
        let error = run(|| job(500)).unwrap_err();
        assert_says(
            &error,
            "cannot send a record to another process: `Payment` would not come back",
        );
        assert!(rows.take().iter().all(|&eur| eur == 500));
    }
}
