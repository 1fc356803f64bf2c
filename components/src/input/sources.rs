//! Where bytes come from. Gzip is known by its first bytes, whatever the file is called.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;

use super::pipe::Pipe;

const GZIP: [u8; 2] = [0x1F, 0x8B];

pub enum Arrival {
    /// Bytes, read at this instant.
    Bytes(Instant),
    Nothing,
    /// The file has ended, and another of its name follows.
    Replaced,
    /// The same, but its end was never reached, so the last bytes that came end no record.
    Torn,
    End,
}

pub trait Source: Send {
    /// Appends about `bytes` to `buffer`. Only a live source waits, and for `patience` at most.
    fn read(&mut self, buffer: &mut Vec<u8>, bytes: usize, patience: Duration) -> io::Result<Arrival>;

    /// Goes on from this byte, if it can get there without reading.
    fn seek(&mut self, _byte: u64) -> io::Result<bool> {
        Ok(false)
    }

    /// Takes no more from a source that cannot be read again, which then ends. False for any other.
    fn close(&mut self) -> bool {
        false
    }
}

/// An error that lies in a file's content, so that trying again would not help.
pub fn unreadable(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

pub fn is_packed(path: &Path) -> io::Result<bool> {
    starts_packed(&mut File::open(path)?)
}

/// Leaves the file at its start.
fn starts_packed(file: &mut File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.take(GZIP.len() as u64).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(start == GZIP)
}

/// Whether `path`, or for `None` standard input, is a pipe or a terminal.
pub fn is_pipe(path: Option<&Path>) -> bool {
    !path.unwrap_or(Path::new("/dev/stdin")).is_file()
}

pub fn open(path: Option<&Path>) -> io::Result<Box<dyn Source>> {
    Ok(match path.map(Path::to_owned) {
        Some(path) if path.metadata()?.is_file() => {
            let mut file = File::open(path)?;
            if starts_packed(&mut file)? { Box::new(Stored(unpacked(file)?)) } else { Box::new(Plain(file)) }
        }
        Some(pipe) => Box::new(Pipe::new(|| File::open(pipe))?),
        None if is_pipe(None) => {
            Box::new(Pipe::new(|| Ok(io::stdin().as_fd().try_clone_to_owned()?.into()))?)
        }
        None => Box::new(Stored(unpacked(io::stdin())?)),
    })
}

type Reader = Box<dyn Read + Send>;

pub fn unpacked(mut reader: impl Read + Send + 'static) -> io::Result<Reader> {
    let mut start = Vec::new();
    while start.len() < GZIP.len()
        && GZIP.starts_with(&start)
        && (&mut reader).take(1).read_to_end(&mut start)? > 0
    {}
    let is_packed = start == GZIP;
    let whole = Cursor::new(start).chain(reader);
    Ok(if is_packed { Box::new(Unpacking(MultiGzDecoder::new(whole))) } else { Box::new(whole) })
}

struct Unpacking<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let is_damage = error.raw_os_error().is_none();
            if is_damage {
                unreadable(format!("its gzip data is cut short or damaged: {error}"))
            } else {
                error
            }
        })
    }
}

/// A file that can only be read in order.
struct Stored(Reader);

impl Source for Stored {
    fn read(&mut self, buffer: &mut Vec<u8>, bytes: usize, _: Duration) -> io::Result<Arrival> {
        read_stored(&mut self.0, buffer, bytes)
    }
}

struct Plain(File);

impl Source for Plain {
    fn read(&mut self, buffer: &mut Vec<u8>, bytes: usize, _: Duration) -> io::Result<Arrival> {
        read_stored(&mut self.0, buffer, bytes)
    }

    fn seek(&mut self, byte: u64) -> io::Result<bool> {
        self.0.seek(SeekFrom::Start(byte)).map(|_| true)
    }
}

fn read_stored(reader: impl Read, buffer: &mut Vec<u8>, bytes: usize) -> io::Result<Arrival> {
    buffer.reserve_exact(bytes);
    let count = reader.take(bytes as u64).read_to_end(buffer)?;
    Ok(if count == 0 { Arrival::End } else { Arrival::Bytes(Instant::now()) })
}
