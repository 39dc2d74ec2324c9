//! A private certificate authority, so that no key has to be kept in the repository.
//!
//! A server takes [`Identity::acceptor`], and its clients trust [`Authority::pem`].

use std::net::IpAddr;

use openssl::asn1::Asn1Time;
use openssl::bn::{BigNum, MsbOption};
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
pub use openssl::ssl::SslAcceptor;
use openssl::ssl::{SslMethod, SslVerifyMode};
use openssl::x509::extension::{BasicConstraints, KeyUsage, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

/// Issues certificates that are valid for a day.
pub struct Authority(Identity);

/// A certificate and its private key.
pub struct Identity {
    certificate: X509,
    key: PKey<Private>,
}

impl Authority {
    /// Makes one with a new key.
    pub fn new(name: &str) -> Self {
        Self(certify(name, None).expect("OpenSSL makes a certificate"))
    }

    /// Its own certificate, for those who are to trust it.
    pub fn pem(&self) -> String {
        self.0.certificate_pem()
    }

    /// A certificate for a host name or an IP address. It serves for a client too.
    pub fn issue(&self, host: &str) -> Identity {
        certify(host, Some(&self.0)).expect("OpenSSL makes a certificate")
    }
}

impl Identity {
    /// The certificate.
    pub fn certificate_pem(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    /// The private key, in PKCS #8 and with no password.
    pub fn key_pem(&self) -> String {
        String::from_utf8(self.key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }

    /// The server's side of TLS. With `clients`, each client must show a certificate from that authority.
    pub fn acceptor(&self, clients: Option<&Authority>) -> SslAcceptor {
        let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
        acceptor.set_certificate(&self.certificate).unwrap();
        acceptor.set_private_key(&self.key).unwrap();
        if let Some(Authority(trusted)) = clients {
            acceptor
                .cert_store_mut()
                .add_cert(trusted.certificate.clone())
                .unwrap();
            acceptor.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
        }
        acceptor.build()
    }
}

/// With no `issuer`, the certificate is an authority's, and signs itself.
fn certify(name: &str, issuer: Option<&Identity>) -> Result<Identity, ErrorStack> {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    let key = PKey::from_ec_key(EcKey::generate(&curve)?)?;
    let mut subject = X509Name::builder()?;
    subject.append_entry_by_nid(Nid::COMMONNAME, name)?;
    let (subject, mut serial) = (subject.build(), BigNum::new()?);
    serial.rand(64, MsbOption::MAYBE_ZERO, false)?;

    let mut draft = X509::builder()?;
    // Version 3, which has extensions.
    draft.set_version(2)?;
    draft.set_serial_number(&*serial.to_asn1_integer()?)?;
    draft.set_subject_name(&subject)?;
    draft.set_issuer_name(issuer.map_or(&subject, |issuer| issuer.certificate.subject_name()))?;
    draft.set_not_before(&*Asn1Time::from_unix(0)?)?;
    draft.set_not_after(&*Asn1Time::days_from_now(1)?)?;
    draft.set_pubkey(&key)?;
    if issuer.is_some() {
        let mut names = SubjectAlternativeName::new();
        if name.parse::<IpAddr>().is_ok() {
            names.ip(name);
        } else {
            names.dns(name);
        }
        let names = names.build(&draft.x509v3_context(None, None))?;
        draft.append_extension(names)?;
    } else {
        draft.append_extension(BasicConstraints::new().critical().ca().build()?)?;
        draft.append_extension(KeyUsage::new().critical().key_cert_sign().build()?)?;
    }
    draft.sign(issuer.map_or(&key, |issuer| &issuer.key), MessageDigest::sha256())?;
    Ok(Identity { certificate: draft.build(), key })
}
