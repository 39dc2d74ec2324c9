//! The settings of a source or a sink of Debezium's events, and the methods that set them.

use super::DebeziumType;
use super::placeholder::Placeholder;

/// What the user has said of the events, whatever carries them.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether each event of JSON is `{"schema": .., "payload": ..}`.
    pub has_envelope: bool,
    /// The columns of the table's key, if it has been declared.
    pub key: Option<Vec<String>>,
    /// The types that take the place of the schema's.
    pub columns: Vec<(String, DebeziumType)>,
    /// The only table whose events are read.
    pub table: Option<String>,
    pub(super) placeholder: Placeholder,
}

impl Options {
    /// Sets the text that stands for a value which Debezium has left out.
    pub fn set_placeholder(&mut self, text: &str) {
        self.placeholder = Placeholder::new(text);
    }

    /// Fails if an option has a value that can never be right.
    pub fn check(&self) -> Result<(), String> {
        if self.key.as_ref().is_some_and(Vec::is_empty) {
            return Err("a key needs at least one column".into());
        }
        if self.placeholder.is_empty() {
            return Err("the `unavailable_value` must not be empty".into());
        }
        Ok(())
    }

    pub(super) fn type_of(&self, column: &str) -> Option<DebeziumType> {
        let mut columns = self.columns.iter().rev();
        columns.find(|(name, _)| name == column).map(|&(_, of)| of)
    }
}

/// Defines the methods of a builder whose field `debezium` is an `Options`. Each word picks a method or two.
#[doc(hidden)]
#[macro_export]
macro_rules! debezium_options {
    (envelope) => {
        /// Each event is `{"schema": .., "payload": ..}`, as Kafka Connect writes it with `schemas.enable`.
        /// Flink's `schema-include`. For a source, an event in the other form is bad.
        pub fn envelope(mut self) -> Self {
            self.debezium.has_envelope = true;
            self
        }
    };
    (key) => {
        /// Declares the table's primary key, by the names of its columns.
        ///
        /// A table's source then keeps each key's row. So it can take truncations, repeated events, and updates
        /// and deletes that lack the old row. A sink writes the net change of each key.
        pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.debezium.key = Some(columns.into_iter().map(Into::into).collect());
            self
        }
    };
    (column) => {
        /// The column has this type. A source needs that for decimals and times if the events have no schema,
        /// and a sink writes the column so.
        pub fn column(
            mut self,
            name: impl Into<String>,
            of: $crate::formats::debezium::DebeziumType,
        ) -> Self {
            self.debezium.columns.push((name.into(), of));
            self
        }
    };
    (reading) => {
        /// For a source: passes over the events of all other tables. The name is `orders`, or with the schema
        /// or the database, `public.orders`.
        pub fn only_table(mut self, name: impl Into<String>) -> Self {
            self.debezium.table = Some(name.into());
            self
        }

        /// For a source: the connector's `unavailable.value.placeholder`, if that is not the default.
        pub fn unavailable_value(mut self, placeholder: &str) -> Self {
            self.debezium.set_placeholder(placeholder);
            self
        }
    };
    ($($word:ident),+) => { $($crate::debezium_options!($word);)+ };
}
