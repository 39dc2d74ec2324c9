//! Gives any input as UTF-8 with no byte order mark.
//!
//! UTF-8 passes through unchecked, so that a bad byte in it costs only its own record.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::UTF_8;
use encoding_rs_rw::{DecodingReader, MalformedError};

use super::bytes::ByteStream;

/// The encoding of a file.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Encoding(&'static encoding_rs::Encoding);

impl Default for Encoding {
    fn default() -> Self {
        Self(UTF_8)
    }
}

impl Encoding {
    pub(super) fn named(label: &str) -> Result<Self, String> {
        let found = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        found.map(Self).ok_or_else(|| format!("unknown encoding {label:?}"))
    }

    pub(super) fn name(self) -> &'static str {
        self.0.name()
    }

    /// The encoding of an input with these first bytes, and the length of its byte order mark.
    pub(super) fn or_marked(self, first: &[u8]) -> (Self, usize) {
        let (encoding, mark_len) = encoding_rs::Encoding::for_bom(first).unwrap_or((self.0, 0));
        (Self(encoding), mark_len)
    }

    pub(super) fn is_utf8(self) -> bool {
        self.0 == UTF_8
    }

    /// `bytes` must start after any byte order mark.
    pub(super) fn decode(self, bytes: impl Read + Send + 'static) -> ByteStream {
        if self.is_utf8() {
            return Box::new(bytes);
        }
        let bytes = Arrived { bytes: BufReader::with_capacity(1 << 16, bytes), has_ended: false };
        let reader = DecodingReader::new(bytes, self.0.new_decoder_without_bom_handling());
        Box::new(Decoded { reader, encoding: self })
    }
}

/// Takes enough bytes to hold a byte order mark, and says whether the input has ended. It stops at a
/// line end, since a pipe may have one short line and nothing more for now.
pub(super) fn take_first_bytes(bytes: &mut ByteStream) -> io::Result<(Vec<u8>, bool)> {
    let mut first = Vec::new();
    while first.len() < 3 && !first.ends_with(b"\n") {
        if bytes.take(1).read_to_end(&mut first)? == 0 {
            return Ok((first, true));
        }
    }
    Ok((first, false))
}

/// Text in another encoding, as UTF-8. A bad byte gives an error, after the text before it.
struct Decoded<R> {
    reader: DecodingReader<Arrived<R>>,
    encoding: Encoding,
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |cause: io::Error| match MalformedError::wrapped_in(&cause) {
            Some(_) => {
                let why = format!("the text is not valid {}", self.encoding.name());
                io::Error::new(io::ErrorKind::InvalidData, why)
            }
            None => cause,
        };
        // Part of a character gives no text, which only `unfused` does not take for the end.
        while !self.reader.reader_ref().has_ended && !buffer.is_empty() {
            if let read @ 1.. = self.reader.unfused().read(buffer).map_err(explain)? {
                return Ok(read);
            }
        }
        self.reader.read(buffer).map_err(explain)
    }
}

/// A buffer whose `fill_buf` waits for input, and whose `read` gives only what has arrived.
///
/// When `fill_buf` gives under eight bytes, `DecodingReader` calls `read` for more. If that waited,
/// the last line of a pipe or a followed file would be held back until the next one came.
struct Arrived<R> {
    bytes: BufReader<R>,
    has_ended: bool,
}

impl<R: Read> Read for Arrived<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.buffer().read(buffer).inspect(|&read| self.consume(read))
    }
}

impl<R: Read> BufRead for Arrived<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.has_ended = self.has_ended || self.bytes.fill_buf()?.is_empty();
        Ok(self.bytes.buffer())
    }

    fn consume(&mut self, amount: usize) {
        self.bytes.consume(amount);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives its pieces one to a read. It then fails, where a pipe would wait.
    struct Pipe(std::vec::IntoIter<Vec<u8>>);

    impl Read for Pipe {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0
                .next()
                .ok_or(io::ErrorKind::WouldBlock)?
                .as_slice()
                .read(buffer)
        }
    }

    #[test]
    fn all_text_that_has_arrived_is_given_without_a_wait() {
        let (text, mut rng) = ("表\na\n日本語 and more\n\n語\n", fastrand::Rng::with_seed(1));
        let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        let encoded = ["shift_jis", "gb18030", "iso-2022-jp"]
            .map(|label| (label, Encoding::named(label).unwrap().0.encode(text).0.to_vec()));
        for (label, bytes) in encoded.into_iter().chain([("utf-16le", utf16)]) {
            for size in 1..=bytes.len() {
                let pipe = Pipe(Vec::from_iter(bytes.chunks(size).map(Vec::from)).into_iter());
                let mut decoded = Encoding::named(label).unwrap().decode(pipe);
                let (mut found, mut buffer) = (Vec::<u8>::new(), [0; 20]);
                while found.len() < text.len() {
                    let read = decoded.read(&mut buffer[..rng.usize(1..20)]).unwrap();
                    assert!(read > 0, "{label} ended early, in pieces of {size}");
                    found.extend(&buffer[..read]);
                }
                assert_eq!(found, text.as_bytes(), "{label} in pieces of {size}");
            }
        }
    }
}
