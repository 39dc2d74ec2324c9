//! Operators of two streams.

use std::collections::BTreeMap;

use streamdsl::Either::{self, Left, Right};

use super::process::Timers;
use super::{Event, Events, Model, Now, Operator, flat_map};
use crate::case::Meeting;
use crate::functions::{entry, paired, sided};
use crate::record::Rec;

pub type Sided = Either<Rec, Rec>;

/// A join of more records than this could make too many pairs.
const MOST_JOINED: usize = 2_000;

impl Model {
    pub(super) fn meet(&mut self, left: Events, right: Events, meeting: Meeting) -> Option<Events> {
        let both = interleave(left, right, !matches!(meeting, Meeting::Lookup));
        Some(match meeting {
            Meeting::Union => flat_map(both, |(Left(record) | Right(record))| [record]),
            Meeting::Connect => {
                self.drive(flat_map(both, |record| [sided(record)]), Timers::new(None), false)
            }
            Meeting::Lookup => lookup(both),
            _ if both.len() > MOST_JOINED => return None,
            Meeting::IntervalJoin { lower, upper, keeps_left } => {
                let (lefts, rights) = (Vec::new(), Vec::new());
                self.drive(both, IntervalJoin { lower, upper, keeps_left, lefts, rights }, false)
            }
            Meeting::WindowJoin(geometry) => self.window_join(both, geometry),
        })
    }
}

/// Events go by the record that caused them, and the left branch goes first. Time is that of the
/// slower branch, or else the left's alone.
fn interleave(left: Events, right: Events, hears_right: bool) -> Events<Sided> {
    let left = flat_map(left, |record| [Left(record)])
        .into_iter()
        .map(|event| (0, event));
    let right = flat_map(right, |record| [Right(record)])
        .into_iter()
        .map(|event| (1, event));
    let mut events = Vec::from_iter(left.chain(right));
    events.sort_by_key(|(side, event)| (event.cause, *side));

    let mut watermarks = [i64::MIN, if hears_right { i64::MIN } else { i64::MAX }];
    let mut output = Vec::new();
    for (side, event) in events {
        if event.record.is_some() {
            output.push(event);
            continue;
        }
        let before = watermarks[0].min(watermarks[1]);
        watermarks[side] = watermarks[side].max(event.time);
        let time = watermarks[0].min(watermarks[1]);
        output.extend((time > before).then_some(Event { time, ..event }));
    }
    output
}

fn lookup(both: Events<Sided>) -> Events {
    let mut table = BTreeMap::new();
    flat_map(both, |record| match record {
        Left(left) => Some(paired(&left, Some(table.get(&left.key).and_then(Option::as_ref)?))),
        Right(right) => {
            table.insert(right.key(), entry(right));
            None
        }
    })
}

/// Right records are never dropped here: one that the engine drops can have no further partner.
struct IntervalJoin {
    lower: i64,
    upper: i64,
    keeps_left: bool,
    /// Each with whether it has had a partner. Both lists are by time, and then by arrival.
    lefts: Vec<(i64, Rec, bool)>,
    rights: Vec<(i64, Rec)>,
}

impl Operator<Sided> for IntervalJoin {
    fn record(&mut self, time: i64, record: Sided, now: &mut Now) {
        if time < now.watermark {
            return now.late.push(sided(record));
        }
        let range = i128::from(self.lower)..=i128::from(self.upper);
        let mut join = |(left_time, left): (i64, &Rec), (right_time, right): (i64, &Rec)| {
            let apart = i128::from(right_time) - i128::from(left_time);
            let is_pair = left.key == right.key && range.contains(&apart);
            now.rows
                .extend(is_pair.then(|| (left_time.max(right_time), paired(left, Some(right)))));
            is_pair
        };
        match record {
            Left(left) => {
                let partners = self
                    .rights
                    .iter()
                    .filter(|right| join((time, &left), (right.0, &right.1)));
                let has_met = partners.count() > 0;
                self.lefts.push((time, left, has_met));
                self.lefts.sort_by_key(|left| left.0);
            }
            Right(right) => {
                for (left_time, left, has_met) in &mut self.lefts {
                    *has_met |= join((*left_time, left), (time, &right));
                }
                self.rights.push((time, right));
                self.rights.sort_by_key(|right| right.0);
            }
        }
    }

    fn advance(&mut self, now: &mut Now) {
        let expiry = |time: i64| time.saturating_add(self.upper.max(0) + 1);
        let over = self.lefts.extract_if(.., |left| expiry(left.0) <= now.watermark);
        let mut alone = Vec::from_iter(over.filter(|left| self.keeps_left && !left.2));
        alone.sort_by_key(|(time, left, _)| (expiry(*time), left.key()));
        now.rows.extend(
            alone
                .iter()
                .map(|(time, left, _)| (expiry(*time), paired(left, None))),
        );
    }
}
