//! What a chain tells of itself: its operators, and how many records each has taken.

use super::StageId;
use crate::base::Site;
use crate::report::Report;
use crate::time::Timestamp;

/// One part of a chain, and the parts that it feeds.
pub struct Outline {
    pub(crate) part: OutlinePart,
    pub(crate) next: Vec<Outline>,
}

pub(crate) enum OutlinePart {
    /// An operator, with its parameters.
    Operator(Site, String),
    /// Each of the next parts gets every record.
    Fork,
    /// The first of the next parts gets the main output, and the second the side output.
    Sides,
    /// To a keyed stage, or to one port of a junction.
    Exchange(StageId, usize),
    Sink(Site, StageId),
}

impl Outline {
    pub(crate) fn operator(site: Site, detail: impl Into<String>, next: Self) -> Self {
        Self { part: OutlinePart::Operator(site, detail.into()), next: vec![next] }
    }

    pub(crate) fn end(part: OutlinePart) -> Self {
        Self { part, next: Vec::new() }
    }

    /// That of a stage's own operator, which its outline starts with.
    pub(crate) fn site(&self) -> Site {
        let OutlinePart::Operator(site, _) = self.part else {
            unreachable!("a stage starts with one")
        };
        site
    }

    /// The stages and ports that it feeds, but for sinks.
    pub(crate) fn exchanges(&self) -> Vec<(StageId, usize)> {
        match self.part {
            OutlinePart::Exchange(to, port) => vec![(to, port)],
            _ => self.next.iter().flat_map(Self::exchanges).collect(),
        }
    }

    /// Whether the rows of a keyed operator that starts this chain stay in their process.
    pub(crate) fn stays_in_process(&self) -> bool {
        self.exchanges().is_empty()
    }

    /// All its parts, each before those that it feeds.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        [self]
            .into_iter()
            .chain(self.next.iter().flat_map(Self::parts))
            .collect()
    }

    /// Of every kind, `fold` too.
    pub(crate) fn sink_count(&self) -> usize {
        let is_sink =
            |own: &&Self| own.next.is_empty() && !matches!(own.part, OutlinePart::Exchange(..));
        self.parts().into_iter().filter(is_sink).count()
    }

    /// The first operator that `is_it`, which is given each one's name and parameters.
    pub(crate) fn find(&self, is_it: impl Fn(&str, &str) -> bool) -> Option<Site> {
        self.parts().into_iter().find_map(|own| match &own.part {
            OutlinePart::Operator(site, detail) if is_it(site.name, detail) => Some(*site),
            _ => None,
        })
    }

    /// The sink stages that it feeds.
    pub(crate) fn sinks(&self) -> Vec<StageId> {
        match self.part {
            OutlinePart::Sink(_, to) => vec![to],
            _ => self.next.iter().flat_map(Self::sinks).collect(),
        }
    }
}

/// One worker's figures for one stage. They are read between batches.
#[derive(Clone, Default)]
pub struct StageMetrics {
    /// The records that each part of the outline has taken, a part after those that it feeds.
    pub(crate) taken: Vec<u64>,
    /// Its losses are not here, but in the job's ledger.
    pub(crate) report: Report,
    pub(crate) late: u64,
    pub(crate) watermark: Option<Timestamp>,
    pub(crate) held: Option<Held>,
    /// A source's bytes so far, and in all.
    pub(crate) progress: Option<(u64, u64)>,
    /// Whether this worker has met the end of a source's input.
    pub(crate) has_ended: bool,
}

impl StageMetrics {
    pub(crate) fn took(&mut self, records: u64) -> u64 {
        self.taken.push(records);
        records
    }
}

/// What a keyed operator holds. It leaves out what it cannot count at once.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub(crate) keys: Option<usize>,
    /// Pairs of a key and a window or pane.
    pub(crate) windows: Option<usize>,
    /// The watermark that it waits for.
    pub(crate) next_firing: Option<Timestamp>,
}
