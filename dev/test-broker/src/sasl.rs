//! The broker's side of SCRAM (RFC 5802) and OAUTHBEARER (RFC 7628). The fake broker has only PLAIN.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::BufMut;
use krafka::error::ErrorCode;
use krafka::testing::ApiKey;
use openssl::base64::{decode_block, encode_block};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha::sha512;
use openssl::sign::Signer;

use crate::wire::{put_text, split_header, text};

const SALT: &[u8] = b"a pinch";
const ITERATIONS: usize = 4096;

/// Whether a token is good, given also its extensions as `name=value`.
type CheckToken = Box<dyn Fn(&str, &[&str]) -> bool + Send + Sync>;

/// How clients must authenticate.
pub enum Sasl {
    /// By SCRAM-SHA-512, with this user name and password.
    Scram(&'static str, &'static str),
    /// By OAUTHBEARER, with a token that this accepts. A refusal quotes the token.
    OAuth(CheckToken),
}

/// One connection's authentication.
pub(crate) struct Login {
    sasl: Arc<Sasl>,
    /// SCRAM's first two messages, once they have passed.
    exchanged: Option<String>,
    is_done: bool,
}

impl Login {
    pub(crate) fn new(sasl: Arc<Sasl>) -> Self {
        Self { sasl, exchanged: None, is_done: false }
    }

    /// The response to a SASL request. Fails at any other that comes before the client is known.
    pub(crate) fn answer(&mut self, api: ApiKey, request: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let (mut response, mut body) = split_header(request);
        match api {
            ApiKey::SaslHandshake => {
                let mechanism = match *self.sasl {
                    Sasl::Scram(..) => "SCRAM-SHA-512",
                    Sasl::OAuth(_) => "OAUTHBEARER",
                };
                let is_known = text(&mut body) == mechanism;
                response.put_i16(if is_known {
                    0
                } else {
                    ErrorCode::UnsupportedSaslMechanism.to_i16()
                });
                response.put_i32(1);
                put_text(&mut response, mechanism);
            }
            ApiKey::SaslAuthenticate => {
                let (code, why, reply) = match self.step(&String::from_utf8_lossy(&body[4..])) {
                    Ok(reply) => (0, String::new(), reply),
                    Err(why) => (ErrorCode::SaslAuthenticationFailed.to_i16(), why, String::new()),
                };
                response.put_i16(code);
                put_text(&mut response, &why);
                response.put_i32(reply.len() as i32);
                response.put_slice(reply.as_bytes());
                // The session does not expire.
                response.put_i64(0);
            }
            _ if api == ApiKey::ApiVersions || self.is_done => return Ok(None),
            _ => return Err(ErrorKind::PermissionDenied.into()),
        }
        Ok(Some(response))
    }

    /// The reply to one of the client's messages, or why the client is refused.
    fn step(&mut self, message: &str) -> Result<String, String> {
        match (&*self.sasl, &self.exchanged) {
            (Sasl::OAuth(is_good), _) => {
                let fields = Vec::from_iter(message.trim_end_matches('\x01').split('\x01'));
                let token = fields[1].trim_start_matches("auth=Bearer ");
                self.is_done = is_good(token, &fields[2..]);
                self.is_done
                    .then(String::new)
                    .ok_or(format!("{token} is not a valid token"))
            }
            (Sasl::Scram(user, _), None) => {
                let first = message.trim_start_matches("n,,");
                let nonce = first.strip_prefix(&format!("n={user},r=")).ok_or("no such user")?;
                let reply = format!("r={nonce}broker,s={},i={ITERATIONS}", encode_block(SALT));
                self.exchanged = Some(format!("{first},{reply}"));
                Ok(reply)
            }
            (Sasl::Scram(_, password), Some(exchanged)) => {
                let (last, proof) = message.split_once(",p=").ok_or("no proof")?;
                let signature = check_proof(password, &format!("{exchanged},{last}"), proof);
                self.is_done = signature.is_some();
                Ok(format!("v={}", encode_block(&signature.ok_or("invalid credentials")?)))
            }
        }
    }
}

/// The broker's signature of the `exchange`, if the client's `proof` shows that it has the password.
fn check_proof(password: &str, exchange: &str, proof: &str) -> Option<Vec<u8>> {
    let (digest, mut salted) = (MessageDigest::sha512(), [0; 64]);
    openssl::pkcs5::pbkdf2_hmac(password.as_bytes(), SALT, ITERATIONS, digest, &mut salted)
        .unwrap();
    let hmac = |key: &[u8], text: &str| {
        let key = PKey::hmac(key).unwrap();
        Signer::new(digest, &key)
            .unwrap()
            .sign_oneshot_to_vec(text.as_bytes())
            .unwrap()
    };
    let client_key = hmac(&salted, "Client Key");
    let signature = hmac(&sha512(&client_key), exchange);
    let expected = client_key
        .iter()
        .zip(signature)
        .map(|(key, signature)| key ^ signature);
    expected
        .eq(decode_block(proof).ok()?)
        .then(|| hmac(&hmac(&salted, "Server Key"), exchange))
}
