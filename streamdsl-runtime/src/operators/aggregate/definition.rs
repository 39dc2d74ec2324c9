//! Describes what an aggregate computes, as facts for a checkpoint's label. A restore compares the facts,
//! so that saved accumulators are not given to an aggregate that means something else by them.

use std::any::type_name;
use std::fmt::{self, Debug, Write};

use crate::checkpoint::{Facts, subject};
use crate::dataflow::operator::short_name;

/// Settings that print longer than this are not compared, so that a large table costs nothing.
const LONGEST_SETTINGS: usize = 1 << 20;

/// The facts about one aggregate. `#[aggregate]` and `#[table_aggregate]` generate the code that builds
/// it.
#[derive(Default)]
pub struct Definition {
    name: &'static str,
    facts: Facts,
    /// Whether the state depends on settings that cannot be printed, being too long or not `Debug`.
    has_unprinted_settings: bool,
}

impl Definition {
    /// The definition of the aggregate `A`: the `facts` from its attributes, and any const generic
    /// arguments in its type's name.
    pub fn of<A>(facts: &[(&str, &str)]) -> Self {
        let facts = facts.iter().map(|&(subject, fact)| (subject.into(), fact.into()));
        let definition =
            Self { name: short_name::<A>(), facts: facts.collect(), ..Self::default() };
        let is_constant =
            |word: &&str| word.parse::<i128>().is_ok() || word.parse::<bool>().is_ok();
        let words = type_name::<A>().split(['<', '>', ',', ' ']);
        match &Vec::from_iter(words.filter(is_constant))[..] {
            [] => definition,
            constants => definition.with("list of constants", constants.join(", ")),
        }
    }

    /// Adds the number of rows that a ranking keeps.
    pub fn rows(self, rows: usize) -> Self {
        self.with("number of rows", rows.to_string())
    }

    /// Adds the name of an aggregate that is written as an `impl`, and a checksum of its code. Unlike a
    /// struct with attributes, it has no fields that say what it computes.
    pub fn code(self, checksum: u32) -> Self {
        let name = self.name.into();
        self.with(subject::AGGREGATE, name)
            .with(subject::CODE, format!("{checksum:08x}"))
    }

    /// Adds the settings that the state depends on. `printed` is `None` if they cannot be printed.
    pub fn settings(self, printed: Option<String>) -> Self {
        match printed {
            Some(printed) => self.with("value of settings", printed),
            None => Self { has_unprinted_settings: true, ..self },
        }
    }

    fn with(mut self, subject: &str, fact: String) -> Self {
        self.facts.insert(subject.into(), fact);
        self
    }

    /// Adds these facts to those that `stream!` has noted. The settings as written in the source are kept
    /// only if the state depends on settings whose value cannot be printed.
    pub(crate) fn add_to(self, facts: &mut Facts) {
        if !self.has_unprinted_settings {
            facts.remove(subject::WRITTEN_SETTINGS);
        }
        facts.extend(self.facts);
    }
}

/// Prints settings if they are `Debug`. If they are not, the inherent `print` does not apply, and the
/// call resolves to [`Unprintable::print`].
pub struct PrintSettings<'s, S>(pub &'s S);

/// The fallback of [`PrintSettings`], for settings that are not `Debug`.
pub trait Unprintable: Sized {
    /// Always `None`.
    fn print(self) -> Option<String> {
        None
    }
}

impl<S> Unprintable for PrintSettings<'_, S> {}

impl<S: Debug> PrintSettings<'_, S> {
    /// The settings as text, or `None` if the text would be too long.
    pub fn print(self) -> Option<String> {
        print(self.0, short_name::<S>())
    }
}

/// Prints settings so that equal ones give the same text, in any process and whatever their type is
/// called.
fn print(settings: &dyn Debug, own_name: &str) -> Option<String> {
    let mut printed = Bounded(String::new());
    write!(printed, "{settings:#?}").ok()?;
    let unnamed = printed
        .0
        .strip_prefix(own_name)
        .filter(|rest| rest.starts_with([' ', '(']));
    let text = items(&mut unnamed.unwrap_or(&printed.0).lines()).concat();
    // Only a checksum is stored of settings that are long, or that hold a string, which may be a secret.
    let is_shown = text.len() <= 80 && !text.contains('"');
    Some(if is_shown { text } else { format!("checksum {:08x}", crc32fast::hash(text.as_bytes())) })
}

/// Consumes lines of `{:#?}` output up to the end of a block, and returns each item of the block as one
/// line.
fn items<'l>(lines: &mut impl Iterator<Item = &'l str>) -> Vec<String> {
    let mut found = Vec::new();
    while let Some(line) = lines.next().map(|line| line.trim().trim_end_matches(',')) {
        // A map's key can be a block too, and then its value opens on the line that closes it.
        let closes = line.starts_with(['}', ']', ')']);
        let closing = line.chars().last().and_then(|last| match last {
            '{' => Some('}'),
            '[' => Some(']'),
            '(' => Some(')'),
            _ => None,
        });
        match closing {
            Some(_) if closes => found.push(line.into()),
            None if closes => {
                found.extend(Some(line[1..].to_owned()).filter(|value| !value.is_empty()));
                break;
            }
            Some(closing) => {
                let mut inner = items(lines);
                if line.ends_with("Instant {") {
                    inner.clear();
                } else if closing == '}' {
                    inner.sort(); // A `HashMap` has no order.
                }
                found.push(format!("{line}{}{closing}", inner.join(", ")));
            }
            // Leave addresses out. Like an `Instant`, they differ from one process to the next.
            None if line.contains("0x") && !line.contains('"') => {}
            None => found.push(line.into()),
        }
    }
    found
}

/// A string that fails a write once it is longer than `LONGEST_SETTINGS`.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_SETTINGS { Err(fmt::Error) } else { Ok(()) }
    }
}
