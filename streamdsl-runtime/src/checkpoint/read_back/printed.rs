//! Hashes a value's `Debug` text, which shows what serde may not: skipped fields, and all of a number's
//! digits.
//!
//! A hash is a sum over the fragments that `Debug` passes to `write_str`, so the order of a `HashMap` does
//! not matter. Rust does not promise how the text is cut into fragments. If that changes, fields are told
//! apart less well, but a faithful copy still has the hash of its original.

use std::fmt::{self, Debug, Write};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

/// The hashes of one value's `Debug` text, field by field.
#[derive(Default)]
pub(super) struct Printed {
    /// The name and hash of each of the value's own fields. The text before the first field has an empty
    /// name.
    pub(super) fields: Vec<(String, u64)>,
    /// How deep in braces the text is. It is 1 among the value's own fields.
    depth: isize,
    last_piece: String,
}

impl Printed {
    pub(super) fn new(value: &dyn Debug) -> Self {
        let mut printed = Self { fields: vec![(String::new(), 0)], ..Self::default() };
        // If `Debug` fails, the text that it has written until then is hashed.
        let _ = write!(printed, "{value:?}");
        printed
    }

    /// Tracks the depth, and starts a new hash at each of the value's own fields.
    fn follow_structure(&mut self, piece: &str) {
        let is_name = |word: &str| word.chars().all(|c| c.is_alphanumeric() || c == '_');
        match piece {
            " { " => self.depth += 1,
            " }" | ", .. }" => self.depth -= 1,
            // A map's braces count twice, so that its keys are never taken for fields.
            "{" => self.depth += 2,
            "}" => self.depth -= 2,
            ": " if self.depth == 1 && is_name(&self.last_piece) => {
                self.fields.push((self.last_piece.clone(), 0));
            }
            _ => {}
        }
    }
}

impl Write for Printed {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.follow_structure(piece);
        let hash = |piece: &str| FixedState::default().hash_one(piece);
        let shortest = without_trailing_zeros(piece);
        // Take the minus sign of a zero out again, so that -0.0 hashes as 0.0 does.
        let sign_of_zero = if shortest == "0" && self.last_piece == "-" { hash("-") } else { 0 };
        if let Some((_, sum)) = self.fields.last_mut() {
            *sum = sum.wrapping_add(hash(shortest)).wrapping_sub(sign_of_zero);
        }
        piece.clone_into(&mut self.last_piece);
        Ok(())
    }
}

/// The shortest spelling of a decimal such as `5.00`. Other text stays as it is.
pub(super) fn without_trailing_zeros(text: &str) -> &str {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match text.split_once('.') {
        Some((whole, fraction)) if is_digits(whole) && is_digits(fraction) => {
            text.trim_end_matches('0').trim_end_matches('.')
        }
        _ => text,
    }
}
