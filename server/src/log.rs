//! The log: a line for each event, on standard error.

use std::io::Write;

use chrono::{SecondsFormat, Utc};
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    Json,
    Text,
    /// A run prints its own events.
    Silent,
}

impl Log {
    pub fn write(self, topology: Option<&str>, event: &str, message: &str) {
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        let level = match event {
            "failed" => "error",
            "alarm" | "warning" => "warn",
            _ => "info",
        };
        let line = match self {
            Self::Json => {
                json!({"time": time, "level": level, "topology": topology, "event": event, "message": message}).to_string()
            }
            Self::Text => {
                let topology = topology.map(|name| format!("{name}: ")).unwrap_or_default();
                format!("{time} {level:5} {topology}{}", message.replace(char::is_control, " "))
            }
            Self::Silent => return,
        };
        // One write, so that lines from several threads stay whole.
        let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    }
}
