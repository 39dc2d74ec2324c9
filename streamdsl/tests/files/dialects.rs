//! CSV as people and spreadsheets save it.

use fastrand::Rng;
use streamdsl::prelude::*;

use crate::support::{Folder, Row, refused, row, rows, written};

#[test]
fn any_mix_of_habits_gives_the_clean_rows() {
    let folder = Folder::new();
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let separator = rng.choice([',', ';', '\t', '|']).unwrap();
        let end = rng.choice(["\n", "\r\n", "\r"]).unwrap();
        let [has_comma, has_blanks, has_spaces, is_awkward] = [(); 4].map(|()| rng.u8(..3) == 0);
        let titles = rng.u64(..3);
        let names =
            if is_awkward { &["a\r\nb", "\"", "c\r", "x;y|z\t"][..] } else { &["a", "b,c", ""] };
        let expected = Vec::from_iter(
            (0..rng.usize(..40))
                .map(|_| row(rng.choice(names).unwrap(), f64::from(rng.i16(..)) / 8.0)),
        );

        let mut file = format!("\"A title{separator} 5\"\"{end}").repeat(titles as usize);
        let number = |value: f64| value.to_string().replace('.', if has_comma { "," } else { "." });
        let records = expected.iter().map(|row| [row.name.clone(), number(row.value)]);
        for record in [["Name", "VALUE"].map(String::from)].into_iter().chain(records) {
            if has_blanks && rng.u8(..4) == 0 {
                file += &(separator.to_string().repeat(rng.usize(..4)) + end);
            }
            let fields = record.map(|field| match field.contains([separator, '"', '\r', '\n']) {
                true => format!("\"{}\"", field.replace('"', "\"\"")),
                false => field,
            });
            file +=
                &(fields.join(&format!("{separator}{}", if has_spaces { " " } else { "" })) + end);
        }
        let path = folder.file("in", &file);
        let input = || {
            let input = csv::<Row>(&path).header().separator(separator).skip_lines(titles);
            if has_comma { input.decimal_comma() } else { input }
        };
        assert_eq!(rows(input), expected, "seed {seed}: {file:?}");
    }
}

#[test]
fn a_blank_row_is_dropped_only_if_the_type_cannot_hold_it() {
    let folder = Folder::new();
    let file = folder.file("in", "a,1\n,\n,2\n".repeat(20) + "\"\",\n");
    let some = [("a".to_owned(), Some(1)), Default::default(), (String::new(), Some(2))];
    let expected = Vec::from_iter(some.into_iter().cycle().take(60).chain([Default::default()]));
    assert_eq!(rows(|| csv::<(String, Option<u8>)>(&file)), expected);
    assert_eq!(written(&expected[59..], |path| csv(path)), ",2\n\"\",\n");
    assert_eq!(refused(|| csv::<(String, u8)>(&file), &["line 61"]).len(), 40);
}

#[test]
fn tsv_leaves_commas_in_its_fields() {
    let (folder, expected) = (Folder::new(), vec![row("a,b;c", 1.5); 40]);
    let text = written(&expected, |path| tsv(path));
    assert_eq!(text, "a,b;c\t1.5\n".repeat(40));
    assert_eq!(rows(|| tsv::<Row>(folder.file("in", &text))), expected);
}

#[test]
fn without_its_option_a_habit_is_an_error_that_names_the_option() {
    let folder = Folder::new();
    for (text, has_header, parts) in [
        ("name;value\na;1\n", true, ["line 1", ".separator(';')"]),
        ("\"name\";\"value\"\n", true, ["line 1", ".separator(';')"]),
        ("a\t1\n", false, ["line 1", ".separator('\\t')"]),
        ("name,value\na,\"1,5\"\n", true, ["line 2, column 2", ".decimal_comma()"]),
        ("Report\nname,value\na,1\n", true, ["line 1", ".skip_lines(n)"]),
        ("sep=;\nname;value\n", true, ["line 1", ".skip_lines(n)"]),
        ("Report,\na,1\n", false, ["line 1", ".skip_lines(n)"]),
        ("name,value\na,1\n", false, ["line 1", ".header()"]),
    ] {
        let file = folder.file("in", text);
        refused(|| if has_header { csv::<Row>(&file).header() } else { csv(&file) }, &parts);
    }
    refused(|| csv::<(u8, f64)>(folder.file("in", "7;1,5\n")), &[".separator(';')"]);
}

#[test]
fn with_decimal_commas_a_point_is_never_read_as_one() {
    let folder = Folder::new();
    let file = folder.file("in", "1.5;2,5;3,5\n".repeat(30) + "x;1.234;1\n" + "x;1;1.234\n");
    let input = || csv::<(String, f64, f32)>(&file).separator(';').decimal_comma();
    let found = refused(input, &["line 31, column 2", "with a decimal comma"]);
    assert_eq!(found, vec![("1.5".into(), 2.5, 3.5); 30]);
    assert_eq!(rows(|| input().skip_bad_records()), found);
    assert_eq!(written(&found[..1], |path| csv(path).decimal_comma()), "1.5,\"2,5\",\"3,5\"\n");
}

#[test]
fn separators_may_trail_a_field_that_cannot_be_empty() {
    let folder = Folder::new();
    let file = folder.file("in", "a,1,\n".repeat(30) + "a,1\na,1,,\na,1,,5\n");
    let found = refused(|| csv::<Row>(&file), &["line 33, column 3", "expected 2 fields, found 4"]);
    assert_eq!(found, vec![row("a", 1.0); 32]);
    // This may be 35,8 and a `None`.
    let file = folder.file("in", "35,8,\n");
    refused(|| csv::<(f64, Option<u8>)>(&file), &["found 3", "a field of type `()`"]);
}
