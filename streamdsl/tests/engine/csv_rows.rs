//! The CSV source against the `csv` crate, and against the CSV sink.

use fastrand::Rng;
use streamdsl::prelude::*;

use crate::support::{Setting, awkward_text, file_of, read};

fn settings() -> impl Iterator<Item = Setting> + Clone {
    [(1, 1), (1, 2), (1, 3), (2, 4), (1, 9), (3, 17), (1, 4096)]
        .map(|(threads, batch)| Setting { threads, batch })
        .into_iter()
}

/// A well-formed file. Each habit is present or absent throughout, so that some files are plain.
fn spell(rows: &[Vec<String>], rng: &mut Rng) -> String {
    let [has_bom, has_crlf, has_blanks, has_quotes] = [(); 4].map(|()| rng.u8(..3) == 0);
    let mut file = String::from(if has_bom { "\u{feff}" } else { "" });
    let mut last_end = 0;
    for row in rows {
        let newline = if has_crlf && rng.bool() { "\r\n" } else { "\n" };
        if has_blanks && rng.u8(..4) == 0 {
            file += &newline.repeat(rng.usize(1..20));
        }
        let fields = row.iter().map(|field| {
            let needs_quotes = field.contains([',', '"', '\r', '\n'])
                || field.trim_matches(' ') != field
                || field.starts_with(['\0', '\u{feff}'])
                || row.iter().all(String::is_empty);
            match needs_quotes || (has_quotes && rng.bool()) {
                true => format!("\"{}\"", field.replace('"', "\"\"")),
                false => field.clone(),
            }
        });
        file += &Vec::from_iter(fields).join(",");
        last_end = file.len();
        file += newline;
    }
    if rng.bool() {
        file.truncate(last_end);
    }
    file
}

#[test]
fn random_files_read_as_the_csv_crate_reads_them() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (is_plain, most) = (rng.bool(), rng.choice([1, 6, 90]).unwrap());
        let mut rows = vec![vec![String::new(); rng.usize(1..20)]; rng.usize(..12)];
        for field in rows.iter_mut().flatten() {
            *field = awkward_text(&mut rng, most);
            if is_plain {
                *field = field.replace([',', '"', '\r', '\n', '\0'], "x").trim().into();
            }
        }
        let file = spell(&rows, &mut rng);
        let reader = ::csv::ReaderBuilder::new()
            .has_headers(false)
            .from_reader(file.as_bytes());
        let expected: Vec<Vec<String>> = reader.into_deserialize().map(Result::unwrap).collect();
        assert_eq!(expected, rows, "seed {seed}");
        for setting in settings() {
            let (found, outcome) = read::<Vec<String>>(&file, false, setting);
            assert_eq!(outcome.unwrap().records_in, rows.len() as u64);
            assert_eq!(found, expected, "seed {seed}, {setting:?}");
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    name: Text,
    count: i64,
    ratio: Option<f64>,
    flag: bool,
}

fn random_row(rng: &mut Rng) -> Row {
    let ratio = Some(f64::from_bits(rng.u64(..))).filter(|x| !x.is_nan() && rng.bool());
    let name =
        format!("{}{}", if rng.u8(..4) == 0 { "\u{feff}" } else { "" }, awkward_text(rng, 12));
    Row { name: name.into(), count: rng.i64(..) >> rng.u8(..64), ratio, flag: rng.bool() }
}

#[test]
fn a_header_may_have_the_columns_in_any_order() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut table = vec![["name", "count", "ratio", "flag", "unused"].map(String::from)];
        for _ in 0..rng.usize(..12) {
            let Row { name, count, ratio, flag } = random_row(&mut rng);
            let ratio = ratio.map(|x| format!("{x:e}")).unwrap_or_default();
            let unused = awkward_text(&mut rng, 5);
            table.push([name.into(), count.to_string(), ratio, flag.to_string(), unused]);
        }
        let mut order = [0, 1, 2, 3, 4];
        rng.shuffle(&mut order);
        let shuffled = table.iter().map(|row| order.map(|at| row[at].clone()).to_vec());
        let file = spell(&Vec::from_iter(shuffled), &mut rng);
        let reader = ::csv::Reader::from_reader(file.as_bytes());
        let expected: Vec<Row> = reader.into_deserialize().map(Result::unwrap).collect();
        for setting in settings() {
            let (found, outcome) = read::<Row>(&file, true, setting);
            outcome.unwrap();
            assert_eq!(found, expected, "seed {seed}, {setting:?}");
        }
    }
}

#[test]
fn what_the_sink_writes_reads_back() {
    for (seed, setting) in (0..40).zip(settings().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let rows = Vec::from_iter((0..20).map(|_| random_row(&mut rng)));
        let (file, header) = (file_of(""), rng.bool());
        let job = stream!({
            source(rows.clone()).sink(if header { csv(&file).header() } else { csv(&file) });
        });
        setting.run(job).unwrap();
        let bytes = std::fs::read(file).unwrap();
        assert_eq!(read::<Row>(&bytes, header, setting).0, rows, "seed {seed}");
        let reader = ::csv::ReaderBuilder::new()
            .has_headers(header)
            .from_reader(&bytes[..]);
        let theirs: Vec<Row> = reader.into_deserialize().map(Result::unwrap).collect();
        assert_eq!(theirs, rows, "seed {seed}");
    }
}

#[test]
fn spaces_outside_quotes_and_the_case_of_a_header_are_ignored() {
    let file = " FLAG , Name,count ,ratio\n  \n1,  \" a \" , 7 ,  \n";
    let row = Row { name: " a ".into(), count: 7, ratio: None, flag: true };
    assert_eq!(read::<Row>(file, true, Setting::USUAL).0, [row]);
}

#[test]
fn a_quote_within_an_unquoted_field_is_text() {
    for setting in settings() {
        let (rows, _) = read::<Vec<String>>("5\" disk,a\n".repeat(9), false, setting);
        assert_eq!(rows, [["5\" disk", "a"]; 9]);
    }
}
