//! Refuses security properties that would have no effect or cannot work, and names the remedy.

use streamdsl_runtime::Error;
use streamdsl_runtime::connector::Result;

use crate::properties::Properties;

/// `has_tokens` says whether there is an `oauth_token` function. No error shows a property's value.
pub(crate) fn check(properties: &Properties, has_tokens: bool) -> Result<()> {
    check_protocol(properties)?;
    check_mechanism(properties, has_tokens).map_err(Error::invalid)
}

/// This build of librdkafka has neither Kerberos nor an HTTP client. It would take some of these
/// properties, and then wait for ever for a token.
fn check_mechanism(properties: &Properties, has_tokens: bool) -> Result<(), &'static str> {
    let get = |name: &str| properties.get(name).map(|value| value.trim().to_ascii_lowercase());
    if !get("security.protocol").is_some_and(|protocol| protocol.starts_with("sasl_")) {
        return match has_tokens {
            true => Err("`oauth_token` needs the Kafka property `security.protocol=sasl_ssl`"),
            false => Ok(()),
        };
    }
    let has_oidc = get("sasl.oauthbearer.method").is_some_and(|method| method == "oidc")
        || ["client.id", "client.secret", "token.endpoint.url"]
            .iter()
            .any(|name| properties.contains_key(&format!("sasl.oauthbearer.{name}")));
    let makes_own_tokens =
        get("enable.sasl.oauthbearer.unsecure.jwt").is_some_and(|on| on == "true");
    match (get("sasl.mechanism").as_deref(), has_tokens) {
        (None | Some("oauthbearer"), _) if has_oidc => Err(
            "the Kafka client cannot get tokens by OIDC itself. Remove the `sasl.oauthbearer.*` \
             properties, and get the tokens in an `oauth_token` function",
        ),
        (None | Some("oauthbearer"), true) => Ok(()),
        (Some(_), true) => {
            Err("`oauth_token` is for OAUTHBEARER, so remove the Kafka property `sasl.mechanism`")
        }
        (Some("oauthbearer"), false) if !makes_own_tokens => {
            Err("OAUTHBEARER needs tokens: give the Kafka source or sink an `oauth_token` function")
        }
        (Some("aws_msk_iam"), false) => {
            Err("only Java's client has that mechanism. For MSK's IAM, remove the Kafka property \
             `sasl.mechanism`, and sign tokens in an `oauth_token` function")
        }
        (None | Some("gssapi"), false) => Err(
            "the Kafka client has no Kerberos (GSSAPI), which is SASL's default. Set `sasl.mechanism` \
             to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or use `oauth_token`",
        ),
        (Some(_), false) => Ok(()),
    }
}

/// What to do, if a connection has failed over a certificate. `reason` has OpenSSL's words.
pub(crate) fn certificate_remedy(reason: &str) -> Option<&'static str> {
    if reason.contains("certificate verify failed") {
        Some(
            "The broker's certificate must name the host that is connected to, and come from an \
             authority in `ssl.ca.location`",
        )
    } else if reason.contains("alert")
        && (reason.contains("certificate") || reason.contains("unknown ca"))
    {
        Some(
            "The broker wants a client certificate that it trusts: set `ssl.certificate.location` and \
             `ssl.key.location`",
        )
    } else {
        None
    }
}

/// librdkafka ignores `sasl.*` and `ssl.*` unless `security.protocol` asks for them, and its default is
/// plaintext. A user who has set them expects an authenticated or encrypted connection.
fn check_protocol(properties: &Properties) -> Result<()> {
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
