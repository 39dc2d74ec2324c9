//! Compresses an output whose name asks for it. Each block is a gzip member or a zstd frame, and readers
//! of both formats take any number of those in a row.

use std::io;
use std::sync::Arc;

use crate::formats::{Packing, PackingScope};
use crate::io::file::bytes::Compression;
use crate::io::file::needs_feature;

/// Longer blocks compress hardly better at these levels.
const BLOCK_SIZE: usize = 512 << 10;

type Compress = fn(&[u8]) -> io::Result<Vec<u8>>;

/// Fails if the build lacks the compression's feature.
pub(in crate::io::file) fn packing_of(compression: Compression) -> Result<Packing, String> {
    let compress: Option<Compress> = match compression {
        #[cfg(feature = "gzip")]
        Compression::Gzip => Some(gzip_member),
        #[cfg(feature = "zstd")]
        Compression::Zstd => Some(zstd_frame),
        #[allow(unreachable_patterns, reason = "the features decide")]
        _ => None,
    };
    let compress = compress.ok_or_else(|| needs_feature("compressing it", compression.name()))?;
    let pack = Arc::new(move |_rows, plain: &[u8]| compress(plain));
    Ok(Packing { block_size: BLOCK_SIZE, scope: PackingScope::File, pack, sealing: None })
}

#[cfg(feature = "gzip")]
fn gzip_member(plain: &[u8]) -> io::Result<Vec<u8>> {
    use std::io::Write;
    let packed = Vec::with_capacity(plain.len() / 2);
    let mut encoder = flate2::write::GzEncoder::new(packed, flate2::Compression::fast());
    encoder.write_all(plain).and_then(|()| encoder.finish())
}

#[cfg(feature = "zstd")]
fn zstd_frame(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    compressor.compress(plain)
}
