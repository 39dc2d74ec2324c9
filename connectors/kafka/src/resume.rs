//! Decides where a restored source goes on, and refuses a restore that would silently lose messages.

use streamdsl_runtime::connector::{RestoreContext, Result, refusal};

use crate::plan::{PartitionOffset, ReadPlan};

/// The positions that a checkpoint has for a source, from all of its processes.
pub(crate) struct RestoredOffsets<'t> {
    pub(crate) places: Vec<PartitionOffset>,
    pub(crate) restore_context: &'t RestoreContext<'t>,
}

/// A partition as the brokers have it now.
pub(crate) struct LivePartition {
    /// Names the partition. Its offsets are not set yet.
    pub(crate) place: PartitionOffset,
    /// The oldest offset that the brokers still have.
    pub(crate) first: i64,
    /// The end offset, which is one past the newest message.
    pub(crate) last: i64,
}

impl RestoredOffsets<'_> {
    /// Needs the user's consent if the source no longer reads a saved topic. Two sources may have swapped
    /// names, and each would then read the other's topics anew.
    pub(crate) fn check_topics(&self, topics: &[String]) -> Result<()> {
        let Some(gone) = self.places.iter().find(|old| !topics.contains(&old.topic)) else {
            return Ok(());
        };
        let change = format!("it read the topic {:?}, and now reads {topics:?}", gone.topic);
        self.restore_context
            .require_consent(change, "forget the offsets of the topics that it no longer reads")
    }

    /// Refuses to read further in a source that had ended, since its event time ended with it.
    pub(crate) fn check_end(&self, places: &[PartitionOffset]) -> Result<()> {
        match places.iter().find(|place| !place.has_ended()) {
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
        let topic = &partitions[0].place.topic;
        let saved = Vec::from_iter(self.places.iter().filter(|old| old.topic == *topic));
        if saved.is_empty() {
            return Ok(None);
        }
        let mut places = Vec::from_iter(partitions.iter().map(|found| found.place.clone()));
        if let Some(change) = saved.iter().find_map(|old| sign_of_replacement(old, partitions)) {
            self.restore_context
                .require_consent(change, "read what the topic has now from its beginning")?;
            places
                .iter_mut()
                .zip(partitions)
                .for_each(|(place, found)| place.next = found.first);
            return Ok(Some(places));
        }

        // A partition that has been added since is read from offset 0. A bounded read leaves it out.
        if saved.iter().all(|old| old.end.is_some()) {
            places.iter_mut().for_each(|place| place.end = Some(0));
        }
        for old in saved {
            let place = &mut places[old.partition as usize];
            *place = PartitionOffset { topic_id: place.topic_id.or(old.topic_id), ..old.clone() };
        }
        for (place, &LivePartition { first, last, .. }) in places.iter_mut().zip(partitions) {
            place.end = place.end.filter(|_| is_bounded);
            if place.next < first && !place.has_ended() {
                let change = format!(
                    "{} is to go on at offset {}, and runs from {first} to {last}: the messages \
                     between have expired",
                    place.name(),
                    place.next
                );
                self.restore_context.require_consent(change, "go on without them")?;
                place.next = first;
            }
        }
        Ok(Some(places))
    }
}

/// Fails if a finished job's topics have had messages since. A job that is run each night would otherwise
/// succeed for ever, and read nothing.
pub(crate) fn check_nothing_new(plan: &ReadPlan) -> Result<()> {
    match plan
        .places
        .iter()
        .zip(&plan.ends)
        .find(|(place, end)| place.next < **end)
    {
        Some((place, _)) => Err(refusal(format!(
            "the job has finished, and {} has had new messages since. To read them, run the job \
             anew with an empty checkpoint directory; with a `group` and `Start::Committed` it then \
             reads only those",
            place.name()
        ))),
        None => Ok(()),
    }
}

/// Says why the topic seems to have been replaced since `old` was saved, if it does. Version 1
/// checkpoints and old brokers have no topic ids, so the offsets are compared too.
fn sign_of_replacement(old: &PartitionOffset, partitions: &[LivePartition]) -> Option<String> {
    let Some(LivePartition { place, first, last }) = partitions.get(old.partition as usize) else {
        return Some(format!("{} no longer exists: the topic has been replaced", old.name()));
    };
    let reach = old.end.unwrap_or(0).max(old.next);
    if old.topic_id.zip(place.topic_id).is_some_and(|(was, now)| was != now) {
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
