//! Files that appear whole and never change: objects, and Parquet files anywhere.
//!
//! Such a file is known by its name and its version, and needs none of the care that `live` takes over logs.
//!
//! ```text
//! listing --files--> ledger --files--> lanes --pieces--> ImmutableFiles --portions--> the workers
//!                    what is left      a thread for each part of a file
//! ```
//!
//! - `listing` finds the files, and `watch` does so again and again.
//! - `ledger` is what a checkpoint stores, and is matched with a listing.
//! - `lanes` fetch and cut the next few files or row groups at once, by a [`Cutter`] for the format. `text` is that for lines.
//! - In a `cluster`, each process has lanes for its own files.

mod cluster;
mod lanes;
mod ledger;
mod listing;
#[cfg(feature = "s3")]
pub(super) mod text;
mod watch;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use self::cluster::{Dealer, Follower};
use self::lanes::Lanes;
use self::ledger::Remainder;
use self::listing::Lister;
pub(super) use self::listing::{SourceFile, Store};
use self::watch::{Relisting, watch};
use super::FileOptions;
use super::inputs::FileMove;
use super::resume::{FileMark, FilePlace, Ledger};
use crate::base::{Error, ErrorKind, Position, Result};
use crate::checkpoint::RestoreContext;
use crate::connector::{
    Division, Fed, Feed, InputFingerprint, Obstacle, OpenContext, PeerMessage, Poll, UsedFile,
};
use crate::dataflow::StepLoad;

/// How a format's files are read. It works on the threads of the lanes.
pub(super) trait Cutter: Send + Sync + 'static {
    type Piece: Piece;

    /// Opens a file, and gives its parts from `task.place` on. They are read side by side.
    fn parts(&self, task: &Task, store: &Store) -> Result<Vec<Part<Self::Piece>>>;

    /// How many parts are read at once.
    fn lanes(&self, store: &Store) -> usize;
}

/// Gives the pieces of one part of a file, in order.
pub(super) type Part<P> = Box<dyn FnMut() -> Result<Option<P>> + Send>;

/// Consecutive records of one file, of which a slow job takes a few at a time.
pub(super) trait Piece: Send + 'static {
    /// What a worker decodes.
    type Chunk: Send;

    /// Takes the next records, at `most` so many if they can be divided.
    fn take(&mut self, most: usize) -> Result<Portion<Self::Chunk>>;

    fn is_empty(&self) -> bool;
}

/// The records of one step.
pub(super) struct Portion<C> {
    pub(super) chunk: C,
    pub(super) origin: Position,
    pub(super) load: StepLoad,
    /// The place after them.
    pub(super) end: FilePlace,
}

/// A file to read.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Task {
    pub(super) file: SourceFile,
    /// Where to start in it.
    pub(super) place: FilePlace,
    /// Counts the files of this run.
    pub(super) number: usize,
}

/// What a file gives next. Only an empty file ends with no portion.
struct Next<C> {
    portion: Option<Portion<C>>,
    ends_file: bool,
}

/// A source's files and its place in them. The source's `SplitReader` passes its calls on.
pub(super) struct ImmutableFiles<P: Piece> {
    /// What a checkpoint has left to read, until the source is opened.
    restored: Option<Remainder>,
    /// The files that have been read whole, by the hashes of their names.
    done: BTreeMap<u64, FileMark>,
    /// The others, in order. The first has its place moved on as it is read.
    queue: VecDeque<Task>,
    /// How many of those have been given to lanes or to other processes.
    begun: usize,
    numbered: usize,
    root: String,
    role: Option<Role<P>>,
    relistings: Option<Feed<Relisting>>,
    /// The bytes of the files that are done in this run, and of all of this run.
    bytes: (u64, u64),
    pub(super) obstacle: Arc<Obstacle>,
}

enum Role<P: Piece> {
    /// The only process, or a cluster's leader.
    Leader(Lanes<P>, Dealer),
    Follower(Follower<P>),
}

