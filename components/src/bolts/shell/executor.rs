//! One executor of a `shell` bolt. No barrier passes it while its child has a record that is not acked.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Ending, Failure, Output};
use parking_lot::Mutex;

use super::Setup;
use super::records::Record;
use super::session::{Accounts, Session, UNANSWERED};
use crate::bolts::multilang::Lineage;
use crate::bolts::program::{Child, Replay, Trouble};

/// The numbers of a bolt's executors. Each new one takes the lowest that is free.
#[derive(Clone, Default)]
pub struct Numbers(Arc<Mutex<BTreeSet<usize>>>);

pub struct Executor {
    setup: Arc<Setup>,
    number: usize,
    /// Started when it is needed.
    child: Option<Child>,
    ledger: Accounts,
    next_tick: Option<Instant>,
    records_so_far: u64,
    /// Of the latest record, for tuples that come from none.
    latest: Lineage,
    /// How the child ended, if it has since the last records were sent.
    death: Option<String>,
}

impl Executor {
    pub fn new(setup: Arc<Setup>) -> Self {
        let number = {
            let mut taken = setup.numbers.0.lock();
            (0..).find(|number| taken.insert(*number)).unwrap_or_default()
        };
        Self {
            number,
            child: None,
            ledger: Accounts::new(),
            next_tick: setup.tick.map(|tick| Instant::now() + tick),
            records_so_far: 0,
            latest: Lineage::NONE,
            death: None,
            setup,
        }
    }

    /// Makes sure that it has a child, which has answered a heartbeat and so has finished setting itself up.
    pub fn start(&mut self, out: &mut Output) -> Result<(), Failure> {
        if self.child.is_none() {
            let (began, Setup { launcher, handshake, .. }) = (Instant::now(), &*self.setup);
            self.child = Some(launcher.start(&launcher.context.abort, |child| {
                handshake.perform(child, self.number, &launcher.context)?;
                Session::new(child, &mut self.ledger, &mut None, &self.setup).round(Vec::new())
            })?);
            out.count_idle(began.elapsed());
        }
        Ok(())
    }

    /// If the child does not survive `exchange`, all that it had not finished has failed.
    fn talk(
        &mut self,
        out: &mut Output,
        exchange: impl FnOnce(&mut Session) -> Result<(), Trouble>,
    ) -> Result<(), Failure> {
        self.start(out)?;
        let mut child = self.child.take().expect("it has just been started");
        let outcome =
            exchange(&mut Session::new(&mut child, &mut self.ledger, &mut self.next_tick, &self.setup));
        child.count_cpu(out);
        let Err(trouble) = outcome else {
            self.child = Some(child);
            return Ok(());
        };
        let is_holding = matches!(trouble, Trouble::Late(UNANSWERED));
        let mut cause = child.bury(trouble)?.cause;
        if is_holding {
            cause.push_str(" (one that acks on ticks needs a `tick` that is several times shorter)");
        }
        let loss = if self.setup.keeps_state { ", without the state that it had in memory" } else { "" };
        self.setup.launcher.context.warn(&format!(
            "the program {cause}; it is restarted{loss}, and its unfinished records are replayed"
        ));
        out.count_retry();
        self.ledger.abandon();
        self.death = Some(cause);
        Ok(())
    }

    fn send(&mut self, records: Vec<Record>, out: &mut Output) -> Result<(), Failure> {
        self.death = None;
        self.talk(out, |session| session.round(records))
    }

    /// Returns the records that have failed, in their order, once there are no others to wait for.
    fn await_answers(&mut self, out: &mut Output) -> Result<Vec<Record>, Failure> {
        if self.ledger.awaits_answers() {
            let began = Instant::now();
            self.talk(out, |session| session.await_answers())?;
            out.count_idle(began.elapsed());
        }
        let mut failed = self.ledger.take_failed();
        failed.sort_by_key(|record| record.number);
        Ok(failed)
    }

    /// Goes on until every record is acked or a dead letter.
    fn settle(&mut self, out: &mut Output) -> Result<(), Failure> {
        let mut replay = Replay::of(self.await_answers(out)?, self.setup.retries);
        while let Some((records, pause)) = replay.next_trial() {
            self.setup.launcher.context.abort.sleep(pause);
            self.send(records, out)?;
            if let Some(record) = replay.take_back(self.await_answers(out)?) {
                self.give_up(&record, out)?;
            }
        }
        Ok(())
    }

    fn give_up(&mut self, Record { block, row, .. }: &Record, out: &mut Output) -> Result<(), Failure> {
        let complaint = self.child.as_mut().and_then(|child| child.complaint.take());
        let reason = match (&self.death, complaint) {
            (Some(cause), _) => format!("the program {cause}"),
            (None, Some(complaint)) => format!("the program failed it: {complaint}"),
            (None, None) => "the program failed it".to_owned(),
        };
        if self.death.is_some() {
            self.setup.probation.note_failure(&reason)?;
        }
        self.setup.dead_letters.report(&block.shape, &block.batch, &[(*row, reason)], out)
    }

    /// Ends a call: replays what has failed, and emits what is safe to.
    fn conclude(&mut self, out: &mut Output) -> Result<(), Failure> {
        // A watermark must not overtake the results of a record that the child still holds.
        if self.ledger.has_failures() || self.setup.decoder.carries_event_time() {
            self.settle(out)?;
        }
        let mut released = self.ledger.take_released();
        if !self.setup.keeps_state {
            // A replay then leaves no trace. Results that come from state must stay as they were emitted.
            released.sort_by_key(|(record, _)| record.as_ref().map_or(u64::MAX, |record| record.number));
        }
        let of_no_record = Lineage { has_place: false, ..self.latest };
        let with_lineage =
            |(record, tuple): (Option<Record>, _)| (record.map_or(of_no_record, |it| it.lineage()), tuple);
        self.setup.decoder.emit(&Vec::from_iter(released.into_iter().map(with_lineage)), out)
    }
}

impl Bolt for Executor {
    fn process(&mut self, input: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let records = self.setup.inputs[input].records(batch, self.records_so_far);
        self.records_so_far += records.len() as u64;
        self.latest = records.last().map_or(self.latest, Record::lineage);
        self.send(records, out)?;
        self.conclude(out)?;
        if self.ledger.awaits_answers() {
            out.hold();
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.settle(out)?;
        self.conclude(out)
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.send(Vec::new(), out)?;
        self.conclude(out)?;
        self.next_tick.into_iter().for_each(|due| out.wake_at(due));
        Ok(())
    }

    fn finish(&mut self, _: Ending, out: &mut Output) -> Result<(), Failure> {
        // A child that reports on ticks would otherwise take its last results with it.
        if self.child.is_some() {
            self.next_tick = self.next_tick.map(|_| Instant::now());
            self.send(Vec::new(), out)?;
            self.conclude(out)?;
        }
        self.child.take().into_iter().for_each(Child::close);
        Ok(())
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.setup.numbers.0.lock().remove(&self.number);
        self.child.take().into_iter().for_each(Child::close_in_background);
    }
}
