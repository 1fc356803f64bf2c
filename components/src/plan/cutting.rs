//! Makes one shard's plan: the whole topology, with an exchange before each stage that needs all of a key's rows.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use orientstream_runtime::{
    Arrivals, Body, Bolt, Cut, Division, Failure, Inlet, Input, Operator, Output, Plan, Position, Read,
    Route, Spout,
};
use orientstream_spec::manifest::{Grouping, Manifest};
use orientstream_spec::{Bounds, Description};

use super::fingerprint::fingerprint;
use super::graph::{Graph, Planned};
use super::planner::Planner;
use super::stage::Feed;
use super::{Scaling, Shared, Sharing};
use crate::dead_letters::DeadLetters;
use crate::exchange::{Exchange, Lane};
use crate::kafka::Cluster;
use crate::places::Places;
use crate::sinks::MarkerPlace;

/// Where a stage's records are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    /// Each stays in the shard that it was in.
    Local,
    /// All are in the first shard already.
    First,
    /// They come through an exchange.
    Crossing { to_first: bool },
}

impl Placement {
    fn is_first(self) -> bool {
        matches!(self, Self::First | Self::Crossing { to_first: true })
    }
}

fn key_of(feed: &Feed) -> Option<&Vec<usize>> {
    if let Route::Fields(columns) = &feed.route { Some(columns) } else { None }
}

impl Graph {
    pub(super) fn placements(&self, manifest: &Manifest) -> Vec<Placement> {
        let mut all: Vec<Placement> = Vec::new();
        for Planned { stage, component, .. } in &self.stages {
            let component = manifest.components.iter().find(|it| it.id.value == *component);
            // Code that we cannot see into may count on the grouping that it is given.
            let is_entry = stage
                .feeds
                .iter()
                .any(|it| Some(&self.stages[it.stream.stage].component) != component.map(|it| &it.id.value));
            let written =
                component.filter(|it| is_entry && stage.traits.idle_after.is_none() && !self.keeps_keys(it));
            let written = written.and_then(|it| it.common.grouping.as_ref()).map(|it| &it.value);
            let is_keyed = stage.feeds.iter().all(|feed| key_of(feed).is_some());
            // A row that moves to another key could be taken back by one shard after another has put it anew.
            let may_move = |feed: &Feed| {
                let keys = feed.stream.shape.key.as_ref().zip(key_of(feed));
                stage.kind != "aggregate"
                    && keys.is_some_and(|(own, by)| by.iter().any(|it| !own.contains(it)))
            };
            let to_first = match written {
                _ if stage.stateful => Some(!is_keyed || stage.feeds.iter().any(may_move)),
                Some(Grouping::Global) => Some(true),
                Some(Grouping::Fields(_)) if is_keyed => Some(false),
                _ => None,
            };
            let is_there =
                !stage.feeds.is_empty() && stage.feeds.iter().all(|it| all[it.stream.stage].is_first());
            all.push(match to_first {
                Some(true) | None if is_there => Placement::First,
                Some(to_first) => Placement::Crossing { to_first },
                None => Placement::Local,
            });
        }
        all
    }

    /// For each stage that watermarks reach and that they are needed at or after: the longest `idle_after` upstream.
    fn graces(&self) -> Vec<Option<Duration>> {
        let (mut sent, mut reaching): (Vec<Option<Duration>>, Vec<_>) = Default::default();
        for Planned { stage, .. } in &self.stages {
            let upstream = stage.feeds.iter().filter_map(|feed| sent[feed.stream.stage]).max();
            reaching.push(upstream);
            sent.push(if stage.traits.sets_watermark {
                Some(stage.traits.idle_after.unwrap_or_default())
            } else {
                upstream
            });
        }
        let mut is_needed = vec![false; self.stages.len()];
        for (index, Planned { stage, .. }) in self.stages.iter().enumerate().rev() {
            is_needed[index] = stage.traits.event_time || is_needed[index] && !stage.traits.sets_watermark;
            let passes_on = is_needed[index];
            stage.feeds.iter().for_each(|feed| is_needed[feed.stream.stage] |= passes_on);
        }
        reaching.into_iter().zip(is_needed).map(|(grace, is_needed)| grace.filter(|_| is_needed)).collect()
    }

    fn exchanges(
        &self,
        placements: &[Placement],
        cluster: &Cluster,
        sharing: &Sharing,
    ) -> Vec<Option<Exchange>> {
        let (wanted, graces, mut numbers) = (self.wanted(), self.graces(), 1..);
        let exchange = |(index, Planned { id, stage, .. }): (usize, &Planned)| {
            let Placement::Crossing { to_first } = placements[index] else { return None };
            let lane = |feed: &Feed| {
                let (shape, needs) = (feed.stream.shape.clone(), stage.needs(feed, &wanted[index]));
                let columns = (0..shape.width()).map(|column| needs.contains(&column)).collect();
                Lane { shape, columns, key: key_of(feed).filter(|_| !to_first).cloned() }
            };
            Some(Exchange {
                topic: cluster.topic(&sharing.topics.repartition(numbers.next()?, id)),
                shard: sharing.shard,
                lanes: stage.feeds.iter().map(lane).collect(),
                grace: graces[index],
                draining: sharing.draining.clone(),
            })
        };
        self.stages.iter().enumerate().map(exchange).collect()
    }
}

