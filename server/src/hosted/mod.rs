//! One topology on a server.
//!
//! Nothing slow happens under `state`'s lock. Where several are held, the order is `redeploying`, `submission`, `state`.

mod alarms;
mod charts;
mod lease;
mod orders;
mod runner;
mod sizing;
mod steering;
mod views;
mod watching;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use orientstream_components::Taps;
use orientstream_runtime::Handle;
use orientstream_sidecar::{Event, Notice};
use orientstream_spec::manifest::Secrets;
use orientstream_spec::{Description, Machine, Running, Sample};
use parking_lot::{Condvar, Mutex};

use self::charts::Charts;
use self::lease::Lease;
use self::orders::Given;
pub use self::runner::Planning;
use self::runner::Runner;
use crate::api::{Phase, RaisedAlarm, Refusal, Totals, Waiting};
use crate::clock::unix_seconds;
use crate::services::Services;
use crate::submission::Submission;

pub type Echo = Arc<dyn Fn(&Event) + Send + Sync>;

pub struct Hosted {
    pub name: String,
    services: Arc<Services>,
    /// Its state folder.
    folder: Option<PathBuf>,
    /// Set for the topology of a `run`, which prints its sidecar's events itself and keeps its hold in the store.
    echo: Option<Echo>,
    /// Whoever has this has the last word on the configuration, and on who holds the lease.
    redeploying: Mutex<()>,
    /// `None` for a `run`, or if the file could not be read.
    submission: Mutex<Option<Submission>>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    phase: Phase,
    since: i64,
    failure: Option<String>,
    runner: Option<Runner>,
    /// What kept its last stop from finishing all that it had read.
    cut_short_by: Option<String>,
    /// Of the latest plan.
    description: Option<Arc<Description>>,
    secrets: Secrets,
    taps: Taps,
    live: Option<Live>,
    charts: Charts,
    totals: Totals,
    notices: VecDeque<Notice>,
    alarms: BTreeMap<String, RaisedAlarm>,
    held_until: i64,
    order: Option<Given>,
}

/// What lasts for one start of the topology.
struct Live {
    handle: Box<dyn Running>,
    /// The same, if it is the server's to stop.
    own: Option<Handle>,
    /// The latest few, and how many there have been.
    samples: VecDeque<Sample>,
    taken: u64,
    lease: Option<Lease>,
    recommendation: Option<Waiting>,
    /// Of the machine.
    need: Option<Machine>,
    offered: Option<Machine>,
}

impl Hosted {
    pub fn new(
        name: String,
        services: Arc<Services>,
        folder: Option<PathBuf>,
        echo: Option<Echo>,
    ) -> Arc<Self> {
        let state = Mutex::new(State { since: unix_seconds(), ..State::default() });
        let (redeploying, submission, changed) = Default::default();
        Arc::new(Self { name, services, folder, echo, redeploying, submission, state, changed })
    }

    pub fn phase(&self) -> Phase {
        self.state.lock().phase
    }

    pub fn submission(&self) -> Option<Submission> {
        self.submission.lock().clone()
    }

    /// Takes what its file says, without writing that.
    pub fn adopt(&self, submission: Submission) {
        self.state.lock().held_until = submission.held_until;
        *self.submission.lock() = Some(submission);
    }

    /// Returns once the change would survive a crash. If it fails, nothing has changed.
    pub fn commit(&self, change: impl FnOnce(&mut Submission)) -> Result<(), Refusal> {
        let mut stored = self.submission.lock();
        let Some((before, folder)) = stored.as_mut().zip(self.folder.as_ref()) else { return Ok(()) };
        let mut after = before.clone();
        change(&mut after);
        if after != *before {
            after.write(folder).map_err(Refusal::unavailable)?;
            self.state.lock().held_until = after.held_until;
            *before = after;
        }
        Ok(())
    }

    pub fn enter(&self, phase: Phase, failure: Option<String>) {
        let mut state = self.state.lock();
        let failure = failure.map(|failure| state.secrets.mask(&failure));
        (state.phase, state.since, state.failure) = (phase, unix_seconds(), failure);
        self.changed.notify_all();
    }

    fn not_running(&self, phase: Phase) -> Refusal {
        Refusal::conflict(format!(
            "`{}` is not running: its state is `{}`",
            self.name,
            crate::api::word(phase)
        ))
    }

    /// The running topology, and what describes it.
    fn running(&self) -> Result<(Box<dyn Running>, Arc<Description>), Refusal> {
        let state = self.state.lock();
        let handle =
            state.live.as_ref().filter(|_| state.phase == Phase::Running).map(|live| live.handle.another());
        handle.zip(state.description.clone()).ok_or_else(|| self.not_running(state.phase))
    }
}

impl State {
    fn held_seconds(&self) -> Option<f64> {
        Some((self.held_until - unix_seconds()) as f64).filter(|left| *left > 0.0)
    }
}
