//! Takes encoded bytes apart. No length or count is trusted beyond the bytes that are there.

use super::schema::{Kind, Schema, Type, TypeId};
use crate::base::short_utf8;
use crate::formats::misfit::{Misfit, Result};
use crate::time::TimeFormat;

/// How many records, arrays and maps may lie within each other.
const DEEPEST: u32 = 128;

/// How many records and items of one value may take no bytes, as nulls do. A few bytes could otherwise
/// claim any number of them.
const MOST_EMPTY: u32 = 1 << 16;

/// The rest of one value's bytes.
pub(super) struct Input<'de> {
    pub(super) schema: &'de Schema,
    pub(super) times: &'de TimeFormat,
    /// Whether this is the [quick attempt](Schema::read_quickly) at a value.
    pub(super) is_quick: bool,
    rest: &'de [u8],
    depth: u32,
    empty: u32,
}

#[cold]
fn cut_off() -> Misfit {
    Misfit::new("the data ends before the value does")
}

impl<'de> Input<'de> {
    #[inline(always)]
    pub(super) fn new(schema: &'de Schema, bytes: &'de [u8], times: &'de TimeFormat) -> Self {
        Self { schema, times, is_quick: false, rest: bytes, depth: 0, empty: 0 }
    }

    /// How many bytes are left.
    #[inline(always)]
    pub(super) fn left(&self) -> usize {
        self.rest.len()
    }

