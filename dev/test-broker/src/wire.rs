//! The pieces of Kafka's protocol that the relay reads and writes.

use std::io::{Read, Result};

use bytes::{Buf, BufMut};

pub(crate) fn read_frame(mut stream: impl Read) -> Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame)?;
    Ok(frame)
}

/// The frame, with its length in front.
pub(crate) fn framed(frame: &[u8]) -> Vec<u8> {
    [&(frame.len() as u32).to_be_bytes(), frame].concat()
}

/// The header of a request's response, and the request's body. Only for versions without tag lists.
pub(crate) fn split_header(request: &[u8]) -> (Vec<u8>, &[u8]) {
    let (correlation, mut body) = (&request[4..8], &request[8..]);
    let _client = string(&mut body);
    (correlation.into(), body)
}

/// Takes a string off the front of a request.
pub(crate) fn string<'r>(request: &mut &'r [u8]) -> &'r [u8] {
    let len = request.get_i16().max(0) as usize;
    request.split_off(..len).expect("the request is whole")
}

pub(crate) fn text(request: &mut &[u8]) -> String {
    String::from_utf8_lossy(string(request)).into()
}

pub(crate) fn put_text(response: &mut Vec<u8>, text: &str) {
    response.put_i16(text.len() as i16);
    response.put_slice(text.as_bytes());
}
