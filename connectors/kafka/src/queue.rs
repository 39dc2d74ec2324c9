//! One queue for all the partitions that a consumer reads, so that one limit covers them all.
//!
//! This calls librdkafka directly. On a shared queue, the `rdkafka` crate does not tell which partition
//! an error or an end belongs to, and it panics at a header's name that is not UTF-8.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;
use streamdsl_runtime::time::Timestamp;

use crate::service::KafkaConsumer;

/// The messages, ends and errors of some partitions, in the order in which they were fetched.
pub(crate) struct MessageQueue {
    queue: *mut c::rd_kafka_queue_t,
    /// It must outlive the queue.
    consumer: Arc<KafkaConsumer>,
}

// SAFETY: librdkafka's queues have a lock of their own, and belong to no thread.
unsafe impl Send for MessageQueue {}

impl MessageQueue {
    pub(crate) fn new(consumer: Arc<KafkaConsumer>) -> Self {
        // SAFETY: the handle is valid while `consumer` lives. This gives no null.
        let queue = unsafe { c::rd_kafka_queue_new(consumer.client().native_ptr()) };
        Self { queue, consumer }
    }

    /// Sends what is fetched from a partition here. Call it before the partition is assigned, or its first
    /// messages could go to the consumer's main queue. Gives `None` for a name that no topic can have.
    pub(crate) fn attach(&self, topic: &str, partition: i32) -> Option<()> {
        let (handle, topic) = (self.consumer.client().native_ptr(), CString::new(topic).ok()?);
        // SAFETY: the handle, the name and both queues are valid. `own` is one more reference to the
        // partition's queue, which goes on forwarding once that reference is gone.
        unsafe {
            let own = c::rd_kafka_queue_get_partition(handle, topic.as_ptr(), partition);
            let own = NonNull::new(own)?.as_ptr();
            c::rd_kafka_queue_forward(own, self.queue);
            c::rd_kafka_queue_destroy(own);
        }
        Some(())
    }

    /// Waits for at most so many whole milliseconds.
    #[inline]
    pub(crate) fn next(&self, wait: Duration) -> Option<Fetched<'_>> {
        let millis = i32::try_from(wait.as_millis()).unwrap_or(i32::MAX);
        // SAFETY: the queue is valid. The event is ours to destroy, and an event of the type `FETCH` has
        // exactly one message, which lives as long as the event.
        unsafe {
            let event = NonNull::new(c::rd_kafka_queue_poll(self.queue, millis))?.as_ptr();
            if c::rd_kafka_event_type(event) == c::RD_KAFKA_EVENT_FETCH {
                let message = c::rd_kafka_event_message_next(event);
                return Some(Fetched::Message(FetchedMessage {
                    event,
                    message,
                    _queue: PhantomData,
                }));
            }
            let notice = notice_of(event);
            c::rd_kafka_event_destroy(event);
            notice.map(Fetched::Notice)
        }
    }
}

/// # Safety
///
/// `event` must be valid.
#[cold]
unsafe fn notice_of(event: *mut c::rd_kafka_event_t) -> Option<Notice> {
    // SAFETY: the caller vouches for the event. `about` is a new object, which is destroyed once it has
    // been copied. Its code is read as a number, since the bindings' enum may lack it.
    unsafe {
        let about = NonNull::new(c::rd_kafka_event_topic_partition(event))?.as_ptr();
        let code = (&raw const (*about).err).cast::<i32>().read();
        let notice = Notice {
            topic: CStr::from_ptr((*about).topic).to_bytes().into(),
            partition: (*about).partition,
            offset: (*about).offset,
            code: RDKafkaRespErr::try_from(code).map_or(RDKafkaErrorCode::Unknown, Into::into),
        };
        c::rd_kafka_topic_partition_destroy(about);
        Some(notice)
    }
}

impl Drop for MessageQueue {
    fn drop(&mut self) {
        // SAFETY: this is the queue's only owner, and the consumer is dropped later. Whatever is
        // forwarded from now on is discarded.
        unsafe { c::rd_kafka_queue_destroy(self.queue) }
    }
}

pub(crate) enum Fetched<'q> {
    Message(FetchedMessage<'q>),
    Notice(Notice),
}

/// A partition's error, or with `PartitionEOF` its end. That is the end of whichever replica was read, and
/// a follower's can be short of the leader's.
pub(crate) struct Notice {
    topic: Vec<u8>,
    partition: i32,
    pub(crate) offset: i64,
    pub(crate) code: RDKafkaErrorCode,
}

/// A message in librdkafka's memory. Both pointers are valid until this is dropped.
pub(crate) struct FetchedMessage<'q> {
    event: *mut c::rd_kafka_event_t,
    message: *const c::rd_kafka_message_t,
    _queue: PhantomData<&'q MessageQueue>,
}

impl Fetched<'_> {
    /// The topic's name and the partition's number.
    #[inline]
    pub(crate) fn origin(&self) -> (&[u8], i32) {
        match *self {
            // SAFETY: the pointer is valid, and the message holds a reference to its topic.
            Self::Message(FetchedMessage { message, .. }) => unsafe {
                let name = CStr::from_ptr(c::rd_kafka_topic_name((*message).rkt));
                (name.to_bytes(), (*message).partition)
            },
            Self::Notice(Notice { ref topic, partition, .. }) => (topic, partition),
        }
    }
}

impl FetchedMessage<'_> {
    #[inline]
    pub(crate) fn offset(&self) -> i64 {
        // SAFETY: the pointer is valid.
        unsafe { (*self.message).offset }
    }

    #[inline]
    pub(crate) fn key(&self) -> Option<&[u8]> {
        // SAFETY: the pointer is valid, and the message owns these bytes.
        unsafe { bytes((*self.message).key, (*self.message).key_len) }
    }

    #[inline]
    pub(crate) fn value(&self) -> Option<&[u8]> {
        // SAFETY: the pointer is valid, and the message owns these bytes.
        unsafe { bytes((*self.message).payload, (*self.message).len) }
    }

    #[inline]
    pub(crate) fn timestamp(&self) -> Option<Timestamp> {
        // SAFETY: the pointer is valid, and the timestamp's type need not be asked for.
        let millis = unsafe { c::rd_kafka_message_timestamp(self.message, null_mut()) };
        (millis != -1).then(|| Timestamp::from_millis(millis))
    }

    /// The headers' names and values.
    #[inline]
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let mut headers = null_mut();
        // SAFETY: the pointer is valid. If there are no headers, `headers` stays null.
        unsafe { c::rd_kafka_message_headers(self.message, &mut headers) };
        (0..).map_while(move |at| {
            let (mut name, mut value, mut size) = (null(), null(), 0);
            let headers = NonNull::new(headers)?.as_ptr();
            // SAFETY: the message owns the headers, and is borrowed. Past the last, `name` stays null.
            unsafe {
                c::rd_kafka_header_get_all(headers, at, &mut name, &mut value, &mut size);
                (!name.is_null()).then(|| (CStr::from_ptr(name).to_bytes(), bytes(value, size)))
            }
        })
    }
}

impl Drop for FetchedMessage<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is the event's only owner, and the consumer is still alive.
        unsafe { c::rd_kafka_event_destroy(self.event) }
    }
}

/// # Safety
///
/// Unless it is null, `start` must point to `length` bytes that stay as they are for `'b`.
#[inline]
unsafe fn bytes<'b>(start: *const c_void, length: usize) -> Option<&'b [u8]> {
    // SAFETY: the caller vouches for it.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}
