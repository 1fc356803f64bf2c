//! The commands and their flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use orientstream_runtime::StateLocation;
use orientstream_spec::TuningMode;
use orientstream_spec::manifest::{Node, Place, Problems, Setting};

use crate::brakes::{AnswerArguments, HoldArguments, RecommendationsArguments, Whose};
use crate::demo::Part;
use crate::flux::FluxArguments;
use crate::generate::GenerateArguments;
use crate::init::InitArguments;
use crate::listen::ListenArguments;
use crate::offline::{EvaluateArguments, ModelsCommand, PredictArguments, SamplesCommand, TrainArguments};
use crate::profile::ProfileArguments;
use crate::remote::{
    ChangesArguments, DeactivateArguments, ErrorsArguments, KillArguments, RebalanceArguments,
    ServerArguments, SubmitArguments, TapArguments, TopArguments, TopologyArguments,
};
use crate::savepoint::SavepointCommand;
use crate::serve::{ServeArguments, SidecarArguments};
use crate::simulate::SimulateArguments;
use crate::workers::{ClusterCommand, WorkerArguments};

/// A stream processor that sizes itself.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0, done; 1, failed while running; 2, bad manifest or usage.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch a topology size itself under a rising and falling load, with nothing else installed
    Demo(DemoArguments),
    /// Write a starter manifest, with fields inferred from a file or a topic
    Init(InitArguments),
    /// Run a topology and its sidecar until the input ends
    Run(RunArguments),
    /// Be one of many processes that share a topology
    Worker(WorkerArguments),
    /// Start and tune a topology's workers, or end their run
    #[command(subcommand)]
    Cluster(ClusterCommand),
    /// Run submitted topologies, with a console and an API, and bring them back after a restart
    Serve(ServeArguments),
    /// Tune a server's topologies from another process
    Sidecar(SidecarArguments),
    /// Start a topology on a server, or upgrade one
    Submit(SubmitArguments),
    /// List a server's topologies
    List(ServerArguments),
    /// Show a topology and its operators
    Status(TopologyArguments),
    /// Watch a server's topologies, or one's operators
    Top(TopArguments),
    /// Print a sample of the records that pass through a stream
    Tap(TapArguments),
    /// Show a topology's alarms, warnings and dead letters
    Errors(ErrorsArguments),
    /// Show who changed what on a server
    Changes(ChangesArguments),
    /// Resume a topology from its last checkpoint
    Activate(TopologyArguments),
    /// Stop a topology with a checkpoint, and keep it
    Deactivate(DeactivateArguments),
    /// Set a topology's executors or threads by hand, and hold its sidecar
    Rebalance(RebalanceArguments),
    /// Stop a topology and remove it, keeping its state
    Kill(KillArguments),
    /// Check a manifest
    Validate(ManifestArguments),
    /// Show a manifest's operators, groupings and fields
    Explain(ManifestArguments),
    /// Turn a Storm Flux file into a manifest, and mark what needs a replacement
    ImportFlux(FluxArguments),
    /// Take, list or delete named copies of a topology's state
    #[command(subcommand)]
    Savepoint(SavepointCommand),
    /// Show the change that a sidecar recommends, or its earlier decisions and their reasons
    Recommendations(RecommendationsArguments),
    /// Have a running sidecar carry out its recommendation
    Approve(AnswerArguments),
    /// Turn a recommendation down
    Reject(AnswerArguments),
    /// Keep a sidecar from changing anything for a time
    Hold(HoldArguments),
    /// Undo a running sidecar's last change, and hold it for ten minutes
    Rollback(Whose),
    /// Replay a recorded load against the sidecar, on a simulated machine or cluster
    Simulate(SimulateArguments),
    /// Measure a topology at many rates and in many configurations, without touching its sinks
    Profile(ProfileArguments),
    #[command(hide = true)]
    ProfileTrial,
    /// Export or import a topology's samples
    #[command(subcommand)]
    Samples(SamplesCommand),
    /// List, compare, promote or roll back a topology's models
    #[command(subcommand)]
    Models(ModelsCommand),
    /// Learn a topology from its samples, or one column of any table from the others
    Train(TrainArguments),
    /// Add a model's predictions and their 90% intervals to a table, or say what a topology needs at a rate
    Predict(PredictArguments),
    /// Measure how well a topology or a column of a table can be predicted
    Evaluate(EvaluateArguments),
    /// Write a built-in data set to a file, standard output or a Kafka topic
    Generate(GenerateArguments),
    /// Print the JSON Schema of manifests, for an editor
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct ManifestArguments {
    pub manifest: PathBuf,
    /// Give one of the manifest's params a value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub manifest: ManifestArguments,
    /// auto, scale_up, recommend or off, in place of the manifest's mode
    #[arg(long, value_name = "MODE", value_parser = setting::<TuningMode>)]
    pub tuning: Option<TuningMode>,
    /// Stop reading after this long, such as 30s, and finish what was read
    #[arg(long, value_name = "D", value_parser = setting::<Duration>)]
    pub duration: Option<Duration>,
    /// Treat a stop as the end of the input
    #[arg(long)]
    pub drain: bool,
    /// Write the run's totals, redeploys and timeline as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Resume from this folder or s3://BUCKET/PREFIX, and keep checkpoints and what is learned there
    #[arg(long, value_name = "DIR_OR_URL", value_parser = state_location())]
    pub state_dir: Option<StateLocation>,
    /// Let a component give up the stored state that it cannot resume
    #[arg(long, value_name = "ID", requires = "state_dir")]
    pub drop_state: Vec<String>,
    /// Start from a savepoint in place of the last checkpoint: a name, or OTHER_STATE/savepoints/NAME
    #[arg(long, value_name = "NAME", requires = "state_dir")]
    pub from_savepoint: Option<PathBuf>,
    /// Fence a process that is still using the state folder
    #[arg(long, requires = "state_dir")]
    pub take_over: bool,
    /// Let file sinks replace files that have content
    #[arg(long)]
    pub overwrite: bool,
    #[command(flatten)]
    pub listen: ListenArguments,
}

#[derive(Args)]
pub struct DemoArguments {
    /// How long the load lasts
    #[arg(long, value_name = "D", default_value = "60s", value_parser = setting::<Duration>)]
    pub duration: Duration,
    /// The demo starts itself again for its other processes.
    #[arg(long, hide = true)]
    pub part: Option<Part>,
    #[arg(long, hide = true, default_value_t = 0)]
    pub port: u16,
    #[command(flatten)]
    pub listen: ListenArguments,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write NAME=VALUE")
}

pub fn state_location() -> impl TypedValueParser<Value = StateLocation> {
    PathBufValueParser::new().try_map(|text| StateLocation::parse(&text))
}

/// Reads a flag as a manifest would spell it.
pub fn setting<T: Setting>(text: &str) -> Result<T, String> {
    T::read(&Node::text(Place::START, text), "", &mut Problems::default())
        .ok_or_else(|| format!("write {}", T::expects()))
}
