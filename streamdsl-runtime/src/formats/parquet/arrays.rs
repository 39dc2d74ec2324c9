//! Some rows of a file, decoded, in a form in which any row can be read by its index.
//!
//! Parquet says by levels where each value belongs, which can only be followed in order. Here they become indexes, as in Arrow.

use std::io;
use std::sync::Arc;

use parquet::data_type::Int96;

use super::columns::LeafRows;
use super::damaged;
use super::leaf::Meaning;
use super::plan::{Levels, Node, NodeKind};
use crate::formats::counted_time::Time;
use crate::formats::decimal::Decimal;

/// In `Array::places`, a slot that is null.
pub(super) const NULL: u32 = u32::MAX;

/// A column's slots: one for each row, or for each value of the list or struct that it is in.
pub(crate) struct Array {
    pub(super) node: Arc<Node>,
    /// Each slot's index in `content`, if any slot is null.
    pub(super) places: Option<Vec<u32>>,
    pub(super) content: Content,
}

/// The values of the slots that are not null.
// A plain tag is quicker to test.
#[repr(u8)]
pub(super) enum Content {
    Bool(Vec<bool>),
    Int(Vec<i64>),
    /// The bits of `u64`s.
    Unsigned(Vec<i64>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Time(Time, Vec<i64>),
    Int96(Vec<Int96>),
    /// Without the point.
    Decimal(Decimal, Vec<i128>),
    /// Each value is a range of the text.
    Text(Arc<str>, Vec<[u32; 2]>),
    /// Also text that is not all UTF-8, and decimals beyond 128 bits.
    Bytes(Meaning, Strings),
    Struct {
        fields: Vec<Array>,
        in_order: bool,
    },
    /// Value `n` has the items from `starts[n]` to `starts[n + 1]`.
    List {
        starts: Vec<u32>,
        items: Box<Array>,
        is_map: bool,
    },
    /// The same text in every slot, or null.
    Partition(Option<String>),
}

/// Values that are ranges of one buffer.
pub(super) struct Strings {
    pub(super) buffer: Buffer,
    pub(super) spans: Vec<[u32; 2]>,
}

#[derive(Clone)]
pub(super) enum Buffer {
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
}

impl Buffer {
    pub(super) fn new(bytes: Vec<u8>, is_text: bool) -> Self {
        match is_text.then(|| simdutf8::basic::from_utf8(&bytes)) {
            Some(Ok(text)) => Self::Text(text.into()),
            _ => Self::Bytes(bytes.into()),
        }
    }
}

impl Strings {
    pub(super) fn bytes(&self, at: usize) -> &[u8] {
        let [start, end] = self.spans[at].map(|offset| offset as usize);
        match &self.buffer {
            Buffer::Text(text) => &text.as_bytes()[start..end],
            Buffer::Bytes(bytes) => &bytes[start..end],
        }
    }
}

impl LeafRows {
    /// The levels of those entries that begin a slot of a column, which is within one that has the levels `outer`.
    fn slots(&self, outer: Levels) -> impl Iterator<Item = Levels> {
        let level = |all: &[i16], at: usize| all.get(at).copied().unwrap_or(0);
        let entries = (0..self.entries).map(move |at| Levels {
            defined: level(&self.defined, at),
            repeated: level(&self.repeated, at),
        });
        entries
            .filter(move |entry| entry.defined >= outer.defined && entry.repeated <= outer.repeated)
    }
}

impl Node {
    /// All leaves within a column agree on its nulls and lists, so any one of them can tell.
    fn first_leaf(&self) -> Option<usize> {
        match &self.kind {
            NodeKind::Leaf(index) => Some(*index),
            NodeKind::Struct { fields, .. } => fields.iter().find_map(|field| field.first_leaf()),
            NodeKind::List { item, .. } => item.first_leaf(),
            NodeKind::Partition(_) => None,
        }
    }
}

impl Array {
    /// The array of `node`, which has so many `slots`. It takes the values out of `leaves`.
    pub(super) fn new(node: &Arc<Node>, slots: usize, leaves: &mut [LeafRows]) -> io::Result<Self> {
        let disagree = || damaged("its columns disagree about a row");
        let outer =
            Levels { defined: node.levels.defined - i16::from(node.is_optional), ..node.levels };
        let leaf = node.first_leaf().map(|index| &leaves[index]);
        let (mut places, mut values) = (None, slots);
        // If every entry has a value, nothing is null at any level.
        if let Some(leaf) = leaf.filter(|leaf| node.is_optional && leaf.values < leaf.entries) {
            values = 0;
            let place = |entry: Levels| {
                let is_null = entry.defined < node.levels.defined;
                values += usize::from(!is_null);
                if is_null { NULL } else { values as u32 - 1 }
            };
            places = Some(Vec::from_iter(leaf.slots(outer).map(place)));
        }
        if places.as_ref().is_some_and(|places| places.len() != slots) {
            return Err(disagree());
        }
        let content = match &node.kind {
            NodeKind::Partition(value) => Content::Partition(value.clone()),
            NodeKind::Leaf(index) => {
                let leaf = &mut leaves[*index];
                leaf.content
                    .take()
                    .filter(|_| leaf.values == values)
                    .ok_or_else(disagree)?
            }
            NodeKind::Struct { fields, in_order } => {
                let fields = fields
                    .iter()
                    .map(|field| Self::new(field, values, leaves))
                    .collect::<io::Result<_>>()?;
                Content::Struct { fields, in_order: *in_order }
            }
            NodeKind::List { item, is_map } => {
                let starts = starts_of_lists(leaf.expect("a list has a leaf"), node.levels);
                let items = starts
                    .get(values)
                    .filter(|_| starts.len() == values + 1)
                    .ok_or_else(disagree)?;
                let items = Box::new(Self::new(item, *items as usize, leaves)?);
                Content::List { starts, items, is_map: *is_map }
            }
        };
        Ok(Self { node: node.clone(), places: places.filter(|_| values < slots), content })
    }
}

/// The index of each list's first item, and then the number of all items. The lists have these `levels`.
fn starts_of_lists(leaf: &LeafRows, levels: Levels) -> Vec<u32> {
    let (mut starts, mut items) = (Vec::new(), 0);
    for entry in leaf.slots(Levels { repeated: levels.repeated + 1, ..levels }) {
        if entry.repeated <= levels.repeated {
            starts.push(items);
        }
        items += u32::from(entry.defined > levels.defined);
    }
    starts.push(items);
    starts
}
