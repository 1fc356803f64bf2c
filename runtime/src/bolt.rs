//! What a processing step implements. A sink is a bolt that emits nothing.

use std::any::Any;

use arrow::array::RecordBatch;

use crate::{Changes, Entry, Failure, Output, SourceNews};

/// One executor's instance of an operator. Only one thread at a time calls it.
pub trait Bolt: Send {
    /// Takes one block, which is never empty, from input number `input`.
    fn process(&mut self, input: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure>;

    /// Emits what it kept back after [`Output::hold`]. A sink is flushed after every run of blocks,
    /// and what it was given must be visible to readers when this returns, unless it waits for a commit.
    fn flush(&mut self, _out: &mut Output) -> Result<(), Failure> {
        Ok(())
    }

    /// Event time has reached `time`: every record before it has been processed, or is late.
    fn watermark(&mut self, _time: i64, _out: &mut Output) -> Result<(), Failure> {
        Ok(())
    }

    /// For an operator with [`Traits::idle_after`](crate::Traits::idle_after).
    fn source_news(&mut self, _news: SourceNews, _out: &mut Output) -> Result<(), Failure> {
        Ok(())
    }

    /// Called at the operator's tick interval, and after [`Output::wake_at`].
    fn tick(&mut self, _out: &mut Output) -> Result<(), Failure> {
        Ok(())
    }

    /// The last call, after a flush.
    fn finish(&mut self, _ending: Ending, _out: &mut Output) -> Result<(), Failure> {
        Ok(())
    }

    /// Writes what has changed since the last call or `restore`, in the groups that it now owns. Where
    /// checkpoints are kept, an operator with a [`StateShape`](crate::StateShape) gets this call after the
    /// flush at each barrier, and after `finish`. State that has no key belongs in group 0.
    fn save(&mut self, _changes: &mut Changes) -> Result<(), Failure> {
        Ok(())
    }

    /// Receives all the entries of one of its groups, in any order, before any other call. A tick follows,
    /// at which it can set its timers again.
    fn restore(&mut self, _group: usize, _entries: &[Entry]) -> Result<(), Failure> {
        Ok(())
    }

    /// Gives up the state of a key group, which is moving to another executor.
    fn take_group(&mut self, _group: usize) -> Option<GroupState> {
        None
    }

    /// Receives what another executor of the same operator gave up.
    fn put_group(&mut self, _group: usize, _state: GroupState) {}

    fn state_bytes(&self) -> usize {
        0
    }
}

/// One key group's state, handed over as it lies in memory.
pub struct GroupState(Box<dyn Any + Send>);

impl GroupState {
    pub fn new<T: Any + Send>(group: T) -> Self {
        Self(Box::new(group))
    }

    pub fn into_inner<T: Any>(self) -> T {
        *self.0.downcast().expect("the state is from an executor of the same operator")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The input has ended, so unfinished results are final.
    InputEnded,
    /// More input may come to a later run.
    Stopped,
}
