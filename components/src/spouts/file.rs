use orientstream_runtime::Traits;
use orientstream_spec::manifest::{Key, PathSetting, Placed};
use orientstream_spec::settings;

use super::lines::LineSpout;
use super::pace::Pace;
use super::progress::Progress;
use crate::formats::{Decoding, Dialect, InputFormat};
use crate::input::{Bookkeeper, FileChunks, InputFile, find_files, lasting_name};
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
        let reads_once = files.first().is_some_and(InputFile::reads_once);
        let path = match self.path.resolve(site.folder).filter(|_| !reads_once) {
            Some(path) => lasting_name(&path, site.folder),
            None => "standard input or a pipe".to_owned(),
        };
        let reader = Stage::reader(move |opening| {
            let (context, places) = (opening.context.clone(), opening.places.clone());
            let start = Progress::resumed(&context)?;
            let resumable = start.as_ref().filter(|_| !reads_once);
            if resumable.is_some_and(|start| start.records > 0) {
                cutting.note_resumed();
            }
            let bookkeeper = resumable
                .map(|start| Bookkeeper::new(start.files.clone().unwrap_or_default(), &places, &context));
            let warn = move |message: &str| context.warn(message);
            let chunks = FileChunks::open(files, self.follow.value, cutting, places, bookkeeper, warn)?;
            Ok(LineSpout::new(Box::new(chunks), schedule, start))
        });
        let reader = reader
            .with_traits(Traits { reads_once, ..Traits::default() })
            .keeps(|_| vec![("type", "file".to_owned()), ("path", path)]);
        let decoded = decoding.add(site, reader);
        add_event_time(site, decoded, self.event_time)
    }
}
