//! Divides a manifest into regions: the primary query, and each optional sink with all that is upstream of it.
//! Each is planned by itself, so it computes only what its own sinks need.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use orientstream_runtime::{Body, Facet, Failure, Operator, OptionalPlan, Plan, StateLocation};
use orientstream_spec::OptionalMode;
use orientstream_spec::manifest::{Component, Manifest, Placed, Problems, Section};

use super::explain::Explanation;
use super::graph::Graph;
use super::region::Region;
use super::{Checkpoints, Planner, Rejected};
use crate::optional::{Books, CatchUp, Intake, Intakes, Lead, Skip, Tap};
use crate::places::Places;

/// What a `skip` query's tap may hold of each spout.
const TAP_SHARE_OF_MEMORY: u64 = 64;
const TAP_BYTES: (u64, u64) = (1 << 20, 8 << 20);
const SHORTEST_TAP_WAIT: Duration = Duration::from_secs(2);

/// An optional sink.
pub(super) struct Query {
    sink: String,
    mode: OptionalMode,
    components: BTreeSet<String>,
}

impl Graph {
    /// The components that `ids` depend on, and themselves.
    fn upstream(&self, ids: impl IntoIterator<Item = String>) -> BTreeSet<String> {
        let mut ids: BTreeSet<String> = ids.into_iter().collect();
        for planned in self.stages.iter().rev() {
            if ids.contains(&planned.component) {
                ids.extend(
                    planned.stage.feeds.iter().map(|feed| self.stages[feed.stream.stage].component.clone()),
                );
            }
        }
        ids
    }

    /// The optional queries of a whole topology, in order of priority.
    pub(super) fn optional_queries(&self, manifest: &Manifest, problems: &mut Problems) -> Vec<Query> {
        let sinks = || manifest.components.iter().filter(|component| component.section == Section::Sink);
        let mut queries = Vec::new();
        for sink in sinks() {
            let Some(Placed { value: mode, place }) = sink.common.optional else { continue };
            let mut refuse =
                |message: &str, fix| problems.add(place, format!("{} {message}", sink.title()), fix);
            let (id, components) = (&sink.id.value, self.upstream([sink.id.value.clone()]));
            let reads_once = self
                .stages
                .iter()
                .find(|it| it.stage.traits.reads_once && components.contains(&it.component));
            let reader = self.stages.iter().find(|it| {
                it.component != *id
                    && it.stage.feeds.iter().any(|feed| self.stages[feed.stream.stage].component == *id)
            });
            if queries.is_empty() && sinks().all(|sink| sink.common.optional.is_some()) {
                refuse(
                    "is optional, and so is every other sink, which leaves no primary query",
                    "remove `optional` from the sink that must keep the SLO",
                );
            } else if let Some(spout) = reads_once.filter(|_| mode == OptionalMode::CatchUp) {
                refuse(
                    &format!(
                        "cannot catch up, because the input of `{}` cannot be read again",
                        spout.component
                    ),
                    "write `optional: skip`, or read from a file or a topic",
                );
            } else if let Some(reader) = reader {
                refuse(
                    &format!("is optional, so `{}` cannot read its errors", reader.component),
                    "leave them unread, and they are kept like any other dead letters",
                );
            }
            queries.push(Query { sink: id.clone(), mode, components });
        }
        queries
    }

    fn produced(&self) -> impl Iterator<Item = (String, Vec<bool>)> {
        self.stages
            .iter()
            .zip(self.wanted())
            .map(|(planned, mut wanted)| (planned.id.clone(), wanted.swap_remove(0)))
    }
}

impl Planner {
    fn components(&self, is_kept: impl Fn(&String) -> bool) -> Vec<Component> {
        self.manifest.components.iter().filter(|component| is_kept(&component.id.value)).cloned().collect()
    }

    fn spouts<'a>(&'a self, query: &'a Query) -> impl Iterator<Item = &'a String> {
        let spouts = self.manifest.components.iter().filter(|component| component.section == Section::Spout);
        spouts.map(|spout| &spout.id.value).filter(|id| query.components.contains(*id))
    }

