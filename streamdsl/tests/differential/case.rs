//! A pipeline and its input, as data. All times and spans are in milliseconds.

use std::fmt;

use crate::record::Rec;

#[derive(Clone)]
pub struct Case {
    pub input: Vec<Rec>,
    /// If set, the input is two sources, and the second follows the first from this record on.
    pub second_source_from: Option<usize>,
    /// That of the first `event_time`.
    pub delay: i64,
    pub stages: Vec<Stage>,
}

/// One or a few operators, from a stream of timed records to another.
#[derive(Clone, Debug)]
pub enum Stage {
    Filter,
    FlatMap,
    Rekey {
        keys: u32,
    },
    Retime {
        delay: i64,
    },
    /// One more sink.
    Tap,
    Rolling(Function),
    Window(Windowing),
    TopN(Ranking),
    CountWindow {
        size: u64,
        every: Option<u64>,
        function: Basic,
    },
    DistinctBy {
        limit: i64,
    },
    Deadband {
        threshold: f64,
        time_to_live: Option<i64>,
    },
    InTimeOrder,
    Process {
        time_to_live: Option<i64>,
    },
    /// Two branches of the stream, which meet again.
    Fork {
        left: Vec<Stage>,
        right: Vec<Stage>,
        meeting: Meeting,
    },
    /// A lookup in a table that has a source of its own.
    Lookup {
        keys: u32,
    },
    Table {
        first: Grouping,
        second: Option<Grouping>,
        output: Changes,
    },
}

/// What is made of a key's or a window's records. Each takes another path through the engine.
#[derive(Clone, Copy, Debug)]
pub enum Function {
    /// An invertible aggregate.
    Totals,
    /// A commutative aggregate.
    Extremes,
    /// An aggregate with no law.
    Ends,
    Sum,
    Min,
    MaxByLast,
    /// In windows only: `process`, with the late records routed to a sink.
    Listing,
    /// In windows only: a table aggregate.
    Podium,
}

/// The functions that are tried with every rule. Each pairing adds to the time that this takes to build.
#[derive(Clone, Copy, Debug)]
pub enum Basic {
    Listing,
    MaxByLast,
}

impl From<Basic> for Function {
    fn from(function: Basic) -> Self {
        match function {
            Basic::Listing => Self::Listing,
            Basic::MaxByLast => Self::MaxByLast,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Windowing {
    /// With no rules, which has the engine choose one of its faster operators.
    Plain(Assigner, Function),
    /// If it `takes_last`, only the last firing goes on. Its trigger then does not purge.
    Triggered {
        assigner: Assigner,
        lateness: i64,
        trigger: Trigger,
        function: Basic,
        takes_last: bool,
    },
    /// With the default trigger, or `count` if there is one.
    Evicted { assigner: Assigner, count: Option<u64>, evictor: Evictor, function: Basic },
    /// A global window with a delta trigger, and `keep_last`.
    Global { threshold: f64, keep_last: i64, function: Basic },
}

/// Sliding windows, and then `top_n`.
#[derive(Clone, Copy, Debug)]
pub struct Ranking {
    pub geometry: Geometry,
    pub lateness: Option<i64>,
    pub places: usize,
    pub least: bool,
    /// With no `boxed()` between the two, each worker keeps back the rows that cannot win.
    pub is_fused: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub size: i64,
    pub slide: i64,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug)]
pub enum Assigner {
    /// Tumbling if the size and the slide are equal.
    Aligned(Geometry),
    Session {
        gap: i64,
    },
    /// Each record has its own gap.
    SessionBy,
    /// In UTC.
    CalendarDay,
    Global,
}

#[derive(Clone, Copy, Debug)]
pub enum Trigger {
    AtEnd,
    Count { records: u64, purges: bool },
    Continuous { interval: i64, purges: bool },
    Delta { threshold: f64 },
}

impl Trigger {
    pub fn purges(self) -> bool {
        matches!(self, Self::Count { purges: true, .. } | Self::Continuous { purges: true, .. })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Evictor {
    Count(u64),
    CountAfter(u64),
    Last(i64),
    Within(f64),
}

#[derive(Clone, Copy, Debug)]
pub enum Meeting {
    Union,
    /// `connect`, and then a process function.
    Connect,
    IntervalJoin {
        lower: i64,
        upper: i64,
        keeps_left: bool,
    },
    WindowJoin(Geometry),
    /// Some records of the right branch delete their key.
    Lookup,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    Totals,
    Extremes,
    Podium,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Changes {
    All,
    Net,
    /// Not after `Podium`, whose rows share keys.
    Upserts,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "max_delay({}ms)", self.delay)?;
        self.stages.iter().try_for_each(|stage| writeln!(f, "{stage:?}"))?;
        for (at, record) in self.input.iter().enumerate() {
            if self.second_source_from == Some(at) {
                writeln!(f, "followed by")?;
            }
            writeln!(f, "  {record:?}")?;
        }
        Ok(())
    }
}
