//! What the server answers. Times are Unix seconds, and rates are records a second.

use std::collections::BTreeMap;
use std::path::PathBuf;

use orientstream_predictor::Learning;
use orientstream_sidecar::{Notice, StoredDecision, StoredModel};
use orientstream_spec::{Configuration, CostBasis, OperatorDescription, Slo, TuningMode, WorkerSample};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Viewer,
    Operator,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct About {
    pub version: String,
    /// The name of the caller's token, or `anonymous` where the server has none.
    pub who: String,
    pub role: Access,
    /// False where it only shows the topology of a `run` or a `demo`.
    pub takes_submissions: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {
    pub topology: String,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Topologies {
    pub topologies: Vec<Summary>,
    /// Why the database cannot be used. Topologies run on, and their history is not stored.
    pub store_outage: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Starting,
    Running,
    /// It has failed, and will start again from its last checkpoint.
    Restarting,
    Stopping,
    #[default]
    Inactive,
    /// Its input has ended.
    Finished,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub name: String,
    pub state: Phase,
    pub since: i64,
    pub failure: Option<String>,
    /// These three are null until it has been planned.
    pub slo: Option<Slo>,
    pub mode: Option<TuningMode>,
    pub cost_basis: Option<CostBasis>,
    /// The last second, while it runs.
    pub now: Option<Point>,
    /// The last week, or as much of it as the topology ran.
    pub week: Option<Point>,
    /// The share of reserved cost saved in `week`, against holding that week's dearest configuration throughout.
    pub saving: Option<f64>,
    /// The rate in each of the last 60 seconds.
    pub recent_rates: Vec<f64>,
    pub alarms: Vec<RaisedAlarm>,
    pub recommendation: Option<Waiting>,
    pub held_seconds: Option<f64>,
    /// The one that tunes it.
    pub sidecar: Option<String>,
}

/// A stretch of time. Figures are means unless they say otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Point {
    /// When it began.
    pub at: i64,
    /// For how much of it the topology ran.
    pub seconds: f64,
    pub rate: f64,
    /// The worst second's.
    pub latency_p99_ms: f64,
    pub seconds_outside_slo: f64,
    pub cores: f64,
    pub memory_bytes: f64,
    /// The most records that had arrived and were unread.
    pub lag: u64,
    pub block_interval_ms: f64,
    /// The share of their input that optional queries kept up with.
    pub optional_coverage: Option<f64>,
    pub threads: f64,
    pub executors: f64,
    pub peak_executors: u32,
    /// Costs are weighted shares of the topology's limits.
    pub used_cost: f64,
    pub reserved_cost: f64,
    pub peak_reserved_cost: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RaisedAlarm {
    /// Such as `slo_broken`.
    pub alarm: String,
    pub message: String,
    pub since: i64,
}

/// A recommendation that waits for an answer.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    /// Its decision's.
    pub id: i64,
    pub changes: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    #[serde(flatten)]
    pub summary: Summary,
    /// While it runs.
    pub configuration: Option<Configuration>,
    /// For a topology that workers share: those that reported in the last second, and what they share.
    pub workers: Vec<WorkerSample>,
    pub partitions: Option<u32>,
    /// Each comes after its inputs.
    pub operators: Vec<OperatorStatus>,
    /// The id of the busiest operator, while there is work.
    pub bottleneck: Option<String>,
    /// What can be tapped.
    pub streams: Vec<String>,
    pub totals: Totals,
    pub store_outage: Option<String>,
}

/// Since the server started.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    pub records_in: u64,
    pub records_out: u64,
    pub dead_letters: u64,
    pub late_records: u64,
    pub checkpoints: u64,
    pub redeploys: u64,
    pub restarts: u64,
}

/// Over the last five seconds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OperatorStatus {
    #[serde(flatten)]
    pub description: OperatorDescription,
    pub executors: u32,
    pub rate_in: f64,
    pub rate_out: f64,
    /// The share of the time that it worked. Where the key picks the executor, this is the busiest one's.
    pub busy: f64,
    /// The share of the time that it waited for room downstream.
    pub blocked: f64,
    pub cores: f64,
    pub queued_records: u64,
    pub state_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    /// The most that one point covers.
    pub step_seconds: u32,
    /// Oldest first. There are none for the time in which it did not run.
    pub points: Vec<Point>,
    pub redeploys: Vec<Notice>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Errors {
    /// Alarms, warnings and failures, oldest first.
    pub notices: Vec<Notice>,
    /// The latest that no component reads, oldest first.
    pub dead_letters: Vec<DeadLetter>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetter {
    pub component: String,
    pub place: Option<String>,
    pub reason: String,
    /// Cut short after 4,096 characters.
    pub record: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tapped {
    /// Each is the text of a JSON object, so that no number loses digits. Fields that nothing reads are left out.
    pub records: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Decisions {
    pub topology: String,
    pub held_seconds: Option<f64>,
    /// Newest first.
    pub decisions: Vec<StoredDecision>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Models {
    /// Models trained offline, oldest first. The one with the highest `promotion` is in use.
    pub versions: Vec<StoredModel>,
    /// How the online learners did, oldest first.
    pub learning: Vec<LearningAt>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LearningAt {
    pub at: i64,
    pub figures: Vec<Learning>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Submitted {
    pub name: String,
    pub message: String,
    /// A topology of this name was there.
    pub replaces: bool,
    /// Where the manifest's paths start.
    pub folder: PathBuf,
    /// From the manifest that it replaces, as a unified diff.
    pub difference: String,
    pub state: Vec<StateEffect>,
    /// As `explain` prints it.
    pub explanation: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StateEffect {
    pub component: String,
    /// `kept`; `fresh`, which loses nothing; or `dropped`, which takes `drop_state`.
    pub fate: String,
    pub why: Option<String>,
}

/// A topology as it was submitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Definition {
    pub manifest: String,
    pub folder: PathBuf,
    pub set: BTreeMap<String, String>,
    pub tuning: Option<TuningMode>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// Oldest first.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub id: u64,
    pub at: i64,
    pub who: String,
    /// The address that the request came from.
    pub from: Option<String>,
    pub topology: String,
    /// Such as `approve 12`.
    pub action: String,
    /// Null while it is under way, or if the server was killed meanwhile.
    pub outcome: Option<String>,
}

/// As the API spells it.
pub fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
