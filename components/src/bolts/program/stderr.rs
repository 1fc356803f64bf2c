//! Shows a child's standard error as it is written. It has a thread, so that an idle child is never blocked on it.

use std::io::{self, BufRead, BufReader, Read};
use std::process::ChildStderr;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use orientstream_runtime::Context;

/// A longer line is shown in pieces.
const LONGEST_LINE: u64 = 4096;
/// A process that has left the child's group may hold the pipe open.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Stderr(Receiver<String>);

impl Stderr {
    pub fn show(pipe: ChildStderr, context: Context) -> io::Result<Self> {
        let (ended, last_line) = channel();
        std::thread::Builder::new().name("stderr".to_owned()).spawn(move || {
            let (mut pipe, mut bytes, mut last) = (BufReader::new(pipe), Vec::new(), String::new());
            while (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut bytes).is_ok_and(|read| read > 0) {
                if !bytes.trim_ascii().is_empty() {
                    last = String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned();
                    context.warn(&format!("stderr: {last}"));
                }
                bytes.clear();
            }
            let _ = ended.send(last);
        })?;
        Ok(Self(last_line))
    }

    /// Waits until all of it has been shown, once the child has ended.
    pub fn last_line(&self) -> Option<String> {
        self.0.recv_timeout(PATIENCE).ok().filter(|line| !line.is_empty())
    }
}
