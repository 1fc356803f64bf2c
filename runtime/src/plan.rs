//! A DAG that is ready to run. Making one touches nothing outside the process.

use std::sync::Arc;
use std::time::Duration;

use orientstream_spec::manifest::Blocks;
use orientstream_spec::{
    Bounds, CostWeights, Description, Limits, Machine, OperatorDescription, Role, Routing, Slo, TuningMode,
    WindowShape,
};

use crate::{
    Bolt, Context, Failure, Hosting, OpenDecider, OptionalPlan, SharedState, Spout, StateShape, Visible,
};

/// Opens a source. It is called once, when the topology starts.
pub type OpenSpout = Box<dyn FnOnce(&Context) -> Result<Box<dyn Spout>, Failure> + Send>;
/// Opens what an operator's executors share. It is called once, after every spout has opened.
pub type OpenBolt = Box<dyn FnOnce(&Context) -> Result<MakeBolt, Failure> + Send>;
/// Makes one executor's bolt, at the start or at a redeploy. It must be quick.
pub type MakeBolt = Box<dyn Fn() -> Box<dyn Bolt> + Send + Sync>;

pub struct Plan {
    pub name: String,
    pub slo: Slo,
    pub mode: TuningMode,
    pub cost: CostWeights,
    pub limits: Limits,
    pub machine: Machine,
    pub blocks: Blocks,
    pub key_groups: usize,
    /// `None` to derive it from the SLO.
    pub checkpoint_interval: Option<Duration>,
    /// For the sinks that are [`Visible::InTransaction`].
    pub decider: Option<OpenDecider>,
    pub shared_state: Option<Arc<dyn SharedState>>,
    /// Every operator comes after its inputs.
    pub operators: Vec<Operator>,
    /// In order of priority. `operators` has nothing that only these need.
    pub optional: Vec<OptionalPlan>,
    pub hosting: Hosting,
}

pub struct Operator {
    pub id: String,
    pub kind: String,
    pub inputs: Vec<Input>,
    pub bounds: Bounds,
    pub traits: Traits,
    /// `None` if it leaves nothing in a checkpoint.
    pub state: Option<StateShape>,
    pub body: Body,
}

/// The component that an operator belongs to: `counts` for `counts/combine`.
pub(crate) fn component_of(operator: &str) -> &str {
    operator.split('/').next().unwrap_or_default()
}

pub enum Body {
    Spout(OpenSpout),
    Bolt(OpenBolt),
    Sink(OpenBolt),
}

/// How an operator must be run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// It gets blocks in the order in which the spouts cut them. Keyed state needs this.
    pub ordered: bool,
    /// It mostly waits on something outside, so each executor has a thread of its own.
    pub waits: bool,
    /// Each record takes long and a block adds nothing, so blocks are sliced among the executors.
    pub slow_per_record: bool,
    /// It calls [`Output::hold`](crate::Output::hold).
    pub holds: bool,
    pub tick: Option<Duration>,
    /// It is an origin of watermarks. It must be ordered and have one executor.
    pub sets_watermark: bool,
    /// It gets [`SourceNews`](crate::SourceNews) of its one spout, whose partitions are idle after this silence.
    pub idle_after: Option<Duration>,
    /// It gets the watermarks of the origins upstream.
    pub event_time: bool,
    /// The most by which the event time of what it emits trails its watermark, in microseconds.
    pub time_lag: i64,
    pub window: Option<WindowShape>,
    /// Records a second that it never exceeds.
    pub max_rate: Option<f64>,
    /// For a sink.
    pub visible: Visible,
    /// For a spout: what it has read cannot be read again, so a restart would lose it.
    pub reads_once: bool,
    /// It is one end of a passage between the shards of a topology: a sink, or the spout just after it in the plan
    /// that reads what all shards' copies of that sink have written for this one.
    pub relays: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub operator: usize,
    pub stream: usize,
    pub route: Route,
}

/// Which executor gets a record. Columns are given by their index.
#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    /// Whichever is free first.
    Shuffle,
    /// The owner of the key's group.
    Fields(Vec<usize>),
    /// The less loaded of two that the key picks.
    PartialKey(Vec<usize>),
    All,
    /// The first.
    Global,
    /// The one whose number an integer column holds, modulo their count.
    Direct(usize),
}

impl Plan {
    pub fn describe(&self) -> Description {
        let mut operators: Vec<_> = self.operators.iter().map(Operator::describe).collect();
        for (index, operator) in operators.iter_mut().enumerate() {
            if operator.role == Role::Reader && self.operators[index].traits.relays {
                operator.inputs.push(index - 1);
            }
        }
        Description {
            name: self.name.clone(),
            slo: self.slo,
            mode: self.mode,
            cost: self.cost,
            // One process is one worker.
            limits: Limits { workers: 1, ..self.limits },
            machine: self.machine,
            key_groups: self.key_groups as u32,
            period_seconds: self.blocks.period.map(|period| period.as_secs_f64()),
            partitions: None,
            operators,
        }
    }
}

impl Operator {
    fn describe(&self) -> OperatorDescription {
        let role = match self.body {
            Body::Spout(_) => Role::Reader,
            Body::Bolt(_) => Role::Bolt,
            Body::Sink(_) => Role::Sink,
        };
        let all_are = |route: Route| self.inputs.iter().all(|input| input.route == route);
        let routing = match () {
            () if all_are(Route::Shuffle) => Routing::Shared,
            () if all_are(Route::All) => Routing::Broadcast,
            () => Routing::Keyed,
        };
        OperatorDescription {
            id: self.id.clone(),
            kind: self.kind.clone(),
            role,
            inputs: self.inputs.iter().map(|input| input.operator).collect(),
            routing,
            bounds: self.bounds,
            waits: self.traits.waits || role == Role::Reader,
            holds: self.traits.holds || self.traits.visible != Visible::AtOnce,
            max_rate: self.traits.max_rate,
            window: self.traits.window,
        }
    }
}
