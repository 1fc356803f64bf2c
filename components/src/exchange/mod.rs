//! The shuffle between shards, through a repartition topic. Before a keyed stage `id`, `id/send` writes each row to
//! the partition of the shard that has its key group, `id/fetch` reads the shard's own partition, and `id/receive`
//! makes blocks and watermarks of that again.

mod fetch;
mod lag;
mod receive;
mod send;
mod senders;
mod stand_ins;
mod wire;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use orientstream_runtime::{
    Body, Context, Division, Failure, Input, Operator, Route, Shard, StateShape, Traits, Visible,
};
use orientstream_spec::{Bounds, OperatorDescription};
use parking_lot::Mutex;

use self::fetch::Fetch;
pub use self::lag::Lag;
use self::receive::Receiver;
use self::send::Sender;
pub use self::stand_ins::{Absent, Closed};
use crate::dead_letters::DeadLetters;
use crate::kafka::{Topic, Topics};
use crate::shape::Shape;
use crate::sinks::{DecidingCluster, OwnOutlet};

/// How often an idle shard says that it still is, while time depends on that.
const HEARTBEAT: Duration = Duration::from_millis(200);

pub struct Exchange {
    pub topic: Topic,
    pub shard: Shard,
    /// One for each input of the keyed stage.
    pub lanes: Vec<Lane>,
    /// If watermarks cross, the longest `idle_after` upstream.
    pub grace: Option<Duration>,
    pub draining: Option<Arc<Draining>>,
    pub lag: Arc<Lag>,
}

/// One round of a drain, in which each shard stops at the ends of its repartition topics.
#[derive(Debug, Default)]
pub struct Draining {
    pub rows_sent: AtomicU64,
    /// Every worker has been fenced, so a transaction that is still open will end soon, and is waited for.
    pub is_after_fencing: bool,
}

pub struct Lane {
    pub shape: Shape,
    /// Which columns cross.
    pub columns: Vec<bool>,
    /// `None` if all rows go to the first shard.
    pub key: Option<Vec<usize>>,
}

/// When this shard's receiver last heard something that the word of idle shards has a bearing on.
type Stirred = Arc<Mutex<Option<Instant>>>;

impl Exchange {
    /// The three operators, of which the first will have the index `at`. The last has a stream for each input.
    pub fn operators(
        self,
        id: &str,
        (inputs, at): (Vec<Input>, usize),
        deciding: &DecidingCluster,
        dead_letters: impl FnOnce(&Context) -> Result<DeadLetters, Failure> + Send + 'static,
    ) -> [Operator; 3] {
        let member = deciding.join(&self.topic.cluster, &Topics::Named(vec![self.topic.name.clone()]));
        let (has_time, deciding) = (self.grace.is_some(), deciding.clone());
        let shared = (Arc::new(self), Stirred::default());
        let [(sent, asked), (fetched, _), (received, told)] = [shared.clone(), shared.clone(), shared];
        let send = Body::Sink(Box::new(move |context| {
            let (outlet, groups) = (OwnOutlet::open(&deciding, member)?, context.key_groups);
            context.keeping.iter().for_each(|keeping| keeping.commit_with(outlet.clone()));
            let sender = Sender::new(sent, outlet, groups, asked, dead_letters(context)?);
            Ok(Box::new(move || Box::new(sender.clone())))
        }));
        let fetch = Body::Spout(Box::new(move |context| Ok(Box::new(Fetch::open(&fetched, context)?))));
        let receive = Body::Bolt(Box::new(move |_| {
            Ok(Box::new(move || Box::new(Receiver::new(&received, told.clone()))))
        }));
        let operator = |kind: &str, inputs, traits, body| Operator {
            id: format!("{id}/{kind}"),
            kind: kind.to_owned(),
            inputs,
            bounds: Bounds::pinned(1),
            traits,
            state: Some(StateShape { division: Division::Transient, ..StateShape::default() }),
            body,
        };
        let (relay, ordered) =
            (Traits { relays: true, ..Traits::default() }, Traits { ordered: true, ..Traits::default() });
        let sending = Traits {
            ordered: true,
            // The client may make it wait, which must not keep the worker's other shards from computing.
            waits: true,
            visible: Visible::InTransaction,
            event_time: has_time,
            tick: has_time.then_some(HEARTBEAT),
            ..relay
        };
        let whole = |input| Input { route: Route::Global, ..input };
        let messages = vec![Input { operator: at + 1, stream: 0, route: Route::Global }];
        [
            operator(OperatorDescription::SEND, inputs.into_iter().map(whole).collect(), sending, send),
            operator("fetch", Vec::new(), relay, fetch),
            operator("receive", messages, Traits { sets_watermark: has_time, ..ordered }, receive),
        ]
    }
}

/// As few blocks as keep each input's order. A column may be a placeholder in some and not in others.
fn joined_by_input(mut blocks: Vec<(usize, RecordBatch)>) -> Vec<Result<(usize, RecordBatch), Failure>> {
    blocks.sort_by_key(|(input, _)| *input);
    let runs = blocks.chunk_by(|one, next| one.0 == next.0 && one.1.schema_ref() == next.1.schema_ref());
    let join = |run: &[(usize, RecordBatch)]| {
        Ok((run[0].0, concat_batches(run[0].1.schema_ref(), run.iter().map(|(_, batch)| batch))?))
    };
    runs.map(join).collect()
}
