//! The methods with which users partition a file sink.

use std::fmt;
use std::marker::PhantomData;

use jiff::tz::TimeZone;
use serde::Serialize;

use super::hive;
use super::level::{ByTime, ByValue, Level, PartitionLevels, Period};
use super::rows::{PartitionAssembler, PartitionEncoder};
use crate::base::Site;
use crate::connector::{Encoder, IntoSink};
use crate::formats::{Assembler, Format};
use crate::io::file::{FileOptions, FileWriter, FormattedFile, roll_options};
use crate::io::{Csv, Lines};
use crate::time::Timestamp;

/// A file sink `S` that puts its rows `T` in a folder for each value or time, as Hive does. `L` stands for
/// its [levels](PartitionLevels).
///
/// Each call of a `partition_by` method adds a level of folders. The format's own options, such as
/// `header`, come before the first. The manual's `docs/file-output.md` has the details.
///
/// ```
/// # use streamdsl::prelude::*;
/// let lake = tempfile::tempdir()?;
/// let output = csv::<(char, i64)>(lake.path().join("part.csv"))
///     .partition_by_day(|row| Timestamp::from_secs(row.1))
///     .partition_by("shop", |row| row.0);
/// stream!({
///     source([('a', 0), ('b', 86_400)]).sink(output);
/// })
/// .run()?;
/// assert!(lake.path().join("day=1970-01-02/shop=b/part-000002.csv").exists());
/// # Ok::<(), BoxError>(())
/// ```
#[must_use]
pub struct Partitioned<T, S, L> {
    sink: S,
    options_of: fn(&mut S) -> &mut FileOptions,
    levels: L,
    rows: PhantomData<fn(&T)>,
}

impl<T, S, L> fmt::Debug for Partitioned<T, S, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Partitioned").finish_non_exhaustive()
    }
}

/// Defines the methods that add a level, on a type that has a method `with_level`. They partition the
/// sink `$sink`, of rows `T`. The first brackets have the methods' own generic parameter, and the second
/// those of the type.
macro_rules! partition_methods {
    ([$($generic:ident)?] [$($outer:ident),*] $sink:ty) => {
        /// For a sink: puts each row in a folder such as `shop=7`, by the `name` and the row's `value`.
        /// The parts of `lake/out.csv` are then `lake/shop=7/out-000001.csv` and so on.
        ///
        /// A value is text, a number, a boolean, a unit variant or an `Option` of one. It is escaped, so
        /// that it can neither leave the folder nor share one with another value.
        pub fn partition_by<$($generic,)? V: Serialize, By: Fn(&T) -> V + Send + Sync>(
            self,
            name: &str,
            value: By,
        ) -> Partitioned<T, $sink, impl PartitionLevels<T> + use<$($outer,)* $($generic,)? V, By>> {
            self.with_level(name, ByValue(value))
        }

        /// For a sink: puts each row in a folder such as `hour=2024-03-01T12`, by its `time` in the sink's
        /// time zone. See [`partition_by`](Self::partition_by).
        pub fn partition_by_hour<$($generic)?>(
            self,
            time: impl Fn(&T) -> Timestamp + Send + Sync,
        ) -> Partitioned<T, $sink, impl PartitionLevels<T>> {
            self.with_level("hour", ByTime(Period::Hour, time))
        }

        /// For a sink: puts each row in a folder such as `day=2024-03-01`, by its `time` in the sink's
        /// time zone. See [`partition_by`](Self::partition_by).
        pub fn partition_by_day<$($generic)?>(
            self,
            time: impl Fn(&T) -> Timestamp + Send + Sync,
        ) -> Partitioned<T, $sink, impl PartitionLevels<T>> {
            self.with_level("day", ByTime(Period::Day, time))
        }
    };
}

/// Defines those methods on a format's builder. `T` is the methods' own if the builder has no row type.
macro_rules! first_level {
    ([$($row:ident)?] $outer:tt) => {
        partition_methods!([$($row)?] $outer Self);

        fn with_level<$($row,)? By>(self, name: &str, by: By) -> Partitioned<T, Self, Level<(), By>> {
            let options_of = Self::file_options;
            Partitioned { sink: self, options_of, levels: (), rows: PhantomData }.with_level(name, by)
        }
    };
}

impl<T> Csv<T> {
    first_level!([][T]);
}

#[cfg(feature = "json")]
impl<T> crate::io::JsonLines<T> {
    first_level!([][T]);
}

#[cfg(feature = "avro")]
impl<T, S> crate::io::Avro<T, S> {
    first_level!([] [T, S]);
}

#[cfg(feature = "parquet")]
impl<T> crate::io::Parquet<T> {
    first_level!([][T]);
}

impl Lines {
    first_level!([T] []);
}

impl<F: Format> FormattedFile<F> {
    first_level!([T][F]);
}

impl<T, S, L: PartitionLevels<T>> Partitioned<T, S, L> {
    partition_methods!([] [T, S, L] S);
    roll_options!();

    /// The zone, such as `"Europe/Berlin"` or `"+08:00"`, of the hours and days that name the folders. It is
    /// also the one in which the format writes times. The default is UTC.
    pub fn time_zone(mut self, zone: impl AsRef<str>) -> Self {
        let options = self.file_options();
        let found = options.times.set_zone(zone.as_ref());
        options.accept(found);
        self
    }

    fn file_options(&mut self) -> &mut FileOptions {
        (self.options_of)(&mut self.sink)
    }

    fn with_level<By>(mut self, name: &str, by: By) -> Partitioned<T, S, Level<L, By>> {
        let (options, name) = (self.file_options(), name.to_owned());
        options.accept(hive::check_name(&name));
        if options.writing.partitions.contains(&name) {
            options.accept::<()>(Err(format!("it is partitioned by `{name}` twice")));
        }
        options.writing.partitions.push(name.clone());
        let Self { sink, options_of, levels: above, rows } = self;
        Partitioned { sink, options_of, levels: Level { above, name, by }, rows }
    }
}

#[diagnostic::do_not_recommend]
impl<T, S, L, A> IntoSink<T> for Partitioned<T, S, L>
where
    L: PartitionLevels<T>,
    S: IntoSink<T, Writer = FileWriter<A>>,
    A: Assembler<<S::Encoder as Encoder<T>>::Batch>,
{
    type Encoder = PartitionEncoder<L, S::Encoder>;
    type Writer = FileWriter<PartitionAssembler<A>>;

    fn into_sink_parts(mut self, site: Site) -> (Self::Encoder, Self::Writer) {
        let zone = self.file_options().times.zone.clone().unwrap_or(TimeZone::UTC);
        let (format, writer) = self.sink.into_sink_parts(site);
        let encoder = PartitionEncoder { levels: self.levels, zone, format };
        (encoder, writer.map_assembler(PartitionAssembler))
    }
}
