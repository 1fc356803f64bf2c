use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Ending, Failure, Output, Route, Traits};
use orientstream_spec::manifest::{PathSetting, Placed};
use orientstream_spec::{choice_setting, settings};

use crate::formats::{Encoder, OutputFormat, Row};
use crate::plan::{Scaling, Site, Stage};
use crate::registry::ComponentType;

const WRITE_BYTES: usize = 256 << 10;
const HAS_CONTENT_FIX: &str =
    "pass `--overwrite`, or give the sink `if_exists: replace` or `if_exists: append`";

settings! {
    /// Writes one record a line, in the order of the input. It has one executor.
    pub struct FileSink {
        /// The file, or `-` for standard output.
        path: PathSetting,
        /// `json` writes an object, `csv` and `tsv` a row, `lines` the only field or `line`, and `raw` the
        /// field of bytes.
        format: Placed<OutputFormat> = "json",
        /// What to do with a file that has content.
        if_exists: IfExists = "refuse",
        /// Whether a table starts with a row of names. It is not repeated on `append`.
        header: bool = "true",
        /// Whether to put `'` before text in a table that a spreadsheet would run as a formula.
        escape_formulas: bool = "false",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum IfExists {
    Refuse,
    Replace,
    Append,
}

choice_setting!(IfExists { "refuse" => IfExists::Refuse, "replace" => IfExists::Replace, "append" => IfExists::Append });

impl ComponentType for FileSink {
    fn plan(self, site: &mut Site) -> Option<()> {
        let path = self.path.resolve(site.folder);
        site.uses_file(path.clone(), self.path.place, true);
        let if_exists = match self.if_exists {
            IfExists::Refuse if site.options.overwrite => IfExists::Replace,
            written => written,
        };
        if let Some(path) = path.as_deref().filter(|_| !site.options.check_only) {
            check_path(site, path, &self.path, if_exists);
        }
        if let Some(written) =
            site.component.common.parallelism.as_ref().filter(|it| it.value.bounds(1).min > 1)
        {
            site.refuse::<()>(
                written.place,
                "writes one file, so it has one executor",
                "remove its `parallelism`",
            );
        }
        let inputs = site.inputs()?;
        site.stateless_route(&inputs.shape)?;
        let mut encoder = Encoder::plan(site, &self.format, &inputs.shape)?;
        let header = encoder.for_file(self.escape_formulas).filter(|_| self.header).unwrap_or_default();
        if let Some(path) =
            path.as_deref().filter(|_| if_exists == IfExists::Append && !site.options.check_only)
        {
            check_header(site, path, &self.path, &header);
        }
        let reads = encoder.reads();
        let stage = Stage::cloning("file", move |_| {
            let file = path
                .as_deref()
                .map(|path| open(path, if_exists).map_err(|error| cannot_write(Some(path), error)));
            let file = file.transpose()?.map(Arc::new);
            let has_content = file.as_ref().is_some_and(|file| file.metadata().is_ok_and(|it| it.len() > 0));
            let mut writer =
                Writer { file, path, encoder, pending: if has_content { Vec::new() } else { header } };
            writer.flush(&mut Output::default()).map(|()| writer)
        });
        let traits = Traits { ordered: true, waits: true, ..Traits::default() };
        site.add(
            stage.fed(&inputs.streams, Route::Global, reads).with_traits(traits).scaled(Scaling::Single),
        );
        Some(())
    }
}

/// Refuses now what opening would refuse later, when another sink may already have replaced its file.
fn check_path(site: &mut Site, path: &Path, written: &PathSetting, if_exists: IfExists) -> Option<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let (why, fix) = match path.metadata() {
        Ok(found) if found.is_dir() => ("is a folder", "name a file"),
        Ok(found) if found.is_file() && found.len() > 0 && if_exists == IfExists::Refuse => {
            ("already has content", HAS_CONTENT_FIX)
        }
        Err(_) if folder.is_some_and(|folder| !folder.is_dir()) => {
            ("is in no existing folder", "create the folder")
        }
        _ => return Some(()),
    };
    site.refuse(written.place, &format!("writes to {}, which {why}", path.display()), fix)
}

/// Rows must not be appended under the names of other columns.
fn check_header(site: &mut Site, path: &Path, written: &PathSetting, header: &[u8]) -> Option<()> {
    let (header, mut start) = (header.strip_suffix(b"\n").filter(|_| path.is_file())?, Vec::new());
    File::open(path).ok()?.take(header.len() as u64 + 4).read_to_end(&mut start).ok()?;
    let found = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
    if start.is_empty() || matches!(found.strip_prefix(header), Some([] | [b'\r' | b'\n', ..])) {
        return Some(());
    }
    let header = String::from_utf8_lossy(header);
    let message = format!("appends to {}, which does not start with the header `{header}`", path.display());
    site.refuse(written.place, &message, "write to another file, or set `header: false` to append regardless")
}

fn open(path: &Path, if_exists: IfExists) -> io::Result<File> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    let found = file.metadata()?;
    match if_exists {
        _ if !found.is_file() || found.len() == 0 => {}
        IfExists::Refuse => {
            return Err(io::Error::other(format!("it already has content; {HAS_CONTENT_FIX}")));
        }
        IfExists::Replace => file.set_len(0)?,
        IfExists::Append => {
            // An unfinished last line must not swallow our first record.
            let (mut reader, mut last) = (File::open(path)?, [0]);
            reader.seek(SeekFrom::End(-1))?;
            reader.read_exact(&mut last)?;
            if last != *b"\n" {
                file.write_all(b"\n")?;
            }
        }
    }
    Ok(file)
}

fn cannot_write(path: Option<&Path>, error: io::Error) -> Failure {
    let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
    Failure::new(format!("cannot write to {name}: {error}"))
}

#[derive(Clone)]
struct Writer {
    /// `None` for standard output.
    file: Option<Arc<File>>,
    path: Option<PathBuf>,
    encoder: Encoder,
    /// Whole lines, so that sinks which share standard output never split each other's.
    pending: Vec<u8>,
}

impl Bolt for Writer {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        self.encoder.clone().encode(batch, false, |Row { key, value, .. }| {
            match (value, key.unwrap_or(b"{}")) {
                (Some(value), _) => self.pending.extend_from_slice(value),
                (None, b"{}") => self.pending.extend_from_slice(br#"{"_deleted":true}"#),
                (None, key) => {
                    self.pending.extend(key[..key.len() - 1].iter().chain(br#","_deleted":true}"#))
                }
            }
            self.pending.push(b'\n');
            if self.pending.len() >= WRITE_BYTES { self.flush(out) } else { Ok(()) }
        })
    }

    fn flush(&mut self, _: &mut Output) -> Result<(), Failure> {
        let written = match self.file.as_deref() {
            Some(mut file) => file.write_all(&self.pending),
            None => io::stdout().write_all(&self.pending).and_then(|()| io::stdout().flush()),
        };
        self.pending.clear();
        written.map_err(|error| cannot_write(self.path.as_deref(), error))
    }

    fn finish(&mut self, _: Ending, _: &mut Output) -> Result<(), Failure> {
        let file = self.file.as_ref().filter(|file| file.metadata().is_ok_and(|found| found.is_file()));
        file.map_or(Ok(()), |file| file.sync_data())
            .map_err(|error| cannot_write(self.path.as_deref(), error))
    }
}
