//! What workers must agree on, as one number. The workers' state holds it, so it must not change with a release.

use std::io::Read;
use std::path::{Path, PathBuf};

use orientstream_spec::manifest::{Manifest, Node, Text, Value};
use xxhash_rust::xxh3::Xxh3;

/// A component's keys that cannot change a result.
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
        let mut entries =
            Vec::from_iter(component.node.entries().iter().filter(|it| !NEUTRAL_KEYS.contains(&&*it.key)));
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
