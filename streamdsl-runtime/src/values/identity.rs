//! A value's identity: bytes that are equal for equal values, on every machine.
//!
//! Checkpoints hold identities, and sketches of them, so these bytes must never change.
//! `docs/checkpoint-format.md` defines them.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde::Serialize;

use super::walk::{Unserializable, Visitor, WalkDetail, WalkEvent, walk};

/// Whether two values are equal, where a NaN equals a NaN.
#[inline(always)]
#[expect(clippy::eq_op, reason = "it finds the values that hold a NaN")]
pub(crate) fn same<V: PartialEq + Serialize + ?Sized>(a: &V, b: &V) -> bool {
    a == b || (a != a && b != b && have_one_identity(a, b))
}

#[cold]
#[inline(never)]
fn have_one_identity<V: Serialize + ?Sized>(a: &V, b: &V) -> bool {
    identity(a).is_ok_and(|a| identity(b).is_ok_and(|b| a == b))
}

/// A hash of the value's identity. If serializing fails partway, the part written so far is hashed.
#[inline(never)]
pub(crate) fn fingerprint(value: &impl Serialize) -> u64 {
    IdentityWriter::<true>::lend(|writer| {
        let _ = writer.write(value);
        FixedState::default().hash_one(&writer.bytes)
    })
}

/// Calls `read` with the value's identity, and with whether [`with_literal_identity`] may give different
/// bytes.
///
/// # Panics
///
/// If the value cannot be serialized.
pub(crate) fn with_identity<R>(value: &impl Serialize, read: impl FnOnce(&[u8], bool) -> R) -> R {
    write_or_panic::<true, R>(value, read)
}

/// Calls `read` with the value's *literal* identity, which version 1 checkpoints hold. It is the value
/// exactly as it serializes, so equal values such as 0.0 and -0.0 can differ in it.
pub(crate) fn with_literal_identity<R>(value: &impl Serialize, read: impl FnOnce(&[u8]) -> R) -> R {
    write_or_panic::<false, R>(value, |bytes, _| read(bytes))
}

fn write_or_panic<const CANONICAL: bool, R>(
    value: &impl Serialize,
    read: impl FnOnce(&[u8], bool) -> R,
) -> R {
    IdentityWriter::<CANONICAL>::lend(|writer| {
        let is_respelled = writer.write(value).unwrap_or_else(|why| {
            crate::base::raise(format!(
                "a value cannot be told from others, since it cannot be serialized: {why}"
            ))
        });
        read(&writer.bytes, is_respelled)
    })
}

pub(super) fn identity<V: Serialize + ?Sized>(value: &V) -> Result<Vec<u8>, Unserializable> {
    let mut writer = IdentityWriter::<true>::default();
    writer.write(value)?;
    Ok(writer.bytes)
}

/// Encodes a walk as a value's identity, or as its literal identity if not `CANONICAL`.
#[derive(Default)]
struct IdentityWriter<const CANONICAL: bool> {
    bytes: Vec<u8>,
    /// The names of fields and variants met so far. The bytes refer to a name by its index here, and end
    /// with this list.
    names: Vec<&'static str>,
}

impl<const CANONICAL: bool> IdentityWriter<CANONICAL> {
    /// Calls `work` with a writer that reuses this thread's buffers, so that a value costs no allocation.
    fn lend<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static BUFFERS: Cell<(Vec<u8>, Vec<&'static str>)> = Cell::default());
        let (bytes, names) = BUFFERS.take();
        let mut writer = Self { bytes, names };
        let result = work(&mut writer);
        BUFFERS.set((writer.bytes, writer.names));
        result
    }

    /// Replaces `bytes` with the value's identity. Returns whether the literal identity may differ from
    /// it.
    fn write<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<bool, Unserializable> {
        self.bytes.clear();
        self.names.clear();
        let is_respelled = walk(value, self)?;
        for name in &self.names {
            self.bytes.extend(name.bytes().chain([0xff]));
        }
        Ok(is_respelled)
    }

    /// Writes `tag`, and then `number` at seven bits a byte, the lowest first.
    #[inline]
    fn number(&mut self, tag: u8, mut number: u128) {
        self.bytes.push(tag);
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    #[inline]
    fn fixed(&mut self, tag: u8, bytes: &[u8]) {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    fn counted(&mut self, tag: u8, bytes: &[u8]) {
        self.number(tag, bytes.len() as u128);
        self.bytes.extend_from_slice(bytes);
    }

    fn name(&mut self, tag: u8, name: &'static str) {
        let at = self.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.names.push(name);
            self.names.len() - 1
        });
        self.number(tag, at as u128);
    }
}

impl<const CANONICAL: bool> Visitor for IdentityWriter<CANONICAL> {
    const DETAIL: WalkDetail = if CANONICAL { WalkDetail::Canonical } else { WalkDetail::Literal };

    #[inline(always)]
    fn event(&mut self, event: WalkEvent<'_>) {
        match event {
            WalkEvent::Unit => self.bytes.push(0),
            WalkEvent::Bool(false) => self.bytes.push(1),
            WalkEvent::Bool(true) => self.bytes.push(2),
            WalkEvent::None { .. } => self.bytes.push(3),
            WalkEvent::Some => self.bytes.push(4),
            WalkEvent::Natural(number) => self.number(5, number),
            WalkEvent::Negative(number) => self.number(6, (!number).cast_unsigned()),
            WalkEvent::F32(number) => self.fixed(7, &number.to_le_bytes()),
            WalkEvent::F64(number) => self.fixed(8, &number.to_le_bytes()),
            WalkEvent::Text(text) => self.counted(9, text.as_bytes()),
            WalkEvent::Bytes(bytes) => self.counted(10, bytes),
            WalkEvent::List => self.bytes.push(11),
            WalkEvent::Map => self.bytes.push(12),
            WalkEvent::Struct => self.bytes.push(13),
            WalkEvent::Name(name) => self.name(14, name),
            WalkEvent::Variant(name) => self.name(15, name),
            WalkEvent::End => self.bytes.push(16),
        }
    }
}
