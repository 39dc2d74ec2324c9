//! Flink's stream processing as a compiled Rust library.
//!
//! [`stream!`] turns chains of operators into a [`Job`], which runs on all cores of a machine.
//! [`#[aggregate]`](macro@aggregate) and [`#[table_aggregate]`](macro@table_aggregate) define what
//! a window or a table computes. Start with `use streamdsl::prelude::*;`.
//!
//! | For | See |
//! |---|---|
//! | Operators | [`builder::Stream`], [`builder::KeyedStream`], [`builder::WindowedStream`], [`builder::Table`] |
//! | Sources and sinks | [`io`] |
//! | Timestamps, watermarks and clocks | [`time`] |
//! | Assigners, triggers and evictors | [`window`], [`delta`] |
//! | Patterns in a key's records | [`pattern`] |
//! | Frames, for a row of each record | [`over`] |
//! | State and timers | [`process`] |
//! | The traits behind the attributes | [`aggregate`](mod@aggregate), [`table`] |
//! | Running a job | [`Job`], [`JobHandle`], [`Report`], [`Error`], [`monitor`] |
//! | Testing a pipeline or an aggregate | [`testing`] |
//!
//! The manual is in the repository's `docs` directory. What these pages show is stable. A type or
//! trait that they name in a signature and do not link to is not, and you need never write it.

/// Builds a [`Job`] from a block of operator chains.
///
/// A chain starts at `source(..)` or at a stream named by `let`, and ends in a sink. A named stream
/// can start several chains. The operators are the methods of the [`builder`] types, with shorter
/// forms such as `5min` for a [`Span`](time::Span) and `price` for `|r| r.price`. The manual's
/// `docs/dsl.md` lists them all.
///
/// ```
/// use streamdsl::prelude::*;
///
/// #[derive(Clone, Serialize, Deserialize)]
/// struct Bid {
///     seconds: i64,
///     price: u32,
/// }
///
/// let bids = [(5, 20), (40, 35), (70, 30)].map(|(seconds, price)| Bid { seconds, price });
/// let mut highest = Vec::new();
/// let job = stream!({
///     source(bids)
///         .event_time(|bid| Timestamp::from_secs(bid.seconds), max_delay(2s))
///         .window_all(tumbling(1min))
///         .max_by(price)
///         .map(|bid| bid.price)
///         .collect(&mut highest);
/// });
/// job.run()?;
/// assert_eq!(highest, [35, 30]);
/// # Ok::<(), streamdsl::Error>(())
/// ```
#[doc(inline)]
pub use streamdsl_macros::stream;

/// Implements [`Aggregate`](aggregate::Aggregate): many records in, one result out.
///
/// - On a struct, with `input = Record`, the struct is the result. Each field has one of `count`,
///   `sum`, `mean`, `min`, `max`, `min_by`, `max_by`, `first`, `last`, `collect`, `variance`,
///   `std_dev`, their `_pop` forms, `count_distinct`, `approx_count_distinct` and `quantile`.
/// - On an `impl`, the type is the accumulator. It needs `add` and `result`, and may have `create`,
///   `merge`, `subtract` and `retract`. The option `commutative` or `invertible` declares its
///   [`Algebra`](aggregate::Algebra).
///
/// Both take `settings = Type`. The manual's `docs/aggregates.md` has the details.
///
/// ```
/// use streamdsl::prelude::*;
///
/// #[aggregate(input = u32)]
/// struct Stats {
///     #[count(filter = |n| *n > 10)]
///     large: u64,
///     #[max]
///     max: u32,
/// }
///
/// let mut rows = Vec::new();
/// let job = stream!({
///     source([12u32, 7, 20])
///         .key_by(|n| n % 2)
///         .aggregate(Stats, |parity, stats| (*parity, stats.large, stats.max))
///         .collect(&mut rows);
/// });
/// job.run()?;
/// assert_eq!(rows, [(0, 1, 12), (1, 0, 7), (0, 2, 20)]);
/// # Ok::<(), streamdsl::Error>(())
/// ```
#[doc(inline)]
pub use streamdsl_macros::aggregate;

/// Implements [`TableAggregate`](table::TableAggregate): many records in, any number of rows out.
///
/// - On a struct, with `input = Record`, `top = n` or `bottom = n`, and `by = field`, the struct is
///   a row of a ranking. A field is the `#[rank]`, a `#[value(..)]`, or the input's of that name.
/// - On an `impl`, the type is the accumulator. It needs `accumulate` and `emit`, and may have
///   `create`, `merge`, `retract` and `emit_update`.
///
/// Both take `settings = Type`. The manual's `docs/aggregates.md` has the details.
///
/// ```
/// use streamdsl::prelude::*;
///
/// #[table_aggregate(input = u32, top = 1, by = score)]
/// #[derive(Clone, PartialEq, Serialize, Deserialize)]
/// struct Best {
///     #[value(|score| *score)]
///     score: u32,
/// }
///
/// let mut changes = Vec::new();
/// let job = stream!({
///     source([('a', 3u32), ('a', 1), ('a', 8)])
///         .group_by(0 as player)
///         .flat_aggregate(Best(1))
///         .map(|row| row.score)
///         .net()
///         .to_retract_stream()
///         .collect(&mut changes);
/// });
/// job.run()?;
/// assert_eq!(changes, [(true, 3), (false, 3), (true, 8)]);
/// # Ok::<(), streamdsl::Error>(())
/// ```
#[doc(inline)]
pub use streamdsl_macros::table_aggregate;

