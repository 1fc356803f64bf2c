//! What is wrong at one sample, with the bottleneck and what to do about it.

use orientstream_predictor::{Bottleneck, Capacity, Fault, Load, Predictor};
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};
use orientstream_spec::{Description, Sample};

use crate::Alarm;

/// A backlog gets this many samples to drain before its lateness is an alarm.
const LATE_SAMPLES: u32 = 8;
/// Skew is worth telling of once the load takes this share of the capacity that it leaves.
const NEAR_CEILING: f64 = 0.7;
/// A request is slow at this multiple of its usual time, if that is this share of the SLO.
const SLOW_REQUEST: (f64, f64) = (3.0, 0.05);
/// A cost that strays by this share of itself in a sample cannot be predicted.
const ERRATIC: f64 = 0.35;
/// What would suffice is worked out for this share of it in use.
const BUSY: f64 = 0.85;

pub(crate) struct Diagnosis<'a> {
    pub predictor: &'a Predictor,
    pub sample: &'a Sample,
    /// The highest level of the load in this run.
    pub peak_rate: f64,
    pub recent_rollbacks: usize,
    /// What the operator can do to let the sidecar act, if it is held back.
    pub brake: Option<String>,
}

pub(crate) fn of_fault(Fault { figure, spoils_sample }: &Fault) -> (Alarm, String) {
    let effect = if *spoils_sample { "nothing is decided until it is back" } else { "it is ignored" };
    (Alarm::FaultyFigure, format!("{figure} is missing or not a number, so {effect}"))
}

