//! Reads the members of a gzip file one after another. Tapes and block devices pad the last with
//! zeros, which `gzip -d` passes over, and flate2's `MultiGzDecoder` does not.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::bytes::ByteStream;

/// The decoder of the present member, or `None` after the last.
pub(super) struct Members(Option<GzDecoder<BufReader<ByteStream>>>);

impl Members {
    pub(super) fn new(bytes: ByteStream) -> Self {
        Self(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, bytes))))
    }
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let read = member.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            let has_more = pass_zeros(member.get_mut())?;
            self.0 = self
                .0
                .take()
                .filter(|_| has_more)
                .map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

/// Skips zero bytes, and gives whether anything follows them.
fn pass_zeros(bytes: &mut impl BufRead) -> io::Result<bool> {
    loop {
        match bytes.fill_buf()? {
            [] => return Ok(false),
            [1..=u8::MAX, ..] => return Ok(true),
            some => {
                let zeros = some.iter().take_while(|&&byte| byte == 0).count();
                bytes.consume(zeros);
            }
        }
    }
}
