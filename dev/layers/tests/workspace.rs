//! Both checks, on this repository.

use std::path::Path;
use std::process::Command;

use streamdsl_layers::{crates, folders};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The folders of `streamdsl-runtime/src`. Each imports only from the rows above its own.
const RUNTIME: folders::Order = &[
    &["base"],
    &["time"],
    &["values"],
    &["cells"],
    &["report"],
    &["disk"],
    &["objects"],
    &["checkpoint"],
    &["state"],
    &["dataflow"],
    &["operators"],
    &["connector"],
    &["formats"],
    &["io"],
    &["stage"],
    &["monitor"],
    &["engine/core"],
    &["engine/local", "engine/cluster"],
    &["job"],
    &["builder"],
    &["cli"],
    &["testing"],
];

#[test]
fn the_runtimes_folders_import_one_way() {
    let src = "streamdsl-runtime/src";
    let sources = folders::read(&Path::new(ROOT).join(src)).unwrap();
    let violations = folders::check(RUNTIME, &sources);
    let lines = String::from_iter(violations.iter().map(|line| format!("{src}/{line}\n")));
    assert!(lines.is_empty(), "{lines}The order of the folders is in {}.", file!());

    for folder in RUNTIME.concat() {
        let prefix = format!("{folder}/");
        let exists = sources.iter().any(|source| source.path.starts_with(&prefix));
        assert!(exists, "{folder} is listed, but has no files");
    }
}

#[test]
fn the_crates_depend_one_way() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(ROOT)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let violations = crates::check(&serde_json::from_slice(&output.stdout).unwrap());
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}
