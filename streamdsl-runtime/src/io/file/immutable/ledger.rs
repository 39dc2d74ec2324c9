//! Matches the files that a ledger knows with those that a source has now.
//!
//! No record is read twice or passed over unless the user has accepted that.

use std::collections::{HashMap, HashSet};

use super::listing::{Lister, SourceFile};
use crate::base::Result;
use crate::checkpoint::RestoreContext;
use crate::io::file::resume::{FileMark, FilePlace, Ledger, PASS_OVER, PUT_BACK, READ_ANEW};

/// What a restored source is to read.
pub(super) struct Remainder {
    /// The files that have been read whole. Those that have gone stay listed, as they may come back, unless files come and
    /// go all the time.
    pub(super) done: Vec<FileMark>,
    /// In order, each with the place to start at.
    pub(super) files: Vec<(SourceFile, FilePlace)>,
}

/// A listing, out of which each file is taken once it has been recognised.
struct Unmatched {
    files: Vec<Option<SourceFile>>,
    by_name: HashMap<u64, usize>,
    /// By their content and time, those whose names the ledger does not have.
    strangers: HashMap<(u64, u64), Vec<usize>>,
}

enum Found {
    Same(SourceFile),
    /// Another file has its name. This says so.
    Replaced(String),
    Gone,
}

impl Unmatched {
    fn new(files: Vec<SourceFile>, known: impl Iterator<Item = FileMark>) -> Self {
        let known = HashSet::<_>::from_iter(known.map(|mark| mark.name));
        let (mut by_name, mut strangers) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (at, SourceFile { mark, .. }) in files.iter().enumerate() {
            by_name.insert(mark.name, at);
            if !known.contains(&mark.name) {
                strangers.entry((mark.content, mark.modified)).or_default().push(at);
            }
        }
        Self { files: files.into_iter().map(Some).collect(), by_name, strangers }
    }

    /// Two files can have the same bytes, so one that has been renamed must have the same time too.
    fn take(&mut self, mark: FileMark) -> Found {
        let named = self.by_name.get(&mark.name).copied();
        let same = named.filter(|&at| {
            self.files[at]
                .as_ref()
                .is_some_and(|file| file.mark.content == mark.content)
        });
        let found = same.or_else(|| self.strangers.get_mut(&(mark.content, mark.modified))?.pop());
        match (
            found.and_then(|at| self.files[at].take()),
            named.and_then(|at| self.files[at].as_ref()),
        ) {
            (Some(file), _) => Found::Same(file),
            (None, Some(other)) => {
                Found::Replaced(format!("{} has been replaced", other.path.display()))
            }
            (None, None) => Found::Gone,
        }
    }
}

impl Ledger {
    /// `files` are what `lister` has listed.
    pub(super) fn remainder(
        self,
        files: Vec<SourceFile>,
        lister: &Lister,
        context: &RestoreContext<'_>,
    ) -> Result<Remainder> {
        let is_open_ended = lister.reading.is_open_ended();
        let known = self.done.iter().chain(self.pending.iter().map(|(_, mark)| mark));
        let mut listing = Unmatched::new(files, known.copied());
        let (mut done, mut gone) = (Vec::new(), Vec::new());
        for mark in self.done {
            match listing.take(mark) {
                Found::Same(file) => done.push(file.mark),
                Found::Replaced(change) => context.allow(
                    format_args!("{change} since it was read"),
                    PUT_BACK,
                    if context.has_ended { PASS_OVER } else { READ_ANEW },
                )?,
                Found::Gone => gone.push(mark),
            }
        }
        if is_open_ended && done.is_empty() && !gone.is_empty() && self.root != lister.root() {
            // It would forget them all, and read them again once the mistake is mended.
            let change = format_args!(
                "it has read {}, and {} has none of those files",
                self.root,
                lister.root()
            );
            context.allow(change, "Undo that", "go on there, and forget what it has read")?;
        }

        let (mut files, mut unread) = (Vec::new(), Vec::new());
        let mut place = Some(self.place).filter(|place| *place != FilePlace::default());
        for (path, mark) in self.pending {
            match (listing.take(mark), place.take()) {
                (Found::Same(file), Some(place)) => files.push((file, place)),
                (Found::Same(file), None) => unread.push(file),
                (Found::Replaced(_), None) if is_open_ended || context.awaits_repair => {}
                (Found::Replaced(change), _) => context.allow(change, PUT_BACK, READ_ANEW)?,
                (Found::Gone, _) => context.allow(
                    format_args!("{path} had not been read to its end, and has gone"),
                    PUT_BACK,
                    "go on without it",
                )?,
            }
        }

        let new = Vec::from_iter(listing.files.into_iter().flatten());
        if !is_open_ended {
            let contents = HashSet::<_>::from_iter(gone.iter().map(|mark| mark.content));
            for copy in new.iter().filter(|file| contents.contains(&file.mark.content)) {
                let change = format_args!(
                    "{} may be a copy of a file that has been read and has gone",
                    copy.path.display()
                );
                context.allow(change, "If it is, move it away", "read it as a new file")?;
            }
            done.extend(gone);
        }
        if context.has_ended {
            for file in new {
                context.allow(
                    format_args!("its input had ended, and {} is new", file.path.display()),
                    "Move that away",
                    PASS_OVER,
                )?;
                done.push(file.mark);
            }
            return Ok(Remainder { done, files: Vec::new() });
        }
        // Those that were waiting keep their order, so that a restored job gives the same rows.
        files.extend(unread.into_iter().chain(new).map(|file| (file, FilePlace::default())));
        Ok(Remainder { done, files })
    }
}
