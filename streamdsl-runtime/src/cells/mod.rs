//! Rows as flat lists of cells, and cells as text, for the text formats.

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
    /// A float gets the fewest digits that read back as the same value, and always a point or an
    /// exponent.
    pub(crate) fn write_to(self, out: &mut Vec<u8>) {
        self.put(&mut Cursor::new(out), None);
    }

    /// As [`write_to`](Self::write_to). A long integer that equals the `recent` one is only copied.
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
    /// It is a hash map, or may be one: equal maps can give their keys in different orders.
    Arbitrary,
}

/// Takes the cells of a row from [`walk`], and the names and nesting around them.
pub(crate) trait Cells {
    fn cell(&mut self, cell: Cell<'_>);

    #[inline(always)]
    fn time(&mut self, time: Timestamp) -> Result<(), String> {
        self.cell(Cell::Signed(time.as_millis()));
        Ok(())
    }

    /// A field that serde was told to leave out of this row.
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

    /// A key follows, until `close_key`. It `is_field` if the map is a struct with a flattened field,
    /// and the key is the name of a field.
    fn open_key(&mut self, _is_field: bool) {}

    fn close_key(&mut self) {}

    /// The map key whose value follows. A struct with a flattened field is a map to serde.
    fn key(&mut self, _key: Cell<'_>) {}

    #[inline(always)]
    fn open(&mut self, _group: Group) {}

    #[inline(always)]
    fn close(&mut self, _group: Group) {}
}
