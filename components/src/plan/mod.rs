//! From a manifest to a plan. Planning looks at files but changes nothing and opens no connection.

mod confinement;
mod cutting;
mod explain;
mod files;
mod fingerprint;
mod graph;
mod guarantee;
mod labels;
mod optional;
mod placement;
mod planner;
mod region;
mod sharing;
mod site;
mod stage;
mod taps;
mod updates;
mod wiring;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use confinement::Confinement;
pub use explain::Explanation;
pub use files::{is_same_file, lasting_name};
pub use guarantee::Delivery;
use orientstream_runtime::Plan;
use orientstream_spec::manifest::{MAX_MANIFEST_BYTES, Manifest, Outside, Place, Problem, Problems, Secrets};
use parking_lot::Mutex;
use serde::Serialize;
pub use sharing::{Shared, Sharing};
pub use site::{Inputs, Site, natural_route};
pub use stage::{Opening, Scaling, Stage, Stream, passing_all, passing_origin};
pub use taps::Taps;

use self::planner::Planner;
use self::region::Region;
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
    /// In place of this one, for a plan that is only described.
    pub machine: Option<orientstream_spec::Machine>,
    /// For a manifest that was submitted to a server, and so also shares its process.
    pub confinement: Option<Arc<Confinement>>,
    /// To plan one shard of a topology that workers share.
    pub sharing: Option<Sharing>,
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
    pub taps: Taps,
    /// With [`Options::sharing`].
    pub shared: Option<Shared>,
}

/// Everything that is wrong with a manifest.
#[derive(Debug, Serialize)]
pub struct Rejected {
    pub file: String,
    pub problems: Vec<Problem>,
}

impl Rejected {
    fn masking(path: &Path, problems: &Problems, secrets: &Secrets) -> Self {
        let mask = |it: &Problem| Problem {
            place: it.place,
            message: secrets.mask(&it.message),
            fix: secrets.mask(&it.fix),
        };
        Self { file: path.display().to_string(), problems: problems.all().iter().map(mask).collect() }
    }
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

/// The names and manifests of the topologies that a user's binary builds.
static BUILT_IN: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

pub fn load(manifest: &Path, options: &Options) -> Result<Loaded, Rejected> {
    load_bytes(&read_manifest(manifest)?, manifest, options)
}

/// Makes `name` stand for this manifest wherever one is read.
pub fn build_in(name: &str, manifest: String) {
    BUILT_IN.lock().push((name.to_owned(), manifest));
}

pub fn read_manifest(manifest: &Path) -> Result<Vec<u8>, Rejected> {
    if let Some((_, text)) = BUILT_IN.lock().iter().rfind(|(name, _)| manifest == Path::new(name)) {
        return Ok(text.clone().into_bytes());
    }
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
    with_deep_stack(|| plan(bytes, path, options))
}

fn with_deep_stack<T: Send>(plan: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let planner = std::thread::Builder::new().stack_size(PLANNING_STACK_BYTES);
        let planning = planner.spawn_scoped(scope, plan).expect("a thread can be started");
        planning.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn plan(bytes: &[u8], path: &Path, options: &Options) -> Result<Loaded, Rejected> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut problems = Problems::behind(options.confinement.as_ref().map(|it| it.gate(folder)));
    let outside = Outside { set: &options.set, env: &|name| std::env::var(name).ok() };
    let Some(manifest) = Manifest::read(bytes, &outside, &mut problems) else {
        return Err(Rejected::masking(path, &problems, &Secrets::default()));
    };
    let planner = Planner::new(manifest, path, options);
    let Planner { manifest, .. } = &planner;
    let graph = planner.wire_noting(&manifest.components, Region::default(), &mut problems);
    let queries = graph.optional_queries(manifest, &mut problems);
    if options.sharing.is_some() {
        graph.check_sharing(manifest, &mut problems);
    }
    if !problems.is_empty() {
        return Err(Rejected::masking(path, &problems, &manifest.secrets));
    }
    let (mut explanation, streams) = (Explanation::new(manifest, &graph), graph.named_streams());
    let places = Places::masking(manifest.secrets.clone());
    let (plan, shared) = match &options.sharing {
        Some(sharing) => planner.build_shard(graph, &places, sharing),
        None if queries.is_empty() => (planner.build(graph, &places), None),
        None => (planner.divide(&graph, &queries, &mut explanation)?, None),
    };
    explanation.note_checkpoints(&plan);
    Ok(Loaded {
        taps: Taps::new(streams, &plan),
        plan,
        explanation,
        shared,
        secrets: planner.manifest.secrets,
    })
}
