//! Manifests, written in Rust.

use serde::Serialize;
use serde_json::{Value, json};

use crate::Record;

/// Builds a manifest. Its keys and their checks are the manifest's, so `validate` and `explain` work on it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Topology {
    name: String,
    keys: Value,
}

/// A spout, bolt or sink of a [`Topology`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Component(Value);

impl Topology {
    /// With no components yet.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), keys: json!({"version": 1, "name": name}) }
    }

    /// Sets a key of the whole topology. A dot goes into a map, as in `slo.latency` or `params.input`.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        set(&mut self.keys, key.split('.'), value);
        self
    }

    /// Adds a spout.
    pub fn spout(self, id: &str, spout: Component) -> Self {
        self.with("spouts", id, spout)
    }

    /// Adds a bolt.
    pub fn bolt(self, id: &str, bolt: Component) -> Self {
        self.with("bolts", id, bolt)
    }

    /// Adds a sink.
    pub fn sink(self, id: &str, sink: Component) -> Self {
        self.with("sinks", id, sink)
    }

    /// As JSON, which is YAML too.
    pub fn manifest(&self) -> String {
        format!("{:#}\n", self.keys)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    #[track_caller]
    fn with(mut self, section: &str, id: &str, component: Component) -> Self {
        assert!(self.keys[section].get(id).is_none(), "the topology has two {section} with the id `{id}`");
        set(&mut self.keys, [section, id], component.0);
        self
    }
}

impl Component {
    /// Of a type that is built in or registered.
    pub fn new(r#type: &str) -> Self {
        Self(json!({"type": r#type}))
    }

    /// Adds an input: `id`, or `id.stream`.
    pub fn from(mut self, input: &str) -> Self {
        match &mut self.0["from"] {
            Value::Array(inputs) => inputs.push(input.into()),
            none @ Value::Null => *none = json!([input]),
            one => *one = json!([one.take(), input]),
        }
        self
    }

    /// Sets one of its keys. A dot goes into a map, as in `compute.total`.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        set(&mut self.0, key.split('.'), value);
        self
    }

    /// Sets `fields` to those of a record.
    pub fn fields<R: Record>(self) -> Self {
        self.set("fields", orientstream_components::own::fields_of::<R>())
    }
}

fn set<'a>(map: &mut Value, path: impl IntoIterator<Item = &'a str>, value: impl Serialize) {
    let place = path.into_iter().fold(map, |map, key| {
        if !map.is_object() {
            *map = json!({});
        }
        &mut map[key]
    });
    *place = json!(value);
}
