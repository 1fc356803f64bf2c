//! All workers as one topology that a sidecar can tune.

mod gathering;
mod roster;

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use orientstream_runtime::{Failure, Notify, Stop};
use orientstream_spec::{Configuration, Description, Redeploy, Running, Sample, Tunable};
use parking_lot::{Condvar, Mutex};

use self::roster::Roster;
use crate::control::{Channel, Order};
use crate::launch::Findings;
use crate::{Job, Launcher, Probes, Processes, Run, Runs};

/// For workers that nothing is known to hinder.
const LONGEST_WAIT_FOR_WORKERS: Duration = Duration::from_secs(120);
const LONGEST_WAIT_FOR_ORDER: Duration = Duration::from_secs(10);
const CHECK: Duration = Duration::from_millis(50);

/// Each copy gets every sample.
#[derive(Clone)]
pub struct Fleet {
    shared: Arc<Shared>,
    description: Description,
    samples_seen: usize,
}

struct Shared {
    job: Job,
    run: Run,
    channel: Channel,
    stop: Stop,
    /// `None` once the workers have been let go.
    launcher: Mutex<Option<Box<dyn Launcher>>>,
    state: Mutex<State>,
    changed: Condvar,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

struct State {
    roster: Roster,
    /// These two come with the first report, which says what a worker's machine is.
    description: Option<Description>,
    order: Option<Order>,
    findings: Findings,
    samples: VecDeque<Sample>,
    samples_taken: usize,
    failure: Option<Failure>,
}

impl Fleet {
    /// Waits for a first worker. `None` if it is stopped before. `warn` hears the workers' warnings.
    pub fn gather(
        (job, runs, run): (Job, Arc<Runs>, Run),
        launcher: Box<dyn Launcher>,
        (stop, probes): (Stop, Probes),
        warn: Notify,
    ) -> Result<Option<Self>, Failure> {
        let (description, order, findings, samples, samples_taken, failure) = Default::default();
        let roster = Roster::new(run.partitions, Instant::now());
        let shared = Arc::new(Shared {
            channel: Channel::of_sidecar(&job, &run)?,
            launcher: Mutex::new(Some(launcher)),
            state: Mutex::new(State {
                roster,
                description,
                order,
                findings,
                samples,
                samples_taken,
                failure,
            }),
            changed: Condvar::new(),
            threads: Mutex::default(),
            job,
            run,
            stop,
        });
        let last = Channel::last_order(&shared.job, &shared.run)?;
        if let Some(launcher) = shared.launcher.lock().as_mut().filter(|it| it.owns_workers()) {
            let workers = last.as_ref().map_or(1, |order| order.configuration.workers);
            launcher.scale(workers.min(shared.job.description.limits.workers)).map_err(Failure::new)?;
        }
        let (listener, tender, told) = (shared.clone(), shared.clone(), warn.clone());
        *shared.threads.lock() = vec![
            std::thread::spawn(move || listener.listen(last, &probes, &*told)),
            std::thread::spawn(move || tender.tend(&runs, &*warn)),
        ];
        let mut state = shared.state.lock();
        while state.description.is_none() && !shared.stop.is_requested() {
            shared.changed.wait_for(&mut state, CHECK);
        }
        let description = state.description.clone();
        drop(state);
        match description {
            Some(description) => Ok(Some(Self { shared, description, samples_seen: 0 })),
            None => shared.disband().map(|()| None),
        }
    }

    /// Stops the workers that it started, and says why it ended if it was not told to.
    pub fn disband(self) -> Result<(), Failure> {
        self.shared.disband()
    }

