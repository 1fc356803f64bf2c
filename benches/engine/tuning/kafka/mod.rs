//! Real runs from Kafka under a load that swings tenfold: tuned, sized by hand, and fixed for the peak.

mod job;

use orientstream_spec::{Configuration, CostBasis};
use serde_json::Value;

use self::job::{JOBS, Job, Sizing};
use crate::Scale;
use crate::table::Figure;

/// Shares of the peak, each for as long as the others.
const SWING: [f64; 6] = [0.1, 1.0, 0.3, 0.1, 1.0, 0.1];
const STEP_SECONDS: u64 = 12;
/// The peak is this share of what gets through when the broker, the producer and the job all run flat out.
const PEAK: f64 = 0.7;
const MOST_PERCENT_OUTSIDE: f64 = 2.0;

/// Means over a run.
struct Bill {
    /// Each is CPU, then memory.
    used: [f64; 2],
    reserved: [f64; 2],
    executors: f64,
    percent_outside: f64,
    redeploys: f64,
    records: f64,
}

impl Bill {
    fn of(report: &Value) -> Self {
        let (total, mean) =
            (|key: &str| report[key].as_f64().unwrap(), |key: &str| report["mean"][key].as_f64().unwrap());
        Self {
            used: [mean("cores"), mean("memory_bytes")],
            reserved: [mean("threads"), mean("reserved_bytes")],
            records: total("records_in"),
            executors: mean("executors"),
            percent_outside: 100.0 * total("seconds_outside_slo") / total("wall_seconds"),
            redeploys: report["redeploys"].as_array().unwrap().len() as f64,
        }
    }

    /// No manifest key pins the queues, so a search's smallest are granted to it at no cost in CPU.
    fn with_least_queues(mut self) -> Self {
        let share = Configuration::MIN_QUEUE_BYTES as f64 / Configuration::DEFAULT_QUEUE_BYTES as f64;
        self.reserved[1] = self.used[1] + share * (self.reserved[1] - self.used[1]);
        self
    }
}

pub fn from_kafka(scale: Scale) -> Vec<Figure> {
    JOBS.iter().flat_map(|job| compare(job, scale.of(STEP_SECONDS) as f64)).collect()
}

fn compare(job: &Job, step_seconds: f64) -> Vec<Figure> {
    let peak = job.peak.unwrap_or_else(|| PEAK * job.flat_out());
    let steps = SWING.map(|share| (step_seconds, share * peak));
    let play = |sizing| {
        eprintln!("{}: {sizing:?}", job.name);
        Bill::of(&job.run(sizing, &steps))
    };
    let mut sizes = job.sizes().into_iter().peekable();
    let (fixed, executors) = loop {
        let (threads, executors) = sizes.next().unwrap();
        let bill = play(Sizing::Fixed { threads, executors });
        if bill.percent_outside <= MOST_PERCENT_OUTSIDE || sizes.peek().is_none() {
            break (bill.with_least_queues(), executors);
        }
    };
    let hand = play(Sizing::ByHand { executors: 2 * executors });
    let [used, reserved] = [CostBasis::Used, CostBasis::Reserved].map(|basis| play(Sizing::Tuned(basis)));
    let tuned = [("tuned for used cost", &used), ("tuned for reserved cost", &reserved)];
    let planned: f64 = steps.iter().map(|(seconds, rate)| seconds * rate).sum();
    let figure = |what: String, value, unit| Figure::new(format!("{}: {what}", job.name), value, unit);
    let mut figures = vec![figure("peak".into(), peak.round(), "/s")];
    for (name, bill) in tuned {
        figures.extend([
            figure(format!("{name}, outside the SLO"), bill.percent_outside, "%")
                .at_most(MOST_PERCENT_OUTSIDE),
            figure(format!("{name}, load read"), 100.0 * bill.records / planned, "%").at_least(99.0),
            figure(format!("{name}, changes"), bill.redeploys, "redeploys"),
        ]);
    }
    for (name, bill) in tuned.into_iter().chain([("by hand", &hand), ("fixed for peak", &fixed)]) {
        let ([cores, bytes], [threads, reserved]) = (bill.used, bill.reserved);
        let [bytes, reserved] = [bytes, reserved].map(|bytes| bytes / f64::from(1 << 20));
        println!(
            "{}, {name}: {cores:.3} cores, {threads:.2} threads, {:.1} executors, {bytes:.0} MiB used, {reserved:.0} MiB reserved, {:.1}% outside",
            job.name, bill.executors, bill.percent_outside
        );
    }
    let comparisons = [
        ("used, against by hand", used.used, hand.used, true),
        ("used, against fixed for peak", used.used, fixed.used, false),
        ("reserved, against by hand", reserved.reserved, hand.reserved, false),
        ("reserved, against fixed for peak", reserved.reserved, fixed.reserved, true),
    ];
    for (comparison, ours, theirs, is_judged) in comparisons {
        for (at, what) in ["CPU", "memory"].into_iter().enumerate() {
            let saved =
                figure(format!("{what} saved, {comparison}"), 100.0 * (1.0 - ours[at] / theirs[at]), "%");
            figures.push(match job.published_savings.filter(|_| is_judged) {
                Some(percents) => saved.at_least(percents[at]),
                None => saved,
            });
        }
    }
    figures
}
