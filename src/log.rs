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

/// Records and messages may hold escape sequences, which a terminal would obey.
pub fn printable(text: &str) -> String {
    let escaped = |c: char| match c.is_control() && !matches!(c, '\n' | '\t') {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    text.chars().map(escaped).collect()
}

pub fn show_event(event: &Event, json: bool) -> String {
    if json { json!(event).to_string() } else { format!("[{:6.1}s] {event}", event.at_seconds()) }
}