/// Part of the fingerprint, so that releases that plan a manifest differently never share its topics.
fn spell(exchanges: &[Option<Exchange>]) -> String {
    let numbers = |all: &mut dyn Iterator<Item = usize>| all.map(|it| format!("{it},")).collect::<String>();
    let lane = |(stage, Lane { columns, key, .. }): (usize, &Lane)| {
        let crossing = numbers(&mut (0..columns.len()).filter(|it| columns[*it]));
        format!("{stage}:{crossing}by {};", numbers(&mut key.iter().flatten().copied()))
    };
    let lanes = exchanges
        .iter()
        .enumerate()
        .flat_map(|(at, it)| it.iter().flat_map(|it| &it.lanes).map(move |it| (at, it)));
    lanes.map(lane).collect()
}

impl Planner {
    /// The graph has passed `check_sharing`, and so has a Kafka spout.
    pub fn build_shard(&self, graph: Graph, places: &Places, sharing: &Sharing) -> (Plan, Option<Shared>) {
        let Some(backbone) = graph.backbone() else { return (self.build(graph, places), None) };
        let (manifest, Sharing { shard, topics, .. }) = (&self.manifest, sharing);
        let (placements, deciding) = (graph.placements(manifest), graph.guarantees.deciding.clone());
        let exchanges = graph.exchanges(&placements, &backbone.cluster, sharing);
        let fingerprint = fingerprint(manifest, &graph.uses.files, &spell(&exchanges));
        let repartition_topics = exchanges.iter().flatten().map(|it| it.topic.name.clone()).collect();
        let stages = Vec::from_iter(
            graph.stages.iter().map(|it| (it.component.clone(), it.stage.scaling, it.stage.stateful)),
        );
        let (id, partition) = (format!("{}-{}", topics.prefix, shard.number), shard.number as i32);
        deciding.note_commits_in(MarkerPlace { id, topic: topics.commits(), partition });

        let mut plan = self.build(graph, places);
        let (whole, mut moved_to, mut resizable) =
            (std::mem::take(&mut plan.operators), Vec::new(), Vec::new());
        for (index, (mut operator, exchange)) in whole.into_iter().zip(exchanges).enumerate() {
            let (component, scaling, is_stateful) = stages[index].clone();
            operator.inputs.iter_mut().for_each(|input| input.operator = moved_to[input.operator]);
            operator.state.iter_mut().flat_map(|it| &mut it.follows).for_each(|it| *it = moved_to[*it]);
            if let Some(exchange) = exchange {
                let (at, log) = (plan.operators.len(), self.logs[0].clone());
                let (places, secrets) = (places.clone(), manifest.secrets.clone());
                let dead_letters = move |context: &_| {
                    Ok(DeadLetters {
                        component,
                        places,
                        secrets,
                        log: Some(log.open(context)?),
                        is_echo: false,
                    })
                };
                let inputs = (operator.inputs.clone(), at);
                plan.operators.extend(exchange.operators(&operator.id, inputs, &deciding, dead_letters));
                for (stream, input) in operator.inputs.iter_mut().enumerate() {
                    *input = Input { operator: at + 2, stream, route: input.route.clone() };
                }
            }
            moved_to.push(plan.operators.len());
            resizable.extend((scaling != Scaling::AsStarted).then_some(plan.operators.len()));
            plan.operators.push(for_shard(operator, is_stateful && placements[index].is_first(), sharing));
        }
        plan.decider = deciding.decider(plan.checkpoint_interval);
        let description = Description { limits: plan.limits, partitions: Some(shard.of), ..plan.describe() };
        for index in resizable {
            plan.operators[index].bounds = Bounds { min: 1, start: 1, ..plan.operators[index].bounds };
        }
        (plan, Some(Shared { backbone, fingerprint, repartition_topics, description }))
    }
}

fn for_shard(mut operator: Operator, is_first_only: bool, sharing: &Sharing) -> Operator {
    let goes_first = is_first_only || matches!(operator.body, Body::Sink(_));
    operator.state.iter_mut().filter(|_| goes_first).for_each(|state| state.division = Division::First);
    operator.body = match operator.body {
        Body::Bolt(_) if is_first_only && sharing.shard.number > 0 => {
            Body::Bolt(Box::new(|_| Ok(Box::new(|| Box::new(Absent)))))
        }
        Body::Spout(open) if sharing.draining.is_some() => {
            Body::Spout(Box::new(|context| Ok(Box::new(Closed(open(context)?.starting_position())))))
        }
        body => body,
    };
    operator
}

/// Stands for a stage that runs in the first shard alone. The real one might emit a result for no input.
struct Absent;

impl Bolt for Absent {
    fn process(&mut self, _: usize, _: &RecordBatch, _: &mut Output) -> Result<(), Failure> {
        Err(Failure::new("a fault in OrientStream itself, please report it: rows came to the wrong shard"))
    }
}

/// A spout that stays where it is.
struct Closed(Position);

impl Spout for Closed {
    fn starting_position(&self) -> Position {
        self.0.clone()
    }

    fn read(&mut self, _: &Cut) -> Result<Read, Failure> {
        Ok(Read::Stop)
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        Arc::new(Self(Position::default()))
    }
}

impl Inlet for Closed {
    fn arrivals(&self, _: Instant) -> Arrivals {
        Arrivals::default()
    }
}
