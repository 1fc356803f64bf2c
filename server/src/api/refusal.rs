//! Why a request was not carried out.

use orientstream_components::Rejected;
use orientstream_runtime::Failure;
use orientstream_spec::manifest::{Problem, Secrets};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    /// The HTTP status.
    pub status: u16,
    pub error: String,
    /// What is wrong with a manifest, each at its line.
    #[serde(default)]
    pub problems: Vec<Problem>,
}

impl Refusal {
    pub(crate) fn new(status: u16, error: impl Into<String>) -> Self {
        Self { status, error: error.into(), problems: Vec::new() }
    }

    pub(crate) fn invalid(error: impl Into<String>) -> Self {
        Self::new(400, error)
    }

    pub(crate) fn missing(error: impl Into<String>) -> Self {
        Self::new(404, error)
    }

    /// It would be fine in another state of affairs.
    pub(crate) fn conflict(error: impl Into<String>) -> Self {
        Self::new(409, error)
    }

    /// The database, the disk or the server itself is failing.
    pub(crate) fn unavailable(error: impl Into<String>) -> Self {
        Self::new(503, error)
    }

    pub(crate) fn of(failure: &Failure, secrets: &Secrets) -> Self {
        Self::new(if failure.is_refusal() { 422 } else { 409 }, secrets.mask(&failure.to_string()))
    }
}

impl From<Rejected> for Refusal {
    fn from(Rejected { problems, .. }: Rejected) -> Self {
        Self { problems, ..Self::new(422, "the manifest has problems") }
    }
}
