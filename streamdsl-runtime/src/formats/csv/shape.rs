//! Finds out which field each cell of a sink's row comes from.

use serde::Serialize;

use crate::base::Result;
use crate::cells::{Cell, Cells, Group, KeyOrder, walk};

/// The fields of one row. Rows of one type can differ in shape, if it has a map, a list, an enum or
/// an optional struct.
#[derive(Clone)]
pub(super) struct RowShape {
    /// In the row's own order, except that the entries of a hash map are sorted by key.
    pub(super) fields: Vec<RowField>,
    /// The number of cells in the row's line.
    pub(super) cells: usize,
}

/// One field of a row, after nested values have been flattened.
#[derive(Clone)]
pub(super) struct RowField {
    /// The field's path, such as `row.from.lat` or `row[2]`. A path never ends in `[0]`, so that a `None`
    /// or a variant without data has the path of the first cell that could stand in its place.
    pub(super) path: String,
    /// The innermost name on the path. Within a tuple or a list, only the first item has it.
    pub(super) name: Option<String>,
    /// The index of the field's cell in the row's line. An empty list has none.
    pub(super) cell: Option<usize>,
    /// If the field is in an entry of a map, how that map orders its keys.
    pub(super) in_map: Option<KeyOrder>,
    /// The outermost list, or variant with data, that the field is in.
    pub(super) within: Option<Stretch>,
    /// Whether the field is the name of a variant.
    pub(super) is_tag: bool,
}

/// A part of a row whose width depends on its value: a list, or an enum's variant with data.
#[derive(Clone, PartialEq)]
pub(super) struct Stretch {
    pub(super) path: String,
    pub(super) is_list: bool,
}

impl RowShape {
    pub(super) fn of(row: &impl Serialize) -> Result<Self> {
        let mut builder = Builder::default();
        walk(row, &mut builder)?;
        Ok(Self { fields: builder.fields, cells: builder.cells })
    }

    /// The header for rows of this shape.
    pub(super) fn names(&self) -> Vec<String> {
        let name = |(place, field): (usize, &RowField)| {
            field.name.clone().unwrap_or_else(|| format!("column_{}", place + 1))
        };
        self.fields.iter().enumerate().map(name).collect()
    }

    /// The list or variant that ends the row, and the index of its first field. Such a tail's items can be
    /// placed by position, so one that holds a map does not count.
    pub(super) fn tail(&self) -> Option<(&Stretch, usize)> {
        let stretch = self.fields.last()?.within.as_ref()?;
        let start = self
            .fields
            .iter()
            .position(|field| field.within.as_ref() == Some(stretch))?;
        let has_keys = self.fields[start..].iter().any(|field| field.in_map.is_some());
        (!has_keys).then_some((stretch, start))
    }
}

/// A path as the user writes it.
pub(super) fn show(path: &str) -> &str {
    path.strip_prefix("row.").unwrap_or(path)
}

/// Whether the field at `path` is the one at `outer`, or is a part of it.
pub(super) fn is_within(path: &str, outer: &str) -> bool {
    path == outer.trim_end_matches("[0]")
        || path
            .strip_prefix(outer)
            .is_some_and(|rest| rest.starts_with(['.', '[']))
}

/// Collects a [`RowShape`] from a walk over a row.
#[derive(Default)]
struct Builder {
    fields: Vec<RowField>,
    cells: usize,
    open: Vec<OpenGroup>,
    /// Whether the walk is inside a map's key. A key can be a tuple or a struct, whose groups are not the
    /// row's.
    is_in_key: bool,
    is_tag_next: bool,
}

/// A struct, tuple, list or map that the walk has entered and not yet left.
struct OpenGroup {
    /// The group's own path and surroundings, which its fields inherit.
    place: ShapePath,
    first_field: usize,
    items: usize,
    /// The name or key of the item that comes next.
    next_name: Option<String>,
    /// If the group is a map, how it orders its keys.
    order: Option<KeyOrder>,
    entries: Vec<ShapeEntry>,
}

/// Where a field or group is in the row. Its fields mean the same as those of [`RowField`].
#[derive(Clone)]
struct ShapePath {
    path: String,
    name: Option<String>,
    in_map: Option<KeyOrder>,
    within: Option<Stretch>,
}

/// One entry of a map.
struct ShapeEntry {
    /// Whether this is a true map entry, and not a field of a struct that serde writes as a map.
    is_key: bool,
    /// The sort key. Whole numbers sort by value, and other keys by their text.
    key: (Option<i128>, String),
    first_field: usize,
}