impl Diagnosis<'_> {
    pub fn troubles(&self) -> Vec<(Alarm, String)> {
        let pressure = self.predictor.pressure();
        let mut troubles = Vec::from_iter(self.memory());
        if let Some(operator) = pressure.failing {
            let message =
                format!("the service behind `{}` is failing; tuning waits for it", self.id(operator));
            troubles.push((Alarm::ServiceFailing, message));
        } else if pressure.starved {
            let message = "input is waiting while the executors are idle; check the source and the network";
            troubles.push((Alarm::Starved, message.into()));
        } else if !pressure.bulk {
            troubles.extend(self.wasteful_pin());
            if !pressure.is_idle() {
                let now = self.predictor.capacity(&self.sample.configuration, self.load());
                let limit = self.limit(now);
                let is_beyond = limit.as_ref().is_some_and(|(is_beyond, _)| *is_beyond);
                troubles.extend(limit.map(|(_, trouble)| trouble));
                troubles.extend(self.lateness(now).filter(|_| !is_beyond));
                troubles.extend(self.slow_service().into_iter().chain(self.wrong_model(now)));
            }
        }
        troubles
    }

    fn topology(&self) -> &Description {
        self.predictor.topology()
    }

    fn id(&self, operator: usize) -> &str {
        &self.topology().operators[operator].id
    }

    fn load(&self) -> Load {
        Load { rate: self.predictor.pressure().level(), bulk: false }
    }

    /// What no configuration gets past, and whether the load is beyond it already.
    fn limit(&self, now: Capacity) -> Option<(bool, (Alarm, String))> {
        let (topology, load) = (self.topology(), self.load());
        let required = load.rate.max(topology.slo.throughput.unwrap_or(0.0));
        if required < now.rate
            && !matches!(now.bottleneck, Bottleneck::Skew(..))
            && topology.limits.workers == 1
        {
            return None;
        }
        let ceiling = self.predictor.ceiling(&self.sample.configuration, topology.limits.workers, load);
        let alarm = match ceiling.bottleneck {
            Bottleneck::Skew(..) | Bottleneck::Partitions(..) => Alarm::Skew,
            Bottleneck::Service(_) => Alarm::SlowService,
            _ => Alarm::OutOfReach,
        };
        let is_beyond = required > ceiling.rate;
        if !is_beyond && (alarm != Alarm::Skew || required < NEAR_CEILING * ceiling.rate) {
            return None;
        }
        let start = if is_beyond { "the SLO is out of reach" } else { "the SLO is nearly out of reach" };
        let basis = if self.predictor.is_rough() { " (a rough figure, from a light load)" } else { "" };
        let (cause, cure) = self.explain(ceiling.bottleneck, required / BUSY / ceiling.rate);
        let (required, most) = (show_rate(required), show_rate(ceiling.rate));
        Some((
            is_beyond,
            (
                alarm,
                format!("{start}: it takes {required} and the most is {most}{basis}, as {cause}; {cure}"),
            ),
        ))
    }

    /// The cause of a limit, and what would raise it by `factor`.
    fn explain(&self, bottleneck: Bottleneck, factor: f64) -> (String, String) {
        let Description { operators, limits, machine, .. } = self.topology();
        let times = |count: u32| (f64::from(count) * factor).ceil();
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let allowed = self.predictor.allowance().cores;
        match bottleneck {
            Bottleneck::Executors(at) if operators[at].inputs.is_empty() => {
                (format!("one thread reads `{}`", self.id(at)), "divide its input among more spouts".into())
            }
            Bottleneck::Executors(at) if operators[at].waits || operators[at].bounds.max < allowed => {
                let most = operators[at].bounds.max;
                (
                    format!("`{}` is limited to a parallelism of {most}", self.id(at)),
                    format!("{} would suffice", times(most)),
                )
            }
            Bottleneck::Skew(at, share) => {
                let sends = format!("{} of the records of `{}` to one executor", percent(share), self.id(at));
                match self.hot_partition(|source| feeds(self.topology(), source, at)) {
                    Some(partition) => {
                        (format!("{partition}, and skew sends {sends}"), SPREAD_PARTITIONS.into())
                    }
                    None => {
                        (format!("skewed keys send {sends}"), "group by a finer key, or combine first".into())
                    }
                }
            }
            Bottleneck::Partitions(at, share) => match self.hot_partition(|source| source == at) {
                Some(partition) => (partition, SPREAD_PARTITIONS.into()),
                None => {
                    let cause =
                        format!("its partitions give one worker {} of `{}`", percent(share), self.id(at));
                    (cause, "add partitions".into())
                }
            },
            Bottleneck::MaxRate(at) => {
                let cure = show_rate(operators[at].max_rate.unwrap_or(0.0) * factor * BUSY);
                (format!("`{}` is held to its `max_rate`", self.id(at)), format!("{cure} would suffice"))
            }
            Bottleneck::Service(at) => (
                format!("the service behind `{}` answers no more, however many ask", self.id(at)),
                "give it more capacity".into(),
            ),
            _ if allowed < limits.threads.min(machine.cores) => (
                format!("other topologies leave it {allowed} of the cores"),
                format!("{} would suffice", times(allowed)),
            ),
            _ if limits.workers > 1 => (
                format!("`tuning.limits.workers` is {}", limits.workers),
                format!("{} would suffice", times(limits.workers)),
            ),
            _ if limits.threads < machine.cores => {
                (format!("`tuning.limits.threads` is {allowed}"), format!("{} would suffice", times(allowed)))
            }
            _ => (format!("every core is busy ({allowed})"), format!("{} would suffice", times(allowed))),
        }
    }

    fn hot_partition(&self, matters: impl Fn(usize) -> bool) -> Option<String> {
        self.sample
            .sources
            .iter()
            .filter(|source| source.partitions > 1 && matters(source.operator))
            .find_map(|source| {
                let (busiest, even) = (source.busiest_partition?, 1.0 / f64::from(source.partitions));
                let (id, percent) = (self.id(source.operator), 100.0 * busiest.share);
                (busiest.share > (2.0 * even).min(0.7)).then(|| {
                    format!("partition {} of `{id}` gets {percent:.0}% of its records", busiest.number)
                })
            })
    }

    fn name(&self, bottleneck: Bottleneck) -> String {
        match bottleneck {
            Bottleneck::Executors(at)
            | Bottleneck::Skew(at, _)
            | Bottleneck::Partitions(at, _)
            | Bottleneck::MaxRate(at) => {
                format!("`{}`", self.id(at))
            }
            Bottleneck::Service(at) => format!("the service behind `{}`", self.id(at)),
            Bottleneck::Threads | Bottleneck::Cores => {
                format!("the CPU, most of it for `{}`", self.id(self.heaviest(|it| it.cpu_seconds)))
            }
        }
    }

    fn heaviest(&self, weight: fn(&orientstream_spec::ExecutorSample) -> f64) -> usize {
        let weights = self.sample.operators.iter().map(|operator| weight(&operator.total())).enumerate();
        weights.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(at, _)| at)
    }

    fn lateness(&self, now: Capacity) -> Option<(Alarm, String)> {
        let pressure = self.predictor.pressure();
        if pressure.slow < 3 && pressure.late < LATE_SAMPLES {
            return None;
        }
        let [p99, slo] =
            [self.sample.latency.p99_ms / 1e3, self.topology().slo.latency_seconds].map(show_seconds);
        let message = if pressure.excess_backlog == 0.0 {
            let slowest = self.id(self.heaviest(|it| it.busy_seconds / it.blocks.max(1) as f64));
            format!(
                "p99 is {p99} with no backlog, over the SLO of {slo}, and `{slowest}` takes longest over a block; speed it up, or relax the SLO"
            )
        } else {
            let cure = match (&self.brake, pressure.read_rates[0] - pressure.level()) {
                (Some(brake), _) => brake.clone(),
                (None, gain) if gain > 0.0 => {
                    format!("it should drain in {}", show_seconds(pressure.excess_backlog / gain))
                }
                (None, _) => "it is not draining, so raise the limits or lighten the load".into(),
            };
            format!(
                "p99 is {p99}, over the SLO of {slo}, as a backlog waits for {}; {cure}",
                self.name(now.bottleneck)
            )
        };
        Some((Alarm::SloBroken, message))
    }

    fn slow_service(&self) -> Option<(Alarm, String)> {
        (0..self.topology().operators.len()).find_map(|at| {
            let times = self.predictor.service_times(at)?;
            let slow = (SLOW_REQUEST.0 * times.usual_seconds).max(SLOW_REQUEST.1 * self.topology().slo.latency_seconds);
            // Crowding is the sidecar's own doing, and it backs off first.
            (times.latest_seconds > slow && self.predictor.pressure().saturated == 0).then(|| {
                let ([now, usual], id) = ([times.latest_seconds, times.usual_seconds].map(show_seconds), self.id(at));
                (Alarm::SlowService, format!("the service behind `{id}` takes {now} where it took {usual}, which costs executors; look into it"))
            })
        })
    }

    fn wrong_model(&self, now: Capacity) -> Option<(Alarm, String)> {
        let at = match now.bottleneck {
            _ if self.recent_rollbacks < 2 && self.load().rate < 0.3 * now.rate => return None,
            Bottleneck::Executors(at) | Bottleneck::Skew(at, _) | Bottleneck::Service(at) => at,
            _ => self.heaviest(|it| it.cpu_seconds),
        };
        let what = match self.predictor.cost_noise(at) {
            noise if noise > ERRATIC => {
                format!("the cost of `{}` strays by {:.0}% from second to second", self.id(at), 100.0 * noise)
            }
            _ if self.recent_rollbacks >= 2 => format!(
                "{} redeploys were rolled back, and the bottleneck is {}",
                self.recent_rollbacks,
                self.name(now.bottleneck)
            ),
            _ => return None,
        };
        Some((
            Alarm::ModelWrong,
            format!(
                "the model is unreliable: {what}; look for other work on the machine, or pin its `parallelism`"
            ),
        ))
    }

    fn wasteful_pin(&self) -> Option<(Alarm, String)> {
        let (topology, current) = (self.topology(), &self.sample.configuration);
        let peak = Load { rate: self.peak_rate.max(topology.slo.throughput.unwrap_or(0.0)), bulk: false };
        let pinned =
            topology.operators.iter().enumerate().filter(|(_, it)| it.bounds.min > 2 && self.peak_rate > 0.0);
        pinned.into_iter().find_map(|(at, operator)| {
            let (least, needed) = (operator.bounds.min, self.predictor.executors_for(peak.rate / NEAR_CEILING, at, current, peak));
            (least > 2 * needed).then(|| {
                let (id, peak) = (&operator.id, show_rate(peak.rate));
                (Alarm::WastefulPin, format!("`{id}` is held at {least} executors, and the peak of {peak} needs {needed}; leave its `parallelism` out, or lower it"))
            })
        })
    }

    fn memory(&self) -> Option<(Alarm, String)> {
        let used = self.sample.memory_bytes / u64::from(self.sample.configuration.workers.max(1));
        let (allowed, limit) = (self.predictor.allowance().memory_bytes, self.topology().limits.memory_bytes);
        (used > allowed).then(|| {
            let over =
                if allowed < limit { "the share that other topologies leave it," } else { "its limit of" };
            let fullest = self.heaviest(|it| it.state_bytes as f64);
            let cure = match self.sample.operators[fullest].total().state_bytes > used / 10 {
                true => format!(", and `{}` has most state; allow more, or keep less", self.id(fullest)),
                false => ", with little state; allow more".into(),
            };
            (
                Alarm::OutOfMemory,
                format!("{} is in use, over {over} {}{cure}", show_bytes(used), show_bytes(allowed)),
            )
        })
    }
}

const SPREAD_PARTITIONS: &str = "have its producers spread their records";

/// Whether records get from the operator `from` to the operator `to`.
fn feeds(topology: &Description, from: usize, to: usize) -> bool {
    let mut reached = Vec::new();
    for (at, operator) in topology.operators.iter().enumerate() {
        reached.push(at == from || operator.inputs.iter().any(|input| reached[*input]));
    }
    reached[to]
}
