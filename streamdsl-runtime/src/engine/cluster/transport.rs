//! One worker's `Network` in a cluster: it turns envelopes into parcels, and parcels into envelopes.
//!
//! A batch for another process is sent as bytes, and its permit is kept here until a receipt comes. So
//! permits bound what is in flight between machines, as they do between threads.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use timely::communication::allocator::zero_copy::allocator::TcpBuilder;

use super::message::{FollowerNote, LinkMessage};
use super::parcel::{Body, Parcel, ParcelContents, StepHeader};
use super::steps::SharedSteps;
use super::timely_graph::Dataflow;
use crate::base::{Error, Result};
use crate::checkpoint::{StateDecoder, StateEncoder};
use crate::dataflow::{BufferOwner, Envelope, Payload, Permit, StageId};
use crate::engine::core::SharedJob;
use crate::engine::core::coordinator::FailureRank;
use crate::engine::core::network::{AdmittedWork, Network};
use crate::engine::core::worker::StageSlot;
use crate::stage::{Codec, Role};
use crate::time::Timestamp;

/// A stage, its port, and the worker at the other end.
type Edge = (StageId, usize, usize);

pub(super) struct ClusterTransport<'j> {
    shared: &'j SharedJob<'j>,
    steps: &'j SharedSteps<'j>,
    dataflow: Dataflow,
    codecs: Vec<Option<Codec>>,
    /// For each stage, whether it is a sink that only one process has rows for in each step. The other
    /// processes' copies of that sink are sent a `Body::Blank`, so that they end the step too.
    needs_blanks: Vec<bool>,
    /// The permits of the batches that were sent to other processes, oldest first. A receipt frees one.
    awaiting_receipt: HashMap<Edge, VecDeque<Permit>>,
    /// The buffers of other processes' batches come back here once consumed. Each is answered by a
    /// receipt.
    returns: (Sender<(Edge, Payload)>, Receiver<(Edge, Payload)>),
    /// For each stage, used buffers to decode later batches into.
    spares: Vec<Vec<Payload>>,
    /// The size of the last encoded batch, as a guess at the next one's.
    last_packed_size: usize,
    /// The first step that is not known to be done everywhere.
    oldest: u64,
    /// The latest processing time of any piece that has arrived.
    now: Timestamp,
    /// The time of the last wake-up that this worker has asked the leader for.
    alarm: Timestamp,
}

/// The owner of a batch from another process. When the batch's permit is dropped, this has the transport
/// send a receipt. It is `None` for a blank, which needs none.
struct ReceiptSender(Option<(Edge, Sender<(Edge, Payload)>)>);

impl BufferOwner for ReceiptSender {
    fn take_back(&self, payload: Payload) {
        self.0.as_ref().map(|(edge, returns)| returns.send((*edge, payload)));
    }
}

impl<'j> ClusterTransport<'j> {
    pub(super) fn new(
        shared: &'j SharedJob<'j>,
        steps: &'j SharedSteps<'j>,
        endpoint: TcpBuilder,
    ) -> Self {
        let stages = &shared.built.stages;
        let mut needs_blanks = vec![false; stages.len()];
        for stage in stages {
            let sinks = match stage.role() {
                Role::Source(chain) | Role::Junction(chain, ..) => chain.sinks(),
                Role::Keyed(chain, _) if !chain.stays_in_process() => chain.sinks(),
                _ => continue,
            };
            sinks.into_iter().for_each(|sink| needs_blanks[sink] = true);
        }
        Self {
            shared,
            steps,
            dataflow: Dataflow::new(endpoint, stages.len()),
            codecs: stages.iter().map(|stage| stage.codec()).collect(),
            needs_blanks,
            awaiting_receipt: HashMap::new(),
            returns: crossbeam_channel::unbounded(),
            spares: stages.iter().map(|_| Vec::new()).collect(),
            last_packed_size: 0,
            oldest: 0,
            now: Timestamp::MIN,
            alarm: Timestamp::MAX,
        }
    }

    fn leads(&self) -> bool {
        self.shared.share.process == 0
    }

    fn codec(&self, stage: StageId) -> Codec {
        self.codecs[stage].expect("no other stage takes batches from another process")
    }

    /// Sends the receipts that are due, lets timely work or sleep, and releases the steps that are done.
    fn turn(&mut self, timeout: Option<Duration>) {
        let from = self.dataflow.index();
        for ((stage, port, to), payload) in self.returns.1.try_iter() {
            self.spares[stage].push(payload);
            self.dataflow
                .send(None, Parcel { to, from, stage, port, contents: ParcelContents::Receipt });
        }
        self.dataflow.turn(self.steps.next(), timeout);
        if self.dataflow.oldest() > self.oldest {
            self.oldest = self.dataflow.oldest();
            self.steps.release_before(self.oldest);
        }
    }

