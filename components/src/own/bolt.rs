//! A user's bolt that takes a record at a time and keeps no state.

use std::sync::Arc;

use arrow::array::RecordBatch;
use orientstream_runtime::{Failure, Output, Traits};

use super::error::{Blame, guarded};
use super::fields::{Reading, block_of_records, shape_of};
use super::setup::Maker;
use super::{Record, Result, Setup};
use crate::bolts::program::keeping_times;
use crate::dead_letters::{DeadLetters, Fault};
use crate::plan::{Site, Stage};
use crate::registry::kind_of;
use crate::shape::Shape;

/// Turns each record into any number of others. Executors come and go as the load moves, so it may keep a cache or a
/// connection, but nothing that its results depend on: that takes a [`KeyedBolt`](super::KeyedBolt).
pub trait Bolt: Sized + Send + 'static {
    /// The fields that it reads. Its input may have more.
    type In: Record;
    /// The fields that it emits.
    type Out: Record;

    /// Reads its keys. It is called to check a manifest and then for each executor, so it should connect to nothing.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// If it fails, what it has pushed for this record is dropped.
    fn process(&mut self, record: Self::In, out: &mut Vec<Self::Out>) -> Result;
}

pub fn plan<B: Bolt>(site: &mut Site) -> Option<()> {
    let (maker, inputs) = (Maker::plan(site, B::new, &[]), site.inputs()?);
    site.require_append_only(&inputs.shape)?;
    let (route, reading) = (site.stateless_route(&inputs.shape), Reading::plan(site, &inputs.shape)?);
    let ((maker, _), input, reads) = (maker?, inputs.shape.clone(), reading.columns.clone());
    let (output, tuned) = (keeping_times(shape_of::<B::Out>(), std::slice::from_ref(&input)), maker.clone());
    let stage = Stage::new(kind_of(site), move |opening| {
        let shared = Arc::new(Shared { maker, reading, input, dead_letters: opening.dead_letters.clone() });
        Ok(move || Executor::<B> { shared: shared.clone(), bolt: None })
    });
    let stage = tuned.tune(stage, Traits::default()).fed(&inputs.streams, route?, reads);
    site.add(stage.emits(output, []).losing_places());
    Some(())
}

/// What a component's executors have in common.
pub struct Shared<T, In> {
    pub maker: Maker<T>,
    pub reading: Reading<In>,
    pub input: Shape,
    pub dead_letters: DeadLetters,
}

pub struct Executor<B: Bolt> {
    pub shared: Arc<Shared<B, B::In>>,
    pub bolt: Option<B>,
}

impl<B: Bolt> orientstream_runtime::Bolt for Executor<B> {
    fn process(
        &mut self,
        _: usize,
        block: &RecordBatch,
        out: &mut Output,
    ) -> std::result::Result<(), Failure> {
        let Shared { maker, reading, input, dead_letters } = &*self.shared;
        let (bolt, rows, mut results) =
            (maker.fill(&mut self.bolt)?, reading.rows(block)?, Results::default());
        for row in 0..block.num_rows() {
            results.add(row, |out| bolt.process(rows.get(row)?, out))?;
        }
        dead_letters.report(input, block, &results.emit(out), out)
    }
}

/// What the calls for one block have made.
pub struct Results<Out> {
    records: Vec<Out>,
    /// What one call pushes, so that it cannot touch what others did.
    pushed: Vec<Out>,
    faults: Vec<Fault>,
}

impl<Out> Default for Results<Out> {
    fn default() -> Self {
        Self { records: Vec::new(), pushed: Vec::new(), faults: Vec::new() }
    }
}

impl<Out: Record> Results<Out> {
    pub fn add(
        &mut self,
        row: usize,
        call: impl FnOnce(&mut Vec<Out>) -> Result,
    ) -> std::result::Result<(), Failure> {
        match guarded(|| call(&mut self.pushed)) {
            Ok(()) => self.records.append(&mut self.pushed),
            Err(error) => self.faults.push((row, error.into_reason(Blame::Record)?)),
        }
        self.pushed.clear();
        Ok(())
    }

    /// Returns the rows that failed.
    pub fn emit(self, out: &mut Output) -> Vec<Fault> {
        out.emit(block_of_records(self.records));
        self.faults
    }
}
