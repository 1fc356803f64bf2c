//! A sink on another cluster than the deciding one. Its output is part of the checkpoint, and is committed
//! in a transaction of its own once the checkpoint counts.

use std::cmp::Ordering;
use std::sync::Arc;

use orientstream_runtime::{CheckpointId, Committer, Context, Failure, Keeping};

use super::marker::{MarkerPlace, MarkerTopic};
use super::outlet::Outlet;
use super::record::{self, Record, Role};
use super::transactions::{Transactions, transactional_name};
use crate::kafka::Topic;
use crate::sinks::held::Held;

pub struct Follower {
    name: String,
    topic: Topic,
    transactions: Transactions,
    committed: Option<CheckpointId>,
    pub held: Arc<Held>,
}

impl Follower {
    pub fn open(outlets: &[Outlet], keeping: &Keeping, context: &Context) -> Result<Self, Failure> {
        let name = transactional_name(context, keeping, Some(&context.operator));
        let (transactions, committed) =
            Transactions::open(&MarkerPlace::alone(&name), outlets, None, context)?;
        Ok(Self { name, topic: outlets[0].topic.clone(), transactions, committed, held: Arc::default() })
    }

    /// Finishes the commit of the checkpoint that the topology resumes.
    pub fn catch_up(&mut self, id: CheckpointId, record: &Record) -> Result<(), Failure> {
        let is_own = record.name == self.name;
        // Under another name, a marker of ours can only have followed an earlier catching up.
        if record.pending.is_empty() || !is_own && self.committed.is_some() {
            return Ok(());
        }
        let last = if is_own { self.committed } else { self.last_marker_of(record.name)? };
        match last.cmp(&record.after) {
            Ordering::Greater => Ok(()),
            Ordering::Equal => self.write(id, record),
            Ordering::Less => Err(Failure::lasting(format!(
                "{} no longer knows whether it committed the last {} records: it is another cluster, or topic \
                 `{}` has been deleted; pass `--drop-state` with the sink's id to go on without them",
                self.topic.cluster,
                record.pending.len(),
                record.name
            ))),
        }
    }

    /// It fences nobody, since a savepoint's topology may still be running.
    fn last_marker_of(&self, name: &str) -> Result<Option<CheckpointId>, Failure> {
        let (markers, patience) =
            (MarkerTopic::new(&self.topic, &MarkerPlace::alone(name))?, &self.transactions.producer.patience);
        if markers.exists(patience)? { markers.last(patience) } else { Ok(None) }
    }

    fn write(&mut self, id: CheckpointId, record: &Record) -> Result<(), Failure> {
        let (producer, deliveries) = (&self.transactions.producer, Arc::default());
        let mut topic = self.topic.clone();
        for message in &record.pending {
            message.envelope.topic.unwrap_or(&self.topic.name).clone_into(&mut topic.name);
            producer.send(&topic, message, &deliveries)?;
        }
        producer.await_all(&self.topic, &deliveries)?;
        self.transactions.commit(id)?;
        self.committed = Some(id);
        Ok(())
    }
}

impl Committer for Follower {
    fn prepare(&mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = record::start(Role::Following, &self.name, self.committed);
        self.held.copy_sealed(&mut bytes);
        Ok(bytes)
    }

    fn commit(&mut self, id: CheckpointId, prepared: &[u8]) -> Result<(), Failure> {
        let record = Record::read(prepared)?;
        if !record.pending.is_empty() {
            self.write(id, &record)?;
            self.held.release(record.pending_bytes);
        }
        Ok(())
    }
}
