//! Finds a field that serde never shows, by the room that it takes in its struct.
//!
//! `#[serde(skip)]` leaves no trace in what is written or read. But the other fields are lent from
//! where they lie, and padding is always shorter than the alignment that it serves. A longer gap is a
//! field. One that lies wholly in what could be the padding at the struct's end is not found.

use std::alloc::Layout;

/// A struct, as it was read.
#[derive(PartialEq)]
pub(super) struct ReadStruct {
    pub(super) name: &'static str,
    pub(super) layout: Layout,
    pub(super) field_sizes: Vec<usize>,
}

/// Where a field lay as it was written. `None` if serde lent a stand-in for it.
pub(super) type FieldAddress = Option<(usize, Layout)>;

impl ReadStruct {
    pub(super) fn is_of(&self, name: &str, addresses: &[FieldAddress]) -> bool {
        let fits = |(address, &size): (&FieldAddress, _)| {
            address.is_none_or(|(_, field)| field.size() == size)
        };
        self.name == name
            && self.field_sizes.len() == addresses.len()
            && addresses.iter().zip(&self.field_sizes).all(fits)
    }

    pub(super) fn has_room_for_more(&self, addresses: &[FieldAddress]) -> bool {
        let spare = self.layout.size().saturating_sub(self.field_sizes.iter().sum());
        // Without the places, rely on Rust's own order of fields, which needs padding only at the end.
        spare > 0 && self.has_gap(addresses).unwrap_or(spare >= self.layout.align())
    }

    /// `None` unless all the fields were lent from within one struct.
    fn has_gap(&self, addresses: &[FieldAddress]) -> Option<bool> {
        let mut fields: Vec<_> = addresses.iter().copied().collect::<Option<_>>()?;
        fields.retain(|(_, field)| field.size() > 0);
        fields.sort_by_key(|&(address, _)| address);
        let first = fields.first()?.0;
        let (mut end, mut has_gap) = (first, first % self.layout.align() != 0);
        for (address, field) in fields {
            has_gap |= address.checked_sub(end)? >= field.align();
            end = address + field.size();
        }
        let rest = self.layout.size().checked_sub(end - first)?;
        Some(has_gap || rest >= self.layout.align())
    }
}
