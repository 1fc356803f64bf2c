//! For a component that plans many operators, and names them itself.

use std::ops::Range;

use super::{Site, Stream};
use crate::shape::Shape;

impl Site<'_> {
    /// How many stages the topology has so far.
    pub fn stage_count(&self) -> usize {
        self.graph.stages.len()
    }

    /// Renames `stages` to `id/label` and `id/label/part`, and notes for `explain` what the last one does.
    pub fn label(&mut self, stages: Range<usize>, label: &str, does: &str) {
        for index in stages.clone() {
            let part =
                self.graph.stages[index].stage.part.as_ref().map_or(String::new(), |it| format!("/{it}"));
            self.graph.stages[index].id =
                self.graph.unused_id(&format!("{}/{label}{part}", self.component.id.value));
        }
        if let Some(last) = stages.last() {
            self.graph.stages[last].does = Some(does.to_owned());
        }
    }

    /// Takes back what has been published as `id.name`.
    pub fn withdraw(&mut self, name: &str) -> Vec<Stream> {
        self.named.extract_if(.., |(other, _)| other == name).flat_map(|(_, streams)| streams).collect()
    }

    /// Like [`Site::publish`] for several streams of one shape.
    pub fn publish_all(&mut self, name: &str, streams: Vec<Stream>) {
        self.withdraw(name);
        self.named.push((name.to_owned(), streams));
    }

    /// Makes `stream` the main stream under the field names of `shape`, if this component emits it.
    pub fn publish_as(&mut self, stream: &Stream, shape: Shape) -> bool {
        let planned = &mut self.graph.stages[stream.stage];
        let is_own = planned.component == self.component.id.value;
        if is_own {
            planned.stage.outlets[stream.number].shape = shape.clone();
            self.publish("", Stream { shape, ..stream.clone() });
        }
        is_own
    }
}
