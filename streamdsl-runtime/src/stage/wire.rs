//! Batches as bytes, for another process. The values are encoded as in a checkpoint, so whatever can
//! be state can travel.

use super::inlet::Events;
use super::routed::{Routed, RoutedRecord};
use crate::checkpoint::{Decoder, Encoder};
use crate::data::{Data, Key};
use crate::flow::{Batch, Flow, Lease};
use crate::state::KeyHasher;
use crate::time::Timestamp;

/// For the type of batch that one stage takes.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub(crate) pack: fn(&mut Lease, &mut Encoder) -> Flow,
    pub(crate) unpack: fn(&mut Lease, &mut Decoder<'_>) -> Flow,
}

impl Codec {
    pub(super) fn of<B: Wire>() -> Self {
        Self {
            pack: |lease, out| lease.batch::<B>().pack(out),
            unpack: |lease, from| lease.batch::<B>().unpack(from),
        }
    }
}

pub(super) trait Wire: Batch {
    fn pack(&self, out: &mut Encoder) -> Flow;

    /// Replaces what it held.
    fn unpack(&mut self, from: &mut Decoder<'_>) -> Flow;
}

/// Times, rows and places go as the difference from the one before, which is short.
impl<K: Key, T: Data> Wire for Routed<K, T> {
    fn pack(&self, out: &mut Encoder) -> Flow {
        out.value(&(self.records.len(), self.places.len(), &self.advances))?;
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

    fn unpack(&mut self, from: &mut Decoder<'_>) -> Flow {
        self.clear();
        let (records, places): (usize, usize);
        (records, places, self.advances) = from.value()?;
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

impl<T: Data> Wire for Events<T> {
    fn pack(&self, out: &mut Encoder) -> Flow {
        out.checked_list::<_, T>(self)
    }

    fn unpack(&mut self, from: &mut Decoder<'_>) -> Flow {
        from.value().map(|events| *self = events)
    }
}