pub use streamdsl_runtime::{
    BadRecord, BoxError, Collector, Data, Either, Error, ErrorKind, Job, JobHandle, Key,
    LateRecord, NoSide, Output, Position, Report, RestoreCheck, Text, aggregate, builder, delta,
    monitor, on_all_cores, over, pattern, process, table, time, transient, window,
    with_transient_fields,
};

#[cfg(feature = "cluster")]
pub use streamdsl_runtime::Cluster;
#[cfg(feature = "tokio")]
pub use streamdsl_runtime::{FailedCall, JobStream};
#[cfg(feature = "cli")]
pub use streamdsl_runtime::{FormatArgs, RunArgs};

/// Sources and sinks. The manual's `docs/connectors.md` describes the formats.
pub mod io {
    #[cfg(feature = "kafka")]
    #[doc(inline)]
    pub use streamdsl_kafka as kafka;
    #[cfg(feature = "postgres")]
    #[doc(inline)]
    pub use streamdsl_postgres as postgres;
    #[doc(inline)]
    pub use streamdsl_runtime::io::*;
}

/// What a file with a pipeline in it needs: `use streamdsl::prelude::*;`.
pub mod prelude {
    pub use std::process::ExitCode;

    pub use serde::{Deserialize, Serialize};

    pub use crate::aggregate::Aggregate;
    pub use crate::delta::{
        DeltaFunction, chain, cosine, euclidean, extracting, haversine, indices,
    };
    #[cfg(feature = "avro")]
    pub use crate::io::avro;
    #[cfg(all(feature = "avro", feature = "json"))]
    pub use crate::io::debezium_avro;
    #[cfg(feature = "glob")]
    pub use crate::io::glob;
    #[cfg(feature = "kafka")]
    pub use crate::io::kafka::{kafka_sink, kafka_source};
    #[cfg(feature = "regex")]
    pub use crate::io::log_pattern;
    #[cfg(feature = "parquet")]
    pub use crate::io::parquet;
    #[cfg(feature = "postgres")]
    pub use crate::io::postgres::postgres;
    #[cfg(feature = "json")]
    pub use crate::io::{DebeziumType, debezium_json, json, jsonl};
    pub use crate::io::{access_log, csv, lines, logfmt, replayable, syslog, tsv};
    pub use crate::over::{all_rows, all_time, last_rows, last_span};
    pub use crate::pattern::Pattern;
    pub use crate::process::{Context, ListState, MapState, ProcessFunction, TimeToLive};
    pub use crate::table::{Change, ChangeKind, RetractCollector, TableAggregate, View};
    pub use crate::time::{
        Epoch, Span, TimeDomain, TimeOfDay, Timestamp, Zone, ascending, end_of_input, max_delay,
        time_field,
    };
    pub use crate::window::{
        TimeWindow, Timing, Window, assigned_by, calendar_day, calendar_month, calendar_week,
        continuous, count, cumulating, delta, global, keep_count, keep_last, keep_within, purging,
        session, session_by, sliding, tumbling,
    };
    pub use crate::{BoxError, Collector, Either, Job, Text};
    #[cfg(feature = "cli")]
    pub use crate::{FormatArgs, RunArgs};
    #[doc(no_inline)]
    pub use streamdsl_macros::{aggregate, stream, table_aggregate};
}

/// Tools for the tests of your own pipelines and aggregates.
pub mod testing {
    /// Checks an aggregate or a table aggregate against every law that it has, on sample inputs.
    ///
    /// `check_laws!(Type, samples)` takes, in this order, `settings = value` if the aggregate has
    /// settings, and `same = |a, b| ..` to compare two results or rows by something other than `==`.
    /// Inputs and results must be `Debug`.
    ///
    /// It gives the sorted names of the laws that it checked, as a `Vec<&str>`. The manual's
    /// `docs/aggregates.md` lists them. In a generic function, it sees only the traits in the bounds.
    ///
    /// # Panics
    ///
    /// If a law is broken, with a smallest counterexample. Also if there is no law to check, or there
    /// are fewer than two samples.
    ///
    /// ```
    /// use streamdsl::prelude::*;
    /// use streamdsl::testing::check_laws;
    ///
    /// #[derive(Clone, Default, Serialize, Deserialize)]
    /// struct Longest(usize);
    ///
    /// #[aggregate(commutative)]
    /// impl Longest {
    ///     fn add(&mut self, word: &Text) {
    ///         self.0 = self.0.max(word.len());
    ///     }
    ///
    ///     fn merge(&mut self, other: &Self) {
    ///         self.0 = self.0.max(other.0);
    ///     }
    ///
    ///     fn result(&self) -> usize {
    ///         self.0
    ///     }
    /// }
    ///
    /// let checked = check_laws!(Longest, ["", "be", "not"].map(Text::from));
    /// assert_eq!(checked, ["commutative", "merge"]);
    /// ```
    #[doc(inline)]
    pub use streamdsl_runtime::check_laws;
    pub use streamdsl_runtime::testing::{Harness, Snapshot, TestSink, TestSource};
}

