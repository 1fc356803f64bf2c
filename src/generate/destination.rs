//! Where generated records go.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orientstream_components::{Brokers, Publisher, TopicName};
use orientstream_runtime::Failure;

use crate::exit::Exit;
use crate::log::to_stderr;

pub enum Destination {
    Stdout,
    File(File, PathBuf),
    Topic(Box<Publisher>),
}

impl Destination {
    pub fn file(path: &Path, overwrite: bool) -> Result<Self, Exit> {
        let refuse = |why: String| Exit::Usage(format!("cannot write to {}: {why}", path.display()));
        let opened = OpenOptions::new().create(true).write(true).truncate(overwrite).open(path);
        let file = opened.map_err(|error| refuse(error.to_string()))?;
        if file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
            return Err(refuse("it already has content; name another file, or add `--overwrite`".to_owned()));
        }
        Ok(Self::File(file, path.to_owned()))
    }

    pub fn topic(brokers: Brokers, topic: TopicName) -> Result<Self, Exit> {
        Ok(Self::Topic(Box::new(Publisher::open(brokers, topic, Arc::new(to_stderr)).map_err(failed)?)))
    }

    /// Takes whole lines. Returns false if the reader of a pipe has had enough.
    pub fn write(&mut self, lines: &[u8]) -> Result<bool, Exit> {
        let (written, name) = match self {
            Self::Stdout => (io::stdout().lock().write_all(lines), Path::new("standard output")),
            Self::File(file, path) => (file.write_all(lines), path.as_path()),
            Self::Topic(publisher) => {
                let mut records = lines.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
                return records.try_for_each(|record| publisher.send(record)).map(|()| true).map_err(failed);
            }
        };
        match written {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            Err(error) => Err(Exit::Failed(format!("cannot write to {}: {error}", name.display()))),
        }
    }

    pub fn finish(&self) -> Result<(), Exit> {
        match self {
            Self::Topic(publisher) => publisher.flush().map_err(failed),
            Self::Stdout | Self::File(..) => Ok(()),
        }
    }
}

fn failed(failure: Failure) -> Exit {
    Exit::Failed(failure.to_string())
}
