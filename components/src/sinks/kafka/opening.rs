//! How a sink's records reach its topic, and what it owes to the checkpoint that it resumes. It settles that
//! whatever its role is now, so the guarantee may change between runs.

use std::sync::Arc;

use orientstream_runtime::{CheckpointId, Committer, Context, Failure, Keeping, Resumed};

use super::deciding::DecidingCluster;
use super::follower::Follower;
use super::outlet::Outlet;
use super::producer::Producer;
use super::record::{self, Record, Role};
use super::transactions::{Transactions, transactional_name};
use crate::kafka::Topic;
use crate::sinks::held::Held;

#[derive(Clone)]
pub enum Way {
    Direct(Arc<Producer>),
    InTransaction(Arc<Transactions>),
    Held(Arc<Held>),
}

pub struct Target {
    pub topic: Topic,
    pub role: Role,
    pub deciding: DecidingCluster,
    /// Its number in the deciding cluster.
    pub member: Option<usize>,
}

impl Target {
    pub fn open(self, context: &Context) -> Result<(Outlet, Way), Failure> {
        let direct =
            |outlet: &Outlet| Producer::open(std::slice::from_ref(outlet), &[], context).map(Arc::new);
        let Some(keeping) = &context.keeping else {
            let outlet = Outlet::open(self.topic, context)?;
            return direct(&outlet).map(|producer| (outlet, Way::Direct(producer)));
        };
        let (shared, outlet) = match self.member.map(|number| self.deciding.member(number)) {
            Some(Some((transactions, outlet))) => (Some(transactions), outlet),
            Some(None) => {
                return Err(Failure::new("a fault in OrientStream itself, please report it: no transaction"));
            }
            None => (None, Outlet::open(self.topic.clone(), context)?),
        };
        let mut follower = match self.role {
            Role::Following => Some(Follower::open(&outlet, keeping, context)?),
            Role::Direct | Role::Deciding => None,
        };
        if let Some(resumed) = keeping.take_resumed() {
            match self.settle(&resumed, &outlet, follower.as_mut(), keeping, context) {
                Err(failure) if failure.is_lasting() && keeping.may_drop => {
                    context.warn(&format!("its last commit is dropped: {failure}"));
                    // Its transaction may have failed.
                    follower =
                        follower.map(drop).map(|()| Follower::open(&outlet, keeping, context)).transpose()?;
                }
                settled => settled?,
            }
        }
        let way = match (follower, shared) {
            (Some(follower), _) => {
                let held = follower.held.clone();
                keeping.commit_with(follower);
                return Ok((outlet, Way::Held(held)));
            }
            (None, Some(transactions)) => Way::InTransaction(transactions),
            (None, None) => Way::Direct(direct(&outlet)?),
        };
        keeping.commit_with(NothingPending(record::start(
            self.role,
            &transactional_name(context, keeping, None),
            None,
        )));
        Ok((outlet, way))
    }

    fn settle(
        &self,
        resumed: &Resumed,
        outlet: &Outlet,
        follower: Option<&mut Follower>,
        keeping: &Keeping,
        context: &Context,
    ) -> Result<(), Failure> {
        let record = Record::read(&resumed.prepared)?;
        match (record.role, follower) {
            (Role::Following, Some(follower)) => follower.catch_up(resumed.id, &record),
            (Role::Following, None) => {
                Follower::open(outlet, keeping, context)?.catch_up(resumed.id, &record)
            }
            // No decider has aborted what the last run left open, and readers cannot get past it.
            (Role::Deciding, _)
                if !self.deciding.has_sinks()
                    && record.name == transactional_name(context, keeping, None) =>
            {
                Transactions::open(record.name, std::slice::from_ref(outlet), None, context).map(drop)
            }
            (Role::Direct | Role::Deciding, _) => Ok(()),
        }
    }
}

/// The broker has every record before the barrier, since executors wait for that there.
struct NothingPending(Vec<u8>);

impl Committer for NothingPending {
    fn prepare(&mut self) -> Result<Vec<u8>, Failure> {
        Ok(self.0.clone())
    }

    fn commit(&mut self, _: CheckpointId, _: &[u8]) -> Result<(), Failure> {
        Ok(())
    }
}
