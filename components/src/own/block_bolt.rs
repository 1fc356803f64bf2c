//! A user's bolt that takes a block at a time.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Schema, SchemaRef};
use orientstream_runtime::{Failure, Output, Traits};

use super::error::{Blame, guarded};
use super::setup::Maker;
use super::{Error, Result, Setup};
use crate::bolts::program::keeping_times;
use crate::dead_letters::{DeadLetters, Fault};
use crate::facets;
use crate::plan::{Site, Stage};
use crate::registry::kind_of;
use crate::shape::{FIRST_FIELD, Shape, block_of_fields};
use crate::types::carried_as;

/// Like a [`Bolt`](super::Bolt), on Arrow record batches, which spares it the cost of each record. Text comes as
/// `Utf8View`, bytes as `BinaryView`, and timestamps in microseconds.
pub trait BlockBolt: Sized + Send + 'static {
    /// Reads its keys. It is called to check a manifest and then for each executor, so it should connect to nothing.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// The fields that it emits, given those of its input. An error here is a problem of the manifest.
    fn fields(&self, input: &Schema) -> Result<Schema>;

    /// Returns the columns of [`fields`](Self::fields) in order, with any number of rows. If it fails, it is called again
    /// on ever smaller parts of the block, until the records that it cannot take are alone.
    fn process(&mut self, block: &RecordBatch) -> Result<RecordBatch>;
}

pub fn plan<B: BlockBolt>(site: &mut Site) -> Option<()> {
    let (made, inputs) = (Maker::plan(site, B::new, &[]), site.inputs()?);
    site.require_append_only(&inputs.shape)?;
    let (route, (maker, bolt)) = (site.stateless_route(&inputs.shape)?, made?);
    let layout = match Layout::new(&bolt, inputs.shape.clone()) {
        Ok(layout) => layout,
        Err(error) => {
            return site.refuse(
                site.component.id.place,
                &format!("cannot read its input: {error}"),
                "check `from`",
            );
        }
    };
    let (output, tuned) = (layout.output.clone(), maker.clone());
    let stage = Stage::new(kind_of(site), move |opening| {
        let shared = Arc::new((maker, layout, opening.dead_letters.clone()));
        Ok(move || Executor { shared: shared.clone(), bolt: None })
    });
    let stage = tuned.tune(stage, Traits::default()).fed(&inputs.streams, route, inputs.shape.columns());
    site.add(stage.emits(output, []).losing_places());
    Some(())
}

pub struct Layout {
    input: Shape,
    /// The input as the bolt sees it.
    named: SchemaRef,
    pub output: Shape,
}

impl Layout {
    pub fn new(bolt: &impl BlockBolt, input: Shape) -> Result<Self> {
        let named = Arc::new(Schema::new(&input.schema().fields()[FIRST_FIELD..]));
        let mut fields = Vec::new();
        for field in guarded(|| bolt.fields(&named))?.fields() {
            let (name, kind) = (field.name(), field.data_type());
            if fields.iter().any(|(other, _)| other == name) {
                return Err(Error::new(format!("it would emit two fields named `{name}`")));
            }
            let carried = carried_as(kind)
                .ok_or_else(|| Error::new(format!("no stream can hold `{name}`, a {kind}")))?;
            fields.push((name.clone(), carried));
        }
        Ok(Self { output: keeping_times(Shape::new(fields), std::slice::from_ref(&input)), input, named })
    }

    fn call(&self, bolt: &mut impl BlockBolt, block: &RecordBatch) -> Result<RecordBatch> {
        let (columns, rows) = (block.columns()[FIRST_FIELD..].to_vec(), Some(block.num_rows()));
        let named = RecordBatch::try_new_with_options(
            self.named.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(rows),
        );
        let results = bolt.process(&named.map_err(Error::outage)?)?;
        // Two columns of one type would otherwise swap their names unnoticed.
        let names = results.schema_ref().fields().iter().map(|field| field.name().as_str());
        let kinds = results.columns().iter().map(|column| carried_as(column.data_type()));
        if !names.eq(self.output.names()) || !kinds.eq(self.output.fields().map(|(_, kind)| Some(kind))) {
            let declared = facets::fields(&self.output, self.output.columns());
            return Err(Error::outage(format!(
                "`process` must return the columns that `fields` declares, in order: {declared}"
            )));
        }
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let columns = results.columns().iter().zip(self.output.fields());
        let columns = columns.map(|(column, (_, kind))| cast_with_options(column, &kind, &strictly));
        Ok(block_of_fields(columns.collect::<std::result::Result<Vec<_>, _>>()?, results.num_rows()))
    }
}

pub struct Executor<B> {
    pub shared: Arc<(Maker<B>, Layout, DeadLetters)>,
    pub bolt: Option<B>,
}

impl<B: BlockBolt> orientstream_runtime::Bolt for Executor<B> {
    fn process(
        &mut self,
        _: usize,
        block: &RecordBatch,
        out: &mut Output,
    ) -> std::result::Result<(), Failure> {
        let (maker, layout, dead_letters) = &*self.shared;
        let (bolt, mut faults) = (maker.fill(&mut self.bolt)?, Vec::<Fault>::new());
        // Each is a first row and a count, and the earliest is on top.
        let mut parts = vec![(0, block.num_rows())];
        while let Some((first, count)) = parts.pop() {
            match guarded(|| layout.call(bolt, &block.slice(first, count))) {
                Ok(results) => out.emit(results),
                Err(error) => match (error.into_reason(Blame::Record)?, count / 2) {
                    (reason, 0) => faults.push((first, reason)),
                    (_, half) => parts.extend([(first + half, count - half), (first, half)]),
                },
            }
        }
        dead_letters.report(&layout.input, block, &faults, out)
    }
}
