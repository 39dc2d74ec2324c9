//! With ids, an upgrade can add, remove and reorder sources and sinks.

use streamdsl::builder::Pipeline;
use streamdsl::prelude::*;

use crate::sinks::Database;
use crate::support::{Folder, Gate, assert_says};

/// A folder with the inputs `a`, `b` and `c`, each of 100 lines that start with its name.
fn inputs() -> Folder {
    let folder = Folder::new();
    for name in ["a", "b", "c"] {
        folder.write(name, String::from_iter((0..100).map(|n| format!("{name}{n:019}\n"))));
    }
    folder
}

/// Copies each of these inputs to an output, with the ids that `ids` gives for its source and its sink.
fn copies(
    folder: &Folder,
    names: &[&str],
    ids: fn(&str) -> [String; 2],
    gate: Gate,
) -> Job<'static> {
    stream!({
        for name in names {
            let ([from, to], gate) = (ids(name), gate.clone());
            source(lines(folder.path(name)))
                .id(from)
                .inspect(move |_| gate.pass())
                .sink(lines(folder.path(&format!("{name}.out"))))
                .id(to);
        }
    })
}

fn by_name(name: &str) -> [String; 2] {
    [format!("from {name}"), format!("to {name}")]
}

#[track_caller]
fn assert_copied(folder: &Folder, names: &[&str]) {
    for name in names {
        assert_eq!(folder.read(&format!("{name}.out")), folder.read(name));
    }
}

#[test]
fn they_can_be_reordered_and_a_new_one_put_first() {
    let folder = inputs();
    let before = folder.stop_after(30, |gate| copies(&folder, &["a", "b"], by_name, gate));
    let after = folder
        .finish(|gate| copies(&folder, &["c", "b", "a"], by_name, gate))
        .unwrap();
    assert!(before.stopped && after.resumed);
    assert_eq!(before.records_in + after.records_in, 300);
    assert_copied(&folder, &["a", "b", "c"]);
}

#[test]
fn one_is_removed_by_its_id_and_the_others_go_on() {
    let folder = inputs();
    folder.stop_after(30, |gate| copies(&folder, &["a", "b"], by_name, gate));
    let without_a = |gate| copies(&folder, &["b"], by_name, gate);
    let refusal = folder.finish(without_a).unwrap_err();
    assert_says(&refusal, "--drop-state \"from a\"");
    assert_says(&refusal, "--drop-state \"to a\"");
    let after = folder
        .finish(|gate| without_a(gate).drop_state("from a").drop_state("to a"))
        .unwrap();
    assert!(after.records_in < 100);
    assert_copied(&folder, &["b"]);
}

#[test]
fn a_job_that_ran_without_ids_can_take_its_old_names_as_ids() {
    let folder = inputs();
    let before = folder.stop_after(30, |gate| {
        stream!({
            source(lines(folder.path("a")))
                .inspect(move |_| gate.pass())
                .sink(lines(folder.path("a.out")));
            source(lines(folder.path("b"))).sink(lines(folder.path("b.out")));
        })
    });
    let old_names =
        |name: &str| ["source", "sink"].map(|stem| format!("{stem}-{}", 1 + u8::from(name == "b")));
    let after = folder
        .finish(|gate| copies(&folder, &["b", "a"], old_names, gate))
        .unwrap();
    assert_eq!(before.records_in + after.records_in, 200);
    assert_copied(&folder, &["a", "b"]);
}

#[test]
fn a_later_state_knows_its_inputs_by_their_ids_and_not_by_their_order() {
    let job = |folder: &Folder, declares_b_first: bool, trades_inputs: bool, gate: Gate| {
        let pipeline = Pipeline::new();
        let open = |name| pipeline.source(lines(folder.path(name))).id(name).boxed();
        let (a, b) = if declares_b_first {
            let b = open("b");
            (open("a"), b)
        } else {
            (open("a"), open("b"))
        };
        let both = if trades_inputs { b.union(a) } else { a.union(b) };
        let counts = both
            .inspect(move |_| gate.pass())
            .map(|_| 1u32)
            .key_by(|_| ())
            .reduce(|a, b| a + b);
        counts.id("count").sink_id("counts").sink(lines(folder.path("out")));
        pipeline.build()
    };
    let folder = inputs();
    folder.stop_after(30, |gate| job(&folder, false, false, gate));
    let refusal = folder.finish(|gate| job(&folder, true, true, gate)).unwrap_err();
    assert_says(refusal, "its two inputs have traded places");
    folder.finish(|gate| job(&folder, true, false, gate)).unwrap();
    assert_eq!(folder.read("out"), String::from_iter((1..=200).map(|n| format!("{n}\n"))));
}

#[test]
fn they_share_one_set_of_ids_with_the_operators_and_show_in_the_plan() {
    let folder = inputs();
    let plan = copies(&folder, &["a"], by_name, Gate::never())
        .explain()
        .unwrap()
        .to_string();
    assert_says(&plan, "source \"from a\"");
    assert_says(&plan, "sink \"to a\"");
    let same = |name: &str| [name.into(), name.into()];
    assert_says(
        copies(&folder, &["a"], same, Gate::never()).run().unwrap_err(),
        "is already taken",
    );
}

#[test]
fn a_renamed_one_is_told_to_keep_its_id_and_not_to_drop_its_state() {
    let folder = inputs();
    folder.stop_after(30, |gate| copies(&folder, &["a"], by_name, gate));
    let renamed = |_: &str| ["in".into(), "from a".into()];
    let refusal = folder
        .finish(|gate| copies(&folder, &["a"], renamed, gate))
        .unwrap_err();
    assert_says(&refusal, "that name no longer belongs to any source with state");
    assert_says(&refusal, "If \"in\" is the same source, give it `.id(\"from a\")`");
    assert_says(&refusal, "If \"from a\" is the same sink, give it `.id(\"to a\")`");
}

#[test]
fn a_new_order_without_ids_is_named_as_a_possible_cause() {
    let folder = inputs();
    let job = |names: [&str; 2], gate: Gate| {
        stream!({
            for name in names {
                let gate = gate.clone();
                source(lines(folder.path(name)))
                    .inspect(move |_| gate.pass())
                    .for_each(drop);
            }
        })
    };
    folder.stop_after(30, |gate| job(["a", "b"], gate));
    let refusal = folder.finish(|gate| job(["b", "a"], gate)).unwrap_err();
    assert_says(refusal, "If the job's sources are in a new order, give each its old name");
}

#[test]
fn sinks_without_ids_never_recover_each_other_s_transactions() {
    let (folder, databases) = (Folder::new(), [Database::default(), Database::default()]);
    let job = |order: [usize; 2], has_ids: bool, gate: Gate| {
        let pipeline = Pipeline::new();
        for index in order {
            let (gate, first) = (gate.clone(), 100 * index as u32);
            let numbers = pipeline
                .source(replayable(first..first + 100))
                .id(format!("numbers {index}"));
            let numbers = numbers.inspect(move |_| gate.pass());
            let numbers =
                if has_ids { numbers.sink_id(format!("sink-{}", index + 1)) } else { numbers };
            numbers.sink(databases[index].clone());
        }
        pipeline.build()
    };
    folder.stop_after(30, |gate| job([0, 1], false, gate));
    let refusal = folder.finish(|gate| job([1, 0], false, gate)).unwrap_err();
    assert_says(refusal, "sinks without an id are known by their order");
    folder.finish(|gate| job([1, 0], true, gate)).unwrap();
    assert_eq!(databases.map(|database| database.rows()), [0..100, 100..200].map(Vec::from_iter));
}
