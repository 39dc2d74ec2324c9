//! Puts an event of JSON on a tape. It only checks the parts that nothing reads, and a schema that it has
//! seen before costs one comparison.

use serde::de::IgnoredAny;

use super::schema::Type;
use super::tape::{Extent, Node, Tape, Value};
use super::types::Meaning;
use crate::formats::json::scan::{self, MAX_DEPTH, WINDOW};
use crate::formats::{NOT_UTF8, stray_start};

/// How many schemas a worker remembers.
const MOST_SCHEMAS: usize = 64;

/// What a worker keeps from one event to the next.
#[derive(Default)]
pub(super) struct JsonParser {
    /// The text of each schema, and its type. The last that was used is the first.
    schemas: Vec<(String, Type)>,
    /// The event's strings that had escapes, without them.
    unescaped: String,
    one_string: String,
}

/// Which fields of an object go on the tape.
#[derive(Clone, Copy)]
pub(super) enum Fields {
    All,
    /// Those of an event or of its envelope, with the `source` or without.
    OfEvent {
        with_source: bool,
    },
    /// All of a message's key, which may be in an envelope.
    OfKey,
}

impl JsonParser {
    /// Makes `bytes` the tape's first value.
    pub(super) fn parse(
        &mut self,
        bytes: &[u8],
        fields: Fields,
        tape: &mut Tape,
    ) -> Result<(), String> {
        let Ok(text) = simdutf8::basic::from_utf8(bytes) else {
            return Err(stray_start(bytes).unwrap_or_else(|| format!("the text {NOT_UTF8}")));
        };
        if self.parse_line(text, fields, tape).is_some() {
            return Ok(());
        }
        check_syntax(text)?;
        let line = text.replace('\n', " ");
        self.parse_line(&line, fields, tape).ok_or_else(|| {
            format!("it is nested over {MAX_DEPTH} levels deep, or has half of a surrogate pair")
        })
    }

    fn parse_line(&mut self, line: &str, fields: Fields, tape: &mut Tape) -> Option<()> {
        /// The scanners look ahead, and stop at a line end.
        const PADDING: &str = "\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n";
        const _: () = assert!(PADDING.len() > WINDOW);
        tape.clear();
        tape.text.extend([line, PADDING]);
        self.unescaped.clear();
        let mut run = Run { text: &tape.text, nodes: &mut tape.nodes, parser: self };
        let end = run.value(0, Extent::default(), fields, 0)?;
        tape.text.push_str(&self.unescaped);
        line[end..].trim_ascii().is_empty().then_some(())
    }

    /// The type that the value of an envelope's `schema` describes.
    pub(super) fn schema(&mut self, text: &str) -> Result<&Type, String> {
        // `parse` has put a known schema first.
        if self.schemas.first().is_none_or(|(first, _)| first != text) {
            let parsed =
                Type::parse(text).map_err(|why| format!("its `schema` is not valid: {why}"))?;
            self.schemas.truncate(MOST_SCHEMAS - 1);
            self.schemas.insert(0, (text.into(), parsed));
        }
        Ok(&self.schemas[0].1)
    }
}

#[cold]
fn check_syntax(text: &str) -> Result<(), String> {
    serde_json::from_str(text).map(|IgnoredAny| ()).map_err(|why| {
        // The line that the transport names is another.
        let why = why.to_string().replace(" at line 1 column ", " at byte ");
        stray_start(text.as_bytes()).unwrap_or_else(|| format!("the text is not JSON: {why}"))
    })
}

/// The parsing of one text. Each method takes an offset, and gives the one after what it has read.
struct Run<'r> {
    text: &'r str,
    nodes: &'r mut Vec<Node>,
    parser: &'r mut JsonParser,
}

