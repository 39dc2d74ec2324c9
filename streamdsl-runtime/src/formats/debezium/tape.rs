//! The values of one event, in buffers that are used again for the next.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::types::Meaning;
use crate::base::excerpt;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::spellings::{self, Point};

/// Values in the order in which they were written. A struct or a list is followed by its contents.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tape {
    pub(super) nodes: Vec<Node>,
    pub(super) text: String,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

/// A range of a tape's text or bytes.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::formats) struct Extent(pub(super) u32, pub(super) u32);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Node {
    /// Empty for the items of a list.
    pub(super) name: Extent,
    pub(super) value: Value,
    pub(super) meaning: Meaning,
    /// The index of the first node that is not within this one.
    pub(super) end: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::formats) enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    /// Any other number, as it was written.
    Digits(Extent),
    Text(Extent),
    Bytes(Extent),
    List,
    /// A struct or a map.
    Struct,
    /// A part of an event that nothing reads.
    Skipped,
    /// One that Debezium has left out, since it has not changed.
    Unavailable,
    /// That of the node with this index.
    SameAs(u32),
}

impl Tape {
    #[inline]
    pub(in crate::formats) fn clear(&mut self) {
        self.nodes.clear();
        self.text.clear();
        self.bytes.clear();
    }

    #[inline]
    pub(in crate::formats) fn keep_text(&mut self, text: &str) -> Extent {
        let start = self.text.len();
        self.text.push_str(text);
        Extent(start as u32, self.text.len() as u32)
    }

    #[inline]
    pub(in crate::formats) fn keep_bytes(&mut self, bytes: &[u8]) -> Extent {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        Extent(start as u32, self.bytes.len() as u32)
    }

    /// Adds a value, and gives its index. A struct or a list must be [closed](Self::close) after its contents.
    #[inline]
    pub(in crate::formats) fn push(
        &mut self,
        name: Extent,
        value: Value,
        meaning: Meaning,
    ) -> usize {
        let at = self.nodes.len();
        self.nodes.push(Node { name, value, meaning, end: at as u32 + 1 });
        at
    }

    #[inline]
    pub(in crate::formats) fn close(&mut self, at: usize) {
        self.nodes[at].end = self.nodes.len() as u32;
    }

    #[inline]
    pub(super) fn str(&self, Extent(start, end): Extent) -> &str {
        &self.text[start as usize..end as usize]
    }

    #[inline]
    pub(super) fn cell(&self, at: usize) -> Cell<'_> {
        let node = self.nodes[at];
        match node.value {
            Value::SameAs(other) => {
                let at = other as usize;
                Cell { tape: self, at, node: Node { name: node.name, ..self.nodes[at] } }
            }
            _ => Cell { tape: self, at, node },
        }
    }

    /// Says what the value at `at` stands for. A count that another program has written as `3.0` or `"3"` becomes
    /// an integer.
    #[inline]
    pub(super) fn set_meaning(&mut self, at: usize, meaning: Meaning) {
        self.nodes[at].meaning = meaning;
        if let (Meaning::Count(_), Value::Digits(text) | Value::Text(text)) =
            (meaning, self.nodes[at].value)
            && let Ok(count) = spellings::whole(self.str(text), Point::Decimal)
        {
            self.nodes[at].value = Value::Integer(count);
        }
    }

    /// Calls `visit` with the index of each value that is directly within the one at `parent`.
    #[inline]
    pub(super) fn each_within(&mut self, parent: usize, mut visit: impl FnMut(&mut Self, usize)) {
        let (mut at, end) = (parent + 1, self.nodes[parent].end as usize);
        while at < end {
            visit(self, at);
            at = self.nodes[at].end as usize;
        }
    }
}

/// One value of a tape.
#[derive(Clone, Copy)]
pub(super) struct Cell<'t> {
    pub(super) tape: &'t Tape,
    pub(super) at: usize,
    pub(super) node: Node,
}

impl<'t> Cell<'t> {
    #[inline]
    pub(super) fn name(self) -> &'t str {
        self.tape.str(self.node.name)
    }

    /// Its name, as a value.
    #[inline]
    pub(super) fn name_cell(self) -> Self {
        let value = Value::Text(self.node.name);
        Self { node: Node { value, meaning: Meaning::Plain, end: 0, ..self.node }, ..self }
    }

    #[inline]
    pub(super) fn is_null(self) -> bool {
        matches!(self.node.value, Value::Null)
    }

    #[inline]
    pub(super) fn as_str(self) -> Option<&'t str> {
        if let Value::Text(text) = self.node.value { Some(self.tape.str(text)) } else { None }
    }

    /// The fields of a struct, or the items of a list.
    #[inline]
    pub(super) fn contents(self) -> Contents<'t> {
        Contents { tape: self.tape, at: self.at + 1, end: self.node.end as usize }
    }

    #[inline]
    pub(super) fn field(self, name: &str) -> Option<Self> {
        self.contents().find(|field| field.name() == name)
    }

    /// Its bytes, which JSON has in base64.
    pub(super) fn bytes(self) -> Result<Cow<'t, [u8]>> {
        match self.node.value {
            Value::Bytes(Extent(start, end)) => {
                Ok(self.tape.bytes[start as usize..end as usize].into())
            }
            Value::Text(text) => {
                let decoded = STANDARD.decode(self.tape.str(text));
                decoded.map(Cow::Owned).map_err(|_| self.is_not("bytes in base64"))
            }
            _ => Err(self.is_not("bytes")),
        }
    }

    #[cold]
    pub(super) fn is_not(self, expected: &str) -> Misfit {
        let found = match self.node.value {
            Value::Null => "null".into(),
            Value::Bool(value) => value.to_string(),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => number.to_string(),
            Value::Double(number) => number.to_string(),
            Value::Digits(text) => excerpt(self.tape.str(text)).replace('"', ""),
            Value::Text(text) => format!("the string {}", excerpt(self.tape.str(text))),
            Value::Bytes(_) => "bytes".into(),
            Value::List => "a list".into(),
            Value::Struct => "a struct".into(),
            Value::Skipped | Value::Unavailable | Value::SameAs(_) => "no value".into(),
        };
        Misfit::new(format_args!("expected {expected}, found {found}"))
    }
}

#[derive(Clone)]
pub(super) struct Contents<'t> {
    tape: &'t Tape,
    at: usize,
    end: usize,
}

impl<'t> Iterator for Contents<'t> {
    type Item = Cell<'t>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'t>> {
        (self.at < self.end).then(|| {
            let next = self.tape.nodes[self.at].end as usize;
            self.tape.cell(std::mem::replace(&mut self.at, next))
        })
    }
}
