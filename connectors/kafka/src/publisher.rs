//! Publishes an exactly-once sink's messages and their marker in one Kafka transaction, and tries again
//! where that is safe.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, Producer};
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::{Committer, Result};

use crate::batch::MessageBatch;
use crate::client::{failure, is_unknown_topic};
use crate::markers::{MarkerTopic, TRANSACTION_TIMEOUT};
use crate::producer::{TopicProducer, flush, send};
use crate::transactions::Transaction;

/// How often a transaction is tried. An error that comes back so often is not a passing one.
const MOST_TRIES: u32 = 6;

/// The pause after the first failure, which doubles with each.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// Publishes transactions, while the sink's writer stages the rows of the next.
pub(crate) struct Publisher {
    pub(crate) output: Arc<TopicProducer>,
    /// The transactional id, which is the key of the markers.
    pub(crate) id: String,
    pub(crate) marker_topic: String,
}

impl Committer<Transaction> for Publisher {
    fn commit(&mut self, Transaction { batches, marker, previous, .. }: Transaction) -> Result<()> {
        self.publish(&batches, &marker, previous.as_deref())
    }
}

impl Publisher {
    /// Takes the transactional id over from any earlier producer, which settles its open transaction.
    pub(crate) fn fence(&self) -> Result<()> {
        let deadline = Instant::now() + TRANSACTION_TIMEOUT;
        repeat(deadline, |wait| self.output.client().init_transactions(wait))
            .map_err(|why| self.output.failed(&why))
    }

    /// `previous` is the marker that is now the last. If the commit's outcome stays unknown, the job
    /// fails, and its restart learns the outcome from the marker.
    pub(crate) fn publish(
        &self,
        batches: &[MessageBatch],
        marker: &str,
        previous: Option<&str>,
    ) -> Result<()> {
        let deadline = Instant::now() + TRANSACTION_TIMEOUT;
        let mut tries = 1;
        while let Err(why) = self.try_once(batches, marker) {
            let why = self.first_cause(why);
            let (error, code, client) =
                (self.output.failed(&why), why.rdkafka_error_code(), self.output.client());
            if is_rejection(&why) {
                return Err(failure(error, REJECTION_REMEDY));
            }
            // A transactional id that has expired has no transaction to abort. A producer that has been
            // fenced cannot abort, and nor can one whose commit may have worked.
            let has_expired = code == Some(RDKafkaErrorCode::InvalidProducerIdMapping);
            if tries == MOST_TRIES
                || (!has_expired
                    && repeat(deadline, |wait| client.abort_transaction(wait)).is_err())
            {
                return Err(error);
            }
            client.context().latest().undelivered = None;
            tracing::warn!("{error}; the transaction will be tried again");
            std::thread::sleep(FIRST_PAUSE * (1 << (tries - 1)));
            if has_expired {
                self.start_afresh(marker, previous)?;
            } else if code.is_some_and(is_unknown_topic) {
                self.output.await_topic()?;
            }
            if self.is_published(marker, previous)? {
                break;
            }
            tries += 1;
        }
        Ok(())
    }

    /// Goes on with a new producer. That would fence a run which has taken this one's place, so it first
    /// looks for such a run's marker.
    fn start_afresh(&self, marker: &str, previous: Option<&str>) -> Result<()> {
        self.output.replace_client()?;
        if let Some(((_, last), previous)) = self.markers()?.last_written(&self.id)?.zip(previous)
            && last != marker
            && last != previous
        {
            return Err(self.replaced());
        }
        self.fence()
    }

    fn markers(&self) -> Result<MarkerTopic<'_>> {
        MarkerTopic::new(&self.marker_topic, &self.output.settings)
    }

    fn try_once(&self, batches: &[MessageBatch], marker: &str) -> KafkaResult<()> {
        let client = self.output.client();
        client.begin_transaction()?;
        for batch in batches {
            self.output.send_all(batch, &mut &batch.entries[..])?;
        }
        let record = BaseRecord::to(&self.marker_topic).partition(0);
        send(&client, record.key(self.id.as_bytes()).payload(marker.as_bytes()))?;
        flush(&client)?;
        repeat(Instant::now() + TRANSACTION_TIMEOUT, |wait| client.commit_transaction(wait))
    }

    /// Once a transaction has failed, its other messages are "purged", and those reports can come first.
    /// Any transactional call then gives the cause. This one can have no other effect within a transaction.
    fn first_cause(&self, reported: KafkaError) -> KafkaError {
        use RDKafkaErrorCode::{PurgeInflight, PurgeQueue, State};
        if matches!(reported, KafkaError::MessageProduction(PurgeInflight | PurgeQueue | State))
            && let Err(KafkaError::Transaction(cause)) = self.output.client().begin_transaction()
            && cause.txn_requires_abort()
        {
            return KafkaError::Transaction(cause);
        }
        reported
    }

    /// Whether a transaction that seemed to fail was committed. Fails if another run has published since.
    fn is_published(&self, marker: &str, previous: Option<&str>) -> Result<bool> {
        match self.markers()?.history(&self.id, None)?.last.as_deref() {
            Some(last) if last == marker => Ok(true),
            last if last == previous => Ok(false),
            Some(_) => Err(self.replaced()),
            None => {
                Err(self.refuse(format!("the topic {:?} has lost its marker", self.marker_topic)))
            }
        }
    }

    fn replaced(&self) -> Error {
        self.refuse(format!(
            "another run has published as {:?}. Give each job an id of its own",
            self.id
        ))
    }

    fn refuse(&self, why: String) -> Error {
        failure(format_args!("cannot write to the topic {:?}", self.output.topic), why)
    }
}

/// Makes a transactional call again for as long as librdkafka says that it may yet succeed.
fn repeat(deadline: Instant, call: impl Fn(Duration) -> KafkaResult<()>) -> KafkaResult<()> {
    loop {
        match call(deadline.saturating_duration_since(Instant::now())) {
            Err(KafkaError::Transaction(why))
                if why.is_retriable() && Instant::now() < deadline =>
            {
                std::thread::sleep(FIRST_PAUSE)
            }
            outcome => return outcome,
        }
    }
}

const REJECTION_REMEDY: &str = "a checkpoint holds the rows. Change the topic so that it takes them, or \
    start the job again to learn which it can drop. That needs the right to describe the topic's \
    configuration, or a `message.max.bytes` on the sink that is within the topic's limit";

/// Whether a broker has refused a message for what it is.
fn is_rejection(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::*;
    matches!(
        error.rdkafka_error_code(),
        Some(MessageSizeTooLarge | MessageBatchTooLarge | InvalidRecord)
    )
}
