//! Finds the paths in a source file that may lead out of its module.
//!
//! It reads tokens, since a syntax tree leaves the bodies and arguments of macros unparsed. Among
//! tokens a comment is absent and a doc comment is a string, so neither is taken for a path.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// The names that lead from the crate's root to a module or an item.
pub(crate) type ItemPath = Vec<String>;

/// One path in the code. A `use` tree has one for each leaf.
pub(crate) struct Reference {
    pub module: ItemPath,
    pub line: usize,
    pub target: ItemPath,
    /// The name that a `use` gives to the target.
    pub imported_as: Option<String>,
}

/// A construct that brings in code without a path, and so would escape the check.
pub(crate) struct Opaque {
    pub line: usize,
    pub construct: &'static str,
}

#[derive(Default)]
pub(crate) struct Scan {
    pub references: Vec<Reference>,
    pub opaque: Vec<Opaque>,
    pub test_modules: Vec<ItemPath>,
    /// Each `#[macro_export]` macro, under the module that defines it.
    pub exported_macros: Vec<ItemPath>,
}

impl Scan {
    pub fn of(tokens: TokenStream, module: &[String]) -> Self {
        let mut scan = Self::default();
        scan.tokens(tokens, module);
        scan
    }

    fn tokens(&mut self, tokens: TokenStream, module: &[String]) {
        let tokens = Vec::from_iter(tokens);
        let mut rest = tokens.as_slice();
        let mut attributes = Vec::new();
        while !rest.is_empty() {
            rest = match rest {
                [hash, TokenTree::Group(attribute), rest @ ..] if is(hash, "#") => {
                    attributes.push(attribute);
                    rest
                }
                [word, rest @ ..] if is(word, "pub") => skip_restriction(rest),
                _ => self.after_attributes(&std::mem::take(&mut attributes), rest, module),
            };
        }
        for attribute in attributes {
            self.attribute(attribute, module);
        }
    }

