//! Running topologies that start Python programs, and finding those programs' processes.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};

use super::{Finished, Running, Scratch};

/// A folder for `PYTHONPATH` with pystorm and pyarrow.
pub static PYTHON_PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    xtask::python::packages("pystorm-3.1.4-pyarrow-27.0.0", &["pystorm==3.1.4", "pyarrow==27.0.0"]).unwrap()
});

/// Every process of a test inherits this variable, which holds the test's folder.
const MARK: &str = "ORIENTSTREAM_TEST_FOLDER";

impl Scratch {
    /// Starts the binary where its children find [`PYTHON_PACKAGES`]. `fault` is for `ORIENTSTREAM_FAULT`.
    pub fn spawn_with_python(&self, arguments: &[&str], fault: Option<&str>) -> Running {
        let mut command = self.command(arguments);
        command.env("PYTHONPATH", &*PYTHON_PACKAGES).env("PYTHONDONTWRITEBYTECODE", "1");
        command.env(MARK, self.path("")).envs(fault.map(|fault| ("ORIENTSTREAM_FAULT", fault)));
        Running::start(command)
    }

    #[track_caller]
    pub fn run_with_python(&self, arguments: &[&str]) -> Finished {
        self.spawn_with_python(arguments, None).wait()
    }

    /// The live processes that descend from [`Scratch::spawn_with_python`], each with its command line. It needs
    /// Linux.
    pub fn processes(&self) -> Vec<(Pid, String)> {
        let mark = format!("{MARK}={}", self.path("").display());
        let process = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let read = |name| fs::read(entry.path().join(name)).ok();
            read("environ")?.split(|byte| *byte == 0).find(|variable| *variable == mark.as_bytes())?;
            Some((pid, String::from_utf8_lossy(&read("cmdline")?).replace('\0', " ")))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
    }

    /// Kills this test's processes that run `script`.
    pub fn kill_children(&self, script: &str) {
        for (pid, _) in self.processes().into_iter().filter(|(_, command)| command.contains(script)) {
            // It may have ended since.
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}
