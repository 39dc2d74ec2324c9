//! Lists the files that a pattern matches.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use super::identity::file_id;
use crate::error::Error;

/// In the order of their paths.
pub(super) fn matches(pattern: &str) -> Result<Vec<PathBuf>, Error> {
    let found = glob::glob(pattern)
        .map_err(|why| Error::invalid(format!("{pattern:?} is not a glob: {}", why.msg)))?;
    let mut paths = found.collect::<Result<Vec<_>, _>>().map_err(|error| {
        Error::io(format!("cannot list {}", error.path().display()), error.into())
    })?;
    // The crate's own option for this also drops the hidden names that the pattern asks for.
    let asked_for =
        Vec::from_iter(hidden_names(pattern.as_ref()).flat_map(|name| Pattern::new(&name)));
    let is_asked_for = |name: String| asked_for.iter().any(|pattern| pattern.matches(&name));
    paths.retain(|path| hidden_names(path).all(is_asked_for) && !path.is_dir());

    // Of a file's names, the one that no link leads through is kept, since it gives the file's place.
    paths.sort_by_cached_key(|path| {
        (path.ancestors().filter(|part| part.is_symlink()).count(), path.clone())
    });
    paths.dedup();
    let mut seen = HashSet::new();
    paths.retain(|path| {
        let id = path.metadata().ok().and_then(|metadata| file_id(&metadata));
        id.is_none_or(|id| seen.insert(id))
    });
    paths.sort();
    Ok(paths)
}

fn hidden_names(path: &Path) -> impl Iterator<Item = String> {
    let names = path.components().filter_map(|component| match component {
        Component::Normal(name) => Some(name.to_string_lossy().into_owned()),
        _ => None,
    });
    names.filter(|name| name.starts_with('.'))
}
