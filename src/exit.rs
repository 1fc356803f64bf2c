//! How a command fails.

use std::process::ExitCode;

use orientstream_components::Rejected;
use serde_json::json;

use crate::log::to_stderr;

pub enum Exit {
    Manifest(Rejected),
    Usage(String),
    Failed(String),
}

impl Exit {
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
