//! What the checks refuse and allow, in small made-up crates.

use serde_json::{Value, json};
use streamdsl_layers::crates;
use streamdsl_layers::folders::{self, Order, Source};

const ORDER: Order =
    &[&["base"], &["io"], &["engine/core"], &["engine/local", "engine/cluster"], &["job"]];

const FIXED_FILES: [(&str, &str); 3] = [
    (
        "lib.rs",
        "pub use base::Error; pub use job::{Job, Handle as JobHandle, window}; \
         pub use crate::engine::Cluster;",
    ),
    ("engine/mod.rs", "pub use self::cluster::Cluster;"),
    ("job/mod.rs", "#[macro_export] macro_rules! run { () => {} }"),
];

fn check(files: &[(&str, &str)]) -> Vec<String> {
    let source = |&(path, text): &(&str, &str)| Source { path: path.into(), text: text.into() };
    folders::check(ORDER, &Vec::from_iter(FIXED_FILES.iter().chain(files).map(source)))
}

#[track_caller]
fn assert_refused(file: &str, code: &str, message: &str) {
    let found = check(&[(file, code)]);
    assert!(matches!(&*found, [one] if one.contains(message)), "{code}: {found:?}");
}

#[track_caller]
fn assert_allowed(files: &[(&str, &str)]) {
    let found = check(files);
    assert!(found.is_empty(), "{files:?}: {found:?}");
}

#[test]
fn a_breach_has_its_file_and_line() {
    let code =
        "use crate::{\n base::Error,\n job::Job,\n};\n#[serde(with = \"crate::job\")]\nstruct A;";
    assert_eq!(
        check(&[("io/file.rs", code)]),
        [
            "io/file.rs:3: io must not import job: `crate::job::Job`",
            "io/file.rs:5: io must not import job: `crate::job`"
        ]
    );
}

#[test]
fn every_way_to_name_a_later_folder_is_seen() {
    for code in [
        "use crate::job::Job;",
        "pub(crate) use crate::job as jobs;",
        "use crate::job::*;",
        "use crate::r#job::Job;",
        "use crate::{base::Error, job::{self}};",
        "use {std::fmt, crate::job::Job};",
        "use super::super::job::Job;",
        "use self::super::{super::job::Job};",
        "mod inner { use super::super::super::job::Job; }",
        "fn f() { crate::job::start::<u8>(); }",
        "fn f() { crate::base::start::<crate::job::Job>(); }",
        "fn f(job: Vec<super::super::job::Job>) {}",
        "fn f() -> impl Sized + use<> { <crate::job::Job as Default>::default() }",
        "struct A(pub (crate::job::Job, u8));",
        "fn f() { assert!(crate::job::is_done()); }",
        "macro_rules! m { () => { $crate::job::start() } }",
        "macro_rules! m { ($name:ident) => { use $crate::job::$name; } }",
        "struct A { #[arg(value_parser = crate::job::parse)] a: u8 }",
        "struct A { #[serde(default = \"crate::job::one\")] a: u8 }",
        "#[cfg_attr(unix, serde(bound(serialize = \"T: crate::job::Run\")))] struct A<T>(T);",
        "#[cfg(any(test, unix))] mod m { use crate::job::Job; }",
        "#[cfg(not(test))] mod m { use crate::job::Job; }",
        "#[cfg(test)] mod tests {} mod m { use crate::job::Job; }",
    ] {
        assert_refused("io/file.rs", code, "io must not import job");
    }
    assert_refused("io/mod.rs", "use super::job::Job;", "io must not import job");
}

#[test]
fn a_re_export_belongs_to_the_folder_that_it_comes_from() {
    for path in ["crate::Job", "crate::JobHandle", "crate::window::Window", "crate::run"] {
        assert_refused("io/mod.rs", &format!("use {path};"), "io must not import job");
    }
    assert_refused("io/mod.rs", "use crate::Cluster;", "io must not import engine/cluster");
    assert_allowed(&[("io/mod.rs", "use crate::Error;")]);
}

