//! How sinks take part in a checkpoint. Its steps, one checkpoint at a time, are:
//!
//! 1. Every executor passes the barrier, where a sink's [`Bolt::save`](crate::Bolt::save) is called.
//! 2. Each [`Committer`] prepares.
//! 3. The snapshot is stored durably.
//! 4. The [`Decider`] commits its transaction, and with it the checkpoint's id. Without one, step 3 decides.
//! 5. Each [`Committer`] commits, or finishes doing so when the topology resumes.
//!
//! A run completes a first checkpoint before it reads anything.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Context, Failure, Position};

/// Later checkpoints compare as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckpointId {
    /// Counts the starts of the topology. A process is fenced once there is a later one.
    pub epoch: u64,
    pub number: u64,
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "checkpoint {}", self.number)
    }
}

/// When a sink's output reaches its readers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visible {
    /// At each flush, so a crash may repeat it.
    #[default]
    AtOnce,
    /// When its [`Committer`] commits. It reports what it holds until then as its `state_bytes`. With one
    /// executor it gets later blocks during a commit while that is little, and with more it gets none.
    AfterCommit,
    /// When the [`Decider`] commits. It gets no later block until then.
    InTransaction,
}

/// A sink's part in each checkpoint. It is called off the data path, and may wait out an outage.
pub trait Committer: Send {
    /// Returns what the sink needs to resume: where it stands, and any output before the barrier that is not
    /// yet visible. What is visible must be durable by now.
    fn prepare(&mut self) -> Result<Vec<u8>, Failure>;

    /// Makes the output in `prepared` visible and durable. A fenced process may still get here, with the same
    /// `prepared` that its successor resumes from.
    fn commit(&mut self, id: CheckpointId, prepared: &[u8]) -> Result<(), Failure>;
}

/// The outside system whose transaction decides whether a checkpoint counts.
pub trait Decider: Send {
    /// Commits `id` with all that the [`Visible::InTransaction`] sinks have written, which may be nothing.
    fn commit(&mut self, id: CheckpointId) -> Result<(), Failure>;

    /// Whether its transaction holds something, even if no sink was given a record. Asked after step 2.
    fn has_output(&self) -> bool {
        false
    }
}

/// Fences earlier processes, settles what they left, and returns the last id that was committed. It is called
/// before any operator opens.
pub type OpenDecider = Box<dyn FnOnce(&Context) -> Result<OpenedDecider, Failure> + Send>;
pub type OpenedDecider = (Box<dyn Decider>, Option<CheckpointId>);

/// One operator's link to the checkpoints.
#[derive(Clone, Default)]
pub struct Keeping {
    /// Sixteen hex digits, the same for every run on this state and different for any other.
    pub lineage: String,
    /// The user lets this component give up what it cannot resume.
    pub may_drop: bool,
    pub(crate) resumed: Arc<Mutex<Option<Resumed>>>,
    pub(crate) committer: Arc<Mutex<Option<Box<dyn Committer>>>>,
}

/// What a spout or a sink left in the checkpoint that the topology resumes.
pub struct Resumed {
    pub id: CheckpointId,
    pub position: Position,
    /// What [`Committer::prepare`] returned.
    pub prepared: Vec<u8>,
    /// This is a savepoint or an older checkpoint, so later output may have been committed.
    pub rewound: bool,
}

impl Keeping {
    /// `None` for an operator that starts afresh, and on a second call.
    pub fn take_resumed(&self) -> Option<Resumed> {
        self.resumed.lock().take()
    }

    /// The position in what [`Keeping::take_resumed`] would return.
    pub fn resumed_position(&self) -> Option<Position> {
        Some(self.resumed.lock().as_ref()?.position.clone())
    }

    /// For a sink, while it opens.
    pub fn commit_with(&self, committer: impl Committer + 'static) {
        *self.committer.lock() = Some(Box::new(committer));
    }
}
