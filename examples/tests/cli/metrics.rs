//! `--metrics`, on loopback ports that the system picks.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use crate::example::{Example, HOT_ITEMS};
use crate::live::{Live, PATIENCE, eventually, job};

fn serving(id: &str) -> (Live, SocketAddr) {
    let live = Live::start(job("minutes", "--metrics 0 --drop-late").env("ID", id));
    let line = live.stderr.find("metrics are at http://");
    let address: SocketAddr = line.split('/').nth(2).unwrap().parse().unwrap();
    assert!(address.ip().is_loopback(), "{line}");
    (live, address)
}

fn ask(address: SocketAddr, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn get(address: SocketAddr, path: &str) -> String {
    ask(address, &format!("GET {path} HTTP/1.1\r\nHost: job\r\nConnection: close\r\n\r\n"))
}

#[test]
fn the_figures_are_served_with_their_labels_escaped() {
    let (mut live, address) = serving("a\"} 1\nb\\");
    live.send("a,1\na,61\nb,62\na,2\n");
    let window = r#"{number="4",operator="apply",id="a\"} 1\nb\\"}"#;
    let expected = [
        "# TYPE streamdsl_records_in_total counter".into(),
        "streamdsl_records_in_total 4".into(),
        "streamdsl_records_out_total 1".into(),
        "streamdsl_late_records_total 1".into(),
        "streamdsl_late_dropped_records_total 1".into(),
        "streamdsl_bad_records_total 0".into(),
        "streamdsl_lookup_misses_total 0".into(),
        "# TYPE streamdsl_operator_keys gauge".into(),
        format!("streamdsl_operator_keys{window} 2"),
        format!("streamdsl_operator_records_in_total{window} 4"),
        format!("streamdsl_operator_watermark_seconds{window} 61.999"),
        format!("streamdsl_operator_next_firing_seconds{window} 119.999"),
    ];
    let has_all = |page: &String| expected.iter().all(|line| page.lines().any(|own| own == line));
    let page = eventually(|| Some(get(address, "/metrics")).filter(has_all));
    assert!(page.contains("Content-Type: text/plain; version=0.0.4"), "{page}");

    let manual = include_str!("../../../docs/running.md");
    for name in page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert!(manual.contains(&format!("`{name}`")), "the manual lacks {name}");
    }
    live.end_input();
    assert_eq!(live.wait().code(), Some(0));
}

#[test]
fn there_is_a_health_check_and_no_other_page() {
    let (_live, address) = serving("minutes");
    let health = get(address, "/health?from=probe");
    assert!(health.starts_with("HTTP/1.1 200") && health.ends_with("\r\n\r\nok\n"), "{health}");
    let head = ask(address, "HEAD /health HTTP/1.0\r\n\r\n");
    assert!(head.contains(" 200 ") && head.ends_with("\r\n\r\n"), "{head}");
    assert!(get(address, "/").starts_with("HTTP/1.1 404"));
}

#[test]
fn a_bad_request_harms_neither_the_job_nor_other_clients() {
    let (mut live, address) = serving("minutes");
    let _silent = TcpStream::connect(address).unwrap();
    let post = "POST /metrics HTTP/1.1\r\nContent-Length: 1000000000000000\r\n\r\n";
    assert!(ask(address, post).starts_with("HTTP/1.1 405"));
    assert!(ask(address, "nonsense\r\n\r\n").starts_with("HTTP/1.1 400"));
    assert!(get(address, "/health").starts_with("HTTP/1.1 200"));
    live.end_input();
    assert_eq!(live.wait().code(), Some(0));
}

#[test]
fn a_port_in_use_is_an_error_before_the_output_is_touched() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let example = Example::new(HOT_ITEMS, "kept");
    let finished = example.run(&format!("--output in.csv --metrics {address}"));
    finished.assert_says(1, &[&format!("cannot serve metrics on {address}")]);
    assert_eq!(example.read("in.csv"), "kept");
    example.run("--metrics 65536").assert_says(2, &["expected a port"]);
}

#[test]
fn a_job_whose_checkpoint_is_overdue_is_unhealthy() {
    let state = tempfile::tempdir().unwrap();
    let live = Live::start(
        job("blocked", "--metrics 0 --checkpoint-every 100ms --checkpoint-dir").arg(state.path()),
    );
    let address = live
        .stderr
        .find("metrics are at")
        .split('/')
        .nth(2)
        .unwrap()
        .parse()
        .unwrap();
    assert!(get(address, "/health").starts_with("HTTP/1.1 200"));
    live.stderr.find("is overdue");
    let health = get(address, "/health");
    assert!(health.starts_with("HTTP/1.1 503") && health.contains("is overdue"), "{health}");
    assert!(health.contains("`for_each` at"), "{health}");
    let page = get(address, "/metrics");
    for name in ["age", "pending"].map(|name| format!("streamdsl_checkpoint_{name}_seconds ")) {
        let value = page.lines().find_map(|line| line.strip_prefix(&name)).unwrap();
        assert!(value.parse::<f64>().unwrap() >= 10.0, "{page}");
    }
}
