//! Each type of column is read into its field, from a snapshot and from the log, and written back the same.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use streamdsl::prelude::*;
use tempfile::TempDir;

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mood {
    Glad,
    Sad,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Detail {
    tags: Vec<Text>,
    sizes: BTreeMap<Text, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Id(u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    id: Id,
    flag: bool,
    #[serde(alias = "tiny")]
    small: i16,
    real: f32,
    double: f64,
    price: Decimal,
    whole: i128,
    padded: Text,
    mood: Mood,
    uuid: Text,
    bytes: Vec<u8>,
    at: Timestamp,
    naive: Timestamp,
    day: Timestamp,
    spelled: String,
    clock: TimeOfDay,
    span: String,
    numbers: Vec<Option<i32>>,
    words: Vec<String>,
    detail: Option<Detail>,
    raw: String,
}

const TABLES: &str = "
    CREATE TYPE mood AS ENUM ('glad', 'sad');
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE TABLE things (id positive PRIMARY KEY, flag bool, tiny int2, real real, double float8, price numeric(20, 4),
        whole numeric(30), padded char(4), mood mood, uuid uuid, bytes bytea, at timestamptz, naive timestamp,
        day date, spelled timestamptz, clock time, span interval, numbers int[], words text[], detail jsonb, raw json);
    CREATE TABLE copy (LIKE things INCLUDING ALL);
    ALTER DATABASE postgres SET TimeZone = 'Asia/Kolkata';
    ALTER DATABASE postgres SET DateStyle = 'German';
    ALTER DATABASE postgres SET bytea_output = 'escape';
    ALTER DATABASE postgres SET extra_float_digits = -5";

fn insert(first_id: u32) -> String {
    format!(
        r#"INSERT INTO things VALUES
        ({first_id}, true, -7, 0.1, 0.30000000000000004, 1234567890123456.7891, 1e25, 'ab', 'glad',
            'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\x00ff5c', '2024-03-01 12:00:00.25+01', '1969-12-31 23:59:59',
            '2024-02-29', '2024-03-01 12:00:00.123456+00', '15:07:09.25', '1 day 2 hours', '{{1,NULL}}',
            ARRAY['a b', 'NULL', '"\', ''], '{{"tags": ["x"], "sizes": {{"s": 1.5}}}}', '{{"a":  1}}'),
        ({first_id} + 1, false, 0, '-Infinity', 1e-300, -0.5, 0, '', 'sad', gen_random_uuid(), '', 'infinity',
            '-infinity', '0001-01-01', now(), '00:00', '-1 month', '{{}}', '{{}}', NULL, '[]')"#
    )
}

#[test]
fn values_are_exact_whatever_the_settings_of_the_database() {
    let server = Server::with(TABLES);
    let (state, db, view) = (TempDir::new().unwrap(), postgres(server.url()), View::new());
    for first_id in [1, 3] {
        server.run(&insert(first_id));
        let job = stream!({
            let things = table_source(db.changes::<Everything>("things"));
            things.sink(db.table("copy"));
            things.materialize(&view, |thing| thing.id.0);
        });
        catch_up(job, &state);
    }
    let as_json = |table| {
        server.rows(&format!(
            "SET extra_float_digits = 3; SELECT to_json(t) FROM {table} t ORDER BY id"
        ))
    };
    assert_eq!(as_json("copy"), as_json("things"));

    let expected = Everything {
        id: Id(1),
        flag: true,
        small: -7,
        real: 0.1,
        double: 0.1 + 0.2,
        price: "1234567890123456.7891".parse().unwrap(),
        whole: 10_i128.pow(25),
        padded: "ab  ".into(),
        mood: Mood::Glad,
        uuid: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11".into(),
        bytes: vec![0, 255, 92],
        at: Timestamp::from_millis(1_709_290_800_250),
        naive: Timestamp::from_secs(-1),
        day: Timestamp::from_secs(1_709_164_800),
        spelled: "2024-03-01T12:00:00.123456Z".into(),
        clock: "15:07:09.25".parse().unwrap(),
        span: "P1DT2H".into(),
        numbers: vec![Some(1), None],
        words: ["a b", "NULL", "\"\\", ""].map(String::from).into(),
        detail: Some(Detail { tags: vec!["x".into()], sizes: [("s".into(), 1.5)].into() }),
        raw: "{\"a\":  1}".into(),
    };
    assert_eq!(view.get(&1), Some(expected.clone()));
    assert_eq!(view.get(&3), Some(Everything { id: Id(3), ..expected }));
}

#[test]
fn a_null_for_a_field_that_takes_none_names_its_row_and_loses_nothing() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Strict {
        id: i64,
        n: i64,
        body: String,
    }
    let server = notes("INSERT INTO notes VALUES (1, 0, 'a')");
    let (state, db) = (TempDir::new().unwrap(), postgres(server.url()));
    let strict = || mirror::<Strict>(&db, "notes", db.table("copy")).checkpoint_dir(state.path());
    catch_up(strict(), &state);
    server.run("INSERT INTO notes VALUES (2, 0, NULL)");
    assert_says(
        &failure(strict()),
        &["public.notes", "the key (2)", "the column body", "`Option`"],
    );
    catch_up(copy_notes(&server.url()), &state);
    assert_eq!(differences(&server, "notes", "copy"), "0");
}
