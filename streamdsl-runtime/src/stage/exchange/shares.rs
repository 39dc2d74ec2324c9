//! Deals a sender's latest records to the parts of a piece.
//!
//! Pushing each record to its part would make every push wait for the one before, which may have changed
//! the same vector. So only the records' indices are sorted into parts that way, and each part then gathers
//! its own records.

/// How many records are dealt at a time. That many stay in the L1 cache.
pub(super) const UNDEALT: usize = 128;

/// For each part, the indices of the latest records that go to it.
pub(super) struct DealtParts(Vec<DealtPart>);

#[derive(Clone)]
struct DealtPart {
    numbers: [u8; UNDEALT],
    len: usize,
}

impl DealtParts {
    pub(super) fn new(parts: usize) -> Self {
        Self(vec![DealtPart { numbers: [0; UNDEALT], len: 0 }; parts])
    }

    /// Sorts the records' indices into parts. `owners` has the part of each record.
    #[inline(never)]
    pub(super) fn assign(&mut self, owners: &[u8]) {
        assert!(owners.len() <= UNDEALT);
        self.0.iter_mut().for_each(|share| share.len = 0);
        for (number, &owner) in owners.iter().enumerate() {
            let share = &mut self.0[usize::from(owner)];
            share.numbers[share.len % UNDEALT] = number as u8;
            share.len += 1;
        }
    }

    /// The indices of a part's records, in order.
    #[inline(always)]
    pub(super) fn of(&self, part: usize) -> impl Iterator<Item = usize> {
        let DealtPart { numbers, len } = &self.0[part];
        numbers[..*len].iter().map(|&number| usize::from(number) % UNDEALT)
    }

    /// Moves each of the records to the end of its part's list.
    #[inline(always)]
    #[expect(unsafe_code, reason = "`Vec` can give up its items only in their order")]
    pub(super) fn deal<'l, R: 'l>(
        &self,
        records: &mut Vec<R>,
        lists: impl Iterator<Item = &'l mut Vec<R>>,
    ) {
        assert_eq!(records.len(), self.0.iter().map(|share| share.len).sum::<usize>());
        // SAFETY: the records are only forgotten, so a panic would leak them.
        unsafe { records.set_len(0) };
        let first = records.as_ptr();
        for (part, list) in lists.enumerate() {
            // SAFETY: `assign` has put each index below `records`' old length in exactly one part, once.
            list.extend(self.of(part).map(|number| unsafe { first.add(number).read() }));
        }
    }
}
