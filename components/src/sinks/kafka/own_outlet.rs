//! A topic of OrientStream's own that is written in the deciding transaction.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use orientstream_runtime::{CheckpointId, Committer, Failure};

use super::deciding::DecidingCluster;
use super::message::Message;
use super::outlet::Outlet;
use super::producer::Deliveries;
use super::transactions::Transactions;

#[derive(Clone)]
pub struct OwnOutlet {
    transactions: Arc<Transactions>,
    outlet: Outlet,
    deliveries: Arc<Deliveries>,
}

impl OwnOutlet {
    /// `member` is what [`DecidingCluster::join`] returned.
    pub fn open(deciding: &DecidingCluster, member: Option<usize>) -> Result<Self, Failure> {
        let missing = || Failure::new("a fault in OrientStream itself, please report it: no transaction");
        let (transactions, mut outlets) = member.and_then(|it| deciding.member(it)).ok_or_else(missing)?;
        Ok(Self { transactions, outlet: outlets.remove(0), deliveries: Arc::default() })
    }

    /// The inner error says why the topic does not take it.
    pub fn send(&self, partition: u32, value: &[u8]) -> Result<Result<(), String>, Failure> {
        let mut message = Message::bare(None, Some(value));
        if let Some(why) = self.outlet.refusal(&message, 0) {
            return Ok(Err(why));
        }
        message.envelope.partition = Some(partition as i32);
        self.transactions.has_output.store(true, Ordering::Release);
        self.transactions.producer.send(&self.outlet.topic, &message, &self.deliveries).map(Ok)
    }
}

impl Committer for OwnOutlet {
    fn prepare(&mut self) -> Result<Vec<u8>, Failure> {
        self.transactions.producer.await_all(&self.outlet.topic, &self.deliveries).map(|()| Vec::new())
    }

    fn commit(&mut self, _: CheckpointId, _: &[u8]) -> Result<(), Failure> {
        Ok(())
    }
}
