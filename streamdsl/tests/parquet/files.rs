//! Codecs, folders, partitions, parts and damage.

use std::fs;

use fastrand::Rng;
use streamdsl::io::ParquetCodec::{Brotli, Gzip, Lz4, Snappy, Uncompressed, Zstd};
use streamdsl::prelude::*;

use crate::stops::wait_until;
use crate::support::{Folder, Row, SETTINGS, USUAL, refused, row, rows, says, write};

pub fn many(count: u32) -> Vec<Row> {
    (0..count)
        .map(|n| row(&format!("row number {n}"), n.into()))
        .collect()
}

#[test]
fn every_codec_gives_the_rows_back() {
    let (folder, all) = (Folder::new(), many(2000));
    let path = folder.path("out.parquet");
    let sizes = [Uncompressed, Snappy, Zstd, Gzip, Lz4, Brotli].map(|codec| {
        write(&all, parquet(&path).codec(codec), USUAL).unwrap();
        assert_eq!(rows(|| parquet::<Row>(&path)), all, "{codec:?}");
        path.metadata().unwrap().len()
    });
    assert!(sizes[1..].iter().all(|&size| size < sizes[0] / 2), "{sizes:?}");
}

#[test]
fn a_file_has_the_same_bytes_in_every_setting_and_may_have_no_rows() {
    let folder = Folder::new();
    let path = folder.path("out.parquet");
    let files = SETTINGS.map(|setting| {
        write(&many(300), parquet(&path), setting).unwrap();
        fs::read(&path).unwrap()
    });
    assert!(files.iter().all(|file| *file == files[0]));
    write::<Row>(&[], parquet(&path), USUAL).unwrap();
    assert_eq!(rows(|| parquet::<Row>(&path)), []);
}

#[test]
fn the_rows_of_several_groups_keep_their_order() {
    let folder = Folder::new();
    let all = Vec::from_iter((0..3000).map(|n| row(&n.to_string().repeat(3000), n.into())));
    write(&all, parquet(folder.path("out.parquet")), USUAL).unwrap();
    assert!(rows(|| parquet::<Row>(folder.path("out.parquet"))) == all);
}

#[test]
fn a_folders_name_gives_a_field_and_other_programs_markers_are_left_out() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Placed {
        value: f64,
        shop: Option<String>,
        digit: u8,
        hour: Timestamp,
    }
    let (folder, shops) = (Folder::new(), [Some("a/b %"), None, Some("null"), Some("")]);
    let noon = Timestamp::from_secs(1_709_294_400);
    let sink = parquet::<Row>(folder.path("lake"))
        .partition_by("digit", |row| row.value as u8)
        .partition_by("shop", move |row| shops[row.value as usize])
        .partition_by_hour(move |_| noon);
    write(&many(4), sink, USUAL).unwrap();
    fs::create_dir(folder.path("lake/_temporary")).unwrap();
    for marker in
        ["lake/_SUCCESS", "lake/digit=1/.part.parquet.crc", "lake/_temporary/part.parquet"]
    {
        folder.file(marker, "not Parquet");
    }
    let placed = |digit: u8| Placed {
        value: digit.into(),
        shop: shops[usize::from(digit)].map(Into::into),
        digit,
        hour: noon,
    };
    assert_eq!(rows(|| parquet::<Placed>(folder.path("lake"))), [0, 1, 2, 3].map(placed));
    assert_eq!(
        rows(|| parquet::<Placed>(glob(folder.pattern("lake/digit=[12]/**/*.parquet")))),
        [1, 2].map(placed)
    );
}

#[test]
fn rows_that_alternate_among_many_partitions_give_each_one_part() {
    let folder = Folder::new();
    let sink = parquet::<u32>(folder.path("lake")).partition_by("rest", |n| n % 300);
    write(&Vec::from_iter(0..3000), sink, USUAL).unwrap();
    let expected = Vec::from_iter((0..300).flat_map(|rest| (rest..3000).step_by(300)));
    assert_eq!(rows(|| parquet::<u32>(folder.path("lake"))), expected);
    let partitions = fs::read_dir(folder.path("lake")).unwrap().flatten();
    assert!(
        partitions
            .map(|partition| fs::read_dir(partition.path()).unwrap().count())
            .eq([1; 300])
    );
}

#[test]
fn a_row_that_does_not_fit_stops_the_job_or_is_skipped() {
    let folder = Folder::new();
    let path = folder.path("in.parquet");
    write(&[1, 300, 3], parquet(&path), USUAL).unwrap();
    assert_eq!(refused(|| parquet::<u8>(&path), &["in.parquet, record 2: ", "300"]), [1]);
    assert_eq!(rows(|| parquet::<u8>(&path).skip_bad_records()), [1, 3]);
}

#[test]
fn a_file_that_is_not_whole_is_named() {
    let folder = Folder::new();
    let path = folder.path("in.parquet");
    write(&many(50), parquet(&path), USUAL).unwrap();
    let whole = fs::read(&path).unwrap();
    for bytes in
        [&[], &whole[..3], &whole[..whole.len() - 1], &whole[40..], b"name,value\na,1\nb,2\n"]
    {
        fs::write(&path, bytes).unwrap();
        refused(|| parquet::<Row>(&path).skip_bad_records(), &["in.parquet"]);
    }
    refused(|| parquet::<Row>(folder.path("other.parquet")), &["other.parquet"]);
    says(write(&many(1), parquet("-"), USUAL).unwrap_err(), &["needs a regular file"]);
}

/// Pages have no checksums, so a change may go unseen.
#[test]
fn a_changed_byte_gives_rows_or_an_error_that_names_the_file() {
    let (folder, mut random) = (Folder::new(), Rng::with_seed(1));
    let path = folder.path("in.parquet");
    let all = Vec::from_iter(
        (0..20_u8).map(|n| (n.to_string(), Some(vec![i32::from(n); usize::from(n % 3)]))),
    );
    write(&all, parquet(&path).codec(Uncompressed), USUAL).unwrap();
    let (whole, mut errors) = (fs::read(&path).unwrap(), 0);
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= random.u8(1..);
        fs::write(&path, bytes).unwrap();
        let job = stream!({
            source(parquet::<(String, Option<Vec<i32>>)>(&path)).for_each(drop);
        });
        if let Err(error) = USUAL.run(job) {
            says(error, &["in.parquet"]);
            errors += 1;
        }
    }
    assert!(errors > whole.len() / 4);
}

#[test]
fn a_watched_folder_waits_for_a_file_that_is_being_copied() {
    let (folder, all) = (Folder::new(), many(20));
    fs::create_dir(folder.path("in")).unwrap();
    write(&all[..10], parquet(folder.path("in/b.parquet")), USUAL).unwrap();
    write(&all[10..], parquet(folder.path("later.parquet")), USUAL).unwrap();
    let later = fs::read(folder.path("later.parquet")).unwrap();
    folder.file("in/a.parquet", &later[..100]);

    let (input, output) = (folder.path("in"), folder.path("out.csv"));
    let job = stream!({
        source(parquet::<Row>(input).follow()).sink(csv(output));
    });
    let running = job.pin(false).spawn().unwrap();
    let has = |count| running.status().report.records_out == count || running.is_finished();
    wait_until(|| has(10));
    folder.file("in/a.parquet", later);
    wait_until(|| has(20));
    running.stop();
    running.wait().unwrap();
    assert_eq!(rows(|| csv::<Row>(folder.path("out.csv"))), all);
}
