//! From a plan to running threads.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use orientstream_spec::ibloc::{Budget, Controller, JobController};
use orientstream_spec::{Description, OperatorDescription, Role};
use parking_lot::Mutex;

use super::alignment::meetings;
use super::barriers::{Barriers, Checkpoints};
use super::clock::{BULK_FOR_A_SAMPLE, SAMPLE_PERIOD, next_beat};
use super::event_time::EventTime;
use super::flow::Flow;
use super::jobs::Jobs;
use super::memory::MemoryGuard;
use super::node::{Counts, Node};
use super::reader::Source;
use super::routing::owner;
use super::sampler::Sampler;
use super::task::guarded;
use super::{Engine, Part, State};
use crate::checkpoint::{Keeper, Recovered};
use crate::{
    Body, Context, Ending, Failure, Input, Keeping, Notify, Operator, Outcome, Plan, Resume, Spout,
    StateShape, StateStore, Stop, Traits,
};

/// What a sink holds for a commit is in memory several times over while that is stored.
const OUTPUT_SHARE_OF_MEMORY: u64 = 64;
const MOST_OUTPUT_BYTES: u64 = 16 << 20;
/// For the input that waits for its job.
const JOB_SHARE_OF_MEMORY: u64 = 8;
const MOST_JOB_BYTES: u64 = 1 << 30;

/// The operators, once they are open.
#[derive(Default)]
struct Opened {
    nodes: Vec<Node>,
    spouts: Vec<(usize, Box<dyn Spout>)>,
    keeping: Vec<(usize, String, Role, StateShape, Keeping)>,
}

impl Engine {
    /// Opens every operator and starts reading. The outcome arrives once the topology has ended.
    pub fn start(
        mut plan: Plan,
        notify: Notify,
        stored: Option<(&mut StateStore, &Resume)>,
        part: Part,
    ) -> Result<(Arc<Self>, Receiver<Outcome>), Failure> {
        let description = plan.describe();
        let context = Context {
            topology: plan.name.clone(),
            operator: plan.name.clone(),
            memory_limit: plan.limits.memory_bytes,
            key_groups: plan.key_groups,
            abort: if let Part::Optional { abort, .. } = &part {
                abort.clone()
            } else {
                plan.hosting.abort.clone()
            },
            notify,
            progress: Arc::default(),
            stalls: Default::default(),
            keeping: None,
        };
        let recovered = stored.map(|(store, resume)| Recovered::of(store, &mut plan, resume, &context));
        let mut recovered = recovered.transpose()?;
        if let Some((recovered, shared)) = recovered.as_ref().zip(plan.shared_state.as_deref()) {
            recovered.restore_shared(shared)?;
        }
        let has_state = plan.operators.iter().any(|operator| operator.state.is_some());
        let Opened { mut nodes, spouts, keeping } =
            open(plan.operators, &description, &context, recovered.as_ref())?;
        let configuration = recovered
            .as_ref()
            .map_or_else(|| description.starting_configuration(), |it| it.configuration(&description));
        for node in &mut nodes {
            node.resize(configuration.parallelism[&node.id] as usize, plan.key_groups, Instant::now())?;
        }
        let mut memory = MemoryGuard::new(context.memory_limit, context.notify.clone());
        memory.shared_bytes = plan.hosting.is_shared.then_some(plan.machine.memory_bytes as f64);
        memory.has_state = has_state;
        recovered.iter_mut().try_for_each(|it| restore(it, &mut nodes, &mut memory))?;
        let resumed = recovered.as_ref().and_then(Recovered::id);
        let checkpoints = recovered.map(|recovered| Checkpoints {
            keeper: Keeper::new(recovered, keeping, configuration.clone(), context.clone()),
            shared: plan.shared_state,
        });

        let (started, budget) = (Instant::now(), Budget::of(&description));
        let mut flow = Flow::new(nodes, budget, configuration.queue_bytes as usize, plan.key_groups);
        flow.most_unfinished_rows = memory.most_unfinished_rows(0.0);
        if part.is_optional() {
            // Little is on its way, so it has little to finish when it must yield or stop.
            flow.budget.queue = 2.0 * budget.task;
        }
        flow.observer = plan.hosting.observer;
        flow.started = checkpoints.is_none();
        flow.most_output_bytes = (context.memory_limit / OUTPUT_SHARE_OF_MEMORY).min(MOST_OUTPUT_BYTES);
        flow.slots = plan.blocks.slots.map(|slots| slots as usize);
        flow.advance(started)?;
        let readers: Vec<usize> = spouts.iter().map(|(node, _)| *node).collect();
        let source = |(node, spout): &(usize, Box<dyn Spout>)| Source {
            node: *node,
            controller: Controller::new(plan.blocks.interval, budget.stage),
            position: if flow.started { Default::default() } else { spout.starting_position() },
            reading: true,
            bulk: false,
            backlog: Default::default(),
            meetings: meetings(&flow.nodes, &readers, *node),
            waiting_for_room: false,
            last_cut: started,
        };
        let sources = spouts.iter().map(source).collect();
        let interval = plan.checkpoint_interval.unwrap_or(Duration::from_secs_f64(budget.commit));
        let jobs = plan.blocks.period.map(|period| {
            let controller = JobController::new(plan.blocks.interval, period.as_secs_f64(), budget.stage);
            let most_bytes = (context.memory_limit / JOB_SHARE_OF_MEMORY).min(MOST_JOB_BYTES);
            Jobs::new(controller, period, plan.blocks.slots, most_bytes as usize)
        });
        let beat = plan.hosting.sample_beat;
        let may_grow = !part.is_optional() && configuration.threads < description.limits.threads;
        let state = State {
            jobs,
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
            next_sample: beat.map_or(started + SAMPLE_PERIOD, |beat| next_beat(beat, started)),
            bulk_until_sample: (may_grow && beat.is_none()).then_some(BULK_FOR_A_SAMPLE),
            sampling: true,
            next_memory_check: started,
            guard_dozes: false,
            clock_wakes_at: started,
            barriers: Barriers::new(checkpoints.is_some(), interval),
            committing: true,
            all_exhausted: true,
            stopping: Ending::Stopped,
            shut_out: part.is_optional(),
            outgrown: None,
            failure: None,
            ended: false,
        };
        let engine = Arc::new(Engine {
            description,
            resumed,
            part,
            started,
            state: Mutex::new(state),
            redeploying: Mutex::default(),
            stop_reading: Stop::default(),
            abort: context.abort,
            progress: context.progress,
            stalls: context.stalls,
            permits: plan.hosting.permits,
            work_ready: Default::default(),
            room: spouts.iter().map(|_| Default::default()).collect(),
            alarm: Default::default(),
            barrier_news: Default::default(),
            job_news: Default::default(),
            changed: Default::default(),
        });
        let outcome = engine.launch(spouts, checkpoints, memory).inspect_err(|_| engine.abort())?;
        Ok((engine, outcome))
    }

