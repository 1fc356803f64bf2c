//! One executor of a `python` bolt. A block is finished within its call, so a checkpoint has nothing to wait for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Ending, Failure, Output};

use super::frames::{Exchanged, Reply, exchange};
use crate::bolts::program::{Child, Launcher, Probation, Replay, Trouble};
use crate::dead_letters::DeadLetters;

/// What a bolt's executors share.
pub struct Setup {
    pub launcher: Launcher,
    pub input: Exchanged,
    pub output: Exchanged,
    /// For each column of the output.
    pub wanted: Vec<bool>,
    pub dead_letters: DeadLetters,
    pub probation: Probation,
    pub retries: u64,
}

pub struct Executor {
    setup: Arc<Setup>,
    /// Started when it is needed.
    child: Option<Child>,
}

/// Why a call gave no results.
enum Setback {
    Raised(String),
    Died(String),
}

impl Executor {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self { setup, child: None }
    }

    pub fn start(&mut self, out: &mut Output) -> Result<(), Failure> {
        if self.child.is_none() {
            let (began, Setup { launcher, output, .. }) = (Instant::now(), &*self.setup);
            let declared = output.frame(None)?;
            let greet = |child: &mut Child| exchange(child, &declared, output).map(drop);
            self.child = Some(launcher.start(&launcher.context.abort, greet)?);
            out.count_idle(began.elapsed());
        }
        Ok(())
    }

    /// Emits what the function makes of `block`.
    fn call(&mut self, block: &RecordBatch, out: &mut Output) -> Result<Option<Setback>, Failure> {
        self.start(out)?;
        let Setup { launcher, input, output, wanted, probation, .. } = &*self.setup;
        let mut child = self.child.take().expect("it has just been started");
        let reply = exchange(&mut child, &input.frame(Some(block))?, output);
        child.count_cpu(out);
        launcher.context.progress.fetch_add(1, Relaxed);
        let trouble = match reply {
            Ok(Reply::Batch(results)) => {
                self.child = Some(child);
                probation.pass();
                out.emit(output.block(&results, wanted)?);
                return Ok(None);
            }
            Ok(Reply::Raised(exception)) => {
                self.child = Some(child);
                return Ok(Some(Setback::Raised(exception)));
            }
            Ok(Reply::Ready) => Trouble::Rubbish("an answer out of turn".to_owned()),
            Err(trouble) => trouble,
        };
        let cause = child.bury(trouble)?.cause;
        launcher.context.warn(&format!("the program {cause}; it is restarted, and its records are replayed"));
        out.count_retry();
        Ok(Some(Setback::Died(cause)))
    }

    /// Calls the function on ever smaller parts of `block`, until the rows that it cannot take are alone.
    fn replay(&mut self, block: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let (mut replay, mut faults) =
            (Replay::of((0..block.num_rows()).collect(), self.setup.retries), Vec::new());
        while let Some((rows, pause)) = replay.next_trial() {
            self.setup.launcher.context.abort.sleep(pause);
            let fault = match self.call(&block.slice(rows[0], rows.len()), out)? {
                None => None,
                // The same row would only raise it again.
                Some(Setback::Raised(exception)) if rows.len() == 1 => Some((rows[0], exception)),
                Some(Setback::Raised(exception)) => replay.take_back(rows).map(|row| (row, exception)),
                Some(Setback::Died(cause)) => {
                    replay.take_back(rows).map(|row| (row, format!("the program {cause}")))
                }
            };
            if let Some(fault) = fault {
                self.setup.probation.note_failure(&fault.1)?;
                faults.push(fault);
            }
        }
        self.setup.dead_letters.report(&self.setup.input.shape, block, &faults, out)
    }
}

impl Bolt for Executor {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        match self.call(batch, out)? {
            None => Ok(()),
            Some(_) => self.replay(batch, out),
        }
    }

    fn finish(&mut self, _: Ending, _: &mut Output) -> Result<(), Failure> {
        self.child.take().into_iter().for_each(Child::close);
        Ok(())
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.child.take().into_iter().for_each(Child::close_in_background);
    }
}
