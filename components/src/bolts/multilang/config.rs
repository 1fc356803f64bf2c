//! The `config` key: what a child is given as Storm's configuration.

use std::time::Duration;

use orientstream_spec::manifest::{Node, Problems, Setting, Value as Yaml, mismatch};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct Config(pub Map<String, Value>);

pub(super) const TICK: &str = "topology.tick.tuple.freq.secs";

impl Config {
    /// The interval of ticks, as Storm is told it.
    pub fn tick(&self) -> Option<Duration> {
        let value = self.0.get(TICK)?;
        let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
        (0.001..=f64::from(i32::MAX)).contains(&seconds).then(|| Duration::from_secs_f64(seconds))
    }
}

impl Setting for Config {
    fn expects() -> String {
        "a map from names to any values".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        match as_json(node) {
            Value::Object(map) => Some(Self(map)),
            _ => mismatch(node, key, problems),
        }
    }
}

/// A number or a truth value is one unless it is in quotes or holds a secret.
fn as_json(node: &Node) -> Value {
    match &node.value {
        Yaml::Null => Value::Null,
        Yaml::List(items) => items.iter().map(as_json).collect(),
        Yaml::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), as_json(&entry.node))).collect(),
        Yaml::Text(text) => {
            let is_bare = text.origin == Some(node.place) && text.masked.is_none();
            match serde_json::from_str(&text.text.to_lowercase()) {
                Ok(value @ (Value::Number(_) | Value::Bool(_))) if is_bare => value,
                _ => Value::from(text.text.as_str()),
            }
        }
    }
}
