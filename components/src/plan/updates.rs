//! What a stage that folds in an updating stream depends on. It has seen rows that may later be taken back, so
//! its state is right only while they are taken back as they were made.

use std::collections::BTreeSet;

use orientstream_runtime::hash_key;
use orientstream_spec::manifest::{Component, Node, Text, Value};

use super::graph::Graph;

/// Keys that cannot change which rows a component emits in the end.
const NEUTRAL_KEYS: [&str; 3] = ["parallelism", "grouping", "tick"];

#[derive(Clone, Default)]
pub struct Updates {
    /// The nearest stages with state whose updates reach it.
    pub sources: Vec<usize>,
    /// The components that those pass through, the sources' own included.
    through: BTreeSet<String>,
}

impl Graph {
    /// For each stage.
    pub(super) fn updates(&self) -> Vec<Updates> {
        let mut all: Vec<Updates> = Vec::new();
        for planned in &self.stages {
            let mut updates = Updates::default();
            for stream in planned.stage.feeds.iter().map(|feed| &feed.stream) {
                let (source, upstream) = (&self.stages[stream.stage], &all[stream.stage]);
                match source.stage.stateful {
                    true if stream.shape.key.is_some() => updates.sources.push(stream.stage),
                    false if !upstream.sources.is_empty() => {
                        updates.sources.extend(&upstream.sources);
                        updates.through.extend(upstream.through.iter().cloned());
                    }
                    _ => continue,
                }
                updates.through.insert(source.component.clone());
            }
            all.push(updates);
        }
        all
    }
}

impl Updates {
    /// Each component on the way with a digest of its keys, so that any edit to one shows.
    pub fn facet(&self, components: &[Component]) -> Option<(&'static str, String)> {
        let digest = |id: &String| {
            let mut text = String::new();
            let component = components.iter().find(|component| component.id.value == *id)?;
            let mut entries: Vec<_> = component.node.entries().iter().collect();
            entries.retain(|entry| !NEUTRAL_KEYS.contains(&&*entry.key));
            entries.sort_by_key(|entry| &entry.key);
            entries.iter().for_each(|entry| spell(&entry.key, &entry.node, &mut text));
            Some(format!("{id}#{:08x}", hash_key(text.as_bytes()) as u32))
        };
        let digests: Vec<String> = self.through.iter().filter_map(digest).collect();
        (!digests.is_empty()).then(|| ("source of updates", digests.join(", ")))
    }
}

/// Part of the stored format. It leaves out secrets, and white space outside quotes.
fn spell(key: &str, node: &Node, out: &mut String) {
    out.extend([key, "("]);
    match &node.value {
        Value::Null => {}
        Value::Text(Text { text, masked, .. }) => {
            let mut quoted = false;
            out.extend(masked.as_ref().unwrap_or(text).chars().filter(|c| {
                quoted ^= *c == '\'';
                quoted || !c.is_whitespace()
            }));
        }
        Value::List(items) => items.iter().for_each(|item| spell("", item, out)),
        Value::Map(entries) => entries.iter().for_each(|entry| spell(&entry.key, &entry.node, out)),
    }
    out.push(')');
}
