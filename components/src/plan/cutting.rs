//! Makes one shard's plan: the whole topology, with an exchange before each stage that needs all of a key's rows.

use orientstream_runtime::{Body, Division, Input, Operator, Plan};
use orientstream_spec::{Bounds, Description};

use super::fingerprint::fingerprint;
use super::graph::{Graph, Planned};
use super::placement::{Placement, key_of};
use super::planner::Planner;
use super::stage::Feed;
use super::{Scaling, Shared, Sharing};
use crate::dead_letters::DeadLetters;
use crate::exchange::{Absent, Closed, Exchange, Lane};
use crate::kafka::Cluster;
use crate::places::Places;
use crate::sinks::MarkerPlace;

impl Graph {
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
                lag: sharing.lag.clone(),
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
        let fingerprint = fingerprint(manifest, (self.folder(), &graph.uses.files), &spell(&exchanges));
        let repartition_topics = exchanges.iter().flatten().map(|it| it.topic.name.clone()).collect();
        let stages = Vec::from_iter(graph.stages.iter().map(|it| (it.component.clone(), it.stage.scaling)));
        let (id, partition) = (format!("{}-{}", topics.prefix, shard.number), shard.number as i32);
        deciding.note_commits_in(MarkerPlace { id, topic: topics.commits(), partition });

        let mut plan = self.build(graph, places);
        let (whole, mut moved_to, mut resizable) =
            (std::mem::take(&mut plan.operators), Vec::new(), Vec::new());
        for (index, (mut operator, exchange)) in whole.into_iter().zip(exchanges).enumerate() {
            let (component, scaling) = stages[index].clone();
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
            plan.operators.push(for_shard(operator, placements[index].is_first(), sharing));
        }
        plan.decider = deciding.decider(plan.checkpoint_interval);
        let description = Description { limits: plan.limits, partitions: Some(shard.of), ..plan.describe() };
        for index in resizable {
            plan.operators[index].bounds = Bounds { min: 1, start: 1, ..plan.operators[index].bounds };
        }
        (plan, Some(Shared { backbone, fingerprint, repartition_topics, description }))
    }
}

fn for_shard(mut operator: Operator, is_first: bool, sharing: &Sharing) -> Operator {
    // A clock has no records there, but its time is needed.
    let is_first_only = is_first && !operator.traits.sets_watermark;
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