/// For generated code only. Nothing here is stable.
#[doc(hidden)]
pub mod __private {
    pub use serde;
    pub use streamdsl_runtime::aggregate::fields::*;
    pub use streamdsl_runtime::builder::checks;
    pub use streamdsl_runtime::table::top;
}

/// Makes every `rust` block of the manual a test.
#[cfg(doctest)]
mod manual {
    #[cfg(feature = "cli")]
    #[doc = include_str!("../../README.md")]
    mod readme {}
    #[doc = include_str!("../../docs/dsl.md")]
    mod dsl {}
    #[doc = include_str!("../../docs/large-state.md")]
    mod large_state {}
    #[cfg(all(feature = "json", feature = "zones"))]
    #[doc = include_str!("../../docs/connectors.md")]
    mod connectors {}
    #[cfg(all(feature = "json", feature = "gzip", feature = "zones"))]
    #[doc = include_str!("../../docs/file-output.md")]
    mod file_output {}
    #[cfg(feature = "glob")]
    #[doc = include_str!("../../docs/following.md")]
    mod following {}
    #[doc = include_str!("../../docs/csv.md")]
    mod csv {}
    #[cfg(all(feature = "json", feature = "zones"))]
    #[doc = include_str!("../../docs/timestamps.md")]
    mod timestamps {}
    #[cfg(feature = "json")]
    #[doc = include_str!("../../docs/json-and-lines.md")]
    mod json_and_lines {}
    #[cfg(all(feature = "regex", feature = "zones"))]
    #[doc = include_str!("../../docs/logs.md")]
    mod logs {}
    #[doc = include_str!("../../docs/aggregates.md")]
    mod aggregates {}
    #[doc = include_str!("../../docs/joins.md")]
    mod joins {}
    #[cfg(feature = "json")]
    #[doc = include_str!("../../docs/broadcast.md")]
    mod broadcast {}
    #[doc = include_str!("../../docs/process.md")]
    mod process {}
    #[cfg(feature = "zones")]
    #[doc = include_str!("../../docs/windows.md")]
    mod windows {}
    #[doc = include_str!("../../docs/patterns.md")]
    mod patterns {}
    #[doc = include_str!("../../docs/over.md")]
    mod over {}
    #[doc = include_str!("../../docs/tables.md")]
    mod tables {}
    #[doc = include_str!("../../docs/live-tables.md")]
    mod live_tables {}
    #[cfg(feature = "tokio")]
    #[doc = include_str!("../../docs/async.md")]
    mod async_code {}
    #[doc = include_str!("../../docs/pieces.md")]
    mod pieces {}
    #[cfg(feature = "cli")]
    #[doc = include_str!("../../docs/running.md")]
    mod running {}
    #[cfg(feature = "cli")]
    #[doc = include_str!("../../docs/testing.md")]
    mod testing {}
    #[doc = include_str!("../../docs/checkpoints.md")]
    mod checkpoints {}
    #[doc = include_str!("../../docs/upgrades.md")]
    mod upgrades {}
    #[doc = include_str!("../../docs/savepoints.md")]
    mod savepoints {}
    #[cfg(feature = "json")]
    #[doc = include_str!("../../docs/inspecting-state.md")]
    mod inspecting_state {}
    #[cfg(all(feature = "json", feature = "kafka"))]
    #[doc = include_str!("../../docs/kafka.md")]
    mod kafka {}
    #[cfg(feature = "postgres")]
    #[doc = include_str!("../../docs/postgres.md")]
    mod postgres {}
    #[cfg(all(feature = "avro", feature = "protobuf"))]
    #[doc = include_str!("../../docs/schemas.md")]
    mod schemas {}
    #[cfg(feature = "avro")]
    #[doc = include_str!("../../docs/avro.md")]
    mod avro {}
    #[cfg(feature = "parquet")]
    #[doc = include_str!("../../docs/parquet.md")]
    mod parquet {}
    #[cfg(all(feature = "json", feature = "parquet", feature = "s3"))]
    #[doc = include_str!("../../docs/s3.md")]
    mod s3 {}
    #[cfg(all(feature = "avro", feature = "json", feature = "kafka"))]
    #[doc = include_str!("../../docs/debezium.md")]
    mod debezium {}
    #[cfg(all(feature = "cli", feature = "json"))]
    #[doc = include_str!("../../docs/tutorial.md")]
    mod tutorial {}
}