    /// Reads a module, a path or else one token, and returns what follows.
    fn after_attributes<'t>(
        &mut self,
        attributes: &[&Group],
        tokens: &'t [TokenTree],
        module: &[String],
    ) -> &'t [TokenTree] {
        let has = |test: fn(&[TokenTree]) -> bool| {
            attributes.iter().any(|attribute| test(&contents(attribute)))
        };
        if let [word, name, _, rest @ ..] = tokens
            && is(word, "mod")
            && has(is_test_only)
        {
            self.test_modules.push(child(module, name));
            return rest;
        }
        for attribute in attributes {
            self.attribute(attribute, module);
        }
        match tokens {
            [word, name, TokenTree::Group(body), rest @ ..] if is(word, "mod") => {
                self.tokens(body.stream(), &child(module, name));
                rest
            }
            [word, _, name, rest @ ..] if is(word, "macro_rules") && has(is_macro_export) => {
                self.exported_macros.push(child(module, name));
                rest
            }
            [word, _, name, rest @ ..] if is(word, "extern") && is(name, "self") => {
                self.refuse("extern crate self", word);
                rest
            }
            [word, _, rest @ ..] if is(word, "extern") => rest,
            [word, bang, TokenTree::Group(_), rest @ ..]
                if is(word, "include") && is(bang, "!") =>
            {
                self.refuse("include!", word);
                rest
            }
            // In a file that holds folders, such as `lib.rs`, a `use` may start at a folder's name.
            [word, rest @ ..] if is(word, "use") => self.path(rest, module.to_vec(), module, true),
            [word, ..] if is(word, "crate") => self.path(tokens, Vec::new(), module, false),
            [word, colon, ..] if (is(word, "super") || is(word, "self")) && is(colon, ":") => {
                self.path(tokens, module.to_vec(), module, false)
            }
            [TokenTree::Group(group), rest @ ..] => {
                self.tokens(group.stream(), module);
                rest
            }
            _ => &tokens[1..],
        }
    }

    /// Reads a path or a `use` tree that goes on from `target`, and returns what follows it.
    fn path<'t>(
        &mut self,
        mut tokens: &'t [TokenTree],
        mut target: ItemPath,
        module: &[String],
        is_import: bool,
    ) -> &'t [TokenTree] {
        let mut line = None;
        loop {
            match tokens {
                [dollar, word, ..] if is(dollar, "$") && is(word, "crate") => {
                    tokens = &tokens[1..];
                    continue;
                }
                [TokenTree::Group(tree), rest @ ..] if tree.delimiter() == Delimiter::Brace => {
                    for branch in contents(tree).split(|token| is(token, ",")) {
                        self.path(branch, target.clone(), module, is_import);
                    }
                    return rest;
                }
                [word, ..] if is(word, "crate") => target.clear(),
                [word, ..] if is(word, "super") => drop(target.pop()),
                [word, ..] if is(word, "self") => {}
                [word, ..] if is(word, "*") || matches!(word, TokenTree::Ident(_)) => {
                    target.push(name_of(word));
                }
                _ => break,
            }
            line = Some(tokens[0].span().start().line);
            tokens = &tokens[1..];
            match tokens {
                [first, second, rest @ ..] if is(first, ":") && is(second, ":") => tokens = rest,
                _ => break,
            }
        }
        if let Some(line) = line {
            let name = match tokens {
                [word, alias, ..] if is(word, "as") => Some(name_of(alias)),
                _ => target.last().cloned(),
            };
            let imported_as = name.filter(|_| is_import);
            self.references
                .push(Reference { module: module.to_vec(), line, target, imported_as });
        }
        tokens
    }

    fn attribute(&mut self, attribute: &Group, module: &[String]) {
        self.meta(&contents(attribute), module);
        self.tokens(attribute.stream(), module);
    }

    fn meta(&mut self, meta: &[TokenTree], module: &[String]) {
        match meta {
            [word, _, _] if is(word, "path") => self.refuse("#[path]", word),
            [word, ..] if is(word, "macro_use") => self.refuse("#[macro_use]", word),
            [word, TokenTree::Group(list)] if is(word, "serde") => self.quoted_paths(list, module),
            [word, TokenTree::Group(list)] if is(word, "cfg_attr") => {
                for meta in contents(list).split(|token| is(token, ",")).skip(1) {
                    self.meta(meta, module);
                }
            }
            _ => {}
        }
    }

    /// Serde takes code in strings, as in `with = "crate::time::text"`.
    fn quoted_paths(&mut self, list: &Group, module: &[String]) {
        for token in list.stream() {
            if let TokenTree::Group(list) = &token {
                self.quoted_paths(list, module);
            } else if let Some(code) = token.to_string().split('"').nth(1)
                && code.contains("::")
                && let Ok(code) = code.parse()
            {
                let line = token.span().start().line;
                let found = Self::of(code, module).references.into_iter();
                self.references
                    .extend(found.map(|reference| Reference { line, ..reference }));
            }
        }
    }

    fn refuse(&mut self, construct: &'static str, at: &TokenTree) {
        let line = at.span().start().line;
        self.opaque.push(Opaque { line, construct });
    }
}

/// The parentheses of `pub(in crate::engine)` import nothing, but those of `pub (crate::A, u8)` are a type.
fn skip_restriction(tokens: &[TokenTree]) -> &[TokenTree] {
    let [TokenTree::Group(group), rest @ ..] = tokens else { return tokens };
    match contents(group).as_slice() {
        [TokenTree::Ident(_)] => rest,
        [word, ..] if is(word, "in") => rest,
        _ => tokens,
    }
}

/// Whether an attribute, or a condition within one, holds only in tests.
fn is_test_only(meta: &[TokenTree]) -> bool {
    match meta {
        [word] => is(word, "test"),
        [word, TokenTree::Group(list)] if is(word, "cfg") || is(word, "all") => {
            contents(list).split(|token| is(token, ",")).any(is_test_only)
        }
        _ => false,
    }
}

fn is_macro_export(meta: &[TokenTree]) -> bool {
    meta.first().is_some_and(|word| is(word, "macro_export"))
}

/// Whether a token is this word or punctuation mark.
fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(word) => word == text,
        TokenTree::Punct(mark) => text.chars().eq([mark.as_char()]),
        TokenTree::Group(_) | TokenTree::Literal(_) => false,
    }
}

fn contents(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

fn name_of(token: &TokenTree) -> String {
    token.to_string().trim_start_matches("r#").to_owned()
}

fn child(module: &[String], name: &TokenTree) -> ItemPath {
    [module, &[name_of(name)]].concat()
}
