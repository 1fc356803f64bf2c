//! Records that could not be processed. Each goes to its component's `errors` stream, or to the log when
//! nothing reads that stream, before the block that held it is done.

use std::fs::OpenOptions;
use std::io::{SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, UInt64Type};
use orientstream_runtime::{Context, Failure, Output};
use orientstream_spec::manifest::Secrets;
use parking_lot::Mutex;

use crate::formats::{JsonWriter, escape_bytes};
use crate::line_file::LineFile;
use crate::places::Places;
use crate::shape::{PLACE, RAW, Shape, block_of_fields};

/// The number of the stream on which every stage emits its dead letters.
pub const ERRORS: usize = 1;

pub fn errors_shape() -> Shape {
    Shape::new(["component", "place", "reason", "record"].map(|name| (name.to_owned(), DataType::Utf8View)))
}

/// A row of a block, and why it failed.
pub type Fault = (usize, String);

#[derive(Clone)]
pub struct DeadLetters {
    pub(crate) component: String,
    pub(crate) places: Places,
    pub(crate) secrets: Secrets,
    /// `None` when the `errors` stream has a reader.
    pub(crate) log: Option<Log>,
    /// Another region meets the same faults, and it counts and logs them.
    pub(crate) is_echo: bool,
}

impl DeadLetters {
    /// For a bolt outside a topology.
    pub fn emitted() -> Self {
        let (secrets, places) = (Secrets::default(), Places::masking(Secrets::default()));
        Self { component: "bolt".to_owned(), places, secrets, log: None, is_echo: false }
    }

    /// Reports rows of `batch`. A row that was read from a source keeps its bytes and place, and a
    /// computed row is written as JSON.
    pub fn report(
        &self,
        shape: &Shape,
        batch: &RecordBatch,
        faults: &[Fault],
        out: &mut Output,
    ) -> Result<(), Failure> {
        if faults.is_empty() || self.is_echo && self.log.is_some() {
            return Ok(());
        }
        let letters = self.letters(shape, batch, faults);
        out.count_dead_letters(if self.is_echo { 0 } else { faults.len() });
        match &self.log {
            Some(log) => log.write(&errors_shape(), &letters),
            None => {
                out.emit_on(ERRORS, letters);
                Ok(())
            }
        }
    }

    /// The faults as a block of [`errors_shape`].
    pub fn letters(&self, shape: &Shape, batch: &RecordBatch, faults: &[Fault]) -> RecordBatch {
        let places = batch.column(PLACE).as_primitive_opt::<UInt64Type>();
        let place = |row| places.filter(|it| it.is_valid(row)).map(|it| self.places.show(it.value(row)));
        let json = JsonWriter::of_present(shape, batch);
        let record = |row| match batch.column(RAW).as_binary_view_opt().filter(|raw| raw.is_valid(row)) {
            Some(raw) => escape_bytes(raw.value(row)).into_owned(),
            None => self.secrets.mask(&json.text(batch, row)),
        };
        let columns: [StringViewArray; 4] = [
            faults.iter().map(|_| Some(&self.component)).collect(),
            faults.iter().map(|(row, _)| place(*row).map(|place| self.secrets.mask(&place))).collect(),
            faults.iter().map(|(_, reason)| Some(self.secrets.mask(reason))).collect(),
            faults.iter().map(|(row, _)| Some(record(*row))).collect(),
        ];
        block_of_fields(columns.map(|column| Arc::new(column) as ArrayRef), faults.len())
    }
}

/// A file of JSON lines that is created on first use, or standard error.
#[derive(Clone)]
pub struct LogFile {
    path: Option<PathBuf>,
    file: Arc<Mutex<Option<LineFile>>>,
}

impl LogFile {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, file: Arc::default() }
    }

    /// Mends what an earlier run left, whether or not this one writes.
    pub fn open(self, context: &Context) -> Result<Log, Failure> {
        let log = Log { shared: self, context: context.clone() };
        if let Some(path) = log.shared.path.as_deref().filter(|path| path.exists()) {
            log.with_file(path, |_| Ok(()))?;
        }
        Ok(log)
    }
}

/// One operator's way into a [`LogFile`].
#[derive(Clone)]
pub struct Log {
    shared: LogFile,
    context: Context,
}

impl Log {
    pub fn write(&self, shape: &Shape, batch: &RecordBatch) -> Result<(), Failure> {
        let (json, mut text) = (JsonWriter::of_present(shape, batch), Vec::new());
        let rows = json.rows(batch);
        for row in 0..batch.num_rows() {
            rows.write(row, &mut text);
            text.push(b'\n');
        }
        let Some(path) = &self.shared.path else {
            let written = std::io::stderr().lock().write_all(&text);
            return written.map_err(|error| Failure::new(format!("cannot print dead letters: {error}")));
        };
        self.with_file(path, |file| file.write_durably(SeekFrom::End(0), &text))
    }

    fn with_file(
        &self,
        path: &Path,
        work: impl FnOnce(&LineFile) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut slot = self.shared.file.lock();
        if let Some(file) = &*slot {
            return work(file);
        }
        let file = LineFile::open(path, OpenOptions::new().read(true).append(true), &self.context)?;
        // A kill may have torn the last line. Its record precedes no checkpoint, so it comes again.
        let whole = file.end_of_lines(0)?;
        if whole < file.length()? {
            file.cut_to(whole)?;
        }
        work(slot.insert(file))
    }
}
