//! A topic's id, which tells it from an earlier topic of the same name. The `rdkafka` crate has no
//! call for it, so this file calls librdkafka directly.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::client::Client;
use serde::{Deserialize, Serialize};

use crate::events::ClientEvents;

/// The two halves of a UUID.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TopicId(i64, i64);

/// An object of librdkafka's, and the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: each `Owned` is made from a new object and that type's destructor, and nothing
            // else frees the object.
            unsafe { self.1(self.0) }
        }
    }
}

/// Asks a broker for the topic's id. Gives `None` for brokers before Kafka 2.8, which have no ids.
pub(crate) fn topic_id(
    client: &Client<ClientEvents>,
    topic: &str,
    timeout: Duration,
) -> Result<Option<TopicId>, String> {
    // librdkafka would ask the controller, which a source does not otherwise need to reach.
    let metadata = client
        .fetch_metadata(Some(topic), timeout)
        .map_err(|why| why.to_string())?;
    let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
    let leader = partitions
        .map(|partition| partition.leader())
        .find(|&leader| leader >= 0);
    describe(client, leader.ok_or("no partition has a leader")?, topic, timeout)
}

/// Sends a `DescribeTopics` request to `broker`, and reads the id from the answer.
fn describe(
    client: &Client<ClientEvents>,
    broker: i32,
    topic: &str,
    timeout: Duration,
) -> Result<Option<TopicId>, String> {
    let name = CString::new(topic).map_err(|why| why.to_string())?;
    let millis = i32::try_from(timeout.as_millis()).unwrap_or(i32::MAX);
    let (handle, mut complaint) = (client.native_ptr(), [0; 128]);

    // SAFETY: `client` is borrowed, so `handle` outlives the objects made here. The constructors give
    // no null: they abort if memory runs out, and the operation is a valid one. `complaint` is as long
    // as we say. The collection copies the name, and the request copies the collection and the options.
    // It also holds its own reference to the queue, so an answer that comes too late is dropped safely.
    let event = unsafe {
        let topics = c::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
        let topics = Owned(topics, c::rd_kafka_TopicCollection_destroy);
        let operation = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options = c::rd_kafka_AdminOptions_new(handle, operation);
        let options = Owned(options, c::rd_kafka_AdminOptions_destroy);
        // This fails only for a negative id.
        c::rd_kafka_AdminOptions_set_broker(
            options.0,
            broker,
            complaint.as_mut_ptr(),
            complaint.len(),
        );
        let queue = Owned(c::rd_kafka_queue_new(handle), c::rd_kafka_queue_destroy);
        c::rd_kafka_DescribeTopics(handle, topics.0, options.0, queue.0);
        Owned(c::rd_kafka_queue_poll(queue.0, millis), c::rd_kafka_event_destroy)
    };
    if event.0.is_null() {
        return Err("the brokers do not answer".into());
    }

    // SAFETY: the event is not null, and only the answer to `DescribeTopics` can come on that queue,
    // so `result` is not null either. All the other pointers are into the event, which lives until the
    // function returns. The list is read only if it has an element. Errors are read as text, since a
    // code that the bindings' enum lacks would be undefined behaviour.
    unsafe {
        let text = |text: *const c_char| CStr::from_ptr(text).to_string_lossy().into_owned();
        let (result, mut count) = (c::rd_kafka_event_DescribeTopics_result(event.0), 0);
        let descriptions = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 {
            return Err(text(c::rd_kafka_event_error_string(event.0)));
        }
        let error = c::rd_kafka_TopicDescription_error(*descriptions);
        if !error.is_null() {
            return Err(text(c::rd_kafka_error_string(error)));
        }
        let id = c::rd_kafka_TopicDescription_topic_id(*descriptions);
        let id = TopicId(
            c::rd_kafka_Uuid_most_significant_bits(id),
            c::rd_kafka_Uuid_least_significant_bits(id),
        );
        Ok(Some(id).filter(|&id| id != TopicId(0, 0)))
    }
}
