//! Which of librdkafka's settings a manifest may pass on. None may break a guarantee, and none may name a
//! file or a program, since the planner must know of every file that a topology uses.

use std::collections::BTreeMap;

use orientstream_spec::manifest::{Named, Placed};
use rdkafka::error::KafkaError;

use super::library::blank_config;
use crate::plan::Site;

const LEAVE_OUT: &str = "leave it out";

/// Names, in which `*` at either end stands for anything; why they are refused; and what to do.
const REFUSED: &[(&[&str], &str, &str)] = &[
    (&["bootstrap.servers", "metadata.broker.list"], "has a key of its own", "write `brokers`"),
    (&["security.protocol"], "follows from other keys", "write `tls`, `sasl` or both"),
    (
        &["sasl.kerberos.*", "sasl.oauthbearer.*"],
        "is for a login that is not supported",
        "log in with `sasl: {mechanism, username, password}`, or with a certificate in `tls`",
    ),
    (&["sasl.*"], "has a key of its own", "write `sasl: {mechanism, username, password}`"),
    (
        &["ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.key.password"],
        "has a key of its own",
        "write `tls: {ca, certificate, key, key_password}`",
    ),
    (&["ssl.keystore.*"], "names a file", "convert the store to PEM, and write `tls: {certificate, key}`"),
    (&["*.location", "*.path", "*.paths", "*.file", "*.stores"], "names a file or a library", LEAVE_OUT),
    (
        &["plugin.*", "ssl.providers", "ssl.engine.*", "*.cmd", "internal.*", "test.*", "ut_*"],
        "would load or run other code",
        LEAVE_OUT,
    ),
    (&["group.*"], "belongs to the spout", "write `group`"),
    (&["auto.offset.reset"], "could skip records unseen", "write `start`"),
    (
        &["enable.auto.*", "auto.commit.*", "offset.store.*", "enable.partition.eof"],
        "could move offsets past records that are not done",
        LEAVE_OUT,
    ),
    // Old versions of the protocol know no transactions.
    (
        &["isolation.level", "api.version.request", "broker.version.fallback"],
        "could read aborted records",
        LEAVE_OUT,
    ),
    (
        &[
            "acks",
            "request.required.acks",
            "enable.idempotence",
            "retries",
            "message.send.max.retries",
            "message.timeout.ms",
            "delivery.timeout.ms",
            "delivery.report.only.error",
            "queuing.strategy",
            "transactional.id",
        ],
        "could lose, repeat or reorder records",
        LEAVE_OUT,
    ),
    (
        &["allow.auto.create.topics"],
        "could make a marker topic that forgets commits",
        "create the topics first",
    ),
    (&["message.max.bytes"], "is taken from the topic", "change the topic's `max.message.bytes`"),
    (
        &["queued.*", "queue.buffering.max.kbytes"],
        "follows from the memory limit",
        "leave it out, or write `prefetch` on a spout",
    ),
    (
        &["debug", "log_level", "log.*", "statistics.*", "enabled_events"],
        "queues what nothing reads",
        LEAVE_OUT,
    ),
];

/// The client applies settings in no fixed order, so each has one name here: the one that our defaults use.
fn usual_name(written: &str) -> &str {
    // Any setting of a topic may have this prefix.
    match written.strip_prefix("topic.").filter(|rest| !rest.starts_with("metadata.") && *rest != "blacklist")
    {
        Some(name) => name,
        None if written == "queue.buffering.max.ms" => "linger.ms",
        None => written,
    }
}

/// Why a setting is refused, and what to do.
fn objection(name: &str, value: &str) -> Option<(String, &'static str)> {
    let fits = |pattern: &&str| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => name.ends_with(end),
        (_, Some(start)) => name.starts_with(start),
        _ => name == *pattern,
    };
    if let Some((_, why, fix)) = REFUSED.iter().find(|(names, ..)| names.iter().any(fits)) {
        return Some((format!("it {why}"), fix));
    }
    if name == "partitioner" && value.trim().eq_ignore_ascii_case("random") {
        return Some(("it would scatter each key's records".to_owned(), "choose one that hashes the key"));
    }
    if name.starts_with("topic.") && usual_name(name) != name {
        return Some(("it has its prefix twice".to_owned(), "write it without `topic.`"));
    }
    let why = match blank_config().set(name, value).create_native_config().err()? {
        KafkaError::ClientConfig(_, why, ..) => why,
        other => other.to_string(),
    };
    Some((why, "librdkafka's CONFIGURATION.md lists its settings and their values"))
}

pub fn plan(written: Option<Named<String>>, site: &mut Site) -> Option<BTreeMap<String, String>> {
    let check = |(written, value): (Placed<String>, String)| {
        let name = usual_name(&written.value);
        match objection(name, &value) {
            Some((why, fix)) => {
                site.refuse(written.place, &format!("cannot set `{}`: {why}", written.value), fix)
            }
            None => Some((name.to_owned(), value)),
        }
    };
    written.into_iter().flat_map(|named| named.0).map(check).collect::<Vec<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(name: &str, value: &str) -> bool {
        objection(usual_name(name), value).is_some()
    }

    #[test]
    fn no_spelling_gets_a_refused_setting_through() {
        for name in ["acks", "topic.acks", "topic.topic.acks", "topic.request.required.acks", "ACKS", " acks"]
        {
            assert!(is_refused(name, "0"), "{name}");
        }
        assert!(is_refused("topic.partitioner", "random") && !is_refused("partitioner", "fnv1a"));
    }

    #[test]
    fn what_names_a_file_or_a_program_is_refused() {
        let names = "ssl.crl.location https.ca.location ssl.engine.location ssl.engine.id ssl.providers \
                     ssl.keystore.location plugin.library.paths sasl.kerberos.kinit.cmd sasl.kerberos.keytab \
                     sasl.oauthbearer.assertion.file offset.store.path test.mock.num.brokers";
        for name in names.split(' ') {
            assert!(objection(name, "1").is_some_and(|(why, _)| why.starts_with("it ")), "{name}");
        }
    }

    #[test]
    fn an_old_protocol_and_other_logins_are_refused_for_what_they_are() {
        let why = |name, value| objection(name, value).unwrap().0;
        assert!(why("api.version.request", "false").contains("aborted"));
        assert!(why("broker.version.fallback", "0.9.0").contains("aborted"));
        assert!(why("sasl.oauthbearer.method", "oidc").contains("not supported"));
    }

    #[test]
    fn the_client_judges_the_rest() {
        assert!(
            !is_refused("compression.type", "zstd")
                && !is_refused("topic.metadata.refresh.interval.ms", "900")
        );
        assert!(is_refused("compression.type", "rar") && is_refused("compresion.type", "zstd"));
    }
}
