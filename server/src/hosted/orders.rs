//! An operator's approval, rejection or rollback, on its way to the sidecar and back.
//!
//! An order lives only in memory, and takes effect when the topology's file is written. A crash before that leaves no
//! trace of it, and one after it is completed by the next start.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use orientstream_runtime::reach_fault;
use orientstream_sidecar::{Answer, HOLD_AFTER_ROLLBACK, Order};
use orientstream_spec::{Configuration, Redeploy, TuningMode};

use super::{Hosted, State};
use crate::api::Refusal;
use crate::clock::unix_seconds;
use crate::web::access::Caller;

const WAIT_FOR_ANSWER: Duration = Duration::from_secs(30);
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

pub(super) struct Given {
    /// Below zero, unlike those in a store.
    id: i64,
    order: Order,
    /// The lease that it was handed to.
    taken_by: Option<String>,
    /// What the server itself has done for it.
    done: Option<String>,
    answer: Option<Answer>,
}

impl Hosted {
    /// Waits for the outcome. The caller keeps other changes away meanwhile.
    pub fn give(&self, order: Order) -> Result<String, Refusal> {
        static LAST_ID: AtomicI64 = AtomicI64::new(0);
        if self.running()?.1.mode == TuningMode::Off {
            return Err(Refusal::conflict(format!("`{}` has tuning turned off", self.name)));
        }
        self.require_waiting(order)?;
        let (id, deadline) = (LAST_ID.fetch_sub(1, Ordering::Relaxed) - 1, Instant::now() + WAIT_FOR_ANSWER);
        let mut state = self.state.lock();
        state.order = Some(Given { id, order, taken_by: None, done: None, answer: None });
        let is_awaited = |state: &State| {
            state.order.as_ref().is_some_and(|given| given.answer.is_none())
                && state.live.as_ref().is_some_and(|live| live.holder().is_some())
        };
        while is_awaited(&state) && Instant::now() < deadline {
            self.changed.wait_for(&mut state, BETWEEN_LOOKS);
        }
        if state.order.as_ref().is_some_and(|given| given.taken_by.is_some() && given.answer.is_none()) {
            // It may only be slow, and must not carry the order out after it has been called off.
            drop(state);
            self.drop_lease_if(|_| true);
            state = self.state.lock();
        }
        match state.order.take() {
            Some(Given { answer: Some(Ok(done)), .. } | Given { done: Some(done), .. }) => Ok(done),
            Some(Given { answer: Some(Err(why)), .. }) => Err(Refusal::conflict(why)),
            _ => Err(Refusal::conflict("no sidecar answered, so nothing was changed")),
        }
    }

    fn require_waiting(&self, order: Order) -> Result<(), Refusal> {
        let (Order::Approve(id) | Order::Reject(id)) = order else { return Ok(()) };
        if self
            .state
            .lock()
            .live
            .as_ref()
            .and_then(|live| live.recommendation.as_ref())
            .is_some_and(|it| it.id == id)
        {
            return Ok(());
        }
        let status = self.decision(id)?.status;
        Err(Refusal::conflict(format!(
            "decision {id} is not waiting for an answer: its status is `{status}`"
        )))
    }

    pub(super) fn hand_out_order(&self, key: &str) -> Option<(i64, Order)> {
        let mut state = self.state.lock();
        let given = state.order.as_mut().filter(|given| given.taken_by.is_none())?;
        given.taken_by = Some(key.to_owned());
        Some((given.id, given.order))
    }

    pub(super) fn take_answer(&self, id: i64, answer: Answer) {
        if let Some(given) = self.state.lock().order.as_mut().filter(|given| given.id == id) {
            given.answer = Some(answer);
        }
        self.changed.notify_all();
    }

    pub(super) fn apply_for_sidecar(
        &self,
        caller: &Caller,
        key: &str,
        from: &Configuration,
        to: &Configuration,
        reason: &str,
    ) -> Result<Redeploy, Refusal> {
        let (_last_word, mut state) = (self.redeploying.lock(), self.state.lock());
        let live = state.renew(key)?;
        let (current, is_behind) = (live.handle.configuration(), live.is_sidecar_behind());
        let is_open =
            |it: &&Given| it.taken_by.as_deref() == Some(key) && it.answer.is_none() && it.done.is_none();
        let order = state.order.as_ref().filter(is_open).map(|given| given.order);
        // A run's orders may come through its store, unseen here.
        let is_held = state.held_seconds().is_some() && self.echo.is_none();
        drop(state);
        if current != *from || is_behind {
            return Err(Refusal::conflict("the configuration has changed meanwhile"));
        }
        let Some(order) = order else {
            if is_held {
                return Err(Refusal::conflict("it has just been held"));
            }
            let redeploy = self.redeploy(to, reason)?;
            let _ = self.commit(|it| it.configuration = Some(to.clone()));
            self.services.changes.note(
                caller,
                &self.name,
                format!("redeploy, as {reason}"),
                redeployed(&redeploy),
            );
            return Ok(redeploy);
        };
        reach_fault("order-heard");
        let redeploy = self.commit_and_redeploy(to, reason, |it| match order {
            Order::Approve(id) => it.approved = Some(id),
            _ => it.held_until = it.held_until.max(unix_seconds() + HOLD_AFTER_ROLLBACK.as_secs() as i64),
        })?;
        reach_fault("order-applied");
        self.state.lock().order.iter_mut().for_each(|given| given.done = Some(redeployed(&redeploy)));
        Ok(redeploy)
    }
}

pub(super) fn redeployed(redeploy: &Redeploy) -> String {
    format!("redeployed {}", redeploy.from.changes_to(&redeploy.to).join(", "))
}
