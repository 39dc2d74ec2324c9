//! The message types of a `.proto` file, and the indexes by which a frame picks one.
//!
//! The indexes are the path to a nested type, after their count, all as zigzag varints. A count of zero
//! stands for the file's first type.
//!
//! A compiler adds a nested type for the entries of each `map` field. Confluent's Java client counts only
//! the types in the text, as a sink does here. Its Python client counts those too, so a source takes both.

use prost::encoding::{decode_varint, encode_varint};

use super::proto_tokens::Tokens;

/// How many blocks of a file may lie within each other.
const DEEPEST: usize = 100;

/// The message types of a file, or those that are nested in one.
#[derive(Default)]
pub(crate) struct MessageTypes(Vec<MessageType>);

#[derive(Default)]
pub(crate) struct MessageType {
    pub(crate) full_name: String,
    /// Its last name as [`plain`] makes it.
    plain_name: String,
    /// Whether it stands in the text, and has not been added for a map or a group.
    is_written: bool,
    nested: MessageTypes,
}

enum BlockEnd {
    Brace,
    File,
}

/// prost turns `HTTP_request` into `HttpRequest`, so case and underscores tell nothing.
fn plain(name: &str) -> impl Iterator<Item = u8> {
    name.bytes()
        .filter(|&byte| byte != b'_')
        .map(|byte| byte.to_ascii_lowercase())
}

/// The last name of a Rust type, such as `Click` for `shop::Click`, or for a `Box` of that.
pub(crate) fn rust_name<T>() -> &'static str {
    let path = std::any::type_name::<T>().trim_end_matches('>');
    path.rsplit(':').next().unwrap_or(path)
}

impl MessageType {
    fn written(scope: &str, name: &str) -> Self {
        let full_name = [scope, name].join(".").trim_start_matches('.').into();
        let plain_name = plain(name).map(char::from).collect();
        Self { full_name, plain_name, is_written: true, nested: MessageTypes::default() }
    }

    /// Whether prost would give this type that name in Rust.
    #[inline]
    pub(crate) fn is_rust_type(&self, name: &str) -> bool {
        plain(name).eq(self.plain_name.bytes())
    }
}

impl MessageTypes {
    /// Reads only the file's outline, so that any syntax or edition will do. The registry checks the rest.
    /// Imports are left alone, since a frame's indexes are into the file itself.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut types = Self::default();
        match types.read_block(&mut Tokens(text), "", 0) {
            Some(BlockEnd::File) => Ok(types),
            _ => Err("the Protobuf schema is not valid: its braces do not match".into()),
        }
    }

    /// Adds the types up to the end of a block or of the file. `scope` is the full name of the package or
    /// the type around them. Gives `None` if an inner block is left open or lies too deep.
    fn read_block(
        &mut self,
        tokens: &mut Tokens<'_>,
        scope: &str,
        depth: usize,
    ) -> Option<BlockEnd> {
        let (mut statement, mut scope) = (Vec::new(), scope.to_owned());
        while let Some(token) = tokens.next() {
            let mut enter = |block: &mut Self, scope: &str| {
                let end =
                    (depth < DEEPEST).then(|| block.read_block(tokens, scope, depth + 1))??;
                matches!(end, BlockEnd::Brace).then_some(())
            };
            match (&statement[..], token) {
                (_, "}") => return Some(BlockEnd::Brace),
                (["package", name @ ..], ";") if depth == 0 => scope = name.concat(),
                (["map"], "<") => self.0.push(MessageType::default()),
                (["message", name] | ["export" | "local", "message", name], "{") => {
                    let mut own = MessageType::written(&scope, name);
                    enter(&mut own.nested, &own.full_name)?;
                    self.0.push(own);
                }
                ([.., "group", _, "=", _], "{") => {
                    enter(&mut Self::default(), &scope)?;
                    self.0.push(MessageType::default());
                }
                (_, "{") => enter(self, &scope)?,
                (_, ";") => {}
                _ => {
                    statement.push(token);
                    continue;
                }
            }
            statement.clear();
        }
        Some(BlockEnd::File)
    }

    /// Takes the indexes from the start of `bytes`, and gives the type that they name. If the two ways of
    /// counting differ, it prefers a type that `is_wanted`.
    #[inline]
    pub(crate) fn take_indexed(
        &self,
        bytes: &mut &[u8],
        is_wanted: impl Fn(&MessageType) -> bool,
    ) -> Result<&MessageType, &'static str> {
        let mut again = *bytes;
        let by_text = self.walk(bytes, false);
        if let Some(wanted) = by_text.filter(|own| is_wanted(own)) {
            return Ok(wanted);
        }
        match (self.walk(&mut again, true).filter(|own| own.is_written), by_text) {
            (Some(own), other) if other.is_none() || is_wanted(own) => {
                *bytes = again;
                Ok(own)
            }
            _ => by_text.ok_or("the frame's indexes name none of its message types"),
        }
    }

    #[inline]
    fn walk(&self, bytes: &mut &[u8], counts_map_entries: bool) -> Option<&MessageType> {
        let mut number = || {
            let zigzag = decode_varint(bytes).ok().filter(|zigzag| zigzag % 2 == 0);
            zigzag.and_then(|zigzag| usize::try_from(zigzag / 2).ok())
        };
        let count = number()?;
        let first_index = if count == 0 { 0 } else { number()? };
        let first = self.0.iter().filter(|own| own.is_written).nth(first_index)?;
        let is_counted = |own: &&MessageType| own.is_written || counts_map_entries;
        (1..count)
            .try_fold(first, |outer, _| outer.nested.0.iter().filter(is_counted).nth(number()?))
    }

    /// The encoded indexes and the full name of the one type for which `is_meant` holds.
    pub(crate) fn find(
        &self,
        is_meant: impl Fn(&MessageType) -> bool,
    ) -> Option<(Vec<u8>, String)> {
        let mut found = Vec::new();
        self.each(&mut Vec::new(), &mut |path, own| {
            found.extend(is_meant(own).then(|| (encode_indexes(path), own.full_name.clone())));
        });
        found.pop().filter(|_| found.is_empty())
    }

    fn each(&self, path: &mut Vec<usize>, visit: &mut impl FnMut(&[usize], &MessageType)) {
        for (index, own) in self.0.iter().filter(|own| own.is_written).enumerate() {
            path.push(index);
            visit(path, own);
            own.nested.each(path, visit);
            path.pop();
        }
    }
}

fn encode_indexes(path: &[usize]) -> Vec<u8> {
    let (path, mut bytes) = (if path == [0] { &[] } else { path }, Vec::new());
    for number in [path.len()].iter().chain(path) {
        encode_varint(2 * *number as u64, &mut bytes);
    }
    bytes
}
