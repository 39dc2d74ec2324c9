//! Exactly-once output.
//!
//! librdkafka cannot resume a transaction after a crash, so a checkpoint holds the messages
//! themselves. Once it is on disk they are published in one transaction, with a marker. After a
//! crash, the last marker tells whether that happened.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::SystemTime;

use rdkafka::producer::{BaseRecord, Producer};
use serde::{Deserialize, Serialize};
use streamdsl_runtime::connector::{Committer, Prepared, Result, Saved, Section, refusal};

use crate::KafkaTopic;
use crate::batch::MessageBatch;
use crate::client::ClientSettings;
use crate::markers::{MarkerHistory, MarkerTopic, TRANSACTION_TIMEOUT};
use crate::recovery::Doubt;
use crate::writer::TopicProducer;

/// Once this many bytes are staged, the sink asks for an early checkpoint.
const MOST_STAGED: usize = 16 << 20;

/// An exactly-once sink's state: the messages that wait for a checkpoint, and the last marker.
pub(crate) struct Transactions {
    /// The transactional id, the marker topic and the topic.
    names: [String; 3],
    /// The transactional id of this process.
    id: String,
    /// What the last marker in Kafka will be once all prepared transactions are published. `recover`
    /// gives it its first value.
    last_marker: String,
    /// The messages since the last checkpoint.
    staged: Vec<MessageBatch>,
    staged_bytes: usize,
    /// The checkpoint's transaction, until the sink is opened.
    restored: Option<Transaction>,
}

/// The messages between two checkpoints, as the later one stores them. Its field names must not change.
#[derive(Serialize, Deserialize)]
pub struct Transaction {
    /// The transactional id as the user gave it, the marker topic and the output topic.
    pub(crate) names: [String; 3],
    /// A random text that identifies this transaction. A count would not do, since a job that is started
    /// anew, or goes back, repeats its counts.
    pub(crate) marker: String,
    /// The marker that this one replaces. Version 1 checkpoints do not have it.
    #[serde(default)]
    pub(crate) previous: Option<String>,
    pub(crate) batches: Vec<MessageBatch>,
}

impl Transaction {
    pub(crate) fn rows(&self) -> usize {
        self.batches.iter().map(|batch| batch.entries.len()).sum()
    }
}

impl Transactions {
    /// Gives `None` unless the sink is exactly-once.
    pub(crate) fn of(sink: &KafkaTopic) -> Option<Self> {
        let names =
            [sink.transactional_id.as_ref()?, &sink.marker_topic, &sink.topic].map(String::clone);
        let id = names[0].clone();
        let (last_marker, staged, restored) = Default::default();
        Some(Self { names, id, last_marker, staged, staged_bytes: 0, restored })
    }

    /// Sets this process's transactional id, and gives it. Processes that shared an id would fence each
    /// other.
    pub(crate) fn set_process(&mut self, process: usize) -> &str {
        if process > 0 {
            self.id = format!("{}-{process}", self.names[0]);
        }
        &self.id
    }

    pub(crate) fn restore(&mut self, section: &Section) -> Result<()> {
        let restored: Transaction = section.only()?;
        if restored.names != self.names {
            let [id, markers, topic] = &restored.names;
            let first = if restored.rows() == 0 {
                ""
            } else {
                " run the job once as it was and stop it, which publishes the checkpoint's rows, and then"
            };
            return Err(refusal(format!(
                "it wrote to {topic:?}, with the transactional id {id:?} and markers in \
                 {markers:?}. To change any of those,{first} drop this state with `--drop-state`"
            )));
        }
        self.restored = Some(restored);
        Ok(())
    }

