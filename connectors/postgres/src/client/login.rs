//! Starts a session: TLS, and then the password.

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;

use super::socket::Socket;
use super::url::{SslMode, Url};
use super::wire::{Fields, GiveUp, Wire};
use super::{Failure, Outcome, Purpose, Server, unsendable};

pub(super) fn log_in(server: &Server, purpose: Purpose, give_up: &GiveUp) -> Outcome<Wire> {
    let url = &server.url;
    let mut wire = Wire::new(Socket::connect(url)?, give_up.clone());
    if let Some(settings) = &server.tls {
        frontend::ssl_request(&mut wire.output);
        wire.flush()?;
        match wire.one_byte()? {
            b'S' => wire.socket = wire.socket.encrypted(settings.clone(), &url.host)?,
            b'N' if url.ssl_mode() == SslMode::Prefer => {}
            b'N' => {
                return Err(Failure::Unfit(
                    "the server has no TLS. Turn it on there or, on a network that you trust, add \
                     `?sslmode=disable` to the URL"
                        .into(),
                ));
            }
            b'E' => return Err(Failure::Passing("the server cannot take a connection".into())),
            _ => return Err(Failure::unexpected("no answer to the request for TLS")),
        }
    }
    let mut parameters = vec![
        ("user", &*url.user),
        ("database", &url.database),
        ("application_name", &url.application),
        ("client_encoding", "UTF8"),
    ];
    parameters.extend(url.options.as_deref().map(|options| ("options", options)));
    parameters.extend((purpose == Purpose::Replication).then_some(("replication", "database")));
    frontend::startup_message(parameters, &mut wire.output).map_err(unsendable)?;
    wire.flush()?;
    authenticate(&mut wire, url)?;
    while wire.receive()?.0 != b'Z' {}
    wire.deadline = None;
    Ok(wire)
}

/// What the server's `Authentication` messages ask for.
mod request {
    pub(super) const DONE: u32 = 0;
    pub(super) const CLEAR_PASSWORD: u32 = 3;
    pub(super) const MD5_PASSWORD: u32 = 5;
    pub(super) const SASL: u32 = 10;
    pub(super) const SASL_CONTINUE: u32 = 11;
    pub(super) const SASL_FINAL: u32 = 12;
}

fn authenticate(wire: &mut Wire, url: &Url) -> Outcome<()> {
    let password = || {
        url.password.as_deref().map(str::as_bytes).ok_or_else(|| {
            Failure::Unfit(format!(
                "the server asks for the password of {:?}; give it in `PGPASSWORD`, in the URL, or with \
                 `.password(..)`",
                url.user
            ))
        })
    };
    let mut scram: Option<ScramSha256> = None;
    loop {
        let (letter, body) = wire.receive()?;
        if letter != b'R' {
            return Err(Failure::unexpected("no answer to the login"));
        }
        let mut fields = Fields(body);
        let (request, data) = (fields.u32()?, fields.0.to_vec());
        let out = &mut wire.output;
        let answered = match (request, &mut scram) {
            (request::DONE, None) => return Ok(()),
            (request::CLEAR_PASSWORD, None) => frontend::password_message(password()?, out),
            (request::MD5_PASSWORD, None) => {
                let salt = Fields(&data).u32()?.to_be_bytes();
                frontend::password_message(
                    md5_hash(url.user.as_bytes(), password()?, salt).as_bytes(),
                    out,
                )
            }
            (request::SASL, None) => {
                let scram =
                    scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out)
            }
            (request::SASL_CONTINUE, Some(scram)) => scram
                .update(&data)
                .and_then(|()| frontend::sasl_response(scram.message(), out)),
            (request::SASL_FINAL, Some(_)) => {
                scram.take().map_or(Ok(()), |mut it| it.finish(&data))
            }
            _ => {
                return Err(Failure::Unfit(
                    "the server asks for a login other than by a password or a certificate".into(),
                ));
            }
        };
        answered.map_err(|why| Failure::Unfit(format!("cannot log in: {why}")))?;
        wire.flush()?;
    }
}
