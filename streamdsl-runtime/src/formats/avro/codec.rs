//! The compression of a container file's blocks.

use std::io::{self, Read, Write};

/// How an Avro file's blocks are compressed. A source reads all of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AvroCodec {
    /// Not at all. Avro calls this codec `null`.
    Uncompressed,
    /// The one codec that every reader must have.
    Deflate,
    /// The quickest, and the default, as in Flink and Spark.
    #[default]
    Snappy,
    /// Smaller than deflate, and quicker.
    Zstandard,
    /// Slow.
    Bzip2,
    /// Small and slow.
    Xz,
}

/// The most memory, in KiB, that an xz block may ask for. The highest preset needs a quarter of it.
const XZ_MEMORY: u32 = 256 << 10;

impl AvroCodec {
    const NAMES: [(Self, &str); 6] = [
        (Self::Uncompressed, "null"),
        (Self::Deflate, "deflate"),
        (Self::Snappy, "snappy"),
        (Self::Zstandard, "zstandard"),
        (Self::Bzip2, "bzip2"),
        (Self::Xz, "xz"),
    ];

    /// The codec that a file's header names.
    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .into_iter()
            .find(|known| known.1 == name)
            .map(|known| known.0)
    }

    pub(super) fn name(self) -> &'static str {
        Self::NAMES
            .into_iter()
            .find(|known| known.0 == self)
            .expect("each codec has a name")
            .1
    }

    pub(super) fn compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Uncompressed => Ok(plain.into()),
            Self::Deflate => {
                let mut encoder =
                    flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
                encoder.write_all(plain).and_then(|()| encoder.finish())
            }
            Self::Snappy => {
                let mut packed = snap::raw::Encoder::new().compress_vec(plain)?;
                packed.extend(crc32fast::hash(plain).to_be_bytes());
                Ok(packed)
            }
            Self::Zstandard => zstd::bulk::compress(plain, zstd::DEFAULT_COMPRESSION_LEVEL),
            Self::Bzip2 => {
                // A higher level only helps with more bytes than a block has. So it is with xz.
                let mut encoder =
                    bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
                encoder.write_all(plain).and_then(|()| encoder.finish())
            }
            Self::Xz => {
                let options = lzma_rust2::XzOptions::with_preset(1);
                let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), options)?;
                encoder.write_all(plain).and_then(|()| encoder.finish())
            }
        }
    }

    /// Refills `plain` with what `packed` holds. Gives `false`, and stops, if that is over `limit` bytes.
    pub(super) fn decompress(
        self,
        packed: &[u8],
        limit: usize,
        plain: &mut Vec<u8>,
    ) -> io::Result<bool> {
        let decoder: &mut dyn Read = match self {
            Self::Snappy => return decompress_snappy(packed, limit, plain),
            Self::Uncompressed => &mut &*packed,
            Self::Deflate => &mut flate2::bufread::DeflateDecoder::new(packed),
            Self::Zstandard => &mut zstd::Decoder::with_buffer(packed)?,
            Self::Bzip2 => &mut bzip2::bufread::MultiBzDecoder::new(packed),
            Self::Xz => &mut lzma_rust2::XzReader::new_mem_limit(packed, true, XZ_MEMORY),
        };
        plain.clear();
        Ok(decoder.take(limit as u64 + 1).read_to_end(plain)? <= limit)
    }
}

/// Avro puts a checksum of the plain bytes after Snappy's.
fn decompress_snappy(packed: &[u8], limit: usize, plain: &mut Vec<u8>) -> io::Result<bool> {
    let (packed, checksum) = packed.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    let len = snap::raw::decompress_len(packed)?;
    if len > limit {
        return Ok(false);
    }
    plain.resize(len, 0);
    snap::raw::Decoder::new().decompress(packed, plain)?;
    if crc32fast::hash(plain) != u32::from_be_bytes(*checksum) {
        return Err(io::Error::other("its checksum is wrong"));
    }
    Ok(true)
}