#[test]
fn the_engines_import_the_core_and_not_each_other() {
    assert_allowed(&[("engine/local/mod.rs", "use super::core::Worker;")]);
    assert_refused("engine/local/mod.rs", "use super::cluster::run;", "import engine/cluster");
    assert_refused("engine/cluster/a.rs", "use crate::engine::local;", "import engine/local");
    assert_refused("engine/core/mod.rs", "use super::local::run;", "import engine/local");
}

#[test]
fn what_would_hide_a_folder_is_refused() {
    for path in ["crate::*", "crate as root", "super::*", "crate::engine", "crate::Unknown"] {
        assert_refused("io/mod.rs", &format!("use {path};"), "not within one listed folder");
    }
    for code in [
        "extern crate self as root;",
        "#[path = \"../job/mod.rs\"] mod job;",
        "#[macro_use] mod macros;",
        "include!(\"../job/mod.rs\");",
    ] {
        assert_refused("io/mod.rs", code, "hides which folder");
    }
    assert_refused("io/mod.rs", "fn f() {", "io/mod.rs:1:");
}

#[test]
fn an_unlisted_folder_or_loose_file_is_refused() {
    for file in ["util.rs", "util/mod.rs", "engine/util.rs", "engine/remote/a.rs", "iox/mod.rs"] {
        assert_refused(file, "", "is in no listed folder");
    }
}

#[test]
fn earlier_folders_and_a_folders_own_items_are_allowed() {
    let code = "use crate::{base::Error, io::Glob}; use super::*; use std::{self, job::Job}; \
                pub(crate) struct A(pub(super) u8); pub(in crate::engine) fn f(self: A) {}";
    assert_allowed(&[("io/file.rs", code), ("job/a.rs", "use crate::engine::{local, cluster};")]);
}

#[test]
fn comments_strings_and_test_modules_are_ignored() {
    let code = r#"
        //! See [`crate::job`].
        // use crate::job::Job;
        /* crate::job */
        /// [`Job`](crate::Job)
        const A: &str = "crate::job";
        #[cfg(test)]
        mod inline { use crate::job::Job; }
        #[cfg(all(unix, test))]
        pub(crate) mod tests;
    "#;
    let import = "use crate::job::Job;";
    assert_allowed(&[("io/mod.rs", code), ("io/tests.rs", import), ("io/tests/more.rs", import)]);
    assert_refused("io/tests.rs", import, "io must not import job");
}

fn check_dependency(from: &str, to: &str, kind: Value) -> Vec<String> {
    let dependencies = json!([{ "name": "serde" }, { "path": format!("/w/{to}"), "kind": kind }]);
    let manifest = format!("/w/{from}/Cargo.toml");
    let package = json!({ "manifest_path": manifest, "dependencies": dependencies });
    crates::check(&json!({ "workspace_root": "/w", "packages": [package] }))
}

#[test]
fn a_crate_may_depend_on_those_below_it() {
    for (from, to) in [
        ("streamdsl", "connectors/kafka"),
        ("streamdsl", "streamdsl-macros"),
        ("streamdsl", "streamdsl-runtime"),
        ("connectors/kafka", "streamdsl-runtime"),
        ("examples", "streamdsl"),
    ] {
        assert!(check_dependency(from, to, Value::Null).is_empty(), "{from} on {to}");
    }
}

#[test]
fn only_its_tests_may_depend_on_any_other() {
    for (from, to) in [
        ("connectors/kafka", "connectors/postgres"),
        ("connectors/kafka", "streamdsl"),
        ("connectors/kafka", "dev/test-broker"),
        ("streamdsl-runtime", "connectors/kafka"),
        ("streamdsl-runtime", "streamdsl"),
        ("streamdsl-macros", "streamdsl-runtime"),
    ] {
        let refusal = [format!("{from}/Cargo.toml: must not depend on {to}")];
        assert_eq!(check_dependency(from, to, Value::Null), refusal);
        assert_eq!(check_dependency(from, to, json!("build")), refusal);
        assert!(check_dependency(from, to, json!("dev")).is_empty(), "{from} on {to}");
    }
}
