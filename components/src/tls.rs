//! The `tls` key of whatever connects to a service.

use std::path::PathBuf;

use orientstream_spec::manifest::{Node, PathSetting, Place, Placed, Problems, Setting, Value, mismatch};
use orientstream_spec::settings;

use crate::input_file::input_file;
use crate::plan::Site;

settings! {
    /// The files of a TLS connection, in PEM.
    struct TlsKeys {
        /// The authorities that may sign the service's certificate.
        ca: Option<PathSetting>,
        /// The client's own certificate.
        certificate: Option<PathSetting>,
        /// Its private key.
        key: Option<PathSetting>,
        /// What the key is encrypted with. Only for Kafka's brokers.
        key_password: Option<Placed<String>>,
    }
}

#[derive(Clone, Debug)]
pub struct TlsSetting {
    /// `None` for `false`.
    keys: Option<TlsKeys>,
    pub place: Place,
}

impl Setting for TlsSetting {
    fn expects() -> String {
        format!("`true`, `false` or {}", TlsKeys::expects())
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let keys = match (&node.value, bool::read(node, key, &mut Problems::default())) {
            (Value::Map(_), _) => Some(TlsKeys::read(node, key, problems)?),
            (_, Some(on)) => {
                on.then_some(TlsKeys { ca: None, certificate: None, key: None, key_password: None })
            }
            _ => return mismatch(node, key, problems),
        };
        Some(Self { keys, place: node.place })
    }
}

#[derive(Clone, Default)]
pub struct Tls {
    /// `None` trusts the system's authorities.
    pub ca: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub key_password: Option<String>,
}

impl Tls {
    /// The inner `None` means that TLS was not asked for.
    pub fn plan(written: Option<TlsSetting>, site: &mut Site) -> Option<Option<Self>> {
        let Some(TlsSetting { keys: Some(keys), place }) = written else { return Some(None) };
        let [ca, certificate, key] = [keys.ca, keys.certificate, keys.key]
            .map(|path| path.map_or(Some(None), |path| input_file(&path, site).map(Some)));
        let identity = match (certificate?, key?) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) if keys.key_password.is_none() => None,
            _ => {
                return site.refuse(
                    place,
                    "has half of a client's identity",
                    "name both `certificate` and `key`",
                );
            }
        };
        Some(Some(Self { ca: ca?, identity, key_password: keys.key_password.map(|it| it.value) }))
    }

    /// Like [`Tls::plan`], for a client that cannot decrypt a key.
    pub fn plan_with_plain_key(written: Option<TlsSetting>, site: &mut Site) -> Option<Option<Self>> {
        match written.as_ref().and_then(|it| it.keys.as_ref()?.key_password.as_ref()) {
            Some(password) => site.refuse(
                password.place,
                "takes `key_password` only for Kafka's brokers",
                "name a key in PKCS #8 that is not encrypted",
            ),
            None => Self::plan(written, site),
        }
    }
}
