//! Lines for the user. A closed pipe is no reason to panic.

use std::io::Write;

use orientstream_sidecar::Event;
use serde_json::json;

pub fn to_stdout(line: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{line}");
}

pub fn to_stderr(line: &str) {
    // One write, so that lines from several threads stay whole.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn show_event(event: &Event, json: bool) -> String {
    if json { json!(event).to_string() } else { format!("[{:6.1}s] {event}", event.at_seconds()) }
}
