//! What the simulator is calibrated from: short real runs, or the samples that earlier runs stored.

use std::time::Duration;

use orientstream_components::{Checkpoints, Options, load_bytes};
use orientstream_runtime::Plan;
use orientstream_sidecar::simulator::Calibration;
use orientstream_spec::units::show_rate;
use orientstream_spec::{Configuration, Description, Machine, Sample};

use crate::exit::Exit;
use crate::offline::StoreArguments;
use crate::profile::{Order, rehearsal, widest};

/// Shares of what it reads flat out.
const PACES: [f64; 3] = [0.03, 0.15, 0.5];
/// Beside the usual blocks at the same rate, these show what a block costs.
const SMALL_BLOCKS: (f64, Duration) = (PACES[1], Duration::from_millis(2));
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

    pub fn calibrate(&self, order: &mut Order, tell: &dyn Fn(String)) -> Result<Calibration, Exit> {
        let here = self.plan(order, None)?.describe();
        let (samples, why) = match self {
            Self::Trials => {
                (measure(order, &here, tell)?, "the input ran out before it could be measured; give it more")
            }
            Self::Store(store) => (
                store.open()?.store.recent_samples(&here, STORED_SAMPLES).map_err(Exit::Failed)?,
                "the store has no sample in which this manifest's operators had input; leave `--store` out",
            ),
        };
        Calibration::fit(&here, &samples).ok_or_else(|| Exit::Usage(why.into()))
    }
}

fn measure(order: &mut Order, topology: &Description, tell: &dyn Fn(String)) -> Result<Vec<Sample>, Exit> {
    let (wide, mut samples) = (widest(topology), Vec::new());
    let mut run = |configuration: &Configuration, rate: Option<f64>, block_interval| {
        (order.configuration, order.rate, order.block_interval) =
            (Some(configuration.clone()), rate, block_interval);
        let answer = order.carry_out()?;
        let blocks = if block_interval.is_some() { ", in small blocks" } else { "" };
        tell(format!(
            "measured at {}, threads {}{blocks}",
            show_rate(answer.read_rate),
            configuration.threads
        ));
        samples.extend(answer.samples);
        Ok::<_, Exit>(answer.read_rate)
    };
    let capacity = run(&wide, None, None)?;
    if wide.threads > 1 {
        run(&Configuration { threads: 1, ..wide.clone() }, None, None)?;
    }
    for (share, interval) in
        PACES.map(|share| (share, None)).into_iter().chain([(SMALL_BLOCKS.0, Some(SMALL_BLOCKS.1))])
    {
        run(&wide, Some((share * capacity).max(1.0)), interval)?;
    }
    Ok(samples)
}
