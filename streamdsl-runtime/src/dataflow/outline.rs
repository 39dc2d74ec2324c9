//! A description of a chain without its types: its operators, and how many records each has taken. The
//! job's plan, its status and the checks before a run are all made from outlines.

use super::StageId;
use crate::base::Site;
use crate::report::Report;
use crate::time::Timestamp;

/// One part of a chain, and the parts that it feeds.
pub struct Outline {
    pub(crate) part: OutlinePart,
    pub(crate) next: Vec<Outline>,
}

/// One node of an [`Outline`].
pub(crate) enum OutlinePart {
    /// An operator, with its parameters.
    Operator(Site, String),
    /// Each of the next parts gets every record.
    Fork,
    /// The first of the next parts gets the main output, and the second the side output.
    Sides,
    /// The chain's end at an exchange, with the stage and the port that it feeds.
    Exchange(StageId, usize),
    /// The chain's end at a sink, with the stage that writes it.
    Sink(Site, StageId),
}

impl Outline {
    pub(crate) fn operator(site: Site, detail: impl Into<String>, next: Self) -> Self {
        Self { part: OutlinePart::Operator(site, detail.into()), next: vec![next] }
    }

    pub(crate) fn end(part: OutlinePart) -> Self {
        Self { part, next: Vec::new() }
    }

    /// Where the stage's own operator is in the user's code. A stage's outline starts with that operator.
    pub(crate) fn site(&self) -> Site {
        let OutlinePart::Operator(site, _) = self.part else {
            unreachable!("a stage starts with one")
        };
        site
    }

    /// The stages and ports that the chain feeds through exchanges. Sinks are not among them.
    pub(crate) fn exchanges(&self) -> Vec<(StageId, usize)> {
        match self.part {
            OutlinePart::Exchange(to, port) => vec![(to, port)],
            _ => self.next.iter().flat_map(Self::exchanges).collect(),
        }
    }

    /// Whether the chain feeds no exchange, so that its rows never have to leave their process.
    pub(crate) fn stays_in_process(&self) -> bool {
        self.exchanges().is_empty()
    }

    /// All the chain's parts, each before the parts that it feeds.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        [self]
            .into_iter()
            .chain(self.next.iter().flat_map(Self::parts))
            .collect()
    }

    /// The number of the chain's sinks. Unlike `sinks`, this includes `fold`, which has no stage.
    pub(crate) fn sink_count(&self) -> usize {
        let is_sink =
            |own: &&Self| own.next.is_empty() && !matches!(own.part, OutlinePart::Exchange(..));
        self.parts().into_iter().filter(is_sink).count()
    }

    /// The site of the first operator whose name and parameters satisfy `is_it`.
    pub(crate) fn find(&self, is_it: impl Fn(&str, &str) -> bool) -> Option<Site> {
        self.parts().into_iter().find_map(|own| match &own.part {
            OutlinePart::Operator(site, detail) if is_it(site.name, detail) => Some(*site),
            _ => None,
        })
    }

    /// The sink stages that the chain feeds.
    pub(crate) fn sinks(&self) -> Vec<StageId> {
        match self.part {
            OutlinePart::Sink(_, to) => vec![to],
            _ => self.next.iter().flat_map(Self::sinks).collect(),
        }
    }
}

/// One worker's metrics for one stage. They are collected between batches.
#[derive(Clone, Default)]
pub struct StageMetrics {
    /// How many records each part of the outline has taken. A part comes after the parts that it feeds.
    pub(crate) taken: Vec<u64>,
    /// The stage's counts for the job's report. Losses are not here, but in the job's ledger.
    pub(crate) report: Report,
    pub(crate) late: u64,
    pub(crate) watermark: Option<Timestamp>,
    pub(crate) held: Option<Held>,
    /// For a source: the bytes read so far, and the input's size.
    pub(crate) progress: Option<(u64, u64)>,
    /// Whether this worker has met the end of a source's input.
    pub(crate) has_ended: bool,
}

impl StageMetrics {
    /// Adds the count of the next part of the outline, and returns that count.
    pub(crate) fn took(&mut self, records: u64) -> u64 {
        self.taken.push(records);
        records
    }
}

/// How much state a keyed operator holds. A number is `None` if it does not apply or is not quick to count.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub(crate) keys: Option<usize>,
    /// The number of pairs of a key and a window or pane.
    pub(crate) windows: Option<usize>,
    /// The watermark that the operator's next firing waits for.
    pub(crate) next_firing: Option<Timestamp>,
}
