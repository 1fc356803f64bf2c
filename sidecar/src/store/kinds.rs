//! What each kind of operator cost in the topologies that ran on this hardware before.

use std::collections::BTreeMap;

use orientstream_spec::{ExecutorSample, Machine, Sample};
use serde::Deserialize;

use super::Store;

const MOST_TOPOLOGIES: i64 = 50;
const SAMPLES_OF_EACH: i64 = 20;

/// The part of a sample's features that says where it was taken.
#[derive(Deserialize)]
struct Place {
    cluster: Machine,
}

impl Store {
    /// For each kind, the work of the operator whose time per record is the median.
    pub(crate) fn work_by_kind(&self, machine: Machine) -> Result<BTreeMap<String, ExecutorSample>, String> {
        let mut rows: Vec<(String, String, String, String)> = self.database.rows(
            "SELECT recent.topology, shape, sample, features
             FROM (SELECT topology, max(id) AS latest FROM samples GROUP BY topology ORDER BY latest DESC LIMIT $1) AS known,
                  samples AS recent
             WHERE recent.id IN (SELECT id FROM samples WHERE topology = known.topology ORDER BY id DESC LIMIT $2)",
            &[MOST_TOPOLOGIES.into(), SAMPLES_OF_EACH.into()],
        )?;
        rows.retain(|(.., features)| {
            serde_json::from_str(features).is_ok_and(|it: Place| it.cluster == machine)
        });
        let mut operators: BTreeMap<(&str, &str), ExecutorSample> = BTreeMap::new();
        for (topology, shape, sample, _) in &rows {
            let Ok(sample) = serde_json::from_str::<Sample>(sample) else { continue };
            // Time spent on retries measures an outage.
            for (operator, measured) in shape.split(' ').zip(&sample.operators).filter(|it| it.1.retries == 0)
            {
                operators.entry((topology.as_str(), operator)).or_default().add(&measured.total());
            }
        }
        let mut kinds: BTreeMap<&str, Vec<ExecutorSample>> = BTreeMap::new();
        for ((_, operator), work) in operators.into_iter().filter(|(_, work)| work.records_in > 0) {
            kinds.entry(operator.rsplit([':', '(']).nth(1).unwrap_or_default()).or_default().push(work);
        }
        let median = |(kind, mut all): (&str, Vec<ExecutorSample>)| {
            let each = |work: &ExecutorSample| work.busy_seconds / work.records_in as f64;
            all.sort_by(|a, b| each(a).total_cmp(&each(b)));
            (kind.to_owned(), all[all.len() / 2])
        };
        Ok(kinds.into_iter().map(median).collect())
    }
}
