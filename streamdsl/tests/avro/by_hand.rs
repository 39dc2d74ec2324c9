//! Avro's bytes as its specification spells them, made without the library.

use std::fmt::Debug;

use serde::de::DeserializeOwned;
use streamdsl::io::{Avro, AvroCodec};
use streamdsl::prelude::*;

use crate::support::{Folder, USUAL, write};

pub const MARKER: &[u8; 16] = b"0123456789abcdef";

pub fn long(number: i64) -> Vec<u8> {
    let mut rest =
        if number < 0 { 2 * number.unsigned_abs() as u128 - 1 } else { 2 * number as u128 };
    let mut bytes = Vec::new();
    while rest >= 128 {
        bytes.push(128 + (rest % 128) as u8);
        rest /= 128;
    }
    [bytes, vec![rest as u8]].concat()
}

pub fn bytes(value: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(value.as_ref().len() as i64), value.as_ref()].concat()
}

pub fn header(schema: &str, codec: &str) -> Vec<u8> {
    let entries = ["avro.codec", codec, "avro.schema", schema].map(bytes).concat();
    [b"Obj\x01", &long(2)[..], &entries, &long(0), MARKER].concat()
}

pub fn block(count: i64, records: &[u8]) -> Vec<u8> {
    [&long(count)[..], &bytes(records), MARKER].concat()
}

/// A file of one block.
pub fn file(schema: &str, records: &[Vec<u8>]) -> Vec<u8> {
    [header(schema, "null"), block(records.len() as i64, &records.concat())].concat()
}

/// The schema of a record `R` with these fields.
pub fn record(fields: &[(&str, &str)]) -> String {
    let fields = fields
        .iter()
        .map(|(name, of)| format!(r#"{{"name":"{name}","type":{of}}}"#));
    format!(r#"{{"type":"record","name":"R","fields":[{}]}}"#, Vec::from_iter(fields).join(","))
}

pub fn logical(base: &str, name: &str) -> String {
    format!(r#"{{"type":"{base}","logicalType":"{name}"}}"#)
}

/// What a source makes of one value.
pub fn decode<T>(schema: &str, value: &[u8]) -> Result<T, String>
where
    T: DeserializeOwned + Debug + Send + 'static,
{
    decode_with(schema, value, |source| source)
}

pub fn decode_with<T>(
    schema: &str,
    value: &[u8],
    options: impl Fn(Avro<T>) -> Avro<T>,
) -> Result<T, String>
where
    T: DeserializeOwned + Debug + Send + 'static,
{
    let (folder, mut rows) = (Folder::new(), Vec::new());
    let input = options(avro(folder.file("in.avro", file(schema, &[value.into()]))));
    USUAL
        .run(stream!({
            source(input).collect(&mut rows);
        }))
        .map_err(|why| why.to_string())?;
    assert_eq!(rows.len(), 1);
    Ok(rows.remove(0))
}

/// The bytes that a sink makes of one row.
pub fn encode<T: Serialize + Clone + Send + 'static>(
    schema: &str,
    row: T,
) -> Result<Vec<u8>, String> {
    encode_with(schema, row, |sink| sink)
}

pub fn encode_with<T: Serialize + Clone + Send + 'static>(
    schema: &str,
    row: T,
    options: impl Fn(Avro<T>) -> Avro<T>,
) -> Result<Vec<u8>, String> {
    let folder = Folder::new();
    let sink = options(avro(folder.path("out")).codec(AvroCodec::Uncompressed)).schema(schema);
    write(&[row], sink, USUAL).map_err(|why| why.to_string())?;
    let file = std::fs::read(folder.path("out")).unwrap();
    let (rest, marker) = file.split_last_chunk::<16>().unwrap();
    let header_len = rest.windows(16).position(|bytes| bytes == marker).unwrap() + 16;
    let sized = rest[header_len..].strip_prefix(&long(1)[..]).unwrap();
    let value = (1..=sized.len())
        .map(|at| &sized[at..])
        .find(|value| bytes(value) == sized);
    Ok(value.unwrap().into())
}
