//! Files that are cut off, damaged, or made to exhaust a reader.

use fastrand::Rng;
use serde_json::Value;
use streamdsl::io::AvroCodec;
use streamdsl::prelude::*;

use crate::by_hand::{MARKER, block, bytes, decode, file, header, long, record};
use crate::support::{Folder, USUAL, refused, says, write};

const LONG: &str = r#""long""#;

/// Checks that the file is refused even if bad records are skipped, and gives the rows before the damage.
#[track_caller]
fn refusal(content: &[&[u8]], parts: &[&str]) -> Vec<i64> {
    let folder = Folder::new();
    let path = folder.file("in.avro", content.concat());
    refused(|| avro(&path).skip_bad_records(), parts)
}

#[test]
fn a_damaged_file_gives_its_whole_blocks_and_then_the_cause() {
    let start = file(LONG, &[long(1), long(2)]);
    let next = block(1, &long(3));
    assert_eq!(refusal(&[&start, &next[..5]], &["in.avro, record 3", "cut off"]), [1, 2]);
    assert_eq!(refusal(&[&start, &next[..3], &[0; 16]], &["record 3", "marker"]), [1, 2]);
    assert_eq!(refusal(&[&start, &block(1, &[0x80])], &["record 3", "damaged"]), [1, 2]);
    assert_eq!(refusal(&[&start, &block(1, &[6, 6])], &["1 bytes follow"]), [1, 2, 3]);
    refusal(&[], &["is empty"]);
    refusal(&[b"a,b\n1,2\n"], &["no Avro container file"]);
    refusal(&[&start[..20]], &["cut off"]);
    refusal(&[&header(LONG, "lzo")], &["codec \"lzo\" is unknown"]);
    refusal(&[&header("{", "null")], &["schema is not valid"]);
    refusal(&[&header(LONG, "snappy"), &block(1, b"\x01\x00\x02CRC!")], &["checksum"]);
}

#[test]
fn a_huge_claim_is_refused_without_being_believed() {
    let start = header(LONG, "null");
    refusal(&[&start, &long(1), &long(1 << 50), MARKER], &["claims 1125899906842624 bytes"]);
    refusal(&[&start, &block(1 << 50, &[0])], &["claims 1125899906842624 records"]);
    refusal(&[&start, &block(-1, &[0])], &["claims -1 records"]);
    refusal(
        &[&header(LONG, "snappy"), &block(1, b"\xff\xff\xff\xff\x0fCRC!")],
        &["max_block_size"],
    );

    let error = |schema: &str, value: &[u8]| decode::<Value>(schema, value).unwrap_err();
    says(error(r#""string""#, &long(i64::MAX)), &["claims 9223372036854775807 bytes"]);
    says(error(r#""bytes""#, &long(-3)), &["claims -3 bytes"]);
    says(error(LONG, &[0xff; 11]), &["more than 64 bits"]);
    says(error(r#"["null"]"#, &long(1)), &["no branch number 1"]);
    let nulls = r#"{"type":"array","items":"null"}"#;
    says(error(nulls, &long(1 << 60)), &["claims 1152921504606846976 items"]);
    says(error(nulls, &long(60_000).repeat(1000)), &["values of no bytes"]);
    let decimal = r#"{"type":"bytes","logicalType":"decimal","precision":9}"#;
    says(error(decimal, &bytes(vec![1; 100_000])), &["over 1000 digits"]);
}

#[test]
fn deep_and_exploding_values_are_refused() {
    let list = record(&[("next", r#"["null","R"]"#)]);
    let links = |count| [long(1).repeat(count), long(0)].concat();
    assert!(decode::<Value>(&list, &links(100)).is_ok());
    let error = decode::<Value>(&list, &links(100_000)).unwrap_err();
    says(&error, &["next.next", "more than 128 levels"]);
    assert!(error.len() < 400, "{error}");

    // Each record has two of the one before, so the last has 2^30 values in no bytes.
    let doubled =
        (0..30).fold(String::from(r#"{"type":"record","name":"R0","fields":[]}"#), |inner, n| {
            let fields = format!(r#"[{{"name":"a","type":{inner}}},{{"name":"b","type":"R{n}"}}]"#);
            format!(r#"{{"type":"record","name":"R{}","fields":{fields}}}"#, n + 1)
        });
    says(decode::<Value>(&doubled, &[]).unwrap_err(), &["values of no bytes"]);
}

#[test]
fn a_block_that_unpacks_beyond_the_limit_is_refused() {
    let folder = Folder::new();
    for codec in [AvroCodec::Deflate, AvroCodec::Snappy, AvroCodec::Zstandard, AvroCodec::Xz] {
        write(&["x".repeat(100_000)], avro(folder.path("out")).codec(codec), USUAL).unwrap();
        let limited = || avro::<String>(folder.path("out")).max_block_size(50_000);
        refused(limited, &["more than the `max_block_size` of 50000"]);
    }
}

#[test]
fn no_changed_byte_makes_a_source_panic() {
    let folder = Folder::new();
    let all =
        Vec::from_iter((0..9).map(|n| (Some(n), vec![n.to_string(); 2], Timestamp::from_secs(n))));
    let mut random = Rng::with_seed(1);
    for codec in [AvroCodec::Uncompressed, AvroCodec::Bzip2, AvroCodec::Xz] {
        write(&all, avro(folder.path("good")).codec(codec), USUAL).unwrap();
        let good = std::fs::read(folder.path("good")).unwrap();
        for _ in 0..150 {
            let mut changed = good.clone();
            changed[random.usize(..good.len())] = random.u8(..);
            let input = avro::<Value>(folder.file("changed", changed));
            if let Err(error) = USUAL.run(stream!({
                source(input).for_each(drop);
            })) {
                assert_ne!(error.kind(), streamdsl::ErrorKind::Panic, "{error}");
            }
        }
    }
}
