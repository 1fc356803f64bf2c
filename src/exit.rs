//! How a command fails.

use std::process::ExitCode;

use orientstream_components::Rejected;
use orientstream_runtime::Failure;
use orientstream_spec::manifest::Secrets;
use serde_json::json;

use crate::log::to_stderr;

pub enum Exit {
    Manifest(Rejected),
    Usage(String),
    Failed(String),
}

impl From<Failure> for Exit {
    fn from(failure: Failure) -> Self {
        Self::of(&failure, &Secrets::default())
    }
}

impl Exit {
    pub fn of(failure: &Failure, secrets: &Secrets) -> Self {
        let message = secrets.mask(&failure.to_string());
        if failure.is_refusal() { Self::Usage(message) } else { Self::Failed(message) }
    }

    pub fn report(self, json: bool) -> ExitCode {
        to_stderr(&match (&self, json) {
            (Exit::Manifest(rejected), true) => json!(rejected).to_string(),
            (Exit::Manifest(rejected), false) => rejected.to_string().trim_end().to_owned(),
            (Exit::Usage(message) | Exit::Failed(message), true) => {
                json!({"event": "error", "message": message}).to_string()
            }
            (Exit::Usage(message) | Exit::Failed(message), false) => format!("error: {message}"),
        });
        ExitCode::from(if matches!(self, Exit::Failed(_)) { 1 } else { 2 })
    }
}
