//! Finds what a pattern's literal text says of the time: its zone, or its half of the day.

use jiff::tz::TimeZone;

use super::{Item, Pattern, TimeField};
use crate::time::zone::{find_zone, fixed_offset};

/// The usual abbreviations. After the hour, any three or four capitals that end in `T` count too.
const ABBREVIATIONS: &str = "ACDT ACST ADT AEDT AEST AKDT AKST AST AWST BST CDT CEST CET CST EDT \
    EEST EET EST HKT HST IDT IST JST KST MDT MESZ MEZ MSK MST NDT NST NZDT NZST PDT PKT PST SAST \
    SGT WEST WET WIB WITA";

/// The first parts of IANA names. An unknown name that starts with one is a misspelled zone, and not mere
/// text.
const AREAS: &str = "Africa America Antarctica Arctic Asia Atlantic Australia Etc Europe Indian \
    Pacific US";

/// Spellings of AM and PM that have points, or are not in Latin letters.
const OTHER_HALVES: [&str; 10] =
    ["a.m.", "p.m.", "A.M.", "P.M.", "上午", "下午", "午前", "午後", "오전", "오후"];

/// A zone that a pattern's literal text states. If it states several, the earliest variant here wins.
#[derive(Clone)]
pub(super) enum LiteralZone {
    Offset(TimeZone),
    Utc,
    /// A name such as `EST`. Most are shared by several zones, so the name does not fix an offset.
    Abbreviation(String),
    /// The zone of a name such as `Europe/Berlin`, or why there is no such zone.
    Named(Result<TimeZone, String>),
}

impl LiteralZone {
    fn rank(&self) -> u8 {
        match self {
            Self::Offset(_) => 0,
            Self::Utc => 1,
            Self::Abbreviation(_) => 2,
            Self::Named(_) => 3,
        }
    }
}

/// A run of literal text, and where it stands in the pattern. Before the hour, fewer words count as a zone
/// or a half of the day, since `est` and `am` are also French and German words.
#[derive(Clone, Copy)]
struct Literal<'p> {
    text: &'p str,
    follows_hour: bool,
    precedes_day: bool,
}

impl Pattern {
    fn literals(&self) -> impl Iterator<Item = Literal<'_>> {
        let is = |item: &Item, field| matches!(item, Item::Directive(d) if d.field == field);
        self.items.iter().enumerate().filter_map(move |(at, item)| {
            let Item::Literal(text) = item else { return None };
            Some(Literal {
                text,
                follows_hour: self.items[..at].iter().any(|item| is(item, TimeField::Hour)),
                precedes_day: self.items.get(at + 1).is_some_and(|item| is(item, TimeField::Day)),
            })
        })
    }

    pub(super) fn find_literal_zone(&self) -> Option<LiteralZone> {
        if self.has_zone_directive()
            || (self.has(TimeField::UnixSeconds) && !self.has(TimeField::Hour))
        {
            return None;
        }
        let has_colons = self
            .literals()
            .any(|literal| literal.follows_hour && literal.text == ":");
        let zones = self.literals().flat_map(|literal| literal.zones(has_colons));
        zones.min_by_key(LiteralZone::rank)
    }

    /// Literal text that states the half of the day, such as the `PM` of `%H:%M PM`, unless the pattern has
    /// `%p`.
    pub(super) fn literal_half_of_day(&self) -> Option<&str> {
        let found = self.literals().find_map(Literal::half_of_day);
        found.filter(|_| !self.has(TimeField::Meridiem))
    }
}

impl<'p> Literal<'p> {
    fn half_of_day(self) -> Option<&'p str> {
        let is_half = |word: &&str| match *word {
            "AM" | "PM" | "pm" => true,
            "am" => self.follows_hour && !self.precedes_day,
            _ => false,
        };
        let other = || OTHER_HALVES.into_iter().find(|half| self.text.contains(half));
        self.text
            .split(|c: char| !c.is_alphabetic())
            .find(is_half)
            .or_else(other)
    }

    /// The zones that this text states. `has_colons` says whether the pattern's time of day is written with
    /// colons.
    fn zones(self, has_colons: bool) -> Vec<LiteralZone> {
        let (mut zones, mut rest) = (Vec::new(), self.text);
        while let Some(start) = rest.find(|c: char| c.is_alphabetic() || "+-".contains(c)) {
            rest = &rest[start..];
            // A word, a number with a sign, or both, as in `UTC+8`.
            let word = prefix(rest, char::is_alphabetic);
            let after = &rest[word.len()..];
            let number = after.strip_prefix(['+', '-']).map_or("", |digits| {
                let digits = prefix(digits, |c| c.is_ascii_digit() || c == ':');
                &after[..=digits.trim_end_matches(':').len()]
            });
            let token = &rest[..word.len() + number.len()];
            let name = prefix(rest, |c| c.is_ascii_alphanumeric() || "/_+-".contains(c))
                .trim_end_matches(['/', '_', '+', '-']);
            if let Some(zone) = long_name(name) {
                zones.push(LiteralZone::Named(zone));
                rest = &rest[name.len()..];
                continue;
            }
            // In `%Y-%m-01` and `%H-%M-00`, the last two digits are a day and seconds.
            let is_padding =
                token.starts_with('-') && (!self.follows_hour || (!has_colons && token.len() <= 3));
            match fixed_offset(token).filter(|_| !number.is_empty() && !is_padding) {
                Some(offset) => zones.push(LiteralZone::Offset(TimeZone::fixed(offset))),
                None => zones.extend(self.zone_of_word(word)),
            }
            rest = &rest[token.len()..];
        }
        zones
    }

    fn zone_of_word(self, word: &str) -> Option<LiteralZone> {
        let capitals = word.to_ascii_uppercase();
        let is_capitals = word.bytes().all(|byte| byte.is_ascii_uppercase());
        let is_known = ABBREVIATIONS.split(' ').any(|known| known == capitals);
        let is_likely = ((3..=4).contains(&word.len()) && word.ends_with('T'))
            || matches!(word, "ET" | "CT" | "MT" | "PT");
        if word.is_empty() || !(is_capitals || self.follows_hour || capitals == "UTC") {
            None
        } else if fixed_offset(&capitals).is_some() {
            Some(LiteralZone::Utc)
        } else if is_known || (is_likely && is_capitals && self.follows_hour) {
            Some(LiteralZone::Abbreviation(word.into()))
        } else {
            // A few IANA names are one word, as `Japan` is.
            let may_be_name = self.follows_hour && word.starts_with(char::is_uppercase);
            may_be_name
                .then(|| find_zone(word))
                .filter(Result::is_ok)
                .map(LiteralZone::Named)
        }
    }
}

/// The zone of a name such as `Europe/Berlin` or `EST5EDT`, or an error if it looks misspelled. `None` if
/// the text is no such name.
fn long_name(name: &str) -> Option<Result<TimeZone, String>> {
    let area = name.split_once('/').map(|(area, _)| area);
    let has_digit = name.contains(|c: char| c.is_ascii_digit());
    if fixed_offset(name).is_some() || (area.is_none() && !has_digit) {
        return None;
    }
    let is_area = |area: &str| AREAS.split(' ').any(|known| known.eq_ignore_ascii_case(area));
    Some(find_zone(name)).filter(|zone| zone.is_ok() || area.is_some_and(is_area))
}

fn prefix(text: &str, is_wanted: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !is_wanted(c)).unwrap_or(text.len())]
}
