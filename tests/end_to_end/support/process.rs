//! The binary as a child process. It is killed if its test fails, and a panic in it fails the test.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::NamedTempFile;

use super::PATIENCE;
use super::scratch::whole_lines;

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn feed(&mut self, input: impl AsRef<[u8]>) {
        let written = self.child.stdin.as_mut().unwrap().write_all(input.as_ref());
        assert!(written.is_ok(), "it stopped reading its input:\n{}", self.stderr());
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn is_paused(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(self.pid()), options).is_ok_and(|status| status.is_some())
    }

    /// The whole lines so far.
    pub fn stdout(&self) -> String {
        whole_lines(&fs::read(&self.stdout).unwrap())
    }

    /// The whole lines so far.
    pub fn stderr(&self) -> String {
        whole_lines(&fs::read(&self.stderr).unwrap())
    }

    /// Fails at once if the process ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut done: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let ended = self.has_ended();
            if done(self) {
                return;
            }
            assert!(!ended, "it ended before {what}:\n{}", self.stderr());
            assert!(Instant::now() < deadline, "waited {PATIENCE:?} until {what}:\n{}", self.stderr());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for it to end by itself. Standard input is left as it is.
    #[track_caller]
    pub fn wait(self) -> Finished {
        self.wait_unless_killed().expect("it was killed")
    }

    /// `None` if `kill -9` ended it.
    #[track_caller]
    pub fn wait_unless_killed(mut self) -> Option<Finished> {
        let deadline = Instant::now() + PATIENCE;
        while !self.has_ended() {
            assert!(Instant::now() < deadline, "it did not end in {PATIENCE:?}:\n{}", self.stderr());
            std::thread::sleep(Duration::from_millis(10));
        }
        let status = self.child.wait().unwrap();
        let [stdout, stderr] = [&self.stdout, &self.stderr]
            .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned());
        assert!(!stderr.contains("panicked at"), "it panicked:\n{stderr}");
        if status.signal() == Some(Signal::KILL.as_raw()) {
            return None;
        }
        let Some(code) = status.code() else { panic!("it crashed ({status}):\n{stderr}") };
        Some(Finished { code, stdout, stderr })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        assert_eq!(self.code, code, "the exit status is wrong. It said:\n{}", self.stderr);
        self
    }

    /// Checks that standard error has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "it did not say `{text}`, but:\n{}", self.stderr);
        self
    }
}
