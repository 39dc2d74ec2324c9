//! A run of serde values that describe themselves.
//!
//! CBOR and MessagePack would do, but their serde crates write `Some(None)` and `Some(())` as
//! `None`, and repeat each field's name for every key.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;

use super::decode::StateDecoder;
use crate::base::Result;

/// The first byte of each value.
pub(super) mod tag {
    pub const UNIT: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const NONE: u8 = 3;
    pub const SOME: u8 = 4;
    pub const NATURAL: u8 = 5;
    pub const NEGATIVE: u8 = 6;
    pub const F32: u8 = 7;
    pub const F64: u8 = 8;
    pub const TEXT: u8 = 9;
    pub const BYTES: u8 = 10;
    pub const LIST: u8 = 11;
    pub const MAP: u8 = 12;
    pub const STRUCT: u8 = 13;
    pub const NAME: u8 = 14;
    pub const VARIANT: u8 = 15;
    pub const END: u8 = 16;
}

/// What one worker has saved of one stage.
#[derive(Clone)]
pub struct Section {
    /// Of fields and variants, which the values give by number.
    pub(super) names: Vec<String>,
    pub(super) buffer: Arc<Vec<u8>>,
    pub(super) range: Range<usize>,
    pub(super) shares: Arc<WorkerOffsets>,
}

/// A keyed operator's entries, which are read from their place a section at a time.
pub(crate) trait SectionStream: Send + Sync {
    /// Reads from the beginning. Several workers may do so at once.
    fn each(&self, take: &mut dyn FnMut(&Section) -> Result<()>) -> Result<()>;
}

/// For each worker, where its entries start. The first worker that needs them finds them for all. They
/// are `None` if it could not.
type WorkerOffsets = OnceLock<Option<Vec<Vec<usize>>>>;

impl Section {
    pub(super) fn new(names: Vec<String>, bytes: Vec<u8>) -> Self {
        Self { names, range: 0..bytes.len(), buffer: Arc::new(bytes), shares: Arc::default() }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    pub(crate) fn decoder(&self) -> StateDecoder<'_> {
        StateDecoder::new(&self.names, self.bytes())
    }

    pub(crate) fn each<T: DeserializeOwned>(&self, mut take: impl FnMut(T)) -> Result<()> {
        let mut decoder = self.decoder();
        while !decoder.rest.is_empty() {
            take(decoder.value()?);
        }
        Ok(())
    }

    /// Where each value is a list that starts with a key: finds out, once for all `workers`, whose each
    /// one is. It ends early if `owner` fails.
    pub(crate) fn share_out<K: DeserializeOwned>(
        &self,
        workers: usize,
        owner: impl Fn(&K) -> Result<usize>,
    ) {
        self.shares.get_or_init(|| {
            let (mut decoder, mut shares) = (self.decoder(), vec![Vec::new(); workers]);
            while !decoder.rest.is_empty() {
                let from_key = decoder.rest.strip_prefix(&[tag::LIST])?;
                let key = StateDecoder { rest: from_key, ..self.decoder() }.value().ok()?;
                shares[owner(&key).ok()?].push(self.range.len() - decoder.rest.len());
                decoder.skip().ok()?;
            }
            Some(shares)
        });
    }

    /// The values of one worker, or all if they have not been shared out.
    pub(crate) fn each_of<T: DeserializeOwned>(
        &self,
        worker: usize,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let mut decoder = self.decoder();
        let Some(Some(shares)) = self.shares.get() else {
            while !decoder.rest.is_empty() {
                take(decoder.value()?)?;
            }
            return Ok(());
        };
        shares[worker].iter().try_for_each(|&start| {
            decoder.rest = &self.bytes()[start..];
            take(decoder.value()?)
        })
    }

    /// Whether it has no value, as for a sink that is to start anew together with its table.
    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    /// The value of a section that has one.
    pub fn only<T: DeserializeOwned>(&self) -> Result<T> {
        self.decoder().value()
    }

    /// How many keys there are, where each value is a list that starts with one.
    pub(crate) fn count_keys(&self) -> Result<usize> {
        let (mut decoder, mut keys) = (self.decoder(), HashSet::new());
        while let [tag::LIST, from_key @ ..] = decoder.rest {
            let mut key = StateDecoder { rest: from_key, ..self.decoder() };
            key.skip()?;
            decoder.skip()?;
            keys.insert(&from_key[..from_key.len() - key.rest.len()]);
        }
        Ok(keys.len())
    }
}

/// Serde's side of an error. It is boxed to keep each step's `Result` small.
#[derive(Debug)]
pub struct CodecError(Box<FaultCause>);

#[derive(Debug)]
enum FaultCause {
    MissingField(&'static str),
    UnknownField(String),
    /// What kind of value is there, and what the type expects.
    Mismatch(&'static str, String),
    Other(String),
}

impl CodecError {
    pub(super) fn unread_field(name: &str) -> Self {
        Self(FaultCause::UnknownField(name.into()).into())
    }

    pub(super) fn mismatch(found: &'static str, expected: String) -> Self {
        Self(FaultCause::Mismatch(found, expected).into())
    }

    /// The cause in words that suit a value which a user has written as JSON.
    #[cfg(feature = "json")]
    pub(super) fn in_json(&self) -> String {
        match &*self.0 {
            FaultCause::MissingField(name) => format!("the field `{name}` is missing"),
            FaultCause::UnknownField(_) => "there is a field that the type does not have".into(),
            FaultCause::Mismatch(found, expected) => {
                format!("expected {expected}, and found {found}")
            }
            FaultCause::Other(why) => why.clone(),
        }
    }

    /// The cause in words that suit a value which the same program has just written.
    pub(super) fn in_round_trip(&self) -> String {
        match &*self.0 {
            FaultCause::MissingField(name) => {
                format!("the field `{name}` is not written, and has no `#[serde(default)]`")
            }
            FaultCause::UnknownField(name) => {
                format!("the field `{name}` is written, but not read")
            }
            _ => format!("what it writes cannot be read ({self})"),
        }
    }
}

impl fmt::Display for CodecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            // The fields of an `#[aggregate]` struct are stored as `name:function`, and take no
            // default or alias.
            FaultCause::MissingField(name) => match name.split_once(':') {
                Some((name, function)) => write!(
                    f,
                    "the aggregate's field `#[{function}] {name}` is new, and would miss the earlier records"
                ),
                None => write!(f, "the field `{name}` is new, and has no `#[serde(default)]`"),
            },
            FaultCause::UnknownField(name) => {
                f.write_str("that field is stored, and the type no longer has it")?;
                if name.contains(':') {
                    return Ok(());
                }
                write!(f, " (if it has a new name, add `#[serde(alias = {name:?})]`)")
            }
            FaultCause::Mismatch(was, now) => write!(f, "it was {was}, and is now {now}"),
            FaultCause::Other(why) => f.write_str(why),
        }
    }
}

impl std::error::Error for CodecError {}

impl serde::ser::Error for CodecError {
    fn custom<T: fmt::Display>(why: T) -> Self {
        Self(FaultCause::Other(why.to_string()).into())
    }
}

impl serde::de::Error for CodecError {
    fn custom<T: fmt::Display>(why: T) -> Self {
        Self(FaultCause::Other(why.to_string()).into())
    }

    fn missing_field(name: &'static str) -> Self {
        Self(FaultCause::MissingField(name).into())
    }
}
