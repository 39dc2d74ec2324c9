//! Reads the next few parts of a source's files at once, each on a thread of its own, and gives their pieces in order.
//!
//! One more thread opens the files and starts the lanes. None is joined, since it may be waiting for a server. Each ends at its
//! next piece once the source has gone.

use std::sync::Arc;
use std::thread::Builder;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::{Cutter, Next, Part, Piece, Store, Task};
use crate::base::{Error, Result, catch};
use crate::connector::OpenContext;
use crate::io::file::side_by_side::side_by_side;

/// How many pieces a lane reads ahead. That is a whole row group of the usual size.
const PIECES_AHEAD: usize = 16;

/// What a lane sends: a piece, and whether it is the part's last. A part with no piece sends none.
type Cut<P> = Result<(Option<P>, bool)>;

/// One part of a file.
struct Lane<P> {
    cuts: Receiver<Cut<P>>,
    is_last_part: bool,
}

/// The workers' end of the lanes.
pub(super) struct Lanes<P> {
    tasks: Sender<Task>,
    waiting: Receiver<Lane<P>>,
    present: Option<Lane<P>>,
    /// What is left of a piece, and whether it is its file's last.
    piece: Option<(P, bool)>,
}

impl<P: Piece> Lanes<P> {
    pub(super) fn start(
        cutter: impl Cutter<Piece = P>,
        store: Store,
        context: &OpenContext,
    ) -> Result<Self> {
        // glibc returns memory to the kernel once twice the largest freed block is unused. Without this block, that would happen
        // after each row group, and page faults would take a fifth of the time.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
        // The workers hold one lane more.
        let ((tasks, asked), (started, waiting)) =
            (unbounded(), bounded(cutter.lanes(&store).max(2) - 1));
        let starter = Starter { cutter, store, started, wake: context.wake.clone() };
        Builder::new()
            .name("source".into())
            .spawn(move || starter.run(&asked))
            .map_err(cannot_start)?;
        Ok(Self { tasks, waiting, present: None, piece: None })
    }

    pub(super) fn add(&mut self, task: Task) {
        // The thread has gone only after a failure, which comes out in its turn.
        let _ = self.tasks.send(task);
    }

    /// What the first unfinished file gives next. If this gives `None`, the workers will be woken.
    pub(super) fn next(&mut self, most: usize) -> Result<Option<Next<P::Chunk>>> {
        loop {
            if let Some((piece, is_last)) = &mut self.piece {
                let portion = Some(piece.take(most)?);
                let ends_file = *is_last && piece.is_empty();
                self.piece.take_if(|(piece, _)| piece.is_empty());
                return Ok(Some(Next { portion, ends_file }));
            }
            self.present = self.present.take().or_else(|| self.waiting.try_recv().ok());
            let Some((lane, cut)) = self
                .present
                .as_ref()
                .and_then(|lane| Some((lane, lane.cuts.try_recv().ok()?)))
            else {
                return Ok(None);
            };
            let (piece, ends_part) = cut?;
            let ends_file = ends_part && lane.is_last_part;
            self.present.take_if(|_| ends_part);
            match piece {
                Some(piece) => self.piece = Some((piece, ends_file)),
                None if ends_file => return Ok(Some(Next { portion: None, ends_file })),
                None => {}
            }
        }
    }
}

fn cannot_start(cause: std::io::Error) -> Error {
    Error::io("cannot start a source's thread", cause)
}

struct Starter<C: Cutter> {
    cutter: C,
    store: Store,
    started: Sender<Lane<C::Piece>>,
    wake: Arc<dyn Fn() + Send + Sync>,
}

impl<C: Cutter> Starter<C> {
    /// Gives `None` once the source has gone.
    fn run(self, asked: &Receiver<Task>) -> Option<()> {
        // Opening an object can take a round trip or two.
        let at_once =
            if matches!(self.store, Store::Local) { 1 } else { self.cutter.lanes(&self.store) };
        loop {
            let tasks = Vec::from_iter(
                [asked.recv().ok()?]
                    .into_iter()
                    .chain(asked.try_iter().take(at_once - 1)),
            );
            let open = |task: &Task| Ok(catch(|| self.cutter.parts(task, &self.store)));
            for parts in
                side_by_side(&tasks, at_once, open).expect("each has an outcome of its own")
            {
                let mut parts = parts.unwrap_or_else(|error| vec![failing(error)]).into_iter();
                let first = parts.next().unwrap_or_else(|| Box::new(|| Ok(None)));
                self.start(first, parts.len() == 0)?;
                while let Some(part) = parts.next() {
                    self.start(part, parts.len() == 0)?;
                }
            }
        }
    }

    /// Waits until there is room for another lane.
    fn start(&self, mut part: Part<C::Piece>, is_last_part: bool) -> Option<()> {
        let (sender, cuts) = bounded(PIECES_AHEAD);
        self.started.send(Lane { cuts, is_last_part }).ok()?;
        let wake = self.wake.clone();
        let send = Arc::new(move |cut| sender.send(cut).ok().inspect(|()| wake()));
        let send_own = send.clone();
        // Each piece waits for the next, so that a file is known to be done with its last record.
        let read = move || {
            let mut held = None;
            loop {
                match catch(&mut part) {
                    Ok(Some(piece)) => held
                        .replace(piece)
                        .map_or(Some(()), |before| send_own(Ok((Some(before), false))))?,
                    Ok(None) => return send_own(Ok((held, true))),
                    Err(error) => {
                        return send_own(Ok((held, false))).and_then(|()| send_own(Err(error)));
                    }
                }
            }
        };
        Builder::new()
            .name("lane".into())
            .spawn(read)
            .map_or_else(|cause| send(Err(cannot_start(cause))), |_| Some(()))
    }
}

fn failing<P>(error: Error) -> Part<P> {
    let mut error = Some(error);
    Box::new(move || error.take().map_or(Ok(None), Err))
}
