use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Failure, Output};
use orientstream_spec::settings;

use crate::plan::{Site, Stage, passing_all};
use crate::registry::ComponentType;

settings! {
    /// Emits the records of all its inputs as one stream. Fields are matched by name, and one that an
    /// input lacks is null in its records.
    pub struct Union {}
}

impl ComponentType for Union {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        let (shape, route) = (&inputs.shape, site.stateless_route(&inputs.shape)?);
        let stage = Stage::cloning("union", |_| Ok(PassOn));
        site.add(stage.fed(&inputs.streams, route, []).emits(shape.clone(), passing_all(shape)));
        Some(())
    }
}

#[derive(Clone)]
struct PassOn;

impl Bolt for PassOn {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        out.emit(batch.clone());
        Ok(())
    }
}
