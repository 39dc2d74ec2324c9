//! Batches as bytes, for another process. The values are encoded as in a checkpoint, so whatever can
//! be state can travel.

use super::exchange::{Advance, Partial, Routed, RoutedRecord};
use crate::base::{Data, Key, Result};
use crate::checkpoint::{StateDecoder, StateEncoder};
use crate::dataflow::operator::Combiner;
use crate::dataflow::{Batch, Permit};
use crate::state::KeyHasher;
use crate::time::Timestamp;

/// The functions that turn one stage's input batches into bytes and back, with the batch's type erased.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub(crate) pack: fn(&mut Permit, &mut StateEncoder) -> Result<()>,
    pub(crate) unpack: fn(&mut Permit, &mut StateDecoder<'_>) -> Result<()>,
}

impl Codec {
    pub(super) fn of<B: Wire>() -> Self {
        Self {
            pack: |permit, out| permit.batch::<B>().pack(out),
            unpack: |permit, from| permit.batch::<B>().unpack(from),
        }
    }

    /// The codec for a keyed stage. If its operator has a combiner, the batches can hold partials too.
    pub(super) fn of_keyed<K: Key, T: Data, S, C: Combiner<K, T, S>>(combiner: Option<C>) -> Self {
        match combiner {
            Some(_) => Self {
                pack: pack_combined::<K, T, C::Acc>,
                unpack: unpack_combined::<K, T, C::Acc>,
            },
            None => Self::of::<Routed<K, T>>(),
        }
    }
}

/// A batch that can be sent to another process.
pub(super) trait Wire: Batch {
    fn pack(&self, out: &mut StateEncoder) -> Result<()>;

    /// Replaces the batch's contents by those that `pack` wrote.
    fn unpack(&mut self, from: &mut StateDecoder<'_>) -> Result<()>;
}

/// Each time, row and place is written as the difference from the one before, which takes fewer bytes.
impl<K: Key, T: Data> Wire for Routed<K, T> {
    fn pack(&self, out: &mut StateEncoder) -> Result<()> {
        let lengths = (self.records.len(), self.places.len());
        out.value(&(lengths, self.advances.as_slice(), &self.cuts, self.piece))?;
        out.read_back_as::<K, T, T>();
        let (mut time, mut row, mut place) = (0, 0, 0);
        for record in &self.records {
            out.difference(&mut time, record.time.as_millis());
            out.difference(&mut row, record.row.into());
            out.key(&record.key)?;
            out.checked(&record.value)?;
        }
        self.places
            .iter()
            .for_each(|&next| out.difference(&mut place, next.into()));
        Ok(())
    }

    fn unpack(&mut self, from: &mut StateDecoder<'_>) -> Result<()> {
        self.clear();
        let (records, places, advances): (usize, usize, Vec<Advance>);
        ((records, places), advances, self.cuts, self.piece) = from.value()?;
        self.advances = advances.into();
        let (hasher, mut time, mut row, mut place) = (KeyHasher::default(), 0, 0, 0);
        for _ in 0..records {
            let time = Timestamp::from_millis(from.difference(&mut time)?);
            let row = from.difference(&mut row)? as u32;
            let (key, value) = (from.value()?, from.value()?);
            self.records
                .push(RoutedRecord { time, row, hash: hasher.hash(&key), key, value });
        }
        for _ in 0..places {
            self.places.push(from.difference(&mut place)? as u32);
        }
        Ok(())
    }
}

/// Packs a part, and then its partials. `Wire::pack` cannot write those, since only the operator knows
/// their type.
fn pack_combined<K: Key, T: Data, Acc: Data>(
    permit: &mut Permit,
    out: &mut StateEncoder,
) -> Result<()> {
    let part: &Routed<K, T> = permit.batch();
    part.pack(out)?;
    let partials = part.partials.list::<K, Acc>();
    out.read_back_as::<K, Acc, T>();
    partials.iter().try_for_each(|partial| {
        out.value(&(partial.records, partial.time, partial.row))?;
        out.key(&partial.key)?;
        out.checked(&partial.acc)
    })
}

fn unpack_combined<K: Key, T: Data, Acc: Data>(
    permit: &mut Permit,
    from: &mut StateDecoder<'_>,
) -> Result<()> {
    let part: &mut Routed<K, T> = permit.batch();
    part.unpack(from)?;
    let (hasher, count) = (KeyHasher::default(), part.last_cut().partials);
    let partials = part.partials.list_mut::<K, Acc>();
    for _ in 0..count {
        let ((records, time, row), key, acc) = (from.value()?, from.value()?, from.value()?);
        partials.push(Partial { hash: hasher.hash(&key), key, acc, records, time, row });
    }
    Ok(())
}
