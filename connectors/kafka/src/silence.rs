//! Asks the brokers whether partitions that seem silent really have no new messages.
//!
//! The fetcher cannot tell by itself. A slow job leaves the shared queue full, so that nothing is fetched,
//! and a failing fetch looks like an empty one.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rdkafka::Offset;

use crate::plan::{PartitionOffset, ask_offsets};
use crate::service::KafkaConsumer;

/// The least time between an answer and the next question.
const PAUSE: Duration = Duration::from_millis(50);

/// How long to wait for an answer. Without one, the partitions do not become idle, and are asked about again.
const TIMEOUT: Duration = Duration::from_secs(5);

/// What a partition's leader has said.
pub(crate) struct PartitionEnd {
    pub(crate) index: usize,
    /// How far the partition had been fetched when the leader was asked.
    pub(crate) fetched: i64,
    pub(crate) end: i64,
}

/// Has one question open at a time, on a thread of its own, so that busy partitions do not wait for it.
pub(crate) struct SilenceCheck {
    consumer: Arc<KafkaConsumer>,
    question: Option<JoinHandle<Vec<PartitionEnd>>>,
    answered: Instant,
}

impl SilenceCheck {
    pub(crate) fn new(consumer: Arc<KafkaConsumer>) -> Self {
        Self { consumer, question: None, answered: Instant::now() }
    }

    /// The answer, if one has come since the last call.
    pub(crate) fn answer(&mut self) -> Vec<PartitionEnd> {
        let Some(question) = self.question.take_if(|question| question.is_finished()) else {
            return Vec::new();
        };
        self.answered = Instant::now();
        question.join().unwrap_or_default()
    }

    /// Asks about these partitions, each with its index, unless it is too soon.
    pub(crate) fn ask<'p>(&mut self, silent: impl Iterator<Item = (usize, &'p PartitionOffset)>) {
        if self.question.is_some() || self.answered.elapsed() < PAUSE {
            return;
        }
        let (indexes, positions): (Vec<_>, Vec<_>) =
            silent.map(|(index, position)| (index, position.clone())).unzip();
        if indexes.is_empty() {
            self.answered = Instant::now();
            return;
        }
        let consumer = self.consumer.clone();
        let ask = move || {
            let ends = ask_offsets(&consumer, &positions, Offset::End, TIMEOUT).unwrap_or_default();
            let answers = indexes.into_iter().zip(positions).zip(ends);
            Vec::from_iter(answers.filter_map(|((index, position), end)| {
                Some(PartitionEnd { index, fetched: position.next, end: end? })
            }))
        };
        self.question = std::thread::Builder::new().spawn(ask).ok();
    }
}
