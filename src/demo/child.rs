//! The demo's other processes. None outlives it.

use std::io::{self, BufRead, BufReader};
use std::process::{self, Command, Stdio};
use std::time::Duration;

use clap::ValueEnum;
use serde::de::DeserializeOwned;

use super::Part;
use crate::exit::Exit;

pub struct Child(process::Child);

impl Child {
    pub fn start(part: Part, port: u16, duration: Duration) -> Result<Self, Exit> {
        let name = part.to_possible_value().expect("no part is skipped");
        let (port, duration) = (port.to_string(), format!("{}ms", duration.as_millis()));
        let started = std::env::current_exe().and_then(|program| {
            let mut command = Command::new(program);
            command.args(["demo", "--part", name.get_name(), "--port", &port, "--duration", &duration]);
            // In a group of its own, so that Ctrl-C leaves the service up while the topology finishes.
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        });
        started
            .map(Self)
            .map_err(|error| Exit::Failed(format!("cannot start the demo's other processes: {error}")))
    }

    /// The one line of JSON that it prints.
    pub fn answer<T: DeserializeOwned>(&mut self) -> Result<T, Exit> {
        let line = self.0.stdout.as_mut().and_then(|output| BufReader::new(output).lines().next()?.ok());
        let answer = line.and_then(|line| serde_json::from_str(&line).ok());
        answer.ok_or_else(|| Exit::Failed("one of the demo's processes ended without an answer".to_owned()))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Ends this process when its standard input closes, which happens however the parent ends.
pub fn end_with_parent() {
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
}
