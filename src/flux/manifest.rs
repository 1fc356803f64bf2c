//! The manifest for a Flux definition.

use super::definition::Definition;
use super::file::{Component, GroupingKind, Stream};
use super::groupings;
use super::names::{Names, safe_name};
use super::shell::Shell;
use super::text::{DOLLAR, Yaml, quoted};

/// A part of a class's name, and what does the same job here.
const COUNTERPARTS: [(&str, &str); 8] = [
    ("KafkaSpout", "a `kafka` spout"),
    ("KafkaBolt", "a `kafka` sink"),
    ("HdfsBolt", "a `file` sink"),
    ("LogInfoBolt", "a `file` sink with the path `-`"),
    ("Printer", "a `file` sink with the path `-`"),
    ("Window", "a `window` bolt"),
    ("Join", "a `join` bolt"),
    ("Count", "an `aggregate` bolt"),
];

struct Writer<'a> {
    definition: &'a Definition,
    names: Names,
    yaml: Yaml,
}

pub fn write(definition: &Definition) -> Yaml {
    let names = Names::of(definition.components().map(|component| &component.id.value));
    let mut writer = Writer { definition, names, yaml: Yaml::default() };
    let is_last = |it: &Component| definition.streams.iter().all(|stream| stream.from.value != it.id.value);
    let is_shell = |it: &Component| Shell::of(it, &[]).is_some();
    // Storm has no sinks: a Java bolt that nothing reads is there for its effects.
    let (sinks, bolts): (Vec<_>, Vec<_>) =
        definition.bolts.iter().partition(|it| is_last(it) && !is_shell(it));
    writer.yaml.line(0, "\nspouts:");
    definition.spouts.iter().for_each(|spout| writer.component(spout, "spout"));
    if !bolts.is_empty() {
        writer.yaml.line(0, "\nbolts:");
    }
    bolts.iter().for_each(|bolt| writer.component(bolt, "bolt"));
    writer.yaml.line(0, "\nsinks:");
    sinks.iter().for_each(|sink| writer.component(sink, "sink"));
    definition.spouts.iter().chain(bolts).filter(|it| is_last(it)).for_each(|last| writer.count_sink(last));
    writer.with_heading(definition.components().any(is_shell))
}

impl Writer<'_> {
    fn with_heading(self, has_shells: bool) -> Yaml {
        let mut whole = Yaml { marks: self.yaml.marks, ..Yaml::default() };
        whole.comment(0, "Imported from a Storm Flux file.");
        if has_shells {
            whole.comment(0, "Flux declares no types, so every field is a `string`. Correct those that hold anything else.");
        }
        if self.definition.has_worker_hooks {
            whole.mark(0, "the topology", "its worker hooks are Java classes, and were left out");
        }
        whole.line(0, &format!("version: 1\nname: {}", quoted(&safe_name(&self.definition.name))));
        if !self.yaml.params.is_empty() {
            whole.comment(0, "Flux's properties. Give each a value here or with --set.");
            whole.line(0, "params:");
        }
        for name in &self.yaml.params {
            whole.line(1, &format!("{}:{}", quoted(name), if name == DOLLAR { " $" } else { "" }));
        }
        whole.text.push_str(&self.yaml.text);
        whole
    }

    /// `role` is "spout", "bolt" or "sink".
    fn component(&mut self, component: &Component, role: &str) {
        let (id, yaml) = (self.names.get(&component.id.value), &mut self.yaml);
        let (title, shell) = (format!("{role} `{id}`"), Shell::of(component, &self.definition.config));
        yaml.line(1, &format!("{}:", quoted(id)));
        if id != component.id.value {
            yaml.comment(2, &format!("In Storm it is `{}`.", component.id.value));
        }
        match shell {
            Some(_) => yaml.line(2, "type: shell"),
            None => mark_class(yaml, &title, &component.class),
        }
        let is_input = |stream: &&Stream| stream.to.value == component.id.value;
        let inputs: Vec<&Stream> = self.definition.streams.iter().filter(is_input).collect();
        if self.definition.is_in_cycle(&component.id.value) {
            yaml.mark(2, &title, "it is part of a cycle, and records may flow only one way");
        }
        let from: Vec<String> = inputs.iter().map(|stream| input_name(&self.names, stream)).collect();
        match &from[..] {
            [] if role == "spout" => {}
            [] => yaml.mark(2, &title, "no stream leads to it, so it needs `from`"),
            [one] => {
                let one = yaml.scalar(one);
                yaml.line(2, &format!("from: {one}"));
            }
            all => {
                let all = yaml.list(all);
                yaml.line(2, &format!("from: {all}"));
            }
        }
        groupings::write(yaml, &title, &inputs);
        let hint = component.parallelism.as_deref().unwrap_or("1");
        let hint = if hint.parse::<u32>().is_ok() { hint.to_owned() } else { yaml.scalar(hint) };
        if inputs.iter().any(|stream| stream.grouping.kind == GroupingKind::All) {
            yaml.line(2, &format!("parallelism: {hint}"));
        } else if role == "spout" && shell.is_some() && hint != "1" {
            yaml.mark(2, &title, &format!("it had {hint} executors, and a `shell` spout runs one program"));
        } else if component.parallelism.is_some() {
            yaml.line(2, &format!("parallelism: {{start: {hint}}}"));
        }
        shell.inspect(|shell| shell.write(yaml, &title, role != "spout"));
    }

    /// A manifest needs a sink, and this one only counts.
    fn count_sink(&mut self, last: &Component) {
        let from = self.names.get(&last.id.value).to_owned();
        let id = self.names.unused(&format!("{from}-out"));
        self.yaml.line(1, &format!("{}: {{type: count, from: {}}}", quoted(&id), quoted(&from)));
    }
}

/// The class stands as the `type`, so `validate` points at it until it is replaced.
fn mark_class(yaml: &mut Yaml, title: &str, class: &str) {
    let simple = class.rsplit('.').next().unwrap_or_default();
    let counterpart = COUNTERPARTS.iter().find(|(part, _)| simple.contains(part));
    let advice = counterpart.map_or(String::new(), |(_, counterpart)| format!("; try {counterpart}"));
    yaml.mark(2, title, &format!("the Java class `{class}` cannot run here{advice}"));
    let kind = yaml.scalar(&format!("java:{class}"));
    yaml.line(2, &format!("type: {kind}"));
}

fn input_name(names: &Names, stream: &Stream) -> String {
    let id = names.get(&stream.from.value);
    match stream.name.as_deref() {
        None => id.to_owned(),
        Some("errors") => format!("{id}.own_errors"),
        Some(name) => format!("{id}.{name}"),
    }
}
