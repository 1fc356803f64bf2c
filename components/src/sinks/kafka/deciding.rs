//! The cluster of the first sink that is exactly once. Its sinks share one transaction, whose commit decides
//! whether a checkpoint counts.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use orientstream_runtime::{CheckpointId, Context, Decider, Failure, OpenDecider, OpenedDecider};
use parking_lot::Mutex;

use super::marker::MarkerPlace;
use super::outlet::Outlet;
use super::transactions::{Transactions, transactional_name};
use crate::kafka::{Cluster, Topics};

#[derive(Clone, Default)]
pub struct DecidingCluster(Arc<Mutex<Members>>);

#[derive(Default)]
struct Members {
    sinks: Vec<(Cluster, Topics)>,
    /// `None` for a topic that is named after the state.
    markers: Option<MarkerPlace>,
    opened: Option<(Arc<Transactions>, Vec<Vec<Outlet>>)>,
}

impl DecidingCluster {
    /// Returns the sink's number among the members, unless it needs a client of its own. That is slower, and just
    /// as right.
    pub fn join(&self, cluster: &Cluster, topics: &Topics) -> Option<usize> {
        let sinks = &mut self.0.lock().sinks;
        sinks.first().is_none_or(|(first, _)| first.shares_clients_with(cluster)).then(|| {
            sinks.push((cluster.clone(), topics.clone()));
            sinks.len() - 1
        })
    }

    pub fn cluster(&self) -> Option<Cluster> {
        self.0.lock().sinks.first().map(|(cluster, _)| cluster.clone())
    }

    pub fn note_commits_in(&self, place: MarkerPlace) {
        self.0.lock().markers = Some(place);
    }

    pub fn has_sinks(&self) -> bool {
        !self.0.lock().sinks.is_empty()
    }

    pub fn decider(&self, interval: Option<Duration>) -> Option<OpenDecider> {
        let cluster = self.clone();
        self.has_sinks()
            .then(|| Box::new(move |context: &Context| cluster.open(interval, context)) as OpenDecider)
    }

    fn open(&self, interval: Option<Duration>, context: &Context) -> Result<OpenedDecider, Failure> {
        let keeping =
            context.keeping.as_ref().ok_or_else(|| Failure::new("transactions need checkpoints"))?;
        let mut members = self.0.lock();
        let outlets = members.sinks.iter().map(|(cluster, topics)| Outlet::open(cluster, topics, context));
        let outlets = outlets.collect::<Result<Vec<_>, _>>()?;
        let own = || MarkerPlace::alone(&transactional_name(context, keeping, None));
        let place = members.markers.clone().unwrap_or_else(own);
        let (transactions, last) = Transactions::open(&place, &outlets.concat(), interval, context)?;
        let transactions = Arc::new(transactions);
        members.opened = Some((transactions.clone(), outlets));
        Ok((Box::new(Deciding(transactions)), last))
    }

    /// `None` unless the decider has been opened.
    pub(super) fn member(&self, number: usize) -> Option<(Arc<Transactions>, Vec<Outlet>)> {
        let members = self.0.lock();
        members.opened.as_ref().map(|(transactions, outlets)| (transactions.clone(), outlets[number].clone()))
    }
}

struct Deciding(Arc<Transactions>);

impl Decider for Deciding {
    fn commit(&mut self, id: CheckpointId) -> Result<(), Failure> {
        self.0.commit(id)
    }

    fn has_output(&self) -> bool {
        self.0.has_output.load(Ordering::Acquire)
    }
}

impl Drop for Deciding {
    fn drop(&mut self) {
        self.0.give_up();
    }
}