impl<P: Piece> Default for ImmutableFiles<P> {
    fn default() -> Self {
        let (restored, done, queue, begun, numbered) = Default::default();
        let (root, role, relistings, bytes, obstacle) = Default::default();
        Self { restored, done, queue, begun, numbered, root, role, relistings, bytes, obstacle }
    }
}

impl<P: Piece> ImmutableFiles<P> {
    /// `footer` is what a finished file ends with, if the format tells.
    pub(super) fn restore(
        &mut self,
        ledger: Ledger,
        options: &FileOptions,
        footer: &'static [u8],
        context: &RestoreContext<'_>,
    ) -> Result<()> {
        let mut lister = Lister::new(options, footer, &context.access)?;
        self.restored = Some(ledger.remainder(lister.list()?, &lister, context)?);
        Ok(())
    }

    /// A source that has been `moved` is not restored.
    pub(super) fn open(
        &mut self,
        cutter: impl Cutter<Piece = P>,
        options: &FileOptions,
        footer: &'static [u8],
        moved: Option<FileMove>,
        context: &mut OpenContext,
    ) -> Result<()> {
        let mut lister = Lister::new(options, footer, &context.access.noting_in(&self.obstacle))?;
        let (lanes, location) =
            (Lanes::start(cutter, lister.store.clone(), context)?, options.location.clone());
        self.root = lister.root();
        context
            .files
            .push(UsedFile::Watched(Box::new(move |path| location.would_list(path))));
        if context.share.process > 0 {
            self.role = Some(Role::Follower(Follower::new(lanes)));
            return Ok(());
        }
        self.role = Some(Role::Leader(lanes, Dealer::new(context.share.processes)));
        let Remainder { done, files } = match self.restored.take() {
            Some(remainder) => remainder,
            None => match lister.list()? {
                none if none.is_empty() && !options.reading.is_open_ended() => {
                    return Err(Error::new(ErrorKind::Io, lister.why_none()));
                }
                none if none.is_empty() && options.location.is_url() => {
                    // A mistyped prefix looks the same.
                    tracing::info!("{} has no object yet", options.location);
                    Remainder { done: Vec::new(), files: Vec::new() }
                }
                all if moved == Some(FileMove::End) => Remainder {
                    done: all.iter().map(|file| file.mark).collect(),
                    files: Vec::new(),
                },
                all => Remainder {
                    done: Vec::new(),
                    files: all.into_iter().map(|file| (file, FilePlace::default())).collect(),
                },
            },
        };
        self.done = done.into_iter().map(|mark| (mark.name, mark)).collect();
        for (file, place) in files {
            context.files.extend(
                matches!(lister.store, Store::Local).then(|| UsedFile::File(file.path.clone())),
            );
            self.add(file, place);
        }
        if options.reading.is_open_ended() {
            // A file may have come, been read and gone since the checkpoint.
            context.forgoes_input = true;
            context
                .checkpoint_dir
                .iter()
                .try_for_each(|it| context.check_unwatched(&it.join("checkpoint-0")))?;
        }
        if options.reading.waits() {
            let known = self
                .done
                .values()
                .copied()
                .chain(self.queue.iter().map(|task| task.file.mark));
            self.relistings = Some(watch(lister, known.collect(), context)?);
        }
        Ok(())
    }

    fn add(&mut self, file: SourceFile, place: FilePlace) {
        self.bytes.1 += file.size;
        self.queue.push_back(Task { file, place, number: self.numbered });
        self.numbered += 1;
    }

    /// Takes in what the watcher has found.
    fn take_relistings(&mut self) -> Result<()> {
        let mut found = Vec::new();
        while let Some(feed) = &self.relistings
            && let Fed::Items = feed.poll(&mut found, 1)?
        {
            let Relisting { gone, renamed, new } = found.pop().expect("a batch is not empty");
            gone.iter().for_each(|name| _ = self.done.remove(name));
            self.done.extend(renamed.into_iter().map(|mark| (mark.name, mark)));
            new.into_iter().for_each(|file| self.add(file, FilePlace::default()));
        }
        Ok(())
    }

