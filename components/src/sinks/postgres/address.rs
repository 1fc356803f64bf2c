//! Where the database is. No message quotes the URL, which may hold a password.

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use crate::tls::Tls;

/// The driver's others name files and sockets, which a manifest may do only with keys that the planner sees.
const PARAMETERS: [&str; 3] = ["sslmode", "application_name", "options"];

pub struct Address {
    pub options: PgConnectOptions,
    /// Such as "PostgreSQL at localhost:5432".
    pub name: String,
}

impl Address {
    /// Fails with a message that follows the sink's title, and a fix.
    pub fn parse(
        written: &str,
        password: Option<String>,
        tls: Option<Tls>,
    ) -> Result<Self, (String, &'static str)> {
        let malformed = || {
            let fix =
                "write `postgres://user@host:5432/database`, and a password with signs in it as `password`";
            ("has a `url` that cannot be used".to_owned(), fix)
        };
        // An `@` further on means that a sign in the password has ended the host early.
        let is_usable = |url: &Url| {
            matches!(url.scheme(), "postgres" | "postgresql")
                && url.host_str().is_some_and(|host| !host.is_empty() && !host.contains('%'))
                && !url[url::Position::BeforePath..].contains('@')
        };
        let url = Url::parse(written.trim()).ok().filter(is_usable).ok_or_else(malformed)?;
        if let Some((name, _)) = url.query_pairs().find(|(name, _)| !PARAMETERS.contains(&&**name)) {
            let fix = "it may have `sslmode`, `application_name` and `options`; name certificates in `tls`";
            return Err((format!("has the parameter `{name}` in its `url`"), fix));
        }
        let mut options =
            PgConnectOptions::from_url(&url).map_err(|_| malformed())?.disable_statement_logging();
        // The driver would otherwise send a password from this machine's environment or home folder.
        if password.is_some() || url.password().is_none() {
            options = options.password(&password.unwrap_or_default());
        }
        if options.get_application_name().is_none() {
            options = options.application_name("orientstream");
        }
        if let Some(Tls { ca, identity, .. }) = tls {
            if !matches!(options.get_ssl_mode(), PgSslMode::VerifyCa) {
                options = options.ssl_mode(PgSslMode::VerifyFull);
            }
            options = ca.into_iter().fold(options, PgConnectOptions::ssl_root_cert);
            if let Some((certificate, key)) = identity {
                options = options.ssl_client_cert(certificate).ssl_client_key(key);
            }
        }
        Ok(Self { name: format!("PostgreSQL at {}:{}", options.get_host(), options.get_port()), options })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_no_file_and_is_never_quoted() {
        let name = |url: &str| Address::parse(url, None, None).map(|address| address.name);
        assert_eq!(name("postgres://ada:hush@db:7/x?sslmode=require"), Ok("PostgreSQL at db:7".to_owned()));
        for url in [
            "postgres://ada:hush@db/x?sslkey=key.pem",
            "postgres://ada:hush@db/x?host=/run/postgresql",
            "postgres://ada:hush@%2Frun%2Fpostgresql/x",
            "postgres:///x",
            "postgres://hush:12/hush@db/x",
            "postgres://ada:12?hush@db/x",
            "mysql://ada:hush@db/x",
        ] {
            assert!(!name(url).unwrap_err().0.contains("hush"), "{url}");
        }
    }
}
