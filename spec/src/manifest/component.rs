//! The keys that every spout, bolt and sink has. A type's own keys are read by that type.

use std::fmt;

use super::{Count, Entry, Node, Period, Placed, Problems, Setting, Settings, Value, choose, mismatch};
use crate::{Bounds, OptionalMode, settings};

pub const MAX_PARALLELISM: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Spout,
    Bolt,
    Sink,
}

impl Section {
    /// The keys that any component in this section may have.
    pub fn common_keys(self) -> &'static [&'static str] {
        match self {
            Section::Spout => &["type", "parallelism"],
            Section::Bolt => &["type", "from", "grouping", "parallelism", "tick"],
            Section::Sink => &["type", "from", "grouping", "parallelism", "optional"],
        }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Section::Spout => "spout",
            Section::Bolt => "bolt",
            Section::Sink => "sink",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Component {
    pub id: Placed<String>,
    pub section: Section,
    pub common: Common,
    /// The whole map, for the type to read its own keys from.
    pub node: Node,
}

impl Component {
    pub(super) fn read(entry: &Entry, section: Section, problems: &mut Problems) -> Self {
        let id = Placed { value: entry.key.clone(), place: entry.place };
        let owner = format!("{section} `{}`", id.value);
        let node = Node { place: entry.place, value: entry.node.value.clone() };
        // Another section's key may be one of the type's own.
        let is_common = |entry: &&Entry| section.common_keys().contains(&entry.key.as_str());
        let shared = Value::Map(node.entries().iter().filter(is_common).cloned().collect());
        let shared = Node { place: entry.place, value: shared };
        let common = Common::read_keys(&shared, &owner, problems).expect("every common key is optional");
        Component { id, section, common, node }
    }

    /// As messages name it: ``bolt `counts` ``.
    pub fn title(&self) -> String {
        format!("{} `{}`", self.section, self.id.value)
    }
}

settings! {
    /// The keys that components share.
    pub struct Common {
        /// What the component does. It is required.
        pub r#type: Option<Placed<String>>,
        /// The input or inputs: `id`, or `id.stream` for a named stream.
        pub from: Option<Vec<Placed<String>>>,
        /// How records spread over the executors. Inferred when left out.
        pub grouping: Option<Placed<Grouping>>,
        /// A number pins the executors. `{min, max, start}` bounds the tuner.
        pub parallelism: Option<Placed<Parallelism>>,
        /// The time between ticks, for a bolt that acts on them.
        pub tick: Option<Placed<Period>>,
        /// On a sink: what only it needs runs on spare capacity. See [optional queries](optional.md).
        pub optional: Option<Placed<OptionalMode>>,
    }
}

/// Storm's groupings. `none` and `local_or_shuffle` are read as `Shuffle`.
#[derive(Clone, Debug, PartialEq)]
pub enum Grouping {
    Shuffle,
    Fields(Vec<Placed<String>>),
    PartialKey(Vec<Placed<String>>),
    All,
    Global,
    /// The field holds the executor's number.
    Direct(Placed<String>),
}

impl Setting for Grouping {
    fn expects() -> String {
        "`shuffle`, `all`, `global`, `{fields: [a, b]}`, `{partial_key: [a, b]}` or `{direct: field}`"
            .to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let names =
            ["shuffle", "none", "local_or_shuffle", "all", "global", "fields", "partial_key", "direct"];
        let (name, argument) = match node.entries() {
            [] if node.as_str().is_some() => (node.clone(), None),
            [entry] => (Node::text(entry.place, &entry.key), Some(&entry.node)),
            _ => return mismatch(node, key, problems),
        };
        let mut grouping = match (choose(&name, key, &names.map(|name| (name, name)), problems)?, argument) {
            ("shuffle" | "none" | "local_or_shuffle", None) => Some(Grouping::Shuffle),
            ("all", None) => Some(Grouping::All),
            ("global", None) => Some(Grouping::Global),
            ("fields", Some(fields)) => Some(Grouping::Fields(Vec::read(fields, key, problems)?)),
            ("partial_key", Some(fields)) => Some(Grouping::PartialKey(Vec::read(fields, key, problems)?)),
            ("direct", Some(field)) => Some(Grouping::Direct(Placed::read(field, key, problems)?)),
            _ => None,
        };
        grouping.take_if(|it| matches!(it, Grouping::Fields(by) | Grouping::PartialKey(by) if by.is_empty()));
        grouping.or_else(|| mismatch(node, key, problems))
    }
}

settings! {
    /// The bounds that the tuner works within.
    pub struct ParallelismRange {
        /// The fewest executors.
        min: Count = "1",
        /// The most executors.
        max: Option<Count>,
        /// The executors at the start.
        start: Option<Count>,
    }
}

/// The executors that a manifest asks for. What it leaves open, the operator's type settles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parallelism {
    min: u32,
    max: Option<u32>,
    start: u32,
}

impl Parallelism {
    pub const TUNED: Self = Self { min: 1, max: None, start: 1 };

    pub fn bounds(self, default_max: u32) -> Bounds {
        Bounds { min: self.min, max: self.max.unwrap_or(default_max.max(self.start)), start: self.start }
    }
}

impl Setting for Parallelism {
    fn expects() -> String {
        format!("a number from 1 to {MAX_PARALLELISM}, or `{{min, max, start}}`")
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let parallelism = if let Value::Map(_) = node.value {
            let ParallelismRange { min, max, start } = ParallelismRange::read(node, key, problems)?;
            Self { min: min.0, max: max.map(|max| max.0), start: start.unwrap_or(min).0 }
        } else {
            match node.as_str().and_then(|text| text.trim().parse().ok()) {
                Some(count @ 1..=MAX_PARALLELISM) => Self { min: count, max: Some(count), start: count },
                _ => return mismatch(node, key, problems),
            }
        };
        let Bounds { min, max, start } = parallelism.bounds(1);
        if min <= start && start <= max && max <= MAX_PARALLELISM {
            return Some(parallelism);
        }
        let message = format!("`{key}` has min {min}, start {start} and max {max}");
        problems.add(node.place, message, format!("keep min ≤ start ≤ max ≤ {MAX_PARALLELISM}"));
        None
    }
}
