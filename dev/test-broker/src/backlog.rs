//! Answers fetches within their size limits, as Kafka does. The fake broker sends all that it has.

use std::collections::HashMap;

use bytes::{Buf, BufMut, Bytes};
use krafka::testing::FakeBroker;

use crate::wire::string;

const FETCH: i16 = 1;
const VERSION: i16 = 11;

/// Each partition's batches and end offset, by topic.
pub(crate) struct Backlog(HashMap<String, Vec<(Vec<Bytes>, i64)>>);

/// A batch starts with its first offset, and has its number of records at byte 57.
fn end_of(batch: &[u8]) -> i64 {
    (&batch[..]).get_i64() + i64::from((&batch[57..]).get_i32())
}

impl Backlog {
    pub(crate) fn of(fake: &FakeBroker) -> Self {
        Self(fake.with_state(|state| {
            let topics = state.topics.iter().map(|(name, topic)| {
                let logs = topic.partitions.iter().map(|own| (own.log.clone(), own.next_offset));
                (name.clone(), logs.collect())
            });
            topics.collect()
        }))
    }

    /// The response, if this is a fetch for which the backlog has messages.
    pub(crate) fn answer(&self, mut request: &[u8]) -> Option<Vec<u8>> {
        if (request.get_i16(), request.get_i16()) != (FETCH, VERSION) {
            return None;
        }
        let (mut response, mut has_messages) = (Vec::new(), false);
        response.put_i32(request.get_i32());
        // The client's id, the replica, the wait and the least size.
        string(&mut request);
        request.advance(12);
        let mut room = request.get_i32() as usize;
        // The isolation level and the session.
        request.advance(9);
        // No throttling, no error and no session.
        response.put_bytes(0, 10);
        let topics = request.get_i32();
        response.put_i32(topics);
        for _ in 0..topics {
            let (name, partitions) = (string(&mut request), request.get_i32());
            let logs = self.0.get(str::from_utf8(name).ok()?)?;
            response.put_i16(name.len() as i16);
            response.put_slice(name);
            response.put_i32(partitions);
            for _ in 0..partitions {
                let (partition, _epoch) = (request.get_i32(), request.get_i32());
                let (offset, _start) = (request.get_i64(), request.get_i64());
                let (limit, (log, end)) = (request.get_i32() as usize, &logs[partition as usize]);
                let mut records = Vec::new();
                for batch in &log[log.partition_point(|batch| end_of(batch) <= offset)..] {
                    // Only a response's first batch may exceed the limits.
                    if has_messages && (records.len() + batch.len() > limit || batch.len() > room) {
                        break;
                    }
                    records.put_slice(batch);
                    (has_messages, room) = (true, room.saturating_sub(batch.len()));
                }
                response.put_i32(partition);
                response.put_i16(0);
                // The end, the last stable offset and the start; no aborts, and no other replica.
                [*end, *end, 0]
                    .into_iter()
                    .for_each(|offset| response.put_i64(offset));
                [0, -1, records.len() as i32]
                    .into_iter()
                    .for_each(|n| response.put_i32(n));
                response.put_slice(&records);
            }
        }
        has_messages.then_some(response)
    }
}
