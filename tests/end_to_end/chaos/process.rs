//! One process of a job, and the journal that all of them write to. They write through a pipe, which a limit on
//! the size of files leaves alone.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit, kill_process, prlimit, waitid,
};

use crate::support::wait_until;

const LINES_SHOWN: usize = 80;

#[derive(Clone)]
pub struct Journal {
    began: Instant,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Journal {
    pub fn new() -> Self {
        Self { began: Instant::now(), lines: Arc::default() }
    }

    pub fn note(&self, line: &str) {
        self.lines.lock().unwrap().push(format!("{:8.3} {line}", self.began.elapsed().as_secs_f64()));
    }

    /// The lines that have any of `texts`.
    pub fn find(&self, texts: &[&str]) -> Vec<String> {
        let lines = self.lines.lock().unwrap();
        lines.iter().filter(|line| texts.iter().any(|text| line.contains(text))).cloned().collect()
    }

    /// Writes it to a file that outlasts the test, and returns its last lines.
    pub fn keep(&self, name: &str) -> String {
        let (lines, path) = (self.lines.lock().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        std::fs::write(&path, lines.join("\n")).unwrap();
        let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
        format!("The end of its log, which is whole in {}:\n{last}", path.display())
    }
}

pub struct Process {
    child: Child,
    journal: Journal,
    /// What it has said that no wait has looked at yet.
    unheard: Receiver<String>,
}

impl Process {
    pub fn start(mut command: Command, journal: &Journal) -> Self {
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (pid, stderr, (said, unheard)) = (child.id(), child.stderr.take().unwrap(), channel());
        let (arguments, variables) = (Vec::from_iter(command.get_args()), Vec::from_iter(command.get_envs()));
        journal.note(&format!("{pid} starts with {arguments:?} {variables:?}"));
        let notes = journal.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(stderr).lines().map_while(Result::ok) {
                notes.note(&format!("{pid} says {line}"));
                let _ = said.send(line);
            }
        });
        Self { child, journal: journal.clone(), unheard }
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        self.journal.note(&format!("{} gets {signal:?}", self.child.id()));
        kill_process(self.pid(), signal).unwrap();
    }

    /// With `false`, every write to a file fails.
    pub fn let_write(&self, allowed: bool) {
        let usual = getrlimit(Resource::Fsize);
        let limit = if allowed { usual } else { Rlimit { current: Some(0), ..usual } };
        prlimit(Some(self.pid()), Resource::Fsize, limit).unwrap();
    }

    /// Fails at once if the process ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut done: impl FnMut(&Self) -> bool) {
        let pid = self.child.id();
        wait_until(&format!("{what}, in process {pid}"), || {
            let ended = self.child.try_wait().unwrap();
            assert!(ended.is_none(), "process {pid} ended with {} before {what}", ended.unwrap());
            done(self)
        });
    }

    /// Whether a line has all of `words`. It and the lines before it are not looked at again.
    pub fn says(&self, words: &[&str]) -> bool {
        self.unheard.try_iter().any(|line| words.iter().all(|word| line.contains(word)))
    }

    #[track_caller]
    pub fn hear(&mut self, words: &[&str]) {
        self.wait_until(&format!("it says {words:?}"), |process| process.says(words));
    }

    /// What it has said since the last look.
    pub fn lines(&self) -> Vec<String> {
        self.unheard.try_iter().collect()
    }

    pub fn forget_what_it_said(&self) {
        self.unheard.try_iter().for_each(drop);
    }

    #[track_caller]
    pub fn await_pause(&mut self) {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.wait_until("it is paused", |it| {
            waitid(WaitId::Pid(it.pid()), options).is_ok_and(|it| it.is_some())
        });
        self.journal.note(&format!("{} is paused", self.child.id()));
    }

    #[track_caller]
    pub fn await_kill(self) {
        let (status, said) = self.end();
        assert_eq!(status.signal(), Some(Signal::KILL.as_raw()), "it ended with {status}:\n{said}");
    }

    /// Returns the rest of what it said.
    #[track_caller]
    pub fn await_exit(self, code: i32) -> String {
        let (status, said) = self.end();
        assert_eq!(status.code(), Some(code), "it ended with {status}:\n{said}");
        said
    }

    #[track_caller]
    fn end(mut self) -> (ExitStatus, String) {
        wait_until(&format!("process {} ends", self.child.id()), || self.child.try_wait().unwrap().is_some());
        let (status, said) = (self.child.wait().unwrap(), Vec::from_iter(&self.unheard).join("\n"));
        self.journal.note(&format!("{} ends with {status}", self.child.id()));
        (status, said)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
