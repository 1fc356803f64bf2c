//! A topology as Flux defines it, with its includes merged in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use orientstream_components::{Rejected, read_manifest};
use orientstream_spec::manifest::{Entry, Node, Place, Problem, Problems, parse_yaml, suggest};

use super::file::{Component, FluxFile, Include, Stream};

const MOST_COMPONENTS: usize = 256;
const MOST_STREAMS: usize = 4096;
const MOST_INCLUDES: usize = 32;

#[derive(Default)]
pub struct Definition {
    pub name: String,
    pub config: Vec<Entry>,
    pub spouts: Vec<Component>,
    pub bolts: Vec<Component>,
    pub streams: Vec<Stream>,
    pub has_worker_hooks: bool,
}

impl Definition {
    pub fn read(path: &Path) -> Result<Self, Rejected> {
        let mut main = read_file(path)?;
        let includes = std::mem::take(&mut main.includes);
        if let Some(include) = includes.get(MOST_INCLUDES) {
            let message = format!("it has more than {MOST_INCLUDES} includes");
            return Err(rejected(path, include.place, &message, "merge some of them"));
        }
        let mut definition = Self::default();
        // Each file's streams are checked once all components are known.
        let mut files = vec![(path.to_owned(), definition.merge(main, false))];
        for include in &includes {
            let found = find(include, path)?;
            let streams = definition.merge(read_file(&found)?, include.overrides);
            files.push((found, streams));
        }
        let size = (definition.components().count(), files.iter().map(|(_, streams)| streams.len()).sum());
        let problem = match size {
            _ if definition.spouts.is_empty() => {
                Some(("it defines no spout".to_owned(), "check that it is a Flux file"))
            }
            (..=MOST_COMPONENTS, ..=MOST_STREAMS) => None,
            _ => Some((
                format!("it has more than {MOST_COMPONENTS} spouts and bolts, or {MOST_STREAMS} streams"),
                "split it into several topologies",
            )),
        };
        if let Some((message, fix)) = problem {
            return Err(rejected(path, Place::START, &message, fix));
        }
        for (file, streams) in files {
            let mut problems = Problems::default();
            streams.iter().for_each(|stream| definition.check_ends(stream, &mut problems));
            unless_any(&problems, &file)?;
            definition.streams.extend(streams);
        }
        // A manifest's name takes no parameter.
        if definition.name.is_empty() || definition.name.contains("${") {
            definition.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(definition)
    }

    pub fn components(&self) -> impl Iterator<Item = &Component> {
        self.spouts.iter().chain(&self.bolts)
    }

    /// Whether records can flow from `id` back to it.
    pub fn is_in_cycle(&self, id: &str) -> bool {
        let (mut reached, mut unfollowed) = (Vec::new(), vec![id]);
        while let Some(from) = unfollowed.pop() {
            for stream in self.streams.iter().filter(|stream| stream.from.value == from) {
                if !reached.contains(&&stream.to.value) {
                    reached.push(&stream.to.value);
                    unfollowed.push(&stream.to.value);
                }
            }
        }
        reached.iter().any(|other| *other == id)
    }

    /// Returns the file's streams.
    fn merge(&mut self, file: FluxFile, overrides: bool) -> Vec<Stream> {
        if let Some(name) = file.name.filter(|_| overrides || self.name.is_empty()) {
            self.name = name;
        }
        self.has_worker_hooks |= file.has_worker_hooks;
        merge_by(&mut self.config, file.config, overrides, |entry| &entry.key);
        merge_by(&mut self.spouts, file.spouts, overrides, |spout| &spout.id.value);
        merge_by(&mut self.bolts, file.bolts, overrides, |bolt| &bolt.id.value);
        file.streams
    }

    fn check_ends(&self, Stream { from, to, .. }: &Stream, problems: &mut Problems) {
        let ids = || self.components().map(|component| &component.id.value);
        if ids().all(|id| *id != from.value) {
            let message = format!("a stream comes from {}, which is not defined", shown(&from.value));
            problems.add(from.place, message, suggest("the ids are", &from.value, ids()));
        }
        let bolts = || self.bolts.iter().map(|bolt| &bolt.id.value);
        if bolts().all(|id| *id != to.value) {
            let message = format!("a stream goes to {}, which is no bolt", shown(&to.value));
            problems.add(to.place, message, suggest("the bolts are", &to.value, bolts()));
        }
    }
}

pub fn shown(text: &str) -> String {
    Node::text(Place::START, text).shown()
}

fn merge_by<T>(known: &mut Vec<T>, new: Vec<T>, overrides: bool, key: impl Fn(&T) -> &String) {
    let mut positions: HashMap<String, usize> =
        known.iter().enumerate().map(|(index, item)| (key(item).clone(), index)).collect();
    for item in new {
        match *positions.entry(key(&item).clone()).or_insert(known.len()) {
            index if index == known.len() => known.push(item),
            index if overrides => known[index] = item,
            _ => {}
        }
    }
}

/// Flux looks for a file in the working directory, and for a resource in the jar. Both are usually beside the
/// file that names them.
fn find(include: &Include, main: &Path) -> Result<PathBuf, Rejected> {
    let name = if include.is_resource { include.file.trim_start_matches('/') } else { &include.file };
    let beside = main.parent().unwrap_or(Path::new("")).join(name);
    [PathBuf::from(name), beside]
        .into_iter()
        .skip(include.is_resource.into())
        .find(|it| it.is_file())
        .ok_or_else(|| {
            let message = format!("cannot find the included file {}", shown(&include.file));
            rejected(main, include.place, &message, "put it beside this one")
        })
}

fn read_file(path: &Path) -> Result<FluxFile, Rejected> {
    let mut problems = Problems::default();
    let bytes = read_manifest(path)?;
    if bytes.trim_ascii().is_empty() {
        return Err(rejected(path, Place::START, "it is empty", "check that it is a Flux file"));
    }
    let root = parse_yaml(&bytes, &mut problems);
    let file = root.map(|root| FluxFile::read(&root, &mut problems));
    unless_any(&problems, path).map(|()| file.unwrap_or_default())
}

fn unless_any(problems: &Problems, path: &Path) -> Result<(), Rejected> {
    match problems.all() {
        [] => Ok(()),
        all => Err(Rejected { file: path.display().to_string(), problems: all.to_vec() }),
    }
}

fn rejected(path: &Path, place: Place, message: &str, fix: &str) -> Rejected {
    let problem = Problem { place, message: message.to_owned(), fix: fix.to_owned() };
    Rejected { file: path.display().to_string(), problems: vec![problem] }
}
