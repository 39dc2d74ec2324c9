//! Kafka brokers in memory and on loopback, on which librdkafka's transactions work. They do not
//! take `acks=0`.
#![cfg(feature = "broker")]

mod backlog;
#[cfg(feature = "tls")]
pub mod certificates;
mod configs;
mod relay;
#[cfg(feature = "tls")]
mod sasl;
mod wire;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use backlog::Backlog;
pub use configs::TopicConfig;
use krafka::consumer::{AutoOffsetReset, IsolationLevel};
pub use krafka::error::ErrorCode;
use krafka::testing::FakeBroker;
pub use krafka::testing::{ApiKey, Control};
pub use rdkafka;
pub use relay::{Commit, Cut};
use relay::{Node, Relay};
#[cfg(feature = "tls")]
pub use sasl::Sasl;

/// One broker, or a cluster of them. It is gone when this is dropped.
pub struct Broker {
    /// For what the methods here do not cover.
    pub fake: Arc<FakeBroker>,
    /// As `127.0.0.1:PORT`, with commas between a cluster's brokers.
    pub address: String,
    relay: Arc<Relay>,
    nodes: Vec<Arc<Node>>,
    runtime: tokio::runtime::Runtime,
}

impl Broker {
    /// Starts one on a free port.
    pub fn start() -> Self {
        Self::start_cluster(1)
    }

    /// Starts so many brokers, whose ids count from 0. They share their data, so any can lead any partition.
    pub fn start_cluster(count: usize) -> Self {
        let runtime = tokio::runtime::Runtime::new().expect("a runtime starts");
        let fake = runtime
            .block_on(FakeBroker::start_cluster(count))
            .expect("the brokers start");
        let fake = Arc::new(fake);
        fake.set_api_versions(ApiKey::CreatePartitions, 0, 0);
        fake.set_api_versions(ApiKey::EndTxn, 0, 3);
        fake.set_api_versions(ApiKey::TxnOffsetCommit, 3, 5);
        fake.set_api_versions(ApiKey::DescribeConfigs, 0, 0);
        let (relay, mut nodes, mut addresses) = (Arc::new(Relay::new(&fake)), vec![], vec![]);
        for id in 0..count {
            let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
            let address = listener.local_addr().expect("it is bound");
            let node = Arc::new(Node::new(fake.broker_addr(id as i32).expect("it listens")));
            fake.with_state(|state| state.brokers[id].port = address.port().into());
            nodes.push(node.clone());
            addresses.push(address.to_string());
            let relay = relay.clone();
            std::thread::spawn(move || relay.serve(&listener, &node));
        }
        Self { fake, address: addresses.join(","), relay, nodes, runtime }
    }

    /// While they are down, the brokers close every connection. They keep their data.
    pub fn set_down(&self, is_down: bool) {
        self.nodes.iter().for_each(|node| node.set_down(is_down));
    }

    /// Like [`set_down`](Self::set_down), for one broker. It keeps its roles until they are moved.
    pub fn set_node_down(&self, id: i32, is_down: bool) {
        self.nodes[id as usize].set_down(is_down);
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

    /// From now on, `choose` is asked at each request whether to break its connection.
    pub fn cut_requests(&self, choose: impl FnMut(ApiKey) -> Option<Cut> + Send + 'static) {
        *self.relay.choose_cut.lock().unwrap() = Some(Box::new(choose));
    }

    /// Changes the `max.message.bytes` that a topic shows.
    pub fn set_max_message_bytes(&self, topic: &str, bytes: usize) {
        let configs = &mut self.relay.configs.lock().unwrap().0;
        configs.entry(topic.into()).or_default().max_message_bytes = bytes;
    }

    /// From now on, no client has the right to any consumer group.
    pub fn refuse_groups(&self) {
        self.relay
            .refuses_groups
            .store(true, std::sync::atomic::Ordering::SeqCst);
    }

    /// From now on, new connections must use TLS.
    #[cfg(feature = "tls")]
    pub fn require_tls(&self, acceptor: certificates::SslAcceptor) {
        *self.relay.tls.lock().unwrap() = Some(acceptor);
    }

    /// From now on, new connections must authenticate. For PLAIN, there is `fake.require_sasl_plain`.
    #[cfg(feature = "tls")]
    pub fn require_sasl(&self, sasl: Sasl) {
        self.fake.set_api_versions(ApiKey::SaslHandshake, 1, 1);
        self.fake.set_api_versions(ApiKey::SaslAuthenticate, 1, 1);
        *self.relay.sasl.lock().unwrap() = Some(Arc::new(sasl));
    }

    /// A partition's values, as krafka's `read_committed` consumer gets them. That shares no code with
    /// librdkafka. It reads up to the partition's very end, so it waits for open transactions.
    pub fn read_committed(&self, topic: &str, partition: i32) -> Vec<String> {
        let end = self.fake.next_offset(topic, partition).expect("the partition exists");
        let read = async {
            let kafka = krafka::Kafka::builder(&*self.address).connect().await?;
            let consumer = kafka
                .consumer_without_group()
                .isolation_level(IsolationLevel::ReadCommitted)
                .auto_offset_reset(AutoOffsetReset::Earliest)
                .build()
                .await?;
            consumer.assign(topic, vec![partition]).await?;
            let mut values = Vec::new();
            while consumer.position(topic, partition).await.unwrap_or(0) < end {
                for record in consumer.poll(Duration::from_millis(50)).await? {
                    values.push(String::from_utf8_lossy(&record.value.unwrap_or_default()).into());
                }
            }
            Ok::<_, krafka::error::KrafkaError>(values)
        };
        self.runtime
            .block_on(async { tokio::time::timeout(Duration::from_secs(60), read).await })
            .expect("no transaction stays open")
            .expect("the brokers answer")
    }
}
