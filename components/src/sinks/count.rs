use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Failure, Output};
use orientstream_spec::settings;

use crate::plan::{Scaling, Site, Stage};
use crate::registry::ComponentType;

settings! {
    /// Discards records. Their number is `records_out` in the report. Every field is still computed, so
    /// that a topology can be measured without a real sink.
    pub struct CountSink {}
}

impl ComponentType for CountSink {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        let route = site.stateless_route(&inputs.shape)?;
        site.delivery(&inputs, None);
        let stage = Stage::cloning("count", |_| Ok(Discard)).scaled(Scaling::UpTo(1));
        site.add(stage.fed(&inputs.streams, route, inputs.shape.columns()));
        Some(())
    }
}

#[derive(Clone)]
struct Discard;

impl Bolt for Discard {
    fn process(&mut self, _: usize, _: &RecordBatch, _: &mut Output) -> Result<(), Failure> {
        Ok(())
    }
}
