//! Packs blocks on threads of its own, and gives them back in order. A sink has one writer, so compressing
//! there would hold a job to the pace of one core.

use std::collections::VecDeque;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::base::{Error, ErrorKind, Result};
use crate::formats::{Packing, RowBlock};
use crate::io::file::side_by_side::cores;

const MOST_THREADS: usize = 8;
/// With more than this under way, in bytes of rows or in blocks, the writer waits.
const MOST_BYTES: usize = 8 << 20;
const MOST_BLOCKS: usize = 1024;
/// So many may be under way however long they are.
const FEW_BLOCKS: usize = 3;

/// A block, and where its packed bytes go.
type Task = (RowBlock, Sender<Result<Vec<u8>>>);

/// A queue of blocks, each with a tag `T`. Without a [`Packing`], blocks come out as they went in.
pub(super) struct Packer<T> {
    packing: Option<Packing>,
    queue: VecDeque<(T, Outcome)>,
    /// The bytes that the threads have been given for the blocks in `queue`.
    under_way: usize,
    /// `None` until `start_threads`. Blocks are then packed by the caller.
    tasks: Option<Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
}

enum Outcome {
    Ready(Result<Vec<u8>>),
    Awaited { plain_len: usize, packed: Receiver<Result<Vec<u8>>> },
}

impl<T> Packer<T> {
    pub(super) fn new(packing: Option<Packing>) -> Self {
        Self { packing, queue: VecDeque::new(), under_way: 0, tasks: None, threads: Vec::new() }
    }

    pub(super) fn packing(&self) -> Option<&Packing> {
        self.packing.as_ref()
    }

    /// Call this as the sink is opened. Threads that a worker started would be pinned to its core.
    pub(super) fn start_threads(&mut self) -> Result<()> {
        let Some(packing) = &self.packing else { return Ok(()) };
        let (sender, tasks) = unbounded::<Task>();
        self.tasks = Some(sender);
        for _ in 0..cores().min(MOST_THREADS) {
            let (tasks, packing) = (tasks.clone(), packing.clone());
            let work = move || {
                for (block, packed) in tasks {
                    // Nobody waits for it if the job has failed.
                    let _ = packed.send(packing.pack(block.rows, &block.bytes));
                }
            };
            let started = thread::Builder::new().name("streamdsl-pack".into()).spawn(work);
            self.threads
                .push(started.map_err(|cause| Error::io("cannot start a thread", cause))?);
        }
        Ok(())
    }

    /// An empty block comes out as no bytes.
    pub(super) fn push(&mut self, tag: T, block: RowBlock) {
        let outcome = match (self.packing.as_ref().filter(|_| !block.is_empty()), &self.tasks) {
            (None, _) => Outcome::Ready(Ok(block.bytes)),
            (Some(packing), None) => Outcome::Ready(packing.pack(block.rows, &block.bytes)),
            (Some(_), Some(tasks)) => {
                let (plain_len, (sender, packed)) = (block.bytes.len(), bounded(1));
                self.under_way += plain_len;
                // If the threads have gone, `pop` finds the sender dropped.
                let _ = tasks.send((block, sender));
                Outcome::Awaited { plain_len, packed }
            }
        };
        self.queue.push_back((tag, outcome));
    }

    /// The tags of the blocks that have yet to come out, oldest first.
    pub(super) fn tags(&self) -> impl Iterator<Item = &T> {
        self.queue.iter().map(|(tag, _)| tag)
    }

    /// The oldest block, if it is packed already or too much is under way. Call it until it gives `None`
    /// after each `push`, which bounds the memory.
    pub(super) fn pop_ready(&mut self) -> Result<Option<(T, Vec<u8>)>> {
        let few_blocks = self
            .packing
            .as_ref()
            .map_or(0, |packing| FEW_BLOCKS * packing.block_size);
        let is_full = self.under_way > MOST_BYTES.max(few_blocks) || self.queue.len() > MOST_BLOCKS;
        match self.queue.front() {
            Some((_, Outcome::Awaited { packed, .. })) if packed.is_empty() && !is_full => Ok(None),
            _ => self.pop(),
        }
    }

    /// Waits for the oldest block, if there is any.
    pub(super) fn pop(&mut self) -> Result<Option<(T, Vec<u8>)>> {
        let Some((tag, outcome)) = self.queue.pop_front() else { return Ok(None) };
        let bytes = match outcome {
            Outcome::Ready(bytes) => bytes,
            Outcome::Awaited { plain_len, packed } => {
                self.under_way -= plain_len;
                let panicked = |_| Error::new(ErrorKind::Panic, "compressing a block has panicked");
                packed.recv().map_err(panicked)?
            }
        };
        Ok(Some((tag, bytes?)))
    }
}

impl<T> Drop for Packer<T> {
    fn drop(&mut self) {
        self.tasks = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
