//! Aggregates, windows and event time, resumed from checkpoints.

mod deltas;
mod edits;
mod ended;
mod interrupted;
mod time;

use std::fs::OpenOptions;
use std::io::Write;

use crate::support::Scratch;

const RESUMING: [&str; 4] = ["run", "m.yaml", "--state-dir", "state"];

fn append(scratch: &Scratch, name: &str, lines: &str) {
    let mut file = OpenOptions::new().create(true).append(true).open(scratch.path(name)).unwrap();
    file.write_all(lines.as_bytes()).unwrap();
}
