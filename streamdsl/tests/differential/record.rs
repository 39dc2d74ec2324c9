//! The one type of record that every stage takes and gives.

use std::cmp::Ordering;
use std::fmt::{self, Debug};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use streamdsl::prelude::*;

/// A key that ignores case, so that equal keys can look different.
#[derive(Clone, Serialize, Deserialize)]
pub struct Name(Text);

const NAMES: [&str; 10] = [
    "a",
    "",
    "A",
    "b",
    "é\0\n\",",
    "a key that is too long to be kept inline",
    "A KEY that is too long to be kept inline",
    " ",
    "twenty-three bytes long",
    "B",
];

impl Name {
    /// One of the first `choices` names. Beyond the awkward ones, they are numbers.
    pub fn pick(number: u32, choices: u32) -> Self {
        let at = number % choices;
        Self(
            NAMES
                .get(at as usize)
                .map_or_else(|| at.to_string().into(), |&name| name.into()),
        )
    }

    pub fn lowercase(&self) -> Self {
        Self(self.0.to_ascii_lowercase().into())
    }

    fn letters(&self) -> impl Iterator<Item = u8> {
        self.0.bytes().map(|letter| letter.to_ascii_lowercase())
    }
}

impl Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.letters().cmp(other.letters())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.lowercase().0.hash(hasher);
    }
}

#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Rec {
    /// A hash of `facts`. Later facts name this record by it, so an early mistake shows at the end.
    pub trace: u32,
    pub key: Name,
    /// What `event_time` reads.
    pub time: i64,
    pub whole: i64,
    pub real: Option<f64>,
    pub amount: f32,
    /// What the record was made from.
    pub facts: Text,
}

// The floats are multiples of a half, so their sums in an `f64` are exact in any order.
const WHOLES: [i64; 8] = [0, 1, 1, -1, 7, i64::MIN, i64::MAX, i64::MAX - 1];
const REALS: [f64; 6] = [0.0, -0.0, 0.5, -1.5, 2.0, 1024.0];
const ODD_REALS: [f64; 4] = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const AMOUNTS: [f32; 5] = [0.5, 1.0, -3.0, 16_777_216.0, -16_777_216.0];

impl Rec {
    /// The values are drawn from the facts, so every stage gets awkward ones.
    pub fn new(key: &Name, time: i64, facts: impl Debug) -> Self {
        let (facts, mut hasher) = (format!("{facts:?}"), DefaultHasher::new());
        (&facts, key, time).hash(&mut hasher);
        let mut random = Rng::with_seed(hasher.finish());
        Self {
            trace: random.u32(..),
            key: key.clone(),
            time,
            whole: WHOLES[random.usize(..WHOLES.len())],
            real: match random.u8(..6) {
                0 => None,
                1 => random.choice(ODD_REALS),
                _ => random.choice(REALS),
            },
            amount: AMOUNTS[random.usize(..AMOUNTS.len())],
            facts: facts.into(),
        }
    }

    /// A new record whose facts are this one's values, for after a reducer has changed them.
    pub fn renewed(self) -> Self {
        Self::new(&self.key, self.time, (self.trace, self.whole, self.real, self.amount))
    }

    pub fn key(&self) -> Name {
        self.key.clone()
    }

    pub fn without_spelling(&self) -> String {
        format!("{:?}", Self { key: self.key.lowercase(), ..self.clone() })
    }
}
