use std::fs::File;
use std::io;
use std::path::Path;

use orientstream_runtime::Failure;
use orientstream_spec::manifest::{PathSetting, Placed};
use orientstream_spec::settings;

use super::chunks::{Chunks, Live, Stored};
use super::lines::LineSpout;
use super::pace::Pace;
use crate::formats::{Decoding, InputFormat};
use crate::plan::{Site, Stage};
use crate::registry::ComponentType;
use crate::time::{EventTime, add_event_time};
use crate::types::Fields;

settings! {
    /// Reads one record a line from a file, a pipe or standard input, until it ends.
    pub struct FileSpout {
        /// The file, or `-` for standard input.
        path: PathSetting,
        /// `lines` gives the one field `line`. `json` reads an object from each line.
        format: Placed<InputFormat>,
        /// The fields to decode, and their types.
        fields: Option<Placed<Fields>>,
        /// The name of a field that keeps the record's bytes.
        raw: Option<Placed<String>>,
        /// The field that says when each record happened, for windows and joins.
        event_time: Option<EventTime>,
        /// Paces the records. The spout ends after the last step.
        rate: Option<Pace>,
    }
}

impl ComponentType for FileSpout {
    fn plan(self, site: &mut Site) -> Option<()> {
        let path = self.path.resolve(site.folder);
        site.uses_file(path.clone(), self.path.place, false);
        let name = path.as_ref().map_or("stdin".to_owned(), |path| path.display().to_string());
        let fault =
            path.as_ref().filter(|_| !site.options.check_only).and_then(|path| match path.metadata() {
                Ok(found) => found.is_dir().then(|| "it is a folder".to_owned()),
                Err(error) => Some(error.to_string()),
            });
        if let Some(fault) = fault {
            let fix =
                "a path in the manifest starts at its folder, and one from `--set` at the working directory";
            site.refuse::<()>(self.path.place, &format!("cannot read {name}: {fault}"), fix);
        }
        let schedule = self.rate.and_then(|rate| rate.schedule(site));
        let reader = Stage::reader(move |opening| {
            let source = open(path.as_deref())
                .map_err(|error| Failure::new(format!("cannot read {name}: {error}")))?;
            let origin = opening.places.origin(format!("{name}:"));
            Ok(LineSpout::new(source, name, origin, schedule))
        });
        let decoded =
            Decoding::read(site, &self.format, self.fields.as_ref(), self.raw.as_ref())?.add(site, reader);
        add_event_time(site, decoded, self.event_time)
    }
}

fn open(path: Option<&Path>) -> io::Result<Box<dyn Chunks>> {
    Ok(match path.map(Path::to_owned) {
        Some(path) if path.metadata()?.is_file() => Box::new(Stored::new(File::open(path)?)),
        Some(pipe) => Box::new(Live::new(|| File::open(pipe))?),
        None if Path::new("/dev/stdin").is_file() => Box::new(Stored::new(io::stdin())),
        None => Box::new(Live::new(|| Ok(io::stdin()))?),
    })
}
