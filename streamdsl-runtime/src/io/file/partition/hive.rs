//! Spells a value for a folder's name such as `shop=Caf%2Fe`, so that Hive's readers get it back.
//!
//! Different values never get the same spelling, and none has a separator. The name before the `=` keeps a
//! value such as `..`, `_tmp` or `CON` from meaning anything to a file system or a reader.

use std::hash::Hasher;
use std::io::Write;

/// The spelling of a missing value.
pub(super) const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// The most bytes of a name that common file systems take.
const LONGEST_FOLDER: usize = 255;
const LONGEST_NAME: usize = 64;

/// Fails unless `name` can stand before the `=` as it is.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_fit = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
        && name.len() <= LONGEST_NAME;
    is_fit.then_some(()).ok_or_else(|| {
        format!(
            "{name:?} cannot name a partition: it must start with a letter, have only letters, \
             digits, `_` and `-`, and be at most {LONGEST_NAME} bytes long"
        )
    })
}

/// Hive decodes each escape as a character of its own, so what is not ASCII must stay as it is.
fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | 0x80..)
}

/// Appends the spelling of `text`, for a folder whose name has `used` bytes before it.
#[inline]
pub(super) fn escape(text: &str, used: usize, out: &mut Vec<u8>) {
    // A reader may take `null` for a missing value too. Windows drops a dot at the end.
    let looks_null = text == NULL || text.eq_ignore_ascii_case("null");
    let (room, ends_in_dot) = (LONGEST_FOLDER - used, text.ends_with('.'));
    if text.len() <= room && !looks_null && !ends_in_dot && text.bytes().all(is_plain) {
        return out.extend_from_slice(text.as_bytes());
    }
    let start = out.len();
    // Where the spelling ends if it must be cut short: between two characters, with room for the hash.
    let mut cut = start;
    for (at, byte) in text.bytes().enumerate() {
        if is_plain(byte) && !(looks_null && at == 0) && !(ends_in_dot && at + 1 == text.len()) {
            out.push(byte);
        } else {
            let digit = |half: u8| b"0123456789ABCDEF"[usize::from(half)];
            out.extend([b'%', digit(byte >> 4), digit(byte & 15)]);
        }
        if out.len() - start > room {
            out.truncate(cut);
            return append_hash(text, out);
        }
        if text.is_char_boundary(at + 1) && out.len() - start + HASH_LEN <= room {
            cut = out.len();
        }
    }
}

const HASH_LEN: usize = 33;

/// Appends a `~`, which is escaped in any other spelling, and 128 bits that stand for the whole text.
#[expect(deprecated, reason = "unlike its replacement, it is sure to hash alike in every release")]
fn append_hash(text: &str, out: &mut Vec<u8>) {
    let [high, low] = [0, 1].map(|key| {
        let mut hasher = std::hash::SipHasher::new_with_keys(key, 0);
        hasher.write(text.as_bytes());
        hasher.finish()
    });
    write!(out, "~{high:016x}{low:016x}").expect("memory can be written");
}

/// The names and the values in the folders of `path`, from the outermost.
#[cfg(feature = "parquet")]
pub(in crate::io::file) fn partitions_in(path: &std::path::Path) -> Vec<(String, Option<String>)> {
    let decoded = |text| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    let folders = path.parent().into_iter().flatten();
    let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('='));
    // DuckDB spells a missing value `NULL`.
    pairs
        .map(|(name, value)| {
            (decoded(name), (value != NULL && value != "NULL").then(|| decoded(value)))
        })
        .collect()
}
