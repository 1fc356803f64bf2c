//! Plans a manifest's components, or those of one region.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orientstream_runtime::{Hosting, Plan, machine};
use orientstream_spec::manifest::{Component, Manifest, Place, Problems};
use orientstream_spec::{CostBasis, Limits, Machine};

use super::graph::Graph;
use super::guarantee::Guarantees;
use super::region::Region;
use super::wiring::Wiring;
use super::{Options, Rejected};
use crate::dead_letters::LogFile;
use crate::places::Places;

#[derive(Clone)]
pub(super) struct Planner {
    pub manifest: Manifest,
    pub options: Options,
    path: PathBuf,
    machine: Machine,
    /// For dead letters and for late records.
    pub logs: [LogFile; 2],
}

impl Planner {
    pub fn new(manifest: Manifest, path: &Path, options: &Options) -> Self {
        let log = |name| LogFile::new(options.state_dir.as_ref().map(|folder| folder.join(name)));
        let logs = ["dead-letters.jsonl", "late-records.jsonl"].map(log);
        Self {
            manifest,
            options: options.clone(),
            path: path.to_owned(),
            machine: options.machine.unwrap_or_else(machine),
            logs,
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn limits(&self) -> Limits {
        self.manifest.policy.limits(self.machine)
    }

    pub fn wire(&self, components: &[Component], region: Region) -> Result<Graph, Rejected> {
        let mut problems = Problems::default();
        let graph = self.wire_noting(components, region, &mut problems);
        if problems.is_empty() {
            Ok(graph)
        } else {
            Err(Rejected::masking(&self.path, &problems, &self.manifest.secrets))
        }
    }

    pub fn wire_noting(&self, components: &[Component], region: Region, problems: &mut Problems) -> Graph {
        let (policy, options) = (&self.manifest.policy, &self.options);
        let (threads, key_groups) = (self.limits().threads, policy.key_groups());
        let mut graph = Graph { threads, key_groups, region, ..Default::default() };
        graph.guarantees = Guarantees::new(policy, options);
        graph.files.add("OrientStream".to_owned(), Some(self.path.clone()), Place::START, false);
        for output in &options.other_outputs {
            graph.files.add("the command line".to_owned(), Some(output.clone()), Place::START, true);
        }
        Wiring { components, folder: self.folder(), options, graph: &mut graph, problems }.plan_all();
        graph.files.check(problems);
        if graph.stages.iter().any(|planned| planned.stage.stateful) {
            graph
                .problems_if_stateful
                .all()
                .iter()
                .for_each(|it| problems.add(it.place, &it.message, &it.fix));
        }
        graph.check_guarantee(policy, problems);
        graph
    }

    pub fn build(&self, graph: Graph, places: &Places) -> Plan {
        let (manifest, policy) = (&self.manifest, &self.manifest.policy);
        let checkpoint_interval = policy.checkpoint_interval().map(|interval| interval.value);
        Plan {
            name: manifest.secrets.mask(&manifest.name),
            slo: policy.slo(),
            mode: policy.mode(),
            cost: policy.cost(if self.options.sharing.is_some() {
                CostBasis::Reserved
            } else {
                CostBasis::Used
            }),
            limits: self.limits(),
            machine: self.machine,
            blocks: policy.blocks(),
            key_groups: policy.key_groups() as usize,
            checkpoint_interval,
            decider: graph.guarantees.deciding.decider(checkpoint_interval),
            shared_state: Some(Arc::new(places.clone())),
            operators: graph.into_operators(manifest, &self.logs, places),
            optional: Vec::new(),
            hosting: Hosting { is_shared: self.options.confinement.is_some(), ..Hosting::default() },
        }
    }
}
