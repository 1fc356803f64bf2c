//! The exchange with a spout's child, which answers each command with any number of tuples and then a `sync`.
//! A tuple is acked only once its effects have reached the sinks, and never failed: the bolts replay by themselves.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use orientstream_runtime::{Failure, Stop};

use crate::bolts::multilang::{Handshake, Message, receive, send};
use crate::bolts::program::{Child, Launcher, Trouble};

/// While checkpoints cannot complete, the ids that wait for one must not fill the memory.
const MOST_UNACKED: usize = 1 << 20;
/// A child that keeps crashing is restarted no more often.
const RESTART_PERIOD: Duration = Duration::from_secs(1);
/// For the answers to the last commands, when the topology stops.
const PARTING_PATIENCE: Duration = Duration::from_secs(5);

pub struct Session {
    launcher: Launcher,
    handshake: Handshake,
    /// `None` after it has ended.
    child: Option<Child>,
    started: Instant,
    /// It has exited with status 0, which is the end of the input.
    pub has_ended: bool,
    /// The commands that have had no `sync`, and by when the child must say something.
    unsynced: usize,
    deadline: Instant,
    has_just_reported_error: bool,
    /// The tuples of all runs.
    pub emitted: u64,
    /// The ids to ack, each with the count of tuples up to its own.
    unacked: VecDeque<(u64, Vec<u8>)>,
    /// The tuples that are in no block yet.
    pub records: VecDeque<Vec<u8>>,
}

impl Session {
    pub fn start(launcher: Launcher, handshake: Handshake, emitted: u64) -> Result<Self, Failure> {
        let (abort, now) = (launcher.context.abort.clone(), Instant::now());
        let mut session = Self {
            launcher,
            handshake,
            child: None,
            started: now,
            has_ended: false,
            unsynced: 0,
            deadline: now,
            has_just_reported_error: false,
            emitted,
            unacked: VecDeque::new(),
            records: VecDeque::new(),
        };
        session.launch(&abort).map(|()| session)
    }

    fn launch(&mut self, give_up: &Stop) -> Result<(), Failure> {
        let (Self { launcher, handshake, .. }, mut early) = (&*self, Vec::new());
        let child = launcher.start(give_up, |child| {
            early.clear();
            handshake.perform(child, 0, &launcher.context)?;
            send(child, br#"{"command":"activate"}"#);
            let deadline = child.deadline();
            loop {
                match receive(child, &launcher.context, deadline)? {
                    Some(Message::Sync) => return Ok(()),
                    Some(Message::Emit(emit)) if Instant::now() < deadline => {
                        if emit.awaits_task_ids {
                            handshake.send_task_ids(child);
                        }
                        early.push(emit);
                    }
                    Some(_) if Instant::now() < deadline => {}
                    _ => return Err(Trouble::Late("answered `activate`")),
                }
            }
        })?;
        (self.child, self.started) = (Some(child), Instant::now());
        early.into_iter().for_each(|emit| self.keep(emit.tuple.to_record(), emit.id));
        Ok(())
    }

    fn keep(&mut self, record: Vec<u8>, id: Option<Vec<u8>>) {
        self.emitted += 1;
        self.records.push_back(record);
        self.unacked.extend(id.map(|id| (self.emitted, id)));
    }

    fn command(&mut self, json: &[u8]) {
        if let Some(child) = &mut self.child {
            send(child, json);
            self.unsynced += 1;
            if self.unsynced == 1 {
                self.deadline = child.deadline();
            }
        }
    }

    pub fn is_synced(&self) -> bool {
        self.unsynced == 0
    }

    /// Acks the first `committed` tuples.
    pub fn ack(&mut self, committed: u64) {
        while let Some((_, id)) = self.unacked.pop_front_if(|(count, _)| *count <= committed) {
            self.command(&[br#"{"command":"ack","id":"#, &id[..], b"}"].concat());
        }
    }

    /// Asks for tuples, from a new child if the last has crashed.
    pub fn ask(&mut self, stop: &Stop) -> Result<(), Failure> {
        if self.child.is_none() && !self.has_ended && stop.sleep_until(self.started + RESTART_PERIOD) {
            self.launch(stop).or_else(|failure| if stop.is_requested() { Ok(()) } else { Err(failure) })?;
        }
        if self.unacked.len() < MOST_UNACKED {
            self.command(br#"{"command":"next"}"#);
        }
        Ok(())
    }

    /// Takes one message, if there is one by `until`.
    pub fn listen(&mut self, until: Instant) -> Result<(), Failure> {
        let Some(child) = &mut self.child else { return Ok(()) };
        let message = match receive(child, &self.launcher.context, until.min(self.deadline)) {
            Ok(Some(message)) => message,
            Ok(None) if Instant::now() < self.deadline => return Ok(()),
            Ok(None) => return self.bury(Trouble::Late("answered")),
            Err(trouble) => return self.bury(trouble),
        };
        self.deadline = child.deadline();
        self.has_just_reported_error = matches!(message, Message::Error(_));
        match message {
            Message::Sync => self.unsynced = self.unsynced.saturating_sub(1),
            Message::Emit(emit) => {
                if emit.awaits_task_ids {
                    self.handshake.send_task_ids(child);
                }
                child.complaint = None;
                self.keep(emit.tuple.to_record(), emit.id);
            }
            _ => {}
        }
        Ok(())
    }

    fn bury(&mut self, trouble: Trouble) -> Result<(), Failure> {
        let Some(child) = self.child.take() else { return Ok(()) };
        let death = child.bury(trouble)?;
        // Storm's own Python library exits with status 0 after it has reported an exception.
        self.has_ended = death.is_clean && !std::mem::take(&mut self.has_just_reported_error);
        if !self.has_ended {
            self.launcher.context.warn(&format!("the program {}; it is restarted", death.cause));
        }
        // Its successor would not know these ids.
        self.unacked.clear();
        self.unsynced = 0;
        Ok(())
    }

    /// Waits for every `sync`, for as long as they keep coming.
    fn await_syncs(&mut self) -> Result<(), Failure> {
        let mut deadline = Instant::now() + PARTING_PATIENCE;
        while let before @ 1.. = self.unsynced
            && Instant::now() < deadline
        {
            self.listen(deadline)?;
            if self.unsynced < before {
                deadline = Instant::now() + PARTING_PATIENCE;
            }
        }
        Ok(())
    }

    /// Tells the child that it will not be asked again, and takes what it had begun to emit.
    pub fn deactivate(&mut self) -> Result<(), Failure> {
        self.command(br#"{"command":"deactivate"}"#);
        self.await_syncs()
    }

    /// Sends the last acks, and ends the child.
    pub fn close(&mut self, committed: u64) {
        // A child that is still stuck in an earlier command would not get to them.
        if self.is_synced() {
            self.ack(committed);
            let _ = self.await_syncs();
        }
        self.child.take().into_iter().for_each(Child::close);
    }
}
