//! A child's standard input and output. Neither ever blocks, so a child that stops reading, or that writes
//! while it is written to, cannot hang the caller.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::process::{ChildStdin, ChildStdout};
use std::time::Duration;

use memchr::memmem;

/// A child that writes without end must not keep the caller from judging what it has written.
const LARGEST_READ: u64 = 1 << 20;

pub struct Pipes {
    /// `None` once it is closed, at either end.
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    outgoing: Vec<u8>,
    sent: usize,
    incoming: Vec<u8>,
    taken: usize,
    /// No delimiter starts in this much of what is unread.
    searched: usize,
}

#[derive(PartialEq)]
pub enum Flow {
    Moved,
    Still,
    /// The child has closed its output, and all of that has been received.
    Closed,
}

impl Pipes {
    pub fn new(stdin: ChildStdin, stdout: ChildStdout) -> io::Result<Self> {
        stop_blocking(stdin.as_raw_fd())?;
        stop_blocking(stdout.as_raw_fd())?;
        let (outgoing, incoming) = Default::default();
        Ok(Self { stdin: Some(stdin), stdout, outgoing, sent: 0, incoming, taken: 0, searched: 0 })
    }

    /// What is added to this is sent by the next calls of `transfer`.
    pub fn outgoing(&mut self) -> &mut Vec<u8> {
        &mut self.outgoing
    }

    pub fn unread(&self) -> &[u8] {
        &self.incoming[self.taken..]
    }

    pub fn take(&mut self, bytes: usize) -> &[u8] {
        (self.taken, self.searched) = (self.taken + bytes, 0);
        &self.incoming[self.taken - bytes..self.taken]
    }

    /// Takes all up to the end of the next `delimiter`, and returns what came before that.
    pub fn take_until(&mut self, delimiter: &[u8]) -> Option<&[u8]> {
        let Some(found) = memmem::find(&self.unread()[self.searched..], delimiter) else {
            self.searched = self.unread().len().saturating_sub(delimiter.len());
            return None;
        };
        let length = self.searched + found;
        Some(&self.take(length + delimiter.len())[..length])
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// Sends and receives what it can, after waiting at most `patience` for either to be possible.
    pub fn transfer(&mut self, patience: Duration) -> Flow {
        self.send();
        let unsent = self.stdin.as_ref().filter(|_| !self.outgoing.is_empty());
        let mut watched = [
            libc::pollfd { fd: self.stdout.as_raw_fd(), events: libc::POLLIN, revents: 0 },
            libc::pollfd { fd: unsent.map_or(-1, AsRawFd::as_raw_fd), events: libc::POLLOUT, revents: 0 },
        ];
        let milliseconds = patience.as_micros().div_ceil(1000).min(i32::MAX as u128) as i32;
        // SAFETY: the pointer and the count are those of `watched`.
        match unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, milliseconds) } {
            ..=0 => Flow::Still,
            _ => self.receive(),
        }
    }

    fn send(&mut self) {
        while let Some(stdin) = self.stdin.as_mut().filter(|_| self.sent < self.outgoing.len()) {
            match stdin.write(&self.outgoing[self.sent..]) {
                Ok(bytes) => self.sent += bytes,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return;
                }
                // What it wrote before it stopped reading still counts.
                Err(_) => self.stdin = None,
            }
        }
        self.outgoing.clear();
        self.sent = 0;
    }

    fn receive(&mut self) -> Flow {
        self.incoming.drain(..std::mem::take(&mut self.taken));
        match (&mut self.stdout).take(LARGEST_READ).read_to_end(&mut self.incoming) {
            Ok(0) => Flow::Closed,
            Err(error) if error.kind() != ErrorKind::WouldBlock => Flow::Closed,
            _ => Flow::Moved,
        }
    }
}

fn stop_blocking(pipe: RawFd) -> io::Result<()> {
    // SAFETY: this command takes no pointer.
    match unsafe { libc::fcntl(pipe, libc::F_SETFL, libc::O_NONBLOCK) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
