//! The topics that one sink may write to. A record can only choose among those that the manifest allows, and one
//! that names a topic or a partition which is not known yet has the cluster asked again.

use std::sync::Arc;

use hashbrown::HashMap;
use orientstream_runtime::{Context, Failure};
use parking_lot::Mutex;

use super::message::Envelope;
use super::opening::Way;
use super::outlet::Outlet;
use super::producer::batch_room;
use crate::kafka::{OPEN_TIMEOUT, Probe, Topic, Topics};

type Known = Arc<HashMap<String, Outlet>>;

pub struct Directory {
    topics: Topics,
    /// Names the sink's cluster, and the topic of a sink that has only one.
    pub first: Topic,
    /// What the producer was opened with.
    batch_room: u64,
    largest_limit: u64,
    known: Mutex<Known>,
    probe: Mutex<Option<Probe>>,
    way: Way,
    context: Context,
}

/// What one block knows. It asks the cluster once at most, however many of its records are astray.
pub struct Listing<'a> {
    directory: &'a Directory,
    known: Known,
    is_fresh: bool,
}

impl Directory {
    /// `outlets` are those of the start.
    pub fn new(topics: Topics, outlets: Vec<Outlet>, way: Way, context: &Context) -> Self {
        Self {
            topics,
            first: outlets[0].topic.clone(),
            batch_room: batch_room(&outlets),
            largest_limit: outlets.iter().map(|outlet| outlet.limit).max().unwrap_or(0),
            known: Mutex::new(Arc::new(outlets.into_iter().map(|it| (it.topic.name.clone(), it)).collect())),
            probe: Mutex::default(),
            way,
            context: context.clone(),
        }
    }

    pub fn listing(&self) -> Listing<'_> {
        Listing { directory: self, known: self.known.lock().clone(), is_fresh: false }
    }

    fn refresh(&self) -> Result<Known, Failure> {
        let (mut slot, cluster) = (self.probe.lock(), &self.first.cluster);
        let probe = slot.take().map_or_else(|| Probe::new(cluster, &self.topics), Ok)?;
        let probe = slot.insert(probe);
        let survey = probe.insist(&self.context, || probe.survey(OPEN_TIMEOUT))?;
        let (old, mut known, mut new) = (self.known.lock().clone(), HashMap::new(), Vec::new());
        for (name, partitions) in survey.partitions {
            match old.get(&name) {
                Some(outlet) => {
                    // The client refuses a partition that it has not heard of.
                    if let Some(producer) = self.way.producer().filter(|_| partitions > outlet.partitions) {
                        producer.look_up(&outlet.topic);
                    }
                    known.insert(name, Outlet { partitions, ..outlet.clone() });
                }
                None => new.push((name, partitions)),
            }
        }
        for mut outlet in Outlet::describe(cluster, &new) {
            if outlet.room() < self.batch_room {
                return Err(Failure::new(format!(
                    "the new {} takes smaller batches than the others, so the sink must start again",
                    outlet.topic
                )));
            }
            outlet.limit = outlet.limit.min(self.largest_limit);
            known.insert(outlet.topic.name.clone(), outlet);
        }
        let known = Arc::new(known);
        *self.known.lock() = known.clone();
        Ok(known)
    }
}

impl Listing<'_> {
    /// The inner error says why the record has nowhere to go.
    pub fn find(&mut self, envelope: &Envelope) -> Result<Result<&Outlet, String>, Failure> {
        let Directory { topics, first, .. } = self.directory;
        let name = envelope.topic.unwrap_or(&first.name);
        let is_known = self.known.get(name).is_some_and(|outlet| outlet.has_partition(envelope.partition));
        if !is_known && !self.is_fresh && topics.contains(name) {
            (self.known, self.is_fresh) = (self.directory.refresh()?, true);
        }
        Ok(self.known.get(name).ok_or_else(|| {
            let shown: String = name.chars().take(250).collect();
            match topics.contains(name) {
                true => format!("topic `{shown}` does not exist"),
                false => format!("it names topic `{shown}`, and the sink writes only to {topics}"),
            }
        }))
    }
}
