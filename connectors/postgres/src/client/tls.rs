//! The TLS settings for each `sslmode`.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::url::{SslMode, Url};

/// `None` if the URL turns TLS off.
pub(super) fn settings(url: &Url) -> Result<Option<Arc<ClientConfig>>, String> {
    let mode = url.ssl_mode();
    if mode == SslMode::Disable {
        return Ok(None);
    }
    // A program can have two providers, and rustls then chooses neither.
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let trusted = match (&url.root_certificates, mode) {
        (Some(path), _) => Some(certificates(path)?),
        (None, SslMode::VerifyFull) => Some(rustls_native_certs::load_native_certs().certs),
        (None, SslMode::VerifyCa) => {
            return Err("`sslmode=verify-ca` needs `sslrootcert=FILE`, since anybody can get a \
                        certificate from a public authority"
                .into());
        }
        (None, _) => None,
    };
    let verifier = Verifier {
        trusted: trusted.map(Trusted::new),
        checks_name: mode == SslMode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|why| why.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let settings = match (&url.client_certificate, &url.client_key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(chain), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|why| unreadable(key, why))?;
            (builder.with_client_auth_cert(certificates(chain)?, key))
                .map_err(|why| unreadable(chain, why))?
        }
        _ => return Err("give both `sslcert` and `sslkey`, or neither".into()),
    };
    Ok(Some(Arc::new(settings)))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match all.map_err(|why| unreadable(path, why))? {
        none if none.is_empty() => Err(unreadable(path, "it has no certificate in PEM")),
        some => Ok(some),
    }
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> String {
    format!("cannot use {}: {why}", path.display())
}

/// The certificates that the user trusts.
#[derive(Debug)]
struct Trusted {
    authorities: RootCertStore,
    /// A server whose certificate is self-signed has one of these as its own.
    exact: Vec<CertificateDer<'static>>,
}

impl Trusted {
    fn new(exact: Vec<CertificateDer<'static>>) -> Self {
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(exact.iter().cloned());
        Self { authorities, exact }
    }
}

/// Checks as much of the server's certificate as the `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    /// With `None`, any certificate will do.
    trusted: Option<Trusted>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(Trusted { authorities, exact }) = &self.trusted {
            let parsed = ParsedCertificate::try_from(own)?;
            if !exact.contains(own) {
                let all = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    authorities,
                    intermediates,
                    now,
                    all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
