//! The manifest's JSON Schema, for editors, made from the types that read the manifest.

use orientstream_spec::manifest::{Common, Key, Policy, Section, Settings};
use serde_json::{Value, json};

use crate::registry::TYPES;

pub fn manifest_schema() -> Value {
    let mut schema = Key::map_schema(&Policy::keys());
    let properties = &mut schema["properties"];
    properties["version"] = json!({"description": "The manifest's format.", "enum": [1, "1"]});
    properties["name"] = json!({"description": "The topology's name.", "type": "string"});
    properties["params"] =
        json!({"description": "Defaults for `${name}`, which `--set` overrides.", "type": "object"});
    for (key, section) in [("spouts", Section::Spout), ("bolts", Section::Bolt), ("sinks", Section::Sink)] {
        properties[key] = json!({"type": "object", "additionalProperties": component(section)});
    }
    schema["required"] = json!(["version", "name", "spouts", "sinks"]);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "OrientStream manifest".into();
    schema
}

/// A type that is not built in may be a user's own, so it may have any keys.
fn component(section: Section) -> Value {
    let types = TYPES.iter().filter(|entry| entry.section == section);
    let common =
        Vec::from_iter(Common::keys().into_iter().filter(|key| section.common_keys().contains(&key.name)));
    let rules = types.clone().map(|entry| {
        let mut keys = Key::map_schema(&[common.clone(), (entry.keys)()].concat());
        keys["description"] = entry.about.trim().into();
        json!({"if": {"properties": {"type": {"const": entry.name}}, "required": ["type"]}, "then": keys})
    });
    let names = Vec::from_iter(types.map(|entry| entry.name));
    json!({
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"anyOf": [{"enum": names}, {"type": "string"}]}},
        "allOf": Vec::from_iter(rules),
    })
}
