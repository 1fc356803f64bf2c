//! How a sink's records reach its topics, and what it owes to the checkpoint that it resumes. It settles that
//! whatever its role is now, so the guarantee may change between runs.

use std::sync::Arc;

use orientstream_runtime::{CheckpointId, Committer, Context, Failure, Keeping, Resumed};

use super::deciding::DecidingCluster;
use super::follower::Follower;
use super::marker::MarkerPlace;
use super::outlet::Outlet;
use super::producer::Producer;
use super::record::{self, Record, Role};
use super::transactions::{Transactions, transactional_name};
use crate::kafka::{Cluster, Topics};
use crate::sinks::held::Held;

#[derive(Clone)]
pub enum Way {
    Direct(Arc<Producer>),
    InTransaction(Arc<Transactions>),
    Held(Arc<Held>),
}

impl Way {
    pub fn producer(&self) -> Option<&Producer> {
        match self {
            Self::Direct(producer) => Some(producer),
            Self::InTransaction(transactions) => Some(&transactions.producer),
            Self::Held(_) => None,
        }
    }
}

pub struct Target {
    pub cluster: Cluster,
    pub topics: Topics,
    pub role: Role,
    pub deciding: DecidingCluster,
    /// Its number in the deciding cluster.
    pub member: Option<usize>,
}

impl Target {
    pub fn open(&self, context: &Context) -> Result<(Vec<Outlet>, Way), Failure> {
        let direct = |outlets: &[Outlet]| Producer::open(outlets, &[], context).map(Arc::new);
        let Some(keeping) = &context.keeping else {
            let outlets = Outlet::open(&self.cluster, &self.topics, context)?;
            return direct(&outlets).map(|producer| (outlets, Way::Direct(producer)));
        };
        let (shared, outlets) = match self.member.map(|number| self.deciding.member(number)) {
            Some(Some((transactions, outlets))) => (Some(transactions), outlets),
            Some(None) => {
                return Err(Failure::new("a fault in OrientStream itself, please report it: no transaction"));
            }
            None => (None, Outlet::open(&self.cluster, &self.topics, context)?),
        };
        let mut follower = match self.role {
            Role::Following => Some(Follower::open(&outlets, keeping, context)?),
            Role::Direct | Role::Deciding => None,
        };
        if let Some(resumed) = keeping.take_resumed() {
            match self.settle(&resumed, &outlets, follower.as_mut(), keeping, context) {
                Err(failure) if failure.is_lasting() && keeping.may_drop => {
                    context.warn(&format!("its last commit is dropped: {failure}"));
                    // Its transaction may have failed.
                    follower = follower
                        .map(drop)
                        .map(|()| Follower::open(&outlets, keeping, context))
                        .transpose()?;
                }
                settled => settled?,
            }
        }
        let way = match (follower, shared) {
            (Some(follower), _) => {
                let held = follower.held.clone();
                keeping.commit_with(follower);
                return Ok((outlets, Way::Held(held)));
            }
            (None, Some(transactions)) => Way::InTransaction(transactions),
            (None, None) => Way::Direct(direct(&outlets)?),
        };
        keeping.commit_with(NothingPending(record::start(
            self.role,
            &transactional_name(context, keeping, None),
            None,
        )));
        Ok((outlets, way))
    }

    fn settle(
        &self,
        resumed: &Resumed,
        outlets: &[Outlet],
        follower: Option<&mut Follower>,
        keeping: &Keeping,
        context: &Context,
    ) -> Result<(), Failure> {
        let record = Record::read(&resumed.prepared)?;
        match (record.role, follower) {
            (Role::Following, Some(follower)) => follower.catch_up(resumed.id, &record),
            (Role::Following, None) => {
                Follower::open(outlets, keeping, context)?.catch_up(resumed.id, &record)
            }
            // No decider has aborted what the last run left open, and readers cannot get past it.
            (Role::Deciding, _)
                if !self.deciding.has_sinks()
                    && record.name == transactional_name(context, keeping, None) =>
            {
                Transactions::open(&MarkerPlace::alone(record.name), outlets, None, context).map(drop)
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
