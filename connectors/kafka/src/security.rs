//! Refuses security properties that would have no effect.
//!
//! librdkafka ignores `sasl.*` and `ssl.*` unless `security.protocol` asks for them, and its default
//! is plaintext. A user who has set them expects an authenticated or encrypted connection.

use std::collections::BTreeMap;

use streamdsl_runtime::Error;
use streamdsl_runtime::connector::Result;

/// Fails if a property is set that the protocol ignores. The error names it, and never shows its value.
pub(crate) fn check(properties: &BTreeMap<String, String>) -> Result<()> {
    let chosen = properties.get("security.protocol");
    let protocol = chosen.map_or("plaintext".into(), |name| name.trim().to_ascii_lowercase());
    let (has_sasl, has_tls) = match &*protocol {
        "plaintext" => (false, false),
        "ssl" => (false, true),
        "sasl_plaintext" => (true, false),
        "sasl_ssl" => (true, true),
        // librdkafka refuses any other.
        _ => return Ok(()),
    };
    let first_of = |family: &str| {
        let is_member = |name: &&String| name.trim_start_matches("enable.").starts_with(family);
        properties.keys().find(is_member)
    };
    let (sasl, tls) = (first_of("sasl."), first_of("ssl."));
    let Some(unused) = sasl.filter(|_| !has_sasl).or(tls.filter(|_| !has_tls)) else {
        return Ok(());
    };
    let remedy = match (has_sasl || sasl.is_some(), has_tls || tls.is_some()) {
        (true, true) => "`security.protocol=sasl_ssl`",
        (true, false) => {
            "`security.protocol=sasl_ssl` (or `sasl_plaintext`, which does not encrypt the password)"
        }
        (false, _) => "`security.protocol=ssl`",
    };
    let state = if chosen.is_some() { &protocol } else { "not set, which means plaintext" };
    let feature =
        if cfg!(feature = "tls") { "" } else { ". TLS needs streamdsl's `kafka-tls` feature" };
    Err(Error::invalid(format!(
        "the Kafka property {unused:?} would not be used, since `security.protocol` is {state}. \
         Set {remedy}, or remove the property{feature}"
    )))
}
