//! Lists a followed source's files again and again, on a thread of its own.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::ledger::Remainder;
use super::listing::{Lister, SourceFile, Store};
use crate::base::Result;
use crate::checkpoint::RestoreContext;
use crate::connector::{Feed, OpenContext};
use crate::io::file::resume::{FileMark, Ledger};

/// How one listing differs from the one before.
pub(super) struct Relisting {
    /// The hashes of the names that are no longer there.
    pub(super) gone: Vec<u64>,
    /// Known files under their new names.
    pub(super) renamed: Vec<FileMark>,
    pub(super) new: Vec<SourceFile>,
}

/// `known` are the files that the source has read or will. Each listing gives an item, even if nothing has changed, so that the
/// thread learns when the source has gone.
pub(super) fn watch(
    mut lister: Lister,
    mut known: Vec<FileMark>,
    context: &OpenContext,
) -> Result<Feed<Relisting>> {
    // A request to a bucket costs money. A long listing is repeated less often.
    let (least, times_as_long) = match lister.store {
        Store::Local => (Duration::from_millis(100), 9),
        #[cfg(feature = "s3")]
        Store::Bucket(_) => (Duration::from_secs(1), 2),
    };
    let mut pause = least;
    Feed::of_chunks(context, move || {
        std::thread::sleep(pause);
        let (start, before) =
            (Instant::now(), HashSet::<_>::from_iter(known.iter().map(|mark| mark.name)));
        let ledger =
            Ledger { root: lister.root(), done: std::mem::take(&mut known), ..Ledger::default() };
        let Remainder { done, files } =
            ledger.remainder(lister.list()?, &lister, &RestoreContext::while_running())?;
        let now = HashSet::from_iter(done.iter().map(|mark| mark.name));
        let relisting = Relisting {
            gone: before.difference(&now).copied().collect(),
            renamed: done
                .iter()
                .filter(|mark| !before.contains(&mark.name))
                .copied()
                .collect(),
            new: files.into_iter().map(|(file, _)| file).collect(),
        };
        known = done
            .into_iter()
            .chain(relisting.new.iter().map(|file| file.mark))
            .collect();
        // An outage does not make the next listing late.
        pause = (start.elapsed() * times_as_long).clamp(least, Duration::from_secs(30));
        Ok(Some(relisting))
    })
}
