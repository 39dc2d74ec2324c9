//! The layout of an object container file: a header with the schema, and then blocks of records.
//!
//! The header and each block end with the file's *marker*, by which a reader checks that it is in step.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use super::input::{LONGEST_LONG, read_long};
use super::write::{write_bytes, write_long};
use super::{AvroCodec, Schema};
use crate::base::{Error, Result, excerpt};
use crate::formats::{Assembler, EncodedRows, Packing, PackingScope};

const MAGIC: &[u8; 4] = b"Obj\x01";
const SCHEMA_KEY: &[u8] = b"avro.schema";
const CODEC_KEY: &[u8] = b"avro.codec";

type Marker = [u8; 16];

/// What a file's header says.
pub(crate) struct Header {
    pub(crate) schema: Schema,
    codec: AvroCodec,
    marker: Marker,
    /// The most bytes of a block, whether compressed or not.
    limit: usize,
}

/// Some records of a file.
pub(crate) struct Block {
    pub(crate) count: usize,
    pub(crate) bytes: Vec<u8>,
    pub(crate) is_compressed: bool,
}

impl Header {
    pub(crate) fn read(file: &mut impl BufRead, limit: usize) -> io::Result<Self> {
        let mut magic = Vec::new();
        file.take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        if magic != MAGIC {
            let how = if magic.is_empty() { "is empty" } else { "does not start with `Obj`" };
            return Err(io::Error::other(format!("it {how}, so it is no Avro container file")));
        }
        let (mut schema, mut codec) = (None, Some("null".into()));
        loop {
            let count = long(file)?;
            match count {
                0 => break,
                ..0 => drop(long(file)?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                let (key, value) = (bytes(file, limit)?, bytes(file, limit)?);
                match &key[..] {
                    SCHEMA_KEY => schema = String::from_utf8(value).ok(),
                    CODEC_KEY => codec = String::from_utf8(value).ok(),
                    _ => {}
                }
            }
        }
        let schema = schema.ok_or_else(|| io::Error::other("its header has no schema"))?;
        let codec = codec.unwrap_or_default();
        let unknown = || io::Error::other(format!("its codec {} is unknown", excerpt(&codec)));
        Ok(Self {
            schema: Schema::parse(&schema, &[]).map_err(io::Error::other)?,
            codec: AvroCodec::named(&codec).ok_or_else(unknown)?,
            marker: marker(file)?,
            limit,
        })
    }

    /// Reads the next block, unless the file has ended.
    pub(crate) fn read_block(&self, file: &mut impl BufRead) -> io::Result<Option<Block>> {
        if file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        // A record takes a byte at least, unless the schema has no room for any data.
        let count = within(long(file)?, self.limit, "records")?;
        let bytes = bytes(file, self.limit)?;
        if marker(file)? != self.marker {
            return Err(io::Error::other(
                "a block is damaged: the file's marker does not follow it",
            ));
        }
        Ok(Some(Block { count, bytes, is_compressed: self.codec != AvroCodec::Uncompressed }))
    }

    /// The block's records. If it is compressed, they are put in `buffer`.
    pub(crate) fn records<'b>(
        &self,
        block: &'b Block,
        buffer: &'b mut Vec<u8>,
    ) -> io::Result<&'b [u8]> {
        if !block.is_compressed {
            return Ok(&block.bytes);
        }
        match self.codec.decompress(&block.bytes, self.limit, buffer) {
            Ok(true) => Ok(buffer),
            Ok(false) => Err(io::Error::other(format!(
                "a block holds more than the `max_block_size` of {} bytes",
                self.limit
            ))),
            Err(why) => {
                Err(io::Error::other(format!("a {} block is damaged: {why}", self.codec.name())))
            }
        }
    }
}

