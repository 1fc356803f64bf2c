//! Ends a run on a signal or after its duration, and gives up on a stop that makes no progress.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::time::Duration;

use orientstream_components::awaited_service;
use orientstream_runtime::{Ending, Failure, Handle, Notify, Stop};
use orientstream_spec::Sample;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::exit::Exit;
use crate::log::to_stderr;

/// Under the 30 s that supervisors usually allow, so that the report is still written.
const PATIENCE: Duration = Duration::from_secs(15);
/// Reading begins a moment before the topology is handed over.
const HANDOVER: Duration = Duration::from_millis(500);

pub fn stop_signals() -> Result<Signals, Exit> {
    // Caught, so that a limit on file size is an error like a full disk, and does not kill the process.
    signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))
        .and_then(|_| Signals::new([SIGINT, SIGTERM]))
        .map_err(|error| Exit::Failed(format!("cannot watch for signals: {error}")))
}

pub struct Stopper {
    /// `None` while it is being opened, and between restarts.
    topology: Mutex<Option<Handle>>,
    stop_as: Ending,
    stopping: Stop,
    opening: AtomicBool,
    duration: Option<Duration>,
    first_start: Once,
    warn: Notify,
}

impl Stopper {
    /// Watches for signals from now until the process ends. `duration` counts from the first start.
    pub fn new(stop_as: Ending, duration: Option<Duration>, warn: Notify) -> Result<Arc<Self>, Exit> {
        let mut signals = stop_signals()?;
        let (topology, stopping, first_start) = (Mutex::default(), Stop::default(), Once::new());
        let stopper = Arc::new(Self {
            topology,
            stop_as,
            stopping,
            opening: false.into(),
            duration,
            first_start,
            warn,
        });
        let watcher = stopper.clone();
        std::thread::spawn(move || {
            for (earlier, _) in signals.forever().enumerate() {
                match watcher.topology() {
                    Some(topology) if earlier > 0 => topology.abort(),
                    Some(_) => {
                        (watcher.warn)("stopping: finishing what was read. Signal again to give that up");
                        watcher.stop();
                    }
                    None => watcher.stop(),
                }
            }
        });
        if let Some((duration, waiter)) = duration.zip(Some(stopper.clone())) {
            std::thread::spawn(move || {
                std::thread::sleep(duration.max(PATIENCE));
                if !waiter.first_start.is_completed() {
                    waiter.stop();
                }
            });
        }
        Ok(stopper)
    }

    pub fn watch(self: &Arc<Self>, topology: Option<Handle>) {
        *self.topology.lock().unwrap_or_else(PoisonError::into_inner) = topology.clone();
        topology.filter(|_| self.is_stopping()).inspect(|topology| topology.stop(self.stop_as));
        self.first_start.call_once(|| {
            if let Some((duration, stopper)) = self.duration.zip(Some(self.clone())) {
                std::thread::spawn(move || {
                    std::thread::sleep(duration);
                    stopper.stop();
                });
            }
        });
    }

    /// Runs `open`, which cannot be interrupted. A stop meanwhile ends the process, with nothing read.
    pub fn while_opening<T>(&self, open: impl FnOnce() -> T) -> T {
        self.opening.store(true, Relaxed);
        let opened = open();
        self.opening.store(false, Relaxed);
        opened
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_requested()
    }

    /// Returns false if it was told to stop meanwhile.
    pub fn sleep(&self, duration: Duration) -> bool {
        self.stopping.sleep(duration)
    }

    fn topology(&self) -> Option<Handle> {
        self.topology.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn stop(&self) {
        self.stopping.request();
        self.topology().inspect(|topology| topology.stop(self.stop_as));
        if self.opening.load(Relaxed) {
            std::thread::sleep(HANDOVER);
            if self.opening.load(Relaxed) {
                // As a warning, since those have their secrets masked.
                awaited_service().inspect(|service| (self.warn)(&format!("{service} has not answered yet")));
                to_stderr("error: stopped while state, inputs and outputs were still being opened");
                std::process::exit(1);
            }
        }
    }

    /// Takes each sample, with the seconds for which a stop has been stuck so far.
    pub fn review(&self, sample: &Sample, stuck_seconds: &mut f64) {
        // Computing the last results may take as long as it needs.
        let working = self.topology().is_some_and(|topology| topology.take_progress())
            || sample.cores > 0.2
            || sample.optional.iter().any(|query| query.slots > 0.0)
            || sample.operators.iter().any(|operator| operator.total().blocks > 0);
        *stuck_seconds =
            if self.is_stopping() && !working { *stuck_seconds + sample.period_seconds } else { 0.0 };
        if let Some(topology) = self.topology().filter(|_| *stuck_seconds >= PATIENCE.as_secs_f64()) {
            let queued: u64 = sample.operators.iter().map(|operator| operator.queued_records).sum();
            topology.fail(Failure::lasting(format!(
                "gave up stopping: a service or an output has taken nothing for {}s, and {queued} queued records and those in hand are unfinished",
                PATIENCE.as_secs()
            )));
        }
    }
}