    /// Gives the next step's chunk to `fill`, if this process is to decode it.
    pub(super) fn poll(&mut self, most: usize, fill: impl FnOnce(P::Chunk)) -> Result<Poll> {
        let ready = |Portion { chunk, origin, load, .. }| {
            fill(chunk);
            Ok(Poll::Ready(origin, load))
        };
        loop {
            self.take_relistings()?;
            let (lanes, dealer) = match self.role.as_mut().expect("a source is opened first") {
                Role::Leader(lanes, dealer) => (lanes, dealer),
                Role::Follower(follower) => return follower.take_assigned().and_then(ready),
            };
            while let Some(task) =
                self.queue.get(self.begun).filter(|_| self.begun < dealer.window())
            {
                if !dealer.deal(task, most) {
                    lanes.add(task.clone());
                }
                self.begun += 1;
            }
            let Some(task) = self.queue.front_mut() else {
                return Ok(if self.relistings.is_some() { Poll::Pending } else { Poll::Done });
            };
            let (mut own, mut elsewhere) = (None, None);
            let ends_file = match dealer.owner(task) {
                0 => {
                    let Some(Next { portion, ends_file }) = lanes.next(most)? else {
                        return Ok(Poll::Pending);
                    };
                    own = portion.inspect(|portion| task.place.clone_from(&portion.end));
                    ends_file
                }
                process => {
                    let Some(offer) = dealer.take_offer(process, most) else {
                        return Ok(Poll::Pending);
                    };
                    if let Some((load, end)) = offer.step {
                        (task.place, elsewhere) = (end, Some(Poll::Elsewhere(process, load)));
                    }
                    offer.ends_file
                }
            };
            if let Some(Task { file, .. }) = self.queue.pop_front_if(|_| ends_file) {
                self.done.insert(file.mark.name, file.mark);
                (self.begun, self.bytes.0) = (self.begun - 1, self.bytes.0 + file.size);
            }
            match (own, elsewhere) {
                (Some(portion), _) => return ready(portion),
                (_, Some(poll)) => return Ok(poll),
                (None, None) => {}
            }
        }
    }

    pub(super) fn position(&self) -> Ledger {
        let pending = |task: &Task| (task.file.path.display().to_string(), task.file.mark);
        Ledger {
            root: self.root.clone(),
            done: self.done.values().copied().collect(),
            pending: self.queue.iter().map(pending).collect(),
            place: self.queue.front().map(|task| task.place.clone()).unwrap_or_default(),
        }
    }

    /// Whether all files that have been listed have been read.
    pub(super) fn is_drained(&self) -> bool {
        self.role.is_some() && self.queue.is_empty()
    }

    /// The bytes that have been read and all bytes, unless the files are watched.
    pub(super) fn progress(&self) -> Option<(u64, u64)> {
        let present = self
            .queue
            .front()
            .map_or(0, |task| task.place.offset.min(task.file.size));
        (self.relistings.is_none() && self.bytes.1 > 0)
            .then_some((self.bytes.0 + present, self.bytes.1))
    }

    pub(super) fn division(&self) -> Division {
        match &self.role {
            Some(Role::Leader(_, dealer)) if dealer.is_alone() => Division::Undivided,
            // Each file is checked by the process that opens it.
            Some(_) => Division::Chunks(InputFingerprint {
                bytes: 0,
                checksum: crc32fast::hash(self.root.as_bytes()),
            }),
            None => Division::Undivided,
        }
    }

    pub(super) fn take_messages(&mut self) -> Vec<(usize, PeerMessage)> {
        match &mut self.role {
            Some(Role::Leader(_, dealer)) => dealer.take_messages(),
            Some(Role::Follower(follower)) => follower.take_messages(),
            None => Vec::new(),
        }
    }

    pub(super) fn receive(&mut self, message: PeerMessage) -> Result<()> {
        match &mut self.role {
            Some(Role::Leader(_, dealer)) => dealer.receive(message.content()?),
            Some(Role::Follower(follower)) => follower.receive(message.content()?),
            None => {}
        }
        Ok(())
    }
}
