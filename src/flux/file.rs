//! The keys of one Flux file.

use std::collections::HashSet;

use orientstream_spec::choice_setting;
use orientstream_spec::manifest::{
    Entry, MAX_PARALLELISM, Named, Node, Place, Placed, Problems, Setting, Value, suggest,
};

use super::definition::shown;

const FILE_KEYS: &str = "name config includes components spouts bolts streams workerHooks topologySource";
const COMPONENT_KEYS: &str = "id className parallelism constructorArgs properties configMethods factory \
                              factoryArgs config numTasks onHeapMemoryLoad offHeapMemoryLoad cpuLoad";

#[derive(Default)]
pub struct FluxFile {
    pub name: Option<String>,
    pub config: Vec<Entry>,
    pub includes: Vec<Include>,
    pub spouts: Vec<Component>,
    pub bolts: Vec<Component>,
    pub streams: Vec<Stream>,
    pub has_worker_hooks: bool,
}

pub struct Include {
    pub file: String,
    pub place: Place,
    pub is_resource: bool,
    pub overrides: bool,
}

pub struct Component {
    pub id: Placed<String>,
    pub class: String,
    /// A number, or a placeholder for one.
    pub parallelism: Option<String>,
    /// The whole map, for its arguments and methods.
    pub node: Node,
}

pub struct Stream {
    pub from: Placed<String>,
    pub to: Placed<String>,
    /// `None` for the default stream.
    pub name: Option<String>,
    pub grouping: Grouping,
}

#[derive(PartialEq)]
pub struct Grouping {
    pub kind: GroupingKind,
    pub fields: Vec<String>,
    pub custom_class: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GroupingKind {
    Shuffle,
    Fields,
    All,
    Global,
    Direct,
    Custom,
}

choice_setting!(GroupingKind {
    "shuffle" => GroupingKind::Shuffle,
    "local_or_shuffle" => GroupingKind::Shuffle,
    "none" => GroupingKind::Shuffle,
    "fields" => GroupingKind::Fields,
    "all" => GroupingKind::All,
    "global" => GroupingKind::Global,
    "direct" => GroupingKind::Direct,
    "custom" => GroupingKind::Custom,
});

/// A map of the file. Flux's keys are in camel case, which `settings!` cannot declare.
struct Keys<'a> {
    node: &'a Node,
    /// Such as "a stream".
    owner: &'a str,
    problems: &'a mut Problems,
}

impl<'a> Keys<'a> {
    /// `known` are its keys, with spaces between them.
    fn of(node: &'a Node, owner: &'a str, known: &str, problems: &'a mut Problems) -> Option<Self> {
        let known = || known.split(' ');
        if !matches!(node.value, Value::Map(_)) {
            let fix = suggest("write a map with the keys", "", known());
            problems.add(node.place, format!("{owner} cannot be {}", node.shown()), fix);
            return None;
        }
        for Entry { key, place, .. } in
            node.entries().iter().filter(|entry| known().all(|it| it != entry.key))
        {
            problems.add(
                *place,
                format!("{owner} has no key {}", shown(key)),
                suggest("its keys are", key, known()),
            );
        }
        Some(Self { node, owner, problems })
    }

    fn optional<T: Setting>(&mut self, key: &str) -> Option<T> {
        T::read(self.node.get(key)?, key, self.problems)
    }

    fn required<T: Setting>(&mut self, key: &str) -> Option<T> {
        if self.node.get(key).is_none() {
            let fix = format!("add `{key}:` with {}", T::expects());
            self.problems.add(self.node.place, format!("{} needs `{key}`", self.owner), fix);
        }
        self.optional(key)
    }

    fn each<T>(&mut self, key: &str, read: impl Fn(&Node, &mut Problems) -> Option<T>) -> Vec<T> {
        let items: Vec<Node> = self.optional(key).unwrap_or_default();
        // A broken list can be long, and its first problems say enough.
        const MOST_PROBLEMS: usize = 50;
        let read = |item| (self.problems.all().len() < MOST_PROBLEMS).then(|| read(item, self.problems));
        items.iter().map_while(read).flatten().collect()
    }
}

impl FluxFile {
    /// It may be used only if `problems` stays empty.
    pub fn read(root: &Node, problems: &mut Problems) -> Self {
        if let Some(source) = root.get("topologySource") {
            let message = "this topology is built by a Java class, so the file does not say what is in it";
            problems.add(source.place, message, "list its `spouts`, `bolts` and `streams` instead");
        }
        let Some(mut keys) = Keys::of(root, "a Flux file", FILE_KEYS, problems) else {
            return Self::default();
        };
        let config: Option<Named<Node>> = keys.optional("config");
        let file = Self {
            name: keys.optional("name"),
            config: config.and(root.get("config")).map_or(Vec::new(), |config| config.entries().to_vec()),
            includes: keys.each("includes", include),
            spouts: keys.each("spouts", |node, problems| component(node, "a spout", problems)),
            bolts: keys.each("bolts", |node, problems| component(node, "a bolt", problems)),
            streams: keys.each("streams", stream),
            has_worker_hooks: root.get("workerHooks").is_some(),
        };
        let (mut ids, all) = (HashSet::new(), file.spouts.iter().chain(&file.bolts));
        if let Some(Component { id, .. }) = all.into_iter().find(|it| !ids.insert(&it.id.value)) {
            problems.add(
                id.place,
                format!("the id {} is given twice", shown(&id.value)),
                "rename one of them",
            );
        }
        file
    }
}

fn include(node: &Node, problems: &mut Problems) -> Option<Include> {
    let mut keys = Keys::of(node, "an include", "file resource override", problems)?;
    let [is_resource, overrides] = ["resource", "override"].map(|key| keys.optional(key).unwrap_or(false));
    Some(Include { file: keys.required("file")?, place: node.place, is_resource, overrides })
}

fn component(node: &Node, owner: &str, problems: &mut Problems) -> Option<Component> {
    let mut keys = Keys::of(node, owner, COMPONENT_KEYS, problems)?;
    let (id, class) = (keys.required("id"), keys.required("className"));
    let hint: Option<Placed<String>> = keys.optional("parallelism");
    if let Some(Placed { value, place }) = &hint
        && !value.contains("${")
        && !value.trim().parse().is_ok_and(|count| (1..=MAX_PARALLELISM).contains(&count))
    {
        let fix = format!("write a number from 1 to {MAX_PARALLELISM}");
        problems.add(*place, format!("`parallelism` cannot be {}", shown(value)), fix);
    }
    let parallelism = hint.map(|hint| hint.value.trim().to_owned());
    Some(Component { id: id?, class: class?, parallelism, node: node.clone() })
}

fn stream(node: &Node, problems: &mut Problems) -> Option<Stream> {
    let mut keys = Keys::of(node, "a stream", "name from to grouping", problems)?;
    let (from, to) = (keys.required("from"), keys.required("to"));
    let grouping: Node = keys.required("grouping")?;
    let mut keys = Keys::of(&grouping, "a grouping", "type streamId args customClass", problems)?;
    let name = keys.optional("streamId").filter(|name: &String| name != "default");
    let kind = keys.required("type")?;
    let fields: Vec<String> = if kind == GroupingKind::Fields { keys.required("args")? } else { Vec::new() };
    let custom_class =
        grouping.get("customClass").and_then(|it| Some(it.get("className")?.as_str()?.to_owned()));
    // That is how Storm itself spells a global grouping.
    let kind = if kind == GroupingKind::Fields && fields.is_empty() { GroupingKind::Global } else { kind };
    Some(Stream { from: from?, to: to?, name, grouping: Grouping { kind, fields, custom_class } })
}
