//! The order among the folders of one crate.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use crate::scan::{ItemPath, Reference, Scan};

/// Folders, lowest first. Each imports only from earlier rows, and so not from its own row.
///
/// The folder around a listed one, such as `engine` for `engine/core`, is a *parent*, as the crate's
/// root is. A parent's own file only declares modules and re-exports their items.
pub type Order<'a> = &'a [&'a [&'a str]];

/// A Rust file.
pub struct Source {
    /// Its path below `src`, with `/` between the parts.
    pub path: String,
    /// Its code.
    pub text: String,
}

/// Reads all Rust files below `src`, whether or not a module declares them.
pub fn read(src: &Path) -> io::Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(src.join(&folder))? {
            let entry = entry?;
            let path = format!("{folder}{}", entry.file_name().display());
            if entry.path().is_dir() {
                folders.push(path + "/");
            } else if path.ends_with(".rs") {
                sources.push(Source { path, text: fs::read_to_string(entry.path())? });
            }
        }
    }
    sources.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(sources)
}

/// Returns a `file:line: message` for each breach of the order, outside `#[cfg(test)]` modules.
pub fn check(order: Order, sources: &[Source]) -> Vec<String> {
    let mut violations = Vec::new();
    let mut files = Vec::new();
    for Source { path, text } in sources {
        let module = module_of(path);
        match text.parse() {
            Ok(tokens) => files.push((path, Scan::of(tokens, &module), module)),
            Err(error) => violations.push(format!("{path}:{}: {error}", error.span().start().line)),
        }
    }

    let mut layers = Layers::new(order);
    let mut test_modules = Vec::new();
    for (_, scan, _) in &files {
        layers.learn_aliases(scan);
        test_modules.extend(&scan.test_modules);
    }

    for (path, scan, module) in &files {
        if test_modules.iter().any(|tests| module.starts_with(tests)) {
            continue;
        }
        if let Some(message) = layers.unlisted(module) {
            violations.push(format!("{path}:1: {message}"));
            continue;
        }
        for reference in &scan.references {
            if let Some(message) = layers.breach(reference) {
                violations.push(format!("{path}:{}: {message}", reference.line));
            }
        }
        for opaque in &scan.opaque {
            let (line, construct) = (opaque.line, opaque.construct);
            violations.push(format!("{path}:{line}: `{construct}` hides which folder is imported"));
        }
    }
    violations
}

fn module_of(file: &str) -> ItemPath {
    match file.trim_end_matches(".rs") {
        "lib" => Vec::new(),
        stem => split(stem.trim_end_matches("/mod")),
    }
}

fn split(path: &str) -> ItemPath {
    path.split('/').map(str::to_owned).collect()
}

fn display(path: &[String]) -> String {
    path.iter().fold("crate".to_owned(), |text, name| text + "::" + name)
}

#[derive(PartialEq)]
struct Folder<'a> {
    name: &'a str,
    module: ItemPath,
    row: usize,
}

struct Layers<'a> {
    folders: Vec<Folder<'a>>,
    /// What the names in parents stand for: `Error` for `base::Error`.
    aliases: HashMap<ItemPath, ItemPath>,
}

impl<'a> Layers<'a> {
    fn new(order: Order<'a>) -> Self {
        let folders = order.iter().enumerate().flat_map(|(row, names)| {
            names
                .iter()
                .map(move |name| Folder { name, module: split(name), row })
        });
        Self { folders: folders.collect(), aliases: HashMap::new() }
    }

    fn learn_aliases(&mut self, scan: &Scan) {
        for Reference { module, target, imported_as, .. } in &scan.references {
            if let Some(name) = imported_as
                && name != "*"
                && self.is_parent(module)
            {
                let alias = [module.clone(), vec![name.clone()]].concat();
                self.aliases.insert(alias, target.clone());
            }
        }
        for path in &scan.exported_macros {
            self.aliases.insert(path[path.len() - 1..].to_vec(), path.clone());
        }
    }

    fn is_parent(&self, module: &[String]) -> bool {
        let is_inside = |folder: &Folder| folder.module.starts_with(module);
        self.folder_of(module).is_none() && self.folders.iter().any(is_inside)
    }

    fn folder_of(&self, path: &[String]) -> Option<&Folder<'a>> {
        self.folders.iter().find(|folder| path.starts_with(&folder.module))
    }

    /// The folder that a path leads to, through any re-exports of parents.
    fn resolve(&self, path: &[String]) -> Option<&Folder<'a>> {
        let mut path = path.to_vec();
        // The bound ends a cycle of aliases.
        for _ in 0..=self.aliases.len() {
            if let Some(folder) = self.folder_of(&path) {
                return Some(folder);
            }
            let (alias, target) = self.aliases.iter().find(|(alias, _)| path.starts_with(alias))?;
            path = [target, &path[alias.len()..]].concat();
        }
        None
    }

    fn unlisted(&self, module: &[String]) -> Option<String> {
        let is_listed = self.is_parent(module) || self.folder_of(module).is_some();
        (!is_listed).then(|| format!("`{}` is in no listed folder", display(module)))
    }

    fn breach(&self, reference: &Reference) -> Option<String> {
        let Some(from) = self.folder_of(&reference.module) else {
            return self.unlisted(&reference.module);
        };
        let (name, path) = (from.name, display(&reference.target));
        match self.resolve(&reference.target) {
            Some(to) if to == from || to.row < from.row => None,
            Some(to) => Some(format!("{name} must not import {}: `{path}`", to.name)),
            None => Some(format!("{name} imports `{path}`, which is not within one listed folder")),
        }
    }
}
