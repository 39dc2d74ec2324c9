//! HTTPS for the registry, on the same OpenSSL and with the same default authorities as the brokers' TLS.

use std::path::Path;

use ureq::tls::{
    Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, TlsProvider, parse_pem,
};

use super::Registry;

pub(super) fn config(registry: &Registry) -> Result<TlsConfig, String> {
    let roots = match &registry.ca_file {
        Some(path) => RootCerts::new_with_certs(&certificates(path)?),
        None => RootCerts::PlatformVerifier,
    };
    let identity = match &registry.identity {
        Some((chain, key)) => Some(ClientCert::new_with_certs(&certificates(chain)?, key_in(key)?)),
        None => None,
    };
    let config = TlsConfig::builder().provider(TlsProvider::NativeTls);
    Ok(config.root_certs(roots).client_cert(identity).build())
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|why| format!("cannot read {}: {why}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>, String> {
    let found = Vec::from_iter(parse_pem(&read(path)?).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    }));
    if found.is_empty() {
        return Err(format!("{} has no certificate in PEM", path.display()));
    }
    Ok(found)
}

fn key_in(path: &Path) -> Result<PrivateKey<'static>, String> {
    let pem = read(path)?;
    // The library reads older kinds of key too, and then cannot use them with OpenSSL.
    let is_pkcs8 = String::from_utf8_lossy(&pem).contains("BEGIN PRIVATE KEY");
    PrivateKey::from_pem(&pem).ok().filter(|_| is_pkcs8).ok_or_else(|| {
        format!(
            "{} has no unencrypted PKCS #8 key in PEM; `openssl pkcs8 -topk8 -nocrypt` makes one",
            path.display()
        )
    })
}
