//! The `registry` key.

use orientstream_spec::manifest::{Node, Place, Placed, Problems, Setting, Value};
use orientstream_spec::settings;
use url::Url;

use crate::plan::Site;
use crate::tls::{Tls, TlsSetting};

settings! {
    /// A schema registry.
    struct RegistryKeys {
        /// Its address.
        url: String,
        /// For HTTP's basic authentication.
        username: Option<String>,
        /// Goes with `username`.
        password: Option<String>,
        /// For an `https` address.
        tls: Option<TlsSetting>,
    }
}

#[derive(Clone, Debug)]
pub struct RegistrySetting(RegistryKeys);

impl Setting for RegistrySetting {
    fn expects() -> String {
        format!("a URL, or {}", RegistryKeys::expects())
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        Some(Self(match &node.value {
            Value::Text(url) => {
                RegistryKeys { url: url.text.clone(), username: None, password: None, tls: None }
            }
            _ => RegistryKeys::read(node, key, problems)?,
        }))
    }
}

/// Where a registry is, and how to log in to it.
#[derive(Clone)]
pub struct RegistryAccess {
    /// It has no credentials in it.
    pub url: Url,
    pub login: Option<(String, String)>,
    pub tls: Tls,
}

impl RegistrySetting {
    /// The inner `None` is for a component whose `format`, which stands at `format_place`, is not Avro.
    pub fn plan(
        written: Option<Placed<Self>>,
        is_avro: bool,
        format_place: Place,
        site: &mut Site,
    ) -> Option<Option<RegistryAccess>> {
        let (keys, place) = match (written, is_avro) {
            (Some(Placed { value, place }), true) => (value.0, place),
            (None, false) => return Some(None),
            (Some(written), false) => {
                return site.refuse(
                    written.place,
                    "has a `registry`, which only Avro uses",
                    "write `format: avro`",
                );
            }
            // What is written but wrong has been reported already.
            (None, true) if site.component.node.get("registry").is_some() => return None,
            (None, true) => {
                return site.refuse(
                    format_place,
                    "needs a schema registry for Avro",
                    "add `registry:` with its URL",
                );
            }
        };
        let tls = Tls::plan_with_plain_key(keys.tls, site)?;
        let is_usable = |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none();
        let (message, fix) = match Url::parse(keys.url.trim()).ok().filter(is_usable) {
            None => ("has a `registry` that is no HTTP address", "write one such as `http://registry:8081`"),
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                ("has credentials in its registry's address", "write `registry: {url, username, password}`")
            }
            Some(url) if tls.is_some() && url.scheme() != "https" => {
                ("has `tls` for a registry that is not `https`", "correct the address")
            }
            Some(_) if keys.username.is_some() != keys.password.is_some() => {
                ("has half of a login for its registry", "write both `username` and `password`")
            }
            Some(url) => {
                let (login, tls) = (keys.username.zip(keys.password), tls.unwrap_or_default());
                return Some(Some(RegistryAccess { url, login, tls }));
            }
        };
        site.refuse(place, message, fix)
    }
}
