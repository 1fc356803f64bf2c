//! From a manifest to a plan. Planning looks at files but changes nothing and opens no connection.

mod explain;
mod files;
mod graph;
mod guarantee;
mod labels;
mod site;
mod stage;
mod updates;
mod wiring;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use explain::Explanation;
pub use files::lasting_name;
pub use guarantee::Delivery;
use orientstream_runtime::{Plan, machine};
use orientstream_spec::manifest::{MAX_MANIFEST_BYTES, Manifest, Outside, Place, Problem, Problems, Secrets};
use serde::Serialize;
pub use site::{Inputs, Site, natural_route};
pub use stage::{Opening, Scaling, Stage, Stream, passing_all, passing_origin};

use crate::dead_letters::LogFile;
use crate::places::Places;

/// What the command line adds to a manifest.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Values for the manifest's `params`.
    pub set: Vec<(String, String)>,
    /// File sinks replace what they find.
    pub overwrite: bool,
    /// Where unrouted dead letters are kept.
    pub state_dir: Option<PathBuf>,
    pub checkpoints: Checkpoints,
    /// Files that the caller writes itself, and that no component may use.
    pub other_outputs: Vec<PathBuf>,
    /// Only the manifest is being checked, so its inputs need not exist and its outputs may.
    pub check_only: bool,
}

/// What the run has for checkpoints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Checkpoints {
    #[default]
    NotKept,
    /// They are kept, and there is none yet.
    Fresh,
    /// It resumes one.
    Stored,
}

pub struct Loaded {
    pub plan: Plan,
    pub explanation: Explanation,
    pub secrets: Secrets,
}

/// Everything that is wrong with a manifest.
#[derive(Debug, Serialize)]
pub struct Rejected {
    pub file: String,
    pub problems: Vec<Problem>,
}

impl fmt::Display for Rejected {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problems.iter().try_for_each(|Problem { place, message, fix }| {
            writeln!(out, "{}:{}:{}: {message}\n  {fix}", self.file, place.line, place.column)
        })
    }
}

/// Planning recurses over SQL, in crates that are built without optimisation and have large frames.
const PLANNING_STACK_BYTES: usize = 256 << 20;

pub fn load(manifest: &Path, options: &Options) -> Result<Loaded, Rejected> {
    load_bytes(&read_manifest(manifest)?, manifest, options)
}

pub fn read_manifest(manifest: &Path) -> Result<Vec<u8>, Rejected> {
    let mut bytes = Vec::new();
    match File::open(manifest)
        .and_then(|file| file.take(MAX_MANIFEST_BYTES as u64 + 1).read_to_end(&mut bytes))
    {
        Ok(_) => Ok(bytes),
        Err(error) => {
            let (message, fix) = (format!("cannot read the manifest: {error}"), "check the path".to_owned());
            Err(Rejected {
                file: manifest.display().to_string(),
                problems: vec![Problem { place: Place::START, message, fix }],
            })
        }
    }
}

/// Plans a manifest as if it had been read from `path`.
pub fn load_bytes(bytes: &[u8], path: &Path, options: &Options) -> Result<Loaded, Rejected> {
    std::thread::scope(|scope| {
        let planner = std::thread::Builder::new().stack_size(PLANNING_STACK_BYTES);
        let planning =
            planner.spawn_scoped(scope, || plan(bytes, path, options)).expect("a thread can be started");
        planning.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn plan(bytes: &[u8], path: &Path, options: &Options) -> Result<Loaded, Rejected> {
    let rejected = |problems: &Problems, secrets: &Secrets| {
        let mask = |it: &Problem| Problem {
            place: it.place,
            message: secrets.mask(&it.message),
            fix: secrets.mask(&it.fix),
        };
        Rejected { file: path.display().to_string(), problems: problems.all().iter().map(mask).collect() }
    };
    let mut problems = Problems::default();
    let outside = Outside { set: &options.set, env: &|name| std::env::var(name).ok() };
    let Some(manifest) = Manifest::read(bytes, &outside, &mut problems) else {
        return Err(rejected(&problems, &Secrets::default()));
    };
    let (policy, machine) = (&manifest.policy, machine());
    let limits = policy.limits(machine);
    let mut graph =
        graph::Graph { threads: limits.threads, key_groups: policy.key_groups(), ..Default::default() };
    graph.guarantees = guarantee::Guarantees::new(policy, options);
    graph.files.add("OrientStream".to_owned(), Some(path.to_owned()), Place::START, false);
    for output in &options.other_outputs {
        graph.files.add("the command line".to_owned(), Some(output.clone()), Place::START, true);
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    wiring::Wiring {
        components: &manifest.components,
        folder,
        options,
        graph: &mut graph,
        problems: &mut problems,
    }
    .plan_all();
    graph.files.check(&mut problems);
    if graph.stages.iter().any(|planned| planned.stage.stateful) {
        graph.problems_if_stateful.all().iter().for_each(|it| problems.add(it.place, &it.message, &it.fix));
    }
    graph.check_guarantee(policy, &mut problems);
    if !problems.is_empty() {
        return Err(rejected(&problems, &manifest.secrets));
    }
    let mut explanation = Explanation::new(&manifest, &graph);
    let log = LogFile::new(options.state_dir.as_ref().map(|folder| folder.join("dead-letters.jsonl")));
    let places = Places::masking(manifest.secrets.clone());
    let plan = Plan {
        name: manifest.secrets.mask(&manifest.name),
        slo: policy.slo(),
        mode: policy.mode(),
        cost: policy.cost(),
        limits,
        machine,
        blocks: policy.blocks(),
        key_groups: policy.key_groups() as usize,
        checkpoint_interval: policy.checkpoint_interval().map(|interval| interval.value),
        decider: graph.guarantees.deciding.decider(policy.checkpoint_interval().map(|it| it.value)),
        shared_state: Some(Arc::new(places.clone())),
        operators: graph.into_operators(&manifest, &log, &places),
    };
    explanation.note_checkpoints(&plan);
    Ok(Loaded { plan, explanation, secrets: manifest.secrets })
}
