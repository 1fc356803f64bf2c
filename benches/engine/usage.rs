//! What a process cost, according to the operating system.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::support::Scratch;

pub const COMMAND: &str = "--measure";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub peak_mib: f64,
}

impl Usage {
    /// Without the time that `base` took.
    pub fn less(self, base: Self) -> Self {
        Self {
            cpu_seconds: self.cpu_seconds - base.cpu_seconds,
            wall_seconds: self.wall_seconds - base.wall_seconds,
            ..self
        }
    }

    pub fn midpoint(self, other: Self) -> Self {
        Self {
            cpu_seconds: self.cpu_seconds.midpoint(other.cpu_seconds),
            wall_seconds: self.wall_seconds.midpoint(other.wall_seconds),
            peak_mib: self.peak_mib.midpoint(other.peak_mib),
        }
    }
}

pub fn of_engine(scratch: &Scratch, arguments: &[&str]) -> Usage {
    of(Path::new(env!("CARGO_BIN_EXE_orientstream")), scratch, arguments)
}

/// Runs a program to its end in `scratch`, with its standard input held open.
pub fn of(program: &Path, scratch: &Scratch, arguments: &[&str]) -> Usage {
    try_of(program, scratch, arguments).unwrap_or_else(|why| panic!("{why}"))
}

pub fn try_of(program: &Path, scratch: &Scratch, arguments: &[&str]) -> Result<Usage, String> {
    // A child's peak memory starts at its parent's, so a small new process stands between the two.
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output =
        command.arg(COMMAND).arg(program).args(arguments).current_dir(scratch.path("")).output().unwrap();
    let failure = |_| format!("{arguments:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).map_err(failure)
}

/// The process in between. Its only child is the one to be measured.
pub fn run_and_print(program: &str, arguments: &[&str]) {
    let started = Instant::now();
    let mut child =
        Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let _held_open = child.stdin.take();
    assert!(child.wait().unwrap().success());
    let wall_seconds = started.elapsed().as_secs_f64();

    // SAFETY: `rusage` holds only integers, so zeros are valid, and `getrusage` writes only to it.
    let used = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_CHILDREN, &mut used), 0);
        used
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let units_a_mib = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };
    let cpu_seconds = seconds(used.ru_utime) + seconds(used.ru_stime);
    let usage = Usage { cpu_seconds, wall_seconds, peak_mib: used.ru_maxrss as f64 / units_a_mib };
    println!("{}", serde_json::to_string(&usage).unwrap());
}

/// A figure in a Linux process's `status` file.
pub fn status_figure(status: &Path, name: &str) -> Option<f64> {
    let status = std::fs::read_to_string(status).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
