//! Gives any input as UTF-8 with no byte order mark.
//!
//! UTF-8 passes through unchecked, so that a bad byte in it costs only its own record.

use std::io::{self, Cursor, Read};

use super::bytes::ByteStream;

/// With the `encodings` feature, one other than UTF-8 if any.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Encoding {
    #[cfg(feature = "encodings")]
    other: Option<&'static encoding_rs::Encoding>,
}

impl Encoding {
    #[cfg(feature = "encodings")]
    pub(super) fn named(label: &str) -> Result<Self, String> {
        let found = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        let found = found.ok_or_else(|| format!("unknown encoding {label:?}"))?;
        Ok(Self { other: (found != encoding_rs::UTF_8).then_some(found) })
    }

    #[cfg(not(feature = "encodings"))]
    pub(super) fn named(label: &str) -> Result<Self, String> {
        let is_utf8 = ["utf-8", "utf8"].iter().any(|name| label.eq_ignore_ascii_case(name));
        let refusal = || super::needs_feature(&format!("the encoding {label:?}"), "encodings");
        is_utf8.then(Self::default).ok_or_else(refusal)
    }

    pub(super) fn name(self) -> &'static str {
        #[cfg(feature = "encodings")]
        if let Some(other) = self.other {
            return other.name();
        }
        "UTF-8"
    }

    /// The length of the byte order mark, if a file that starts so is UTF-8.
    pub(super) fn utf8_mark(self, start: &[u8]) -> Option<u64> {
        match start {
            [0xef, 0xbb, 0xbf, ..] => Some(3),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => None,
            _ => (self == Self::default()).then_some(0),
        }
    }

    pub(super) fn decode(self, mut bytes: ByteStream) -> io::Result<ByteStream> {
        // A pipe may have a short line and nothing more for now.
        let mut start = Vec::new();
        while start.len() < 3 && !start.ends_with(b"\n") {
            if bytes.by_ref().take(1).read_to_end(&mut start)? == 0 {
                return self.after(start, Box::new(io::empty()));
            }
        }
        self.after(start, bytes)
    }

    #[cfg(feature = "encodings")]
    fn after(self, mut start: Vec<u8>, rest: ByteStream) -> io::Result<ByteStream> {
        let marked = encoding_rs::Encoding::for_bom(&start);
        start.drain(..marked.map_or(0, |(_, len)| len));
        let bytes = Box::new(Cursor::new(start).chain(rest));
        Ok(match marked.map(|(encoding, _)| encoding).or(self.other) {
            Some(other) if other != encoding_rs::UTF_8 => Box::new(Transcoder {
                bytes: io::BufReader::with_capacity(1 << 16, bytes),
                decoder: other.new_decoder_without_bom_handling(),
                decoded: Cursor::default(),
                last: None,
            }),
            _ => bytes,
        })
    }

    #[cfg(not(feature = "encodings"))]
    fn after(self, mut start: Vec<u8>, rest: ByteStream) -> io::Result<ByteStream> {
        match start[..] {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                return Err(io::Error::other(super::needs_feature("UTF-16", "encodings")));
            }
            [0xef, 0xbb, 0xbf] => start.clear(),
            _ => {}
        }
        Ok(Box::new(Cursor::new(start).chain(rest)))
    }
}

/// Unlike that of `encoding_rs_io`, this reader fails at a bad byte, after the text before it.
#[cfg(feature = "encodings")]
struct Transcoder {
    bytes: io::BufReader<ByteStream>,
    decoder: encoding_rs::Decoder,
    decoded: Cursor<Vec<u8>>,
    /// How the decoding ended, once it has.
    last: Option<encoding_rs::DecoderResult>,
}

#[cfg(feature = "encodings")]
impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use std::io::BufRead;

        use encoding_rs::DecoderResult::{InputEmpty, Malformed};

        loop {
            match (self.decoded.read(buffer)?, &self.last) {
                (0, None) => {}
                (0, Some(Malformed(..))) => {
                    let why = format!("the text is not valid {}", self.decoder.encoding().name());
                    return Err(io::Error::new(io::ErrorKind::InvalidData, why));
                }
                (read, _) => return Ok(read),
            }
            let (input, out) = (self.bytes.fill_buf()?, self.decoded.get_mut());
            let is_last = input.is_empty();
            out.resize(3 * input.len() + 16, 0);
            let (result, taken, written) =
                self.decoder.decode_to_utf8_without_replacement(input, out, is_last);
            out.truncate(written);
            self.decoded.set_position(0);
            self.bytes.consume(taken);
            if matches!(result, Malformed(..)) || (is_last && result == InputEmpty) {
                self.last = Some(result);
            }
        }
    }
}
