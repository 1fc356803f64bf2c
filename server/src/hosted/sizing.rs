//! What an upgrade keeps of a topology's size.

use orientstream_spec::{Configuration, Description};

use super::Hosted;

impl Hosted {
    /// Its last configuration, less the operators whose `start` the upgrade raises above it.
    pub fn sizing_for(&self, upgraded: &Description) -> Option<Configuration> {
        let mut kept = self.submission()?.configuration?;
        let before = self.state.lock().description.clone();
        let start = |topology: &Description, id: &str| {
            topology.operators.iter().find(|it| it.id == id).map(|it| it.bounds.start)
        };
        kept.parallelism.retain(|id, executors| {
            let (old, new) = (before.as_deref().and_then(|it| start(it, id)), start(upgraded, id));
            old.is_none() || new <= old.max(Some(*executors))
        });
        Some(kept)
    }
}
