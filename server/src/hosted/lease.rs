//! The server's side of a sidecar's calls. One sidecar at a time has the lease, and no other's call has any effect.

use std::time::{Duration, Instant};

use orientstream_sidecar::{Note, Status};
use orientstream_spec::Machine;
use serde_json::{Value, json};

use super::alarms::{FAILED, NO_SIDECAR};
use super::watching::LEARNING;
use super::{Hosted, Live, State};
use crate::api::{LearningAt, Refusal, Waiting};
use crate::clock::unix_seconds;
use crate::sidecar::{Call, Granted, Message, Sampled};
use crate::web::access::Caller;

/// Every call renews it.
const LEASE: Duration = Duration::from_secs(10);
const LONGEST_WAIT_FOR_SAMPLE: Duration = Duration::from_secs(3);
const LONGEST_HOLDER: usize = 100;

pub(super) struct Lease {
    key: String,
    holder: String,
    ends: Instant,
    /// The samples that it has been given, or that came before it.
    seen: u64,
    /// Workers have been redeployed since the last that it was given.
    is_behind: bool,
}

impl Live {
    pub(super) fn pass_over_samples(&mut self) {
        self.lease.iter_mut().for_each(|lease| (lease.seen, lease.is_behind) = (self.taken, true));
    }

    pub(super) fn is_sidecar_behind(&self) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.is_behind)
    }

    pub(super) fn holder(&self) -> Option<&str> {
        self.lease.as_ref().filter(|lease| Instant::now() < lease.ends).map(|lease| &*lease.holder)
    }
}

impl State {
    /// A lease that has run out is still good until another sidecar has taken over.
    pub(super) fn renew(&mut self, key: &str) -> Result<&mut Live, Refusal> {
        let lost = || Refusal::conflict("the lease has ended");
        let live = self.live.as_mut().ok_or_else(lost)?;
        live.lease.as_mut().filter(|lease| lease.key == key).ok_or_else(lost)?.ends = Instant::now() + LEASE;
        Ok(live)
    }
}

impl Hosted {
    pub fn serve_sidecar(&self, caller: &Caller, Message { lease, call }: Message) -> Result<Value, Refusal> {
        let key = lease.unwrap_or_default();
        if !matches!(call, Call::Lease { .. }) {
            self.state.lock().renew(&key)?;
        }
        Ok(match call {
            Call::Lease { holder, version } => json!(self.grant(holder, &version)?),
            Call::Sample { need } => json!(self.next_sample(&key, need)?),
            Call::Apply { from, to, reason } => {
                json!(self.apply_for_sidecar(caller, &key, &from, &to, &reason)?)
            }
            Call::Note(note) => self.take_note(&key, note)?,
            Call::Event(event) => json!(self.hear(&event)),
        })
    }

    fn grant(&self, holder: String, version: &str) -> Result<Granted, Refusal> {
        const OURS: &str = env!("CARGO_PKG_VERSION");
        if version != OURS {
            return Err(Refusal::invalid(format!(
                "the server is of release {OURS}, and its sidecar must be too"
            )));
        }
        self.drop_lease_if(|live| live.holder().is_none());
        let (topology, mut state) = (self.running()?.1, self.state.lock());
        let live = state.live.as_mut().ok_or_else(|| Refusal::conflict("the topology has ended"))?;
        if let Some(lease) = &live.lease {
            return Err(Refusal::conflict(format!("the sidecar `{}` is tuning it", lease.holder)));
        }
        // It need only differ from those of earlier servers. The token is what keeps strangers out.
        let key = orientstream_runtime::random_id();
        let holder = holder.chars().filter(|c| !c.is_control()).take(LONGEST_HOLDER).collect();
        live.lease = Some(Lease {
            key: key.clone(),
            holder,
            ends: Instant::now() + LEASE,
            seen: live.taken,
            is_behind: false,
        });
        drop(state);
        self.clear(NO_SIDECAR, "a sidecar is tuning it");
        Ok(Granted { lease: key, topology: (*topology).clone() })
    }

