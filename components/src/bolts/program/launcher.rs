//! Starts children. One that fails before it is ready has seen no record, so none is blamed.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure, Stop};

use super::{Child, Program, Trouble};
use crate::alarm::Alarm;

/// For a program that has never been ready.
const FIRST_TRIES: u32 = 3;
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));

/// Shared by a component's executors.
#[derive(Clone)]
pub struct Launcher {
    pub program: Program,
    pub context: Context,
    has_started: Arc<AtomicBool>,
    alarm: Arc<Alarm>,
}

impl Launcher {
    pub fn new(program: Program, context: &Context) -> Self {
        let alarm = Arc::new(Alarm::new(context, "the program".to_owned()));
        Self { program, context: context.clone(), has_started: Arc::default(), alarm }
    }

    /// Returns a child that `greet` has found ready. A program that has started before and now cannot is an
    /// outage, which is waited out until `give_up` is requested.
    pub fn start(
        &self,
        give_up: &Stop,
        mut greet: impl FnMut(&mut Child) -> Result<(), Trouble>,
    ) -> Result<Child, Failure> {
        let (wait, mut pause, mut tries) = (self.alarm.wait(Instant::now()), PAUSES.0, 0);
        loop {
            let (cause, is_worth_a_retry) = match Child::spawn(&self.program, &self.context) {
                Ok(mut child) => match greet(&mut child) {
                    Ok(()) => {
                        self.has_started.store(true, Relaxed);
                        wait.over();
                        child.note_ready(&self.program);
                        return Ok(child);
                    }
                    Err(trouble) => {
                        let has_crashed = matches!(trouble, Trouble::Ended);
                        (format!("it {}", child.bury(trouble)?.cause), has_crashed)
                    }
                },
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    ("it is not on the PATH, or there is no such file".to_owned(), false)
                }
                Err(error) => (error.to_string(), false),
            };
            tries += 1;
            let name = self.program.words[0].display();
            if self.has_started.load(Relaxed) {
                wait.raise(&format!("`{name}` cannot be started again: {cause}"));
            } else if !is_worth_a_retry || tries == FIRST_TRIES {
                return Err(Failure::lasting(format!("cannot start `{name}`: {cause}")));
            }
            if !give_up.sleep(pause) {
                return Err(Failure::new(format!("stopped while `{name}` could not be started: {cause}")));
            }
            pause = (2 * pause).min(PAUSES.1);
        }
    }
}
