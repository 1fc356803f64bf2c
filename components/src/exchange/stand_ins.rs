//! Operators that take the place of others in a shard.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use orientstream_runtime::{Arrivals, Bolt, Cut, Failure, Inlet, Output, Position, Read, Spout};

/// Stands for a stage that runs in the first shard alone. The real one might emit a result for no input.
pub struct Absent;

impl Bolt for Absent {
    fn process(&mut self, _: usize, _: &RecordBatch, _: &mut Output) -> Result<(), Failure> {
        Err(Failure::new("a fault in OrientStream itself, please report it: rows came to the wrong shard"))
    }
}

/// A spout that stays where it is.
pub struct Closed(pub Position);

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
