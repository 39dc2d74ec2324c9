//! Takes a checkpoint's state in, within the budget.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::{Decoded, Spill};
use crate::base::Result;
use crate::checkpoint::{Due, SectionStream, StateDecoder, StoredState, WorkerTables};
use crate::disk::{Address, View};
use crate::state::{KeyHash, KeyHasher};

/// How many buckets are looked at to see that keys still have the hashes that they had.
const SAMPLE: usize = 256;

/// Which keys are this worker's.
pub(in crate::stage::keyed) struct Ownership<'o> {
    pub(in crate::stage::keyed) workers: usize,
    /// Whether a key that chooses this one of the workers comes here. It fails once the job is told to stop.
    pub(in crate::stage::keyed) is_own: &'o dyn Fn(usize) -> Result<bool>,
}

impl Spill {
    /// Takes the tables that this worker wrote as they are, if it can. Otherwise it reads all entries, and
    /// keeps its own.
    pub(in crate::stage::keyed) fn restore(
        &mut self,
        state: &mut dyn Decoded,
        stored: &StoredState,
        ownership: &Ownership<'_>,
    ) -> Result<()> {
        let is_same =
            |tables: &&WorkerTables| self.maker.is_some() && tables.header.maker == self.maker;
        if let Some(own) = stored.tables.iter().find(is_same) {
            // A `Hash` can depend on the run, as that of an interned text does.
            let mut all = stored.tables.iter().map(|tables| has_same_hashes(state, tables));
            if all.try_fold(true, |all, same| same.map(|same| all && same))? {
                return self.adopt(own, ownership);
            }
        }
        let mut until_look = 0;
        let mut take = |from: StateDecoder<'_>, pages: Option<&View>| {
            self.take_own(state, (from, pages), ownership, &mut until_look)
        };
        for section in &stored.sections {
            take(section.decoder(), None)?;
        }
        for tables in &stored.tables {
            let view = tables.view()?;
            for bucket in view.buckets() {
                let entries = bucket?.1;
                take(
                    StateDecoder::new(&tables.header.names, Due::split_bucket(&entries)?.1),
                    Some(&view),
                )?;
            }
        }
        for stream in &stored.streams {
            SectionStream::each(&**stream, &mut |section| take(section.decoder(), None))?;
        }
        // What is left may refer to pages in the checkpoint's files, which will be removed.
        if stored.tables.is_empty() { Ok(()) } else { self.write_back(state, true) }
    }

    fn adopt(&mut self, tables: &WorkerTables, ownership: &Ownership<'_>) -> Result<()> {
        let folder = self.pager.store().folder().clone();
        let view = tables.copy_to(&folder, || (ownership.is_own)(0).map(drop))?;
        self.pager.store().adopt(&view, tables.header.live)?;
        self.has_all = false;
        self.pager.next_page.set(tables.header.next_page);
        self.names = (
            tables.header.names.iter().map(|name| interned(name)).collect(),
            tables.header.names.clone(),
        );
        for domain in Due::DOMAINS {
            let first = view
                .scan(Address::WakeUp(domain, crate::time::Timestamp::MIN, 0))
                .next();
            if let Some((Address::WakeUp(of, time, hash), _)) = first.transpose()?
                && of == domain
            {
                self.wake_ups[domain as usize] = Some((time, hash));
            }
        }
        Ok(())
    }

    /// Restores those of the entries that are this worker's. Their long containers have their `pages` there.
    fn take_own(
        &mut self,
        state: &mut dyn Decoded,
        (mut from, pages): (StateDecoder<'_>, Option<&View>),
        ownership: &Ownership<'_>,
        until_look: &mut usize,
    ) -> Result<()> {
        let hasher = KeyHasher::default();
        while !from.is_done() {
            let (hash, chosen) = state.route(&from, &hasher, ownership.workers)?;
            if !(ownership.is_own)(chosen)? {
                from.skip()?;
                continue;
            }
            if *until_look == 0 {
                *until_look = self.make_room(state)?.clamp(1, 1024);
            }
            *until_look -= 1;
            // Some of the key's entries may have been spilled already.
            self.load_for(state, [hash].into_iter())?;
            self.pager.read(pages, || state.restore(&mut from, hash))?;
        }
        Ok(())
    }
}

fn has_same_hashes(state: &dyn Decoded, tables: &WorkerTables) -> Result<bool> {
    let (view, hasher) = (tables.view()?, KeyHasher::default());
    for bucket in view.buckets().take(SAMPLE) {
        let (hash, bucket) = bucket?;
        let entries = StateDecoder::new(&tables.header.names, Due::split_bucket(&bucket)?.1);
        if state.route(&entries, &hasher, 1)?.0 != KeyHash::new(hash) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The name as an encoder needs it. Each is leaked once in a process.
fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let interned = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(interned);
    interned
}
