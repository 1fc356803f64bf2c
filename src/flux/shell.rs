//! Flux's wrappers for multi-lang programs, which become `shell` components.

use orientstream_spec::manifest::{Entry, Node, Value};

use super::definition::shown;
use super::file::Component;
use super::text::{Yaml, quoted};

const TICK: &str = "topology.tick.tuple.freq.secs";
const TIMEOUT: &str = "topology.message.timeout.secs";
const SERIALIZER: &str = "topology.multilang.serializer";

#[derive(Default)]
pub struct Shell {
    command: Vec<String>,
    fields: Vec<String>,
    streams: Vec<(String, Vec<String>)>,
    /// The topology's, and then its own.
    config: Vec<Entry>,
    env: Option<Node>,
    /// The methods and properties that have no counterpart.
    unknown: Vec<String>,
}

fn items(node: Option<&Node>) -> &[Node] {
    match node.map(|node| &node.value) {
        Some(Value::List(items)) => items,
        _ => &[],
    }
}

fn texts(node: &Node) -> Option<Vec<String>> {
    let Value::List(items) = &node.value else { return None };
    items.iter().map(|item| item.as_str().map(str::to_owned)).collect()
}

impl Shell {
    /// `None` for any other class, and for a wrapper whose arguments are Java objects.
    pub fn of(component: &Component, topology_config: &[Entry]) -> Option<Self> {
        let (class, node) = (component.class.rsplit('.').next()?.trim(), &component.node);
        let (command, fields) = match items(node.get("constructorArgs")) {
            _ if !["FluxShellBolt", "FluxShellSpout"].contains(&class) => return None,
            [command] => (texts(command)?, Vec::new()),
            [command, fields] => (texts(command)?, texts(fields)?),
            _ => return None,
        };
        let mut shell = Self { command, fields, config: topology_config.to_vec(), ..Self::default() };
        node.get("config").into_iter().flat_map(Node::entries).for_each(|entry| shell.set(entry.clone()));
        let name_of = |node: &Node| node.get("name").and_then(Node::as_str).unwrap_or_default().to_owned();
        for method in items(node.get("configMethods")) {
            if shell.call(&name_of(method), items(method.get("args"))).is_none() {
                shell.unknown.push(name_of(method));
            }
        }
        shell.unknown.extend(items(node.get("properties")).iter().map(name_of));
        Some(shell)
    }

    fn set(&mut self, entry: Entry) {
        self.config.retain(|other| other.key != entry.key);
        self.config.push(entry);
    }

    fn call(&mut self, method: &str, arguments: &[Node]) -> Option<()> {
        match (method, arguments) {
            ("setDefaultStream", [fields]) => self.fields = texts(fields)?,
            ("setNamedStream", [name, fields]) if name.as_str() == Some("default") => {
                self.fields = texts(fields)?
            }
            ("setNamedStream", [name, fields]) => {
                self.streams.retain(|(other, _)| Some(other.as_str()) != name.as_str());
                self.streams.push((name.as_str()?.to_owned(), texts(fields)?));
            }
            ("addComponentConfig", [key, value]) if value.get("ref").is_none() => {
                self.set(Entry { key: key.as_str()?.to_owned(), place: key.place, node: value.clone() });
            }
            ("setEnv", [env]) if !env.entries().is_empty() && env.get("ref").is_none() => {
                self.env = Some(env.clone())
            }
            _ => return None,
        }
        Some(())
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.config.iter().find(|entry| entry.key == key)?.node.as_str().map(str::trim)
    }

    /// Writes the keys that follow `type` and `from`.
    pub fn write(&self, yaml: &mut Yaml, title: &str, is_bolt: bool) {
        let command = yaml.list(&self.command);
        yaml.line(2, &format!("command: {command}"));
        let typed = |names: &[String]| {
            format!(
                "{{{}}}",
                Vec::from_iter(names.iter().map(|it| format!("{}: string", quoted(it)))).join(", ")
            )
        };
        if !self.fields.is_empty() {
            yaml.line(2, &format!("fields: {}", typed(&self.fields)));
        }
        if !self.streams.is_empty() {
            yaml.line(2, "streams:");
            self.streams
                .iter()
                .for_each(|(name, fields)| yaml.line(3, &format!("{}: {}", quoted(name), typed(fields))));
        }
        for (key, storm_key) in [("tick", TICK), ("timeout", TIMEOUT)].into_iter().filter(|_| is_bolt) {
            if let Some(seconds) = self.setting(storm_key).filter(|seconds| *seconds != "0") {
                let duration = yaml.scalar(&format!("{seconds}s"));
                yaml.line(2, &format!("{key}: {duration}"));
            }
        }
        if let Some(env) = self.env.as_ref().map(|env| yaml.value(env)) {
            yaml.line(2, &format!("env: {env}"));
        }
        if !self.config.is_empty() {
            yaml.line(2, "config:");
        }
        for Entry { key, node, .. } in &self.config {
            let value = yaml.value(node);
            yaml.line(3, &format!("{}: {value}", quoted(key)));
        }
        if self.setting(SERIALIZER).is_some_and(|class| !class.ends_with(".JsonSerializer")) {
            yaml.mark(2, title, &format!("the program must speak JSON, whatever `{SERIALIZER}` says"));
        }
        for name in &self.unknown {
            yaml.mark(2, title, &format!("its method or property {} was left out", shown(name)));
        }
    }
}
