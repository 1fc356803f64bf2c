//! The state of optional queries. Each has a store of its own within the topology's, under `optional/SINK`.

use super::objects::StateLocation;
use super::recovery::{Resume, rehearse, unknown_component};
use super::store::StateStore;
use crate::{Failure, OptionalPlan, Plan};

const OPTIONAL: &str = "optional";

impl StateLocation {
    /// Where the optional query of `sink` keeps its state.
    pub fn of_region(&self, sink: &str) -> Self {
        self.within(OPTIONAL).within(sink)
    }
}

impl StateStore {
    pub(super) fn region(&self, sink: &str) -> Self {
        self.within(OPTIONAL).within(sink)
    }

    /// Those of every optional query that has run here.
    pub(super) fn regions(&self) -> Result<Vec<Self>, Failure> {
        Ok(self.root.within(OPTIONAL).list()?.1.iter().map(|sink| self.region(sink)).collect())
    }

    /// Each query's store with its part of `resume`, which is left with the primary's part. Refuses whatever
    /// any of them could not resume, and changes nothing.
    pub(crate) fn divide(
        &self,
        primary: &Plan,
        optional: &[OptionalPlan],
        resume: &mut Resume,
    ) -> Result<Vec<(Self, Resume)>, Failure> {
        let (own, mut regions) = (rehearse(self, primary, resume)?, Vec::new());
        for OptionalPlan { sink, plan, .. } in optional {
            let mut savepoint = None;
            if let Some((location, name)) = &resume.savepoint
                && let Some(source) = Self::find(&location.of_region(sink))?
                && source.has_savepoint(name)?
            {
                savepoint = Some((source.location, name.clone()));
            }
            let store = self.region(sink);
            let part = rehearse(&store, plan, &Resume { savepoint, ..resume.clone() })
                .map_err(|failure| failure.after(&format!("optional `{sink}`")))?;
            regions.push((store, part));
        }
        let parts = || regions.iter().map(|(_, part)| part).chain([&own]);
        if let Some(name) =
            resume.drop_state.iter().find(|name| parts().all(|it| !it.drop_state.contains(name)))
        {
            return Err(unknown_component(name));
        }
        *resume = own;
        Ok(regions)
    }
}
