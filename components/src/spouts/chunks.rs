//! Sources of text, each giving chunks that hold whole lines.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use memchr::{memchr, memrchr};

use crate::formats::MAX_RECORD_BYTES;

/// What one read from a pipe can give.
const PIPE_BYTES: usize = 64 << 10;
const PIPE_CHUNKS_AHEAD: usize = 2;

pub enum Chunk {
    /// Whole lines, and when they were read. The last line may lack its newline.
    Lines(Vec<u8>, Instant),
    /// No whole line came in time.
    Pending,
    End,
}

pub trait Chunks: Send {
    /// About `bytes` of lines. Only a live source waits, and for `patience` at most.
    fn next(&mut self, bytes: usize, patience: Duration) -> io::Result<Chunk>;

    /// Whether lines arrive over time, and are gone once read.
    fn is_live(&self) -> bool {
        false
    }
}

/// Cuts a stream of bytes at line ends.
#[derive(Default)]
struct LineCutter {
    /// The start of a line whose end has not come.
    partial: Vec<u8>,
    /// The line being read is past the limit. Its start has been passed on, to be refused.
    skipping: bool,
}

impl LineCutter {
    /// `read` appends to the buffer, and appends nothing at the end of the input.
    fn cut(&mut self, read: impl FnOnce(&mut Vec<u8>) -> io::Result<usize>) -> io::Result<Chunk> {
        let mut bytes = std::mem::take(&mut self.partial);
        let known = bytes.len();
        if read(&mut bytes)? == 0 {
            return Ok(if bytes.is_empty() { Chunk::End } else { Chunk::Lines(bytes, Instant::now()) });
        }
        if self.skipping {
            let end = memchr(b'\n', &bytes);
            self.skipping = end.is_none();
            bytes.drain(..end.map_or(bytes.len(), |end| end + 1));
        }
        match memrchr(b'\n', &bytes[known..]) {
            Some(end) => self.partial = bytes.split_off(known + end + 1),
            None if bytes.len() > MAX_RECORD_BYTES + 1 => self.skipping = true,
            None => {
                self.partial = bytes;
                return Ok(Chunk::Pending);
            }
        }
        Ok(Chunk::Lines(bytes, Instant::now()))
    }
}

/// A file, which never makes a reader wait.
pub struct Stored<R> {
    reader: R,
    cutter: LineCutter,
}

impl<R> Stored<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, cutter: LineCutter::default() }
    }
}

impl<R: Read + Send> Chunks for Stored<R> {
    fn next(&mut self, bytes: usize, _: Duration) -> io::Result<Chunk> {
        self.cutter.cut(|buffer| {
            buffer.reserve_exact(bytes);
            (&mut self.reader).take(bytes as u64).read_to_end(buffer)
        })
    }
}

/// A pipe or a terminal. A thread of its own reads it, because such a read cannot be given a timeout.
pub struct Live(Receiver<io::Result<Chunk>>);

impl Live {
    pub fn new<R: Read>(open: impl FnOnce() -> io::Result<R> + Send + 'static) -> io::Result<Self> {
        let (sender, receiver) = sync_channel(PIPE_CHUNKS_AHEAD);
        std::thread::Builder::new().name("pipe".to_owned()).spawn(move || {
            let mut reader = match open() {
                Ok(reader) => reader,
                Err(error) => return drop(sender.send(Err(error))),
            };
            let (mut cutter, mut scratch) = (LineCutter::default(), vec![0; PIPE_BYTES]);
            loop {
                let chunk = cutter.cut(|buffer| {
                    loop {
                        match reader.read(&mut scratch) {
                            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                            read => {
                                return read.inspect(|count| buffer.extend_from_slice(&scratch[..*count]));
                            }
                        }
                    }
                });
                let last = matches!(chunk, Ok(Chunk::End) | Err(_));
                if !matches!(chunk, Ok(Chunk::Pending)) && sender.send(chunk).is_err() || last {
                    return;
                }
            }
        })?;
        Ok(Self(receiver))
    }
}

impl Chunks for Live {
    fn next(&mut self, _: usize, patience: Duration) -> io::Result<Chunk> {
        self.0.recv_timeout(patience).unwrap_or_else(|error| match error {
            RecvTimeoutError::Timeout => Ok(Chunk::Pending),
            RecvTimeoutError::Disconnected => Ok(Chunk::End),
        })
    }

    fn is_live(&self) -> bool {
        true
    }
}
