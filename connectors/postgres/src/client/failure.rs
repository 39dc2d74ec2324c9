//! Why something could not be done in the database, and whether trying again may help.

use std::fmt::Display;
use std::io;

use streamdsl_runtime::{Error, ErrorKind};

/// The outcome of talking to the server.
pub(crate) type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// A new connection may do better, as after a restart of the server or a deadlock.
    Passing(String),
    /// The server has refused, and would again.
    Refused(Refusal),
    /// The database is not as the job needs it. The text names the remedy.
    Unfit(String),
    /// The job has gone, or is stopping and can wait no longer.
    GivenUp,
}

/// An error that the server has sent.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    /// Its SQLSTATE.
    pub(crate) code: String,
    pub(crate) message: String,
}

impl Failure {
    /// Reads an `ErrorResponse`, in which each field is a letter and a text that ends in a NUL.
    pub(super) fn from_server(body: &[u8]) -> Self {
        let field = |letter: u8| {
            let text = body
                .split(|&byte| byte == 0)
                .find_map(|field| field.strip_prefix(&[letter]));
            text.map(String::from_utf8_lossy)
        };
        let code = field(b'C').unwrap_or_default().into_owned();
        let sentences = Vec::from_iter([b'M', b'D', b'H'].into_iter().filter_map(field));
        let message =
            Vec::from_iter(sentences.iter().map(|it| it.trim_end_matches('.'))).join(". ");
        if is_passing(&code) {
            Self::Passing(message)
        } else {
            Self::Refused(Refusal { code, message })
        }
    }

    pub(crate) fn unexpected(what: impl Display) -> Self {
        Self::Unfit(format!("the server does not speak Postgres's protocol: it has sent {what}"))
    }

    /// Adds a remedy, if the server has refused with this SQLSTATE.
    pub(crate) fn if_code(self, code: &str, remedy: impl FnOnce() -> String) -> Self {
        match self {
            Self::Refused(refusal) if refusal.code == code => {
                Self::Unfit(format!("{}. {}", refusal.message, remedy()))
            }
            other => other,
        }
    }

    /// The error that stops the job. `subject` names the source or the sink.
    pub(crate) fn into_error(self, subject: impl Display) -> Error {
        let (kind, why) = match self {
            Self::Passing(why) => (ErrorKind::Io, why),
            Self::Refused(refusal) => (ErrorKind::Io, refusal.message),
            Self::Unfit(why) => (ErrorKind::Invalid, why),
            Self::GivenUp => (ErrorKind::Stopped, "stopped while it waited for the server".into()),
        };
        Error::new(kind, format!("{subject}: {why}"))
    }
}

impl Refusal {
    /// Whether a row's key was taken, in a primary key that has the usual name.
    pub(crate) fn is_about_primary_key(&self) -> bool {
        self.code == "23505" && self.message.contains("_pkey")
    }
}

/// The SQLSTATE of a missing right.
pub(crate) const NOT_PERMITTED: &str = "42501";

fn is_passing(code: &str) -> bool {
    match code {
        // A broken protocol, a limit of the configuration, and a database that has been dropped.
        "08P01" | "53400" | "57P04" => false,
        // A server that has become a standby, an idle transaction that was ended, a conflict, a deadlock, a slot
        // that is in use, and a lock that was not had in time.
        "25006" | "25P03" | "40001" | "40P01" | "55006" | "55P03" => true,
        // The connection, the server's resources, and its operator.
        _ => ["08", "53", "57"].iter().any(|class| code.starts_with(class)),
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Unfit(format!(
                "{error}. Give the certificate of the server's authority with `sslrootcert=FILE` in the \
                 URL, and the host as the server's certificate names it"
            )),
            Some(rustls::Error::AlertReceived(_)) => {
                Self::Unfit(format!("TLS has failed: {error}"))
            }
            _ => Self::Passing(error.to_string()),
        }
    }
}