fn long(file: &mut impl Read) -> io::Result<i64> {
    let mut bytes = [0; LONGEST_LONG];
    for byte in bytes.chunks_mut(1) {
        file.read_exact(byte)?;
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(read_long(&bytes)
        .map_err(|why| io::Error::other(String::from(why)))?
        .0)
}

fn within(claimed: i64, limit: usize, unit: &str) -> io::Result<usize> {
    usize::try_from(claimed).ok().filter(|&claimed| claimed <= limit).ok_or_else(|| {
        io::Error::other(format!(
            "a block claims {claimed} {unit}, so it is damaged or over the `max_block_size` of {limit}"
        ))
    })
}

/// Reads a length, and then so many bytes.
fn bytes(file: &mut impl Read, limit: usize) -> io::Result<Vec<u8>> {
    /// A false length costs no more memory than this, beyond the bytes that are there.
    const MOST_RESERVED: usize = 1 << 20;
    let len = within(long(file)?, limit, "bytes")?;
    let mut bytes = Vec::with_capacity(len.min(MOST_RESERVED));
    if file.take(len as u64).read_to_end(&mut bytes)? < len {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

fn marker(file: &mut impl Read) -> io::Result<Marker> {
    let mut marker = Marker::default();
    file.read_exact(&mut marker).map(|()| marker)
}

/// Gives a sink its header, and the way to put its encoded records into blocks.
pub struct ContainerAssembler {
    /// The file's header, or else why the sink has no schema.
    header: Result<Vec<u8>, String>,
    codec: AvroCodec,
}

impl ContainerAssembler {
    pub(crate) fn new(schema: Result<&str, String>, codec: AvroCodec) -> Self {
        Self { header: schema.and_then(|schema| header(schema, codec)), codec }
    }
}

fn block(count: usize, records: &[u8], codec: AvroCodec, marker: Marker) -> io::Result<Vec<u8>> {
    let (packed, mut block) = (codec.compress(records)?, Vec::new());
    write_long(count as i64, &mut block);
    write_long(packed.len() as i64, &mut block);
    Ok([&block[..], &packed, &marker].concat())
}

/// The marker is not random, so that a restored sink knows its own header again. A reader that starts
/// in the middle of a file looks for the marker, so it has bytes that no text can hold.
fn header(schema: &str, codec: AvroCodec) -> Result<Vec<u8>, String> {
    const MARKER_START: &[u8; 12] = b"\xff\x9d\x3a\xfe\x71\xc0\x5b\xf8\x26\xe4\xc1\x8f";
    let mut header = MAGIC.to_vec();
    write_long(2, &mut header);
    for text in [SCHEMA_KEY, schema.as_bytes(), CODEC_KEY, codec.name().as_bytes()] {
        write_bytes(text, None, &mut header)?;
    }
    write_long(0, &mut header);
    let checksum = crc32fast::hash(&header);
    header.extend(MARKER_START.iter().chain(&checksum.to_be_bytes()));
    Ok(header)
}

impl Assembler<EncodedRows> for ContainerAssembler {
    fn name(&self) -> &'static str {
        "avro"
    }

    fn header(&self) -> Result<Option<Vec<u8>>> {
        self.header.clone().map(Some).map_err(Error::invalid)
    }

    fn packing(&self) -> Option<Packing> {
        /// As in Avro's Java library.
        const BLOCK_SIZE: usize = 64_000;
        /// A block's two lengths and its marker, and what a codec adds to records that it cannot compress.
        const OVERHEAD: usize = 64;
        let (marker, codec) = (*self.header.as_ref().ok()?.last_chunk()?, self.codec);
        Some(Packing {
            block_size: BLOCK_SIZE,
            scope: PackingScope::Rows { overhead: OVERHEAD },
            pack: Arc::new(move |count, records| block(count, records, codec, marker)),
            sealing: None,
        })
    }

    fn assemble(
        &mut self,
        batch: &EncodedRows,
        write: impl FnOnce(Option<&[u8]>, &EncodedRows) -> Result<()>,
    ) -> Result<()> {
        write(None, batch)
    }
}
