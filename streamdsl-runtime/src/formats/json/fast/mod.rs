//! The fast path for reading JSON Lines.
//!
//! It reads a line only if the general reader, [`read`](super::read), would give the same value.
//! At an error or at anything unusual it gives the line up, and the general reader decides and words
//! the error. Three things make it faster:
//!
//! - `layout` remembers which key followed which. One comparison then passes a comma, a key, its
//!   colon and the spaces between them, and a key is compared with the fields' names only once.
//! - `scan` and `number` check and convert values many bytes at a time.
//! - `parser` and `access`, which serde calls, keep no positions or messages for errors.
//!
//! It leaves to the general reader the objects that serde buffers, bytes, integers over 64 bits, and
//! keys that are not text.

/// Implements these methods of `Deserializer` by giving up.
macro_rules! left_to_the_general_reader {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value> {
            Err(give_up())
        }
    )*};
}

mod access;
mod key;
mod layout;
mod number;
mod parser;
pub(in crate::formats) mod scan;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeOwned};

use self::layout::KeyPredictor;
use self::parser::Parser;
use crate::state::will_read;
use crate::time::{TimeCache, TimeFormat};

/// The fast reader: the caches and buffers that a worker keeps from line to line.
pub struct FastReader {
    predictor: KeyPredictor,
    /// The last string that had escapes, without them.
    unescaped: String,
    times: TimeCache,
    /// Whether some crate of the program has turned on `serde_json`'s `arbitrary_precision`. A type
    /// that takes any value then expects a number's digits.
    has_arbitrary_precision: bool,
}

impl Default for FastReader {
    fn default() -> Self {
        Self {
            predictor: KeyPredictor::default(),
            unescaped: String::new(),
            times: TimeCache::default(),
            has_arbitrary_precision: "1e999".parse::<serde_json::Number>().is_ok(),
        }
    }
}

impl FastReader {
    /// Reads the line that begins at `start`, and returns its record and the start of the next line. `None`
    /// means that the line must go to the general reader.
    #[inline(always)]
    pub(crate) fn read_line<T: DeserializeOwned>(
        &mut self,
        text: &str,
        start: usize,
        times: &TimeFormat,
    ) -> Option<(T, usize)> {
        // Prefetch the text ahead, since a chunk of long lines does not fit the nearer caches.
        will_read(text.as_ptr().wrapping_add(start + 1024), 256);
        HAS_GIVEN_UP.set(false);
        let mut parser = Parser::new(text, start, times, self);
        let outcome = times.lend_for_record(|| {
            let record = T::deserialize(&mut parser)?;
            let next_line = parser.end_line()?;
            if HAS_GIVEN_UP.get() { Err(GaveUp(())) } else { Ok((record, next_line)) }
        });
        outcome.ok()
    }
}

thread_local! {
    /// Whether a `GaveUp` has been made during this line. A field's own `Deserialize` may catch the
    /// error and go on with a default, where the general reader would have had a value for it.
    static HAS_GIVEN_UP: Cell<bool> = const { Cell::new(false) };
}

/// The fast path's only error.
#[derive(Debug)]
struct GaveUp(());

type Result<T> = std::result::Result<T, GaveUp>;

#[cold]
fn give_up() -> GaveUp {
    HAS_GIVEN_UP.set(true);
    GaveUp(())
}

impl fmt::Display for GaveUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the line is left to the general reader")
    }
}

impl std::error::Error for GaveUp {}

impl de::Error for GaveUp {
    fn custom<T: fmt::Display>(_message: T) -> Self {
        give_up()
    }
}
