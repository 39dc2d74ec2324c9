//! [`Text`], a string that is cheap as a key. Its traits are here, and its unsafe storage is in `repr`.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub(crate) use self::repr::Packed;
use self::repr::Repr;

mod repr;

/// An immutable string that needs no allocation up to 23 bytes, and none to clone at any length.
///
/// Use it in place of `String` for keys and tags. It derefs to `str` and compares with one.
#[derive(Clone)]
pub struct Text(Repr);

impl Text {
    /// A copy of `text`.
    #[inline(always)]
    pub fn new(text: &str) -> Self {
        Self(Repr::new(text))
    }

    /// The text as a string slice.
    #[inline(always)]
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Compares with a `str` as three words, if it is short. For a literal, those are worked out at compile
    /// time.
    #[inline(always)]
    fn equals(&self, other: &str) -> bool {
        match repr::pack(other) {
            Some(words) => same_words(self.0.words(), words),
            None => self.as_str() == other,
        }
    }
}

#[inline(always)]
fn same_words([a, b, c]: [u64; 3], [x, y, z]: [u64; 3]) -> bool {
    (a ^ x) | (b ^ y) | (c ^ z) == 0
}

impl PartialEq for Text {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        same_words(self.0.words(), other.0.words())
            || self.0.shared().is_some_and(|a| other.0.shared() == Some(a))
    }
}

impl Eq for Text {}

impl Default for Text {
    fn default() -> Self {
        Self::new("")
    }
}

impl Deref for Text {
    type Target = str;

    #[inline(always)]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    #[inline]
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.as_str().to_owned()
    }
}

impl From<Text> for Vec<u8> {
    fn from(text: Text) -> Self {
        text.as_bytes().into()
    }
}

impl Hash for Text {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        // This function makes no call, so the hasher stays in registers, even for a key that is a tuple or
        // a struct.
        let [a, b, c] = match self.0.shared().map(str::as_bytes) {
            None => self.0.words(),
            Some(long) => {
                let whole = long.as_chunks::<16>().0;
                whole
                    .iter()
                    .for_each(|part| state.write_u128(u128::from_le_bytes(*part)));
                let end = long.last_chunk().map_or(0, |end| u128::from_le_bytes(*end));
                [(end >> 64) as u64, end as u64, long.len() as u64]
            }
        };
        state.write_u128(u128::from(a) << 64 | u128::from(b));
        state.write_u64(c);
    }
}

impl Ord for Text {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self.0.shared().is_some() || other.0.shared().is_some() {
            return self.as_str().cmp(other);
        }
        // An inline text is padded with zeros and ends in its length, so its bytes sort as it does.
        let sortable = |text: &Self| {
            let [a, b, c] = text.0.words().map(u64::from_be);
            (u128::from(a) << 64 | u128::from(b), c)
        };
        sortable(self).cmp(&sortable(other))
    }
}

impl PartialOrd for Text {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

macro_rules! compares_with {
    ($($other:ty),*) => {$(
        impl PartialEq<$other> for Text {
            #[inline(always)]
            fn eq(&self, other: &$other) -> bool {
                self.equals(other)
            }
        }

        impl PartialEq<Text> for $other {
            #[inline(always)]
            fn eq(&self, other: &Text) -> bool {
                other == self
            }
        }
    )*};
}
compares_with!(str, &str, String);

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(Text::new(text))
            }

            #[inline(always)]
            fn visit_borrowed_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(Text::new(text))
            }
        }

        deserializer.deserialize_str(Visitor)
    }
}
