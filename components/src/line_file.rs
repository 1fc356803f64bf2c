//! A file that grows by whole lines. A full disk holds the writer back and leaves no line torn.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure, Stop};

use crate::alarm::{Alarm, Wait};

const RETRY: Duration = Duration::from_millis(250);
const SEARCH_BYTES: u64 = 64 << 10;

pub struct LineFile {
    file: File,
    disk: Disk,
}

/// Where a file lies, and how to wait for room there.
struct Disk {
    path: PathBuf,
    /// False for a pipe or a device, where no room can be made.
    is_regular: bool,
    alarm: Alarm,
    abort: Stop,
}

impl Disk {
    fn patiently<T>(&self, mut attempt: impl FnMut() -> io::Result<T>) -> Result<T, Failure> {
        use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let mut outage: Option<Wait> = None;
        loop {
            let error = match attempt() {
                Ok(done) => {
                    outage.into_iter().for_each(Wait::over);
                    return Ok(done);
                }
                Err(error) => error,
            };
            if !self.is_regular || !matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) {
                return Err(cannot_write(&self.path, &error));
            }
            outage
                .get_or_insert_with(|| self.alarm.wait(Instant::now()))
                .raise(&format!("has no room: {error}"));
            if !self.abort.sleep(RETRY) {
                return Err(cannot_write(&self.path, &error));
            }
        }
    }
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::new(format!("cannot write to {}: {error}", path.display()))
}

impl LineFile {
    /// Opens the file, or creates it so that it survives a power cut.
    pub fn open(path: &Path, options: &mut OpenOptions, context: &Context) -> Result<Self, Failure> {
        let found = path.metadata().ok();
        let disk = Disk {
            path: path.to_owned(),
            is_regular: found.as_ref().is_none_or(|found| found.is_file()),
            alarm: Alarm::new(
                &Context { keeping: None, ..context.clone() },
                format!("the disk of {}", path.display()),
            ),
            abort: context.abort.clone(),
        };
        let file = disk.patiently(|| options.create(true).open(path))?;
        if found.is_none() && context.keeping.is_some() {
            disk.patiently(|| File::open(path.canonicalize()?.with_file_name(""))?.sync_all())?;
        }
        Ok(Self { file, disk })
    }

    pub fn path(&self) -> &Path {
        &self.disk.path
    }

    fn failed(&self, error: io::Error) -> Failure {
        cannot_write(self.path(), &error)
    }

    /// 0 for a pipe or a device.
    pub fn length(&self) -> Result<u64, Failure> {
        let found = self.file.metadata().map_err(|error| self.failed(error))?;
        Ok(if found.is_file() { found.len() } else { 0 })
    }

    pub fn read(&self, from: u64, to: u64) -> Result<Vec<u8>, Failure> {
        let mut bytes = vec![0; (to - from) as usize];
        let read = self.file.read_exact_at(&mut bytes, from);
        read.map_err(|error| Failure::new(format!("cannot read {}: {error}", self.path().display())))?;
        Ok(bytes)
    }

    /// Where the last whole line ends, but no earlier than `from`.
    pub fn end_of_lines(&self, from: u64) -> Result<u64, Failure> {
        let mut end = self.length()?;
        while end > from {
            let start = end.saturating_sub(SEARCH_BYTES).max(from);
            if let Some(last) = memchr::memrchr(b'\n', &self.read(start, end)?) {
                return Ok(start + last as u64 + 1);
            }
            end = start;
        }
        Ok(from)
    }

    pub fn cut_to(&self, length: u64) -> Result<(), Failure> {
        self.disk.patiently(|| self.file.set_len(length))
    }

    /// For a file that was opened to append.
    pub fn append(&self, mut lines: &[u8]) -> Result<(), Failure> {
        self.disk.patiently(|| self.write_whole(&mut lines))
    }

    /// Writes at `place`, or at the end of a file that was opened to append, and syncs.
    pub fn write_durably(&self, place: SeekFrom, lines: &[u8]) -> Result<(), Failure> {
        let mut left = &lines[..0];
        self.disk.patiently(|| {
            // After a failed sync, the system may have dropped any of it.
            if left.is_empty() {
                (&self.file).seek(place)?;
                left = lines;
            }
            self.write_whole(&mut left)?;
            self.file.sync_data()
        })
    }

    pub fn sync(&self) -> Result<(), Failure> {
        if self.disk.is_regular { self.file.sync_data().map_err(|error| self.failed(error)) } else { Ok(()) }
    }

    /// Leaves in `lines` what has not been written.
    fn write_whole(&self, lines: &mut &[u8]) -> io::Result<()> {
        let (mut file, mut written) = (&self.file, 0);
        let error = loop {
            if written == lines.len() {
                *lines = &[];
                return Ok(());
            }
            match file.write(&lines[written..]) {
                Ok(0) => break ErrorKind::WriteZero.into(),
                Ok(bytes) => written += bytes,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => break error,
            }
        };
        let whole = memchr::memrchr(b'\n', &lines[..written]).map_or(0, |last| last + 1);
        *lines = &lines[whole..];
        if whole < written && self.disk.is_regular {
            let (end, torn) = (file.stream_position()?, (written - whole) as u64);
            file.seek(SeekFrom::Start(end - torn))?;
            // What lies beyond is the work of a process that has replaced this one.
            if file.metadata()?.len() == end {
                file.set_len(end - torn).map_err(io::Error::other)?;
            }
        }
        Err(error)
    }
}
