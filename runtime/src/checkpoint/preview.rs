//! What a plan would make of the stored state, found without touching it.

use std::collections::BTreeMap;

use super::recovery::{Resume, newest_readable};
use super::store::StateStore;
use super::upgrade::Upgrade;
use crate::plan::component_of;
use crate::{Failure, Plan};

/// Of one component's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Kept,
    /// It starts with none, and loses nothing.
    Fresh,
    /// With the reason. It takes `--drop-state`.
    Dropped(String),
}

impl StateStore {
    /// For each component that has stored state or will have. It is empty if nothing is stored.
    pub fn preview(&self, plan: &Plan) -> Result<BTreeMap<String, Fate>, Failure> {
        let mut fates = BTreeMap::new();
        for query in &plan.optional {
            fates.extend(self.region(&query.sink).preview(&query.plan)?);
        }
        if let Some(stored) = newest_readable(&self.checkpoints())? {
            let Upgrade { dropped, fresh } = Upgrade::unchecked(plan, &stored)?;
            for operator in &stored.operators {
                fates.entry(component_of(&operator.id).to_owned()).or_insert(Fate::Kept);
            }
            fates.extend(fresh.into_iter().map(|component| (component, Fate::Fresh)));
            fates.extend(dropped.into_iter().map(|(component, why)| (component, Fate::Dropped(why))));
        }
        Ok(fates)
    }

    /// Refuses a plan that could not resume what is stored.
    pub fn check(&self, plan: &Plan, resume: &Resume) -> Result<(), Failure> {
        self.divide(plan, &plan.optional, &mut resume.clone()).map(drop)
    }
}
