//! The message types of a `.proto` file, and the indexes by which a frame picks one.
//!
//! The indexes are the path to a nested type, after their count, all as zigzag varints. A count of zero
//! stands for the file's first type.
//!
//! A compiler adds a nested type for the entries of each `map` field. Confluent's Java client counts only
//! the types in the text, as a sink does here. Its Python client counts those too, so a source takes both.

use prost::encoding::{decode_varint, encode_varint};
use prost_types::DescriptorProto;

/// The message types of a file, or those that are nested in one.
pub(crate) struct MessageTypes(Vec<MessageType>);

pub(crate) struct MessageType {
    pub(crate) full_name: String,
    /// Its last name as [`plain`] makes it.
    plain_name: String,
    /// Whether it stands in the text, and has not been added for a map.
    is_written: bool,
    nested: MessageTypes,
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
    /// Whether prost would give this type that name in Rust.
    #[inline]
    pub(crate) fn is_rust_type(&self, name: &str) -> bool {
        plain(name).eq(self.plain_name.bytes())
    }
}

impl MessageTypes {
    /// Imports are left alone, since a frame's indexes are into the file itself.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let file = protox_parse::parse("schema.proto", text.trim_start_matches('\u{feff}'));
        let file = file.map_err(|why| format!("the Protobuf schema is not valid: {why}"))?;
        Ok(Self::of(&file.message_type, file.package()))
    }

    fn of(types: &[DescriptorProto], scope: &str) -> Self {
        let convert = |own: &DescriptorProto| {
            let full_name = [scope, own.name()].join(".").trim_start_matches('.').to_owned();
            let plain_name = plain(own.name()).map(char::from).collect();
            let is_written = !own.options.as_ref().is_some_and(|options| options.map_entry());
            let nested = Self::of(&own.nested_type, &full_name);
            MessageType { full_name, plain_name, is_written, nested }
        };
        Self(types.iter().map(convert).collect())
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
        let first = self.0.get(if count == 0 { 0 } else { number()? })?;
        (1..count).try_fold(first, |outer, _| {
            outer
                .nested
                .0
                .iter()
                .filter(|own| own.is_written || counts_map_entries)
                .nth(number()?)
        })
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
