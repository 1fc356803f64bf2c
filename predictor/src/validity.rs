//! Finds the figures in a sample that nothing may rest on.

use orientstream_spec::{Description, Sample};

/// A figure that is missing, negative or not a number.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub figure: String,
    /// The whole sample is of no use. Otherwise only that figure is ignored.
    pub spoils_sample: bool,
}

pub(crate) fn is_measurement(value: f64) -> bool {
    value.is_finite() && value >= 0.0
}

impl Fault {
    /// The worst fault in `sample`.
    pub fn find(topology: &Description, sample: &Sample) -> Option<Self> {
        if let Some(figure) = faulty_essential(topology, sample) {
            return Some(Self { figure, spoils_sample: true });
        }
        [("the latency", sample.latency.p99_ms), ("the process's CPU", sample.cores)]
            .into_iter()
            .find(|(_, value)| !is_measurement(*value))
            .map(|(figure, _)| Self { figure: figure.into(), spoils_sample: false })
    }
}

fn faulty_essential(topology: &Description, sample: &Sample) -> Option<String> {
    if !is_measurement(sample.period_seconds) || sample.period_seconds < 1e-3 {
        return Some("the sampling period".into());
    }
    if sample.operators.len() != topology.operators.len() {
        return Some("the list of operators".into());
    }
    if sample.sources.is_empty() || sample.sources.iter().any(|it| it.operator >= sample.operators.len()) {
        return Some("the list of sources".into());
    }
    for source in &sample.sources {
        if !is_measurement(source.rate) || !is_measurement(source.block_interval_ms) {
            return Some(format!(
                "the rate or block interval of `{}`",
                topology.operators[source.operator].id
            ));
        }
    }
    topology.operators.iter().zip(&sample.operators).find_map(|(operator, measured)| {
        let mut times =
            measured.executors.iter().flat_map(|it| [it.busy_seconds, it.blocked_seconds, it.cpu_seconds]);
        let sound = !measured.executors.is_empty() && times.all(is_measurement);
        (!sound).then(|| format!("the time spent by `{}`", operator.id))
    })
}