    /// Fences any earlier producer, which settles that producer's open transaction. Then publishes the
    /// restored checkpoint's messages, unless the markers show that they are published already.
    pub(crate) fn recover(
        &mut self,
        output: &Arc<TopicProducer>,
        settings: &ClientSettings,
    ) -> Result<()> {
        let (id, name, restored) = (&self.id, &self.names[1], self.restored.take());
        let exists = settings.find_topic(output.producer.client(), name, || {})?.is_some();
        let markers = MarkerTopic::new(name, settings)?;
        match &restored {
            _ if exists => {}
            Some(restored) if restored.rows() > 0 => {
                return Err(restored.refuse(id, Doubt::TopicGone));
            }
            _ => markers.create()?,
        }
        markers.check()?;
        output
            .producer
            .init_transactions(TRANSACTION_TIMEOUT)
            .map_err(|why| output.failed(why))?;

        let wanted = restored.as_ref().map(|restored| &*restored.marker);
        let history = if exists { markers.history(id, wanted)? } else { MarkerHistory::default() };
        if let Some(restored) = restored
            && restored.is_pending(id, &history, &markers, (output, settings))?
        {
            self.publisher(output).publish(&restored.batches, &restored.marker)?;
            self.last_marker = restored.marker;
        } else if let Some(last) = history.last {
            self.last_marker = last;
        } else {
            // Without a first marker, a lost one would look like a first transaction that failed.
            self.last_marker = new_marker();
            self.publisher(output).publish(&[], &self.last_marker)?;
        }
        Ok(())
    }

    pub(crate) fn stage(&mut self, batch: &mut MessageBatch) {
        if !batch.entries.is_empty() {
            self.staged_bytes += batch.buffer.len() + size_of_val(&batch.entries[..]);
            self.staged.push(std::mem::take(batch));
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.staged_bytes >= MOST_STAGED
    }

    /// Makes a transaction of the staged messages, for a checkpoint. An empty one is stored but is never
    /// published, so it leaves the last marker as it is.
    pub(crate) fn prepare(&mut self) -> Result<Prepared<Transaction>> {
        let prepared = Transaction {
            names: self.names.clone(),
            marker: new_marker(),
            previous: Some(self.last_marker.clone()),
            batches: std::mem::take(&mut self.staged),
        };
        if !prepared.batches.is_empty() {
            self.last_marker.clone_from(&prepared.marker);
        }
        self.staged_bytes = 0;
        let state = Saved::of(&prepared)?;
        let pending = Some(prepared).filter(|prepared| !prepared.batches.is_empty());
        Ok(Prepared { state: Some(state), pending })
    }

    pub(crate) fn publisher(&self, output: &Arc<TopicProducer>) -> Publisher {
        Publisher {
            output: output.clone(),
            id: self.id.clone(),
            marker_topic: self.names[1].clone(),
        }
    }
}

/// Publishes transactions, while the sink's writer stages the rows of the next.
pub(crate) struct Publisher {
    output: Arc<TopicProducer>,
    /// The transactional id, which is the key of the markers.
    id: String,
    marker_topic: String,
}

impl Committer<Transaction> for Publisher {
    fn commit(&mut self, transaction: Transaction) -> Result<()> {
        self.publish(&transaction.batches, &transaction.marker)
    }
}

impl Publisher {
    /// Sends the messages and their marker in one Kafka transaction. If the commit's outcome is unknown,
    /// the job fails, and its restart learns the outcome from the marker.
    fn publish(&self, batches: &[MessageBatch], marker: &str) -> Result<()> {
        let output = &self.output;
        output
            .producer
            .begin_transaction()
            .map_err(|why| output.failed(why))?;
        batches.iter().try_for_each(|batch| output.send_all(batch))?;
        output.send(
            BaseRecord::to(&self.marker_topic)
                .partition(0)
                .key(self.id.as_bytes())
                .payload(marker.as_bytes()),
        )?;
        output.flush()?;
        output
            .producer
            .commit_transaction(TRANSACTION_TIMEOUT)
            .map_err(|why| output.failed(why))
    }
}

fn new_marker() -> String {
    let random = || RandomState::new().hash_one(SystemTime::now());
    format!("{:016x}{:016x}", random(), random())
}
