//! Reads the user's librdkafka properties, and gives each a single name.

use std::collections::BTreeMap;
use std::path::Path;

use streamdsl_runtime::Error;
use streamdsl_runtime::connector::Result;

/// Values by name. Each name is one that `usual_name` gives.
pub(crate) type Properties = BTreeMap<String, String>;

/// librdkafka's aliases, each with the name that this crate uses.
const ALIASES: [(&str, &str); 11] = [
    ("compression.codec", "compression.type"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("message.send.max.retries", "retries"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
];

/// The `rdkafka` crate sets properties in a random order. So one that was set under two names would get
/// either value.
pub(crate) fn usual_name(name: &str) -> &str {
    // Any property of topics may have this prefix. A few others have it as a part of their name.
    let name = match name.strip_prefix("topic.") {
        Some(rest) if !rest.starts_with("metadata.") && rest != "blacklist" => rest,
        _ => name,
    };
    ALIASES
        .iter()
        .find(|(alias, _)| *alias == name)
        .map_or(name, |(_, usual)| usual)
}

/// The property's value, if it is a number. librdkafka refuses any other when the client is made.
pub(crate) fn number(properties: &Properties, name: &str) -> Option<usize> {
    properties.get(name)?.trim().parse().ok()
}

/// Reads a file of `name=value` lines. Errors quote no line, since any line may hold a password.
pub(crate) fn read_file(path: &Path) -> Result<Vec<(String, String)>> {
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Error::io(format_args!("cannot read {}", path.display()), cause))?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
    let parse = |(number, line): (u32, &str)| match line.split_once('=') {
        Some((name, value)) if is_name(name.trim_end()) => {
            Ok((name.trim_end().into(), value.trim_start().into()))
        }
        _ => Err(Error::invalid(format!("{}, line {number}: expected name=value", path.display()))),
    };
    lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '!']))
        .map(parse)
        .collect()
}
