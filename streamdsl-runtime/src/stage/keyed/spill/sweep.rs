//! Loads all keys, a part at a time, for an operator that removes them.

use super::{Decoded, Spill};
use crate::base::Result;
use crate::disk::Address;

impl Spill {
    pub(in crate::stage::keyed) fn has_keys_on_disk(&self) -> bool {
        !self.has_all
    }

    /// Deletes from the store the keys that the operator has just removed, and loads as many others as fit.
    /// `next` is the hash to start at, and is moved on. Returns `false` if none was left.
    pub(in crate::stage::keyed) fn load_rest(
        &mut self,
        state: &mut dyn Decoded,
        next: &mut u32,
    ) -> Result<bool> {
        self.spill(state)?;
        let view = self.pager.store().view().clone();
        let (mut buckets, mut weight) =
            (view.buckets_from(Address::Bucket(*next)), self.gauge.no_weight());
        let limit = self.limit();
        while (weight.entries == 0 || weight.bytes < limit)
            && let Some((hash, bucket)) = buckets.next().transpose()?
        {
            let due = self.restore_bucket(state, (hash, &bucket), &mut weight)?;
            self.resident.insert(hash);
            self.found.push(super::Found::new(hash, &bucket, due));
            *next = hash;
        }
        Ok(weight.entries > 0)
    }
}
