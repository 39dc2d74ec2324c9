//! A Kafka broker in memory and on loopback, on which librdkafka's transactions work. It does not
//! take `acks=0`.
#![cfg(feature = "broker")]

mod backlog;
mod configs;
mod relay;

use std::net::TcpListener;
use std::sync::Arc;

use backlog::Backlog;
pub use configs::TopicConfig;
use krafka::testing::{ApiKey, FakeBroker};
pub use rdkafka;
pub use relay::Commit;
use relay::Relay;

/// One broker. It is gone when this is dropped.
pub struct Broker {
    /// For what the methods here do not cover.
    pub fake: FakeBroker,
    /// As `127.0.0.1:PORT`.
    pub address: String,
    relay: Arc<Relay>,
    _runtime: tokio::runtime::Runtime,
}

impl Broker {
    /// Starts one on a free port.
    pub fn start() -> Self {
        let runtime = tokio::runtime::Runtime::new().expect("a runtime starts");
        let fake = runtime.block_on(FakeBroker::start()).expect("the broker starts");
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
        let address = listener.local_addr().expect("it is bound");
        let (relay, inner) = (Arc::new(Relay::default()), fake.bootstrap_servers());
        fake.with_state(|state| state.brokers[0].port = address.port().into());
        fake.set_api_versions(ApiKey::EndTxn, 0, 3);
        fake.set_api_versions(ApiKey::TxnOffsetCommit, 3, 5);
        fake.set_api_versions(ApiKey::DescribeConfigs, 0, 0);
        let serving = relay.clone();
        std::thread::spawn(move || serving.serve(listener, inner));
        Self { fake, address: address.to_string(), relay, _runtime: runtime }
    }

    /// While it is down, it closes every connection. It keeps its data.
    pub fn set_down(&self, is_down: bool) {
        self.relay.set_down(is_down);
    }

    /// Has the cluster list so many brokers. This one answers for all, and leads every partition.
    pub fn list_brokers(&self, count: i32) {
        self.fake.with_state(|state| {
            for node_id in state.brokers.len() as i32..count {
                let mut other = state.brokers[0].clone();
                (other.node_id, other.online) = (node_id, false);
                state.brokers.push(other);
            }
        });
    }

    /// What a client has created the topic with.
    pub fn config(&self, topic: &str) -> Option<TopicConfig> {
        self.relay.configs.lock().unwrap().0.get(topic).cloned()
    }

    /// Changes a topic's `cleanup.policy`, or with `None` hides it. No message is ever cleaned up.
    pub fn set_cleanup_policy(&self, topic: &str, policy: Option<&str>) {
        let configs = &mut self.relay.configs.lock().unwrap().0;
        configs.entry(topic.into()).or_default().cleanup_policy = policy.map(String::from);
    }

    /// Drops a partition's messages before `offset`, as retention does.
    pub fn expire(&self, topic: &str, partition: usize, offset: i64) {
        self.fake.with_state(|state| {
            let topic = state.topics.get_mut(topic).expect("the topic exists");
            topic.partitions[partition].log_start_offset = offset;
        });
    }

    /// From now on, a fetch of what the topics hold at present keeps to its size limit. They must hold
    /// no transactions.
    pub fn limit_fetches(&self) {
        self.relay.backlog.get_or_init(|| Backlog::of(&self.fake));
    }

    /// Runs `call` at that moment of the next commit, and then closes the client's connection.
    pub fn break_next_commit(&self, moment: Commit, call: impl FnOnce() + Send + 'static) {
        *self.relay.at_next_commit.lock().unwrap() = Some((moment, Box::new(call)));
    }
}
