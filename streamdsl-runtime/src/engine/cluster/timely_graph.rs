//! One worker's timely dataflow: a single operator in a loop, which every parcel passes once.
//!
//! A time stands for a step and a stage. Parcels only go to later stages, so the loop, which adds
//! one, lets a stage send to any of them. A stage holds a capability for as long as it holds a
//! step, and a step is done once the frontier has passed all its times.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use timely::communication::Allocator;
use timely::communication::allocator::zero_copy::allocator::TcpBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::{Capability, ConnectLoop, Feedback};
use timely::scheduling::Activator;
use timely::worker::{Config, Worker};

use super::parcel::{Parcel, ParcelContents};
use crate::dataflow::{StageId, Step};

/// timely's right to send parcels of one step, from one stage. While one exists, the step is not done.
pub(super) type SendCapability = Capability<u64>;

pub(super) struct Dataflow {
    /// The capability for the steps that this worker may yet start. Receipts are sent with it too.
    root: SendCapability,
    /// The capability of each `Step` that a stage here is working on. It is dropped once the `Step` is.
    held: Vec<(Weak<Step>, SendCapability)>,
    handover: Rc<RefCell<Handover>>,
    activator: Activator,
    /// How many times one step has: one for each stage, and a spare one, since the loop adds one to the
    /// last stage's time too.
    stride: u64,
    worker: Worker,
}

/// Where the worker and its operator leave things for each other.
#[derive(Default)]
struct Handover {
    outgoing: Vec<(SendCapability, Parcel)>,
    incoming: Vec<(SendCapability, Parcel)>,
    /// The earliest time at which a parcel may still arrive.
    frontier: u64,
}

impl Dataflow {
    pub(super) fn new(endpoint: TcpBuilder, stages: usize) -> Self {
        let allocator = Allocator::Tcp(endpoint.build());
        let mut worker = Worker::new(Config::default(), allocator, Some(Instant::now()));
        let (handover, mut root) = (Rc::<RefCell<Handover>>::default(), None);
        let address = worker.dataflow::<u64, _, _>(|scope| {
            let (handle, parcels) = scope.feedback::<Vec<Parcel>>(1);
            let mut builder = OperatorBuilder::new("stages".into(), scope);
            let address = builder.operator_info().address;
            let mut input = builder.new_input(parcels, Exchange::new(|p: &Parcel| p.to as u64));
            let (mut output, sent) = builder.new_output::<Vec<Parcel>>();
            builder.build(|mut capabilities| {
                root = capabilities.pop();
                let handover = handover.clone();
                move |frontiers| {
                    let Handover { outgoing, incoming, frontier } = &mut *handover.borrow_mut();
                    *frontier = frontiers[0].frontier().first().copied().unwrap_or(*frontier);
                    input.for_each(|capability, parcels| {
                        let capability = capability.retain_least(0).expect("a parcel has a time");
                        incoming
                            .extend(parcels.drain(..).map(|parcel| (capability.clone(), parcel)));
                    });
                    let mut session = output.activate();
                    for (capability, parcel) in outgoing.drain(..) {
                        session.give(&capability, &mut vec![parcel]);
                    }
                }
            });
            sent.connect_loop(handle);
            address
        });
        let (root, activator) = (root.expect("it has an output"), worker.activator_for(address));
        Self { root, held: Vec::new(), handover, activator, stride: stages as u64 + 1, worker }
    }

    pub(super) fn index(&self) -> usize {
        self.worker.index()
    }

    /// Keeps the step from being done for as long as this copy of it exists.
    pub(super) fn hold(&mut self, step: &Arc<Step>, capability: SendCapability) {
        self.held.push((Arc::downgrade(step), capability));
    }

    /// Holds a step that this worker starts, with a capability made from `root`.
    pub(super) fn hold_new(&mut self, step: &Arc<Step>) {
        self.hold(step, self.root.delayed(&self.time(step.number, 0)));
    }

    fn time(&self, step: u64, stage: StageId) -> u64 {
        step * self.stride + stage as u64
    }

    /// Queues a parcel. A piece is sent with the capability held for `step`. A receipt belongs to no
    /// step.
    pub(super) fn send(&mut self, step: Option<&Arc<Step>>, parcel: Parcel) {
        let capability = match (&parcel.contents, step) {
            (ParcelContents::Piece { .. }, Some(step)) => {
                let held = self.held.iter().find(|(held, _)| held.as_ptr() == Arc::as_ptr(step));
                let (_, capability) = held.expect("a stage sends only within a step that it holds");
                capability.delayed(&(self.time(step.number, parcel.stage) - 1))
            }
            _ => self.root.clone(),
        };
        self.handover.borrow_mut().outgoing.push((capability, parcel));
    }

    /// Lets timely work, or else sleep for up to `timeout`. No worker of this process will start a
    /// step before `next`.
    pub(super) fn turn(&mut self, next: u64, timeout: Option<Duration>) {
        let before = (self.held.len(), *self.root.time());
        self.held.retain(|(step, _)| step.strong_count() > 0);
        self.root.downgrade(&self.time(next, 0));
        let has_changed = before != (self.held.len(), *self.root.time());
        if has_changed || !self.handover.borrow().outgoing.is_empty() {
            // One step runs the operator, and the next takes its output round the loop.
            self.activator.activate();
            self.worker.step();
            self.worker.step();
        } else {
            self.worker.step_or_park(timeout);
        }
    }

    pub(super) fn take_incoming(&mut self) -> Vec<(SendCapability, Parcel)> {
        let incoming = std::mem::take(&mut self.handover.borrow_mut().incoming);
        if !incoming.is_empty() {
            // timely notices a dropped capability only when the operator next runs.
            self.activator.activate();
        }
        incoming
    }

    /// The first step that is not done everywhere.
    pub(super) fn oldest(&self) -> u64 {
        self.handover.borrow().frontier / self.stride
    }
}
