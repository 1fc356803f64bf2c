//! A pipe or a terminal. What is read from one is gone, so a stop ends it at a line's end and hands over
//! every byte that was taken.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use orientstream_runtime::Stop;

use super::sources::{Arrival, Source, unpacked};

/// What one read from a pipe can give.
const PIPE_BYTES: usize = 64 << 10;
const PIECES_AHEAD: usize = 2;
const POLL_MILLISECONDS: i32 = 200;
/// How long a stop waits for the rest of a line that has begun.
const GRACE: Duration = Duration::from_millis(500);

type Piece = io::Result<(Vec<u8>, Instant)>;

/// A thread of its own reads it, because opening and unpacking cannot be given a timeout.
pub struct Pipe {
    pieces: Receiver<Piece>,
    closing: Stop,
}

impl Pipe {
    pub fn new(open: impl FnOnce() -> io::Result<File> + Send + 'static) -> io::Result<Self> {
        let ((sender, pieces), closing) = (sync_channel(PIECES_AHEAD), Stop::default());
        let closed = closing.clone();
        std::thread::Builder::new().name("pipe".to_owned()).spawn(move || {
            let reader =
                open().map(|file| Closable { file, closing: closed.clone(), in_line: false, deadline: None });
            // Compressed data that a stop cuts short is not damaged.
            if let Err(error) = reader.and_then(unpacked).and_then(|reader| pump(reader, &sender))
                && !closed.is_requested()
            {
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { pieces, closing })
    }
}

fn pump(mut reader: impl Read, sender: &SyncSender<Piece>) -> io::Result<()> {
    let mut scratch = vec![0; PIPE_BYTES];
    loop {
        match reader.read(&mut scratch) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
            Ok(count) => {
                if count == 0 || sender.send(Ok((scratch[..count].to_vec(), Instant::now()))).is_err() {
                    return Ok(());
                }
            }
        }
    }
}

impl Source for Pipe {
    fn read(&mut self, buffer: &mut Vec<u8>, _: usize, patience: Duration) -> io::Result<Arrival> {
        let closing = self.closing.is_requested();
        match self.pieces.recv_timeout(if closing { 4 * GRACE } else { patience }) {
            Ok(piece) => piece.map(|(bytes, read_at)| {
                buffer.extend_from_slice(&bytes);
                Arrival::Bytes(read_at)
            }),
            Err(RecvTimeoutError::Timeout) if !closing => Ok(Arrival::Nothing),
            // A named pipe that no writer ever opened has no end to wait for.
            Err(_) => Ok(Arrival::End),
        }
    }

    fn close(&mut self) -> bool {
        self.closing.request();
        true
    }
}

/// Reads as if the input ended at the first line's end after it is closed.
struct Closable {
    file: File,
    closing: Stop,
    in_line: bool,
    deadline: Option<Instant>,
}

impl Closable {
    fn wait_for_bytes(&self) -> bool {
        let mut watched = libc::pollfd { fd: self.file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`, whose file stays open for the call.
        unsafe { libc::poll(&mut watched, 1, POLL_MILLISECONDS) > 0 }
    }
}

impl Read for Closable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let closing = self.closing.is_requested();
            if closing
                && (!self.in_line || *self.deadline.get_or_insert(Instant::now() + GRACE) < Instant::now())
            {
                return Ok(0);
            }
            if self.wait_for_bytes() {
                let room = buffer.len().min(if closing { 1 } else { usize::MAX });
                let count = self.file.read(&mut buffer[..room])?;
                self.in_line = buffer[..count].last().is_some_and(|last| *last != b'\n');
                return Ok(count);
            }
        }
    }
}
