//! One running program. It ends, with all that it has started, when this is dropped or when this process ends.
//!
//! The child runs in the process group of a *guard*, which waits on a pipe that only we hold and then kills the
//! group. That works after `kill -9` too. Linux's parent-death signal would miss grandchildren, and would fire
//! when the thread that started the child retires.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use orientstream_runtime::{ChildMeter, Context, Failure, Output, Stop};
use orientstream_spec::units::show_seconds;
use tempfile::TempDir;

use super::Program;
use super::pipes::{Flow, Pipes};
use super::stderr::Stderr;

/// `$1` is the child's scratch folder.
const GUARD: &str = r#"trap '' HUP INT TERM; read -r _; command -p rm -rf -- "$1"; kill -s KILL 0"#;
/// How soon a wait notices an abort, or a child that has ended while another process holds its output open.
const WATCH_PERIOD: Duration = Duration::from_millis(100);
/// For a child to end by itself, once its input or its output is closed.
const GRACE: Duration = Duration::from_secs(2);
/// Loading a program says nothing of how long a record takes, and several may be loading on one core.
const LEAST_TIME_TO_START: Duration = Duration::from_secs(30);
/// Its CPU time moves in steps of 10 ms, so reading it after every small block would be wasted.
const METER_PERIOD: Duration = Duration::from_millis(50);

pub struct Child {
    pub pipes: Pipes,
    /// The last error that it has reported through its protocol.
    pub complaint: Option<String>,
    process: process::Child,
    group: Group,
    stderr: Stderr,
    meter: ChildMeter,
    /// The CPU seconds that have been counted, and when.
    counted: (f64, Instant),
    timeout: Duration,
    abort: Stop,
}

/// Why a child is of no more use.
#[derive(Debug)]
pub enum Trouble {
    Ended,
    /// It has not done this in time: "answered".
    Late(&'static str),
    /// It has written this, which its protocol does not allow.
    Rubbish(String),
    /// The topology has failed.
    Aborted,
}

pub struct Death {
    /// Follows "the program".
    pub cause: String,
    /// It has exited by itself with status 0.
    pub is_clean: bool,
}

/// The guard's process group. Its id cannot pass to another process before the guard is reaped.
struct Group {
    guard: process::Child,
    scratch: TempDir,
}

impl Group {
    fn new(program: &Program) -> io::Result<Self> {
        let scratch = TempDir::with_prefix("orientstream-")?;
        let words = ["/bin/sh", "-c", GUARD, "orientstream-guard"].map(OsString::from);
        let mut guard = program.command(&words);
        guard.arg(scratch.path()).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { guard: guard.process_group(0).spawn()?, scratch })
    }

    fn kill(&self) {
        // SAFETY: `killpg` takes no pointer.
        unsafe { libc::killpg(self.guard.id() as libc::pid_t, libc::SIGKILL) };
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        let _ = self.guard.wait();
    }
}

impl Child {
    pub(super) fn spawn(program: &Program, context: &Context) -> io::Result<Self> {
        let group = Group::new(program).map_err(|error| {
            io::Error::other(format!("it needs `/bin/sh` and a temporary folder: {error}"))
        })?;
        let mut command = program.command(&program.words);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.process_group(group.guard.id() as i32).spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        Ok(Self {
            pipes: Pipes::new(stdin, stdout)?,
            complaint: None,
            stderr: Stderr::show(stderr, Context { keeping: None, ..context.clone() })?,
            meter: ChildMeter::new(process.id()),
            counted: (0.0, Instant::now()),
            timeout: program.timeout.max(LEAST_TIME_TO_START),
            abort: context.abort.clone(),
            process,
            group,
        })
    }

    /// A folder of its own, which is removed with it.
    pub fn scratch(&self) -> &Path {
        self.group.scratch.path()
    }

    /// When an answer that is asked for now is late.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Sends and receives, waiting until something has moved, `until` has come or a short while has passed.
    pub fn transfer(&mut self, until: Instant) -> Result<(), Trouble> {
        if self.abort.is_requested() {
            return Err(Trouble::Aborted);
        }
        let patience = until.saturating_duration_since(Instant::now()).min(WATCH_PERIOD);
        match self.pipes.transfer(patience) {
            Flow::Closed => Err(Trouble::Ended),
            // It may have written its last words since the wait.
            Flow::Still if self.status().is_some() && self.pipes.transfer(Duration::ZERO) != Flow::Moved => {
                Err(Trouble::Ended)
            }
            Flow::Still | Flow::Moved => Ok(()),
        }
    }

    /// Adds the CPU time that it has used since the last call to its executor's.
    pub fn count_cpu(&mut self, out: &mut Output) {
        if self.counted.1.elapsed() >= METER_PERIOD {
            let before = self.counted.0;
            self.skip_cpu();
            out.count_child_cpu(self.counted.0 - before);
        }
    }

    /// From now on `program`'s own timeout holds, and its CPU time counts as its executor's.
    pub(super) fn note_ready(&mut self, program: &Program) {
        self.timeout = program.timeout;
        self.skip_cpu();
    }

    fn skip_cpu(&mut self) {
        self.counted = (self.meter.read(), Instant::now());
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.meter.read();
        self.process.try_wait().ok().flatten()
    }

    /// Gives it a short while to end by itself. What it writes meanwhile is discarded.
    fn await_end(&mut self) -> Option<ExitStatus> {
        self.pipes.close_input();
        let deadline = Instant::now() + GRACE;
        while self.status().is_none() && Instant::now() < deadline {
            if self.pipes.transfer(WATCH_PERIOD) == Flow::Closed {
                std::thread::sleep(Duration::from_millis(2));
            }
            self.pipes.take(self.pipes.unread().len());
        }
        self.status()
    }

    /// Kills what is left of it, and returns its last line of standard error.
    fn kill(&mut self) -> Option<String> {
        self.meter.read();
        self.group.kill();
        self.stderr.last_line()
    }

    /// Ends a child that has done nothing wrong, by closing its input.
    pub fn close(mut self) {
        self.await_end();
        self.kill();
    }

    /// Like `close`, for a caller that must not wait.
    pub fn close_in_background(self) {
        // If there is no thread to be had, dropping the closure kills it.
        let _ = std::thread::Builder::new().name("closing".to_owned()).spawn(move || self.close());
    }

    /// Ends it and says what happened. It fails if the whole topology is ending.
    pub fn bury(mut self, trouble: Trouble) -> Result<Death, Failure> {
        let status = if matches!(trouble, Trouble::Ended) { self.await_end() } else { None };
        let cause = match (trouble, status.map(|status| (status.code(), status.signal()))) {
            (Trouble::Aborted, _) => return Err(Failure::new("gave up waiting for its program")),
            (Trouble::Late(what), _) => {
                format!("has not {what} within the `timeout` of {}", show_seconds(self.timeout.as_secs_f64()))
            }
            (Trouble::Rubbish(what), _) => format!("wrote {what}"),
            (Trouble::Ended, Some((Some(code), _))) => format!("exited with status {code}"),
            (Trouble::Ended, Some((_, Some(signal)))) => format!("was killed by signal {signal}"),
            (Trouble::Ended, _) => "closed its standard output".to_owned(),
        };
        let last_line = self.kill();
        let is_clean = status.is_some_and(|status| status.success());
        Ok(match self.complaint.take().or(last_line.filter(|_| status.is_some())) {
            Some(words) => Death { cause: format!("{cause}, and last said: {}", words.trim()), is_clean },
            None => Death { cause, is_clean },
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // It may have moved to a group of its own.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
