//! Decides where a restored source goes on, and refuses a restore that would silently lose messages.

use streamdsl_runtime::connector::{RestoreContext, Result, refusal};

use crate::plan::{PartitionOffset, ReadPlan};

/// The positions that a checkpoint has for a source, from all of its processes.
pub(crate) struct RestoredOffsets<'t> {
    pub(crate) positions: Vec<PartitionOffset>,
    pub(crate) restore_context: &'t RestoreContext<'t>,
}

/// A partition as the brokers have it now.
pub(crate) struct LivePartition {
    /// Names the partition. Its offsets are not set yet.
    pub(crate) position: PartitionOffset,
    /// The oldest offset that the brokers still have.
    pub(crate) first: i64,
    /// The end offset, which is one past the newest message.
    pub(crate) last: i64,
}

impl RestoredOffsets<'_> {
    /// Needs the user's consent if the source no longer reads a saved topic. Two sources may have swapped
    /// names, and each would then read the other's topics anew.
    pub(crate) fn check_topics(&self, topics: &[String]) -> Result<()> {
        let Some(gone) = self.positions.iter().find(|old| !topics.contains(&old.topic)) else {
            return Ok(());
        };
        let change = format!("it read the topic {:?}, and now reads {topics:?}", gone.topic);
        self.restore_context
            .require_consent(change, "forget the offsets of the topics that it no longer reads")
    }

    /// Refuses to read further in a source that had ended, since its event time ended with it.
    pub(crate) fn check_end(&self, positions: &[PartitionOffset]) -> Result<()> {
        match positions.iter().find(|position| !position.has_ended()) {
            Some(open) if self.restore_context.has_ended => Err(refusal(format!(
                "it has ended, and would not read on in {}. Undo the change, or run the job anew \
                 with another checkpoint directory",
                open.name()
            ))),
            _ => Ok(()),
        }
    }

    /// The positions at which to go on in one topic, or `None` if the checkpoint does not have the topic.
    /// `partitions` are all of that topic's, in order.
    pub(crate) fn resume(
        &self,
        partitions: &[LivePartition],
        is_bounded: bool,
    ) -> Result<Option<Vec<PartitionOffset>>> {
        let topic = &partitions[0].position.topic;
        let saved = Vec::from_iter(self.positions.iter().filter(|old| old.topic == *topic));
        if saved.is_empty() {
            return Ok(None);
        }
        let mut positions = Vec::from_iter(partitions.iter().map(|found| found.position.clone()));
        if let Some(change) = saved.iter().find_map(|old| sign_of_replacement(old, partitions)) {
            self.restore_context
                .require_consent(change, "read what the topic has now from its beginning")?;
            positions
                .iter_mut()
                .zip(partitions)
                .for_each(|(position, found)| position.next = found.first);
            return Ok(Some(positions));
        }

        // A partition that has been added since is read from offset 0. A bounded read leaves it out.
        if saved.iter().all(|old| old.end.is_some()) {
            positions.iter_mut().for_each(|position| position.end = Some(0));
        }
        for old in saved {
            let position = &mut positions[old.partition as usize];
            *position =
                PartitionOffset { topic_id: position.topic_id.or(old.topic_id), ..old.clone() };
        }
        for (position, &LivePartition { first, last, .. }) in positions.iter_mut().zip(partitions) {
            position.end = position.end.filter(|_| is_bounded);
            if position.next < first && !position.has_ended() {
                let change = format!(
                    "{} is to go on at offset {}, and runs from {first} to {last}: the messages \
                     between have expired",
                    position.name(),
                    position.next
                );
                self.restore_context.require_consent(change, "go on without them")?;
                position.next = first;
            }
        }
        Ok(Some(positions))
    }
}

/// Fails if a finished job's topics have had messages since. A job that is run each night would otherwise
/// succeed for ever, and read nothing.
pub(crate) fn check_nothing_new(plan: &ReadPlan) -> Result<()> {
    match plan
        .positions
        .iter()
        .zip(&plan.ends)
        .find(|(position, end)| position.next < **end)
    {
        Some((position, _)) => Err(refusal(format!(
            "the job has finished, and {} has had new messages since. To read them, run the job \
             anew with an empty checkpoint directory; with a `group` and `Start::Committed` it then \
             reads only those",
            position.name()
        ))),
        None => Ok(()),
    }
}

/// Says why the topic seems to have been replaced since `old` was saved, if it does. Version 1
/// checkpoints and old brokers have no topic ids, so the offsets are compared too.
fn sign_of_replacement(old: &PartitionOffset, partitions: &[LivePartition]) -> Option<String> {
    let Some(LivePartition { position, first, last }) = partitions.get(old.partition as usize)
    else {
        return Some(format!("{} no longer exists: the topic has been replaced", old.name()));
    };
    let reach = old.end.unwrap_or(0).max(old.next);
    if old
        .topic_id
        .zip(position.topic_id)
        .is_some_and(|(was, now)| was != now)
    {
        Some(format!("the topic has been replaced by another of the name {:?}", old.topic))
    } else if reach > *last {
        Some(format!(
            "{} has had offsets up to {reach}, and runs from {first} to {last}: the topic has been \
             replaced or has lost messages",
            old.name()
        ))
    } else {
        None
    }
}
