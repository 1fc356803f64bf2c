//! A schema registry's REST interface. An outage holds the caller up, and is never taken for an answer.

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orientstream_runtime::{Context, Failure};
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Request;
use ureq::tls::{ClientCert, PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};
use ureq::{Agent, Error};
use url::Url;

use super::RegistryAccess;
use crate::http::agent_config;
use crate::patience::{Patience, Setback};
use crate::tls::Tls;

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REPLY_BYTES: u64 = 4 << 20;
const MOST_REFERENCES: usize = 100;
const CONTENT_TYPE: &str = "application/vnd.schemaregistry.v1+json";

pub struct Registry {
    agent: Agent,
    url: Url,
    authorization: Option<String>,
    patience: Patience,
}

#[derive(Deserialize)]
struct Entry {
    schema: String,
    #[serde(rename = "schemaType")]
    kind: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize, PartialEq)]
struct Reference {
    subject: String,
    version: i64,
}

/// The registry's own refusal of a request.
struct Refusal {
    status: u16,
    message: String,
}

impl Registry {
    pub fn open(access: &RegistryAccess, context: &Context) -> Result<Self, Failure> {
        let config = agent_config(access.url.host_str().unwrap_or_default(), TIMEOUT);
        let basic = |(user, password): &(String, String)| {
            format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
        };
        let name = format!("the schema registry at {}", access.url.as_str().trim_end_matches('/'));
        Ok(Self {
            agent: config.tls_config(tls_config(&access.tls)?).build().into(),
            url: access.url.clone(),
            authorization: access.login.as_ref().map(basic),
            patience: Patience::new(name, context),
        })
    }

    /// The text of a schema and of all that it refers to, or why records of it cannot be read.
    pub fn schema(&self, id: u32) -> Result<Result<(String, Vec<String>), String>, Failure> {
        let name = &self.patience.service;
        let Some(Entry { schema, kind, references }) = self.entry(&["schemas", "ids", &id.to_string()])?
        else {
            return Ok(Err(format!("{name} has no schema {id}")));
        };
        if let Some(kind) = kind.filter(|kind| kind != "AVRO") {
            let fix = if kind == "JSON" { "; write `format: json`" } else { "" };
            return Ok(Err(format!("schema {id} is {kind} and not Avro{fix}")));
        }
        let mut referred = Vec::new();
        let trouble = self.gather(references, &mut referred, &mut Vec::new())?;
        Ok(trouble.map_or(Ok((schema, referred)), |trouble| Err(format!("schema {id} refers to {trouble}"))))
    }

    /// Adds the text of each schema after those that it needs, or says which cannot be had.
    fn gather(
        &self,
        references: Option<Vec<Reference>>,
        texts: &mut Vec<String>,
        met: &mut Vec<Reference>,
    ) -> Result<Option<String>, Failure> {
        for reference in references.into_iter().flatten() {
            if met.contains(&reference) {
                continue;
            }
            if met.len() == MOST_REFERENCES {
                return Ok(Some(format!("more than {MOST_REFERENCES} others")));
            }
            let (subject, version) = (&reference.subject, reference.version.to_string());
            let Some(entry) = self.entry(&["subjects", subject, "versions", &version])? else {
                return Ok(Some(format!("version {version} of `{subject}`, which the registry lacks")));
            };
            met.push(reference);
            if let Some(trouble) = self.gather(entry.references, texts, met)? {
                return Ok(Some(trouble));
            }
            texts.push(entry.schema);
        }
        Ok(None)
    }

    fn entry(&self, path: &[&str]) -> Result<Option<Entry>, Failure> {
        match self.ask(path, None)? {
            Ok(reply) => serde_json::from_value(reply).map(Some).map_err(|_| self.impostor("no schema")),
            Err(Refusal { status: 404, .. }) => Ok(None),
            Err(Refusal { message, .. }) => {
                Err(Failure::lasting(format!("{} does not give a schema: {message}", self.patience.service)))
            }
        }
    }

    /// The id of `schema` under `subject`. It is looked up first, since that needs no right to write.
    pub fn register(&self, subject: &str, schema: &str) -> Result<u32, Failure> {
        let body = json!({"schema": schema}).to_string();
        let reply = match self.ask(&["subjects", subject], Some(&body))? {
            Err(Refusal { status: 404, .. }) => self.ask(&["subjects", subject, "versions"], Some(&body))?,
            found => found,
        };
        let reply = reply.map_err(|Refusal { status, message }| {
            let fix = match status {
                409 => "make it compatible with the earlier versions, or choose another `subject`",
                _ => "check `schema` and `subject`",
            };
            let name = &self.patience.service;
            Failure::lasting(format!("{name} refuses the schema for subject `{subject}`: {message}; {fix}"))
        })?;
        reply["id"].as_u64().and_then(|id| id.try_into().ok()).ok_or_else(|| self.impostor("no schema's id"))
    }