    /// Waits until `is_done`, and returns for how long some partition stood still meanwhile.
    fn await_workers(
        &self,
        patience: Duration,
        is_done: impl Fn(&State) -> bool,
    ) -> Result<Duration, String> {
        let (mut state, began, mut paused) = (self.shared.state.lock(), Instant::now(), Duration::ZERO);
        while !is_done(&state) {
            let trouble = state.findings.trouble.clone().filter(|_| patience == LONGEST_WAIT_FOR_WORKERS);
            if self.shared.stop.is_requested() || trouble.is_some() || began.elapsed() > patience {
                let (at_work, seconds) = (state.roster.at_work(), began.elapsed().as_secs());
                return Err(
                    trouble.unwrap_or(format!("after {seconds}s the {at_work} at work are not as ordered"))
                );
            }
            let (before, stands_still) = (Instant::now(), !state.roster.idle_partitions().is_empty());
            self.shared.changed.wait_for(&mut state, CHECK);
            paused += if stands_still { before.elapsed() } else { Duration::ZERO };
        }
        Ok(paused)
    }
}

impl Shared {
    fn disband(&self) -> Result<(), Failure> {
        self.stop.request();
        std::mem::take(&mut *self.threads.lock()).into_iter().for_each(|thread| _ = thread.join());
        let mut launcher = self.launcher.lock().take();
        let failure = self.state.lock().failure.take();
        // Those that an earlier sidecar started go too, unless a later one has taken over.
        if launcher.as_mut().is_some_and(|it| it.owns_workers()) && failure.is_none() {
            let mut state = self.state.lock();
            let mut adopted = state.roster.present();
            adopted.retain(|name| !Processes::has_started(name));
            self.give_order(&mut state, |order| order.dismissed = adopted);
            self.channel.flush();
        }
        drop(launcher);
        failure.map_or(Ok(()), Err)
    }

    fn give_order(&self, state: &mut State, change: impl FnOnce(&mut Order)) -> u64 {
        let Some(order) = &mut state.order else { return 0 };
        change(order);
        order.number += 1;
        self.channel.send("order", order);
        order.number
    }
}

impl Tunable for Fleet {
    fn describe(&self) -> Description {
        self.description.clone()
    }

    fn sample(&mut self) -> Option<Sample> {
        let mut state = self.shared.state.lock();
        while state.samples_taken == self.samples_seen && !self.shared.stop.is_requested() {
            self.shared.changed.wait_for(&mut state, 4 * CHECK);
        }
        let forgotten = state.samples_taken - state.samples.len();
        let sample = state.samples.get(self.samples_seen.saturating_sub(forgotten))?.clone();
        self.samples_seen = forgotten.max(self.samples_seen) + 1;
        Some(sample)
    }

    /// The cheap changes come first, and stay if the workers then fail to come.
    fn apply(&mut self, to: &Configuration, reason: &str) -> Result<Redeploy, String> {
        let (from, began, shared) = (self.configuration(), Instant::now(), &*self.shared);
        let moves = to.workers != from.workers;
        // More workers than the limit may have been started by hand.
        self.description
            .admits(&Configuration { workers: if moves { to.workers } else { 1 }, ..to.clone() })?;
        let number = shared.give_order(&mut shared.state.lock(), |order| {
            let workers = if moves { to.workers } else { order.configuration.workers };
            order.configuration = Configuration { workers, ..to.clone() };
        });
        let is_obeyed = |state: &State| state.roster.orders().is_some_and(|(lowest, _)| lowest >= number);
        let mut paused = Duration::ZERO;
        if moves {
            shared.launcher.lock().as_mut().ok_or("the sidecar is stopping")?.scale(to.workers)?;
            shared.state.lock().findings.trouble = None;
            paused = self.await_workers(LONGEST_WAIT_FOR_WORKERS, |state| {
                state.roster.at_work() == to.workers
                    && state.roster.idle_partitions().is_empty()
                    && is_obeyed(state)
            })?;
        } else {
            self.await_workers(LONGEST_WAIT_FOR_ORDER, is_obeyed)?;
        }
        let state = shared.state.lock();
        // What was measured meanwhile is of neither configuration.
        self.samples_seen = state.samples_taken;
        Ok(Redeploy {
            at_seconds: state.samples.back().map_or(0.0, |sample| sample.at_seconds),
            pause_ms: paused.as_secs_f64() * 1e3,
            in_force_ms: began.elapsed().as_secs_f64() * 1e3,
            reason: reason.to_owned(),
            from,
            to: to.clone(),
        })
    }
}

impl Running for Fleet {
    fn configuration(&self) -> Configuration {
        let state = self.shared.state.lock();
        let ordered = state.order.as_ref().map(|order| order.configuration.clone());
        let ordered = ordered.unwrap_or_else(|| self.description.starting_configuration());
        Configuration { workers: state.roster.at_work().max(1), ..ordered }
    }

    fn another(&self) -> Box<dyn Running> {
        Box::new(self.clone())
    }
}
