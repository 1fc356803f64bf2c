//! Which executor and which worker each operator's records go to, in one configuration.

use orientstream_spec::{Configuration, Description, Role, Routing};

use super::{Assumptions, Calibration};

pub(super) struct Layout {
    pub configuration: Configuration,
    pub places: Vec<Places>,
}

/// Shares of an operator's records. Those of a broadcast add up to its copies.
pub(super) struct Places {
    /// A worker's executors are next to each other.
    pub executors: Vec<f64>,
    pub busiest_executor: f64,
    pub busiest_worker: f64,
    pub copies: f64,
    /// In each worker.
    pub width: f64,
}

/// Deals `pieces` to `places` in runs, the first piece with at least the share `hot`.
fn deal(pieces: u32, hot: f64, places: usize) -> Vec<f64> {
    let (mut shares, pieces) = (vec![0.0; places], if pieces == 0 { places } else { pieces as usize });
    let first = if pieces == 1 { 1.0 } else { hot.max(1.0 / pieces as f64) };
    for piece in 0..pieces {
        shares[piece * places / pieces] +=
            if piece == 0 { first } else { (1.0 - first) / (pieces - 1) as f64 };
    }
    shares
}

impl Layout {
    pub fn new(
        topology: &Description,
        calibration: &Calibration,
        assumptions: &Assumptions,
        configuration: Configuration,
    ) -> Self {
        let workers = configuration.workers as usize;
        let (mut places, mut by_worker) = (Vec::new(), Vec::<Vec<f64>>::new());
        for (operator, costs) in topology.operators.iter().zip(&calibration.operators) {
            let width = configuration.parallelism[&operator.id] as usize;
            let executors = match operator.routing {
                _ if operator.role == Role::Reader => {
                    deal(assumptions.partitions, assumptions.hot_partition, workers)
                }
                Routing::Keyed => match topology.partitions {
                    None => deal(topology.key_groups, costs.hot_key, workers * width),
                    // Workers take whole partitions, and each deals its key groups to its executors.
                    Some(partitions) => {
                        let groups = topology.key_groups.div_ceil(workers as u32);
                        let within = |(worker, share): (usize, f64)| {
                            let hot = if worker == 0 { (costs.hot_key / share).min(1.0) } else { 0.0 };
                            deal(groups, hot, width).into_iter().map(move |part| part * share)
                        };
                        deal(partitions, costs.hot_key, workers)
                            .into_iter()
                            .enumerate()
                            .flat_map(within)
                            .collect()
                    }
                },
                Routing::Broadcast => vec![1.0; workers * width],
                Routing::Shared => {
                    let upstream = &by_worker[operator.inputs[0]];
                    let whole = upstream.iter().sum::<f64>() * width as f64;
                    upstream.iter().flat_map(|share| std::iter::repeat_n(share / whole, width)).collect()
                }
            };
            let own =
                Vec::from_iter(executors.chunks(executors.len() / workers).map(|it| it.iter().sum::<f64>()));
            let most = |shares: &[f64]| shares.iter().copied().fold(0.0, f64::max);
            let (busiest_executor, busiest_worker, copies) = (most(&executors), most(&own), own.iter().sum());
            places.push(Places { executors, busiest_executor, busiest_worker, copies, width: width as f64 });
            by_worker.push(own);
        }
        Self { configuration, places }
    }
}
