//! Workers as processes on this machine. They outlive a sidecar that is killed, and the next one counts them.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use orientstream_runtime::{Failure, Restarts};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::{Findings, Launcher, Situation};

/// The status with which a worker refuses its manifest or its flags.
const REFUSED: i32 = 2;

pub struct Processes {
    program: PathBuf,
    arguments: Vec<OsString>,
    children: Children,
    wanted: usize,
    running: Vec<Process>,
    leaving: Vec<Process>,
    started: u32,
    restarts: Restarts,
    /// After a worker has ended by itself: how, and until when no other is started.
    setback: Option<(String, Instant)>,
}

struct Process {
    name: String,
    child: Child,
    started: Instant,
    _listed: Arc<Pid>,
}

/// The workers that have not been reaped, for a sidecar that must end without waiting for them.
#[derive(Clone, Default)]
pub struct Children(Arc<Mutex<Vec<Weak<Pid>>>>);

impl Children {
    fn list(&self, child: &Child) -> Arc<Pid> {
        let (id, mut all) = (Arc::new(Pid::from_child(child)), self.0.lock());
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&id));
        id
    }

    pub fn are_there(&self) -> bool {
        self.0.lock().iter().any(|it| it.strong_count() > 0)
    }

    pub fn terminate(&self) {
        self.0.lock().iter().filter_map(Weak::upgrade).for_each(|id| _ = kill_process(*id, Signal::TERM));
    }
}

impl Processes {
    /// Each is `program` with `arguments` and a `--name`.
    pub fn new(program: PathBuf, arguments: Vec<OsString>, children: Children) -> Self {
        let (wanted, running, leaving, started, restarts, setback) = Default::default();
        Self { program, arguments, children, wanted, running, leaving, started, restarts, setback }
    }

    fn prefix() -> String {
        format!("{}-", crate::default_name())
    }

    pub(crate) fn has_started(worker: &str) -> bool {
        worker.starts_with(&Self::prefix())
    }

    fn start(&mut self) -> Result<(), String> {
        self.started += 1;
        let (name, mut command) =
            (format!("{}{}", Self::prefix(), self.started), Command::new(&self.program));
        // In a group of its own, so that Ctrl-C reaches the sidecar alone, which then stops it.
        command.args(&self.arguments).args(["--name", &name]).stdin(Stdio::null()).process_group(0);
        let child = command.spawn().map_err(|error| format!("cannot start a worker: {error}"))?;
        self.running.push(Process {
            _listed: self.children.list(&child),
            name,
            child,
            started: Instant::now(),
        });
        Ok(())
    }

    fn stop_down_to(&mut self, count: usize) {
        for process in self.running.drain(count.min(self.running.len())..) {
            let _ = kill_process(Pid::from_child(&process.child), Signal::TERM);
            self.leaving.push(process);
        }
    }

    fn reap(&mut self) -> Result<(), Failure> {
        self.leaving.retain_mut(|process| matches!(process.child.try_wait(), Ok(None)));
        for mut process in self.running.extract_if(.., |it| matches!(it.child.try_wait(), Ok(Some(_)))) {
            let Ok(status) = process.child.wait() else { continue };
            let how = format!("worker `{}` has ended ({status})", process.name);
            // One that is killed may well have been working.
            match self.restarts.after(process.started.elapsed(), status.code().is_none()) {
                _ if status.code() == Some(REFUSED) => {
                    return Err(Failure::refusal(format!("{how}, as it says above")));
                }
                Ok(wait) => self.setback = Some((how, Instant::now() + wait)),
                Err(tries) => {
                    return Err(Failure::new(format!("gave up after {tries} restarts in a row: {how}")));
                }
            }
        }
        Ok(())
    }
}

impl Launcher for Processes {
    fn scale(&mut self, workers: u32) -> Result<(), String> {
        self.wanted = workers as usize;
        Ok(())
    }

    fn tend(&mut self, Situation { present, .. }: &Situation) -> Result<Findings, Failure> {
        self.reap()?;
        let mut others = Vec::from_iter(present.iter().filter(|name| !Self::has_started(name)).cloned());
        let own = self.wanted.saturating_sub(others.len());
        self.stop_down_to(own);
        self.setback.take_if(|(_, until)| *until + Duration::from_secs(5) < Instant::now());
        let mut trouble = self.setback.as_ref().map(|(how, _)| how.clone());
        if self.setback.as_ref().is_none_or(|(_, until)| *until <= Instant::now()) {
            trouble = (self.running.len()..own).try_for_each(|_| self.start()).err().or(trouble);
        }
        Ok(Findings { trouble, dismissed: others.split_off(self.wanted.min(others.len())) })
    }

    fn owns_workers(&self) -> bool {
        true
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.stop_down_to(0);
        self.leaving.drain(..).for_each(|mut process| _ = process.child.wait());
    }
}
