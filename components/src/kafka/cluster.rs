//! Where a cluster is and how to log in to it. Every client is made from these settings.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use orientstream_runtime::Failure;
use orientstream_spec::manifest::{Key, Named, Node, Placed, Problems, Setting, Settings, mismatch};
use orientstream_spec::{choice_setting, settings};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;

use super::library::blank_config;
use super::{Topic, properties};
use crate::plan::Site;
use crate::tls::{Tls, TlsSetting};

/// Addresses with commas between them.
#[derive(Clone, Debug)]
pub struct Brokers(String);

impl Setting for Brokers {
    fn expects() -> String {
        "`host:port`, or several with commas or in a list".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let written = Vec::<String>::read(node, key, problems)?.join(",");
        // A mismatch would quote the password.
        if written.contains('@') {
            let fix = "write `host:port`, and the login as `sasl: {mechanism, username, password}`";
            problems.add(node.place, format!("`{key}` cannot hold a login"), fix);
            return None;
        }
        let is_address = |address: &str| {
            address.trim().rsplit_once(':').is_some_and(|(host, port)| {
                let in_host = |it: char| it.is_ascii_alphanumeric() || ".-_:[]%".contains(it);
                !host.is_empty()
                    && host.chars().all(in_host)
                    && port.parse::<u16>().is_ok_and(|port| port > 0)
            })
        };
        if written.split(',').all(is_address) { Some(Self(written)) } else { mismatch(node, key, problems) }
    }
}

#[derive(Clone, Copy, Debug)]
struct Mechanism(&'static str);

choice_setting!(Mechanism {
    "plain" => Mechanism("PLAIN"),
    "scram_sha_256" => Mechanism("SCRAM-SHA-256"),
    "scram_sha_512" => Mechanism("SCRAM-SHA-512"),
});

settings! {
    /// A login.
    struct Sasl {
        /// How the password is proved.
        mechanism: Mechanism,
        /// Who logs in.
        username: String,
        /// Their password.
        password: String,
    }
}

settings! {
    /// How a cluster is reached.
    struct ConnectionKeys {
        /// Encrypts the connection. `ca` is trusted in place of the system's authorities, and `certificate` and
        /// `key` identify the client.
        tls: Option<TlsSetting>,
        /// Logs in with the `mechanism` `plain`, `scram_sha_256` or `scram_sha_512`.
        sasl: Option<Placed<Sasl>>,
        /// Further settings of librdkafka, by its own names.
        properties: Option<Named<String>>,
    }
}

/// The client's names for the files, and ours.
const FILES: [(&str, &str); 3] = [
    ("ssl.ca.location", "`tls.ca`"),
    ("ssl.certificate.location", "`tls.certificate`"),
    ("ssl.key.location", "`tls.key`"),
];

/// It holds passwords, and so has no `Debug`.
#[derive(Clone)]
pub struct Cluster {
    brokers: Arc<str>,
    /// What the manifest says, under librdkafka's names.
    settings: Arc<BTreeMap<String, String>>,
}

impl fmt::Display for Cluster {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Kafka at {}", self.brokers)
    }
}

impl Cluster {
    /// The keys that [`Cluster::plan`] reads.
    pub fn keys() -> Vec<Key> {
        ConnectionKeys::keys()
    }

    pub fn plain(brokers: Brokers) -> Self {
        Self { brokers: brokers.0.into(), settings: Arc::default() }
    }

    pub fn plan(brokers: Brokers, site: &mut Site) -> Option<Self> {
        let keys = ConnectionKeys::read_keys(&site.component.node, &site.component.title(), site.problems)?;
        let (tls, settings) = (Tls::plan(keys.tls, site), properties::plan(keys.properties, site));
        let (tls, mut settings) = (tls?, settings?);
        let mut set = |name: &str, value: String| _ = settings.insert(name.to_owned(), value);
        let protocol = match (tls.is_some(), keys.sasl.is_some()) {
            (false, false) => "plaintext",
            (true, false) => "ssl",
            (false, true) => "sasl_plaintext",
            (true, true) => "sasl_ssl",
        };
        set("security.protocol", protocol.to_owned());
        let Tls { ca, identity, key_password } = tls.unwrap_or_default();
        let (certificate, key) = identity.unzip();
        for ((name, _), path) in FILES.into_iter().zip([ca, certificate, key]) {
            path.into_iter().for_each(|path| set(name, path.display().to_string()));
        }
        key_password.into_iter().for_each(|password| set("ssl.key.password", password));
        if let Some(Placed { value: Sasl { mechanism, username, password }, place }) = keys.sasl {
            if [&username, &password].iter().any(|it| it.is_empty() || it.contains('\0')) {
                return site.refuse(
                    place,
                    "cannot log in with this `sasl`",
                    "give it a `username` and a `password`",
                );
            }
            set("sasl.mechanisms", mechanism.0.to_owned());
            set("sasl.username", username);
            set("sasl.password", password);
        }
        let cluster = Self { brokers: brokers.0.into(), settings: Arc::new(settings) };
        site.uses_cluster(&cluster);
        Some(cluster)
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    pub fn topic(&self, name: &str) -> Topic {
        Topic { name: name.to_owned(), cluster: self.clone() }
    }

    /// Whether one client can serve both. Another spelling of an address is taken for a second cluster.
    pub fn shares_clients_with(&self, other: &Self) -> bool {
        let addresses = |cluster: &Self| -> BTreeSet<String> {
            cluster.brokers.split(',').map(|address| address.trim().to_ascii_lowercase()).collect()
        };
        addresses(self) == addresses(other) && self.settings == other.settings
    }

    /// The manifest's settings replace `own`. Those that a guarantee rests on were refused when it was planned.
    pub fn client_config(&self, own: &[(&str, &str)]) -> ClientConfig {
        let mut config = blank_config();
        config
            .set("bootstrap.servers", &*self.brokers)
            .set("client.id", "orientstream")
            .set("allow.auto.create.topics", "false")
            .set("topic.metadata.refresh.interval.ms", "5000")
            .set("reconnect.backoff.max.ms", "1000")
            .set("socket.keepalive.enable", "true")
            .set("socket.nagle.disable", "true")
            .set("enable.metrics.push", "false")
            // We report trouble ourselves, once. The client would log every attempt to reconnect.
            .set("log_level", "0")
            .set_log_level(RDKafkaLogLevel::Emerg);
        own.iter().for_each(|(name, value)| _ = config.set(*name, *value));
        self.settings.iter().for_each(|(name, value)| _ = config.set(name, value));
        config
    }

    pub fn no_client(&self, error: KafkaError) -> Failure {
        // The error's own text would repeat the setting's value.
        let why = match error {
            KafkaError::ClientConfig(_, why, ..) | KafkaError::ClientCreation(why) => why,
            other => other.to_string(),
        };
        let Some((theirs, ours)) = FILES.into_iter().find(|(name, _)| why.starts_with(name)) else {
            let message = format!("cannot make a client for {self}: {why}");
            let has_keys_of_its_own = self.settings.len() > 1;
            return if has_keys_of_its_own { Failure::lasting(message) } else { Failure::new(message) };
        };
        let fix = match theirs {
            "ssl.key.location" => {
                "it must be the PEM key of `tls.certificate`, and `key_password` must open it"
            }
            _ => "it must hold certificates in PEM",
        };
        let (path, why) = (&self.settings[theirs], why[theirs.len()..].trim_start_matches(" failed: "));
        Failure::lasting(format!("cannot use {path} as {ours}: {why}; {fix}"))
    }
}
