//! Plans each component after its inputs, and reports what is wrong with how they are connected.

use std::path::Path;

use orientstream_spec::manifest::{Component, Placed, Problems, Section, suggest};

use super::graph::Graph;
use super::{Options, Site, Stream};
use crate::dead_letters::ERRORS;
use crate::registry;
use crate::shape::find_name;

#[derive(Clone)]
enum Progress {
    Waiting,
    /// Its inputs are being planned, so meeting it again closes a cycle.
    Entered,
    /// Its streams by name, or `None` if it has problems.
    Done(Option<Vec<(String, Vec<Stream>)>>),
}

pub struct Wiring<'a> {
    pub components: &'a [Component],
    pub folder: &'a Path,
    pub options: &'a Options,
    pub graph: &'a mut Graph,
    pub problems: &'a mut Problems,
}

impl Wiring<'_> {
    pub fn plan_all(&mut self) {
        let mut progress = vec![Progress::Waiting; self.components.len()];
        for index in 0..self.components.len() {
            self.plan(index, &mut progress, &mut Vec::new());
        }
    }

    fn plan(&mut self, index: usize, progress: &mut [Progress], trail: &mut Vec<usize>) {
        if !matches!(progress[index], Progress::Waiting) {
            return;
        }
        progress[index] = Progress::Entered;
        trail.push(index);
        let component = &self.components[index];
        let names = self.input_names(component);
        let resolve =
            |name: Placed<String>| Some((name.clone(), self.resolve(component, &name, progress, trail)?));
        let from: Vec<_> = names.into_iter().map(resolve).collect();
        let from = from.into_iter().collect::<Option<Vec<_>>>().filter(|from| !from.is_empty());
        trail.pop();

        let first_stage = self.graph.stages.len();
        let (folder, options) = (self.folder, self.options);
        let mut site = Site {
            component,
            folder,
            options,
            problems: self.problems,
            graph: self.graph,
            from,
            named: Vec::new(),
        };
        let named = registry::plan(&mut site).map(|()| site.named).map(|mut named| {
            let stages = self.graph.stages.iter().enumerate().skip(first_stage);
            let errors = stages.map(|(stage, it)| Stream {
                stage,
                number: ERRORS,
                shape: it.stage.outlets[ERRORS].shape.clone(),
            });
            named.push(("errors".to_owned(), errors.collect()));
            named.retain(|(name, _)| component.section != Section::Sink || !name.is_empty());
            named
        });
        self.name_streams(component, first_stage, named.as_deref().unwrap_or_default());
        progress[index] = Progress::Done(named);
    }

    fn name_streams(&mut self, component: &Component, first_stage: usize, named: &[(String, Vec<Stream>)]) {
        let (id, Graph { stages, named: all, .. }) = (&component.id.value, &mut *self.graph);
        for (name, streams) in named {
            all.push((if name.is_empty() { id.clone() } else { format!("{id}.{name}") }, streams.clone()));
        }
        if let Some(first) = stages.get(first_stage).filter(|_| component.section == Section::Sink) {
            all.push((id.clone(), first.stage.feeds.iter().map(|feed| feed.stream.clone()).collect()));
        }
    }

    fn input_names(&mut self, component: &Component) -> Vec<Placed<String>> {
        if component.section == Section::Spout {
            return Vec::new();
        }
        if let Some(names) = registry::own_inputs(component, self.problems) {
            return names
                .into_iter()
                .map(|name| Placed { value: self.respelled(&name.value), ..name })
                .collect();
        }
        let names = component.common.from.clone().unwrap_or_default();
        if names.is_empty() {
            let others =
                self.components.iter().filter(|it| it.section != Section::Sink && it.id != component.id);
            let fix = suggest("add `from:` with one of", "", others.map(|other| &other.id.value));
            self.problems.add(component.id.place, format!("{} needs `from`", component.title()), fix);
        }
        for (position, name) in names.iter().enumerate() {
            if names[..position].iter().any(|earlier| earlier.value == name.value) {
                let message = format!("{} reads `{}` twice", component.title(), name.value);
                self.problems.add(name.place, message, "name it once");
            }
        }
        names
    }

    /// `id` or `id.stream` with the id in the manifest's letter case.
    fn respelled(&self, name: &str) -> String {
        let (id, stream) = name.split_at(name.find('.').unwrap_or(name.len()));
        let found = find_name(self.components.iter().map(|component| component.id.value.as_str()), id);
        format!("{}{stream}", found.map_or(id, |index| &self.components[index].id.value))
    }

    fn resolve(
        &mut self,
        reader: &Component,
        name: &Placed<String>,
        progress: &mut [Progress],
        trail: &mut Vec<usize>,
    ) -> Option<Vec<Stream>> {
        let (id, stream) = name.value.split_once('.').unwrap_or((&name.value, ""));
        let ids = self.components.iter().map(|component| &component.id.value);
        let Some(source) = ids.clone().position(|other| other == id) else {
            let message = format!("{} reads from `{id}`, which does not exist", reader.title());
            self.problems.add(name.place, message, suggest("the ids are", id, ids));
            return None;
        };
        self.plan(source, progress, trail);
        let (message, fix) = match &progress[source] {
            Progress::Done(named) => {
                let named = named.as_ref()?;
                if let Some(found) = find_name(named.iter().map(|(other, _)| other.as_str()), stream) {
                    return Some(named[found].1.clone());
                }
                let streams =
                    named.iter().map(|(stream, _)| format!("{id}.{stream}").trim_end_matches('.').to_owned());
                let message = format!(
                    "reads `{}`, which {} does not emit",
                    name.value,
                    self.components[source].title()
                );
                (message, suggest("its streams are", &name.value, streams))
            }
            _ => {
                let cycle = trail.iter().skip_while(|index| **index != source).chain([&source]);
                let mut ids: Vec<&str> =
                    cycle.map(|index| self.components[*index].id.value.as_str()).collect();
                ids.reverse();
                (
                    format!("closes a cycle: {}", ids.join(" → ")),
                    "records flow one way, so remove one of these inputs".to_owned(),
                )
            }
        };
        self.problems.add(name.place, format!("{} {message}", reader.title()), fix);
        None
    }
}