    /// Plans the primary query, with the optional ones beside it.
    pub(super) fn divide(
        &self,
        whole: &Graph,
        queries: &[Query],
        explanation: &mut Explanation,
    ) -> Result<Plan, Rejected> {
        let ids = self.manifest.components.iter().map(|component| component.id.value.clone());
        let primary =
            whole.upstream(ids.filter(|id| queries.iter().all(|query| !query.components.contains(id))));
        let mut region = Region::default();
        for query in queries {
            for spout in
                self.spouts(query).filter(|id| query.mode == OptionalMode::Skip || primary.contains(*id))
            {
                region.leads.entry(spout.clone()).or_default();
            }
        }
        // The primary reads a spout that only `skip` queries use, and does nothing more with it.
        let is_only_read = |id: &String| region.leads.contains_key(id) && !primary.contains(id);
        let components = [self.components(|id| primary.contains(id)), self.components(is_only_read)].concat();
        let mut graph = self.wire(&components, region.clone())?;
        graph.stages.retain(|planned| !is_only_read(&planned.component) || planned.stage.feeds.is_empty());
        explanation.note_region(None, &graph);

        let places = Places::masking(self.manifest.secrets.clone());
        let (leads, mut optional) = (std::mem::take(&mut region.leads), Vec::new());
        region.elsewhere.extend(graph.produced());
        for query in queries {
            let intakes = self.intakes(query, &leads, &places);
            let reach = Arc::new(Intakes(self.spouts(query).map(|id| intakes[id].clone()).collect()));
            let own = Region { sink: Some(query.sink.clone()), intakes, ..region.clone() };
            let components = self.components(|id| query.components.contains(id));
            let graph = self.wire(&components, Region { suspects: Default::default(), ..own.clone() })?;
            explanation.note_region(Some(query.mode), &graph);
            let (mode, lead_places) = (query.mode, places.clone());
            if mode == OptionalMode::CatchUp {
                region.elsewhere.extend(graph.produced());
            }
            let plan = self.build_optional(graph, mode, &places);
            let mut planner = self.clone();
            planner.options.checkpoints = Checkpoints::Stored;
            let replan = Box::new(move || {
                let wire =
                    || planner.wire(&components, Region { suspects: Default::default(), ..own.clone() });
                let planned = super::with_deep_stack(|| {
                    wire().map(|it| planner.build_optional(it, mode, &lead_places))
                });
                planned.map_err(|rejected| Failure::new(rejected.to_string().trim_end()))
            });
            optional.push(OptionalPlan { sink: query.sink.clone(), mode, plan, replan, reach });
        }
        Ok(Plan { optional, ..self.build(graph, &places) })
    }

    fn intakes(
        &self,
        query: &Query,
        leads: &HashMap<String, Arc<Lead>>,
        places: &Places,
    ) -> HashMap<String, Intake> {
        let state =
            self.options.state_dir.clone().map(|folder| StateLocation::Folder(folder).of_region(&query.sink));
        let bytes =
            (self.limits().memory_bytes / TAP_SHARE_OF_MEMORY).clamp(TAP_BYTES.0, TAP_BYTES.1) as usize;
        let wait = Duration::from_secs_f64(self.manifest.policy.slo().latency_seconds).max(SHORTEST_TAP_WAIT);
        let intake = |spout: &String| {
            let log = state.as_ref().and_then(|it| Some(it.folder()?.join(format!("gaps-{spout}.jsonl"))));
            let (id, places, books) = (spout.clone(), places.clone(), Books::new(log));
            match (query.mode, leads.get(spout).cloned()) {
                (OptionalMode::Skip, Some(lead)) => {
                    Intake::Skip(Arc::new(Skip::new(lead, id, places, books, Tap::new(bytes, wait))))
                }
                (_, lead) => Intake::CatchUp(Arc::new(CatchUp::new(lead, id, places, books))),
            }
        };
        self.spouts(query).map(|spout| (spout.clone(), intake(spout))).collect()
    }

    fn build_optional(&self, graph: Graph, mode: OptionalMode, lead_places: &Places) -> Plan {
        let mut plan = match mode {
            OptionalMode::CatchUp => self.build(graph, &Places::masking(self.manifest.secrets.clone())),
            // Its records have the primary's places, whose names the primary stores.
            OptionalMode::Skip => Plan { shared_state: None, ..self.build(graph, lead_places) },
        };
        // State with gaps must not pass for exact after an edit.
        for Operator { body, state, .. } in &mut plan.operators {
            let name = if matches!(body, Body::Sink(_)) { "`optional`" } else { "sink's `optional`" };
            let facet = Facet { name: name.to_owned(), value: mode.name().to_owned() };
            state.iter_mut().for_each(|state| state.facets.push(facet.clone()));
        }
        plan
    }
}
