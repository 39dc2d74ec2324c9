//! Reads a connection URL, in libpq's form. No message quotes it, since any part of a mistyped one may be of the
//! password.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

const FORM: &str = "write it as postgres://user:password@host:port/database, with %2F for a `/`, %3F for a \
                    `?` and %25 for a `%` in the password";

/// Where a database is, and how to log in.
#[derive(Clone)]
pub(crate) struct Url {
    /// A name, an address, or the folder of a Unix socket.
    pub(super) host: String,
    pub(super) port: u16,
    pub(crate) database: String,
    pub(super) user: String,
    pub(crate) password: Option<String>,
    pub(super) application: String,
    /// Settings for the session, as `-c name=value`.
    pub(super) options: Option<String>,
    pub(super) ssl_mode: Option<SslMode>,
    pub(super) root_certificates: Option<PathBuf>,
    pub(super) client_certificate: Option<PathBuf>,
    pub(super) client_key: Option<PathBuf>,
}

/// libpq's `sslmode`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Url {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        Self::parse_parts(text.trim()).map_err(|why| format!("the database's URL {why}"))
    }

    fn parse_parts(text: &str) -> Result<Self, String> {
        let rest = (text
            .strip_prefix("postgres://")
            .or(text.strip_prefix("postgresql://")))
        .ok_or_else(|| format!("does not start with postgres://; {FORM}"))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        if database.contains('@') {
            return Err(format!("has an `@` after a `/`; {FORM}"));
        }
        let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login
            .split_once(':')
            .map_or((login, None), |(user, password)| (user, Some(password)));
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => (host, port),
            _ => (address, "5432"),
        };
        let mut url = Self {
            host: decode(host.trim_start_matches('[').trim_end_matches(']'))?,
            port: parse_port(port)?,
            database: decode(database)?,
            user: decode(user)?,
            password: password.map(decode).transpose()?,
            application: "streamdsl".into(),
            options: None,
            ssl_mode: None,
            root_certificates: None,
            client_certificate: None,
            client_key: None,
        };
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            url.set(name, decode(value)?)?;
        }
        url.fill_in()
    }

    fn set(&mut self, name: &str, value: String) -> Result<(), String> {
        match name {
            "host" => self.host = value,
            "port" => self.port = parse_port(&value)?,
            "dbname" => self.database = value,
            "user" => self.user = value,
            "password" => self.password = Some(value),
            "application_name" => self.application = value,
            "options" => self.options = Some(value),
            "sslmode" => self.ssl_mode = Some(SslMode::parse(&value)?),
            "sslrootcert" if value == "system" => self.ssl_mode = Some(SslMode::VerifyFull),
            "sslrootcert" => self.root_certificates = Some(value.into()),
            "sslcert" => self.client_certificate = Some(value.into()),
            "sslkey" => self.client_key = Some(value.into()),
            "channel_binding" if value == "require" => {
                return Err(
                    "asks for `channel_binding`, which streamdsl lacks; remove it, and have \
                            the server's certificate checked, with `sslmode=verify-full`"
                        .into(),
                );
            }
            "channel_binding" | "connect_timeout" => {}
            _ => {
                return Err(format!(
                    "has a parameter other than host, port, dbname, user, password, application_name, \
                     options, sslmode, sslrootcert, sslcert and sslkey; {FORM}"
                ));
            }
        }
        Ok(())
    }

    /// Gives the parts that were left out their defaults.
    fn fill_in(mut self) -> Result<Self, String> {
        if self.host.contains(',') {
            return Err("has several hosts; give the one that takes writes".into());
        }
        if self.host.is_empty() {
            self.host = "localhost".into();
        }
        if self.user.is_empty() {
            let user = std::env::var("PGUSER").or_else(|_| std::env::var("USER"));
            self.user = user.map_err(|_| format!("names no user; {FORM}"))?;
        }
        if self.database.is_empty() {
            self.database.clone_from(&self.user);
        }
        self.password = self.password.or_else(|| std::env::var("PGPASSWORD").ok());
        Ok(self)
    }

    pub(super) fn is_unix_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    /// By default, rows and passwords leave the machine only for a server that has shown who it is.
    pub(super) fn ssl_mode(&self) -> SslMode {
        let is_loopback = self.host == "localhost"
            || self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        match self.ssl_mode {
            _ if self.is_unix_socket() => SslMode::Disable,
            Some(mode) => mode,
            None if is_loopback && self.root_certificates.is_none() => SslMode::Prefer,
            None => SslMode::VerifyFull,
        }
    }
}

impl SslMode {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(match text {
            "disable" => Self::Disable,
            "allow" | "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => {
                return Err(
                    "has an `sslmode` other than disable, prefer, require, verify-ca and verify-full"
                        .into(),
                );
            }
        })
    }
}

/// The address and the database.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, database, .. } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}/{database}")
        } else {
            write!(f, "{host}:{port}/{database}")
        }
    }
}

fn parse_port(text: &str) -> Result<u16, String> {
    text.parse()
        .map_err(|_| format!("has a port that is not a number; {FORM}"))
}

fn decode(part: &str) -> Result<String, String> {
    let decoded = percent_decode_str(part).decode_utf8();
    decoded
        .map(Into::into)
        .map_err(|_| format!("has an escape that is not UTF-8; {FORM}"))
}