    /// Starts the threads, and waits for the first checkpoint.
    fn launch(
        self: &Arc<Self>,
        spouts: Vec<(usize, Box<dyn Spout>)>,
        checkpoints: Option<Checkpoints>,
        memory: MemoryGuard,
    ) -> Result<Receiver<Outcome>, Failure> {
        let sampler = Sampler::new(spouts.iter().map(|(_, spout)| spout.inlet()).collect(), self.started);
        let (ended, outcome) = channel();
        self.spawn("clock", move |engine| _ = ended.send(engine.keep_time(sampler, memory)))?;
        self.spawn("commit", move |engine| engine.send_barriers(checkpoints))?;
        if self.description.period_seconds.is_some() {
            self.spawn("jobs", |engine| engine.release_jobs())?;
        }
        for (source, (_, spout)) in spouts.into_iter().enumerate() {
            self.spawn("read", move |engine| engine.run_reader(source, spout))?;
        }
        let mut state = self.state.lock();
        while !state.flow.started && !state.ended {
            self.changed.wait(&mut state);
        }
        match state.failure.clone().filter(|_| !state.flow.started) {
            Some(failure) => Err(failure),
            None => Ok(outcome),
        }
    }
}

fn open(
    operators: Vec<Operator>,
    description: &Description,
    topology: &Context,
    recovered: Option<&Recovered>,
) -> Result<Opened, Failure> {
    let (mut opened, mut bolts) = (Opened::default(), Vec::new());
    let nodes = &mut opened.nodes;
    for (index, (operator, described)) in operators.into_iter().zip(&description.operators).enumerate() {
        let Operator { id, inputs, traits, state, body, .. } = operator;
        for (number, input) in inputs.iter().enumerate() {
            nodes[input.operator].consumers.push((index, number));
        }
        let mut event_time = EventTime::behind(inputs.iter().map(|it| (it.operator, &nodes[it.operator])));
        event_time.now = recovered.and_then(|recovered| recovered.event_time(&id)).unwrap_or(event_time.now);
        let keeping = recovered.map(|recovered| recovered.keeping(&id));
        let saves = keeping.is_some() && (state.is_some() || traits.event_time);
        nodes.push(Node { event_time, saves, ..new_node(described, traits, inputs) });
        let link = state.zip(keeping.clone());
        opened
            .keeping
            .extend(link.map(|(state, keeping)| (index, id.clone(), described.role, state, keeping)));
        let context = Context { operator: id.clone(), keeping, ..topology.clone() };
        match body {
            Body::Spout(open) => opened.spouts.push((index, open(&context).map_err(|it| it.within(&id))?)),
            Body::Bolt(open) | Body::Sink(open) => bolts.push((index, open, context)),
        }
    }
    // Sinks open last, so that a missing input never costs an existing output.
    bolts.sort_by_key(|(index, ..)| nodes[*index].role == Role::Sink);
    for (index, open, context) in bolts {
        nodes[index].make = Some(open(&context).map_err(|failure| failure.within(&context.operator))?);
    }
    Ok(opened)
}

/// Hands each stored key group to the executor that now owns it.
fn restore(recovered: &mut Recovered, nodes: &mut [Node], memory: &mut MemoryGuard) -> Result<(), Failure> {
    recovered.restore_operators(|id, group, entries| {
        let Some(node) = nodes.iter_mut().find(|node| node.id == id) else { return Ok(()) };
        let executor = &mut node.executors[owner(group, node.active)];
        executor.next_tick.get_or_insert_with(Instant::now);
        let restored = guarded(|| executor.bolt.iter_mut().try_for_each(|bolt| bolt.restore(group, entries)));
        restored
            .map_err(|failure| Failure::lasting(format!("cannot restore its state: {failure}")).within(id))?;
        let bolts = node.executors.iter().flat_map(|executor| &executor.bolt);
        memory.check_restored(id, bolts.map(|bolt| bolt.state_bytes() as u64).sum())
    })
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
        saves: false,
        time_at_barrier: None,
        uncommitted: None,
        gate: None,
        watermark: crate::Watermark::At(i64::MIN),
        event_time: Default::default(),
        estimate: Default::default(),
    }
}
