//! Tables as events of JSON.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde_json::{Value, json};
use streamdsl::builder::{IntoTable, IntoTableSink};
use streamdsl::prelude::*;
use streamdsl::{Data, Error, Report};

use crate::checkpoints::{Folder, at, ms};
use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sale {
    id: u64,
    price: Decimal,
    rate: Decimal,
    weight: f32,
    at: Timestamp,
    day: Timestamp,
    opens: TimeOfDay,
    took: Option<Span>,
    raw: Vec<u8>,
    state: State,
    lines: Vec<Part>,
    #[serde(alias = "labels")]
    tags: BTreeMap<String, bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum State {
    Open,
    Paid,
}

pub fn sales() -> Vec<Change<Sale>> {
    let open = Sale {
        id: 1,
        price: Decimal::new(-128, 2),
        rate: Decimal::MAX,
        weight: f32::NEG_INFINITY,
        at: at(-1),
        day: at(86_400_000),
        opens: "09:30:00.25".parse().unwrap(),
        took: None,
        raw: Vec::new(),
        state: State::Open,
        lines: Vec::new(),
        tags: BTreeMap::new(),
        note: None,
    };
    let paid = Sale {
        price: Decimal::new(12_345, 2),
        rate: Decimal::new(-256, 9),
        weight: 0.1,
        took: Some(ms(-90_001)),
        raw: vec![0, 255],
        state: State::Paid,
        lines: vec![Part { id: 2, name: "3\" nail\n".into(), stock: None }],
        tags: [("new".into(), true)].into(),
        note: Some("grüße".into()),
        ..open.clone()
    };
    use ChangeKind::*;
    let changes = [(Insert, &open), (UpdateBefore, &open), (UpdateAfter, &paid), (Delete, &paid)];
    changes.map(|(kind, row)| Change { kind, row: row.clone() }).into()
}

/// Gives a builder the types of some of a sale's columns.
macro_rules! with_types {
    ($file:expr) => {
        $file
            .column("price", DebeziumType::Decimal(2))
            .column("rate", DebeziumType::VariableScaleDecimal)
            .column("at", DebeziumType::MicroTimestamp)
            .column("day", DebeziumType::Date)
            .column("opens", DebeziumType::NanoTime)
    };
}
#[cfg(feature = "avro")]
pub(crate) use with_types;

/// The changes all come of one input record.
pub fn write<R: Data>(
    changes: Vec<Change<R>>,
    output: impl IntoTableSink<R>,
) -> Result<Report, Error> {
    let job = stream!({
        source([changes])
            .flat_map(|changes| changes)
            .to_table()
            .sink(output)
            .id("events");
    });
    job.pin(false).run()
}

pub fn read_sales(input: impl IntoTable<Row = Sale>) -> Vec<Change<Sale>> {
    let mut changes = Vec::new();
    let job = stream!({
        table_source(input).to_changelog_stream().collect(&mut changes);
    });
    job.pin(false).run().unwrap();
    changes
}

fn events(folder: &Folder) -> Vec<Value> {
    folder
        .read("out.json")
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

#[test]
fn what_is_written_reads_back() {
    let folder = Folder::new();
    let file = || debezium_json(folder.path("out.json"));
    for (output, input) in [
        (file(), file()),
        (file().envelope(), file().envelope()),
        (with_types!(file()), with_types!(file())),
        (with_types!(file().envelope()), file().envelope()),
        (file().epoch(Epoch::Micros), file().epoch(Epoch::Micros)),
        (
            file().time_zone("+02:00").column("at", DebeziumType::Timestamp),
            file().time_zone("+02:00").column("at", DebeziumType::Timestamp),
        ),
    ] {
        write(sales(), output).unwrap();
        assert_eq!(read_sales(input), sales());
    }
}

#[test]
fn values_and_their_schema_are_debeziums() {
    let folder = Folder::new();
    let file = || debezium_json(folder.path("out.json"));
    write(sales(), file()).unwrap();
    let mut paid = json!({
        "id": 1, "price": "123.45", "rate": "-0.000000256", "weight": 0.1, "at": "1969-12-31T23:59:59.999Z",
        "day": "1970-01-02T00:00:00Z", "opens": "09:30:00.25", "took": "-PT1M30.001S", "raw": "AP8=",
        "state": "Paid", "lines": [{"id": 2, "name": "3\" nail\n", "stock": null}], "tags": {"new": true},
        "note": "grüße",
    });
    assert_eq!(events(&folder)[2], json!({"before": paid, "after": null, "op": "d"}));

    write(sales(), with_types!(file().envelope())).unwrap();
    let Value::Object(typed) = json!({
        "price": "MDk=", "rate": {"scale": 9, "value": "/wA="}, "at": -1000, "day": 1,
        "opens": 34_200_250_000_000_i64, "took": -90_001_000,
    }) else {
        unreachable!()
    };
    paid.as_object_mut().unwrap().extend(typed);
    let event = &events(&folder)[2];
    assert_eq!(event["payload"]["before"], paid);
    let columns = &event["schema"]["fields"][1]["fields"];
    assert_eq!(columns.as_array().unwrap().len(), 13);
    let price = json!({
        "type": "bytes", "optional": false, "name": "org.apache.kafka.connect.data.Decimal", "version": 1,
        "parameters": {"scale": "2"}, "field": "price",
    });
    let took = json!({
        "type": "int64", "optional": true, "name": "io.debezium.time.MicroDuration", "version": 1, "field": "took",
    });
    assert_eq!([&columns[1], &columns[7]], [&price, &took]);
}

#[test]
fn what_cannot_be_written_is_refused() {
    let folder = Folder::new();
    let file = || debezium_json(folder.path("out.json"));
    fails(write(sales(), file().key(["number"])), &["no column `number`", "id, price"]);
    fails(
        write(sales(), file().envelope().column("cost", DebeziumType::Date)),
        &["no column `cost`"],
    );
    fails(write(sales(), file().envelope().epoch(Epoch::Millis)), &["remove `epoch`"]);
    fails(write(sales(), file().only_table("sales")), &["only for a source"]);
    fails(write(sales(), file().indented()), &["only for a source"]);
    assert!(!folder.path("out.json").exists());
    fails(
        write(sales(), file().column("price", DebeziumType::Decimal(1))),
        &["`price`", "more places"],
    );
    fails(write(sales(), file().column("at", DebeziumType::Date)), &["`at`", "start of a day"]);
    let pairs = vec![Change { kind: ChangeKind::Insert, row: (1, 2) }];
    fails(write(pairs, debezium_json(folder.path("out.json"))), &["must be a struct"]);
}

#[test]
fn halves_of_updates_are_paired() {
    let folder = Folder::new();
    let ops = |changes: &[(&str, u32, i64)], key: Option<&str>| {
        let change = |&(kind, id, stock)| {
            serde_json::from_value(json!({"kind": kind, "row": part(id, "", stock)}))
        };
        let output = key
            .into_iter()
            .fold(debezium_json(folder.path("out.json")), |file, key| file.key([key]));
        write::<Part>(changes.iter().map(change).map(Result::unwrap).collect(), output).unwrap();
        let op = |event: &Value| {
            format!(
                "{} {} {}",
                event["op"].as_str().unwrap(),
                event["before"]["stock"],
                event["after"]["stock"]
            )
        };
        Vec::from_iter(events(&folder).iter().map(op))
    };
    let halves = [("+U", 1, 1), ("-U", 2, 2), ("-U", 3, 3), ("+U", 3, 4), ("-U", 4, 5)];
    assert_eq!(ops(&halves, None), ["c null 1", "d 2 null", "u 3 4", "d 5 null"]);
    let ranks = [
        ("-D", 1, 1),
        ("-D", 2, 2),
        ("-D", 3, 3),
        ("-D", 4, 4),
        ("+I", 5, 5),
        ("+I", 2, 6),
        ("+I", 1, 7),
        ("+I", 4, 4),
    ];
    assert_eq!(ops(&ranks, Some("id")), ["d 3 null", "c null 5", "u 2 6", "u 1 7"]);
    assert_eq!(ops(&[("-U", 1, 1), ("+U", 2, 2)], Some("id")), ["d 1 null", "c null 2"]);
    assert_eq!(ops(&[("-D", 1, 1), ("+I", 1, 2)], Some("id")), ["u 1 2"]);
}

#[test]
fn an_aggregate_gives_the_same_bytes_on_any_threads() {
    #[aggregate(input = i64)]
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Total {
        #[count]
        parts: u64,
    }
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(5));
    let names = Vec::from_iter((0..500).map(|_| random.alphabetic().to_string()));
    let input =
        Vec::from_iter(names.iter().zip(0..).map(|(name, n)| upsert(part(n % 40, name, 0))));
    let mut expected = BTreeMap::<Text, i64>::new();
    names[460..]
        .iter()
        .for_each(|name| *expected.entry(name.as_str().into()).or_default() += 1);
    for has_key in [false, true] {
        let outputs = [(1, 1024), (3, 1), (4, 16)].map(|(threads, batch)| {
            let output = debezium_json(folder.path("out.json"));
            let job = stream!({
                table_source(folder.events(&input).key(["id"]))
                    .map(|row| (row.name, 0_i64))
                    .group_by(0 as name)
                    .aggregate(Total(1))
                    .map(|row| Part { id: 0, stock: Some(row.parts as i64), name: row.name })
                    .sink(if has_key { output.key(["name"]) } else { output });
            });
            job.threads(threads).batch_size(batch).pin(false).run().unwrap();
            folder.read("out.json")
        });
        assert!(outputs.iter().all(|output| *output == outputs[0]));
        let mut totals = BTreeMap::<Text, i64>::new();
        for event in events(&folder) {
            let [old, new] =
                ["before", "after"].map(|row| Option::<Part>::deserialize(&event[row]).unwrap());
            old.inspect(|old| assert_eq!(totals.remove(&old.name), old.stock));
            new.inspect(|new| {
                assert_eq!(totals.insert(new.name.clone(), new.stock.unwrap()), None)
            });
        }
        assert_eq!(totals, expected);
    }
}
