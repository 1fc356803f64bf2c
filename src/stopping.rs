//! Ends a run on a signal or after its duration, and gives up on a stop that makes no progress.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use orientstream_runtime::{Ending, Failure, Handle, Notify};
use orientstream_spec::Sample;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::exit::Exit;
use crate::log::to_stderr;

/// Under the 30 s that supervisors usually allow, so that the report is still written.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Stopper {
    topology: OnceLock<Handle>,
    stop_as: Ending,
    stopping: AtomicBool,
}

impl Stopper {
    /// Watches for signals from now until the process ends.
    pub fn new(stop_as: Ending, warn: Notify) -> Result<Arc<Self>, Exit> {
        let mut signals = Signals::new([SIGINT, SIGTERM])
            .map_err(|error| Exit::Failed(format!("cannot watch for signals: {error}")))?;
        let stopper = Arc::new(Self { topology: OnceLock::new(), stop_as, stopping: AtomicBool::new(false) });
        let watcher = stopper.clone();
        std::thread::spawn(move || {
            for (earlier, _) in signals.forever().enumerate() {
                // Reading begins a moment before the topology is handed over.
                if watcher.topology.get().is_none() {
                    std::thread::sleep(Duration::from_millis(500));
                }
                match watcher.topology.get() {
                    None => {
                        to_stderr("error: stopped while inputs and outputs were still being opened");
                        std::process::exit(1);
                    }
                    Some(topology) if earlier > 0 => topology.abort(),
                    Some(_) => {
                        warn("stopping: finishing what was read. Signal again to give that up");
                        watcher.stop();
                    }
                }
            }
        });
        Ok(stopper)
    }

    pub fn watch(self: &Arc<Self>, topology: Handle, duration: Option<Duration>) {
        let _ = self.topology.set(topology);
        if let Some((duration, stopper)) = duration.zip(Some(self.clone())) {
            std::thread::spawn(move || {
                std::thread::sleep(duration);
                stopper.stop();
            });
        }
    }

    fn stop(&self) {
        self.stopping.store(true, Relaxed);
        self.topology.get().inspect(|topology| topology.stop(self.stop_as));
    }

    /// Takes each sample, with the seconds for which a stop has been stuck so far.
    pub fn review(&self, sample: &Sample, stuck_seconds: &mut f64) {
        // Computing the last results may take as long as it needs.
        let working =
            sample.cores > 0.2 || sample.operators.iter().any(|operator| operator.total().blocks > 0);
        *stuck_seconds = if self.stopping.load(Relaxed) && !working {
            *stuck_seconds + sample.period_seconds
        } else {
            0.0
        };
        if let Some(topology) = self.topology.get().filter(|_| *stuck_seconds >= PATIENCE.as_secs_f64()) {
            let queued: u64 = sample.operators.iter().map(|operator| operator.queued_records).sum();
            topology.fail(Failure::new(format!(
                "gave up stopping: a service or an output has taken nothing for {}s, and {queued} queued records and those in hand are unfinished",
                PATIENCE.as_secs()
            )));
        }
    }
}
