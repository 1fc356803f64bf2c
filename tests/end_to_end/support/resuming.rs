//! Killing a run and running it again. Debug builds kill themselves where `ORIENTSTREAM_FAULT` says.

use super::{Finished, Running, Scratch};

/// The steps of a checkpoint, in order.
pub const STEPS: [&str; 7] =
    ["barrier", "prepared", "written", "published", "decided", "committed", "cleaned"];

impl Scratch {
    /// `fault` is such as `kill:published:3` or `pause:prepared:2`.
    pub fn spawn_with_fault(&self, arguments: &[&str], fault: &str) -> Running {
        let mut command = self.command(arguments);
        command.env("ORIENTSTREAM_FAULT", fault);
        Running::start(command)
    }

    /// Runs the command again and again until it ends by itself, killing it at each step in turn of the
    /// `survived`-th checkpoint that follows its first. Returns its last run, and how many were killed.
    #[track_caller]
    pub fn run_through_kills(&self, arguments: &[&str], survived: usize) -> (Finished, usize) {
        const MOST_RUNS: usize = 200;
        for (kills, step) in STEPS.iter().cycle().take(MOST_RUNS).enumerate() {
            let running = self.spawn_with_fault(arguments, &format!("kill:{step}:{}", survived + 1));
            if let Some(finished) = running.wait_unless_killed() {
                return (finished.succeeds(), kills);
            }
        }
        panic!("it had not finished after {MOST_RUNS} runs");
    }
}
