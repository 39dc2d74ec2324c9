//! Remembers what topics were created with, and answers `DescribeConfigs`. The fake broker does
//! neither.

use std::collections::HashMap;

use bytes::{Buf, BufMut};

use crate::wire::{put_text, string, text};

const CREATE_TOPICS: i16 = 19;
const DESCRIBE_CONFIGS: i16 = 32;
const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
const POLICY: &str = "cleanup.policy";
const MAX_MESSAGE_BYTES: &str = "max.message.bytes";

/// What is known of one topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicConfig {
    /// The replication factor that was asked for. With -1, a broker chooses.
    pub replicas: i16,
    /// Its `cleanup.policy`, or `None` if clients have no right to see that.
    pub cleanup_policy: Option<String>,
    /// Its `max.message.bytes`, which is shown and not enforced.
    pub max_message_bytes: usize,
}

/// Kafka's defaults.
impl Default for TopicConfig {
    fn default() -> Self {
        Self { replicas: -1, cleanup_policy: Some("delete".into()), max_message_bytes: 1_048_588 }
    }
}

#[derive(Default)]
pub(crate) struct Configs(pub(crate) HashMap<String, TopicConfig>);

impl Configs {
    /// Takes note of a `CreateTopics`, and gives the response to a `DescribeConfigs`.
    pub(crate) fn answer(&mut self, mut request: &[u8]) -> Option<Vec<u8>> {
        let (api, _version, correlation) =
            (request.get_i16(), request.get_i16(), request.get_i32());
        let _client = string(&mut request);
        if api == CREATE_TOPICS {
            (0..request.get_i32()).for_each(|_| self.create(&mut request));
        }
        (api == DESCRIBE_CONFIGS).then(|| self.describe(correlation, request))
    }

    fn create(&mut self, request: &mut &[u8]) {
        let (name, _partitions) = (text(request), request.get_i32());
        let mut config = TopicConfig { replicas: request.get_i16(), ..TopicConfig::default() };
        assert_eq!(request.get_i32(), 0, "no test assigns replicas by hand");
        for _ in 0..request.get_i32() {
            let (setting, value) = (text(request), text(request));
            if setting == POLICY {
                config.cleanup_policy = Some(value);
            }
        }
        self.0.insert(name, config);
    }

    /// Version 0, for one topic.
    fn describe(&self, correlation: i32, mut request: &[u8]) -> Vec<u8> {
        let (_count, resource_type) = (request.get_i32(), request.get_i8());
        let name = text(&mut request);
        let TopicConfig { cleanup_policy: policy, max_message_bytes, .. } =
            self.0.get(&name).cloned().unwrap_or_default();
        let mut response = Vec::new();
        // No throttling, and one resource.
        [correlation, 0, 1].into_iter().for_each(|n| response.put_i32(n));
        response.put_i16(if policy.is_some() { 0 } else { TOPIC_AUTHORIZATION_FAILED });
        put_text(&mut response, "");
        response.put_i8(resource_type);
        put_text(&mut response, &name);
        let settings = policy
            .map(|policy| {
                vec![(POLICY, policy), (MAX_MESSAGE_BYTES, max_message_bytes.to_string())]
            })
            .unwrap_or_default();
        response.put_i32(settings.len() as i32);
        for (setting, value) in settings {
            put_text(&mut response, setting);
            put_text(&mut response, &value);
            // It is not read-only, a default or sensitive.
            response.put_bytes(0, 3);
        }
        response
    }
}
