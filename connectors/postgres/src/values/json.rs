//! JSON in which the members of each object are sorted.
//!
//! The sink matches a retraction with its row by their text, and two equal hash maps need not have one order. Sorting
//! a `serde_json::Value` would change numbers, such as an `f32` or a `u128`.

use std::cell::RefCell;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

pub(super) fn sorted<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<String> {
    let text = RefCell::default();
    let sorter = Sorter { text: &text, members: Vec::new() };
    value.serialize(&mut Serializer::with_formatter(Shared(&text), sorter))?;
    Ok(String::from_utf8(text.into_inner()).expect("JSON is UTF-8"))
}

/// Writes to a text that the [`Sorter`] has too.
struct Shared<'t>(&'t RefCell<Vec<u8>>);

impl Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Sorter<'t> {
    text: &'t RefCell<Vec<u8>>,
    /// For each object that is open, where its members start in the text. No commas are between them yet.
    members: Vec<Vec<usize>>,
}

impl Formatter for Sorter<'_> {
    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.members.push(Vec::new());
        writer.write_all(b"{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, _: &mut W, _: bool) -> io::Result<()> {
        let starts = self.members.last_mut().expect("an object is open");
        starts.push(self.text.borrow().len());
        Ok(())
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        let starts = self.members.pop().expect("an object is open");
        let split_off = |start| self.text.borrow_mut().split_off(start);
        let mut members = Vec::from_iter(starts.into_iter().rev().map(split_off));
        members.sort_unstable();
        writer.write_all(&members.join(&b','))?;
        writer.write_all(b"}")
    }
}
