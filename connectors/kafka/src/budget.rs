//! How much a source buffers, and how often it asks the brokers. Its memory does not grow with the
//! number of partitions, and nor does its work while they are idle.
//!
//! Messages wait in two places: in librdkafka's queue, which all partitions share, and in the batches
//! that the fetcher holds for paused partitions. Each has 32 MiB. librdkafka checks its limit only before
//! a fetch, so one fetch from each broker comes on top.

use std::time::Duration;

use crate::properties::{Properties, number};

/// The most bytes that the fetcher holds for all paused partitions.
pub(crate) const MOST_HELD: usize = 32 << 20;

/// librdkafka counts only the bytes of values, and needs about 400 more for each message. So its 32 MiB
/// are two limits.
const QUEUED_VALUE_BYTES: usize = 8 << 20;
const QUEUED_MESSAGES: usize = 60_000;

/// The most bytes that one fetch asks for.
const FETCH_BYTES: usize = 2 << 20;

/// Up to this many partitions, `properties` does not depend on their number.
pub(crate) const FEW_PARTITIONS: usize = 2;

/// The default properties of a consumer of so many partitions. `own` are the user's.
pub(crate) fn properties(partitions: usize, own: &Properties) -> Vec<(&'static str, String)> {
    let partitions = partitions.max(FEW_PARTITIONS);
    let values = [
        ("queued.max.messages.kbytes", QUEUED_VALUE_BYTES >> 10),
        ("queued.min.messages", QUEUED_MESSAGES),
        // librdkafka refuses less than its `message.max.bytes`.
        ("fetch.max.bytes", FETCH_BYTES.max(number(own, "message.max.bytes").unwrap_or(0))),
        // A fetch should bring a little of many partitions, so that few get far ahead.
        ("max.partition.fetch.bytes", (FETCH_BYTES / partitions).max(64 << 10)),
        // librdkafka goes through all partitions for each of the rest, so they get rarer as those get
        // more. A broker answers as soon as it has a message, however long it may wait.
        ("fetch.wait.max.ms", (partitions / 8).clamp(100, 500)),
        ("fetch.queue.backoff.ms", (partitions / 200).clamp(2, 50)),
        ("statistics.interval.ms", partitions.clamp(1000, 30_000)),
    ];
    values.map(|(name, value)| (name, value.to_string())).into()
}

/// The longest that the fetcher waits for a message, and so how quickly it notices an idle partition. It
/// goes through all partitions after each wait.
pub(crate) fn longest_wait(partitions: usize) -> Duration {
    Duration::from_millis((partitions as u64 / 40).clamp(20, 200))
}

/// The longest that a healthy broker takes to answer a fetch.
pub(crate) fn longest_fetch(own: &Properties) -> Duration {
    Duration::from_millis(5000 + number(own, "fetch.wait.max.ms").unwrap_or(0) as u64)
}

/// The bytes that the fetcher holds, and whether a partition has too many of them.
#[derive(Default)]
pub(crate) struct HeldBytes {
    pub(crate) total: usize,
    pub(crate) partitions: usize,
}

impl HeldBytes {
    /// Half of the budget is shared out evenly, so that a partition which is far ahead cannot take the
    /// room that the others need.
    pub(crate) fn share(&self) -> usize {
        MOST_HELD / 2 / self.partitions.max(1)
    }

    /// Whether a partition that holds `own` bytes may take no more. The other half goes to whichever asks.
    #[inline]
    pub(crate) fn is_spent(&self, own: usize) -> bool {
        self.total > MOST_HELD / 2 && (self.total > MOST_HELD || own > self.share())
    }
}
