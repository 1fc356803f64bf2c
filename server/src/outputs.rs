//! The files that each topology writes. Two that shared one would ruin each other's results.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use orientstream_components::is_same_file;
use orientstream_runtime::{Body, Failure, Plan};
use parking_lot::Mutex;

type Claims = BTreeMap<String, Vec<PathBuf>>;

/// A topology that is stopped keeps its files, since it will resume them.
#[derive(Default)]
pub struct Outputs(Mutex<Claims>);

impl Outputs {
    /// `folder` is where the plan's paths start.
    pub fn check(&self, plan: &Plan, folder: &Path) -> Result<(), Failure> {
        require_free(&self.0.lock(), &plan.name, &written_by(plan, folder))
    }

    /// In place of the topology's earlier files.
    pub fn claim(&self, plan: &Plan, folder: &Path) -> Result<(), Failure> {
        let (mut claims, files) = (self.0.lock(), written_by(plan, folder));
        require_free(&claims, &plan.name, &files)?;
        claims.insert(plan.name.clone(), files);
        Ok(())
    }

    pub fn release(&self, topology: &str) {
        self.0.lock().remove(topology);
    }
}

fn require_free(claims: &Claims, topology: &str, files: &[PathBuf]) -> Result<(), Failure> {
    for (other, taken) in claims.iter().filter(|(other, _)| *other != topology) {
        if let Some(file) = files.iter().find(|file| taken.iter().any(|it| is_same_file(it, file))) {
            return Err(Failure::refusal(format!(
                "`{topology}` writes to {}, which the topology `{other}` writes to; give it a path of its own, \
                 or `kill {other}` first",
                file.display()
            )));
        }
    }
    Ok(())
}

/// A sink names its file in its state's shape, which is part of the checkpoints' format.
fn written_by(plan: &Plan, folder: &Path) -> Vec<PathBuf> {
    let sinks = plan.operators.iter().filter(|it| matches!(it.body, Body::Sink(_)));
    let facets = sinks.filter_map(|sink| sink.state.as_ref()).flat_map(|state| &state.facets);
    let own = facets.filter(|facet| facet.name == "file").map(|facet| folder.join(&facet.value));
    own.chain(plan.optional.iter().flat_map(|query| written_by(&query.plan, folder))).collect()
}
