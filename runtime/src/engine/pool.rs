//! Threads that run tasks. They start when there is work for them and sleep when there is none.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::MutexGuard;

use super::Engine;
use super::task::{Task, guarded};
use crate::system::lower_thread_priority;
use crate::{Failure, Permits};

/// SQL expressions are evaluated by recursion. Untouched stack costs no memory.
const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum PoolKind {
    /// As many threads as the configuration says.
    Computing,
    /// One for each executor that waits on something outside.
    Waiting,
}

#[derive(Default)]
pub struct Pool {
    /// The most tasks that may be ready or running.
    pub size: usize,
    pub ready: VecDeque<Task>,
    running: usize,
    threads: usize,
}

impl Pool {
    pub fn has_room(&self) -> bool {
        self.tasks() < self.size
    }

    pub fn tasks(&self) -> usize {
        self.running + self.ready.len()
    }
}

impl Engine {
    /// Makes sure that each ready task has a thread. `caller_joins` is true if the calling thread takes one.
    pub(super) fn staff(
        self: &Arc<Self>,
        pool: &mut Pool,
        kind: PoolKind,
        caller_joins: bool,
    ) -> Result<(), Failure> {
        for _ in usize::from(caller_joins)..pool.ready.len() {
            self.work_ready[kind as usize].notify_one();
        }
        while pool.threads < pool.running + pool.ready.len() {
            let name = if kind == PoolKind::Computing { "compute" } else { "wait" };
            self.spawn(name, move |engine| engine.work(kind))?;
            pool.threads += 1;
        }
        if pool.threads > pool.size {
            self.work_ready[kind as usize].notify_one();
        }
        Ok(())
    }

    pub(super) fn spawn(
        self: &Arc<Self>,
        name: &str,
        body: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> Result<(), Failure> {
        let engine = self.clone();
        let thread =
            std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(move || {
                let outcome = guarded(|| {
                    body(&engine);
                    Ok(())
                });
                if let Err(failure) = outcome {
                    let mut state = engine.state.lock();
                    // It may have been one of the threads whose end others wait for.
                    (state.sampling, state.committing) = (false, false);
                    engine.changed.notify_all();
                    engine.fail(&mut state, failure);
                }
            });
        thread.map(drop).map_err(|error| Failure::new(format!("cannot start a thread: {error}")))
    }

    fn work(self: &Arc<Self>, kind: PoolKind) {
        if self.part.is_optional() {
            lower_thread_priority();
        }
        let mut state = self.state.lock();
        while !state.ended {
            let pool = &mut state.pools[kind as usize];
            let Some(mut task) = pool.ready.pop_front() else {
                if pool.threads > pool.size {
                    pool.threads -= 1;
                    return;
                }
                self.work_ready[kind as usize].wait(&mut state);
                continue;
            };
            pool.running += 1;
            let mut tally = MutexGuard::unlocked(&mut state, || {
                let _permit =
                    self.permits.as_ref().filter(|_| kind == PoolKind::Computing).map(Permits::take);
                task.run()
            });
            state.pools[kind as usize].running -= 1;
            if state.ended {
                return;
            }
            let (now, node) = (Instant::now(), task.node);
            if task.is_sink && tally.failure.is_none() {
                state.note_delivered(node, task.order, &tally, now);
            }
            state.barriers.saved.extend(tally.saved.take().map(|changes| (node, changes)));
            // A timer can make output although nothing is read.
            let is_news = task.outbox.records > 0 && task.order > state.flow.last_barrier
                || tally.output.wants_checkpoint;
            state.barriers.changed |= is_news && state.barriers.are_stored;
            match tally.failure.clone().map_or(Ok(()), Err).and(state.flow.finish(task, &tally, now)) {
                Ok(()) => self.dispatch(&mut state, now, Some(kind)),
                Err(failure) => self.fail(&mut state, failure.within(&self.description.operators[node].id)),
            }
        }
    }
}
