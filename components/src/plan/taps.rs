//! Copies a few of the records on a stream while someone watches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use orientstream_runtime::Plan;
use parking_lot::Mutex;

use super::Stream;
use super::graph::Graph;
use crate::formats::JsonWriter;
use crate::shape::Shape;

/// A stream of one operator.
#[derive(Clone)]
struct Outlet {
    operator: String,
    number: usize,
    shape: Shape,
}

/// It serves every plan of one manifest.
#[derive(Clone, Default)]
pub struct Taps {
    /// By `id` or `id.stream`. A sink's is what it is given.
    streams: Arc<BTreeMap<String, Vec<Outlet>>>,
    open: Arc<Open>,
}

#[derive(Default)]
struct Open {
    /// So that a block that nobody watches takes no lock.
    count: AtomicUsize,
    taps: Mutex<Vec<Arc<Tap>>>,
}

struct Tap {
    outlets: Vec<Outlet>,
    blocks: SyncSender<(usize, RecordBatch)>,
}

impl Taps {
    /// Of the streams of `graph`, those that `plan` runs itself, and not in an optional query.
    pub(super) fn new(streams: BTreeMap<String, Vec<(String, Stream)>>, plan: &Plan) -> Self {
        let is_run = |(operator, _): &(String, _)| plan.operators.iter().any(|it| it.id == *operator);
        let outlet = |(operator, stream): (String, Stream)| Outlet {
            operator,
            number: stream.number,
            shape: stream.shape,
        };
        let streams = streams.into_iter().filter(|(_, outlets)| outlets.iter().all(is_run));
        let streams = streams.map(|(name, outlets)| (name, outlets.into_iter().map(outlet).collect()));
        Self { streams: Arc::new(streams.collect()), open: Arc::default() }
    }

    pub fn names(&self) -> Vec<String> {
        self.streams.keys().cloned().collect()
    }

    pub fn attach(&self, plan: &mut Plan) {
        let (open, ids) = (self.open.clone(), Vec::from_iter(plan.operators.iter().map(|it| it.id.clone())));
        plan.hosting.observer = Some(Arc::new(move |operator, number, batch| {
            if open.count.load(Relaxed) == 0 {
                return;
            }
            for tap in open.taps.lock().iter() {
                if let Some(at) =
                    tap.outlets.iter().position(|it| it.number == number && it.operator == ids[operator])
                {
                    let _ = tap.blocks.try_send((at, batch.clone()));
                }
            }
        }));
    }

    /// Up to `most` of the records that pass within `patience`, as JSON. `None` if there is no such stream.
    pub fn take(&self, name: &str, most: usize, patience: Duration) -> Option<Vec<String>> {
        let (blocks, passed) = sync_channel(1);
        let tap = Arc::new(Tap { outlets: self.streams.get(name)?.clone(), blocks });
        self.open.taps.lock().push(tap.clone());
        self.open.count.fetch_add(1, Relaxed);
        let (deadline, mut records) = (Instant::now() + patience, Vec::new());
        while records.len() < most
            && let Ok((at, batch)) = passed.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            let (json, wanted) =
                (JsonWriter::of_present(&tap.outlets[at].shape, &batch), most - records.len());
            records.extend((0..batch.num_rows().min(wanted)).map(|row| json.text(&batch, row)));
        }
        self.open.count.fetch_sub(1, Relaxed);
        self.open.taps.lock().retain(|other| !Arc::ptr_eq(other, &tap));
        Some(records)
    }
}

impl Graph {
    /// Each stream that has a name, with the id of the operator behind it.
    pub(super) fn named_streams(&self) -> BTreeMap<String, Vec<(String, Stream)>> {
        let with_id = |stream: &Stream| (self.stages[stream.stage].id.clone(), stream.clone());
        self.named
            .iter()
            .map(|(name, streams)| (name.clone(), streams.iter().map(with_id).collect()))
            .collect()
    }
}
