//! Bodies and query strings. An unknown field is an error.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use orientstream_spec::TuningMode;
use orientstream_spec::units::show_seconds;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submit {
    /// The YAML text.
    pub manifest: String,
    /// Where its paths start, if the server has that folder and allows it. Otherwise at the server's working directory.
    pub folder: Option<PathBuf>,
    /// Values for its `params`.
    #[serde(default)]
    pub set: BTreeMap<String, String>,
    /// In place of the manifest's mode.
    pub tuning: Option<TuningMode>,
    /// Upgrade the topology of this name in place.
    #[serde(default)]
    pub replace: bool,
    /// Only check it, and show the difference and the state affected.
    #[serde(default)]
    pub dry_run: bool,
    /// Components that may give up the stored state that they cannot resume.
    #[serde(default)]
    pub drop_state: Vec<String>,
    /// File sinks may replace files that have content.
    #[serde(default)]
    pub overwrite: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Deactivate {
    /// Treat the stop as the end of the input, which fires unfinished windows.
    pub drain: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kill {
    /// Treat the stop as the end of the input, which fires unfinished windows.
    pub drain: bool,
    /// Delete its state, samples and models too.
    pub purge: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rebalance {
    /// For a topology that workers share.
    pub workers: Option<u32>,
    pub threads: Option<u32>,
    /// Executors by operator. The others keep theirs.
    pub parallelism: BTreeMap<String, u32>,
    pub queue_bytes: Option<u64>,
    /// How long the sidecar leaves it so, such as `2h`. By default an hour.
    pub hold: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    /// Such as `2h`. `0s` ends a hold.
    pub duration: String,
}

impl Hold {
    pub fn outcome(topology: &str, length: Duration) -> String {
        match length.is_zero() {
            true => format!("`{topology}` is not held"),
            false => format!(
                "`{topology}` is held for {}; its sidecar only recommends until then",
                show_seconds(length.as_secs_f64())
            ),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Span {
    /// How far back to look: by default 900, and at most 90 days.
    pub seconds: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Latest {
    /// By default 20, and at most 200.
    pub limit: Option<u32>,
}

impl Latest {
    pub(crate) fn count(&self) -> u32 {
        self.limit.unwrap_or(20).min(200)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tap {
    /// `id` or `id.stream`. For a sink, what it is given.
    pub stream: String,
    /// By default 20, and at most 200.
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    /// Such as `800/s`, or a multiple of the present rate such as `2x`. By default the present rate.
    pub rate: Option<String>,
    /// Such as `200ms`. By default the SLO.
    pub latency: Option<String>,
}
