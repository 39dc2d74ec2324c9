//! Writes the structs, lists and maps of a row.

use std::borrow::Cow;

use serde::{Serialize, ser};

use super::row_bytes::Slot;
use super::schema::{Column, Kind};
use crate::formats::misfit::{Misfit, Result};
use crate::time::TimeFormat;

/// A struct or a tuple.
pub(super) struct Fields<'o> {
    /// The columns that are yet to be written.
    rest: &'o [Column],
    times: &'o TimeFormat,
    out: &'o mut Vec<u8>,
}

impl<'o> Fields<'o> {
    #[inline(always)]
    pub(super) fn start(mut slot: Slot<'o>) -> Result<Self> {
        match slot.begin() {
            Kind::Struct(fields) => Ok(Self { rest: fields, times: slot.times, out: slot.out }),
            _ => Err(Slot::refusal("a struct or a tuple")),
        }
    }

    #[inline(always)]
    fn next<R>(&mut self, write: impl FnOnce(Slot<'_>) -> Result<R>) -> Result<R> {
        let column = self
            .rest
            .split_off_first()
            .ok_or_else(|| Slot::refusal("a further field"))?;
        write(Slot { column, times: self.times, out: self.out, is_timestamp: false })
            .map_err(|why| why.in_field(&column.name))
    }

    /// Passes the columns that serde has left out before the one of this name.
    #[inline(never)]
    fn go_to(&mut self, name: &str) -> Result<()> {
        let skipped = self.rest.iter().position(|column| column.name == name);
        let skipped = skipped.ok_or_else(|| Slot::refusal("this field").in_field(name))?;
        (0..skipped).try_for_each(|_| self.next(|slot| slot.absent()))
    }

    #[inline(always)]
    fn finish(mut self) -> Result<()> {
        (0..self.rest.len()).try_for_each(|_| self.next(|slot| slot.absent()))
    }
}

impl ser::SerializeStruct for Fields<'_> {
    type Ok = ();
    type Error = Misfit;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        if !matches!(self.rest.first(), Some(Column { name: Cow::Borrowed(next), .. }) if *next == name)
        {
            self.go_to(name)?;
        }
        self.next(
            #[inline(always)]
            |slot| value.serialize(slot),
        )
    }

    #[inline(always)]
    fn end(self) -> Result<()> {
        self.finish()
    }
}

macro_rules! by_position {
    ($($trait:ident::$method:ident)*) => {$(
        impl ser::$trait for Fields<'_> {
            type Ok = ();
            type Error = Misfit;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                self.next(|slot| value.serialize(slot))
            }

            #[inline(always)]
            fn end(self) -> Result<()> {
                self.finish()
            }
        }
    )*};
}

by_position!(SerializeTuple::serialize_element SerializeTupleStruct::serialize_field);

/// A list or a map. Its items are counted as they come, and the count is then put before them.
pub(super) struct Items<'o> {
    /// The item, or the key and the value. It is empty for a `Vec<u8>`, which serde gives byte by byte.
    columns: &'o [Column],
    times: &'o TimeFormat,
    out: &'o mut Vec<u8>,
    /// Where the count goes.
    start: usize,
    count: usize,
}

impl<'o> Items<'o> {
    pub(super) fn of_list(slot: Slot<'o>) -> Result<Self> {
        matches!(slot.column.kind, Kind::List(_) | Kind::Bytes)
            .then(|| Self::start(slot))
            .ok_or_else(|| Slot::refusal("a sequence"))
    }

    pub(super) fn of_map(slot: Slot<'o>) -> Result<Self> {
        matches!(slot.column.kind, Kind::Map(_))
            .then(|| Self::start(slot))
            .ok_or_else(|| Slot::refusal("a map"))
    }

    fn start(mut slot: Slot<'o>) -> Self {
        let (columns, start) = (slot.begin().inner(), slot.out.len());
        slot.out.extend_from_slice(&0_u32.to_le_bytes());
        Self { columns, times: slot.times, out: slot.out, start, count: 0 }
    }

    fn write<T: Serialize + ?Sized>(&mut self, column: &Column, value: &T) -> Result<()> {
        value
            .serialize(Slot { column, times: self.times, out: self.out, is_timestamp: false })
            .map_err(|why| why.in_item(self.count))
    }

    fn finish(self) -> Result<()> {
        let count = u32::try_from(self.count).map_err(|_| Misfit::new("it has too many items"))?;
        self.out[self.start..][..4].copy_from_slice(&count.to_le_bytes());
        Ok(())
    }
}

impl ser::SerializeSeq for Items<'_> {
    type Ok = ();
    type Error = Misfit;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        static BYTE: Column =
            Column { name: Cow::Borrowed(""), is_optional: false, kind: Kind::Unsigned(8) };
        self.write(self.columns.first().unwrap_or(&BYTE), value)?;
        if self.columns.is_empty() {
            // It has been written as an integer of four bytes.
            self.out.truncate(self.out.len() - 3);
        }
        self.count += 1;
        Ok(())
    }

    fn end(self) -> Result<()> {
        self.finish()
    }
}

impl ser::SerializeMap for Items<'_> {
    type Ok = ();
    type Error = Misfit;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.write(&self.columns[0], key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.write(&self.columns[1], value)?;
        self.count += 1;
        Ok(())
    }

    fn end(self) -> Result<()> {
        self.finish()
    }
}
