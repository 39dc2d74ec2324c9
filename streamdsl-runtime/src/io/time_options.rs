//! The methods with which a file says how its timestamps are spelled.

/// Defines those methods on a builder that has a field `options: FileOptions`.
macro_rules! time_options {
    () => {
        /// [`Timestamp`](crate::time::Timestamp)s are numbers in this unit. A source still reads
        /// ISO dates too. This replaces a `time_format`.
        pub fn epoch(mut self, unit: crate::time::Epoch) -> Self {
            self.options.times.set_epoch(unit);
            self
        }

        /// [`Timestamp`](crate::time::Timestamp)s are text in this `strftime` format, such as
        /// `"%d/%m/%Y %H:%M"`. This replaces an `epoch`.
        ///
        /// The job does not start if the format repeats or leaves out a part of the time, or is in
        /// another notation, such as `yyyy-MM-dd`. A source's must have a whole date.
        pub fn time_format(mut self, format: &str) -> Self {
            let checked = self.options.times.set_pattern(format);
            self.options.accept(checked);
            self
        }

        /// The zone, such as `"Europe/Berlin"` or `"+08:00"`, of times that state none, and the one
        /// that a sink writes them in. The default is UTC.
        ///
        /// A record is bad if the zone's clocks skip its time, or show it twice.
        pub fn time_zone(mut self, zone: impl AsRef<str>) -> Self {
            let found = self.options.times.set_zone(zone.as_ref());
            self.options.accept(found);
            self
        }

        /// For a source: a time that the zone's clocks show twice is the earlier of the two.
        ///
        /// That is a guess, which puts the records of both hours in the first. The
        /// [`Report`](crate::Report) counts such times.
        pub fn earlier_if_ambiguous(mut self) -> Self {
            self.options.for_source = Some("earlier_if_ambiguous");
            self.options.times.take_earlier();
            self
        }
    };
}

pub(crate) use time_options;