impl Run<'_> {
    #[inline(always)]
    fn push(&mut self, name: Extent, value: Value) {
        let end = self.nodes.len() as u32 + 1;
        self.nodes.push(Node { name, value, meaning: Meaning::Unknown, end });
    }

    #[inline(always)]
    fn value(&mut self, at: usize, name: Extent, fields: Fields, depth: u32) -> Option<usize> {
        let (first, at) = scan::token(self.text.as_bytes(), at);
        let (value, end) = match first {
            b'{' | b'[' => return self.compound(at, name, fields, depth + 1),
            b'"' => self.string(at + 1).map(|(text, end)| (Value::Text(text), end))?,
            _ => {
                let end = scan::skip_value(self.text.as_bytes(), at, 0)?;
                let digits = Value::Digits(Extent(at as u32, end as u32));
                let value = match first {
                    b'n' => Value::Null,
                    b't' | b'f' => Value::Bool(first == b't'),
                    _ => self.text[at..end].parse().map_or(digits, Value::Integer),
                };
                (value, end)
            }
        };
        self.push(name, value);
        Some(end)
    }

    /// Reads a string, from the offset after its opening quote.
    #[inline(always)]
    fn string(&mut self, at: usize) -> Option<(Extent, usize)> {
        if let (b'"', quote) = scan::string_stop(self.text.as_bytes(), at)? {
            return Some((Extent(at as u32, quote as u32), quote + 1));
        }
        let JsonParser { unescaped, one_string, .. } = self.parser;
        let end = scan::unescape(self.text, at, one_string)?;
        let start = self.text.len() + unescaped.len();
        unescaped.push_str(one_string);
        Some((Extent(start as u32, (start + one_string.len()) as u32), end))
    }

    /// Reads an object or an array.
    fn compound(
        &mut self,
        start: usize,
        name: Extent,
        fields: Fields,
        depth: u32,
    ) -> Option<usize> {
        let (bytes, own) = (self.text.as_bytes(), self.nodes.len());
        let (is_object, mut at) = (bytes[start] == b'{', start + 1);
        let (value, closing) = if is_object { (Value::Struct, b'}') } else { (Value::List, b']') };
        self.push(name, value);
        let mut has_more = scan::after(closing, bytes, at).is_none();
        while has_more && depth <= MAX_DEPTH {
            at = match is_object {
                true => self.field(at, fields, depth)?,
                false => self.value(at, Extent::default(), Fields::All, depth)?,
            };
            let next = scan::after(b',', bytes, at);
            (has_more, at) = (next.is_some(), next.unwrap_or(at));
        }
        self.nodes[own].end = self.nodes.len() as u32;
        scan::after(closing, bytes, at)
    }

    #[inline(always)]
    fn field(&mut self, at: usize, fields: Fields, depth: u32) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let (name, at) = self.string(scan::after(b'"', bytes, at)?)?;
        let at = scan::after(b':', bytes, at)?;
        let inner = match (fields, bytes.get(name.0 as usize..name.1 as usize)) {
            (Fields::All, _) | (_, None | Some(b"before" | b"after" | b"op" | b"ts_ms")) => {
                Fields::All
            }
            (Fields::OfEvent { with_source: true }, Some(b"source")) => Fields::All,
            (_, Some(b"schema")) if depth == 1 => return self.schema(at, name),
            (Fields::OfKey, _) => Fields::All,
            (_, Some(b"payload")) => fields,
            _ => {
                self.push(name, Value::Skipped);
                return scan::skip_value(bytes, at, 0);
            }
        };
        self.value(at, name, inner, depth)
    }

    /// A schema goes on the tape as its text.
    fn schema(&mut self, at: usize, name: Extent) -> Option<usize> {
        let (first, at) = scan::token(self.text.as_bytes(), at);
        if first != b'{' {
            return self.value(at, name, Fields::All, 1);
        }
        let (schemas, rest) = (&mut self.parser.schemas, &self.text[at..]);
        let end = match schemas.iter().position(|(known, _)| rest.starts_with(known)) {
            Some(known) => {
                schemas[..=known].rotate_right(1);
                at + schemas[0].0.len()
            }
            None => scan::skip_value(self.text.as_bytes(), at, 0)?,
        };
        self.push(name, Value::Text(Extent(at as u32, end as u32)));
        Some(end)
    }
}
