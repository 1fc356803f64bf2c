//! Redeploys and holds.

use std::time::Duration;

use orientstream_runtime::reach_fault;
use orientstream_spec::manifest::suggest;
use orientstream_spec::units::{show_bytes, show_seconds};
use orientstream_spec::{Configuration, Redeploy, Tunable};

use super::Hosted;
use super::orders::redeployed;
use crate::api::{Rebalance, Refusal};
use crate::clock::unix_seconds;
use crate::submission::Submission;

impl Hosted {
    /// The caller has the last word.
    pub(super) fn redeploy(&self, to: &Configuration, reason: &str) -> Result<Redeploy, Refusal> {
        let redeploy = self.running()?.0.apply(to, reason).map_err(Refusal::conflict)?;
        let mut state = self.state.lock();
        state.totals.redeploys += 1;
        // Workers take a while to follow, and samples from meanwhile would make the sidecar decide the same again.
        if state.description.as_ref().is_some_and(|topology| topology.partitions.is_some()) {
            state.live.iter_mut().for_each(|live| live.pass_over_samples());
        }
        drop(state);
        self.notice("redeployed", &format!("{}: {reason}", redeployed(&redeploy)));
        Ok(redeploy)
    }

    /// Like `redeploy`, for an operator's change, which a crash must leave whole or not at all.
    pub(super) fn commit_and_redeploy(
        &self,
        to: &Configuration,
        reason: &str,
        change: impl FnOnce(&mut Submission),
    ) -> Result<Redeploy, Refusal> {
        self.running()?.1.admits(to).map_err(Refusal::invalid)?;
        let before = self.submission();
        self.commit(|it| {
            it.configuration = Some(to.clone());
            change(it);
        })?;
        reach_fault("order-committed");
        self.redeploy(to, reason).inspect_err(|_| {
            let _ = self.commit(|it| {
                before.into_iter().for_each(|old| {
                    (it.configuration, it.approved, it.held_until) =
                        (old.configuration, old.approved, old.held_until);
                });
            });
        })
    }

    pub fn rebalance(&self, wanted: &Rebalance, hold: Duration, who: &str) -> Result<String, Refusal> {
        let (_last_word, (handle, topology)) = (self.redeploying.lock(), self.running()?);
        let (from, mut to) = (handle.configuration(), handle.configuration());
        for (id, executors) in &wanted.parallelism {
            *to.parallelism.get_mut(id).ok_or_else(|| {
                let fix = suggest("It has", id, from.parallelism.keys());
                Refusal::invalid(format!("`{}` has no operator `{id}`. {fix}", self.name))
            })? = *executors;
        }
        to.workers = wanted.workers.unwrap_or(to.workers);
        to.threads = wanted.threads.unwrap_or(to.threads);
        to.queue_bytes = wanted.queue_bytes.unwrap_or(to.queue_bytes);
        let (queues, memory) = (topology.operators.len() as u64, topology.limits.memory_bytes);
        if wanted.queue_bytes.is_some_and(|each| each.saturating_mul(queues) > memory) {
            let [each, memory] = [to.queue_bytes, memory].map(show_bytes);
            return Err(Refusal::invalid(format!(
                "{queues} queues of {each} do not fit in the {memory} that `{}` may use",
                self.name
            )));
        }
        let until = unix_seconds() + hold.as_secs_f64().ceil() as i64;
        let done = match to == from {
            true => "it runs so already".to_owned(),
            false => redeployed(&self.commit_and_redeploy(&to, &format!("{who} rebalanced it"), |it| {
                it.held_until = it.held_until.max(until);
            })?),
        };
        Ok(format!("{done}, and held for {}", show_seconds(self.hold_at_least(hold)?.as_secs_f64())))
    }

    /// In place of any earlier hold.
    pub fn hold(&self, length: Duration) -> Result<(), Refusal> {
        let until = if length.is_zero() { 0 } else { unix_seconds() + length.as_secs_f64().ceil() as i64 };
        if self.echo.is_none() {
            return self.commit(|it| it.held_until = until);
        }
        self.services.store.hold(&self.name, length).map_err(Refusal::unavailable)?;
        self.state.lock().held_until = until;
        Ok(())
    }

    pub(super) fn hold_left(&self) -> Result<Option<Duration>, Refusal> {
        if self.echo.is_some() {
            let left = self.services.store.hold_left(&self.name).map_err(Refusal::unavailable)?;
            self.state.lock().held_until = left.map_or(0, |left| unix_seconds() + left.as_secs() as i64);
        }
        Ok(self.state.lock().held_seconds().map(Duration::from_secs_f64))
    }

    /// Returns what is left of the hold then.
    pub(super) fn hold_at_least(&self, length: Duration) -> Result<Duration, Refusal> {
        match self.hold_left()?.filter(|left| *left >= length) {
            Some(left) => Ok(left),
            None => self.hold(length.min(LONGEST_HOLD)).map(|()| length),
        }
    }
}

const LONGEST_HOLD: Duration = Duration::from_secs(3650 * 86_400);
