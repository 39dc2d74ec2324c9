//! What `source(..)` and `sink(..)` take: settings that can be turned into the parts of a connector.

use self::kind::BuiltIn;
use super::{Decoder, Encoder, SplitReader, Writer};
use crate::base::Site;

/// Tells apart the impls of [`IntoSource`] and [`IntoSink`], which could otherwise overlap. A connector
/// crate implements them for its own types at the default, `BuiltIn`.
pub(crate) mod kind {
    #[cfg(feature = "tokio")]
    pub enum Async {}
    pub enum BuiltIn {}
    pub enum Custom {}
    pub enum Transactional {}
}

/// What `source(..)` takes: a file such as [`csv()`](crate::io::csv()), anything that can be iterated
/// over, or a [`Source`](crate::io::Source). Only streamdsl's own crates implement it.
///
/// An iterator runs on a thread of its own, so it may block, as a channel's receiver does. With the feature
/// `tokio`, an async `Stream` is a source too.
///
/// `Kind` is inferred. Its default covers all but a [`Source`](crate::io::Source) and a `Stream`, so a function that takes any of them
/// is written `fn job<Kind>(rows: impl IntoSource<Kind, Item = Row>)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source",
    note = "use `csv::<Row>(path)` with a `Row` that derives `Deserialize`, an iterator or collection that owns its items and is `Send`, or a type that implements `Source`; a database's changes go to `table_source(..)`"
)]
pub trait IntoSource<Kind = BuiltIn> {
    crate::base::checkable!(Kind);

    /// The type of the records.
    type Item: 'static;

    #[doc(hidden)]
    type Reader: SplitReader + 'static;
    #[doc(hidden)]
    type Decoder: Decoder<<Self::Reader as SplitReader>::Chunk, Item = Self::Item> + 'static;

    #[doc(hidden)]
    fn into_source_parts(self) -> (Self::Reader, Self::Decoder);
}

/// What `sink(..)` takes: a file such as [`csv()`](crate::io::csv()), the sender of a
/// [`sync_channel`](std::sync::mpsc::sync_channel), or a [`Sink`](crate::io::Sink). Only streamdsl's own crates
/// implement it. `Kind` is inferred, as for [`IntoSource`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sink for `{T}`",
    note = "`csv(path)` takes rows that derive `Serialize`; for a closure, use `for_each`"
)]
pub trait IntoSink<T, Kind = BuiltIn> {
    crate::base::checkable!(T, Kind);

    #[doc(hidden)]
    type Encoder: Encoder<T>;
    #[doc(hidden)]
    type Writer: Writer<<Self::Encoder as Encoder<T>>::Batch>;

    #[doc(hidden)]
    fn into_sink_parts(self, site: Site) -> (Self::Encoder, Self::Writer);
}
