//! What gives an aggregate's accumulators their meaning, as facts for a checkpoint.

use std::any::type_name;
use std::fmt::{self, Debug, Write};

use crate::checkpoint::{Facts, subject};
use crate::dataflow::operator::short_name;

/// Settings that print longer than this are not compared, so that a large table costs nothing.
const LONGEST_SETTINGS: usize = 1 << 20;

/// `#[aggregate]` and `#[table_aggregate]` make one.
#[derive(Default)]
pub struct Definition {
    name: &'static str,
    facts: Facts,
    /// Whether its state depends on settings that it cannot print.
    has_unprinted_settings: bool,
}

impl Definition {
    /// That of `A`, with the facts that its attributes show.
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

    /// For a ranking.
    pub fn rows(self, rows: usize) -> Self {
        self.with("number of rows", rows.to_string())
    }

    /// For an `impl`, whose fields say nothing of what it computes.
    pub fn code(self, checksum: u32) -> Self {
        let name = self.name.into();
        self.with(subject::AGGREGATE, name)
            .with(subject::CODE, format!("{checksum:08x}"))
    }

    /// For an aggregate whose state depends on its settings.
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

    /// Adds its facts to those that `stream!` has noted.
    pub(crate) fn add_to(self, facts: &mut Facts) {
        if !self.has_unprinted_settings {
            facts.remove(subject::WRITTEN_SETTINGS);
        }
        facts.extend(self.facts);
    }
}

/// Its own `print` is found only for settings that are `Debug`, and that of [`Unprintable`] otherwise.
pub struct PrintSettings<'s, S>(pub &'s S);

/// For settings that are not `Debug`.
pub trait Unprintable: Sized {
    /// Gives nothing.
    fn print(self) -> Option<String> {
        None
    }
}

impl<S> Unprintable for PrintSettings<'_, S> {}

impl<S: Debug> PrintSettings<'_, S> {
    /// `None` if they are too long.
    pub fn print(self) -> Option<String> {
        print(self.0, short_name::<S>())
    }
}

/// The same words for equal settings, in any process and whatever their type is called.
fn print(settings: &dyn Debug, own_name: &str) -> Option<String> {
    let mut printed = Bounded(String::new());
    write!(printed, "{settings:#?}").ok()?;
    let unnamed = printed
        .0
        .strip_prefix(own_name)
        .filter(|rest| rest.starts_with([' ', '(']));
    let text = items(&mut unnamed.unwrap_or(&printed.0).lines()).concat();
    // Text may be a secret.
    let is_shown = text.len() <= 80 && !text.contains('"');
    Some(if is_shown { text } else { format!("checksum {:08x}", crc32fast::hash(text.as_bytes())) })
}

/// Takes the lines of `{:#?}` up to the end of a block, and gives each of its items on one line.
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
            // An address, like an `Instant`, is another in each process.
            None if line.contains("0x") && !line.contains('"') => {}
            None => found.push(line.into()),
        }
    }
    found
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_SETTINGS { Err(fmt::Error) } else { Ok(()) }
    }
}
