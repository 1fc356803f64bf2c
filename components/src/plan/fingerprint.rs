//! What workers must agree on, as one number. The workers' state holds it, so it must not change with a release.

use std::io::Read;
use std::path::{Path, PathBuf};

use orientstream_spec::manifest::{Manifest, Node, Text, Value};
use xxhash_rust::xxh3::Xxh3;

use crate::registry::is_users;

/// A built-in component's keys that cannot change a result.
const NEUTRAL_KEYS: [&str; 8] =
    ["brokers", "tls", "sasl", "properties", "prefetch", "parallelism", "max_rate", "check_format"];
/// Those whose values from the environment are logins, which may be renewed.
const KEYS_WITH_LOGINS: [&str; 4] = ["url", "headers", "registry", "env"];

/// `crossings` spells out what goes through the repartition topics.
pub fn fingerprint(manifest: &Manifest, (folder, files): (&Path, &[PathBuf]), crossings: &str) -> String {
    let (mut hash, policy) = (Xxh3::new(), &manifest.policy);
    let guarantee = policy.guarantee.as_ref().map_or(-1, |written| written.value as i32);
    add(&mut hash, &format!("{} {} {guarantee} {crossings}", manifest.name, policy.key_groups()));
    for component in &manifest.components {
        add(&mut hash, &component.id.value);
        let neutral = if is_users(component) { &["parallelism"][..] } else { &NEUTRAL_KEYS };
        let mut entries =
            Vec::from_iter(component.node.entries().iter().filter(|it| !neutral.contains(&&*it.key)));
        entries.sort_by_key(|entry| &entry.key);
        for entry in entries {
            add(&mut hash, &entry.key);
            add_node(&mut hash, &entry.node, KEYS_WITH_LOGINS.contains(&&*entry.key));
        }
    }
    let mut buffer = vec![0; 1 << 16];
    let commands = manifest.components.iter().filter_map(|component| component.node.get("command"));
    let words = commands.flat_map(|it| {
        if let Value::List(words) = &it.value { &words[..] } else { std::slice::from_ref(it) }
    });
    // An interpreter may differ between machines, but not the script beside the manifest.
    let scripts =
        words.filter_map(Node::as_str).filter(|it| Path::new(it).is_relative()).map(|it| folder.join(it));
    let files = files.iter().cloned().chain(scripts).filter(|path| path.is_file());
    // One that cannot be read is reported by its component.
    for mut file in files.filter_map(|path| std::fs::File::open(path).ok()) {
        while let Ok(length @ 1..) = file.read(&mut buffer) {
            hash.update(&buffer[..length]);
        }
    }
    format!("{:016x}", hash.digest())
}

fn add(hash: &mut Xxh3, text: &str) {
    hash.update(text.as_bytes());
    hash.update(&[0xFF]);
}

fn add_node(hash: &mut Xxh3, node: &Node, masks: bool) {
    match &node.value {
        Value::Null => {}
        Value::Text(Text { text, masked, .. }) => {
            add(hash, masked.as_ref().filter(|_| masks).unwrap_or(text))
        }
        Value::List(items) => items.iter().for_each(|item| add_node(hash, item, masks)),
        Value::Map(entries) => entries.iter().for_each(|entry| {
            add(hash, &entry.key);
            add_node(hash, &entry.node, masks);
        }),
    }
    hash.update(&[0xFE]);
}

#[cfg(test)]
mod tests {
    use orientstream_runtime::Shard;

    use crate::{Options, OwnTopics, Sharing, load_bytes};

    fn of(policy: &str, brokers: &str) -> String {
        let manifest = format!(
            "version: 1\nname: counts\n{policy}
spouts: {{in: {{type: kafka, brokers: '{brokers}', topic: a, format: json, fields: {{k: string}}}}}}
bolts: {{counts: {{type: aggregate, from: in, group_by: [k], compute: {{n: count(*)}}}}}}
sinks: {{out: {{type: kafka, from: counts, brokers: '{brokers}', topic: b}}}}"
        );
        let sharing = Some(Sharing::new(Shard { number: 0, of: 1 }, OwnTopics::default()));
        let options = Options { sharing, check_only: true, ..Options::default() };
        load_bytes(manifest.as_bytes(), "m.yaml".as_ref(), &options).unwrap().shared.unwrap().fingerprint
    }

    #[test]
    fn it_is_what_workers_have_stored() {
        assert_eq!([of("", "127.0.0.1:1"), of("", "127.0.0.1:2")], ["7c90e334c0f07da2"; 2]);
        assert_eq!(of("guarantee: exactly_once", "127.0.0.1:1"), "828d4ac7fb1fe49a");
    }
}
