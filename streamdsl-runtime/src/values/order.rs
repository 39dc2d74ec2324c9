//! The order of a ranking, best first. `MAX` says whether the best is the greatest or the least.
//!
//! Of two values, the first part in which they differ decides, and a missing part loses. A `None`
//! inside a struct or an enum is left to that type's own order, which need not follow its fields.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::walk::{Visitor, WalkDetail, WalkEvent, walk};

/// Whether `a` ranks strictly before `b`.
#[inline(always)]
pub fn beats<V: PartialOrd + Serialize, const MAX: bool>(a: &V, b: &V) -> bool {
    let (greater, less) = if MAX { (a, b) } else { (b, a) };
    // For a number the outline is a constant, so the usual case, that `b` stays, is one comparison.
    if greater.le(less) {
        return may_be_overrated(b) && rank::<V, MAX>(a, b).is_lt();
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
        Some(own) if !may_be_overrated(if own.is_lt() { a } else { b }) => own,
        Some(own) => rank_by_missing(a, b).unwrap_or(own),
        None => match (holds_nan(a), holds_nan(b)) {
            (true, false) => Ordering::Greater,
            (false, true) => Ordering::Less,
            _ if outline(a).is_plain_number() => Ordering::Equal,
            _ => rank_by_parts::<V, MAX>(a, b),
        },
    }
}

#[inline(always)]
fn holds_nan<V: PartialOrd>(value: &V) -> bool {
    value.partial_cmp(value).is_none()
}

/// Whether it has a missing part to which its own order gives a place, as that of `OrderedFloat` does
/// to a NaN. For a plain float the two tests of NaN contradict each other, so this is a constant.
#[inline(always)]
fn may_be_overrated<V: PartialOrd + Serialize>(value: &V) -> bool {
    let outline = outline(value);
    outline.has_none || (outline.has_nan && !holds_nan(value))
}

/// The order of two values, if they first differ in that one has a loose `None` or a NaN.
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

/// The order of two values that both hold a NaN, about which their own order says nothing.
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
    is_reversed: bool,
}

fn first_difference<V: Serialize>(a: &V, b: &V) -> Option<FirstDifference> {
    let tokens = |value| {
        let mut tokens = Tokens::default();
        // A value that cannot be serialized is known by the part that can.
        let _ = walk(value, &mut tokens);
        tokens.list
    };
    let mut pairs = tokens(a).into_iter().zip(tokens(b));
    let ((a, a_is_reversed), (b, b_is_reversed)) = pairs.find(|(a, b)| a.0 != b.0)?;
    // The end of a list is outside the `Reverse` of the item that it is compared with.
    let is_reversed = if a == Token::End { a_is_reversed } else { b_is_reversed };
    Some(FirstDifference { a, b, is_reversed })
}

#[derive(Default)]
struct ValueOutline {
    has_none: bool,
    has_nan: bool,
    parts: usize,
    is_number: bool,
}

impl ValueOutline {
    /// Whether the value is one number and nothing else.
    #[inline(always)]
    fn is_plain_number(&self) -> bool {
        self.is_number && self.parts == 1
    }
}

#[inline(always)]
fn outline<V: Serialize>(value: &V) -> ValueOutline {
    let mut outline = ValueOutline::default();
    let _ = walk(value, &mut outline);
    outline
}

impl Visitor for ValueOutline {
    const VIEW: WalkDetail = WalkDetail::Outline;

    #[inline(always)]
    fn part(&mut self, part: WalkEvent<'_>) {
        self.has_none |= matches!(part, WalkEvent::None { .. });
        self.has_nan |= match part {
            WalkEvent::F32(number) => number.is_nan(),
            WalkEvent::F64(number) => number.is_nan(),
            _ => false,
        };
        self.parts += 1;
        self.is_number = matches!(
            part,
            WalkEvent::Natural(_) | WalkEvent::Negative(_) | WalkEvent::F32(_) | WalkEvent::F64(_)
        );
    }
}

/// A [`WalkEvent`] that can be kept and compared. The shorter of two lists is the lesser.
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

#[derive(Default)]
struct Tokens {
    /// Each with whether a `Reverse` turns its order around.
    list: SmallVec<[(Token, bool); 8]>,
    is_reversed: bool,
}

impl Visitor for Tokens {
    const VIEW: WalkDetail = WalkDetail::Canonical;

    fn part(&mut self, part: WalkEvent<'_>) {
        let float = |number: f64| if number.is_nan() { Token::Nan } else { Token::Float(number) };
        let token = match part {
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

    /// `Reverse` serializes as what it holds, so only its name tells.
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
