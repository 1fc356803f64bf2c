//! Planning for workers: what they cannot run, and what they must know of a topology.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orientstream_runtime::Shard;
use orientstream_spec::Description;
use orientstream_spec::manifest::{Component, Grouping, Manifest, Place, Problems, Section};

use super::Site;
use super::graph::Graph;
use super::placement::Placement;
use crate::exchange::{Draining, Lag};
use crate::kafka::{Backbone, Cluster, OwnTopics, Topics};

#[derive(Clone, Debug)]
pub struct Sharing {
    pub shard: Shard,
    pub topics: OwnTopics,
    /// Spouts then read nothing.
    pub draining: Option<Arc<Draining>>,
    pub lag: Arc<Lag>,
}

impl Sharing {
    pub fn new(shard: Shard, topics: OwnTopics) -> Self {
        Self { shard, topics, draining: None, lag: Arc::default() }
    }
}

pub struct Shared {
    pub backbone: Backbone,
    /// Equal for manifests that workers may run side by side.
    pub fingerprint: String,
    pub repartition_topics: Vec<String>,
    /// With one worker's bounds and the manifest's limits, where the plan has one shard's.
    pub description: Description,
}

/// What components use besides their streams.
#[derive(Default)]
pub(super) struct Uses {
    clusters: Vec<(Section, Cluster)>,
    inputs: Vec<(Cluster, Topics)>,
    /// Those whose content results depend on.
    pub files: Vec<PathBuf>,
}

fn type_of(component: &Component) -> &str {
    component.common.r#type.as_ref().map_or("", |it| &it.value)
}

impl Site<'_> {
    pub fn uses_cluster(&mut self, cluster: &Cluster) {
        self.graph.uses.clusters.push((self.component.section, cluster.clone()));
    }

    pub fn reads_topics(&mut self, cluster: &Cluster, topics: &Topics) {
        self.graph.uses.inputs.push((cluster.clone(), topics.clone()));
    }

    pub(super) fn note_file(&mut self, path: Option<&Path>) {
        // Those of the others are certificates, which may differ between machines.
        if self.component.section == Section::Bolt && type_of(self.component) != "http_lookup" {
            self.graph.uses.files.extend(path.map(Path::to_owned));
        }
    }

    /// Reports the problem if workers are to run it. `message` follows the component's title.
    pub fn needs_one_process(&mut self, place: Place, message: &str, fix: &str) {
        if self.options.sharing.is_some() {
            self.refuse::<()>(place, message, &format!("{fix}, or {ONE_PROCESS}"));
        }
    }
}

const ONE_PROCESS: &str = "use `run` in place of workers";

impl Graph {
    pub(super) fn check_sharing(&self, manifest: &Manifest, problems: &mut Problems) {
        let mut refuse = |component: &Component, place, message: &str, fix: &str| {
            problems.add(
                place,
                format!("{} {message}", component.title()),
                format!("{fix}, or {ONE_PROCESS}"),
            );
        };
        for component in &manifest.components {
            let (place, kind) = (component.id.place, type_of(component));
            match component.section {
                Section::Spout if kind != "kafka" => {
                    let message =
                        format!("is of type `{kind}`, whose input workers cannot divide among them");
                    refuse(component, place, &message, "read a Kafka topic");
                }
                Section::Sink if kind == "file" => {
                    let message = "writes a local file, which workers cannot share";
                    refuse(component, place, message, "write to Kafka or PostgreSQL");
                }
                _ => {}
            }
            if let Some(optional) = &component.common.optional {
                let message = "is optional, and workers have no one measure of spare capacity";
                refuse(component, optional.place, message, "leave `optional` out");
            }
            if let Some(grouping) = component.common.grouping.as_ref().filter(|_| !self.keeps_keys(component))
                && matches!(grouping.value, Grouping::All | Grouping::Direct(_) | Grouping::PartialKey(_))
            {
                let message =
                    "has a grouping that counts on a fixed set of executors, and workers come and go";
                refuse(component, grouping.place, message, "group by `shuffle`, `fields` or `global`");
            }
        }
        let mut has_crossed = Vec::new();
        for (planned, placement) in self.stages.iter().zip(self.placements(manifest)) {
            let mut feeds = planned.stage.feeds.iter();
            has_crossed.push(
                matches!(placement, Placement::Crossing { .. })
                    || feeds.any(|it| has_crossed[it.stream.stage]),
            );
            if let Some(component) = manifest.components.iter().find(|it| it.id.value == planned.component)
                && planned.stage.traits.idle_after.is_some()
                && has_crossed.last() == Some(&true)
            {
                let message =
                    "follows a grouping that takes records away from the worker that reads their partition";
                refuse(component, component.id.place, message, "put it before that grouping");
            }
        }
        if manifest.policy.blocks().period.is_some() {
            let message = "`blocks.period` releases each job at one instant, which workers cannot agree on";
            problems.add(Place::START, message, format!("leave it out, or {ONE_PROCESS}"));
        }
    }

    /// Whether it has a stage with keyed state, so that its `grouping` changes its speed and not its results.
    pub(super) fn keeps_keys(&self, component: &Component) -> bool {
        self.stages.iter().any(|it| it.component == component.id.value && it.stage.stateful)
    }

    /// The cluster of the transaction if there is one. Failing that, a sink's is likelier to let us create topics.
    pub(super) fn backbone(&self) -> Option<Backbone> {
        let Uses { clusters, inputs, .. } = &self.uses;
        let named = clusters.iter().find(|(section, _)| *section == Section::Sink).or(clusters.first());
        let cluster = self.guarantees.deciding.cluster().or(named.map(|(_, cluster)| cluster.clone()))?;
        Some(Backbone { cluster, inputs: inputs.clone() })
    }
}
