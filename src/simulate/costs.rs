//! What the simulator is calibrated from: short real runs, or the samples that earlier runs stored.

use orientstream_cluster::Job;
use orientstream_components::{Checkpoints, Options, load_bytes};
use orientstream_runtime::{Plan, machine};
use orientstream_sidecar::simulator::Calibration;
use orientstream_spec::units::{show_bytes, show_rate};
use orientstream_spec::{Configuration, Description, Machine, Role, Sample};

use crate::exit::Exit;
use crate::offline::StoreArguments;
use crate::profile::{Answer, Order, rehearsal, widest};

/// Shares of what it reads flat out.
const QUIET: f64 = 0.03;
const PACES: [f64; 2] = [0.15, 0.5];
const RAN_OUT: &str = "the input ran out before it could be measured; give it more";
const STORED_SAMPLES: u32 = 10_000;

pub enum Source<'a> {
    Trials,
    Store(&'a StoreArguments),
}

impl Source<'_> {
    /// On `machine`, or else on this one.
    pub fn plan(&self, order: &Order, machine: Option<Machine>) -> Result<Plan, Exit> {
        let options = Options { set: order.set.clone(), machine, ..Options::default() };
        let loaded = match self {
            Self::Trials => rehearsal::plan_with(order, options)?,
            Self::Store(_) => {
                let options = Options { check_only: true, checkpoints: Checkpoints::Fresh, ..options };
                load_bytes(&order.manifest, &order.path, &options).map_err(Exit::Manifest)?
            }
        };
        Ok(loaded.plan)
    }

    /// If the store has samples of the manifest on workers: the topology with its shuffles, and what they cost.
    pub fn on_workers(
        &self,
        order: &Order,
        each: Machine,
        workers: u32,
        partitions: Option<u32>,
    ) -> Result<Option<(Description, Calibration)>, Exit> {
        let (Self::Store(store), Ok(job)) = (self, Job::load(&order.path, &order.set)) else {
            return Ok(None);
        };
        let here = job.describe(machine(), 1, None)?;
        let mut samples = store.open()?.store.recent_samples(&here, STORED_SAMPLES).map_err(Exit::Failed)?;
        samples.retain(|sample| !sample.workers.is_empty());
        Ok(Some(job.describe(each, workers, partitions)?).zip(Calibration::fit(&here, &samples)))
    }

    pub fn calibrate(&self, order: &mut Order, tell: &dyn Fn(String)) -> Result<Calibration, Exit> {
        let here = self.plan(order, None)?.describe();
        let (samples, why) = match self {
            Self::Trials => (measure(order, &here, tell)?, RAN_OUT),
            Self::Store(store) => (
                store.open()?.store.recent_samples(&here, STORED_SAMPLES).map_err(Exit::Failed)?,
                "the store has no sample in which this manifest's operators had input; leave `--store` out",
            ),
        };
        Calibration::fit(&here, &samples).ok_or_else(|| Exit::Usage(why.into()))
    }
}

fn measure(order: &mut Order, topology: &Description, tell: &dyn Fn(String)) -> Result<Vec<Sample>, Exit> {
    let mut run = |configuration: &Configuration, rate: Option<f64>| {
        (order.configuration, order.rate) = (Some(configuration.clone()), rate.map(|rate| rate.max(1.0)));
        let (answer, Configuration { threads, queue_bytes, .. }) = (order.carry_out()?, configuration);
        tell(format!(
            "measured at {}, threads {threads}, queues {}",
            show_rate(answer.read_rate),
            show_bytes(*queue_bytes)
        ));
        Ok::<_, Exit>(answer)
    };
    let wide = widest(topology);
    let narrow = Configuration { threads: 1, ..wide.clone() };
    let Answer { read_rate: capacity, mut samples, .. } = run(&wide, None)?;
    if samples.iter().all(|sample| sample.rate() == 0.0) {
        return Err(Exit::Usage(RAN_OUT.into()));
    }
    // Beside the usual blocks, small ones show what a block costs. The machine's speed drifts, so each is
    // measured straight after its partner, and at several rates.
    let cramped =
        |it: &Configuration| Configuration { queue_bytes: Configuration::MIN_QUEUE_BYTES, ..it.clone() };
    let paired = |it: &Configuration, share| [(it.clone(), share), (cramped(it), share)];
    let mut runs = vec![(wide.clone(), QUIET)];
    runs.extend(PACES.into_iter().flat_map(|share| paired(&wide, share)));
    // Flat out, several spouts do not keep to their shares of the load.
    if topology.operators.iter().filter(|operator| operator.role == Role::Reader).count() > 1 {
        samples.clear();
        runs.push((wide, 1.0));
    }
    runs.extend(paired(&narrow, 1.0));
    for (configuration, share) in runs {
        samples.extend(run(&configuration, Some(share * capacity))?.samples);
    }
    Ok(samples)
}
