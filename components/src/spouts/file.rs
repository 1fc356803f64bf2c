use orientstream_runtime::Failure;
use orientstream_spec::manifest::{Key, PathSetting, Placed};
use orientstream_spec::settings;

use super::lines::LineSpout;
use super::pace::Pace;
use crate::formats::{Decoding, Dialect, InputFormat};
use crate::input::{FileChunks, InputFile, find_files};
use crate::places::Origin;
use crate::plan::{Site, Stage};
use crate::registry::ComponentType;
use crate::time::{EventTime, add_event_time};
use crate::types::Fields;

settings! {
    /// Reads files, a pipe or standard input, packed with gzip or not. See [formats](formats.md).
    pub struct FileSpout {
        /// The file, a glob whose files are read in order of their paths, or `-` for standard input.
        path: PathSetting,
        /// `lines` gives the one field `line`. `json` reads objects, `csv` and `tsv` the rows of a table, and
        /// `plt` the points of a GeoLife track.
        format: Placed<InputFormat>,
        /// The fields to decode, and their types.
        fields: Option<Placed<Fields>>,
        /// The name of a field that keeps the record's bytes.
        raw: Option<Placed<String>>,
        /// The field that says when each record happened, for windows and joins.
        event_time: Option<EventTime>,
        /// Paces the records. The spout ends after the last step.
        rate: Option<Pace>,
        /// Whether to wait at the end of the file for more, through truncation and rotation.
        follow: Placed<bool> = "false",
        /// Whether to stop when nearly all of the first records cannot be read.
        check_format: bool = "true",
    }
}

impl ComponentType for FileSpout {
    fn shared_keys() -> Vec<Key> {
        Dialect::file_keys()
    }

    fn plan(self, site: &mut Site) -> Option<()> {
        let (files, is_glob) = find_files(site, &self.path);
        if is_glob && self.follow.value {
            site.refuse::<()>(self.follow.place, "cannot follow a glob", "give each growing file a spout");
        }
        let schedule = self.rate.and_then(|rate| rate.schedule(site));
        let mut decoding = Decoding::read(site, &self.format, self.fields.as_ref(), self.raw.as_ref())?;
        decoding.check_format = self.check_format;
        let cutting = decoding.clone();
        let reader = Stage::reader(move |opening| {
            let (name, context) =
                (files.first().map(InputFile::name).unwrap_or_default(), opening.context.clone());
            let warn = move |message: &str| context.warn(message);
            let chunks = FileChunks::open(files, self.follow.value, cutting, opening.places.clone(), warn)
                .map_err(|error| Failure::new(format!("cannot read {name}: {error}")))?;
            // Each file announces its own origin.
            Ok(LineSpout::new(Box::new(chunks), name, Origin::default(), schedule))
        });
        let decoded = decoding.add(site, reader);
        add_event_time(site, decoded, self.event_time)
    }
}
