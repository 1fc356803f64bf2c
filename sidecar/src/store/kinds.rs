//! What each kind of operator cost in the topologies that ran on this hardware before.

use std::collections::BTreeMap;

use orientstream_spec::{ExecutorSample, Machine, Sample};

use super::Store;

const MOST_TOPOLOGIES: u32 = 50;
const SAMPLES_OF_EACH: u32 = 20;

impl Store {
    /// For each kind, the work of the operator whose time per record is the median.
    pub(crate) fn work_by_kind(
        &mut self,
        machine: Machine,
    ) -> Result<BTreeMap<String, ExecutorSample>, String> {
        let query = sqlx::query_as(
            "SELECT topology, shape, sample FROM samples WHERE id IN (
                 SELECT recent.id FROM (SELECT topology, max(id) AS last FROM samples GROUP BY topology
                                        ORDER BY last DESC LIMIT ?1) AS each, samples AS recent
                 WHERE recent.id IN (SELECT id FROM samples WHERE topology = each.topology ORDER BY id DESC LIMIT ?2))
             AND iif(json_valid(features), features ->> '$.cluster.cores' = ?3
                     AND features ->> '$.cluster.memory_bytes' = ?4, 0)",
        );
        let query = query.bind(MOST_TOPOLOGIES).bind(SAMPLES_OF_EACH).bind(machine.cores);
        let fetched = query.bind(machine.memory_bytes as i64).fetch_all(&mut self.connection);
        let rows: Vec<(String, String, String)> =
            self.runtime.block_on(fetched).map_err(|it| self.blame(it))?;
        let mut operators: BTreeMap<(&str, &str), ExecutorSample> = BTreeMap::new();
        for (topology, shape, sample) in &rows {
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
