//! Finds a field that serde never shows, by the room that the field takes in its struct.
//!
//! `#[serde(skip)]` leaves no trace in what is written or read. But serde passes the other fields by
//! reference, which gives their addresses, and padding is always shorter than the alignment that it serves.
//! So a longer gap between fields is a hidden field. A hidden field is missed if it fits in what could be
//! padding, as at the struct's end.

use std::alloc::Layout;

/// What reading a struct has shown: its size and alignment, and the size of each field that serde read.
#[derive(PartialEq)]
pub(super) struct ReadStruct {
    pub(super) name: &'static str,
    pub(super) layout: Layout,
    pub(super) field_sizes: Vec<usize>,
}

/// A field's address, size and alignment as it was written. `None` if serde passed a wrapper in its stead,
/// as it does for `serialize_with`.
pub(super) type FieldAddress = Option<(usize, Layout)>;

impl ReadStruct {
    /// Whether this could be the struct that was written under `name`, with fields at these `addresses`.
    pub(super) fn is_of(&self, name: &str, addresses: &[FieldAddress]) -> bool {
        let fits = |(address, &size): (&FieldAddress, _)| {
            address.is_none_or(|(_, field)| field.size() == size)
        };
        self.name == name
            && self.field_sizes.len() == addresses.len()
            && addresses.iter().zip(&self.field_sizes).all(fits)
    }

    /// Whether the struct has more spare bytes than padding explains, and so a hidden field.
    pub(super) fn has_room_for_more(&self, addresses: &[FieldAddress]) -> bool {
        let spare = self.layout.size().saturating_sub(self.field_sizes.iter().sum());
        // Without the addresses, rely on Rust's own order of fields, which needs padding only at the end.
        spare > 0 && self.has_gap(addresses).unwrap_or(spare >= self.layout.align())
    }

    /// Whether a gap before, between or after the fields is too long for padding. `None` unless the
    /// addresses are all known, and all lie within one struct.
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