    /// Encodes a batch for another process, and keeps its permit until the receipt comes.
    fn pack(&mut self, edge: Edge, mut permit: Permit) -> Result<Body> {
        let mut encoder =
            StateEncoder::with_capacity(self.last_packed_size + self.last_packed_size / 8);
        (self.codec(edge.0).pack)(&mut permit, &mut encoder)
            .map_err(|why| why.during("cannot send a record to another process"))?;
        self.awaiting_receipt.entry(edge).or_default().push_back(permit);
        let (names, bytes) = encoder.into_parts();
        self.last_packed_size = bytes.len();
        Ok(Body::Packed(names, bytes))
    }

    /// Gives the batch of an arrived piece, decoding it if it is from another process.
    fn unpack(&mut self, edge: Edge, body: Body) -> Result<Permit> {
        let (names, bytes) = match body {
            Body::Local(permit) => return Ok(permit),
            Body::Blank => {
                return Ok(Permit { payload: None, owner: Arc::new(ReceiptSender(None)) });
            }
            Body::Packed(names, bytes) => (names, bytes),
        };
        let owner = Arc::new(ReceiptSender(Some((edge, self.returns.0.clone()))));
        let mut permit = Permit { payload: self.spares[edge.0].pop().flatten(), owner };
        (self.codec(edge.0).unpack)(&mut permit, &mut StateDecoder::new(&names, &bytes)).map_err(
            |why| {
                why.during(
                    "a record from another process does not deserialize as it was serialized",
                )
            },
        )?;
        Ok(permit)
    }
}

impl Network for ClusterTransport<'_> {
    fn receive(&mut self, deliver: &mut dyn FnMut(StageId, Envelope)) {
        self.turn(Some(Duration::ZERO));
        for (capability, Parcel { from, stage, port, contents, .. }) in
            self.dataflow.take_incoming()
        {
            let ParcelContents::Piece { header, piece, last, body } = contents else {
                self.awaiting_receipt
                    .get_mut(&(stage, port, from))
                    .map(VecDeque::pop_front);
                continue;
            };
            let step = self.steps.open(&header);
            self.dataflow.hold(&step, capability);
            self.now = self.now.max(step.now);
            match self.unpack((stage, port, from), body) {
                Ok(permit) => deliver(stage, Envelope { step, from, port, piece, last, permit }),
                Err(error) => self.shared.coordinator.abort(error),
            }
        }
    }

    fn send(&mut self, stage: StageId, to: usize, envelope: Envelope) {
        let Envelope { step, from, port, piece, last, permit } = envelope;
        let (threads, processes) = (self.shared.settings.threads, self.shared.share.processes);
        let is_local = to / threads == from / threads;
        let body =
            if is_local { Ok(Body::Local(permit)) } else { self.pack((stage, port, to), permit) };
        let Ok(body) = body.map_err(|error| self.shared.coordinator.abort(error)) else { return };
        let mut send = |to, piece, body| {
            let contents =
                ParcelContents::Piece { header: StepHeader::of(&step), piece, last, body };
            self.dataflow
                .send(Some(&step), Parcel { to, from, stage, port, contents });
        };
        send(to, piece, body);
        if last && self.needs_blanks[stage] {
            let writers = (0..processes).map(|process| process * threads + to % threads);
            writers
                .filter(|&writer| writer != to)
                .for_each(|writer| send(writer, 0, Body::Blank));
        }
    }

    fn admit(&mut self, stages: &mut [StageSlot<'_>]) -> Option<AdmittedWork> {
        self.steps
            .admit(stages)
            .inspect(|(step, _)| self.dataflow.hold_new(step))
    }

    fn park(&mut self, timeout: Option<Duration>) {
        self.turn(timeout);
    }

    /// A follower asks the leader only if `time` is before its last request, or a step has passed that
    /// one.
    fn wake_after(&mut self, time: Timestamp) {
        if self.leads() {
            self.shared.coordinator.wake_after(time);
        } else if time < self.alarm || self.alarm < self.now {
            self.alarm = time;
            self.steps
                .peers
                .tell_leader(&LinkMessage::Note(FollowerNote::Alarm(time)));
        }
    }

    fn ask_for_snapshot(&mut self) {
        if self.leads() {
            self.shared.coordinator.ask_for_snapshot();
        } else {
            self.steps
                .peers
                .tell_leader(&LinkMessage::Note(FollowerNote::AskForSnapshot));
        }
    }

    fn broadcast_failure(&mut self, rank: FailureRank, failure: &Error) {
        self.steps.peers.broadcast_failure(rank, failure);
    }
}
