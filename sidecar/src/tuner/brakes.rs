//! The operator's say: modes, holds, answers to recommendations, and rollbacks.

use std::time::Duration;

use orientstream_spec::units::show_seconds;
use orientstream_spec::{Sample, TuningMode};

use super::Tuner;
use crate::advice::{Recommendation, overtaken};
use crate::{Decision, Event, Note, Order, Status, StoredDecision};

/// Without a hold, the sidecar would make the same change again at once.
pub const HOLD_AFTER_ROLLBACK: Duration = Duration::from_secs(600);

impl Tuner<'_> {
    pub(super) fn may_apply(&self, is_increase: bool) -> bool {
        !self.is_held
            && (self.mode() == TuningMode::Auto || (self.mode() == TuningMode::ScaleUp && is_increase))
    }

    /// What the operator can do to let the topology grow, if that is being withheld.
    pub(super) fn brake(&self) -> Option<String> {
        match self.advice.pending.as_ref().filter(|it| it.decision.is_increase())?.id {
            _ if self.may_apply(true) => None,
            // An alarm outlasts a recommendation, so it names none.
            Some(_) if self.journal.is_reachable() => {
                Some("approve the recommendation that is waiting".into())
            }
            _ if self.is_held => Some("release the hold".into()),
            _ => Some("set `tuning.mode` to `auto`".into()),
        }
    }

    pub(super) fn recommend(&mut self, decision: Decision) {
        if self.advice.has_room_for(&decision, self.now) {
            let id = self.journal.ask(Note::AddDecision(Box::new(decision.clone()), Status::Pending));
            self.advice.give(Recommendation { id, decision: decision.clone() }, self.now);
            self.tell(Event::Recommended {
                at_seconds: self.now,
                id: id.filter(|_| self.journal.is_reachable()),
                decision,
            });
        }
    }

    /// One that was made while the store was down cannot be answered until it has a row there.
    pub(super) fn number_recommendation(&mut self) {
        if let Some(Recommendation { id: id @ None, decision }) = &mut self.advice.pending
            && self.journal.is_reachable()
        {
            *id = self.journal.ask(Note::AddDecision(Box::new(decision.clone()), Status::Pending));
        }
    }

    pub(super) fn expire(&mut self, Recommendation { id, decision }: Recommendation, why: String) {
        if let Some(id) = id {
            self.journal.write(Note::SetStatus(id, Status::Expired));
        }
        self.tell(Event::Expired { at_seconds: self.now, changes: decision.changes(), why });
    }

    /// Returns whether one was carried out, after which the sample is out of date.
    pub(super) fn take_orders(&mut self, sample: &Sample) -> bool {
        if !self.journal.is_reachable() {
            return false;
        }
        self.follow_hold();
        let Some((id, order)) = self.journal.ask(Note::TakeOrder).flatten() else {
            return false;
        };
        let answer = match order {
            Order::Approve(id) => self.approve(id, sample),
            Order::Reject(id) => self.reject(id),
            Order::Rollback => self.undo_last(sample),
        };
        let was_carried_out = answer.is_ok();
        self.journal.write(Note::AnswerOrder(id, answer));
        was_carried_out
    }

    /// While the store cannot be read, a hold stays as it was.
    fn follow_hold(&mut self) {
        let Some(left) = self.journal.ask::<Option<Duration>>(Note::HoldLeft) else { return };
        if std::mem::replace(&mut self.is_held, left.is_some()) != left.is_some() {
            self.tell(Event::Held {
                at_seconds: self.now,
                seconds: left.map_or(0.0, |left| left.as_secs_f64()),
            });
        }
    }

    fn take_pending(&mut self, id: i64) -> Result<Recommendation, String> {
        self.advice
            .pending
            .take_if(|it| it.id == Some(id))
            .ok_or_else(|| format!("recommendation {id} is not pending"))
    }

    fn approve(&mut self, id: i64, sample: &Sample) -> Result<String, String> {
        let pending = self.take_pending(id)?;
        if let Some(why) =
            overtaken(&pending.decision, &sample.configuration, self.predictor.pressure().level())
        {
            self.expire(pending, why.clone());
            return Err(format!("recommendation {id} has expired: {why}"));
        }
        let outcome = self.apply(pending.decision.clone(), Status::Approved, Some(id), sample);
        let done = format!("redeployed {}", pending.decision.changes());
        self.advice.pending = outcome.is_err().then_some(pending);
        outcome.map(|()| done)
    }

    fn reject(&mut self, id: i64) -> Result<String, String> {
        let Recommendation { decision, .. } = self.take_pending(id)?;
        self.journal.write(Note::SetStatus(id, Status::Rejected));
        let done =
            format!("rejected {}; nothing like it is recommended until the load changes", decision.changes());
        self.advice.reject(decision);
        Ok(done)
    }

    fn undo_last(&mut self, sample: &Sample) -> Result<String, String> {
        let last: Option<StoredDecision> =
            self.journal.ask(Note::LastChange).ok_or("the store cannot be read")?;
        let last = last
            .filter(|it| it.decision.to == sample.configuration)
            .ok_or("no change of the sidecar's is in force")?;
        let undo = Decision::direct(
            &self.predictor,
            &sample.configuration,
            last.decision.from,
            "rolled back on request".into(),
        );
        let changes = undo.changes();
        self.apply(undo, Status::Undo, None, sample)?;
        // The operator knows best, so this is not verified.
        self.probation = None;
        let left: Option<Duration> = self.journal.ask(Note::HoldAtLeast(HOLD_AFTER_ROLLBACK));
        self.journal.write(Note::SetStatus(last.id, Status::RolledBack));
        self.follow_hold();
        Ok(format!(
            "redeployed {changes}, and held for {}",
            show_seconds(left.unwrap_or_default().as_secs_f64())
        ))
    }
}
