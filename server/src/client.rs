//! The API's client, for the command line and for a sidecar.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use ureq::http::{Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};
use ureq::{Agent, Proxy};

use crate::api::{PREFIX, Refusal};

const PATIENCE_TO_CONNECT: Duration = Duration::from_secs(5);
/// An upgrade stops one topology and starts another.
const PATIENCE: Duration = Duration::from_secs(300);
const LARGEST_REPLY_BYTES: u64 = 256 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Clone)]
pub struct Client {
    url: String,
    token: Option<String>,
    agent: Agent,
}

impl Client {
    /// `authority` is a PEM file of the certificates to trust, in place of the system's.
    pub fn new(url: &str, token: Option<String>, authority: Option<&Path>) -> Result<Self, String> {
        // As for `--listen`. A resolver would read the number as an address, and the token would go there.
        let url = match url.trim_start_matches(':').parse::<u16>() {
            Ok(port) => format!("http://127.0.0.1:{port}"),
            Err(_) if url.contains("://") => url.to_owned(),
            Err(_) => format!("http://{url}"),
        };
        let parsed = url.parse::<Uri>().ok().filter(|it| {
            matches!(it.scheme_str(), Some("http" | "https"))
                && it.query().is_none()
                && !url.contains(['@', '#'])
        });
        let parsed = parsed.ok_or("write the server as http://HOST:PORT or https://HOST:PORT")?;
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err("a token has only ASCII letters, digits and signs".into());
        }
        let roots = authority.map(read_certificates).transpose()?;
        Ok(Self { agent: agent(&parsed, roots, PATIENCE), url: url.trim_end_matches('/').to_owned(), token })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The path of a topology, with `rest` after it.
    pub fn topology(name: &str, rest: &str) -> String {
        format!("/topologies/{}{rest}", utf8_percent_encode(name, ESCAPED))
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T, Refusal> {
        let fields = json!(query).as_object().cloned().unwrap_or_default();
        let pairs = fields.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            format!("{name}={}", utf8_percent_encode(&text, ESCAPED))
        });
        self.send("GET", &format!("{path}?{}", Vec::from_iter(pairs).join("&")), None)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Refusal> {
        let body = serde_json::to_string(body).map_err(|error| Refusal::invalid(error.to_string()))?;
        self.send("POST", path, Some(body))
    }

    fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: Option<String>,
    ) -> Result<T, Refusal> {
        let Self { url, token, agent } = self;
        let mut request = Request::builder().method(method).uri(format!("{url}{PREFIX}{path}"));
        if let Some(token) = token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let exchange = || {
            let mut reply = match body {
                Some(body) => agent.run(request.header("content-type", "application/json").body(body)?),
                None => agent.run(request.body(())?),
            }?;
            Ok((reply.status(), reply.body_mut().with_config().limit(LARGEST_REPLY_BYTES).read_to_vec()?))
        };
        let (status, reply) = exchange().map_err(|error: ureq::Error| {
            Refusal::unavailable(format!("no answer from {url}: {error}{}", advice(url, &error)))
        })?;
        let strange = |_| {
            Refusal::unavailable(format!("{url} answered {status}, and not as an OrientStream server does"))
        };
        match status.is_success() {
            true => serde_json::from_slice(&reply).map_err(strange),
            false => Err(serde_json::from_slice(&reply).unwrap_or_else(strange)),
        }
    }
}

fn advice(url: &str, error: &ureq::Error) -> &'static str {
    match error {
        ureq::Error::Io(cause) if cause.kind() == ErrorKind::ConnectionRefused => {
            "; start `orientstream serve`, or give `--server`"
        }
        ureq::Error::Io(_) | ureq::Error::Protocol(_) if url.starts_with("http://") => {
            "; if it serves TLS, write https://"
        }
        _ if error.to_string().contains("certificate") => "; `--ca FILE` trusts a private certificate",
        _ => "",
    }
}

fn read_certificates(file: &Path) -> Result<RootCerts, String> {
    let pem = std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let certificates = Vec::from_iter(parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    }));
    match certificates.is_empty() {
        true => Err(format!("{} has no certificate in PEM form", file.display())),
        false => Ok(RootCerts::new_with_certs(&certificates)),
    }
}

pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.parse::<IpAddr>()
        .map_or(host.eq_ignore_ascii_case("localhost"), |it| it.to_canonical().is_loopback())
}

/// It follows no redirect, which could carry a token elsewhere.
pub fn agent(url: &Uri, roots: Option<RootCerts>, patience: Duration) -> Agent {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls);
    Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(Proxy::try_from_env().filter(|_| !url.host().is_some_and(is_loopback)))
        .tls_config(tls.root_certs(roots.unwrap_or(RootCerts::PlatformVerifier)).build())
        .timeout_connect(Some(PATIENCE_TO_CONNECT))
        .timeout_global(Some(patience))
        .max_idle_connections(crate::server::MOST_TOPOLOGIES)
        .max_idle_connections_per_host(crate::server::MOST_TOPOLOGIES)
        .user_agent(concat!("orientstream/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}
