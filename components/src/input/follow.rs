//! A file that is still being written, and may be truncated or rotated.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use same_file::Handle;

use super::sources::{Arrival, Source};

const POLL: Duration = Duration::from_millis(50);
const REMEMBERED_BYTES: usize = 256;

pub struct Followed {
    path: PathBuf,
    file: Handle,
    position: u64,
    /// What lies just before `position`. The length alone would miss a file that was truncated and has
    /// grown again since we last looked.
    last_read: Vec<u8>,
    /// The last read stopped before the end of the file.
    is_behind: bool,
}

impl Followed {
    /// Reads `first`, and then each file that takes the name `path`.
    pub fn open(first: &Path, path: &Path) -> io::Result<Self> {
        let file = Handle::from_file(File::open(first)?)?;
        Ok(Self { path: path.to_owned(), file, position: 0, last_read: Vec::new(), is_behind: false })
    }

    /// Leaves the file at `position`, unless it was.
    fn was_truncated(&self) -> io::Result<bool> {
        let (mut file, length, mut found) = (self.file.as_file(), self.last_read.len() as u64, Vec::new());
        file.seek(SeekFrom::Start(self.position - length))?;
        file.take(length).read_to_end(&mut found)?;
        Ok(found != self.last_read)
    }

    /// The new file at our path. While that is empty, the writer may still have the old one open.
    fn successor(&self) -> io::Result<Option<Self>> {
        match Self::open(&self.path, &self.path) {
            Ok(next) if next.file != self.file && next.file.as_file().metadata()?.len() > 0 => Ok(Some(next)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }
}

impl Source for Followed {
    fn read(&mut self, buffer: &mut Vec<u8>, bytes: usize, patience: Duration) -> io::Result<Arrival> {
        if bytes == 0 {
            return Ok(Arrival::Nothing);
        }
        // Looked for first, so that all that the old file got before the change is read.
        let successor = self.successor()?;
        if self.was_truncated()? {
            (self.position, self.last_read) = (0, Vec::new());
            return Ok(if std::mem::take(&mut self.is_behind) { Arrival::Torn } else { Arrival::Replaced });
        }
        let count = self.file.as_file().take(bytes as u64).read_to_end(buffer)?;
        self.is_behind = count == bytes;
        if count > 0 {
            self.position += count as u64;
            self.last_read.extend_from_slice(&buffer[buffer.len() - count.min(REMEMBERED_BYTES)..]);
            self.last_read.drain(..self.last_read.len().saturating_sub(REMEMBERED_BYTES));
            return Ok(Arrival::Bytes(Instant::now()));
        }
        if let Some(successor) = successor {
            *self = successor;
            return Ok(Arrival::Replaced);
        }
        std::thread::sleep(patience.min(POLL));
        Ok(Arrival::Nothing)
    }

    fn seek(&mut self, byte: u64) -> io::Result<bool> {
        (self.position, self.last_read) = (byte, Vec::new());
        Ok(true)
    }
}
