//! The spout that is a program in any language, speaking Storm's multi-lang protocol.

mod reader;
mod session;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use orientstream_runtime::{Bolt, Failure, Output, Route, Traits};
use orientstream_spec::manifest::{Named, Period, Placed};
use orientstream_spec::settings;

use self::reader::Reader;
use self::session::Session;
use super::progress::Progress;
use crate::bolts::multilang::{Config, Handshake, Lineage, Streams, Tuple, TupleDecoder};
use crate::bolts::program::{Launcher, Program};
use crate::formats::Layouts;
use crate::plan::{Site, Stage};
use crate::registry::ComponentType;
use crate::shape::{PLACE, RAW};
use crate::time::{EventTime, add_event_time};
use crate::types::Fields;

settings! {
    /// Runs one program that speaks Storm's multi-lang protocol, until that exits with status 0. See
    /// [Coming from Storm](storm.md#spouts).
    pub struct ShellSpout {
        /// The program and its arguments. It runs in the manifest's folder, with no shell.
        command: Placed<Vec<String>>,
        /// The values of the tuples on its default stream, in order, and their types.
        fields: Option<Fields>,
        /// The same for each of its named streams.
        streams: Option<Named<Fields>>,
        /// What it is given as Storm's configuration.
        config: Option<Config>,
        /// Environment variables to set for it.
        env: Option<Named<String>>,
        /// How long it may be silent after a command before it is restarted.
        timeout: Period = "30s",
        /// The field of the default stream that says when each record happened, for windows and joins.
        event_time: Option<EventTime>,
    }
}

impl ComponentType for ShellSpout {
    fn plan(self, site: &mut Site) -> Option<()> {
        let id = site.component.id.clone();
        let words = Program::words(site, self.command);
        let program = words.and_then(|words| Program::plan(site, words, self.env, self.timeout.0));
        if ["fields", "streams"].iter().all(|key| site.component.node.get(key).is_none()) {
            return site.refuse(
                id.place,
                "declares no tuples",
                "add `fields:` with a `name: type` for each value",
            );
        }
        let (streams, program) = (Streams::plan(site, self.fields, self.streams, &[])?, program?);
        let handshake = Handshake::new(&id.value, 1, &[], &streams, self.config.unwrap_or_default());
        let reader = Stage::reader(move |opening| {
            let handshake = handshake.with_defaults(&opening.context.topology, program.timeout, None);
            let taken = Progress::resumed(opening.context)?.map_or(0, |start| start.records);
            let session = Session::start(Launcher::new(program, opening.context), handshake, taken)?;
            Ok(Reader::new(session, opening.places.origin(format!("{}:", id.value))))
        });
        // Only the program knows whether it can emit a tuple again.
        let reader = reader.with_traits(Traits { reads_once: true, ..Traits::default() });
        let (reader, _) =
            site.linked(reader.keeps(|_| vec![("type", "shell".to_owned())]), Layouts::default());
        let (tuples, declared) = (site.add(reader), streams.clone());
        let decode = Stage::cloning("decode", move |opening| Ok(Decode(declared.decoder(opening))));
        let decoded = streams.add(site, decode.fed(&[tuples], Route::Shuffle, []));
        add_event_time(site, decoded, self.event_time)
    }
}

#[derive(Clone)]
struct Decode(TupleDecoder);

impl Bolt for Decode {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let places = batch.column(PLACE).as_primitive::<UInt64Type>().values();
        let tuple = |(&place, record): (&u64, Option<&[u8]>)| {
            let lineage = Lineage { place, has_place: true, ..Lineage::NONE };
            Some(Tuple::from_record(record?).map(|tuple| (lineage, tuple)))
        };
        let tuples = places.iter().zip(batch.column(RAW).as_binary_view()).filter_map(tuple);
        self.0.emit(&tuples.collect::<Result<Vec<_>, _>>().map_err(Failure::new)?, out)
    }
}
