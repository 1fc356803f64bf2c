//! The file sink.

mod destination;
mod opening;
mod record;
mod writer;

use std::path::Path;
use std::sync::Arc;

use orientstream_runtime::{Route, Traits, Visible};
use orientstream_spec::manifest::{PathSetting, Place, Placed};
use orientstream_spec::{choice_setting, settings};

use self::destination::{Destination, FileCommitter};
use self::opening::Target;
use self::writer::{Writer, print};
use crate::formats::{Encoder, OutputFormat};
use crate::plan::{Checkpoints, Delivery, Scaling, Site, Stage, lasting_name};
use crate::registry::ComponentType;

/// Whatever these lead to, it is the shell that opened it.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

settings! {
    /// Writes one record a line, in the order of the input. It has one executor.
    pub struct FileSink {
        /// The file, or `-` for standard output.
        path: PathSetting,
        /// `json` writes an object, `csv` and `tsv` a row, `lines` the only field or `line`, and `raw` the
        /// field of bytes. Left out, a path that ends in `.csv` or `.tsv` gets that, and any other `json`.
        format: Option<Placed<OutputFormat>>,
        /// What to do with a file that has content, unless the sink is resuming it.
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
            check_path(site, path, self.path.place);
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
        let format =
            self.format.unwrap_or(Placed { value: format_of(path.as_deref()), place: self.path.place });
        let mut encoder = Encoder::plan(site, &format, &inputs.shape)?;
        let header = encoder.for_file(self.escape_formulas).filter(|_| self.header).unwrap_or_default();
        let obstacle = obstacle(path.as_deref());
        let delivery = site.delivery(&inputs, obstacle);
        let name = path.as_deref().filter(|_| obstacle.is_none()).map(|path| lasting_name(path, site.folder));
        let target = path.map(|path| Target { path, if_exists, header: header.clone() });
        // With a checkpoint, only opening shows whether the content is the sink's own.
        if !site.options.check_only
            && site.options.checkpoints != Checkpoints::Stored
            && let Some((objection, fix)) = target.as_ref().and_then(Target::objection)
        {
            site.refuse::<()>(self.path.place, &objection, fix);
        }
        let reads = encoder.reads();
        let mut stage = Stage::new("file", move |opening| {
            let keeping = opening.context.keeping.as_ref().filter(|_| obstacle.is_none());
            let delivery = keeping.map(|_| delivery);
            let file = match target {
                Some(target) => {
                    Some(Arc::new(Destination::new(target.open(delivery, opening.context)?, delivery)))
                }
                None => print(&header).map(|()| None)?,
            };
            if let (Some(keeping), Some(file)) = (keeping, &file) {
                keeping.commit_with(FileCommitter(file.clone()));
            }
            Ok(move || {
                // Every sink has opened by now. A failure comes up again at the first flush.
                let _ = file.as_deref().map(Destination::begin);
                Writer::new(file.clone(), encoder.clone())
            })
        });
        if let Some(name) = name {
            let format = format!("{:?}", format.value).to_lowercase();
            stage = stage.keeps(|_| vec![("file", name), ("format", format)]);
        }
        let visible = if delivery == Delivery::ExactlyOnce { Visible::AfterCommit } else { Visible::AtOnce };
        let traits = Traits { ordered: true, waits: true, visible, ..Traits::default() };
        site.add(
            stage.fed(&inputs.streams, Route::Global, reads).with_traits(traits).scaled(Scaling::Single),
        );
        Some(())
    }
}

fn format_of(path: Option<&Path>) -> OutputFormat {
    match path.and_then(Path::extension) {
        Some(ending) if ending.eq_ignore_ascii_case("csv") => OutputFormat::Csv,
        Some(ending) if ending.eq_ignore_ascii_case("tsv") => OutputFormat::Tsv,
        _ => OutputFormat::Json,
    }
}

/// Why a later run could not find what was written there.
fn obstacle(path: Option<&Path>) -> Option<&'static str> {
    let Some(path) = path else { return Some("writes to standard output") };
    let is_special = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    (is_special || DESCRIPTORS.iter().any(|name| path.starts_with(name)))
        .then_some("writes to a pipe or a device")
}

fn check_path(site: &mut Site, path: &Path, place: Place) -> Option<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let (why, fix) = match path.metadata() {
        Ok(found) if found.is_dir() => ("is a folder", "name a file"),
        Err(_) if folder.is_some_and(|folder| !folder.is_dir()) => {
            ("is in no existing folder", "create the folder")
        }
        _ => return Some(()),
    };
    site.refuse(place, &format!("writes to {}, which {why}", path.display()), fix)
}
