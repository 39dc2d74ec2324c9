//! Reads the program's own flags, so that the processes can compare them. A value that a closure has
//! captured shows in no plan, so the command line stands in for such values.

use std::collections::BTreeMap;

/// The values of each flag, by its name as it was written. Arguments that follow no flag are under `""`.
pub(super) type Flags = BTreeMap<String, Vec<String>>;

/// Groups `arguments` by flag, leaving out the flags of `standard` and those that `may_differ` names.
///
/// Only the program knows which of its flags take values, so a flag gets all arguments up to the next
/// flag.
#[cfg(feature = "cli")]
pub(super) fn parse(
    arguments: impl Iterator<Item = String>,
    standard: &clap::Command,
    may_differ: &[String],
) -> Flags {
    let (mut flags, mut current) = (Flags::new(), String::new());
    let mut arguments = arguments.peekable();
    while let Some(argument) = arguments.next() {
        if argument == "--" {
            flags.entry(String::new()).or_default().extend(arguments);
            break;
        }
        let Some((name, value)) = split_flag(&argument) else {
            flags.entry(current.clone()).or_default().push(argument);
            continue;
        };
        let long = name.strip_prefix("--");
        match standard
            .get_arguments()
            .find(|flag| long.is_some() && flag.get_long() == long)
        {
            Some(flag) => {
                if value.is_none() && flag.get_action().takes_values() {
                    let takes_any = flag.is_allow_hyphen_values_set();
                    arguments.next_if(|next| takes_any || split_flag(next).is_none());
                }
                current.clear();
            }
            None => {
                flags.entry(name.into()).or_default().extend(value.map(String::from));
                current = if value.is_some() { String::new() } else { name.into() };
            }
        }
    }
    let bare = |name: &str| name.trim_start_matches('-').to_owned();
    flags.retain(|name, _| !may_differ.iter().any(|other| bare(other) == bare(name)));
    flags
}

/// The name in `--name`, `--name=value`, `-n` or `-nvalue`, and the value. `-` and `-5` are no flags.
#[cfg(feature = "cli")]
fn split_flag(argument: &str) -> Option<(&str, Option<&str>)> {
    match argument.as_bytes() {
        [b'-', b'-', ..] => Some(
            argument
                .split_once('=')
                .map_or((argument, None), |(name, v)| (name, Some(v))),
        ),
        [b'-', letter, ..] if letter.is_ascii_alphabetic() => {
            let (name, value) = argument.split_at(2);
            Some((name, Some(value.trim_start_matches('=')).filter(|value| !value.is_empty())))
        }
        _ => None,
    }
}

/// Whether `value` is the path in a sink's description, or a directory or a file's name in that path.
///
/// A mere part of a name does not count: beside `out-1.csv`, `--least 1` is no sink's flag.
pub(super) fn names_sink(value: &str, description: &str) -> bool {
    let quoted = format!("{:?}", value.trim_end_matches('/'));
    let value = &quoted[1..quoted.len() - 1];
    description.match_indices(value).any(|(at, _)| {
        let (before, after) = (&description[..at], &description[at + value.len()..]);
        !value.is_empty() && before.ends_with(['"', '/']) && after.starts_with(['"', '/', '.'])
    })
}
