//! The manifest: a topology as its author wrote it, with parameters filled in.

mod blocks;
mod component;
mod gate;
mod group;
mod node;
mod params;
mod policy;
mod problem;
mod secrets;
mod setting;
mod yaml;

pub use blocks::{BlockInterval, Blocks};
pub use component::{Common, Component, Grouping, MAX_PARALLELISM, Parallelism, Section};
pub use gate::Gate;
pub use group::{Key, Settings, read_key};
pub use node::{Entry, Node, Text, Value};
pub use params::Outside;
pub use policy::{Guarantee, Policy};
pub use problem::{Place, Problem, Problems, suggest};
pub use secrets::Secrets;
pub use setting::{
    Count, Named, PathSetting, Period, Placed, Rate, Schema, Setting, Size, choose, mismatch, scalar_schema,
};
pub use yaml::{MAX_MANIFEST_BYTES, decode as manifest_text, parse as parse_yaml};

const MAX_COMPONENTS: usize = 256;
const SECTIONS: [(&str, Section); 3] =
    [("spouts", Section::Spout), ("bolts", Section::Bolt), ("sinks", Section::Sink)];

#[derive(Clone, Debug)]
pub struct Manifest {
    pub name: String,
    pub policy: Policy,
    /// Spouts, bolts and sinks, with distinct ids.
    pub components: Vec<Component>,
    pub secrets: Secrets,
}

impl Manifest {
    /// Reads as much as it can. The manifest may be used only if `problems` stays empty, but one with
    /// problems is still returned where possible, so that later checks can add theirs.
    pub fn read(bytes: &[u8], outside: &Outside, problems: &mut Problems) -> Option<Manifest> {
        let mut root = yaml::parse(bytes, problems)?;
        if root.get("version").is_none() && root.get("streams").is_some() {
            problems.add(
                root.place,
                "this looks like a Storm Flux file",
                "`import-flux` makes a manifest of it",
            );
            return None;
        }
        let secrets = params::substitute(&mut root, outside, problems);
        let own = ["version", "name", "params", "spouts", "bolts", "sinks"];
        let policy = Policy::read_all(&root, "the manifest", &own, problems)?;
        policy.check(problems);
        match root.get("version") {
            Some(version) if version.as_str() == Some("1") => {}
            Some(other) => {
                let message = format!("this release reads manifests of version 1, not {}", other.shown());
                problems.add(other.place, message, "write `version: 1`, or upgrade OrientStream");
            }
            None => problems.add(root.place, "the manifest needs `version`", "add `version: 1`"),
        }
        let name = root.get("name").and_then(|name| Placed::<String>::read(name, "name", problems));
        match &name {
            Some(name) => check_name("the topology's name", name, problems),
            None => problems.add(root.place, "the manifest needs `name`", "add `name: my-topology`"),
        }
        if let Some(params) = root.get("params").filter(|params| !matches!(params.value, Value::Map(_))) {
            problems.add(
                params.place,
                format!("`params` cannot be {}", params.shown()),
                "write `name: default`",
            );
        }
        let components = read_components(&root, problems)?;
        Some(Manifest { name: name.map(|name| name.value).unwrap_or_default(), policy, components, secrets })
    }
}

fn read_components(root: &Node, problems: &mut Problems) -> Option<Vec<Component>> {
    let mut components: Vec<Component> = Vec::new();
    for (key, section) in SECTIONS {
        let node = root.get(key);
        let entries = node.map_or(&[][..], Node::entries);
        let fix = format!("under `{key}:` write each {section}'s id, and under that its `type`");
        match node {
            Some(node) if !matches!(node.value, Value::Map(_)) => {
                problems.add(node.place, format!("`{key}` cannot be {}", node.shown()), fix);
            }
            _ if entries.is_empty() && section != Section::Bolt => {
                problems.add(root.place, format!("the topology has no {section}"), fix);
            }
            _ => {}
        }
        for entry in entries {
            if components.len() == MAX_COMPONENTS {
                let message = format!("the topology has more than {MAX_COMPONENTS} components");
                problems.add(entry.place, message, "split it into several topologies");
                return None;
            }
            let component = Component::read(entry, section, problems);
            check_name("an id", &component.id, problems);
            match components.iter().find(|other| other.id.value == entry.key) {
                Some(other) => {
                    let message = format!("{} has the same id as a {}", component.title(), other.section);
                    problems.add(entry.place, message, "rename one of them");
                }
                None => components.push(component),
            }
        }
    }
    Some(components)
}

/// Names end up in file names, consumer groups and `id.stream`, so they keep to a safe alphabet.
pub fn is_name(text: &str) -> bool {
    (1..=100).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

fn check_name(what: &str, name: &Placed<String>, problems: &mut Problems) {
    if !is_name(&name.value) {
        let message = format!("{what} cannot be {}", Node::text(name.place, &name.value).shown());
        problems.add(name.place, message, "use up to 100 ASCII letters, digits, `_` and `-`");
    }
}

#[cfg(test)]
mod tests;
