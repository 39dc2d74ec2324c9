//! Divides whole files among the processes of a cluster, in turn. Each reads only its own.
//!
//! The leader keeps the ledger and the order. A follower cuts its files into portions ahead of time, and *offers* each to the
//! leader, with the place after it. In the file's turn, the leader makes a step of each offer.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::lanes::Lanes;
use super::{Next, Piece, Portion, Task};
use crate::base::Result;
use crate::connector::PeerMessage;
use crate::dataflow::StepLoad;
use crate::io::file::resume::FilePlace;

/// How many files each process knows of ahead of their turns.
const FILES_AHEAD: usize = 32;
/// How many offers a follower makes ahead. They hide the network's round trip.
const OFFERS_AHEAD: usize = 16;

/// From the leader to a follower. Each has the most records that the leader now wants in a step.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Read(Box<Task>, usize),
    /// The oldest offer has had its turn.
    Taken(usize),
}

/// From a follower to the leader.
#[derive(Serialize, Deserialize)]
pub(super) struct Offer {
    /// The number of its file.
    file: usize,
    /// A step's load, and the place after it. An empty file has none.
    pub(super) step: Option<(StepLoad, FilePlace)>,
    pub(super) ends_file: bool,
}

/// The leader's side.
pub(super) struct Dealer {
    /// For each process, those that have yet to have their turns.
    offers: Vec<VecDeque<Offer>>,
    outbox: Vec<(usize, PeerMessage)>,
}

impl Dealer {
    pub(super) fn new(processes: usize) -> Self {
        Self { offers: (0..processes).map(|_| VecDeque::new()).collect(), outbox: Vec::new() }
    }

    pub(super) fn is_alone(&self) -> bool {
        self.offers.len() == 1
    }

    /// How many files are dealt ahead of their turns.
    pub(super) fn window(&self) -> usize {
        FILES_AHEAD * self.offers.len()
    }

    /// The process that reads a file.
    pub(super) fn owner(&self, task: &Task) -> usize {
        task.number % self.offers.len()
    }

    /// Tells a follower of its file, or gives `false` if the file is the leader's own.
    pub(super) fn deal(&mut self, task: &Task, most: usize) -> bool {
        let owner = self.owner(task);
        self.outbox.extend(
            (owner > 0).then(|| (owner, PeerMessage::new(&Order::Read(task.clone().into(), most)))),
        );
        owner > 0
    }

    pub(super) fn take_offer(&mut self, process: usize, most: usize) -> Option<Offer> {
        let offer = self.offers[process].pop_front()?;
        self.outbox.push((process, PeerMessage::new(&Order::Taken(most))));
        Some(offer)
    }

    pub(super) fn take_messages(&mut self) -> Vec<(usize, PeerMessage)> {
        std::mem::take(&mut self.outbox)
    }

    pub(super) fn receive(&mut self, offer: Offer) {
        let owner = offer.file % self.offers.len();
        self.offers[owner].push_back(offer);
    }
}

/// A follower's side.
pub(super) struct Follower<P: Piece> {
    lanes: Lanes<P>,
    /// The numbers of the files that it has yet to offer all of.
    files: VecDeque<usize>,
    /// The portions that have been offered. A failure is offered too, so that it comes in its place in the input.
    offered: VecDeque<Result<Portion<P::Chunk>>>,
    /// How many offers have yet to have their turns.
    open: usize,
    most: usize,
}

impl<P: Piece> Follower<P> {
    pub(super) fn new(lanes: Lanes<P>) -> Self {
        Self { lanes, files: VecDeque::new(), offered: VecDeque::new(), open: 0, most: 1 }
    }

    pub(super) fn receive(&mut self, order: Order) {
        match order {
            Order::Read(task, most) => {
                self.most = most;
                self.files.push_back(task.number);
                self.lanes.add(*task);
            }
            Order::Taken(most) => (self.open, self.most) = (self.open - 1, most),
        }
    }

    pub(super) fn take_messages(&mut self) -> Vec<(usize, PeerMessage)> {
        let mut messages = Vec::new();
        while let Some(&file) = self.files.front().filter(|_| self.open < OFFERS_AHEAD)
            && let Some(next) = self.lanes.next(self.most).transpose()
        {
            let offer = match next {
                Ok(Next { portion, ends_file }) => {
                    let step = portion.as_ref().map(|portion| (portion.load, portion.end.clone()));
                    self.offered.extend(portion.map(Ok));
                    self.files.pop_front_if(|_| ends_file);
                    Offer { file, step, ends_file }
                }
                Err(error) => {
                    self.offered.push_back(Err(error));
                    self.files.clear();
                    Offer { file, step: Some(Default::default()), ends_file: false }
                }
            };
            self.open += 1;
            messages.push((0, PeerMessage::new(&offer)));
        }
        messages
    }

    /// The portion of the step that the leader has given to this process.
    pub(super) fn take_assigned(&mut self) -> Result<Portion<P::Chunk>> {
        self.offered.pop_front().expect("a step follows its offer")
    }
}
