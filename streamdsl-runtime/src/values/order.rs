//! The order of a ranking, best first. `MAX` says whether the best is the greatest or the least.
//!
//! The first part in which two values differ decides between them, and a missing part (`None` or NaN)
//! loses. A `None` inside a struct or an enum is left to that type's own order, which need not follow its
//! fields.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::walk::{Visitor, WalkDetail, WalkEvent, walk};

/// Whether `a` ranks strictly before `b`.
#[inline(always)]
pub fn beats<V: PartialOrd + Serialize, const MAX: bool>(a: &V, b: &V) -> bool {
    let (greater, less) = if MAX { (a, b) } else { (b, a) };
    // For a plain number, the tests of the outline fold away at compile time. So the usual case, in which
    // `b` stays the best, costs one comparison.
    if greater.le(less) {
        return may_misrank_missing(b) && rank::<V, MAX>(a, b).is_lt();
    }
    let outline = outline(a);
    if outline.is_plain_number() {
        !outline.has_nan && !holds_nan(a)
    } else {
        rank::<V, MAX>(a, b).is_lt()
    }
}

/// `Less` if `a` ranks before `b`.
#[inline(always)]
fn rank<V: PartialOrd + Serialize, const MAX: bool>(a: &V, b: &V) -> Ordering {
    let own = if MAX { b.partial_cmp(a) } else { a.partial_cmp(b) };
    match own {
        Some(Ordering::Equal) => Ordering::Equal,
        Some(own) if !may_misrank_missing(if own.is_lt() { a } else { b }) => own,
        Some(own) => rank_by_missing(a, b).unwrap_or(own),
        None => match (holds_nan(a), holds_nan(b)) {
            (true, false) => Ordering::Greater,
            (false, true) => Ordering::Less,
            _ if outline(a).is_plain_number() => Ordering::Equal,
            _ => rank_by_parts::<V, MAX>(a, b),
        },
    }
}

/// Whether the value cannot be compared with itself, as is so if it holds a plain NaN.
#[inline(always)]
fn holds_nan<V: PartialOrd>(value: &V) -> bool {
    value.partial_cmp(value).is_none()
}

/// Whether the value has a missing part that its own `PartialOrd` might rank too well, as `Option` does
/// with `None` and `OrderedFloat` with NaN. For a plain float the two tests of NaN contradict each other,
/// so this compiles to `false`.
#[inline(always)]
fn may_misrank_missing<V: PartialOrd + Serialize>(value: &V) -> bool {
    let outline = outline(value);
    outline.has_none || (outline.has_nan && !holds_nan(value))
}

/// Ranks two values that first differ where just one has a NaN or a loose `None` (one that is in no
/// struct or enum): that value loses. Returns `None` for any other pair.
#[inline(never)]
fn rank_by_missing<V: Serialize>(a: &V, b: &V) -> Option<Ordering> {
    let FirstDifference { a, b, .. } = first_difference(a, b)?;
    match (a, b) {
        (Token::None { is_loose: true }, Token::Some) | (Token::Nan, Token::Float(_)) => {
            Some(Ordering::Greater)
        }
        (Token::Some, Token::None { is_loose: true }) | (Token::Float(_), Token::Nan) => {
            Some(Ordering::Less)
        }
        _ => None,
    }
}

/// Ranks two values that their own `PartialOrd` cannot compare, as when both hold a NaN, by the first
/// part in which they differ.
#[cold]
#[inline(never)]
fn rank_by_parts<V: Serialize, const MAX: bool>(a: &V, b: &V) -> Ordering {
    let Some(FirstDifference { a, b, is_reversed }) = first_difference(a, b) else {
        return Ordering::Equal;
    };
    let is_missing = |token: &Token| matches!(token, Token::None { .. } | Token::Nan);
    let natural = if MAX != is_reversed { b.partial_cmp(&a) } else { a.partial_cmp(&b) };
    is_missing(&a)
        .cmp(&is_missing(&b))
        .then(natural.unwrap_or(Ordering::Equal))
}

/// The first parts in which two values differ.
struct FirstDifference {
    a: Token,
    b: Token,
    /// Whether a `Reverse` around these parts turns their order around.
    is_reversed: bool,
}

fn first_difference<V: Serialize>(a: &V, b: &V) -> Option<FirstDifference> {
    let tokens = |value| {
        let mut tokens = Tokens::default();
        // If serializing fails partway, the tokens so far stand for the value.
        let _ = walk(value, &mut tokens);
        tokens.list
    };
    let mut pairs = tokens(a).into_iter().zip(tokens(b));
    let ((a, a_is_reversed), (b, b_is_reversed)) = pairs.find(|(a, b)| a.0 != b.0)?;
    // If one list has ended, take the flag of its `End`: the other list's item may be inside a `Reverse`
    // that does not apply to the lists' lengths.
    let is_reversed = if a == Token::End { a_is_reversed } else { b_is_reversed };
    Some(FirstDifference { a, b, is_reversed })
}

