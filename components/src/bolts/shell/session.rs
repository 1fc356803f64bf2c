//! The exchange with one bolt's child. It goes in rounds: some records, a tick if one is due, and a heartbeat.
//! A child reads in order, so its `sync` says that it has seen all of them.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Setup;
use super::ledger::Ledger;
use super::records::Record;
use crate::bolts::multilang::{Message, Tuple, receive, send};
use crate::bolts::program::{Child, Trouble};

pub const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);
const HEARTBEAT: &[u8] = br#"{"id":"-1","comp":"__system","stream":"__heartbeat","task":-1,"tuple":[]}"#;
/// The most that a child may emit between two answers, since all of it is held.
const MOST_UNANSWERED_BYTES: usize = 256 << 20;

/// What a child has not done in time, though it answers heartbeats.
pub const UNANSWERED: &str = "acked or failed a record";

pub type Accounts = Ledger<Record, Tuple>;

pub struct Session<'a> {
    child: &'a mut Child,
    ledger: &'a mut Accounts,
    next_tick: &'a mut Option<Instant>,
    setup: &'a Setup,
    /// By when it must have answered another record.
    deadline: Instant,
    bytes_since_answer: usize,
    has_just_reported_error: bool,
}

enum Heard {
    Sync,
    /// pystorm follows each error with a `sync` that answers nothing, and other libraries do not.
    SyncAfterError,
    Other,
    Nothing,
}

impl<'a> Session<'a> {
    pub fn new(
        child: &'a mut Child,
        ledger: &'a mut Accounts,
        next_tick: &'a mut Option<Instant>,
        setup: &'a Setup,
    ) -> Self {
        let deadline = child.deadline();
        Self {
            child,
            ledger,
            next_tick,
            setup,
            deadline,
            bytes_since_answer: 0,
            has_just_reported_error: false,
        }
    }

    pub fn round(&mut self, records: Vec<Record>) -> Result<(), Trouble> {
        for record in records {
            let id = self.ledger.open(record.clone());
            send(self.child, &record.json(id));
        }
        self.tick_if_due();
        send(self.child, HEARTBEAT);
        let mut synced_unless_heard_by = None;
        loop {
            synced_unless_heard_by = match self.listen(synced_unless_heard_by.unwrap_or(self.deadline))? {
                Heard::Sync => return Ok(()),
                Heard::Nothing if synced_unless_heard_by.is_some() => return Ok(()),
                _ if Instant::now() >= self.deadline => return Err(Trouble::Late("answered")),
                Heard::SyncAfterError => Some(Instant::now() + HEARTBEAT_PERIOD),
                Heard::Other | Heard::Nothing => None,
            };
        }
    }

    /// Waits until every record is acked or failed. Ticks go on, since a child may be waiting for one.
    pub fn await_answers(&mut self) -> Result<(), Trouble> {
        while self.ledger.awaits_answers() {
            let next_round = self.next_tick.iter().fold(Instant::now() + HEARTBEAT_PERIOD, |a, b| a.min(*b));
            while self.ledger.awaits_answers() && Instant::now() < next_round.min(self.deadline) {
                self.listen(next_round.min(self.deadline))?;
            }
            if Instant::now() >= self.deadline {
                return Err(Trouble::Late(UNANSWERED));
            }
            self.round(Vec::new())?;
        }
        Ok(())
    }

    fn tick_if_due(&mut self) {
        let now = Instant::now();
        let Some((due, tick)) = self.next_tick.zip(self.setup.tick).filter(|(due, _)| *due <= now) else {
            return;
        };
        *self.next_tick = Some((due + tick).max(now + tick / 2));
        let seconds = tick.as_secs_f64();
        let tuple =
            format!(r#"{{"id":"-1","comp":"__system","stream":"__tick","task":-1,"tuple":[{seconds}]}}"#);
        send(self.child, tuple.as_bytes());
    }

    fn listen(&mut self, until: Instant) -> Result<Heard, Trouble> {
        let Some(message) = receive(self.child, &self.setup.launcher.context, until)? else {
            return Ok(Heard::Nothing);
        };
        let follows_error =
            std::mem::replace(&mut self.has_just_reported_error, matches!(message, Message::Error(_)));
        match message {
            Message::Sync if follows_error => return Ok(Heard::SyncAfterError),
            Message::Sync => {
                self.ledger.release_unanchored();
                return Ok(Heard::Sync);
            }
            Message::Emit(emit) => {
                self.bytes_since_answer += size_of::<(Record, Tuple)>() + emit.tuple.values.len();
                if self.bytes_since_answer > MOST_UNANSWERED_BYTES {
                    return Err(Trouble::Rubbish("over 256MiB of tuples without an ack".to_owned()));
                }
                if emit.awaits_task_ids {
                    self.setup.handshake.send_task_ids(self.child);
                }
                self.ledger.emit(emit.tuple, &emit.anchors);
            }
            Message::Ack(Some(id)) => self.answer(id, true),
            Message::Fail(Some(id)) => self.answer(id, false),
            Message::Ack(None) | Message::Fail(None) => self.ledger.release_unanchored(),
            Message::Pid | Message::Log(_) | Message::Error(_) => {}
        }
        Ok(Heard::Other)
    }

    fn answer(&mut self, id: u64, is_ack: bool) {
        if self.ledger.answer(id, is_ack) {
            (self.deadline, self.bytes_since_answer) = (self.child.deadline(), 0);
            self.setup.launcher.context.progress.fetch_add(1, Relaxed);
            if is_ack {
                self.setup.probation.pass();
                self.child.complaint = None;
            }
        }
    }
}
