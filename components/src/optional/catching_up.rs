//! A `catch_up` query's own instance of a spout. Where the primary reads the same file or generator, it has no pace
//! and goes as far as the primary has gone, so both see the same records.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_runtime::{Arrivals, Cut, Failure, Inlet, Position, Reach, Read, SourceBlock, Spout};
use orientstream_spec::{Coverage, Gap};
use parking_lot::Mutex;

use super::lead::{Head, Lead, NEVER_IDLE};
use super::tap::Partitions;

pub struct CatchUp {
    /// `None` if only optional queries read the spout.
    pub lead: Option<Arc<Lead>>,
    standing: Mutex<Standing>,
}

#[derive(Default)]
struct Standing {
    /// In each lane. It is empty until the spout has opened.
    next: BTreeMap<u32, u64>,
    /// For partitions, since it opened.
    records: u64,
    records_at_start: u64,
    /// While it is open, and then its last word.
    inlet: Option<Arc<dyn Inlet>>,
    waiting: Arrivals,
    /// It has found nothing more, although the lead has counted more.
    exhausted: bool,
}

impl Standing {
    fn waiting(&self) -> Arrivals {
        self.inlet.as_ref().map_or(self.waiting, |inlet| inlet.arrivals(Instant::now()))
    }
}

impl CatchUp {
    pub fn new(lead: Option<Arc<Lead>>) -> Self {
        Self { lead, standing: Mutex::default() }
    }

    pub fn wrap(self: Arc<Self>, spout: Box<dyn Spout>) -> Box<dyn Spout> {
        let (mut next, has_one_lane) =
            (spout.starting_position().offsets, spout.idle_partitions(NEVER_IDLE).is_none());
        let records = if has_one_lane { *next.entry(0).or_default() } else { 0 };
        let inlet = Some(spout.inlet());
        *self.standing.lock() =
            Standing { next, records, records_at_start: records, inlet, ..Standing::default() };
        Box::new(CatchingUp { spout, shared: self, has_one_lane })
    }

    fn behind(&self) -> u64 {
        let head = self.lead.as_ref().map(|lead| lead.head.lock());
        let standing = self.standing.lock();
        match head {
            _ if standing.exhausted => 0,
            Some(head) => head.ahead_of(|lane| standing.next.get(&lane).copied()),
            None => standing.waiting().backlog,
        }
    }
}

impl Reach for CatchUp {
    fn coverage(&self) -> Coverage {
        let behind = self.behind();
        Coverage { records: self.standing.lock().records, missed: 0, behind }
    }

    fn arrived(&self) -> u64 {
        let Some(lead) = &self.lead else {
            let standing = self.standing.lock();
            return standing.records - standing.records_at_start + standing.waiting().backlog;
        };
        lead.head.lock().arrived()
    }

    fn is_level(&self) -> bool {
        let is_known = {
            let standing = self.standing.lock();
            standing.exhausted
                || !standing.next.is_empty() && (self.lead.is_some() || !standing.waiting().bulk)
        };
        is_known && self.behind() == 0
    }

    fn gaps(&self) -> Vec<Gap> {
        Vec::new()
    }
}

struct CatchingUp {
    spout: Box<dyn Spout>,
    shared: Arc<CatchUp>,
    has_one_lane: bool,
}

impl CatchingUp {
    fn count(&self, block: &SourceBlock) {
        let standing = &mut *self.shared.standing.lock();
        standing.records += block.batch.num_rows() as u64;
        match self.has_one_lane {
            true => _ = standing.next.insert(0, standing.records),
            false => standing.next.extend(&block.position.offsets),
        }
    }
}

impl Spout for CatchingUp {
    fn starting_position(&self) -> Position {
        self.spout.starting_position()
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        let (mut max_records, mut lead_is_closed) = (cut.max_records, false);
        if let Some(lead) = self.shared.lead.as_ref().filter(|_| self.has_one_lane) {
            let next = self.shared.standing.lock().records;
            let ahead = |head: &Head| head.ahead_of(|_| Some(next));
            let head = lead.wait(cut.stop, |head| ahead(head) > 0);
            (max_records, lead_is_closed) = (max_records.min(ahead(&head) as usize), head.closed);
            if max_records == 0 {
                return Ok(if head.input_ended { Read::End } else { Read::Nothing });
            }
        }
        let read = self.spout.read(&Cut { max_records, ..*cut })?;
        match &read {
            Read::Block(block) => self.count(block),
            Read::Nothing if !lead_is_closed || cut.stop.is_requested() => {}
            Read::Nothing | Read::End => self.shared.standing.lock().exhausted = true,
        }
        Ok(read)
    }

    fn remainder(&mut self) -> Result<Option<SourceBlock>, Failure> {
        // What a followed file has at hand would take it past the lead.
        if self.shared.lead.is_some() {
            return Ok(None);
        }
        Ok(self.spout.remainder()?.inspect(|block| self.count(block)))
    }

    fn idle_partitions(&self, after: Duration) -> Partitions {
        self.spout.idle_partitions(after)
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.spout.inlet()
    }
}

impl Drop for CatchingUp {
    fn drop(&mut self) {
        let mut standing = self.shared.standing.lock();
        (standing.waiting, standing.inlet) = (standing.waiting(), None);
    }
}