/// What a cheap walk shows of a value: whether it has missing parts, and whether it is a plain number.
#[derive(Default)]
struct ValueOutline {
    has_none: bool,
    has_nan: bool,
    /// How many events the walk had.
    events: usize,
    /// Whether the last event was a number.
    is_number: bool,
}

impl ValueOutline {
    /// Whether the value is one number and nothing else.
    #[inline(always)]
    fn is_plain_number(&self) -> bool {
        self.is_number && self.events == 1
    }
}

#[inline(always)]
fn outline<V: Serialize>(value: &V) -> ValueOutline {
    let mut outline = ValueOutline::default();
    let _ = walk(value, &mut outline);
    outline
}

impl Visitor for ValueOutline {
    const DETAIL: WalkDetail = WalkDetail::Outline;

    #[inline(always)]
    fn event(&mut self, event: WalkEvent<'_>) {
        self.has_none |= matches!(event, WalkEvent::None { .. });
        self.has_nan |= match event {
            WalkEvent::F32(number) => number.is_nan(),
            WalkEvent::F64(number) => number.is_nan(),
            _ => false,
        };
        self.events += 1;
        self.is_number = matches!(
            event,
            WalkEvent::Natural(_) | WalkEvent::Negative(_) | WalkEvent::F32(_) | WalkEvent::F64(_)
        );
    }
}

/// A [`WalkEvent`] that can be kept and compared. `End` is the least, so that a list is less than a
/// longer one that starts with it.
#[derive(PartialEq, PartialOrd)]
enum Token {
    End,
    Start,
    None { is_loose: bool },
    Some,
    Negative(i128),
    Natural(u128),
    Float(f64),
    Nan,
    Bytes(SmallVec<[u8; 24]>),
    Name(&'static str),
}

/// Collects the tokens of a value.
#[derive(Default)]
struct Tokens {
    /// Each token, with whether a `Reverse` turns its order around.
    list: SmallVec<[(Token, bool); 8]>,
    is_reversed: bool,
}

impl Visitor for Tokens {
    const DETAIL: WalkDetail = WalkDetail::Canonical;

    fn event(&mut self, event: WalkEvent<'_>) {
        let float = |number: f64| if number.is_nan() { Token::Nan } else { Token::Float(number) };
        let token = match event {
            WalkEvent::End => Token::End,
            WalkEvent::Unit | WalkEvent::List | WalkEvent::Map | WalkEvent::Struct => Token::Start,
            WalkEvent::None { is_loose } => Token::None { is_loose },
            WalkEvent::Some => Token::Some,
            WalkEvent::Bool(value) => Token::Natural(value.into()),
            WalkEvent::Negative(number) => Token::Negative(number),
            WalkEvent::Natural(number) => Token::Natural(number),
            WalkEvent::F32(number) => float(number.into()),
            WalkEvent::F64(number) => float(number),
            WalkEvent::Text(text) => Token::Bytes(text.as_bytes().into()),
            WalkEvent::Bytes(bytes) => Token::Bytes(bytes.into()),
            WalkEvent::Name(name) | WalkEvent::Variant(name) => Token::Name(name),
        };
        self.list.push((token, self.is_reversed));
    }

    /// Tracks whether the walk is inside a `Reverse`. That serializes as the value that it holds, so only
    /// the type's name reveals it.
    fn boundary(&mut self, type_name: &str) {
        let mut inner = type_name.trim_start_matches('&');
        while let Some(rest) = inner.strip_prefix("core::cmp::Reverse<") {
            (inner, self.is_reversed) = (rest.trim_start_matches('&'), !self.is_reversed);
        }
    }
}

/// A value that sorts best first: the greatest if `DESCENDING`, and missing values last.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sorted<V, const DESCENDING: bool = false>(pub V);

impl<V: PartialOrd + Serialize, const DESCENDING: bool> Ord for Sorted<V, DESCENDING> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        rank::<V, DESCENDING>(&self.0, &other.0)
    }
}

impl<V: PartialOrd + Serialize, const DESCENDING: bool> PartialOrd for Sorted<V, DESCENDING> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<V: PartialOrd + Serialize, const DESCENDING: bool> PartialEq for Sorted<V, DESCENDING> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<V: PartialOrd + Serialize, const DESCENDING: bool> Eq for Sorted<V, DESCENDING> {}