    #[inline(always)]
    pub(super) fn type_of(&self, id: TypeId) -> &'de Type {
        &self.schema.types[id]
    }

    #[inline(always)]
    pub(super) fn long(&mut self) -> Result<i64> {
        let Some((number, len)) = self.rest.first_chunk().and_then(read_short_long) else {
            return self.any_long();
        };
        self.rest = &self.rest[len..];
        Ok(number)
    }

    #[inline(never)]
    fn any_long(&mut self) -> Result<i64> {
        let (number, len) = read_long(self.rest)?;
        self.rest = &self.rest[len..];
        Ok(number)
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_off)?;
        self.rest = rest;
        Ok(*bytes)
    }

    pub(super) fn boolean(&mut self) -> Result<bool> {
        match self.array()? {
            [0] => Ok(false),
            [1] => Ok(true),
            [byte] => Err(Misfit::new(format_args!("the byte {byte} is not a boolean"))),
        }
    }

    /// So many bytes, or without a `size`, as many as the number before them says.
    #[inline(always)]
    pub(super) fn bytes(&mut self, size: Option<usize>) -> Result<&'de [u8]> {
        let len = match size {
            Some(size) => size as i64,
            None => self.long()?,
        };
        let bytes = usize::try_from(len).ok().and_then(|len| self.rest.split_off(..len));
        bytes.ok_or_else(|| self.too_long(len, "bytes"))
    }

    #[inline(always)]
    pub(super) fn text(&mut self, size: Option<usize>) -> Result<&'de str> {
        short_utf8(self.bytes(size)?).ok_or_else(|| Misfit::new("the text is not UTF-8"))
    }

    #[cold]
    fn too_long(&self, claimed: i64, unit: &str) -> Misfit {
        Misfit::new(format_args!("it claims {claimed} {unit}, and {} bytes are left", self.left()))
    }

    /// The one of `choices` whose index comes next.
    #[inline(always)]
    pub(super) fn choice<'c, C>(&mut self, choices: &'c [C], what: &str) -> Result<&'c C> {
        let index = self.long()?;
        let choice = usize::try_from(index).ok().and_then(|index| choices.get(index));
        choice.ok_or_else(|| Misfit::new(format_args!("the schema has no {what} number {index}")))
    }

    /// The type of the value that comes next: `of` itself, or the branch that a union has taken.
    #[inline(always)]
    pub(super) fn branch(&mut self, of: &'de Type) -> Result<&'de Type> {
        match &of.kind {
            Kind::Union(branches) => self.choice(branches, "branch").map(|&id| self.type_of(id)),
            _ => Ok(of),
        }
    }

    /// Moves past the next value if it is null. Otherwise gives a type to read it as.
    #[inline(always)]
    pub(super) fn unless_null(&mut self, of: &'de Type) -> Result<Option<&'de Type>> {
        let before = self.rest;
        let branch = self.branch(of)?;
        Ok(match (&branch.kind, &of.kind) {
            (Kind::Null, _) => None,
            // An enum must see that there are several branches to tell apart.
            (_, Kind::Union(branches)) if branches.len() > 2 || !self.has_null(branches) => {
                self.rest = before;
                Some(of)
            }
            _ => Some(branch),
        })
    }

    #[inline(always)]
    fn has_null(&self, branches: &[TypeId]) -> bool {
        branches
            .iter()
            .any(|&branch| matches!(self.type_of(branch).kind, Kind::Null))
    }

    /// How many items the next block of an array or a map has. The last block has none.
    pub(super) fn item_count(&mut self) -> Result<u64> {
        let count = self.long()?;
        if count < 0 {
            let _size_in_bytes = self.long()?;
        }
        if count.unsigned_abs() > self.left() as u64 + u64::from(MOST_EMPTY) {
            return Err(self.too_long(count.saturating_abs(), "items"));
        }
        Ok(count.unsigned_abs())
    }

    /// Begins a record, an item of an array or the value of a map. Gives what `leave` needs.
    #[inline(always)]
    pub(super) fn enter(&mut self) -> Result<usize> {
        if self.depth >= DEEPEST {
            return Err(Misfit::new(format_args!("it is nested more than {DEEPEST} levels deep")));
        }
        self.depth += 1;
        Ok(self.left())
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, left_at_start: usize) -> Result<()> {
        self.depth -= 1;
        if self.left() == left_at_start { self.count_empty() } else { Ok(()) }
    }

    /// Notes that an error has left a value unread. Any other does so by its `enter` with no `leave`.
    #[cold]
    pub(super) fn abandon(&mut self, why: Misfit) -> Misfit {
        self.depth += 1;
        why
    }

    /// After the whole value: whether a type has passed over an error, as `.ok()` in a `deserialize_with`
    /// does, and so has read its next fields from the wrong bytes.
    #[inline(always)]
    pub(super) fn has_lost_place(&self) -> bool {
        self.depth != 0
    }

    #[cold]
    fn count_empty(&mut self) -> Result<()> {
        self.empty += 1;
        if self.empty > MOST_EMPTY {
            return Err(Misfit::new(format_args!("it has over {MOST_EMPTY} values of no bytes")));
        }
        Ok(())
    }

    /// Moves past a value.
    #[inline(always)]
    pub(super) fn skip(&mut self, of: &'de Type) -> Result<()> {
        match of.kind {
            Kind::Int | Kind::Long => self.long().map(drop),
            _ => self.skip_any(of),
        }
    }

    fn skip_any(&mut self, of: &'de Type) -> Result<()> {
        let size = match &self.branch(of)?.kind {
            Kind::Null | Kind::Union(_) => Some(0),
            Kind::Boolean => Some(1),
            Kind::Float => Some(4),
            Kind::Double => Some(8),
            Kind::Uuid => Some(16),
            Kind::String | Kind::UuidText => None,
            &Kind::Bytes(size) => size,
            &Kind::Unsigned(size) => Some(size),
            Kind::Decimal(decimal) => decimal.size,
            Kind::Int | Kind::Long | Kind::Time(_) | Kind::Enum(_) => return self.long().map(drop),
            &Kind::Array(item) => return self.skip_items(item, false),
            &Kind::Map(value) => return self.skip_items(value, true),
            Kind::Record(record) => {
                let left = self.enter()?;
                for field in &record.fields {
                    self.skip(self.type_of(field.of))
                        .map_err(|why| why.in_field(&field.name))?;
                }
                return self.leave(left);
            }
        };
        self.bytes(size).map(drop)
    }

    fn skip_items(&mut self, item: TypeId, has_keys: bool) -> Result<()> {
        while let count @ 1.. = self.item_count()? {
            for _ in 0..count {
                if has_keys {
                    self.bytes(None)?;
                }
                let left = self.enter()?;
                self.skip(self.type_of(item))?;
                self.leave(left)?;
            }
        }
        Ok(())
    }
}

/// The most bytes of a number.
pub(super) const LONGEST_LONG: usize = 10;

/// The number that `bytes` start with, and its length. It has seven bits to a byte, the lowest first, and
/// its sign in the lowest bit.
#[inline(always)]
pub(super) fn read_long(bytes: &[u8]) -> Result<(i64, usize)> {
    let mut bits = 0;
    for at in 0..LONGEST_LONG {
        let byte = *bytes.get(at).ok_or_else(cut_off)?;
        bits |= u64::from(byte & 0x7f) << (7 * at);
        if byte < 0x80 && (at + 1 < LONGEST_LONG || byte <= 1) {
            return Ok((signed(bits), at + 1));
        }
    }
    Err(Misfit::new("a number has more than 64 bits"))
}

/// Like [`read_long`], for a number that ends within these bytes. It does not branch on the length, which
/// in most columns cannot be predicted.
#[inline(always)]
fn read_short_long(bytes: &[u8; 8]) -> Option<(i64, usize)> {
    let word = u64::from_le_bytes(*bytes);
    let last_bytes = std::num::NonZero::new(!word & 0x8080_8080_8080_8080)?;
    let mut bits = word & (last_bytes.get() ^ (last_bytes.get() - 1));
    // Closes the gaps: between neighbouring bytes, then between pairs, and then between the halves.
    bits = (bits & 0x007f_007f_007f_007f) | (bits & 0x7f00_7f00_7f00_7f00) >> 1;
    bits = (bits & 0x0000_3fff_0000_3fff) | (bits & 0x3fff_0000_3fff_0000) >> 2;
    bits = (bits & 0x0000_0000_0fff_ffff) | (bits & 0x0fff_ffff_0000_0000) >> 4;
    Some((signed(bits), last_bytes.trailing_zeros() as usize / 8 + 1))
}

#[inline(always)]
fn signed(bits: u64) -> i64 {
    (bits >> 1).cast_signed() ^ -(bits & 1).cast_signed()
}