    fn impostor(&self, answer: &str) -> Failure {
        Failure::lasting(format!("{} answers with {answer}; check `registry`", self.patience.service))
    }

    fn ask(&self, path: &[&str], body: Option<&str>) -> Result<Result<Value, Refusal>, Failure> {
        let (mut url, name) = (self.url.clone(), &self.patience.service);
        url.path_segments_mut().into_iter().for_each(|mut segments| _ = segments.pop_if_empty().extend(path));
        let lasting = |message: String| Setback::Final(Failure::lasting(message));
        self.patience.retry("does not answer", || {
            let (status, reply) = self.exchange(&url, body).map_err(|error| match error {
                Error::BodyExceedsLimit(_) => Setback::Final(self.impostor("more than 4MiB")),
                error if is_about_a_certificate(&error.to_string()) => lasting(format!(
                    "{name} and we do not trust each other's certificates: {error}; check `registry.tls`"
                )),
                error => Setback::Passing(error.to_string()),
            })?;
            let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
            match (status, reply["error_code"].as_u64(), reply["message"].as_str().unwrap_or_default()) {
                (200, ..) => Ok(Ok(reply)),
                (401, ..) => {
                    Err(lasting(format!("{name} does not accept the username or password; check `registry`")))
                }
                (403, ..) => {
                    Err(lasting(format!("{name} denies access to {}; ask its administrator", url.path())))
                }
                (408 | 429 | 500.., ..) => Err(Setback::Passing(format!("status {status}"))),
                // A registry's own codes have five digits, and a wrong path gets a plain 404.
                (409 | 422, _, message) | (_, Some(10_000..), message) => {
                    Ok(Err(Refusal { status, message: message.chars().take(1000).collect() }))
                }
                _ => Err(Setback::Final(self.impostor(&format!("status {status}")))),
            }
        })
    }

    fn exchange(&self, url: &Url, body: Option<&str>) -> Result<(u16, Vec<u8>), Error> {
        let mut request = Request::builder().uri(url.as_str());
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let mut response = match body {
            None => self.agent.run(request.body(())?)?,
            Some(body) => {
                self.agent.run(request.method("POST").header("content-type", CONTENT_TYPE).body(body)?)?
            }
        };
        Ok((
            response.status().as_u16(),
            response.body_mut().with_config().limit(MOST_REPLY_BYTES).read_to_vec()?,
        ))
    }
}

fn is_about_a_certificate(error: &str) -> bool {
    error.contains("certificate") || error.contains("unknown ca")
}

fn tls_config(tls: &Tls) -> Result<TlsConfig, Failure> {
    let unusable = |path: &Path, why: String| {
        Failure::lasting(format!("cannot use {} in `registry.tls`: {why}", path.display()))
    };
    let items = |path: &Path| -> Result<Vec<_>, Failure> {
        let text = std::fs::read(path).map_err(|error| unusable(path, error.to_string()))?;
        Ok(parse_pem(&text).map_while(Result::ok).collect())
    };
    let certificates = |path: &Path| {
        let certificate = |item| if let PemItem::Certificate(it) = item { Some(it) } else { None };
        let all: Vec<_> = items(path)?.into_iter().filter_map(certificate).collect();
        if all.is_empty() { Err(unusable(path, "it has no certificate in PEM".to_owned())) } else { Ok(all) }
    };
    let roots = tls.ca.as_deref().map(certificates).transpose()?;
    let mut config = TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
        .root_certs(roots.map_or(RootCerts::PlatformVerifier, |roots| RootCerts::new_with_certs(&roots)));
    if let Some((certificate, path)) = &tls.identity {
        let key = items(path)?
            .into_iter()
            .find_map(|item| if let PemItem::PrivateKey(it) = item { Some(it) } else { None });
        let key =
            key.ok_or_else(|| unusable(path, "it has no key in PEM that is not encrypted".to_owned()))?;
        config = config.client_cert(Some(ClientCert::new_with_certs(&certificates(certificate)?, key)));
    }
    Ok(config.build())
}
