//! Passwords and TLS.

use std::fs;
use std::process::Command;

use streamdsl::io::postgres::Postgres;
use streamdsl::prelude::*;
use tempfile::TempDir;

use crate::support::*;

const PASSWORD: &str = "s3cr/t@:?%";
const ESCAPED: &str = "s3cr%2Ft@:%3F%25";

fn outcome(db: &Postgres) -> Result<(), String> {
    run_anew(mirror::<Note>(db, "notes", db.table("copy").replace_rows()))
}

/// Replaces who may log in how, apart from the superuser.
fn admit(server: &Server, rules: &str) {
    fs::write(
        server.data().join("pg_hba.conf"),
        format!("host all postgres 127.0.0.1/32 trust\n{rules}\n"),
    )
    .unwrap();
    server.configure(&[]);
}

#[test]
fn each_kind_of_password_works_and_none_is_ever_shown() {
    let role = |name| format!("CREATE ROLE {name} SUPERUSER LOGIN PASSWORD '{PASSWORD}';");
    let server = notes(&format!(
        "{} {} SET password_encryption = md5; {}",
        role("scram"),
        role("clear"),
        role("md5")
    ));
    admit(
        &server,
        "host all clear 127.0.0.1/32 password\nhost all all 127.0.0.1/32 md5\nlocal all postgres trust",
    );
    let url = |login: &str| format!("postgresql://{login}@localhost:{}/postgres", server.port);
    for user in ["scram", "md5", "clear"] {
        assert_eq!(outcome(&postgres(url(&format!("{user}:{ESCAPED}")))), Ok(()));
    }
    assert_eq!(outcome(&postgres(url("scram")).password(PASSWORD)), Ok(()));
    let socket = format!("postgres://postgres@:{}?host={}", server.port, server.data().display());
    assert_eq!(outcome(&postgres(socket)), Ok(()));

    for (login, fault) in [
        ("scram:s3cr", "password authentication failed"),
        ("scram:s3cr/t", "%2F"),
        ("scram:s3cr?t", "%3F"),
        ("scram:12?s3cr", "%3F"),
    ] {
        let message = outcome(&postgres(url(login))).unwrap_err();
        assert!(message.contains(fault) && !message.contains("s3cr"), "{message}");
    }

    let (state, db) = (TempDir::new().unwrap(), postgres(url(&format!("scram:{ESCAPED}"))));
    let job = || mirror::<Note>(&db, "notes", db.table("copy"));
    let mut shown = format!("{} {db:?} {:?}", job().explain().unwrap(), db.table("copy"));
    catch_up(job(), &state);
    for file in fs::read_dir(&state).unwrap() {
        shown += &String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap_or_default());
    }
    assert!(shown.contains("streamdsl_") && !shown.contains("s3cr"));
}

#[test]
fn tls_is_used_and_checked_as_the_url_says() {
    let server = notes("CREATE ROLE app SUPERUSER LOGIN; CREATE ROLE known SUPERUSER LOGIN");
    let url = |user: &str, host: &str, query: &str| {
        let query = query.replace("DATA", &server.data().to_string_lossy());
        postgres(format!("postgres://{user}@{host}:{}/postgres?{query}", server.port))
    };
    // This spelling of the loopback address is not recognized as such, so it has the default of other hosts.
    let remote = "127.1";
    assert_says(&outcome(&url("app", remote, "")).unwrap_err(), &["has no TLS", "sslmode=disable"]);
    assert_eq!(outcome(&url("app", remote, "sslmode=disable")), Ok(()));

    let script = "set -e
        make() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=$name -keyout $name.key -out $name.crt \"$@\"; }
        leaf='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
        make ca; make other; make known $leaf; make server $leaf -addext subjectAltName=DNS:localhost
        chown --reference=. *.key *.crt";
    let made = Command::new("sh")
        .args(["-c", script])
        .current_dir(server.data())
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    server.run("ALTER SYSTEM SET ssl = on");
    server.run("ALTER SYSTEM SET ssl_ca_file = 'ca.crt'");
    admit(&server, "hostssl all app 127.0.0.1/32 trust\nhostssl all known 127.0.0.1/32 cert");
    server.run("INSERT INTO notes SELECT i, 0, repeat('x', 400000) FROM generate_series(1, 3) i");

    for (user, host, query) in [
        ("app", "localhost", ""),
        ("app", "127.0.0.1", "sslmode=require"),
        ("app", "127.0.0.1", "sslmode=verify-ca&sslrootcert=DATA/ca.crt"),
        ("app", "localhost", "sslrootcert=DATA/ca.crt"),
        ("app", "localhost", "sslrootcert=DATA/server.crt"),
        ("known", "localhost", "sslcert=DATA/known.crt&sslkey=DATA/known.key"),
    ] {
        assert_eq!(outcome(&url(user, host, query)), Ok(()), "{query}");
    }
    assert_eq!(differences(&server, "notes", "copy"), "0");
    for (user, host, query, fault) in [
        ("app", "localhost", "sslmode=disable", "no encryption"),
        ("app", "localhost", "sslmode=verify-full", "UnknownIssuer"),
        ("app", "localhost", "sslmode=require&sslrootcert=DATA/other.crt", "UnknownIssuer"),
        ("app", "127.0.0.1", "sslrootcert=DATA/ca.crt", "not valid for name"),
        ("app", "localhost", "sslrootcert=DATA/none.crt", "none.crt"),
        ("known", "localhost", "", "client certificate"),
    ] {
        assert_says(&outcome(&url(user, host, query)).unwrap_err(), &[fault]);
    }
}
