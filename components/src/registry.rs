//! Every type of component. A new one is a file, which its folder exports, and a line here.

use orientstream_spec::manifest::{
    Component, Key, Node, Placed, Problems, Section, Settings, Value, suggest,
};

use parking_lot::Mutex;

use crate::plan::Site;
use crate::sql::check_syntax;
use crate::{bolts, sinks, spouts, time};

/// A type of component, which is its own keys.
pub trait ComponentType: Settings {
    /// Whether it acts on `tick`.
    const TICKS: bool = false;

    /// Its inputs, if something other than `from` names them. There are none only where it has a problem.
    fn own_inputs(_: &Component, _: &mut Problems) -> Option<Vec<Placed<String>>> {
        None
    }

    /// Keys that it has in common with other types, and reads through their code.
    fn shared_keys() -> Vec<Key> {
        Vec::new()
    }

    /// Adds its stages to the topology. `None` comes with a problem, here or in an input.
    fn plan(self, site: &mut Site) -> Option<()>;
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub section: Section,
    pub name: &'static str,
    pub about: &'static str,
    pub keys: fn() -> Vec<Key>,
    own_inputs: fn(&Component, &mut Problems) -> Option<Vec<Placed<String>>>,
    plan: fn(&mut Site) -> Option<()>,
}

pub const TYPES: &[Entry] = &[
    entry::<spouts::KafkaSpout>(Section::Spout, "kafka"),
    entry::<spouts::FileSpout>(Section::Spout, "file"),
    entry::<spouts::GeneratorSpout>(Section::Spout, "generator"),
    entry::<spouts::ShellSpout>(Section::Spout, "shell"),
    entry::<bolts::Sql>(Section::Bolt, "sql"),
    entry::<bolts::Filter>(Section::Bolt, "filter"),
    entry::<bolts::Select>(Section::Bolt, "select"),
    entry::<bolts::Split>(Section::Bolt, "split"),
    entry::<bolts::Parse>(Section::Bolt, "parse"),
    entry::<bolts::Unnest>(Section::Bolt, "unnest"),
    entry::<bolts::Router>(Section::Bolt, "route"),
    entry::<bolts::Union>(Section::Bolt, "union"),
    entry::<bolts::Aggregate>(Section::Bolt, "aggregate"),
    entry::<time::EventTime>(Section::Bolt, "event_time"),
    entry::<bolts::Window>(Section::Bolt, "window"),
    entry::<bolts::JoinBolt>(Section::Bolt, "join"),
    entry::<bolts::TableJoinBolt>(Section::Bolt, "table_join"),
    entry::<bolts::TopNBolt>(Section::Bolt, "top_n"),
    entry::<bolts::Deduplicate>(Section::Bolt, "deduplicate"),
    entry::<bolts::OverBolt>(Section::Bolt, "over"),
    entry::<bolts::HttpLookup>(Section::Bolt, "http_lookup"),
    entry::<bolts::MapMatch>(Section::Bolt, "map_match"),
    entry::<bolts::ShellBolt>(Section::Bolt, "shell"),
    entry::<bolts::PythonBolt>(Section::Bolt, "python"),
    entry::<sinks::KafkaSink>(Section::Sink, "kafka"),
    entry::<sinks::FileSink>(Section::Sink, "file"),
    entry::<sinks::PostgresSink>(Section::Sink, "postgres"),
    entry::<sinks::CountSink>(Section::Sink, "count"),
];

/// The types that a user's binary has added, the latest first.
static REGISTERED: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

pub fn register(section: Section, name: &'static str, plan: fn(&mut Site) -> Option<()>) {
    REGISTERED
        .lock()
        .insert(0, Entry { section, name, about: "", keys: Vec::new, own_inputs: |_, _| None, plan });
}

fn types_of(section: Section) -> Vec<Entry> {
    REGISTERED.lock().iter().chain(TYPES).filter(|entry| entry.section == section).copied().collect()
}

fn find(component: &Component) -> Option<Entry> {
    let written = component.common.r#type.as_ref()?.value.trim();
    types_of(component.section).into_iter().find(|entry| entry.name.eq_ignore_ascii_case(written))
}

pub fn is_users(component: &Component) -> bool {
    let is_it = |entry: Entry| {
        REGISTERED.lock().iter().any(|it| (it.section, it.name) == (entry.section, entry.name))
    };
    find(component).is_some_and(is_it)
}

/// The name of the type that is being planned.
pub fn kind_of(site: &Site) -> &'static str {
    find(site.component).map_or("", |entry| entry.name)
}

const fn entry<T: ComponentType>(section: Section, name: &'static str) -> Entry {
    Entry {
        section,
        name,
        about: T::ABOUT,
        keys: || [T::keys(), T::shared_keys()].concat(),
        own_inputs: T::own_inputs,
        plan: read_and_plan::<T>,
    }
}

fn read_and_plan<T: ComponentType>(site: &mut Site) -> Option<()> {
    let component = site.component;
    let common = component.section.common_keys().iter().copied();
    let common = common.filter(|key| T::TICKS || *key != "tick");
    let common: Vec<&str> = T::shared_keys().iter().map(|key| key.name).chain(common).collect();
    let planned =
        T::read_all(&component.node, &component.title(), &common, site.problems).and_then(|it| it.plan(site));
    if planned.is_none() {
        check_expressions(site);
    }
    planned
}

/// A component that could not be planned may not have got as far as its SQL.
fn check_expressions(site: &mut Site) {
    let node = &site.component.node;
    let computed = node.get("compute").into_iter().flat_map(Node::entries).map(|entry| &entry.node);
    for node in computed.chain(node.get("where")) {
        if let Some(sql) = node.as_str() {
            check_syntax(site, &Placed { value: sql.to_owned(), place: node.place });
        }
    }
}

/// See [`ComponentType::own_inputs`].
pub fn own_inputs(component: &Component, problems: &mut Problems) -> Option<Vec<Placed<String>>> {
    (find(component)?.own_inputs)(component, problems)
}

/// Plans the component at `site` as its `type` says.
pub fn plan(site: &mut Site) -> Option<()> {
    let component = site.component;
    let names = types_of(component.section).into_iter().map(|entry| entry.name);
    let Some(written) = &component.common.r#type else {
        let message = if matches!(component.node.value, Value::Map(_)) {
            "needs `type`"
        } else {
            "needs keys, indented below it"
        };
        return site.refuse(component.id.place, message, &suggest("add `type:` with one of", "", names));
    };
    match find(component) {
        Some(entry) => (entry.plan)(site),
        None => {
            let fix = suggest(&format!("the types of {} are", component.section), &written.value, names);
            site.refuse(written.place, &format!("has the unknown type `{}`", written.value), &fix)
        }
    }
}