impl Builder {
    /// Starts the next item of the innermost group.
    fn next_place(&mut self) -> ShapePath {
        let Some(group) = self.open.last_mut() else {
            return ShapePath { path: "row".into(), name: None, in_map: None, within: None };
        };
        let mut place = group.place.clone();
        match group.next_name.take() {
            Some(name) => {
                place.path += &format!(".{name}");
                place.name = Some(name);
            }
            None => {
                place.path += &format!("[{}]", group.items);
                place.name = place.name.filter(|_| group.items == 0);
            }
        }
        if group.entries.last().is_some_and(|entry| entry.is_key) {
            place.in_map = group.order;
        }
        group.items += 1;
        place
    }

    fn push(&mut self, ShapePath { path, name, in_map, within }: ShapePath, cell: Option<usize>) {
        let (path, is_tag) = (path.trim_end_matches("[0]").into(), self.is_tag_next);
        self.fields
            .push(RowField { path, name, cell, in_map, within, is_tag });
        self.is_tag_next = false;
    }

    fn group(&mut self) -> Option<&mut OpenGroup> {
        self.open.last_mut().filter(|_| !self.is_in_key)
    }

    fn stretch(&mut self, is_list: bool) {
        if let Some(OpenGroup { place, .. }) = self.group() {
            let path = place.path.clone();
            place.within.get_or_insert(Stretch { path, is_list });
        }
    }

    /// Sorts each run of a map's entries. The fields of a struct around a flattened map stay put.
    fn sort(&mut self, entries: &[ShapeEntry]) {
        let mut parts = Vec::from_iter(
            entries
                .iter()
                .rev()
                .map(|entry| (entry, self.fields.split_off(entry.first_field))),
        );
        parts.reverse();
        for run in parts.chunk_by_mut(|(a, _), (b, _)| a.is_key && b.is_key) {
            run.sort_by_key(|(entry, _)| &entry.key);
        }
        self.fields.extend(parts.into_iter().flat_map(|(_, fields)| fields));
    }
}

impl Cells for Builder {
    fn cell(&mut self, _cell: Cell<'_>) {
        let place = self.next_place();
        self.push(place, Some(self.cells));
        self.cells += 1;
    }

    fn skipped(&mut self) {
        self.cell(Cell::Null);
    }

    fn unit_variant(&mut self) {
        self.is_tag_next = !self.is_in_key;
    }

    fn variant(&mut self) {
        self.is_tag_next = !self.is_in_key;
        self.stretch(false);
    }

    fn name(&mut self, name: &str) {
        if let Some(group) = self.group() {
            group.next_name = Some(name.into());
        }
    }

    fn map(&mut self, order: KeyOrder) {
        if let Some(group) = self.group() {
            group.order = Some(order);
        }
    }

    fn open_key(&mut self, is_field: bool) {
        let first_field = self.fields.len();
        if let Some(group) = self.group() {
            group.entries.push(ShapeEntry {
                is_key: !is_field,
                key: Default::default(),
                first_field,
            });
        }
        self.is_in_key = true;
    }

    fn key(&mut self, key: Cell<'_>) {
        let Some(entry) = self.open.last_mut().and_then(|group| group.entries.last_mut()) else {
            return;
        };
        let (number, text) = &mut entry.key;
        *number = match key {
            Cell::Signed(number) => Some(number.into()),
            Cell::Unsigned(number) => Some(number.into()),
            _ => None,
        };
        let mut part = if text.is_empty() { Vec::new() } else { vec![b'_'] };
        key.write_to(&mut part);
        *text += &String::from_utf8_lossy(&part);
    }

    fn close_key(&mut self) {
        self.is_in_key = false;
        if let Some(group) = self.group() {
            group.next_name = group.entries.last().map(|entry| entry.key.1.clone());
        }
    }

    fn open(&mut self, group: Group) {
        if self.is_in_key {
            return;
        }
        let place = self.next_place();
        self.open.push(OpenGroup {
            place,
            first_field: self.fields.len(),
            items: 0,
            next_name: None,
            order: None,
            entries: Vec::new(),
        });
        if group == Group::List {
            self.stretch(true);
        }
    }

    fn close(&mut self, group: Group) {
        let is_in_key = self.is_in_key;
        let Some(open) = self.open.pop_if(|_| !is_in_key) else { return };
        if open.order == Some(KeyOrder::Arbitrary) {
            self.sort(&open.entries);
        }
        // An empty list still needs a column, for the rows in which it has items. An empty map in a
        // list needs one so that the items after it keep their places.
        let is_in_list = open.place.within.as_ref().is_some_and(|stretch| stretch.is_list);
        let needs_column = group == Group::List || (is_in_list && open.order.is_some());
        if needs_column && self.fields.len() == open.first_field {
            self.push(open.place, None);
        }
    }
}
