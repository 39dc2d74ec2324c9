//! Turns rows into flat lists of cells, and cells into text, for the sinks that write text.
//!
//! [`walk()`] takes any `Serialize` row apart, with a shortcut for common types in `scalar`. It passes each
//! [`Cell`] to a format's implementation of [`Cells`]. The format appends the cell's text through a
//! [`Cursor`], using the fast writers in `integer`, `float` and `short_text`.

mod cursor;
mod float;
mod integer;
mod scalar;
mod short_text;
mod walk;

pub(crate) use self::cursor::Cursor;
pub(crate) use self::integer::RecentInteger;
pub(crate) use self::short_text::ShortText;
pub(crate) use self::walk::walk;
use crate::time::Timestamp;

/// One plain value of a row, such as a field of a CSV line.
#[derive(Clone, Copy)]
pub(crate) enum Cell<'v> {
    Null,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    F32(f32),
    F64(f64),
    Text(&'v str),
}

impl Cell<'_> {
    /// Appends the cell's text, unquoted. A float gets the fewest digits that read back as the same value,
    /// and always a point or an exponent.
    pub(crate) fn write_to(self, out: &mut Vec<u8>) {
        self.put(&mut Cursor::new(out), None);
    }

    /// Appends the cell's text through a cursor. If the cell is a long integer that equals the `recent`
    /// one, its digits are copied and not worked out again.
    #[inline(always)]
    pub(crate) fn put(self, out: &mut Cursor<'_>, recent: Option<&mut RecentInteger>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => {
                out.put(if value { *b"true " } else { *b"false" }, 5 - usize::from(value));
            }
            Self::Signed(value) => integer::put_signed(out, value, recent),
            Self::Unsigned(value) => integer::put_unsigned(out, value, recent),
            Self::F32(value) => out.with_vec(|out| float::write_f32(out, value)),
            Self::F64(value) => out.with_vec(|out| float::write_f64(out, value)),
            Self::Text(text) => out.with_vec(|out| out.extend_from_slice(text.as_bytes())),
        }
    }
}

/// The kind of a nested value, whose cells come between [`Cells::open`] and [`Cells::close`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    /// A struct, a tuple or a map.
    Fields,
    List,
}

/// Whether the order of a map's keys means anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyOrder {
    Fixed,
    /// The map is a hash map, or may be one: equal maps can give their keys in different orders.
    Arbitrary,
}

/// Takes the cells of a row from [`walk`], and the names and nesting around them.
pub(crate) trait Cells {
    fn cell(&mut self, cell: Cell<'_>);

    /// Takes a timestamp, by default as a cell of milliseconds. Fails if the format cannot spell it.
    #[inline(always)]
    fn time(&mut self, time: Timestamp) -> Result<(), String> {
        self.cell(Cell::Signed(time.as_millis()));
        Ok(())
    }

    /// The field that was just named is left out of this row, by `skip_serializing_if`.
    fn skipped(&mut self) {}

    /// A variant with data follows, so the row's width depends on its value.
    fn variant(&mut self) {}

    /// The next cell is the name of a variant without data.
    #[inline(always)]
    fn unit_variant(&mut self) {}

    /// The name of the field whose cells follow.
    #[inline(always)]
    fn name(&mut self, _name: &str) {}

    /// The group that was just opened is a map.
    fn map(&mut self, _order: KeyOrder) {}

    /// A map's key follows, until `close_key`. `is_field` says that the map is a struct with a flattened
    /// field, and that the key is the name of a field.
    fn open_key(&mut self, _is_field: bool) {}

    fn close_key(&mut self) {}

    /// Takes a cell of a map's key, whose value follows. A struct with a flattened field is a map to serde.
    fn key(&mut self, _key: Cell<'_>) {}

    #[inline(always)]
    fn open(&mut self, _group: Group) {}

    #[inline(always)]
    fn close(&mut self, _group: Group) {}
}