    /// Waits for a redeploy that is under way, so that the holder can begin no other afterwards.
    pub(super) fn drop_lease_if(&self, is_due: impl FnOnce(&Live) -> bool) {
        let (last_word, mut state) = (self.redeploying.lock(), self.state.lock());
        let Some(live) = state.live.as_mut().filter(|live| live.lease.is_some() && is_due(live)) else {
            return;
        };
        live.lease = None;
        drop((state, last_word));
        self.changed.notify_all();
        self.clear_all_but(&[FAILED, NO_SIDECAR], "its sidecar has gone");
        let _ = self.expire_recommendations();
    }

    fn next_sample(&self, key: &str, need: Option<Machine>) -> Result<Sampled, Refusal> {
        let (mut state, deadline) = (self.state.lock(), Instant::now() + LONGEST_WAIT_FOR_SAMPLE);
        loop {
            let live = state.renew(key)?;
            live.need = need;
            if let Some(lease) = live.lease.as_mut().filter(|lease| lease.seen < live.taken) {
                let forgotten = live.taken - live.samples.len() as u64;
                (lease.seen, lease.is_behind) = (lease.seen.max(forgotten) + 1, false);
                let sample = live.samples.get((lease.seen - 1 - forgotten) as usize).cloned();
                return Ok(Sampled { sample, offered: live.offered });
            }
            if self.changed.wait_until(&mut state, deadline).timed_out() {
                return Ok(Sampled { sample: None, offered: None });
            }
        }
    }

    fn take_note(&self, key: &str, note: Note) -> Result<Value, Refusal> {
        // It may be stopping, and what its sidecar has learned is still worth storing.
        let (topology, is_guest) = (self.state.lock().description.clone(), self.echo.is_some());
        let topology = topology.ok_or_else(|| self.not_running(self.phase()))?;
        let stored = |note| self.services.store.answer(&topology, note).map_err(Refusal::unavailable);
        match note {
            Note::TakeOrder => match self.hand_out_order(key) {
                None if is_guest => stored(Note::TakeOrder),
                order => Ok(json!(order)),
            },
            Note::AnswerOrder(id, answer) if id < 0 => Ok(json!(self.take_answer(id, answer))),
            Note::HoldLeft => Ok(json!(self.hold_left()?)),
            Note::HoldAtLeast(length) => Ok(json!(self.hold_at_least(length)?)),
            Note::ExpireRecommendations => Ok(json!(self.expire_recommendations()?)),
            Note::Learning(figures) => {
                let (name, report) = (self.name.clone(), LearningAt { at: unix_seconds(), figures });
                self.services.write_later(move |store| store.put_entry(&name, LEARNING, report.at, &report));
                Ok(Value::Null)
            }
            Note::AddDecision(decision, Status::Pending) => {
                let (changes, reason) = (decision.changes(), decision.reason.clone());
                // One whose end could not be stored must not seem to wait beside this one.
                self.expire_recommendations()?;
                let id = stored(Note::AddDecision(decision, Status::Pending))?;
                self.state.lock().renew(key)?.recommendation =
                    id.as_i64().map(|id| Waiting { id, changes, reason });
                Ok(id)
            }
            Note::SetStatus(id, status) => {
                self.state.lock().renew(key)?.recommendation.take_if(|waiting| waiting.id == id);
                stored(Note::SetStatus(id, status))
            }
            other => stored(other),
        }
    }

    /// One that was carried out is first marked so, since a crash may have come between the two.
    pub fn expire_recommendations(&self) -> Result<(), Refusal> {
        self.state.lock().live.iter_mut().for_each(|live| live.recommendation = None);
        let (store, approved) =
            (&self.services.store, self.submission.lock().as_ref().and_then(|it| it.approved));
        let confirmed = approved.map_or(Ok(()), |id| store.confirm_approval(&self.name, id));
        confirmed.and_then(|()| store.expire_recommendations(&self.name)).map_err(Refusal::unavailable)
    }
}
