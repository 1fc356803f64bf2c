//! A folder for one test, which is the working directory of the binary that it runs.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Finished, Running, parse_rows};

pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    /// A file that holds one JSON value, such as a report.
    #[track_caller]
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// A file of JSON lines.
    #[track_caller]
    pub fn rows(&self, name: &str) -> Vec<Value> {
        parse_rows(&self.read(name))
    }

    /// The whole lines of a file that is still being written, or may not exist yet.
    pub fn lines_so_far(&self, name: &str) -> String {
        whole_lines(&fs::read(self.path(name)).unwrap_or_default())
    }

    /// The binary's command, for a test that must change its environment before [`Running::start`].
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_orientstream"));
        command.args(arguments).current_dir(self.0.path());
        command
    }

    /// Starts the binary with its standard input held open.
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running::start(self.command(arguments))
    }

    /// Runs the binary to its end, with nothing on standard input.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Finished {
        let mut running = self.spawn(arguments);
        running.close_input();
        running.wait()
    }
}

pub(super) fn whole_lines(bytes: &[u8]) -> String {
    let end = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    String::from_utf8_lossy(&bytes[..end]).into_owned()
}
