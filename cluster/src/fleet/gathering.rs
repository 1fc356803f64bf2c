//! The fleet's two threads: one hears the workers, and one has the launcher look after them.

use std::time::{Duration, Instant, SystemTime};

use orientstream_components::Options;
use orientstream_runtime::Failure;
use orientstream_spec::Machine;

use super::{CHECK, Shared, State};
use crate::control::{Order, Report};
use crate::launch::Situation;
use crate::view::View;
use crate::{Probes, Runs};

const SAMPLES_KEPT: usize = 64;
const TENDING_PERIOD: Duration = Duration::from_millis(250);
const RUN_CHECK_PERIOD: Duration = Duration::from_secs(2);
/// Within this, every worker that is running has reported.
const ROLL_CALL: Duration = Duration::from_millis(1500);
/// A worker's request for memory is this multiple of what it has set aside.
const ROOM_TO_GROW: f64 = 1.25;

impl Shared {
    fn fail(&self, failure: Failure) {
        self.state.lock().failure.get_or_insert(failure);
        self.stop.request();
    }

    pub(super) fn listen(&self, earlier: Option<Order>, probes: &Probes, warn: &dyn Fn(&str)) {
        let mut view = None;
        while !self.stop.is_requested() {
            probes.turn(true);
            let report = self.channel.receive::<Report>(CHECK);
            if let Some(Report { worker, warnings, machine, .. }) = &report {
                warnings.iter().for_each(|warning| warn(&format!("worker `{worker}`: {warning}")));
                if view.is_none() {
                    view = self
                        .take_charge(*machine, earlier.as_ref())
                        .map_err(|failure| self.fail(failure))
                        .ok();
                }
            }
            let Some(view) = &view else { continue };
            let (state, now) = (&mut *self.state.lock(), Instant::now());
            report.into_iter().for_each(|report| state.roster.hear(report, now));
            state.roster.review(now);
            self.take_sample(state, view, now);
            self.changed.notify_all();
        }
    }

    /// The limits that a manifest leaves out are those of a worker's machine, and not of the sidecar's.
    fn take_charge(&self, machine: Machine, earlier: Option<&Order>) -> Result<View, Failure> {
        let options = Options { machine: Some(machine), ..Options::default() };
        let view = View::of(self.job.plan(self.run.first_shard(), options)?.1.description);
        let topology = &view.description;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let order = Order {
            // Far enough ahead that an earlier sidecar's next orders are still lower.
            number: now.max(earlier.map_or(0, |it| it.number + 1000)),
            configuration: earlier
                .map_or(topology.starting_configuration(), |it| topology.fitted(&it.configuration)),
            dismissed: Vec::new(),
        };
        let mut state = self.state.lock();
        (state.description, state.order) = (Some(topology.clone()), Some(order));
        self.give_order(&mut state, |order| {
            order.configuration.workers = earlier.map_or(1, |it| it.configuration.workers)
        });
        Ok(view)
    }

    fn take_sample(&self, state: &mut State, view: &View, now: Instant) {
        let Some(order) = &state.order else { return };
        let Some(mut sample) = state.roster.sample(view, &order.configuration, now) else { return };
        match state.roster.orders() {
            Some((_, highest)) if highest > order.number => {
                state.failure.get_or_insert(Failure::lasting("another sidecar has taken these workers over"));
                self.stop.request();
            }
            Some((lowest, _)) if lowest < order.number => self.channel.send("order", order),
            _ => {}
        }
        sample.worker_trouble = state.findings.trouble.clone().or(sample.worker_trouble);
        state.samples.push_back(sample);
        state.samples.drain(..state.samples.len().saturating_sub(SAMPLES_KEPT));
        state.samples_taken += 1;
    }

    pub(super) fn tend(&self, runs: &Runs, warn: &dyn Fn(&str)) {
        let (mut checked_at, mut told) = (Instant::now(), None);
        self.stop.sleep(ROLL_CALL);
        while self.stop.sleep(TENDING_PERIOD) {
            let situation = situation(&self.state.lock());
            let found = self.launcher.lock().as_mut().map(|launcher| launcher.tend(&situation));
            // Workers end when their run is closed, which is no trouble.
            if checked_at.elapsed() >= RUN_CHECK_PERIOD || matches!(found, Some(Err(_))) {
                checked_at = Instant::now();
                if runs.is_closed(&self.run).unwrap_or(false) {
                    warn("the workers' run is being ended, so the sidecar stops");
                    return self.stop.request();
                }
            }
            let findings = match found {
                Some(Ok(findings)) => findings,
                Some(Err(failure)) => return self.fail(failure),
                None => return,
            };
            let mut state = self.state.lock();
            // Without a first worker there is no tuner to raise the alarm.
            if state.description.is_none() && findings.trouble != told {
                told = findings.trouble.clone().inspect(|trouble| warn(trouble));
            }
            if findings.dismissed != state.findings.dismissed {
                self.give_order(&mut state, |order| order.dismissed = findings.dismissed.clone());
            }
            state.findings = findings;
        }
    }
}

fn situation(state: &State) -> Situation {
    let last = state.samples.back().filter(|sample| !sample.redeployed).zip(state.description.as_ref());
    let need = last.map(|(sample, topology)| {
        let fullest = sample.workers.iter().map(|worker| worker.memory_bytes).max().unwrap_or(0);
        let queues = topology.queue_budget(&sample.configuration) / u64::from(sample.configuration.workers);
        (sample.configuration.threads, (ROOM_TO_GROW * (fullest + queues) as f64) as u64)
    });
    Situation { present: state.roster.present(), need }
}
