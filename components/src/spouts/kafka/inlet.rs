//! The spout as other threads see it: what is waiting, and commits to its group.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_runtime::{Arrivals, Context, Inlet, Position};
use parking_lot::Mutex;
use rdkafka::error::RDKafkaErrorCode;

use super::Offsets;
use super::consumer::Consumer;
use super::ledger::Ledger;
use crate::kafka::Closing;

const LAST_COMMIT_TIMEOUT: Duration = Duration::from_secs(5);
/// Kafka forgets the offsets of a group without members, after a week by default, unless they are renewed.
const RENEWAL_PERIOD: Duration = Duration::from_secs(600);
const NULLS_WARNING_PERIOD: Duration = Duration::from_secs(60);

pub struct KafkaInlet {
    pub consumer: Arc<Closing<Consumer>>,
    pub ledger: Arc<Mutex<Ledger>>,
    pub context: Context,
    group: String,
    commits: Mutex<Commits>,
    /// The count in the last warning of null values, and when it was given.
    nulls_told: Mutex<Option<(u64, Instant)>>,
}

#[derive(Default)]
struct Commits {
    /// The last commit, unless it failed.
    sent: Option<(Offsets, Instant)>,
    /// Only one is on its way at a time, so that a late one cannot move the offsets back.
    awaited: bool,
    failing: bool,
}

impl KafkaInlet {
    pub fn new(
        consumer: Arc<Closing<Consumer>>,
        ledger: Arc<Mutex<Ledger>>,
        group: String,
        context: Context,
    ) -> Self {
        Self { consumer, ledger, context, group, commits: Mutex::default(), nulls_told: Mutex::default() }
    }

    fn await_reply(&self, commits: &mut Commits, deadline: Instant) {
        let timeout = deadline.saturating_duration_since(Instant::now());
        if let Some(reply) = commits.awaited.then(|| self.consumer.commit_reply(timeout)).flatten() {
            commits.awaited = false;
            match reply {
                Ok(()) => commits.failing = false,
                Err(code) => self.note_failure(commits, code),
            }
        }
    }

    fn note_failure(&self, commits: &mut Commits, code: RDKafkaErrorCode) {
        commits.sent = None;
        if !std::mem::replace(&mut commits.failing, true) {
            let why = match code {
                RDKafkaErrorCode::UnknownMemberId | RDKafkaErrorCode::IllegalGeneration => {
                    "other consumers are using it, so give this spout a `group` of its own".to_owned()
                }
                code => code.to_string(),
            };
            self.context.warn(&format!("cannot commit offsets to group `{}`: {why}", self.group));
        }
    }

    fn tell_of_nulls(&self, last: bool) {
        let (nulls, mut told) = (self.ledger.lock().nulls, self.nulls_told.lock());
        let due =
            |(count, when): (u64, Instant)| nulls > count && (last || when.elapsed() >= NULLS_WARNING_PERIOD);
        if told.map_or(nulls > 0, due) {
            *told = Some((nulls, Instant::now()));
            self.context.warn(&format!("records skipped so far because their value is null: {nulls}"));
        }
    }
}

impl Inlet for KafkaInlet {
    fn arrivals(&self, _: Instant) -> Arrivals {
        self.ledger.lock().arrivals()
    }

    fn commit(&self, Position { offsets: position, .. }: &Position, last: bool) {
        self.tell_of_nulls(last);
        let deadline = Instant::now() + if last { LAST_COMMIT_TIMEOUT } else { Duration::ZERO };
        let mut commits = self.commits.lock();
        self.await_reply(&mut commits, deadline);
        let stored = commits
            .sent
            .as_ref()
            .is_some_and(|(sent, when)| sent == position && when.elapsed() < RENEWAL_PERIOD);
        let lanes = self.ledger.lock().lanes.clone();
        let named = |(lane, next): (&u32, &u64)| {
            Some((lanes.all.get(*lane as usize).filter(|lane| lane.is_present)?.partition.clone(), *next))
        };
        let named: Vec<_> = position.iter().filter_map(named).collect();
        if !commits.awaited && !stored && !named.is_empty() {
            match self.consumer.send_commit(&named) {
                Ok(()) => (commits.sent, commits.awaited) = (Some((position.clone(), Instant::now())), true),
                Err(code) => self.note_failure(&mut commits, code),
            }
            self.await_reply(&mut commits, deadline);
        }
        if last && commits.awaited {
            let group = &self.group;
            self.context.warn(&format!(
                "the last commit to group `{group}` got no answer, so its offsets may be behind"
            ));
        }
    }
}
