//! Makes a bucket's client from the `AWS_*` variables.

use std::io;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{BackoffConfig, ClientConfigKey, ClientOptions, RetryConfig};

use crate::attempt::WatchingConnector;

/// Lets the client ask the machine's or the container's metadata service for credentials.
const ROLE_VARIABLE: &str = "STREAMDSL_USE_CLOUD_ROLE";

pub(crate) fn client(bucket: &str, connector: WatchingConnector) -> io::Result<AmazonS3> {
    let options = ClientOptions::new().with_timeout(Duration::from_secs(60));
    let mut builder = AmazonS3Builder::new().with_client_options(options);
    for (name, value) in std::env::vars_os() {
        // Deployment tools pass a variable that is not set as an empty one.
        if let Some((name, value)) = name.to_str().zip(value.to_str())
            && name.starts_with("AWS_")
            && !value.is_empty()
            && let Ok(key) = name.to_ascii_lowercase().parse()
        {
            builder = builder.with_config(key, value);
        }
    }
    let builder = with_endpoint_checked(with_credentials_checked(builder)?)?;
    let backoff = BackoffConfig {
        init_backoff: Duration::from_millis(25),
        max_backoff: Duration::from_secs(5),
        base: 2.0,
    };
    // `Pending::wait` decides when to give up.
    let retry = RetryConfig { backoff, max_retries: usize::MAX, retry_timeout: Duration::MAX };
    builder
        .with_bucket_name(bucket)
        .with_retry(retry)
        .with_http_connector(connector)
        .build()
        .map_err(|why| io::Error::other(format!("the `AWS_*` variables cannot be used: {why}")))
}

fn is_true(variable: &str) -> bool {
    let value = std::env::var(variable).unwrap_or_default().to_ascii_lowercase();
    ["true", "1", "yes", "y", "on"].contains(&&*value)
}

/// Without credentials, `object_store` would ask a metadata service. This allows that only on request.
fn with_credentials_checked(builder: AmazonS3Builder) -> io::Result<AmazonS3Builder> {
    let has = |key| builder.get_config_value(&key).is_some();
    let has_container_role = has(Key::ContainerCredentialsRelativeUri)
        || (has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile));
    let why = match (has(Key::AccessKeyId), has(Key::SecretAccessKey)) {
        (true, true) => return Ok(builder),
        (true, false) => "AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not".into(),
        (false, true) => "AWS_SECRET_ACCESS_KEY is set, and AWS_ACCESS_KEY_ID is not".into(),
        // Nothing is signed with these. They keep the client from looking for others.
        _ if is_true("AWS_SKIP_SIGNATURE") => {
            return Ok(builder.with_access_key_id("none").with_secret_access_key("none"));
        }
        _ if has(Key::WebIdentityTokenFile) && has(Key::RoleArn) => return Ok(builder),
        _ if !is_true(ROLE_VARIABLE) => format!(
            "there are no credentials for S3. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; the \
             files in ~/.aws are not read. For the role of this instance or container, set \
             {ROLE_VARIABLE}=true, and for a public bucket, AWS_SKIP_SIGNATURE=true"
        ),
        _ if !has_container_role && is_true("AWS_EC2_METADATA_DISABLED") => format!(
            "{ROLE_VARIABLE} asks for the instance's role, which AWS_EC2_METADATA_DISABLED forbids"
        ),
        _ => return Ok(builder),
    };
    Err(io::Error::other(why))
}

/// The messages leave the endpoint out, since a mistaken one may hold a secret.
fn with_endpoint_checked(builder: AmazonS3Builder) -> io::Result<AmazonS3Builder> {
    let value = |key| builder.get_config_value(&key);
    let Some(endpoint) = value(Key::S3Endpoint).or(value(Key::Endpoint)) else {
        return Ok(builder);
    };
    let why = match endpoint.split_once("://") {
        _ if endpoint.contains('@') => "must not have a user or a password in it",
        Some(("https", _)) => return Ok(builder),
        Some(("http", _)) if is_true("AWS_ALLOW_HTTP") => {
            // A container with no certificates can still reach such a server.
            let needs_none = value(Key::AccessKeyId).is_some().to_string();
            let key = Key::Client(ClientConfigKey::NoSystemCertificates);
            return Ok(builder.with_config(key, needs_none));
        }
        Some(("http", _)) => "is not encrypted; use https, or set AWS_ALLOW_HTTP=true",
        _ => "must start with https:// or http://",
    };
    Err(io::Error::other(format!("the endpoint in AWS_ENDPOINT_URL {why}")))
}
