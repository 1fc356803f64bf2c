//! From a plan to running threads.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use orientstream_spec::ibloc::{Budget, Controller};
use orientstream_spec::{OperatorDescription, Role};
use parking_lot::Mutex;

use super::alignment::meetings;
use super::event_time::EventTime;
use super::flow::Flow;
use super::node::{Counts, Node};
use super::reader::Source;
use super::sampler::Sampler;
use super::{Engine, State};
use crate::{Body, Context, Ending, Failure, Input, Notify, Outcome, Plan, Stop, Traits};

impl Engine {
    /// Opens every operator and starts reading. The outcome arrives once the topology has ended.
    pub fn start(plan: Plan, notify: Notify) -> Result<(Arc<Self>, Receiver<Outcome>), Failure> {
        let (description, abort) = (plan.describe(), Stop::default());
        let context = |id: &str| Context {
            topology: plan.name.clone(),
            operator: id.to_owned(),
            memory_limit: plan.limits.memory_bytes,
            key_groups: plan.key_groups,
            abort: abort.clone(),
            notify: notify.clone(),
            keeping: None,
        };
        let (mut nodes, mut spouts, mut bolts) = (Vec::<Node>::new(), Vec::new(), Vec::new());
        for (index, (operator, described)) in
            plan.operators.into_iter().zip(&description.operators).enumerate()
        {
            for (number, input) in operator.inputs.iter().enumerate() {
                nodes[input.operator].consumers.push((index, number));
            }
            let event_time =
                EventTime::behind(operator.inputs.iter().map(|it| (it.operator, &nodes[it.operator])));
            nodes.push(Node { event_time, ..new_node(described, operator.traits, operator.inputs) });
            match operator.body {
                Body::Spout(open) => {
                    spouts.push((index, open(&context(&operator.id)).map_err(|it| it.within(&operator.id))?))
                }
                Body::Bolt(open) | Body::Sink(open) => bolts.push((index, open)),
            }
        }
        // Sinks open last, so that a missing input never costs an existing output.
        bolts.sort_by_key(|(index, _)| nodes[*index].role == Role::Sink);
        for (index, open) in bolts {
            let node = &mut nodes[index];
            node.make = Some(open(&context(&node.id)).map_err(|failure| failure.within(&node.id))?);
        }

        let (started, budget) = (Instant::now(), Budget::of(&description));
        let configuration = description.starting_configuration();
        for node in &mut nodes {
            node.resize(configuration.parallelism[&node.id] as usize, plan.key_groups, started)?;
        }
        let mut flow = Flow::new(nodes, budget, configuration.queue_bytes as usize, plan.key_groups);
        flow.advance(started)?;
        let readers: Vec<usize> = spouts.iter().map(|(node, _)| *node).collect();
        let source = |(node, _): &(usize, _)| Source {
            node: *node,
            controller: Controller::new(budget.stage),
            interval: plan.block_interval,
            position: Default::default(),
            reading: true,
            bulk: false,
            meetings: meetings(&flow.nodes, &readers, *node),
            waiting_for_room: false,
        };
        let sources = spouts.iter().map(source).collect();
        let state = State {
            flow,
            pools: Default::default(),
            sources,
            configuration,
            redeploys: Vec::new(),
            redeployed: false,
            resized_at: None,
            latencies: Default::default(),
            samples: Default::default(),
            samples_taken: 0,
            sampling: true,
            clock_wakes_at: started,
            moved_since_barrier: false,
            all_exhausted: true,
            stopping: Ending::Stopped,
            finish: None,
            failure: None,
            ended: false,
        };
        let engine = Arc::new(Engine {
            description,
            started,
            state: Mutex::new(state),
            redeploying: Mutex::default(),
            stop_reading: Stop::default(),
            abort,
            work_ready: Default::default(),
            room: spouts.iter().map(|_| Default::default()).collect(),
            alarm: Default::default(),
            changed: Default::default(),
        });

        let sampler = Sampler::new(spouts.iter().map(|(_, spout)| spout.inlet()).collect(), started);
        let (ended, outcome) = channel();
        engine.spawn("clock", move |engine| _ = ended.send(engine.keep_time(sampler)))?;
        for (source, (_, spout)) in spouts.into_iter().enumerate() {
            engine
                .spawn("read", move |engine| engine.run_reader(source, spout))
                .inspect_err(|_| engine.abort())?;
        }
        Ok((engine, outcome))
    }
}

fn new_node(described: &OperatorDescription, traits: Traits, inputs: Vec<Input>) -> Node {
    Node {
        id: described.id.clone(),
        role: described.role,
        traits,
        period: Counts { arrived: vec![0; inputs.len()], ..Counts::default() },
        inputs,
        consumers: Vec::new(),
        make: None,
        shared: Default::default(),
        executors: Vec::new(),
        active: 0,
        markers: Default::default(),
        frontier: Default::default(),
        reached: Default::default(),
        resizing_to: None,
        finishing: false,
        watermark: crate::Watermark::At(i64::MIN),
        event_time: Default::default(),
        estimate: Default::default(),
    }
}
