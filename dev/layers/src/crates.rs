//! The order among the library's crates: `streamdsl`, then `connectors/*`, then `streamdsl-runtime`, then
//! `streamdsl-object-store`.

use std::path::Path;

use serde_json::Value;

#[derive(Clone, Copy)]
enum Role {
    Facade,
    Macros,
    Connector,
    Runtime,
    ObjectStore,
    /// Examples, benchmarks and development tools, which are not published.
    Tool,
}

impl Role {
    fn of(folder: &Path) -> Self {
        match folder.to_str() {
            Some("streamdsl") => Self::Facade,
            Some("streamdsl-macros") => Self::Macros,
            Some("streamdsl-runtime") => Self::Runtime,
            Some("streamdsl-object-store") => Self::ObjectStore,
            _ if folder.starts_with("connectors") => Self::Connector,
            _ => Self::Tool,
        }
    }

    fn may_depend_on(self, other: Self) -> bool {
        matches!(
            (self, other),
            (Self::Tool, _)
                | (Self::Facade, Self::Macros | Self::Connector | Self::Runtime)
                | (Self::Connector, Self::Runtime)
                | (Self::Runtime, Self::ObjectStore)
        )
    }
}

/// Returns a `file: message` for each breach of the order, given the output of `cargo metadata`.
///
/// Optional, build and platform dependencies count. Those of tests do not.
///
/// # Panics
///
/// If the metadata is not of format version 1.
pub fn check(metadata: &Value) -> Vec<String> {
    let root = metadata["workspace_root"].as_str().expect("a workspace root");
    let relative = |path: &Value| {
        let path = Path::new(path.as_str()?);
        Some(path.strip_prefix(root).unwrap_or(path).to_owned())
    };
    let mut violations = Vec::new();
    for package in metadata["packages"].as_array().expect("a list of packages") {
        let manifest = relative(&package["manifest_path"]).expect("a manifest");
        let role = Role::of(manifest.parent().expect("a manifest's folder"));
        for dependency in package["dependencies"].as_array().expect("a list of dependencies") {
            if dependency["kind"] != "dev"
                && let Some(folder) = relative(&dependency["path"])
                && !role.may_depend_on(Role::of(&folder))
            {
                let (manifest, folder) = (manifest.display(), folder.display());
                violations.push(format!("{manifest}: must not depend on {folder}"));
            }
        }
    }
    violations
}
